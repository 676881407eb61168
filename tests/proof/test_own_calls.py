"""A caller's own expression, and files in and out."""

import struct
import zlib

import pytest

from capability import CapabilityError, Resolver, _plans
from capability._plans.python.parser import parse


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    rows = zlib.compress((b"\0" + b"\x10\x80\xf0" * width) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    "source",
    [
        "kit.sub.make(a, *b, size=(1, -2.5), **c).pages[0].text()",
        "[item.name for item in kit.parse(a, {'k': [None, True, b'\\x00']})]",
        "(kit.Version(a) + 1) < kit.Version(b)",
        "b in kit.Range(a)",
        "str(asyncio.run(kit.fetch(io.BytesIO(a))))",
        "kit.open(width).save(out)",
    ],
)
def test_a_plan_prints_as_it_was_written(source):
    assert _plans.plan("python", parse(source, ["kit", "kit.sub"], ["width"])).call == source


@pytest.mark.parametrize(
    "source",
    [
        "",
        "kit.f(a",
        "import os",
        "kit.f(a); kit.g(a)",
        "kit.f(lambda x: x)",
        "kit.f(f'{a}')",
        "eval(a)",
        "__import__('os').system(a)",
        "kit.f.__globals__",
        "kit.f(k=1, k=2)",
        "kit.f('\\ud800')",
        "(" * 3000 + ")" * 3000,
        "kit" + ".f()" * 2000,
    ],
)
def test_what_a_plan_cannot_hold_is_refused(source):
    with pytest.raises(CapabilityError) as raised:
        parse(source, ["kit"])
    assert raised.value.code == "INVALID_CALL"


@pytest.mark.parametrize("tree", [{}, {"arg": -1}, {"get": "x"}, {"call": {"arg": 0}, "args": {}}, {"run": "x"}, []])
def test_a_damaged_tree_is_no_plan(tree):
    with pytest.raises(CapabilityError, match="damaged"):
        _plans.plan("python", tree)


def test_an_expression_runs_and_is_held_to_its_examples(ask):
    source, call = "def words(text): return text.split()", "[w.upper() for w in kit.words(a)][b:]"
    found = ask(source, "x", call=call, input=["a b c", 1])
    assert (found.result, found.assurance) == (["B", "C"], "named")
    assert ask(source, "x", call=call, input=["a b", 1], examples=[(["a b", 0], ["B"])]).status == "unresolved"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("kit.f(a, b)", "uses b"),
        ("kit.f()", "leaves out"),
        ("json.dumps(a)", "nothing from"),
        ("kit.f(a, out)", "--out"),
    ],
)
def test_an_expression_that_cannot_work_is_refused_before_approval(ask, call, words):
    with pytest.raises(CapabilityError, match=words):
        ask("def f(*args): pass", "x", call=call, input=[1], approved=False)


@pytest.mark.parametrize("call", ["PIL.Image.open(a).resize(b).save(out)", None])
def test_an_image_is_resized_into_a_file(tmp_path, call):
    (big := tmp_path / "big.png").write_bytes(png(40, 30))
    small = tmp_path / "small.png"
    arguments = {"input": [{"$file": str(big)}, [8, 5]], "out": small, "execute": True, "approved": True}
    with Resolver() as resolver:
        found = resolver.need("resize this image", packages=["pillow"], call=call, **arguments)
        if not call:  # nothing shows what a file would hold, so the caller picks
            assert (found.status, small.exists()) == ("ambiguous", False)
            found = resolver.need("resize this image", id=found.candidates[0].id, **arguments)
    assert (found.call, found.result) == ("PIL.Image.open(a).resize(b).save(out)", {"$file": str(small)})
    assert small.read_bytes()[:24] == png(8, 5)[:24]
