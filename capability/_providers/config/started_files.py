"""The code in a folder that its providers file starts: what the entries name, and what that imports from there."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._providers.config.entry import Entry
from capability._providers.config.models import locate
from capability._providers.config.program import SCRIPTS

_NODE = ("package.json", "package-lock.json", ".npmrc")
_PYTHON = ("pyproject.toml", "uv.toml", "uv.lock")
_READ_BY = {  # programs that take their orders from the folder
    **dict.fromkeys(("npm", "npx", "pnpm", "yarn", "bun"), _NODE),
    **dict.fromkeys(("uv", "poetry", "pdm", "hatch"), _PYTHON),
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "docker": ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"),
}
_INTERPRETER = re.compile(r"python[\d.]*|node|(ba|da|z)?sh|ruby|perl|php|source|\.")
_WORD = re.compile(r"[\w./@+-]+")
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|.*)", re.MULTILINE)
_REQUIRE = re.compile(r"""(?:from|import|require)\s*\(?\s*["'](\.[^"'\n]*)["']""")
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts")


def digests(entries: Sequence[Entry], folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The SHA-256 of each such file, by its path in `folder`."""
    found: dict[str, str] = {}
    folder = folder.resolve()
    for entry in entries:
        with suppress(CapabilityError):  # an entry that can't be expanded starts nothing
            fields, _ = entry.expand(environ)
            if fields.get("type") == "scripts":
                with suppress(OSError):
                    for file in script_files(locate(str(fields.get("path")), entry.folder)):
                        with suppress(OSError):
                            found |= digest_in(folder, file)
            if not isinstance(command := fields.get("command"), str):
                continue
            cwd = locate(str(fields.get("cwd") or "."), entry.folder)
            args = fields.get("args")
            words = [command, *map(str, args if isinstance(args, list) else ())]
            words = [os.path.expanduser(word.replace("$HOME/", "~/")) for word in words]  # noqa: PTH111
            pending = [*_named(words, cwd), *_named(_WORD.findall(" ".join(words)), cwd), entry.folder / command]
            pending += [locate(str(fields["envFile"]), entry.folder)] if fields.get("envFile") else []
            while pending:
                with suppress(OSError, ValueError):
                    path = (named := pending.pop()).parent.resolve() / named.name
                    if str(path.relative_to(folder)) not in found and (own := digest_in(folder, path)):
                        found |= own
                        pending += _used_by(path, cwd)
    return found


def digest_in(folder: Path, file: Path) -> dict[str, str]:
    """A file's SHA-256 by its path in a real folder; nothing if it is not a file there. Raises OSError."""
    path = file.parent.resolve() / file.name
    if not (path.is_relative_to(folder) and path.is_file()):
        return {}
    with path.open("rb") as content:
        return {str(path.relative_to(folder)): hashlib.file_digest(content, "sha256").hexdigest()}


def script_files(folder: Path) -> list[Path]:
    """The files that a `scripts` entry takes for tools. Raises OSError."""
    named = (path for path in folder.iterdir() if path.suffix.lower() in (".py", ".js", ".mjs"))
    return sorted(path for path in named if not path.name.startswith((".", "_")))


def _named(words: Sequence[str], cwd: Path) -> Iterator[Path]:
    """The code among a command's words. Other files are what it works on, and may change."""
    for before, word in pairwise(["", *words]):
        if before == "-m":
            yield from _modules(word, cwd, cwd / "src")
        elif word.endswith(SCRIPTS) or _INTERPRETER.fullmatch(Path(before).name) or os.access(cwd / word, os.X_OK):
            yield cwd / word
        yield from (cwd / name for name in _READ_BY.get(Path(word).name, ()))


def _used_by(path: Path, cwd: Path) -> Iterator[Path]:
    with path.open("rb") as file:
        text = file.read(2 * limits.MIB).decode(errors="replace")
    if "\0" in text:
        return
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    if path.suffix == ".py" or "python" in first:
        for origin, names in _IMPORT.findall(text):
            dots = len(origin) - len(origin.lstrip("."))
            roots = path.parents[dots - 1 : dots] if dots else (path.parent, cwd, cwd / "src")
            for name in re.findall(r"[\w.]+|\*", names):
                yield from _modules(f"{origin}.{name}", *roots)
    elif path.suffix in _JAVASCRIPT or "node" in first:
        for name in _REQUIRE.findall(text):
            yield from (path.parent / f"{name}{end}" for end in ("", *_JAVASCRIPT, "/index.js", "/index.ts"))
    else:
        words = _WORD.findall(text)
        yield from (*_named(words, cwd), *_named([word.lstrip("/") for word in words], path.parent))


def _modules(dotted: str, *roots: Path) -> Iterator[Path]:
    for place in roots:
        for part in filter(None, dotted.split(".")):
            yield from (place / f"{part}.py", place / part / "__init__.py", place / part / "__main__.py")
            place /= part
