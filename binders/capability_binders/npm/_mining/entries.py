"""What package.json offers: entry points with their code and types, and commands."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capability.protocol import CapabilityError, disk, json_values, limits

_CODE = ("", ".js", ".mjs", ".cjs", ".ts", ".tsx", ".jsx", "/index.js", "/index.ts")
_TYPES = ("", ".d.ts", "/index.d.ts")
_IS_CODE = re.compile(r"\.[cm]?[jt]sx?$")
_IS_TYPES = re.compile(r"\.d\.[cm]?ts$")
_CONDITIONS = ("node", "import", "module-sync", "default")
# Entry points that exist for their side effects or for another runtime.
_UNCALLED = re.compile(r"[/.-](browser|bin|cli|register|polyfill|umd|min|iife|test|locales?|i18n|internal)([/.]|$)|/_")
_PATTERN_MATCHES = 40


@dataclass(frozen=True)
class Entry:
    """Something that can be imported."""

    specifier: str
    code: Path | None
    types: Path | None


class Layout:
    """The files that reading may reach: a package's own and, if it is installed, those of its neighbours."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        installed = [parent for parent in self.folder.parents[:2] if parent.name == "node_modules"]
        self._bound = installed[0] if installed else self.folder
        self._folders: dict[Path, bool] = {}
        self._manifest = self.manifest(self.folder)

    def is_file(self, path: Path) -> bool:
        """Whether a path is a plain file within reach. Packages choose these paths, so they may lead anywhere."""
        with suppress(OSError, ValueError, RuntimeError):
            if stat.S_ISREG(path.lstat().st_mode):
                if path.parent not in self._folders:
                    self._folders[path.parent] = path.parent.resolve().is_relative_to(self._bound)
                return self._folders[path.parent]
        return False

    def read(self, path: Path) -> bytes:
        """A file's content; nothing if it is out of reach or too large to be worth reading."""
        with suppress(CapabilityError):
            return disk.read_bytes(path, limits.SOURCE_FILE_BYTES) if self.is_file(path) else b""
        return b""

    def manifest(self, folder: Path) -> dict[str, Any]:
        """A folder's package.json."""
        with suppress(ValueError, RecursionError):
            return data if isinstance(data := json_values.loads(self.read(folder / "package.json")), dict) else {}
        return {}

    def file(self, folder: Path, target: Any, *, types: bool) -> Path | None:
        """The code or declarations that a relative name stands for."""
        if not isinstance(target, str):
            return None
        base = os.path.normpath(folder / target)
        stem = re.sub(r"\.([cm]?)[jt]s$", r".d.\1ts" if types else r".\1ts", base)
        plain = [re.sub(r"\.[cm]js$", ".d.ts", base)] if types else []
        for name in (*(base + ending for ending in (_TYPES if types else _CODE)), stem, *plain):
            if _IS_CODE.search(name) and bool(_IS_TYPES.search(name)) == types and self.is_file(Path(name)):
                return Path(name)
        return None

    def imported(self, importer: Path, specifier: str) -> Path | None:
        """The file that one file's import leads to. Declarations lead to declarations."""
        types = bool(_IS_TYPES.search(importer.name))
        if specifier.startswith("."):
            return self.file(importer.parent, specifier, types=types)
        name = "/".join(specifier.split("/")[: 1 + specifier.startswith("@")])
        for parent in importer.parents:
            if self.is_file((folder := parent / "node_modules" / name) / "package.json"):
                entry = self._entry(folder, self.manifest(folder), name, "." + specifier[len(name) :])
                return entry.types if types else entry.code
        return None

    def entry(self, name: str, path: str) -> Entry:
        """The package's entry point at `.` or at one of its subpaths."""
        return self._entry(self.folder, self._manifest, name, path)

    def subpaths(self, name: str) -> list[str]:
        """What else may be imported from the package, such as `./sync`, shallowest first."""
        main, exports = self.entry(name, "."), _exports(self._manifest)
        if exports is None and not main.code:
            exports = {"./*.js": "./*.js"}
        paths = dict.fromkeys(p for key, target in (exports or {}).items() for p in self._expanded(key, target, main))
        wanted = (path for path in paths if path.startswith("./") and not _UNCALLED.search(path))
        return sorted(wanted, key=lambda path: path.count("/"))

    def _expanded(self, key: str, target: Any, main: Entry) -> list[str]:
        if "*" not in key:
            return [key]
        before, star, after = (_chosen(target, _CONDITIONS) or "").removeprefix("./").partition("*")
        if not star or (main.code and key == "./*" and not before):  # it only leaves every file reachable
            return []
        start = self.folder / posixpath.dirname(before)
        names = sorted(path.relative_to(self.folder).as_posix() for path in start.glob("*") if self.is_file(path))
        parts = [
            name[len(before) :].removesuffix(after)
            for name in names
            if name.startswith(before) and name.endswith(after)
        ]
        return [key.replace("*", part) for part in parts] if len(parts) <= _PATTERN_MATCHES or not main.code else []

    def _entry(self, folder: Path, manifest: dict[str, Any], name: str, path: str) -> Entry:
        declared = [manifest.get("types"), manifest.get("typings")] if path == "." else []
        if (exports := _exports(manifest)) is None:
            targets = [manifest.get("main"), "index"] if path == "." else [path]
        else:
            target, part = _matched(exports, path)
            kinds = (_CONDITIONS, (*_CONDITIONS, "require"), (*_CONDITIONS, "types"))
            *targets, typed = ((found := _chosen(target, kind)) and found.replace("*", part) for kind in kinds)
            declared.insert(0, typed)
        code = next(filter(None, (self.file(folder, target, types=False) for target in targets)), None)
        types = next(filter(None, (self.file(folder, target, types=True) for target in (*declared, *targets))), None)
        return Entry(name + path[1:], code, types)


def commands(name: str, manifest: dict[str, Any]) -> dict[str, str]:
    """The file of each `bin` entry, by the command's name."""
    listed = manifest.get("bin")
    pairs = listed.items() if isinstance(listed, dict) else [(name, listed)]
    files = {key.rpartition("/")[2]: posixpath.normpath(file) for key, file in pairs if isinstance(file, str)}
    return {key: file for key, file in files.items() if re.fullmatch(r"\S+", key) and not file.startswith(("/", ".."))}


def _exports(manifest: dict[str, Any]) -> dict[str, Any] | None:
    exports = manifest.get("exports")
    if isinstance(exports, dict) and any(key.startswith(".") for key in exports):
        return exports
    return {".": exports} if exports else None


def _matched(exports: dict[str, Any], path: str) -> tuple[Any, str]:
    if path in exports:
        return exports[path], ""
    for key in sorted(exports, key=lambda key: -key.find("*")):
        before, star, after = key.partition("*")
        if star and path.startswith(before) and path.endswith(after):
            return exports[key], path[len(before) :].removesuffix(after)
    return None, ""


def _chosen(target: Any, conditions: tuple[str, ...]) -> str | None:
    """The first target whose conditions all hold, which is how Node chooses."""

    def targets(node: Any, depth: int) -> Iterator[str]:
        if isinstance(node, str):
            yield node
        elif isinstance(node, dict | list) and depth < limits.FOLDER_DEPTH:
            for option in [node[key] for key in node if key in conditions] if isinstance(node, dict) else node:
                yield from targets(option, depth + 1)

    return next(targets(target, 0), None)
