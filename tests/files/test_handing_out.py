"""What a call writes, on its way to `out`."""

import hashlib
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver
from capability._model import limits
from capability._run import out_file

WRITE = """
    def run(files, result="done"):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return result
"""


def test_a_folder_takes_every_file_and_the_reply_lists_them(run, tree):
    tree("made", {"old.txt": "kept", "a.csv": "replaced"})
    done = run(WRITE, {"a.csv": "1,2", "deep/er/b.png": ""}, out="made/", idempotency_key="once")

    assert (done.result, tree("made")) == ("done", {"old.txt": "kept", "a.csv": "1,2", "deep/er/b.png": ""})
    listed = done.document()["files"]
    assert listed[0] == {
        "name": "a.csv",
        "bytes": 3,
        "mediaType": "text/csv",
        "sha256": hashlib.sha256(b"1,2").hexdigest(),
        "path": str(Path("made/a.csv").absolute()),
    }
    assert (listed[1]["name"], listed[1]["mediaType"]) == ("deep/er/b.png", "image/png")
    assert run(WRITE, {"a.csv": "1,2", "deep/er/b.png": ""}, out="made/", idempotency_key="once").files == done.files


def test_a_file_takes_the_one_file_or_else_the_result(run):
    assert run(WRITE, {"any.name": "the file"}, out="one.txt").result == "done"
    assert run(WRITE, {}, out="none.txt").result == "done"
    assert (Path("one.txt").read_text(), Path("none.txt").read_text()) == ("the file", "done")

    several = run(WRITE, {"a": "", "b": ""}, out="one.txt")
    assert several.error.code == "INVALID_OUTPUT" and "2 files (a, b)" in several.error.message
    assert Path("one.txt").read_text() == "the file"


def test_without_out_files_are_only_listed(run):
    assert [(file.name, file.path) for file in run(WRITE, {"a": ""}).files] == [("a", None)]
    assert list(Path().iterdir()) == []


def test_a_report_is_no_content(run, tree):
    Path("photo.png").write_bytes(b"\x89PNG\0")
    assert run(WRITE, {}, out="photo.png").error.code == "INVALID_OUTPUT"
    tree("d", {"a.txt": "input"})
    assert run("def run(folder): return 3", {"$file": "d"}, out="d/a.txt").error.code == "INVALID_OUTPUT"
    assert "wrote no file" in run(WRITE, {}, out="d/").notes[0]
    assert (Path("photo.png").read_bytes(), tree("d")) == (b"\x89PNG\0", {"a.txt": "input"})


def test_a_folder_is_named_with_a_slash_and_a_file_without(run, tree):
    tree("d", {"a": ""})
    for out in ("d", "d/a/"):
        with pytest.raises(CapabilityError, match="end a folder's name with /"):
            run(WRITE, {}, out=out)


def test_a_failed_run_leaves_nothing(run, tree):
    assert run("def run():\n    Path('a').write_text('half')\n    1 / 0", out="new/").status == "failed"
    assert not Path("new").exists()

    tree("d", {"a": "old", "z/in the way": ""})
    assert run(WRITE, {"a": "new", "b/c": "", "z": ""}, out="d/").error.code == "FILE_ERROR"
    assert tree("d") == {"a": "old", "z/in the way": ""} and not Path("d/b").exists()


@pytest.mark.parametrize("name", ["link", "link/a"])
def test_no_link_in_the_folder_is_followed_even_a_late_one(run, tree, monkeypatch, name):
    tree("private", {"a": "kept"})
    Path("d").mkdir()
    write_all = out_file.disk.write_all

    def after_linking(files):
        Path("d/link").symlink_to("../private" if "/" in name else "../private/a")
        write_all(files)

    monkeypatch.setattr(out_file.disk, "write_all", after_linking)
    assert run(WRITE, {"first": "", name: "lost"}, out="d/").error.code == "FILE_ERROR"
    assert tree("private") == {"a": "kept"} and not Path("d/first").exists()


@pytest.mark.parametrize("header", ['["../up", 0]', '["/root", 0]', '["a/./b", 0]', '["a\\\\n", 0]', '["a", -1]', "7"])
def test_a_guest_cannot_name_a_file_outside_the_folder(run, header):
    script = f"""
        import sys
        def run():
            sys.modules["_capability_handler.files"].send = lambda folder, names, emit: emit(b'#{header}\\n')
    """
    assert run(script, out="d/").error.code in ("INVALID_OUTPUT", "CRASHED")
    assert list(Path().iterdir()) == []


def test_output_is_bounded_in_count_and_size(run, monkeypatch):
    sparse = "def run():\n    for name in 'ab': open(name, 'w').truncate(5 << 20)"
    monkeypatch.setattr(limits, "SCRATCH_BYTES", 8 * limits.MIB)
    assert run(sparse, out="d/").error.code == "OUTPUT_TOO_LARGE"
    monkeypatch.setattr(limits, "WRITTEN_FILES", 2)
    assert run(WRITE, dict.fromkeys("abc", ""), out="d/").error.code == "OUTPUT_TOO_LARGE"
    assert not Path("d").exists()


