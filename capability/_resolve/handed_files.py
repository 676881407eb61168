"""Copying the files and folders that a need names, so that what is approved, hashed and run is the same content."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from capability._model import limits
from capability._model.errors import CapabilityError, disk_error
from capability._model.held import Held
from capability._model.text import inert
from capability._system import disk, holding

_NOTED = 10


class HandedFiles:
    """All that was read for one need. Paths come resolved and checked, so no link on the way is followed."""

    def __init__(self, is_protected: Callable[[Path], bool]) -> None:
        self.named: list[str] = []
        self.members: list[str] = []  # the files of the named folders
        self.size, self.limit_bytes = 0, limits.STREAMED_BYTES
        self._is_protected = is_protected
        self._left_out: list[str] = []

    @property
    def notes(self) -> tuple[str, ...]:
        """What a folder went without."""
        more = [f"{rest:,} more were left out."] if (rest := len(self._left_out) - _NOTED) > 0 else []
        return (*self._left_out[:_NOTED], *more)

    def hold(self, real: Path) -> Held:
        """A copy of a file or a folder. Raises FILE_ERROR, or TOO_LARGE before anything is copied."""
        self.named.append(str(real))
        try:
            if not real.is_dir():
                if real.is_file():
                    self._fit(real.stat().st_size)
                    _check_whole(real)
                return self._copy(real)
            found = dict(self._listing(real))
            self._fit(sum(path.stat().st_size for path in found.values() if path))
        except OSError as error:
            raise disk_error(error) from None
        self.members += [str(path) for path in found.values() if path]
        return holding.hold_folder({name: self._copy(path) if path else None for name, path in sorted(found.items())})

    def count(self, size: int) -> None:
        """Add to the total. Raises TOO_LARGE."""
        self._fit(size)
        self.size += size

    def _fit(self, size: int) -> None:
        if self.size + size > self.limit_bytes:
            raise CapabilityError("TOO_LARGE", f"The files total more than {self.limit_bytes // limits.MIB:,} MiB.")

    def _copy(self, real: Path) -> Held:
        if not real.is_file():  # a pipe or a device, which may never end
            data = disk.read_bytes(real, limits.FILE_BYTES, follow_links=False)
            self.count(len(data))
            return holding.hold([data])
        with disk.reading(real, follow_links=False) as file:
            return holding.hold(self._counted(holding.pieces_of(file)))

    def _counted(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self.count(len(piece))
            yield piece

    def _listing(self, root: Path) -> Iterator[tuple[str, Path | None]]:
        """Each member's relative name, with the real path of a file."""
        waiting, seen = [root], 0
        while waiting:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if len(self.members) + (seen := seen + 1) > limits.FOLDER_FILES:
                        cause = f"{root} holds more than {limits.FOLDER_FILES:,} files."
                        raise CapabilityError("TOO_LARGE", cause, "Name a smaller folder, or an archive.")
                    path = Path(entry.path)
                    real = Path(os.path.realpath(path)) if entry.is_symlink() else path
                    if reason := self._objection(path, real, root):
                        shown = inert(str(path).encode(errors="replace").decode(), one_line=True)
                        self._left_out.append(f"{shown} was left out: {reason}.")
                    elif entry.is_dir():
                        waiting.append(path)
                        yield str(path.relative_to(root)), None
                    else:
                        yield str(path.relative_to(root)), real

    def _objection(self, path: Path, real: Path, root: Path) -> str | None:
        if not real.is_relative_to(root):
            return "it is a link that leads out of the folder"
        if self._is_protected(real):
            return "it is protected"
        if path.name.encode(errors="replace").decode() != path.name:
            return "its name is not UTF-8"
        if real != path:
            return None if real.is_file() else "it is a link, and not to a file"
        mode = path.lstat().st_mode
        return None if stat.S_ISREG(mode) or stat.S_ISDIR(mode) else "it is not an ordinary file"


def _check_whole(file: Path) -> None:
    """An SQLite database that is copied without its log opens, and silently lacks the newest rows."""
    try:
        logged = Path(f"{file}-wal").stat().st_size
    except OSError:
        return
    if logged:
        cause = f"{file} is a database whose newest changes are in {file.name}-wal, beside it."
        raise CapabilityError("INVALID_INPUT", cause, "Name their folder, or close the program that has it open.")
