"""Unpacking foreign archives: only plain files, only inside the folder, only so many bytes."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.text import clip
from capability._system.watch import checkpoint

Rename = Callable[[str], str | None]

_NAME_BYTES = 255
_BROKEN = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeError)
_UNSUPPORTED = (NotImplementedError, RuntimeError)  # zipfile's words for an unknown compression and for a password
_CLASHING = (FileExistsError, NotADirectoryError, IsADirectoryError)


@contextmanager
def open_zip(file: IO[bytes], label: str) -> Iterator[zipfile.ZipFile]:
    """A zip archive whose names and sizes were checked. Raises UNSAFE_ARCHIVE, TOO_LARGE or INVALID_ARCHIVE."""
    with _reading(label), zipfile.ZipFile(file) as archive:
        budget = _Budget(label)
        for member in archive.infolist():
            budget.admit(member.filename, member.file_size)  # zipfile never yields more than the stated size
        yield archive


def unpack_zip(file: IO[bytes], folder: Path, label: str, rename: Rename = str) -> None:
    """Write a zip's files under `folder`. `rename` gives each its place, or None to leave it out."""
    with open_zip(file, label) as archive:
        for member in archive.infolist():
            if not member.is_dir() and (name := rename(_inside(member.filename, label))):
                with archive.open(member) as content:
                    _write(content, folder / _inside(name, label), member.external_attr >> 16)


def unpack_tar(file: IO[bytes], folder: Path, label: str, rename: Rename = str) -> None:
    """Like `unpack_zip`, for a tar in any compression. Links and devices are left out."""
    budget = _Budget(label)
    with _reading(label), tarfile.open(fileobj=file) as archive:
        for member in archive:
            inside = budget.admit(member.name, member.size)
            if member.isfile() and (name := rename(inside)) and (content := archive.extractfile(member)):
                _write(content, folder / _inside(name, label), member.mode)


class _Budget:
    def __init__(self, label: str) -> None:
        self._label = label
        self._files = self._bytes = 0

    def admit(self, name: str, size: int) -> str:
        self._files += 1
        self._bytes += size
        if self._files > limits.ARCHIVE_FILES:
            excess = f"holds more than {limits.ARCHIVE_FILES:,} files"
        elif self._bytes > limits.UNPACKED_BYTES:
            excess = f"unpacks to more than {limits.UNPACKED_BYTES // limits.MIB} MiB"
        else:
            return _inside(name, self._label)
        raise CapabilityError("TOO_LARGE", f"{self._label} {excess}, which is the limit.", "Use a smaller package.")


def _inside(name: str, label: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or name.startswith(("/", "\\")) or PureWindowsPath(name[:3]).is_absolute():
        cause = f"{label} holds a path that leads outside its folder: {clip(name, 100)!r}."
        raise CapabilityError("UNSAFE_ARCHIVE", cause, "Don't use it, and tell its publisher.")
    if len(parts) > limits.NESTING_LEVELS or any(len(part.encode()) > _NAME_BYTES for part in parts):
        raise zipfile.BadZipFile(f"the path {clip(name, 60)!r} is too long")
    return "/".join(parts)


def _write(content: IO[bytes], path: Path, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as target:
        while chunk := content.read(limits.MIB):
            checkpoint()
            target.write(chunk)
    if mode & 0o100:
        path.chmod(0o755)


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except (*_BROKEN, *_UNSUPPORTED, *_CLASHING) as error:
        why = "two of its paths clash" if isinstance(error, _CLASHING) else clip(" ".join(str(error).split()), 200)
        cause = f"{label} is not a readable archive: {why}."
        raise CapabilityError("INVALID_ARCHIVE", cause, "Build or download it again, or use another release.") from None
