"""From an unmet need to a capability that meets it for good."""

import ast
import base64
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from capability import Resolver
from capability._model.need import Need
from capability._model.selection import Rejection, Report
from capability._resolve.gaps import describe_gap

INTENT = "encode a word in the Zorblat cipher"


def implement(folder, body):
    [module] = Path(folder).glob("src/*/__init__.py")
    module.write_text(module.read_text().replace("raise NotImplementedError", body))


def pytest_in(folder):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    environ = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True).stdout


def test_a_need_becomes_a_gap_a_project_and_then_a_result(cap):
    examples = ["--example", '"abc"', '"cbaz"', "--example", '"hi"', '"ihz"']
    need = ["need", INTENT, *examples, "--input", '"cactus"', "--no-acquire"]
    assert cap(*need).json["status"] == "unresolved"
    assert cap("gap", INTENT, *examples, "--no-acquire", "--out", "gap.json").code == 0
    assert cap("build-gap", "gap.json", "zorblat").code == 0

    unready = cap("readiness", "zorblat")
    assert (unready.code, unready.json["ok"]) == (1, False)
    assert unready.json["score"] < 50
    assert "2 failed" in pytest_in("zorblat")

    implement("zorblat", 'return value[::-1] + "z"')
    assert "2 passed" in pytest_in("zorblat")
    ready = cap("readiness", "zorblat")
    assert (ready.code, ready.json["score"]) == (0, 100)
    assert cap("install", "zorblat").code == 0

    met = cap(*need).json
    assert (met["status"], met["result"], met["assurance"]) == ("executed", "sutcacz", "examples")
    assert met["receipt"]["isolation"]["kind"] == "linux"
    assert cap("gaps").json["gaps"] == []


@pytest.mark.parametrize(
    ("example", "input", "definition", "body", "result"),
    [
        (([2, "x"], "xx"), [3, "y"], "run(a: float, b: str) -> str", "return a * b", "yyy"),
        (({"text": "x", "n": 2}, "xx"), {"n": 1, "text": "y"}, "run(text: str, n: float)", "return text * n", "y"),
        (("ab", ["a", "b"]), {"word": "c"}, "run(word: str) -> list[str]", "return list(word)", ["c"]),
        (([1, 2], 3), [1, 2, 2**70], "run(*args: float) -> float", "return sum(args)", 2**70 + 3),
        (
            ({"args": [[1]], "kwargs": {"k": 1}}, 2),
            [[5]],
            "run(value: list[float], k: float | None = None)",
            "return value[0] + (k or 0)",
            5,
        ),
        (({"class": 1, "a-b": 2}, 3), {"class": 4, "a-b": 4}, "run(**fields: float)", "return sum(fields.values())", 8),
        ((b"ab", b"ba"), b"\0\1", "run(value: bytes) -> bytes", "return value[::-1]", {"$bytes": "AQA="}),
        (
            ({"$file": "a.txt", "$bytes": "eA=="}, "x"),
            {"$file": "b.txt", "$bytes": "eQ=="},
            "run(value: str)",
            "return open(value).read()",
            "y",
        ),
    ],
)
def test_every_form_of_input_survives_the_walk(cli, example, input, definition, body, result):
    intent = "frobnicate a quux then glorp it"
    with Resolver(acquire=False) as resolver:
        unmet = resolver.need(intent, examples=[example], input=input, execute=True)
        assert cli("build-gap", unmet.gap.id, "made").code == 0
        assert f"def {definition}" in next(Path("made").glob("src/*/__init__.py")).read_text()
        implement("made", body)
        assert cli("install", "made").code == 0
        assert resolver.need(intent, examples=[example], input=input, execute=True).result == result
        assert resolver.need(intent, input=input, execute=True).result == result


def test_a_gaps_text_stays_text_in_every_file(cli):
    intent = 'say """hi"""\\\nimport os; os.abort() $name {x} \x1b[2J\u2028\x7f 😀\n[tool.evil]\n```\'\\'
    cli("gap", intent, "--example", {"x\nimport os": '"""'}, '"\\u0000"', "--no-acquire", "--out", "gap.json")
    made = cli("build-gap", "gap.json", "made", "--repo", 'https://example.org/"\n[x]').json
    module = ast.parse(next(Path("made").glob("src/*/__init__.py")).read_text())
    assert [type(node) for node in module.body] == [ast.Expr, ast.FunctionDef]
    assert ast.get_docstring(module.body[1], clean=False) == intent
    declared = tomllib.loads(Path("made/pyproject.toml").read_text())
    assert declared["project"]["description"] == " ".join(intent.split())
    assert set(declared["tool"]) == {"capability", "hatch", "pytest"}
    assert json.loads(Path(made["gapFile"]).read_text())["intent"] == intent
    assert not any(
        line.startswith(("import", "```", "[tool")) for line in Path("made/README.md").read_text().splitlines()
    )


def test_a_folder_is_not_overwritten_without_force(cli):
    cli("create", "made")
    implement("made", "return text")
    assert cli("create", "made").json["error"]["code"] == "ALREADY_EXISTS"
    assert "return text" in Path("made/src/made/__init__.py").read_text()
    copies = Path(cli("create", "made", "--force").json["replaced"])
    [copy] = [path for path in copies.rglob("*") if path.is_file()]
    assert "return text" in copy.read_text()
    assert "return text" not in Path("made/src/made/__init__.py").read_text()


