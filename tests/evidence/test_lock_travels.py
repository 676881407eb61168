"""A lock works wherever its project is copied, and no approval goes with it."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.tarballs import build_tarball
from support.wheels import build_wheel

from capability import CapabilityError, Resolver

SERVER = """
import json, sys
replies = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "m", "version": "1"}},
    "tools/list": {"tools": [{"name": "ping", "description": "Ping", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "pong"}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        known = asked["method"] in replies
        body = {"result": replies[asked["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **body}), flush=True)
"""
PROVIDERS = [
    {"type": "command", "id": "hi", "description": "Greet", "command": "sh", "args": ["hi.sh"], "cwd": "tools"},
    {"type": "mcp", "id": "m", "command": sys.executable, "args": ["-S", "tools/server.py"]},
    {"type": "documents", "id": "notes", "path": "notes"},
    {"type": "scripts", "id": "own", "path": "scripts"},
]
NEEDS = {
    "greet": {"id": "hi/hi", "input": {}},
    "ping": {"id": "m/ping", "input": {}},
    "search notes": {"id": "notes/search", "input": {"query": "otters"}},
    "shout": {"id": "own/shout", "input": ["a"]},
    "double": {"packages": ["./kit-1.0-py3-none-any.whl"], "symbol": "double", "input": [2]},
    "triple": {"packages": ["npm:./tiny-1.0.0.tgz"], "symbol": "triple", "input": [2]},
    "halve": {"id": "app/halve", "input": [2]},
}


def halve(number: int):
    """Halve a number."""
    return number / 2


def meet(intents=NEEDS, approved=True, **options):
    with Resolver(providers="p.json", **options) as resolver:
        resolver.register(halve, effects=[])
        return [resolver.need(intent, execute=True, approved=approved, **NEEDS[intent]) for intent in intents]


def test_a_moved_project_passes_the_check_and_runs_locked(cap, tmp_path, monkeypatch):
    files = {"tools/hi.sh": "printf hi", "tools/server.py": SERVER, "notes/a.md": "Otters swim."}
    files["scripts/shout.py"] = 'def run(text: str):\n    "Shout."\n    return text.upper()'
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("p.json").write_text(json.dumps({"providers": PROVIDERS}))
    build_wheel(Path.cwd(), "kit", "def double(n):\n    return 2 * n")
    build_tarball(Path.cwd(), "tiny", "exports.triple = (n) => 3 * n")
    [waiting] = meet(["greet"], approved=False)
    assert cap("approvals", "approve", waiting.approval.id, "--standing", "--yes").code == 0
    before = meet()
    assert [done.status for done in before] == ["executed"] * len(NEEDS)
    assert cap("lock", "--providers", "p.json").json["needs"] == len(NEEDS)
    first = Path.cwd()
    assert str(first) not in Path("capability.lock.json").read_text()
    with Resolver(providers="p.json", locked=True) as resolver:
        assert resolver.need("greet", id=before[0].binding.id, input={}, execute=True).result == "hi"

    monkeypatch.chdir(shutil.copytree(first, tmp_path / "a copy"))
    shutil.rmtree(first)
    assert meet(["greet"], approved=False, locked=True)[0].status == "approval_required"
    monkeypatch.setenv("CAPABILITY_HOME", str(tmp_path / "home"))
    checked = cap("lock", "--check", "--providers", "p.json").json
    assert checked["ok"], checked
    after = meet(locked=True)
    assert [done.status for done in after] == ["executed"] * len(NEEDS)
    assert [done.result for done in after[3:]] == ["A", 4, 6, 1]

    Path("tools/hi.sh").write_text("printf changed")
    with pytest.raises(CapabilityError, match="has changed"):
        meet(["greet"], locked=True)
