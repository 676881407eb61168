"""Keeping other users away from keys, secrets and the cache, which holds private packages and repositories."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from capability._model.errors import CapabilityError

_AREAS = {"artifacts", "mcp", "npm", "providers", "ranking", "sandbox", "skills"}


def is_closed(status: os.stat_result) -> bool:
    """Whether only its owner can use a file or folder."""
    return not status.st_mode & 0o077


def is_mine(status: os.stat_result) -> bool:
    """Whether this user owns a file or folder."""
    return status.st_uid == os.geteuid()


def keep_private(cache: Path) -> None:
    """Make the cache, or close one that others can enter. Raises UNSAFE_CACHE if that is another user's to do.

    What lies inside stays readable, for a guest that runs as another user and is shown it through a mount.
    """
    with suppress(OSError):  # whatever uses the cache reports that it is unusable
        cache.mkdir(0o700, parents=True, exist_ok=True)
        if is_closed(status := cache.stat()):
            return
        # A folder that serves other purposes too, as /tmp does, is not ours to close.
        shared = not is_mine(status) or status.st_mode & stat.S_ISVTX
        alone = not shared and {entry.name for entry in cache.iterdir()} <= _AREAS
        for folder in [cache] if alone else [cache / area for area in _AREAS]:
            _close(folder)


def _close(folder: Path) -> None:
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if not is_mine(status) and (os.geteuid() != 0 or stat.S_ISLNK(status.st_mode)):
        remedy = "Point CAPABILITY_CACHE at a folder of your own."
        raise CapabilityError("UNSAFE_CACHE", f"{folder} belongs to another user.", remedy)
    folder.chmod(0o700)
