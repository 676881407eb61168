"""Changing a lock on disk, one command at a time."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from capability._model.errors import CapabilityError
from capability._model.lock import Entry, Lock
from capability._system import disk


@contextmanager
def sole_editor(path: Path) -> Iterator[None]:
    """Wait until no other command is changing a lock, and keep them out from reading it to writing it."""
    if path.is_symlink() and not path.exists():  # a clone can bring a link to anywhere
        raise CapabilityError("INVALID_LOCK", f"{path} is a link to a file that does not exist.", "Remove the link.")
    # The file is replaced on each write, and its editors may have different homes; its folder is what they share.
    (folder := path.resolve().parent).mkdir(parents=True, exist_ok=True)
    held = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX)
        yield
    finally:
        os.close(held)


def write_lock(path: Path, entries: Iterable[Entry]) -> None:
    """Replace the file, in a fixed order."""
    disk.write_document(path, Lock(needs=tuple(sorted(entries, key=lambda entry: entry.key))).document())
