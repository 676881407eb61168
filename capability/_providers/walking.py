"""Listing the files of a folder without being led out of it."""

import errno
import os
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._providers.health import Skipped
from capability._store.context_registry import context_files
from capability._system.watch import checkpoint

GENERATED = frozenset({".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", "__MACOSX"})


class File(NamedTuple):
    """A regular file. `stamp` differs after any edit, and only its owner can read one that `is_private`."""

    real: str
    size: int
    stamp: tuple[int, int, int]
    is_private: bool


class Item(NamedTuple):
    """An entry of a folder, with any link followed. `file` is None for a folder."""

    name: str
    real: str
    is_link: bool
    file: File | None


@dataclass
class Listing:
    """Files by their path from the folder, nearest first."""

    files: dict[str, File] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)


def walk(folder: str, within: Sequence[str], ignored: Callable[[str, bool], bool], limit: int) -> Listing:
    """List a folder, meeting at most `limit` entries. Links are followed only if they end `within` some folders.

    All paths given are real ones. `ignored` gets a relative path, and whether that may be a folder.
    """
    listing, met = Listing(), 0
    queue: deque[tuple[str, tuple[str, ...]]] = deque([("", (folder,))])
    while queue:
        prefix, trail = queue.popleft()
        for item in items(trail[-1], prefix, ignored, listing.skipped):
            path, met = prefix + item.name, met + 1
            if met > limit:
                listing.skipped.append(Skipped(path, f"the limit of {limit:,} files was reached here"))
                return listing
            if item.is_link and not is_inside(item.real, within):
                listing.skipped.append(Skipped(path, "it is a link that leads out of the folder"))
            elif item.file:
                listing.files[path] = item.file
            elif reason := dead_end(item, trail):
                listing.skipped.append(Skipped(path, reason))
            else:
                queue.append((f"{path}/", (*trail, item.real)))
    return listing


def items(folder: str, prefix: str, ignored: Callable[[str, bool], bool], skipped: list[Skipped]) -> Iterator[Item]:
    """The files and folders in one real folder, by name. Anything else goes to `skipped`."""
    checkpoint()
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except OSError as error:
        skipped.append(Skipped(prefix.removesuffix("/"), f"it can't be read ({error.strerror})"))
        return
    for entry in entries:
        if not ignored(path := prefix + entry.name, not _is_file(entry)):
            if isinstance(item := _item(entry), Item):
                yield item
            else:
                skipped.append(Skipped(shown(path), item))


def _is_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file()
    except OSError:
        return False


def _item(entry: os.DirEntry[str]) -> Item | str:
    if not entry.name.isascii() and shown(entry.name) != entry.name:
        return "its name is not UTF-8"
    if entry.is_dir(follow_symlinks=False):
        return Item(entry.name, entry.path, False, None)
    is_link = entry.is_symlink()
    try:
        status = entry.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            return "it is a link in a cycle"
        is_broken = is_link and error.errno in (errno.ENOENT, errno.ENOTDIR)
        return "it is a link that leads nowhere" if is_broken else f"it can't be read ({error.strerror})"
    real = os.path.realpath(entry.path) if is_link else entry.path
    if stat.S_ISDIR(status.st_mode):
        return Item(entry.name, real, is_link, None)
    if not stat.S_ISREG(status.st_mode):
        return "it is not a regular file"
    stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    return Item(
        entry.name, real, is_link, File(real, status.st_size, stamp, not status.st_mode & (stat.S_IRGRP | stat.S_IROTH))
    )


def dead_end(folder: Item, trail: Sequence[str]) -> str | None:
    """Why a folder is not entered from the end of a trail of folders, if it isn't."""
    if folder.is_link and any(is_inside(step, [folder.real]) for step in trail):
        return "it is a link in a cycle"
    return f"it lies more than {limits.FOLDER_DEPTH} folders deep" if len(trail) > limits.FOLDER_DEPTH else None


def private_files(home: Path) -> frozenset[str]:
    """The real paths of the contexts' private files, which no folder gives away, whatever they are called."""
    return frozenset(map(os.path.realpath, context_files(home, private_only=True)))


def is_inside(path: str, folders: Sequence[str]) -> bool:
    """Whether a real path is, or lies under, one of some real folders."""
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def shown(path: str | Path) -> str:
    """A path as text that JSON can hold."""
    return os.fsencode(path).decode(errors="backslashreplace")


def reason_of(error: CapabilityError, file: File) -> str:
    """A failure to read a file, as the reason for skipping it."""
    if error.code == "FILE_ERROR":
        return f"it can't be read ({shown(error.message).partition(' (')[0].partition('. ')[0]})"
    return error.message.replace(file.real, "it").replace(". Save", "; save").removesuffix(".")
