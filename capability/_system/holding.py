"""Private copies of the files that go into and come out of calls. Each lasts as long as some value refers to it."""

import atexit
import hashlib
import itertools
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from capability._model import limits
from capability._model.errors import disk_error
from capability._model.hashing import digest
from capability._model.held import PREFIX, Held
from capability._system import locks
from capability._system.watch import checkpoint

_PIECE_BYTES = 768 * limits.KIB
_ROOT_PREFIX = "capability-files-"

_numbers = itertools.count()
_making = threading.Lock()
# By process and parent, each with the lock that shows it to be in use.
_roots: dict[tuple[int, Path | None], tuple[Path, BinaryIO]] = {}


class _Copy(Held):
    path: Path
    owner: int

    def pieces(self) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                yield from pieces_of(file)
        except OSError as error:
            raise disk_error(error) from None

    def __del__(self) -> None:
        with suppress(Exception):  # the interpreter may be ending
            if self.owner == os.getpid():
                self.path.unlink()


def pieces_of(file: BinaryIO) -> Iterator[bytes]:
    """The rest of an open file."""
    while piece := file.read(_PIECE_BYTES):
        checkpoint()
        yield piece


def hold(pieces: Iterable[bytes]) -> Held:
    """Copy content and hash it in one pass, so that the digest is that of the copy. Raises FILE_ERROR."""
    summed, size = hashlib.sha256(), 0
    try:
        path = private_root() / "held" / str(next(_numbers))
        try:
            with path.open("xb") as file:
                for piece in pieces:
                    summed.update(piece)
                    size += file.write(piece)
            path.chmod(0o444)  # for a guest's user; the folder keeps this machine's other users out
        except BaseException:
            path.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise disk_error(error) from None
    copy = _Copy(PREFIX + summed.hexdigest())
    copy.path, copy.size, copy.owner = path, size, os.getpid()
    return copy


def hold_folder(members: Mapping[str, Held | None]) -> Held:
    """A folder of held files, whose digest covers their names and contents."""
    folder = Held(f"{PREFIX}{digest({name: member and member.sha256 for name, member in members.items()})}/")
    folder.members, folder.size = members, sum(member.size for member in members.values() if member)
    return folder


def lay_out(content: Held | None, path: Path) -> None:
    """Give a held file or folder a name below `private_root`, at which any user who gets there can read it."""
    for folder in reversed(list(itertools.takewhile(lambda parent: not parent.exists(), path.parents))):
        lay_out(None, folder)
    if content is None or content.members is not None:
        path.mkdir(exist_ok=True)
        path.chmod(0o755)
        for name, member in ((content and content.members) or {}).items():
            lay_out(member, path / name)
    elif not path.exists():
        try:
            os.link(content.path, path)
        except OSError:  # a file system with no hard links
            shutil.copy(content.path, path)


def private_root(parent: Path | None = None) -> Path:
    """This process's folder in `parent`, by default the temporary folder.

    Others may pass through it, so each folder in it has to keep them out.
    """
    with _making:
        if (known := _roots.get((os.getpid(), parent))) and (known[0] / "held").is_dir():
            return known[0]
        if known:  # something that tidies the folder took it
            known[1].close()
        (place := parent or Path(tempfile.gettempdir())).mkdir(parents=True, exist_ok=True)
        _sweep(place)
        root = Path(tempfile.mkdtemp(prefix=_ROOT_PREFIX, dir=place)).resolve()
        _roots[os.getpid(), parent] = root, locks.lock(root / "in-use")
        (root / "held").mkdir(0o700)
        (root / "in-use").chmod(0o600)
        root.chmod(0o711)
        return root


@atexit.register
def _remove_own() -> None:
    for key in [key for key in _roots if key[0] == os.getpid()]:
        root, claim = _roots.pop(key)
        shutil.rmtree(root, ignore_errors=True)
        claim.close()


def _sweep(place: Path) -> None:
    """Remove what this user's killed processes left."""
    for root in place.glob(f"{_ROOT_PREFIX}*"):
        with suppress(OSError):
            if root.lstat().st_uid == os.geteuid() and (root / "held").is_dir():
                with (root / "in-use").open("rb") as claim:
                    if locks.take(claim):
                        shutil.rmtree(root)
