"""A context's private environment file."""

import shlex
import stat
from dataclasses import replace
from pathlib import Path

from capability._model.errors import CapabilityError
from capability._system import env_file, permissions
from capability._system.settings import Settings

# These decide which context, policy and store apply, so they are read before the file is.
_OWN = {f"CAPABILITY_{name}" for name in ("HOME", "CACHE", "CONTEXT", "PROVIDERS", "POLICY", "SANDBOX", "OFFLINE")}


def read_private(path: Path) -> dict[str, str]:
    """The variables in a file that only this user can read. Raises INVALID_CONFIG."""
    try:
        status = path.stat()
    except OSError as error:
        raise CapabilityError(
            "INVALID_CONFIG", f"The environment file {path} can't be read: {error.strerror}."
        ) from None
    if not stat.S_ISREG(status.st_mode):
        raise CapabilityError("INVALID_CONFIG", f"The environment file {path} is not a regular file.")
    if not permissions.is_closed(status) or status.st_mode & stat.S_IXUSR:
        cause = f"The environment file {path} has mode {stat.S_IMODE(status.st_mode):04o}, and must have 0600."
        raise CapabilityError("INVALID_CONFIG", cause, f"Run: chmod 600 {shlex.quote(str(path))}")
    if not permissions.is_mine(status):
        raise CapabilityError("INVALID_CONFIG", f"The environment file {path} belongs to another user.")
    variables = env_file.read(path)
    if own := sorted(variables.keys() & _OWN):
        raise CapabilityError("INVALID_CONFIG", f"{path} sets {own[0]}, which a context can't change.", "Remove it.")
    return variables


def overlaid(settings: Settings, path: str | None) -> Settings:
    """The settings with a private file's variables. They are no part of `environ`."""
    return replace(settings, private=read_private(Path(path)) if path else {})
