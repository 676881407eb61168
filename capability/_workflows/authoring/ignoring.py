"""Which of a project's files its owner keeps out of git."""

import os
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._workflows.authoring.project import FILE

# With these, and without its index, a repository's own configuration has no way to start a program.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*")
_IGNORED, _NONE_IGNORED = 0, 1


def ignored(folder: Path, names: Collection[str]) -> set[str]:
    """The names that git's rules match. Raises NO_RUNTIME if there are rules, and git can't apply them."""
    try:
        found = _check(folder, names)
        if found is None or FILE in found:  # in no checkout, or in one that it is no part of: only its own rules count
            with tempfile.TemporaryDirectory(prefix="capability-") as empty:
                _git(folder, "init", "--quiet", "--bare", "--template=", empty)
                found = _check(folder, names, f"--git-dir={empty}", f"--work-tree={folder}")
    except (OSError, subprocess.TimeoutExpired):
        found = None
    places = {parent for name in names for parent in (folder / name).parents}
    if found is None and any((place / rules).exists() for place in places for rules in (".git", ".gitignore")):
        cause = f"git could not say which files of {folder} are ignored, so nothing was packed."
        raise CapabilityError("NO_RUNTIME", cause, "Check that git is installed.")
    return found or set()


def _check(folder: Path, names: Collection[str], *options: str) -> set[str] | None:
    listed = b"\0".join(os.fsencode(f"./{name}") for name in names)
    done = _git(folder, *options, "check-ignore", "--no-index", "--stdin", "-z", input=listed)
    if done.returncode not in (_IGNORED, _NONE_IGNORED):
        return None
    return {os.fsdecode(name).removeprefix("./") for name in done.stdout.split(b"\0") if name}


def _git(folder: Path, *words: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return subprocess.run(
        [*_GIT, "-C", str(folder), *words], input=input, capture_output=True, env=environ, timeout=limits.HTTP_SECONDS
    )
