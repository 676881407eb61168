"""File locks between threads and processes. The kernel drops them when their holder dies."""

import fcntl
import os
import time
from pathlib import Path
from typing import BinaryIO

from capability._system.watch import checkpoint

_POLL_SECONDS = 0.02


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """A lock that lasts until the returned file is closed, or None if someone is in the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        # Pruning deletes lock files, and a lock on a deleted file keeps nobody out.
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return file
    except (BlockingIOError, FileNotFoundError):
        pass
    file.close()
    return None


def lock(path: Path, *, shared: bool = False) -> BinaryIO:
    """Wait for a lock."""
    while (held := try_lock(path, shared=shared)) is None:
        checkpoint()
        time.sleep(_POLL_SECONDS)
    return held
