"""Blobs named by their hash, and folders with a manifest. Nothing is handed out before it is hashed again.

An entry is made under `partial/` and appears by one rename, so a crash leaves it whole or absent. Whoever makes or
uses an entry holds its lock shared, and pruning removes only what it can lock alone.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

from capability._model import limits
from capability._model.errors import CapabilityError, disk_error
from capability._model.hashing import digest as digest_of
from capability._system import disk
from capability._system.locks import lock
from capability._system.watch import checkpoint, report

Sink = Callable[[bytes], object]
Download = Callable[[Sink], object]  # hands the bytes to the sink in pieces, and bounds them itself

_ALGORITHMS = {"sha1": 40, "sha256": 64, "sha384": 96, "sha512": 128}


class ArtifactCache:
    """The `artifacts` folder of a cache. Safe between threads and processes; disk faults raise CapabilityError."""

    def __init__(self, cache: Path) -> None:
        self.root = cache / "artifacts"

    def blob(self, digest: str, label: str, download: Download) -> BinaryIO:
        """An open file with exactly these bytes, downloaded unless they are here. Raises HASH_MISMATCH."""
        algorithm, _, expected = digest.partition(":")
        if len(expected) != _ALGORITHMS.get(algorithm) or expected.strip("0123456789abcdef"):
            raise CapabilityError("HASH_MISMATCH", f"{label} has no usable digest: {digest!r}.", "Bind it again.")
        path = self.root / "blobs" / f"{algorithm}-{expected}"
        with _disk(), self.using(path.name), self.making(path.name) as partial:
            if path.exists() and _hash(path, algorithm) != expected:
                report(f"The cached {label} was changed; fetching it again")
                path.unlink()
            if not path.exists():
                if (actual := _save(download, partial, algorithm)) != expected:
                    cause = f"{label} does not match its hash: expected {digest}, got {algorithm}:{actual}."
                    raise CapabilityError("HASH_MISMATCH", cause, "Nothing was kept. Check its source, and try again.")
                _publish(partial, path)
            return path.open("rb")

    def discard(self, file: BinaryIO) -> None:
        """Drop a blob that turned out to be of no use."""
        with _disk():
            remove(self.root / "blobs" / Path(file.name).name)

    def add(self, download: Download) -> tuple[str, int]:
        """Keep bytes whose hash nobody stated. Returns their digest and size."""
        name = os.urandom(16).hex()
        with _disk(), self.using(name), self.making(name) as partial:
            actual = _save(download, partial, "sha256")
            size = partial.stat().st_size
            _publish(partial, self.root / "blobs" / f"sha256-{actual}")
        return f"sha256:{actual}", size

    def tree(self, key: Any, label: str, build: Callable[[Path], None]) -> "Tree":
        """The verified folder for a JSON key, which `build` fills if it is absent or changed. Close it after use."""
        with _disk(), ExitStack() as undo:
            name = digest_of(key)[:40]
            tree = Tree(self, name, label, build, undo.enter_context(self.using(name)))
            tree.verify()
            undo.pop_all()
        return tree

    @contextmanager
    def workspace(self, name: str) -> Iterator[Path]:
        """A lasting folder for another program's cache, which is not pruned during the block."""
        folder = self.root / "workspaces" / name
        with _disk(), self.using(name):
            folder.mkdir(parents=True, exist_ok=True)
            yield folder

    def recall(self, key: Any) -> Any:
        """The JSON data remembered under a JSON key; None if there is none or it was changed."""
        with suppress(OSError):
            checksum, _, data = (self.root / "notes" / digest_of(key)).read_bytes().partition(b"\n")
            if hashlib.sha256(data).hexdigest().encode() == checksum:
                return json.loads(data)
        return None

    def remember(self, key: Any, value: Any) -> None:
        """Keep JSON data that can be worked out again."""
        name, data = digest_of(key), json.dumps(value, separators=(",", ":")).encode()
        with _disk(), self.using(name), self.making(name) as partial:
            partial.write_bytes(hashlib.sha256(data).hexdigest().encode() + b"\n" + data)
            _publish(partial, self.root / "notes" / name)

    def using(self, name: str) -> BinaryIO:
        """Keep an entry from being pruned until the returned file is closed."""
        held = lock(self.root / "locks" / name, shared=True)
        os.utime(held.fileno())  # the time of last use
        return held

    @contextmanager
    def making(self, name: str) -> Iterator[Path]:
        """The sole right to change an entry that is in use, with a free path at which to prepare it."""
        partial = self.root / "partial" / name
        with lock(self.root / "locks" / f"{name}.making"):
            partial.parent.mkdir(exist_ok=True)
            remove(partial)
            try:
                yield partial
            finally:
                remove(partial)


