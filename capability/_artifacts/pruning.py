"""What the cache holds, and freeing it without touching what a running call uses."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from capability._artifacts.cache import ArtifactCache, remove
from capability._model.errors import disk_error
from capability._system.locks import try_lock

_KINDS = ("blobs", "trees", "notes", "workspaces", "partial")


def usage(cache: Path) -> dict[str, Any]:
    """The cache's size in all and by area, and how many downloads and unpacked folders it has."""
    root = ArtifactCache(cache).root
    areas = {path.name: _size(path) for path in _children(cache)}
    counts = {"downloads": len(_children(root / "blobs")), "unpacked": len(_children(root / "trees"))}
    return {"path": str(cache), "bytes": sum(areas.values()), "areas": areas, **counts}


def prune(cache: Path, *, unused_seconds: float = 0, dry_run: bool = False) -> dict[str, Any]:
    """Remove the artifacts that nobody is using, nor has used for `unused_seconds`."""
    root = ArtifactCache(cache).root
    names = {path.name.removesuffix(".making") for kind in (*_KINDS, "locks") for path in _children(root / kind)}
    removed = freed = busy = 0
    try:
        for name in sorted(names):
            lease = root / "locks" / name
            paths = [path for kind in _KINDS if os.path.lexists(path := root / kind / name)]
            if unused_seconds and time.time() - _last_use([lease, *paths]) < unused_seconds:
                continue
            if (held := try_lock(lease)) is None:
                busy += bool(paths)
                continue
            with held:
                removed += bool(paths)
                freed += sum(map(_size, paths))
                for path in () if dry_run else (*paths, lease.with_name(f"{name}.making"), lease):
                    remove(path)
    except OSError as error:
        raise disk_error(error) from None
    return {"path": str(cache), "removed": removed, "freedBytes": freed, "inUse": busy, "dryRun": dry_run}


def _children(folder: Path) -> list[Path]:
    return sorted(folder.glob("*"))


def _last_use(paths: list[Path]) -> float:
    return max((status.st_mtime for status in _statuses(paths)), default=0)


def _size(path: Path) -> int:
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names] if path.is_dir() else [path]
    return sum({status.st_ino: status.st_size for status in _statuses(files)}.values())


def _statuses(paths: list[Path]) -> list[os.stat_result]:
    statuses = []
    for path in paths:
        with suppress(FileNotFoundError):  # other processes keep working meanwhile
            statuses.append(path.lstat())
    return statuses
