"""Where agents keep skills."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from capability._providers.config.models import locate

_FOLDERS = (".agents/skills", ".claude/skills")
_AGENT_HOMES = {"CODEX_HOME": ".codex", "HERMES_HOME": ".hermes"}


def usual_places(environ: Mapping[str, str]) -> tuple[list[Path], list[Path]]:
    """The user's folders that may hold skills, and the project's, whether or not they exist. Earlier ones win."""
    home = Path(environ.get("HOME") or os.path.expanduser("~")).absolute()  # noqa: PTH111  # Path.home can raise
    places = [home / folder for folder in _FOLDERS]
    for variable, default in _AGENT_HOMES.items():
        places.append(locate(environ.get(variable) or home / default, Path()).absolute() / "skills")
    return places, [base / folder for base in _project_folders(home) for folder in _FOLDERS]


def _project_folders(home: Path) -> list[Path]:
    """The working directory and those above it, up to the top of its checkout."""
    folders: list[Path] = []
    with suppress(OSError):
        here = Path.cwd()
        for folder in (here, *here.parents):
            # In a shared folder such as /tmp, anyone could leave instructions for everyone below it.
            if folder == home or (folders and folder.stat().st_mode & stat.S_ISVTX):
                break
            folders.append(folder)
            if (folder / ".git").exists():
                break
    return folders
