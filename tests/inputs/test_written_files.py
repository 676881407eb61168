"""Providers files and other documents mean what people wrote in them."""

import json
import os
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability import CapabilityError, Resolver
from capability._system.yaml import parse_yaml

RUN = {"execute": True, "approved": True}
WORDS = ["3.10", "1e3", "1234e56", "1e999", "0.10000000000000001", "1.123456789012345678901", "-0.0"]
SHOW = {"type": "command", "id": "g", "description": "Show the words", "command": "echo"}


def shown(path, input=None):
    with Resolver(providers=path, acquire=False) as resolver:
        return resolver.need("show", id="g/g", input=input or {}, **RUN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", ["yaml", "json", "toml"])
def test_no_word_that_looks_like_a_number_is_rewritten(suffix, encoding):
    words = WORDS + ["0x1F", "+15551234567", "007", ".5"] * (suffix == "yaml")
    text = json.dumps({"providers": [SHOW | {"args": "ARGS", "priority": 1}]})
    text = text.replace('":', '" =')[1:-1] if suffix == "toml" else text
    Path(f"p.{suffix}").write_text(text.replace('"ARGS"', f"[{', '.join(words)}]"), encoding)
    assert shown(f"p.{suffix}").result.split() == words


def test_another_encoding_is_named_with_its_remedy():
    Path("p.json").write_bytes(json.dumps({"providers": [SHOW | {"args": ["é"]}]}, ensure_ascii=False).encode("cp1252"))
    with pytest.raises(CapabilityError, match=r"not UTF-8 text\. Save it as UTF-8"):
        shown("p.json")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("- " * 200_000, "TOO_DEEP", id="deep"),
        ("&a [*a]", "TOO_DEEP"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "TOO_LARGE"),
        ("!!bool maybe", "INVALID_YAML"),
        ("a: \ud83d", "INVALID_YAML"),
    ],
)
def test_yaml_past_the_limits_is_refused(text, code):
    with pytest.raises(CapabilityError) as caught:
        parse_yaml(text, "p.yaml")
    assert caught.value.code == code


def test_a_lock_with_half_a_character_is_refused():
    lock = Path(__file__).parents[1] / "released/8327b97/capability.lock.json"
    Path("bad.json").write_text(lock.read_text().replace('"any"', '"any\\ud83d"').replace('"Built in.', '"\\ud83d'))
    with pytest.raises(CapabilityError) as caught:
        Resolver(locked="bad.json").need("anything")
    assert caught.value.code == "INVALID_LOCK"


def test_values_that_can_not_arrive_whole_are_refused(tmp_path):
    source = "import collections\ndef f(x):\n    return collections.UserDict({x: 'a', str(x): 'b'})"
    asked = {"packages": [str(build_wheel(tmp_path, "kit", source))], "symbol": "f", **RUN}
    with Resolver() as resolver:
        assert resolver.need("f", input=[1], **asked).error.code == "INVALID_OUTPUT"
        with pytest.raises(CapabilityError, match="more than 200,000 digits"):
            resolver.need("f", input=[{"n": -(10**200_000)}], **asked)
        with pytest.raises(CapabilityError, match="is not UTF-8 text"):
            resolver.need("f", input=[1], out=os.fsdecode(b"caf\xe9.txt"), **asked)


def test_an_argument_that_the_locale_can_not_write_is_refused(cap):
    Path("p.json").write_text(json.dumps({"providers": [SHOW | {"args": ["Zoë"]}]}))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = cap("exec", "g/g", {}, "--providers", "p.json", "--approve", env=ascii_only)
    assert "Use a UTF-8 locale" in done.json["error"]["message"]
