import hashlib
import io
import os
import signal
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from capability import CapabilityError
from capability._artifacts import ArtifactCache, unpack_tar
from capability._artifacts.pruning import prune, usage

DIGEST = f"sha256:{hashlib.sha256(b'right').hexdigest()}"


def fill(folder):
    (folder / "a").mkdir()
    (folder / "a/code.py").write_text("right")


def files(tree):
    return {str(path.relative_to(tree.path)): path.read_text() for path in tree.path.rglob("*") if path.is_file()}


def test_a_changed_blob_is_fetched_again_and_wrong_bytes_are_never_kept(cache):
    store = ArtifactCache(cache)
    store.blob(DIGEST, "x", lambda sink: sink(b"right")).close()
    next((cache / "artifacts/blobs").iterdir()).write_bytes(b"wrong")
    with pytest.raises(CapabilityError, match="does not match its hash"):
        store.blob(DIGEST, "x", lambda sink: sink(b"wrong"))
    assert usage(cache)["bytes"] == 0
    with store.blob(DIGEST, "x", lambda sink: sink(b"right")) as file:
        assert file.read() == b"right"
    with pytest.raises(CapabilityError, match="no usable digest"):
        store.blob("sha256:../../x", "x", lambda sink: sink(b""))


@pytest.mark.parametrize(
    "damage",
    [
        lambda root: (root / "a/code.py").write_text("wrong"),
        lambda root: (root / "a/code.py").unlink(),
        lambda root: (root / "a/added.pyc").write_text("wrong"),
        lambda root: (root / "a/derived.pyc").write_text("wrong"),
        lambda root: (root / "link").symlink_to(root / "a"),
        lambda root: (root.parent / "manifest.json").write_text("{"),
    ],
)
def test_any_change_to_a_tree_is_undone_before_use(cache, damage):
    with ArtifactCache(cache).tree("key", "x", fill) as tree:
        tree.extend({"a/derived.pyc": b"derived"})
        tree.verify()
        assert files(tree) == {"a/code.py": "right", "a/derived.pyc": "derived"}
        damage(tree.path)
        tree.verify()
        assert files(tree) == {"a/code.py": "right"}
        assert [path.name for path in tree.path.iterdir()] == ["a"]


def test_a_tree_is_built_once_by_many_and_readable_by_a_sandbox_whatever_the_umask(cache):
    builds = []
    previous = os.umask(0o077)
    try:
        with ThreadPoolExecutor(8) as pool:
            trees = list(
                pool.map(lambda _: ArtifactCache(cache).tree("k", "x", lambda at: builds.append(fill(at))), range(8))
            )
    finally:
        os.umask(previous)
    assert len(builds) == 1
    assert [(trees[0].path / name).stat().st_mode & 0o777 for name in (".", "a", "a/code.py")] == [0o755, 0o755, 0o644]
    for tree in trees:
        tree.close()


def test_a_kill_while_building_leaves_a_usable_cache(cache):
    script = (
        "import os, pathlib, sys; from capability._artifacts import ArtifactCache\n"
        "def build(folder): (folder / 'half').touch(); os.kill(os.getpid(), 9)\n"
        "ArtifactCache(pathlib.Path(sys.argv[1])).tree('key', 'x', build)"
    )
    assert subprocess.run([sys.executable, "-c", script, cache]).returncode == -signal.SIGKILL
    with ArtifactCache(cache).tree("key", "x", fill) as tree:
        assert files(tree) == {"a/code.py": "right"}


def test_a_full_disk_is_named_and_leaves_nothing(cache):
    def build(folder):
        fill(folder)
        (folder / "more").symlink_to("/dev/full")
        (folder / "more").write_bytes(b"x")

    with pytest.raises(CapabilityError) as caught:
        ArtifactCache(cache).tree("key", "x", build)
    assert (caught.value.code, usage(cache)["bytes"]) == ("DISK_FULL", 0)


def test_pruning_keeps_what_is_in_use_or_recent(cache):
    store = ArtifactCache(cache)
    store.tree("idle", "x", fill).close()
    store.remember("note", [1])
    with store.tree("busy", "x", fill) as busy:
        assert prune(cache, unused_seconds=3600)["removed"] == 0
        assert prune(cache, dry_run=True)["removed"] == 2
        assert store.recall("note") == [1]
        done = prune(cache)
        assert (done["removed"], done["inUse"], files(busy)) == (2, 1, {"a/code.py": "right"})
    prune(cache)
    assert [path for path in cache.rglob("*") if path.is_file()] == []


def tar(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
            archive.addfile(member, io.BytesIO())
    return io.BytesIO(packed.getvalue())


def test_a_tar_cannot_write_outside_its_folder(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    unpack_tar(tar(("top/link", str(outside)), ("top/link/file", None)), tmp_path / "in", "x", lambda name: name[4:])
    assert ((tmp_path / "in/link/file").is_file(), list(outside.iterdir())) == (True, [])
    for archive, code in [
        (tar(("../outside/file", None)), "UNSAFE_ARCHIVE"),
        (tar(("a", None), ("a/b", None)), "INVALID_ARCHIVE"),
        (io.BytesIO(b"<html>"), "INVALID_ARCHIVE"),
    ]:
        with pytest.raises(CapabilityError) as caught:
            unpack_tar(archive, tmp_path / "in", "x")
        assert caught.value.code == code
