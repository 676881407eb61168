"""A folder of scripts is a provider."""

import json
import shlex
from pathlib import Path

import pytest
from support.scripted_server import Scripted

from capability import CapabilityError, Resolver

ENTRY = {"type": "scripts", "id": "team", "path": "tools"}
GREET = '''
from typing import Literal

open("imported", "w")

def run(name: str, times: int = 1, tone: Literal["calm", "loud"] | None = None) -> list[str]:
    """Greet a visitor by name."""
    return [f"Hello {name}"] * times
'''


def write(name, text):
    Path("tools").mkdir(exist_ok=True)
    Path("tools", name).write_text(text)


def call(tools, id, /, **input):
    return tools.need("x", id=id, input=input, execute=True, approved=True)


def test_each_file_is_a_typed_tool_and_a_broken_one_costs_only_itself(cap):
    for name, text in {"greet.py": GREET, "broken.py": "def run(:", "bare.py": "1", "_shared.py": "("}.items():
        write(name, text)
    Path("outside.py").write_text(GREET)
    Path("tools/link.py").symlink_to("../outside.py")
    Path("p.json").write_text(json.dumps({"providers": [ENTRY]}))
    with Resolver(providers="p.json", acquire=False) as tools:
        done = tools.need("greet a visitor by name", input={"name": "Ann", "times": "2"}, execute=True, approved=True)
        assert (done.result, done.receipt.capability.id) == (["Hello Ann"] * 2, "team/greet")
        with pytest.raises(CapabilityError, match="tone"):
            call(tools, "team/greet", name="Ann", tone="rude")
        with pytest.raises(CapabilityError, match="line 1"):
            call(tools, "team/broken")
        write("greet.py", GREET.replace("Hello", "Howdy"))
        assert call(tools, "team/greet", name="Ann").result == ["Howdy Ann"]
        with pytest.raises(CapabilityError, match="has changed"):
            call(tools, done.binding.id, name="Ann")
    [state] = cap("providers", "--providers", "p.json").json["providers"]
    assert [one["path"] for one in state["skipped"]] == ["bare.py", "broken.py", "link.py"]
    assert not list(Path().rglob("imported"))


def test_a_script_gets_only_the_grants_that_its_entry_lists(header, tmp_path):
    asks = header(tools=["scripted/echo", "scripted/die"], hosts=["a.example.com", "*.example.org"], memory="2GiB")
    write("relay.py", asks + "def run(): ...\n")
    entry = ENTRY | {"tools": ["scripted/e*"], "hosts": ["b.example.org", "c.example.net"]}
    with Resolver(providers={"providers": [entry, Scripted(tmp_path / "server").entry()]}) as tools:
        [subject] = tools.need("x", id="team/relay", input={}, execute=True).approval.subjects
    assert subject.grants[:2] == ("tools: scripted/echo", "hosts: b.example.org") and "2048" in subject.grants[2]
    assert subject.script.split("\n").index("def run(): ...") == asks.count("\n")


def test_trust_covers_the_scripts_even_in_a_running_resolver(cap):
    write("greet.py", GREET)
    Path("capability.providers.json").write_text(json.dumps({"providers": [ENTRY]}))
    cap("providers", "trust")
    with Resolver(acquire=False) as tools:
        assert tools.need("x", id="team/greet").status == "ready"
        write("greet.py", GREET + "# edited\n")
        with pytest.raises(CapabilityError, match="was trusted"):
            tools.need("x", id="team/greet")
        assert cap("providers").json["providers"][0]["state"] == "untrusted"
        cap("providers", "trust")
        assert tools.need("x", id="team/greet").status == "ready"


def test_it_locks_with_its_packages_and_travels(index, header, cap, tmp_path):
    index.publish("stamp", "V = 1")
    text = header("stamp") + 'import stamp\ndef run():\n    """Tell the stamp"""\n    return stamp.V\n'
    write("tell.py", text)
    Path("p.json").write_text(json.dumps({"providers": [ENTRY]}))
    asked = ("need", "tell the stamp", "--input", {}, "--providers", "p.json", "--approve", "--no-acquire")
    assert cap(*asked).json["result"] == 1
    assert cap("lock", "--providers", "p.json").code == 0
    index.publish("stamp", "V = 2", version="2.0")
    elsewhere = {"CAPABILITY_HOME": str(tmp_path / "home2"), "CAPABILITY_CACHE": str(tmp_path / "cache2")}
    assert cap(*asked, "--locked", env=elsewhere).json["result"] == 1
    assert cap("lock", "--check", "--providers", "p.json", env=elsewhere).code == 0
    write("tell.py", text.replace("stamp.V", "-stamp.V"))
    assert cap(*asked, "--locked", env=elsewhere).json["error"]["code"] == "LOCK_DRIFT"
    assert cap("lock", "--upgrade", "--approve", "--providers", "p.json", env=elsewhere).code == 0
    assert cap(*asked, "--locked", env=elsewhere).json["result"] == -2


def test_a_gap_is_closed_by_the_script_that_build_gap_starts(cap):
    intent = 'encode a word in the """Zorblat cipher'
    cap("gap", intent, "--example", '"abc"', '"cbaz"', "--no-acquire", "--out", "gap.json")
    made = cap("build-gap", "gap.json", "tools/zorblat.py").json
    file = Path(made["script"])
    file.write_text(file.read_text().replace("raise NotImplementedError", 'return value[::-1] + "z"'))
    assert cap("need", "--approve", *shlex.split(made["next"][1])[2:]).json["assurance"] == "examples"
    assert cap("need", intent, "--input", '"hi"', "--approve", "--no-acquire").json["result"] == "ihz"
    assert cap("build-gap", "gap.json", "tools/zorblat.py").json["error"]["code"] == "ALREADY_EXISTS"


def test_a_javascript_file_is_a_tool_and_a_script_can_call_the_folders_others(header):
    write("double.mjs", "/** Double a number. */\nexport function run(n) { return n * 2 }\n")
    relay = "from capability.script import call\ndef run(id: str): return call(id, {'n': 4})\n"
    write("relay.py", header(tools=["team/double", "text/slugify"]) + relay)
    entry, policy = ENTRY | {"tools": ["team/*"]}, {"allow": ["source:team"]}
    with Resolver(providers={"providers": [entry]}, policy=policy, acquire=False) as tools:
        assert tools.need("double a number", input={"n": 3}, execute=True).result == 6
        assert call(tools, "team/relay", id="team/double").result == 8
        assert "not among the script's tools" in call(tools, "team/relay", id="text/slugify").error.message