def test_the_policys_out_rule_holds_for_each_file(run, tree):
    here = Path.cwd()
    rules = {"deny": [f"out:{here}/d/never*"], "requireApproval": [f"out:{here}/d/ask*"]}
    with Resolver(policy={"allow": ["source:script", f"out:{here}/d/*"], **rules}) as resolver:
        terms = {"on": resolver, "out": "d/"}
        assert run(WRITE, {"a": "", "never": ""}, **terms).error.code == "PERMISSION_DENIED"
        for name in ("ask", ".profile", "start.sh", "sub/package.json"):
            waiting = run(WRITE, {"a": "", name: ""}, approved=False, **terms)
            assert f"{here}/d/{name}" in waiting.approval.subjects[0].notices[0]
        assert not Path("d").exists()
        assert run(WRITE, {"a": ""}, approved=False, **terms).status == "executed"


def test_an_approval_says_what_is_replaced_and_covers_no_more(run, cap, tree):
    first = run(WRITE, {"a": "new"}, out="a.txt", approved=False).approval
    assert first.subjects[0].notices == ()
    cap("approvals", "approve", first.id)
    tree(".", {"a.txt": "came meanwhile"})

    second = run(WRITE, {"a": "new"}, out="a.txt", approved=False).approval
    assert second.subjects[0].notices == (f"It replaces {Path('a.txt').absolute()}.",)
    assert "is not empty" in run(WRITE, {}, out="./", approved=False).approval.subjects[0].notices[0]


def test_a_secret_reaches_no_file(run, resolver):
    resolver._session.host.secrets.add("hunter2hunter2")
    done = run(WRITE, {"a": "x" * (768 * limits.KIB - 3) + "hunter2hunter2"}, out="d/")
    assert Path("d/a").read_text().endswith("x[secret]") and "configured secret" in done.notes[0]


def test_an_example_may_expect_the_file_that_a_script_writes(run):
    examples = [([{"a": "right"}], b"right")]
    assert run(WRITE, {"a": "x"}, examples=examples, out="a").assurance == "examples"
    assert run(WRITE, {"a": "x"}, examples=[([{"a": "wrong"}], b"right")], out="a").status != "executed"


def test_a_plan_is_handed_the_folder(tree):
    tree("d", {"a": "A", "in/b": "B"})
    call = "shutil.unpack_archive(a, out)"
    with Resolver() as resolver:
        packed = resolver.need(
            "pack", script="import shutil\ndef run(d): shutil.make_archive('all', 'zip', d)",
            input=[{"$file": "d"}], execute=True, approved=True,
        )  # fmt: skip
        given = [{"$result": packed.receipt.receipt_id, "file": "all.zip"}]
        terms = {"packages": ["python:shutil"], "out": "e/", "execute": True, "approved": True}
        done = resolver.need("unpack", call=call, input=given, **terms)
    assert (done.result, tree("e")) == (["a", "in/b"], tree("d")), done


def test_a_header_gets_more_memory_on_each_back_end(backend, resolver):
    body = "import mmap\ndef run(): return len(mmap.mmap(-1, 1200 << 20, mmap.MAP_PRIVATE)) >> 20"
    header = '# /// script\n# [tool.capability]\n# memory = "2GiB"\n# ///\n'
    ends = [resolver.need("map", script=text, execute=True, approved=True) for text in (header + body, body)]
    assert (ends[0].result, ends[1].status) == (1200, "failed")


@pytest.mark.parametrize("asked", ['memory = "3GiB"', "seconds = 61"])
def test_a_policy_lowers_what_a_header_may_ask_for(asked):
    with Resolver(policy={"limits": {"seconds": 60, "memory": "2GiB"}}) as resolver:
        script = f"# /// script\n# [tool.capability]\n# {asked}\n# ///\n1"
        refused = resolver.need("one", script=script, execute=True, approved=True)
    assert refused.status == "unresolved" and "and the limit is" in refused.next


@pytest.mark.parametrize("given", [{"seconds": 10**6}, {"seconds": "60"}, {"memory": "lots"}, {"cpu": 1}, []])
def test_limits_that_would_not_hold_are_refused(given):
    with pytest.raises(CapabilityError, match="limits is not usable"):
        Resolver(policy={"limits": given})


def test_a_report_on_the_work_is_not_written_as_the_file(backend, run):
    elsewhere = (
        "import tempfile\ndef run(given):\n    (made := Path(tempfile.mkdtemp(), 'a')).write_text('x')\n    return "
    )
    Path("given.csv").write_text("a")
    for result, out in (("made", "new.csv"), ("given", "new.csv"), ("'saved'", "new.png"), ("{'rows': 3}", "new.xlsx")):
        done = run(elsewhere + result, {"$file": "given.csv"}, out=out)
        assert (done.status, Path(out).exists()) == ("failed", False), result
        assert "in its working folder" in done.error.message


def test_files_that_no_out_takes_are_said_to_be_unsaved(run):
    assert "were not saved" in run(WRITE, {"a.txt": "a"}).notes[0]
    assert not run(WRITE, {}).notes
