"""Finding, reading and changing a project's lock file."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from capability._model import traversal
from capability._model.errors import CapabilityError
from capability._model.lock import NAME, Entry, Lock, Locked
from capability._system import disk, locks

_HERE = "${lockFolder}"


def find_lock(named: str | Path | None = None, *, to_change: bool = False) -> Path:
    """The file that was named; else the nearest one at or above the working directory; else a new one here.

    A lock above the repository's root is another project's, so it is read but never found to be changed.
    """
    if named:
        return Path(named).expanduser().absolute()
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / NAME).is_file():
            return folder / NAME
        if to_change and (folder / ".git").exists():
            break
    return here / NAME


def is_project(folder: Path) -> bool:
    """Whether a folder is the root of a project."""
    return any(os.path.lexists(folder / name) for name in (".git", NAME))


def read_lock(path: Path) -> list[Entry]:
    """Raises NO_LOCK, or INVALID_LOCK naming the place."""
    if not path.exists():
        raise CapabilityError("NO_LOCK", f"There is no {path}.", "Meet the project's needs once, then run `cap lock`.")
    document = disk.read_document(path)
    if not isinstance(document, dict) or "lockVersion" not in document:
        raise CapabilityError("INVALID_LOCK", f"{path} is not a lock: it has no lockVersion.", "Name another file.")
    if (version := str(document["lockVersion"])) != "2":
        remedy = "It locks a 1.x npm capability: move it away." if version == "1" else "A newer Capability may read it."
        raise CapabilityError("INVALID_LOCK", f"{path} has lockVersion {version}, not 2.", remedy)
    try:
        json.dumps(document, ensure_ascii=False, default=str).encode()  # half a surrogate pair has no digest
        entries = Lock.model_validate(document | {"lockVersion": version}).needs
        return [_moved(entry, _HERE, str(path.parent.resolve())) for entry in entries]
    except UnicodeError:
        raise CapabilityError("INVALID_LOCK", f"{path} holds text that is not valid Unicode.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise CapabilityError("INVALID_LOCK", f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def sole_editor(path: Path) -> AbstractContextManager[None]:
    """Wait until no other command is changing a lock, and keep them out from reading it to writing it."""
    if path.is_symlink() and not path.exists():  # a clone can bring a link to anywhere
        raise CapabilityError("INVALID_LOCK", f"{path} is a link to a file that does not exist.", "Remove the link.")
    # The file is replaced on each write, and its editors may have different homes; its folder is what they share.
    return locks.lock_folder(path.resolve().parent)


def write_lock(path: Path, entries: Iterable[Entry]) -> None:
    """Replace the file, in a fixed order."""
    portable = (_moved(entry, str(path.parent.resolve()), _HERE) for entry in entries)
    disk.write_document(path, Lock(needs=tuple(sorted(portable, key=lambda entry: entry.key))).document())


def _moved(entry: Entry, old: str, new: str) -> Entry:
    """An entry in which each path that says where something lies, such as a wheel, starts from another folder."""
    start = re.compile(rf"(?<![\w/.~-]){re.escape(old)}/")

    def moved(value: Any) -> Any:
        return traversal.replaced(value, str, lambda text: start.sub(lambda _: f"{new}/", text))

    def binding(locked: Locked) -> Locked:
        platforms = {name: build.replace(details=moved(build.details)) for name, build in locked.platforms.items()}
        return locked.replace(
            locator=moved(locked.locator), evidence=tuple(moved(locked.evidence)), platforms=platforms
        )

    named = {key: moved(value) if key == "packages" else value for key, value in entry.named.items()}
    return entry.replace(named=named, bindings=tuple(map(binding, entry.bindings)))
