"""Where git would read a local repository from, which need not be inside its folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from capability._model import limits


def places_of(folder: Path) -> Iterator[Path]:
    """Each place that a repository's links, `.git` file, `commondir` and alternates name, before it is looked into."""
    starts = [folder, Path(f"{folder}.git")]  # git tries the second if the first is no repository
    pending = [(place, False) for start in starts for place in (start / ".git", start)]
    seen = set()
    while pending:
        place, holds_objects = pending.pop()
        if not place.exists() or ((place := place.resolve()), holds_objects) in seen:
            continue
        seen.add((place, holds_objects))
        yield place
        if holds_objects:
            yield from _links(place)
            pending += ((place / line, True) for line in _lines(place / "info/alternates"))
        elif place.is_file():
            named = (line.removeprefix("gitdir: ") for line in _lines(place) if line.startswith("gitdir: "))
            pending += ((base / path, False) for path in named for base in (place.parent, *starts))
        elif (place / "HEAD").exists() or (place / "refs").exists():
            yield from (place / name for name in ("HEAD", "refs", "packed-refs", "commondir"))
            yield from _links(place / "refs")
            pending += [(place / "objects", True), *((place / line, False) for line in _lines(place / "commondir"))]


def _links(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from filter(Path.is_symlink, (Path(parent, name) for name in (*folders, *files)))


def _lines(file: Path) -> list[str]:
    if not file.is_file():
        return []
    with file.open("rb") as stream:
        data = stream.read(limits.MIB + 1)
    lines = [line for line in os.fsdecode(data).replace("\r\n", "\n").split("\n") if line and line[0] != "#"]
    if len(data) > limits.MIB or any(line[0] == '"' or "\0" in line for line in lines):
        return ["/"]  # only git can tell where these lead, so they count as leading anywhere
    return lines