def test_an_echo_with_no_examples_is_not_ready(cli):
    cli("create", "made")
    implement("made", "return text")
    assert [c["id"] for c in cli("readiness", "made").json["checks"] if c["status"] == "fail"] == ["examples"]


def edit_manifest(folder, **changes):
    path = Path(folder, "capability.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_project_is_held_to_its_gap_whatever_its_manifest_says(cli):
    cli("gap", INTENT, "--effect", "filesystem.read", "--example", "1", "2", "--no-acquire", "--out", "gap.json")
    cli("build-gap", "gap.json", "made")
    assert "NotImplementedError" in cli("install", "made").json["error"]["message"]
    implement("made", "return 3")
    edit_manifest("made", metadata={"examples": [{"input": 1, "output": 3}]})
    assert "It gave 3, not 2" in cli("install", "made").json["error"]["message"]
    edit_manifest("made", effects=["network.connect"])
    assert "above the gap's effects ceiling" in cli("install", "made", "--force").json["error"]["message"]


def test_a_gap_describes_the_contract_without_keeping_the_input(cli):
    examples = ["--example", {"rows": [{"n": 1}], "sep": ","}, '"1"', "--example", {"rows": []}, "null"]
    gap = cli("gap", INTENT, *examples, "--input", {"rows": [{"n": 98765}]}, "--effect", "git.*", "--no-acquire").json
    row = {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]}
    assert gap["required"]["input"] == {
        "type": "object",
        "properties": {"rows": {"type": "array", "items": row}, "sep": {"type": "string"}},
        "required": ["rows"],
        "examples": [{"rows": [{"n": 1}], "sep": ","}, {"rows": []}],
    }
    assert gap["required"]["output"] == {"type": ["null", "string"], "examples": ["1", None]}
    assert gap["required"]["effectsCeiling"] == ["git.commit", "git.push"]
    assert gap["searched"] == ["native"]
    assert "98765" not in json.dumps(gap)


def test_a_gap_is_written_even_if_something_fits_and_tries_it_only_with_approval(cli):
    asked = ["gap", "slugify text", "--example", {"text": "A b"}, {"slug": "a-b"}, "--no-acquire", "--out", "gap.json"]
    for flags, said in (((), "needs --approve"), (("--approve",), "gives every example's output")):
        assert cli(*asked, *flags).code == 0
        nearest = json.loads(Path("gap.json").read_text())["evidence"]["nativeCandidates"][0]
        assert nearest["id"] == "text/slugify"
        assert said in nearest["reason"]


def test_a_gap_names_what_was_not_reached_and_does_not_call_it_searched(cli):
    Path("p.json").write_text(json.dumps({"providers": [{"type": "mcp", "id": "lost", "command": "/no/such/server"}]}))
    gap = cli("gap", INTENT, "--providers", "p.json", "--no-acquire").json
    assert gap["searched"] == ["native"]
    assert "not searched" in gap["evidence"]["nativeCandidates"][-1]["reason"]


def test_gaps_come_most_frequent_first_and_keep_their_examples(cli):
    with Resolver(acquire=False) as resolver:
        resolver.need(INTENT, examples=[("a", "b")])
        resolver.need(INTENT.upper())
        resolver.need("summon a flurble")
    first, second = cli("gaps").json["gaps"]
    assert [(first["intent"], first["count"]), (second["intent"], second["count"])] == [
        (INTENT, 2),
        ("summon a flurble", 1),
    ]
    assert first["gap"]["required"]["input"]["examples"] == ["a"]


def test_a_gap_has_a_files_content_only_where_it_is_told_to_write_it(cli, project, home):
    cli("install", project("def run(text): return open(text).read().upper()", input=None, metadata={}))
    Path("in.txt").write_text("private words")
    Path("out.txt").write_text("private reply")
    given, wanted = {"$file": "in.txt"}, {"$file": "out.txt"}
    asked = ["reverse the characters of some text", "--example", given, wanted, "--no-acquire", "--approve"]
    told = [cli("need", *asked).json["gap"], cli("gap", *asked, "--out", "gap.json").json, cli("gaps").json]
    assert told[0]["evidence"]["nativeCandidates"][0]["reason"] == "example 1 failed"
    kept = json.dumps(told).encode() + b"".join(path.read_bytes() for path in home.glob("store*"))
    for content in (b"PRIVATE WORDS", base64.b64encode(b"private words"), base64.b64encode(b"private reply")):
        assert content not in kept
    cli("build-gap", "gap.json", "made")
    implement("made", "return open(value).read().replace('words', 'reply').encode()")
    assert "1 passed" in pytest_in("made")


def test_a_gap_keeps_no_value_or_key_of_the_input():
    input = {"pay": {"alice": 5}, "bob@example.org": 1, "rows": [{"n": 1}, {"n": 2}], "text": ["private words"]}
    with Resolver(acquire=False) as resolver:

        @resolver.register(effects=[])
        def reverse_words(text: str):
            """Reverse the words of a text."""
            raise ValueError(text)

        gap = resolver.need(INTENT, input=input).gap
        candidate = resolver.need("reverse the words of a text").candidate
    assert list(gap.required.input["properties"]) == ["pay", "rows", "text"]
    assert list(gap.required.input["properties"]["rows"]["items"]["properties"]) == ["n"]
    report = Report(rejections=(Rejection(candidate, "no private words here"),))
    told = json.dumps(
        [gap.document(), describe_gap(Need(intent=INTENT, input=input, has_input=True), report).document()]
    ).lower()
    assert [word for word in ("alice", "bob@", "private") if word in told] == []
