"""`--workspace`: what a sandboxed job may do there with no dialog, and what still asks."""

import json

import pytest

pytestmark = pytest.mark.anyio

JOB = """
from pathlib import Path
def run(read=None, write=()):
    for name in write:
        Path(name).write_text("written")
    return sorted(path.name for path in Path(read).iterdir()) if read and Path(read).is_dir() else read and "read"
"""


@pytest.fixture
def work(tmp_path):
    for name in ("in/a.csv", "theirs.txt", "dotted/.key", "dotted/b", "tools/mcp.json", "notes/n.md"):
        (tmp_path / "work" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "work" / name).write_text("theirs")
    return tmp_path / "work"


def job(agent, read=None, write=(), out=None, **more):
    given = {"write": list(write)} | (
        {"read": read if isinstance(read, dict) else {"$file": str(read)}} if read else {}
    )
    return agent.need(query="job", script=JOB, input=given, execute=True, **({"out": str(out)} if out else {}), **more)


async def test_a_job_reads_creates_and_passes_on_with_no_dialog(connect, work):
    async with connect("--workspace", work, "--approve-sandboxed") as agent:
        first = await job(agent, work / "in", ["a.txt", "b.txt"], f"{work}/made/")
        assert (first["result"], [file["name"] for file in first["files"]]) == (["a.csv"], ["a.txt", "b.txt"])
        passed = {"$result": first["receipt"]["receiptId"], "file": "a.txt"}
        assert (await job(agent, passed, ["again"], work / "made/a.txt"))["result"] == "read"
        assert (await job(agent, write=["b.txt"], out=f"{work}/made/"))["status"] == "executed"

        (work / "made/a.txt").write_text("a person's edit")
        assert (await job(agent, write=["a"], out=work / "made/a.txt"))["status"] == "approval_required"


async def test_either_flag_alone_still_asks(connect, work):
    for flags in (["--workspace", work], ["--allow-folder", work, "--approve-sandboxed"]):
        async with connect(*flags, "--no-elicitation") as agent:
            assert (await job(agent, work / "in"))["status"] == "approval_required"


async def test_what_still_asks(connect, work, office, tmp_path, policy):
    entries = json.loads(office.file.read_text())["providers"]
    notes = {"type": "documents", "id": "notes", "path": str(work / "notes")}
    office.file.write_text(json.dumps({"providers": [*entries, notes]}))
    (tmp_path / "other").mkdir()
    rule = policy(requireApproval=[f"out:{work}/final*"])
    async with connect("--workspace", work, "--allow-folder", tmp_path / "other", "--approve-sandboxed", rule) as agent:
        for read in ("dotted", "dotted/.key", "notes", "notes/n.md", "tools", "../other"):
            assert (await job(agent, work / read))["status"] == "approval_required", read
        for name in ("theirs.txt", ".hidden", "run.sh", "uv.toml", "final.txt"):
            for out in (work / name, f"{work}/"):
                assert (await job(agent, write=[name], out=out))["status"] == "approval_required", out
        for out in ("notes/", "notes/new.md", ".git/", "../other/new.txt"):
            assert (await job(agent, write=["a"], out=f"{work}/{out}"))["status"] == "approval_required", out
    assert {path.read_text() for path in work.rglob("*") if path.is_file()} == {"theirs"}


async def test_approving_a_file_of_a_folder_lets_the_repeated_call_write_it(connect, work, approvals):
    async with connect("--workspace", work, "--approve-sandboxed") as agent:
        call = {"write": ["theirs.txt", "new.txt"], "out": f"{work}/", "idempotencyKey": "once"}
        waiting = (await job(agent, **call))["approval"]
        assert f"It replaces {work}/theirs.txt." in waiting["subjects"][0]["notices"]
        assert not (work / "new.txt").exists()
        approvals("approve", waiting["id"])
        assert (await job(agent, **call))["status"] == "executed"
    assert (work / "theirs.txt").read_text() == (work / "new.txt").read_text() == "written"


async def test_capabilitys_own_files_are_refused_one_by_one(connect, work):
    (work / "in/rules.json").write_text("{}")
    (work / "in/capability.lock.json").write_text("{}")
    flags = "--workspace", work, "--approve-sandboxed", "--trust-client-approval", "--policy", work / "in/rules.json"
    async with connect(*flags) as agent:
        listed = await job(agent, work / "in")
        assert (listed["result"], len(listed["notes"])) == (["a.csv"], 2)
        for read in ({"$file": str(work / "in/rules.json"), "as": "text"}, {"$file": str(work.parent), "as": "text"}):
            assert (await job(agent, read))["error"]["code"] == "PERMISSION_DENIED"
        written = await job(agent, write=["rules.json"], out=f"{work}/in/", approved=True)
        assert written["error"]["code"] == "PERMISSION_DENIED"
    assert (work / "in/rules.json").read_text() == "{}"


async def test_a_result_stays_in_its_context(connect, cap):
    cap("context", "create", "other")
    async with connect("--approve-sandboxed", "--allow-context", "other") as agent:
        given = {"read": {"$result": (await job(agent))["receipt"]["receiptId"]}}
        assert (await agent.need(query="job", script=JOB, input=given, execute=True))["status"] == "executed"
        await agent.call("context", context="other")
        assert (await agent.need(query="job", script=JOB, input=given, execute=True))["error"]["code"] == "NOT_FOUND"


async def test_a_relative_path_starts_in_the_workspace_wherever_the_server_was_started(connect, work):
    async with connect("--workspace", work, "--approve-sandboxed") as agent:
        assert (await job(agent, "in", ["a.txt"], "made/"))["result"] == ["a.csv"]
        assert (await job(agent, write=["a"], out="../a.txt"))["error"]["code"] == "PERMISSION_DENIED"
    assert (work / "made/a.txt").is_file()
