"""The bounded part of a commit that is read, and what is found in it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from capability._artifacts.git import Snapshot
from capability.protocol import limits
from capability_binders.github._layout import DATA, JAVASCRIPT, PROSE, PYTHON, Role, role_of

_TOTAL_BYTES = 128 * limits.MIB
_ORDER: tuple[Role, ...] = ("manifest", "source", "docs", "example", "test")
_READABLE = (*PYTHON, *JAVASCRIPT, *PROSE, *DATA, ".sh")


@dataclass(frozen=True, kw_only=True)
class Found:
    """One candidate. `symbol` is what the package's own binder calls it."""

    kind: Literal["function", "cli", "http"]
    name: str
    file: str
    line: int
    description: str = ""
    language: str | None = None
    package: str | None = None
    symbol: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)


class Reading:
    """Text files, most telling first. They are also written under `folder`, as plain files, for the package miners."""

    def __init__(self, snapshot: Snapshot, folder: Path, files: int, file_bytes: int) -> None:
        self.folder = folder
        self.texts: dict[str, str] = {}
        self.skipped: Counter[str] = Counter()
        self.unsupported: Counter[str] = Counter()
        chosen = self._choose(snapshot, files, file_bytes)
        read = dict(snapshot.read(chosen))
        for path in chosen:
            if path not in read or not self._keep(path, read[path]):
                self.skipped["unreadable"] += 1

    def of(self, suffixes: tuple[str, ...], *roles: Role) -> Iterator[tuple[str, str]]:
        """The paths and texts of some kinds of file."""
        return ((p, text) for p, text in self.texts.items() if p.lower().endswith(suffixes) and role_of(p) in roles)

    def _choose(self, snapshot: Snapshot, files: int, file_bytes: int) -> list[str]:
        wanted, sizes = [], {path: entry.size for path, entry in snapshot.files.items()}
        for path, size in sizes.items():
            suffix = PurePosixPath(path).suffix.lower()
            if role_of(path) == "foreign":
                self.skipped["foreign"] += 1
            elif suffix and suffix not in _READABLE and role_of(path) != "manifest":
                self.unsupported[suffix] += 1
            elif size > file_bytes:
                self.skipped["tooLarge"] += 1
            else:
                wanted.append(path)
        chosen: list[str] = []
        room = _TOTAL_BYTES
        for path in sorted(wanted, key=_priority):
            if len(chosen) < files and (room := room - sizes[path]) >= 0:
                chosen.append(path)
            else:
                self.skipped["overLimit"] += 1
        return chosen

    def _keep(self, path: str, data: bytes) -> bool:
        with suppress(OSError):  # a name too long for this disk, or two that clash on it
            if b"\0" not in data:
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / path).write_bytes(data)
                self.texts[path] = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        return path in self.texts


def _priority(path: str) -> tuple[int, int, str]:
    role = role_of(path)
    is_telling = role == "manifest" or path.lower().endswith((*PYTHON, *JAVASCRIPT, *PROSE)) or "api" in path.lower()
    return _ORDER.index(role) if is_telling else len(_ORDER), path.count("/"), path