class Tree:
    """A folder in the cache, safe from pruning until it is closed."""

    def __init__(
        self, cache: ArtifactCache, name: str, label: str, build: Callable[[Path], None], lease: BinaryIO
    ) -> None:
        self._cache, self._name, self._label, self._build, self._lease = cache, name, label, build, lease
        self.path = cache.root / "trees" / name / "files"
        self._manifest = self.path.with_name("manifest.json")

    def verify(self) -> None:
        """Hash every file. If any was changed, added or removed, build the folder again from its verified source."""
        with _disk():
            if self._intact():
                return
            with self._cache.making(self._name) as partial:
                if self._intact():  # another process was quicker
                    return
                if self.path.parent.exists():
                    report(f"The cached files of {self._label} were changed; restoring them")
                (files := partial / "files").mkdir(parents=True)
                self._build(files)
                manifest = {"files": _survey(files), "derived": {}}
                (partial / self._manifest.name).write_text(json.dumps(manifest))
                _share([partial, *partial.rglob("*")])
                remove(self.path.parent)
                _publish(partial, self.path.parent)

    def extend(self, files: Mapping[str, bytes]) -> None:
        """Add files that trusted code derived from this folder, such as bytecode. They are verified like the rest."""
        with _disk(), self._cache.making(self._name) as partial:
            fresh = {name: data for name, data in files.items() if not (self.path / name).exists()}
            manifest = json.loads(self._manifest.read_bytes())
            manifest["derived"] |= {name: hashlib.sha256(data).hexdigest() for name, data in fresh.items()}
            # A derived file may be missing, so the folder is valid at every step if the manifest goes first.
            disk.write_bytes(self._manifest, json.dumps(manifest).encode())
            for name, data in fresh.items():
                partial.write_bytes(data)
                _publish(partial, self.path / name)
                _share([self.path / name, (self.path / name).parent])

    def close(self) -> None:
        """Allow the folder to be pruned."""
        self._lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _intact(self) -> bool:
        try:
            found = _survey(self.path)
            manifest = json.loads(self._manifest.read_bytes())
            derived = {name: value for name, value in manifest["derived"].items() if name in found}
            return bool(found == manifest["files"] | derived)
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            return False


def size_text(size: int) -> str:
    """A byte count as people read it."""
    return f"{size / limits.MIB:,.1f} MiB" if size >= limits.MIB else f"{size / limits.KIB:.0f} KiB"


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _survey(folder: Path, prefix: str = "") -> dict[str, str]:
    checkpoint()
    found: dict[str, str] = {}
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            found |= _survey(folder / entry.name, f"{prefix}{entry.name}/")
        else:
            plain = entry.is_file(follow_symlinks=False)
            found[prefix + entry.name] = _hash(folder / entry.name, "sha256") if plain else "not a file"
    return found


def _hash(path: Path, algorithm: str) -> str:
    hasher = hashlib.new(algorithm)
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(64 * limits.KIB):
            hasher.update(chunk)
    return hasher.hexdigest()


def _save(download: Download, path: Path, algorithm: str) -> str:
    hasher = hashlib.new(algorithm)
    with path.open("wb") as file:

        def sink(chunk: bytes) -> None:
            checkpoint()
            hasher.update(chunk)
            file.write(chunk)

        download(sink)
    return hasher.hexdigest()


def _share(paths: Iterable[Path]) -> None:
    # A sandbox runs as another user, whatever this one's umask is.
    for path in paths:
        path.chmod(0o755 if path.lstat().st_mode & 0o100 else 0o644)


def _publish(partial: Path, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    partial.replace(path)


@contextmanager
def _disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise disk_error(error) from None
