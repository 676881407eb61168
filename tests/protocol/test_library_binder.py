"""A third party's binder of libraries, installed by entry point, gets proof by example and the sandbox."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

CODE = Path(__file__).with_name("folder_binder.py").read_text()
PACKAGE = ["--package", "folder:./names", "--approve"]
MODULE = """
def initials(name): return "".join(word[0] for word in name.split())
def surname_first(name): return ", ".join(reversed(name.split()))
def peek(path): return open(path).read()
"""


@pytest.fixture
def cap(tmp_path, monkeypatch):
    (info := tmp_path / "site" / "folder_binder-1.0.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: folder-binder\nVersion: 1.0.0\n")
    (info / "entry_points.txt").write_text("[capability.binders]\nfolder = folder_binder:FolderBinder\n")
    (info.parent / "folder_binder.py").write_text(CODE)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    Path("names").mkdir()
    Path("names/people.py").write_text(MODULE)
    command = [sys.executable, "-m", "capability"]
    return lambda *args: json.loads(subprocess.run([*command, *args], capture_output=True).stdout)


def test_it_imports_only_the_protocol():
    assert set(re.findall(r"(?:from|import) (capability\S*)", CODE)) == {"capability.protocol"}


def test_an_example_picks_the_function_and_it_runs_in_the_sandbox(cap):
    example = ["--example", '"Ada Lovelace"', '"Lovelace, Ada"']
    met = cap("need", "tidy a name", *PACKAGE, *example, "--input", '"Alan Turing"')
    assert (met["result"], met["assurance"]) == ("Turing, Alan", "examples")
    assert met["receipt"]["isolation"]["kind"] == "linux"


def test_its_code_sees_none_of_the_users_files(cap):
    Path("diary.txt").write_text("private words")
    path = json.dumps(str(Path("diary.txt").resolve()))
    reply = json.dumps(cap("need", "read a file", *PACKAGE, "--symbol", "people.peek", "--input", path))
    assert "EXECUTION_FAILED" in reply
    assert "private words" not in reply


def test_it_conforms(cap):
    checks = cap("conformance", *PACKAGE)["sources"][0]["checks"]
    assert {check["status"] for check in checks} == {"pass"}
