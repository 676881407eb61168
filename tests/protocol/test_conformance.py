"""The binder in BINDERS.md as a third party's plug-in, faulty versions of it, and the shipped sources."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from protocol.conforming import assert_conforms
from support.http import Response, Server
from support.index import index  # noqa: F401

from capability_conformance import check_vectors

GUIDE = (Path(__file__).parents[2] / "BINDERS.md").read_text()
CHECK = ["conformance", "--package", "script:./shout.py", "--example", '"hi"', '"HI"', "--approve"]
READ = "        code = read(path)\n"
RUNNER = 'PythonFunction(self.host, copy.parent, "bound_script:main", verify=verify)'
IN_PROCESS = """
from capability.protocol import Isolation, Outcome

class InProcess:
    isolation = Isolation(kind="none")
    def call(self, binding, input, out=None):
        Path("trace").write_text(input)
        return Outcome(input.upper())
    def close(self): ...
"""


def block(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Lay the guide's two files out as an installer would, after some replacements."""

    def install(*replacements):
        code, declared = block("python"), tomllib.loads(block("toml"))["project"]
        for old, new in replacements:
            assert old in code
            code = code.replace(old, new)
        (tmp_path / "script_binder.py").write_text(code + IN_PROCESS * ("InProcess" in code))
        (info := tmp_path / "script_binder-1.0.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {declared['name']}\nVersion: 1.0.0\n")
        [(group, entries)] = declared["entry-points"].items()
        (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        Path("shout.py").write_text("def main(text): return text.upper()")

    return install


def test_every_vector_holds():
    assert {check.status for check in check_vectors()} == {"pass"}


def test_the_guides_binder_conforms_and_meets_a_need(plug_in):
    plug_in()
    assert set(re.findall(r"^from (capability\S*)", block("python"), re.MULTILINE)) == {"capability.protocol"}
    environ = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    _, checked, met = (
        subprocess.run(line, shell=True, env=environ, capture_output=True, check=True).stdout
        for line in block("sh").splitlines()
    )
    assert [check["status"] for check in json.loads(checked)["sources"][0]["checks"]] == ["pass"] * 11
    assert json.loads(met)["result"] == "HELLO"
    assert json.loads(met)["receipt"]["isolation"]["kind"] == "linux"


@pytest.mark.parametrize(
    ("replacements", "check"),
    [
        ([("digest=digest(code)", "digest='latest'")], "immutable-artifact"),
        ([("digest=digest(code)", "digest=digest(os.urandom(8))")], "immutable-artifact"),
        ([("!= pinned", "is None")], "verifies-bytes"),
        ([("(OPAQUE,)", "()")], "authority"),
        ([("complete=False", "complete=True")], "authority"),
        ([(RUNNER, "InProcess()")], "isolation"),
        (
            [
                (RUNNER, "InProcess()"),
                ("(OPAQUE,)", "()"),
                ("complete=False", "complete=True"),
                ("contained=True", "contained=False"),
            ],
            "observed-effects",
        ),
        ([('(f"main is defined on line {main.lineno}.",)', "()")], "evidence"),
        ([(READ, f"{READ}        exec(code, {{}})\n")], "no-early-execution"),
        ([(READ, f"{READ}        __import__('runpy').run_path(str(path))\n")], "no-early-execution"),
        ([(READ, f"{READ}        __import__('subprocess').run([{sys.executable!r}, path])\n")], "no-early-execution"),
        (
            [(READ, f"{READ}        PythonFunction(self.host, path.parent, 'shout:main', verify=int)\n")],
            "no-early-execution",
        ),
    ],
)
def test_a_faulty_binder_is_rejected(cap, plug_in, replacements, check):
    plug_in(*replacements)
    done = cap(*CHECK)
    assert done.code == 1
    assert [found["id"] for found in done.json["sources"][0]["checks"] if found["status"] == "fail"] == [check]


def test_nothing_is_opened_without_approval(cap, plug_in):
    plug_in()
    assert cap(*CHECK[:-1]).json["sources"][0]["checks"][-1] == {
        "id": "running",
        "status": "skip",
        "message": "opening it needs --approve",
    }


def test_every_shipped_source_passes_without_arguments(cap):
    done = cap("conformance", env={"CAPABILITY_OFFLINE": "1"})
    assert [source["source"] for source in done.json["sources"] if not source["ok"]] == []
    assert {source["source"] for source in done.json["sources"]} >= {"native", "pypi", "python", "npm", "github", "oci"}


def test_the_built_ins_conform():
    assert assert_conforms("native", tool="text/slugify", example=({"text": "A b"}, {"slug": "a-b"}))["call"] == "pass"


def test_the_python_binders_conform(index):  # noqa: F811
    index.publish("mirror", "def flip(text): return text[::-1]")
    assert assert_conforms("pypi", package="mirror")["verifies-bytes"] == "pass"
    assert assert_conforms("python", package="python:textwrap")["verifies-bytes"] == "pass"


def test_the_prepared_providers_conform():
    operation = {"operationId": "listInvoices", "responses": {"200": {"description": "Invoices"}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Billing", "version": "1"},
        "paths": {"/invoices": {"get": operation}},
    }
    with Server(Response(document)) as server:
        entries = [
            {"type": "openapi", "id": "billing", "source": f"{server.url}/openapi.json"},
            {"type": "mcp", "id": "time", "command": sys.executable, "args": ["-m", "mcp_server_time"]},
            {"type": "command", "id": "local", "command": "true", "description": "Do nothing"},
        ]
        for entry in entries:
            assert_conforms(entry["id"], providers={"providers": [entry]})


def test_the_guides_binder_and_a_callers_script_work_side_by_side(plug_in):
    plug_in()
    Path("whisper.py").write_text("def run(text): return text.lower()")

    def cap(*words):
        done = subprocess.run([Path(sys.executable).with_name("cap"), *words, "--json"], capture_output=True)
        return json.loads(done.stdout)

    asked = ["--input", '"Hi"', "--approve"]
    shout = ["need", "shout", "--package", "script:./shout.py", *asked]
    assert cap(*shout)["result"] == "HI"
    assert cap("need", "whisper", "--script", "whisper.py", "--remember", *asked)["result"] == "hi"
    assert "error" not in cap("lock")
    assert (cap(*shout)["result"], cap("need", "whisper", "--locked", *asked)["result"]) == ("HI", "hi")
