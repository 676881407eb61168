"""Files and folders on their way into a call."""

import base64
import hashlib
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from capability import CapabilityError, Resolver
from capability._model import limits
from capability._model.hashing import digest
from capability._model.need import Script
from capability._resolve.intake import build_need
from capability._run.terms import Terms

READ = "def run(path: Path): return path.read_text()"
LIST = "def run(folder: Path): return sorted(str(path.relative_to(folder)) for path in folder.rglob('*'))"
PRYING = """
    import os
    def run(folder: Path, hidden: Path):
        done = []
        for attempt in (
            lambda: hidden.write_text("changed"), lambda: hidden.chmod(0o666), lambda: os.truncate(hidden, 0),
            hidden.unlink, (folder / "new").touch, lambda: (folder / "a.txt").rename(folder / "b.txt"),
        ):
            try:
                done.append(attempt())
            except OSError:
                pass
        here, others = Path.cwd(), [folder, Path.home(), Path(os.environ["TMPDIR"])]
        assert os.listdir() == [] and not any(path.is_relative_to(here) for path in others)
        Path("sub").mkdir()
        Path("sub/.copy").write_text((folder / "in/.b").read_text())
        return done, folder.name, sorted(os.listdir(folder)), hidden.name, hidden.read_text()
"""


def test_they_arrive_read_only_under_their_own_names_and_are_gone_after_the_call(backend, run, tree):
    tree(".", {"données/a.txt": "A", "données/in/.b": "B", ".env": "kept"})
    Path("données/empty").mkdir()

    done = run(PRYING, {"$file": "données"}, {"$file": ".env"}, out="made/")
    assert done.result == [[], "données", ["a.txt", "empty", "in"], ".env", "kept"], done.error
    assert tree("made") == {"sub/.copy": "B"}

    where = run("def run(path): return path", {"$file": ".env"}).result
    assert run("def run(path, other): return Path(path).exists()", where, {"$file": "données"}).result is False


def test_what_is_hashed_is_what_runs_even_if_the_file_changes_meanwhile(resolver):
    Path("a.txt").write_text("first")
    script = Script(language="python", text="def run(path): return open(path).read()")
    need = build_need("read", input=[{"$file": "a.txt"}], script=script)
    with Path("a.txt").open("r+") as file:
        file.write("later")

    done = resolver._session.lifecycle.resolve(need, Terms(execute=True, approved=True))
    assert done.result == "first"
    assert done.receipt.input_hash == digest([{"$file": "a.txt", "$bytes": base64.b64encode(b"first").decode()}])


def test_a_file_hashes_as_its_base64_and_the_need_holds_only_its_digest():
    Path("a.bin").write_bytes(data := os.urandom(2 * limits.MIB + 1))
    inline = {"$file": "a.bin", "$bytes": base64.b64encode(data).decode()}

    need = build_need("x", input=[{"$file": "a.bin"}, 0.5], examples=[({"$file": "a.bin"}, 1)])
    assert need.input[0] == {"$file": "a.bin", "$bytes": f"sha256:{hashlib.sha256(data).hexdigest()}"}
    written = {"intent": "x", "input": [inline, 0.5], "hasInput": True, "packages": []}
    assert need.arguments_hash == digest([written | {"examples": [{"input": inline, "output": 1}]}, None])


def test_a_digest_gives_no_caller_the_content(run):
    Path("a.txt").write_text("private")
    need = build_need("x", input={"$file": "a.txt"})
    with pytest.raises(CapabilityError, match="not base64"):
        run(READ, {"$file": "a.txt", "$bytes": str(need.input["$bytes"])})
    with pytest.raises(CapabilityError, match="not base64"):
        run(READ, {"$file": "a.txt", "$bytes": {"path": "/capability"}})


def test_a_folders_digest_covers_names_and_contents(tree):
    def hashed(folder, files):
        tree(f"{folder}/d", files)
        return build_need("x", input={"$file": f"{folder}/d"}).arguments_hash

    first, same, *others = map(hashed, "1234", [{"a": "x"}, {"a": "x"}, {"a": "y"}, {"b": "x"}])
    assert first == same and len({first, *others}) == 3


def test_no_link_leads_out_of_a_folder_and_what_is_left_out_is_named(run, tree, monkeypatch):
    tree(".", {"d/a.txt": "A", "private/key": "K"})
    for name, target in {"inner": "a.txt", "file": "../private/key", "folder": "../private", "loop": "."}.items():
        Path("d", name).symlink_to(target)
    os.mkfifo("d/pipe")
    monkeypatch.setenv("CAPABILITY_HOME", str(Path("d/home").absolute()))
    tree("d/home", {"signing": "K"})

    with Resolver() as resolver:
        done = run(LIST, {"$file": "d"}, on=resolver)
    assert done.result == ["a.txt", "inner"]
    assert sorted(Path(note.split()[0]).name for note in done.notes) == ["file", "folder", "home", "loop", "pipe"]


def test_too_much_is_refused_before_it_is_copied(run, tree, monkeypatch):
    with Path("vast").open("wb") as file:
        file.truncate(limits.STREAMED_BYTES + 1)
    with pytest.raises(CapabilityError, match="total more than 4,096 MiB"):
        run(READ, {"$file": "vast"})
    monkeypatch.setattr(limits, "FOLDER_FILES", 2)
    tree("d", dict.fromkeys("abc", ""))
    with pytest.raises(CapabilityError, match="more than 2 files"):
        run(LIST, {"$file": "d"})


def test_a_provider_gets_the_content_unless_it_is_a_folder_or_too_large(resolver, tree, monkeypatch):
    @resolver.register(effects=[])
    def measure(data: bytes) -> int:
        """Measure some data."""
        return len(data)

    def ask(path):
        return resolver.need("measure some data", input={"data": {"$file": path}}, execute=True)

    tree("d", {"a": "12345"})
    assert ask("d/a").result == 5
    assert ask("d").error.code == "INVALID_INPUT"
    monkeypatch.setattr(limits, "FILE_BYTES", 4)
    assert ask("d/a").error.code == "TOO_LARGE"


def test_a_call_with_a_folder_replays_and_a_kept_file_needs_no_input(cap, tree):
    tree("d", {"a": "A"})
    Path("job.py").write_text("import shutil\ndef run(path): shutil.copytree(path, 'copy')")
    first = cap("need", "copy", "--script", "job.py", "--input", [{"$file": "d"}], "--out", "o/", "--approve").json
    replay = "replay", first["receipt"]["receiptId"], "--input", [{"$file": "d"}], "--approve"
    assert "and the files hash" in cap(*replay).json["notes"][-1]

    Path("job.py").write_text("def run(path): return open(path).read()")
    given = "--input", [{"$file": "d/a"}], "--keep-values", "--approve"
    kept = cap("need", "read", "--script", "job.py", *given).json["receipt"]
    assert cap("replay", kept["receiptId"], "--approve").json["result"] == "A"


def test_copies_go_with_their_need_and_a_killed_process_is_tidied_up_after(tmp_path):
    Path("a.txt").write_text("private")
    start = "import os, glob; from capability._resolve.intake import load_input; n = load_input({'$file': 'a.txt'})"
    count = "print(len(glob.glob(os.environ['TMPDIR'] + '/*/held/*')), flush=True)"

    def copies(program):
        environ = os.environ | {"TMPDIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", program], env=environ, capture_output=True).stdout.split()

    assert copies(f"{start}; {count}; os._exit(9)") == [b"1"]
    assert [folder.stat().st_mode & 0o077 for folder in tmp_path.glob("*/held")] == [0]
    assert copies(f"{start}; {count}; del n; {count}") == [b"1", b"0"]
    assert list(tmp_path.iterdir()) == []


LARGE = """
import resource
from capability import Resolver

def peak_after(name):
    script = "import shutil\\ndef run(path): shutil.copyfile(path, 'copy')"
    done = resolver.need("copy", script=script, input=[{"$file": name}], out=f"{name}.out", execute=True, approved=True)
    assert done.status == "executed", done.error
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

with Resolver() as resolver:
    print(-peak_after("small") + peak_after("large"))
"""


def test_a_file_larger_than_scratch_space_passes_in_and_out_in_flat_memory():
    Path("small").write_text("x")
    with Path("large").open("wb") as file:
        file.seek(limits.SCRATCH_BYTES)
        file.write(b"end")

    assert int(subprocess.check_output([sys.executable, "-c", LARGE])) < 20 * limits.KIB
    with Path("large.out").open("rb") as file:
        assert (file.seek(-3, os.SEEK_END), file.read()) == (limits.SCRATCH_BYTES, b"end")
    Path("large.out").unlink()


def test_a_database_is_not_read_without_its_newest_rows(run):
    count = "import sqlite3\ndef run(file): return sqlite3.connect(file).execute('select count(*) from t').fetchone()"
    live = sqlite3.connect("live.db")
    live.executescript("create table t(a); pragma journal_mode=wal; insert into t values (1);")
    with pytest.raises(CapabilityError, match=r"live\.db-wal"):
        run(count, {"$file": "live.db"})
    live.close()
    assert "open the copy" in run(count, {"$file": "live.db"}).error.message
