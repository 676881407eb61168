"""Running the user's npm, always in an empty project of our own, so that no other project's files configure it."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from capability._artifacts import ArtifactCache, run_tool
from capability.protocol import CapabilityError, Settings, Unreachable, disk, limits

# Flags outrank every configuration file and variable.
_FIXED = (
    *("--json", "--ignore-scripts", "--workspaces=false", "--global=false", "--location=project"),
    *("--update-notifier=false", "--logs-max=0", "--loglevel=error", "--color=false", "--progress=false"),
)
# What Node and the version managers that start it need.
_PASSED = re.compile(r"HOME|TMPDIR|LD_LIBRARY_PATH|(ASDF|FNM|MISE|NODENV|NVM|PROTO|VOLTA|XDG)_\w+")


def find_npm(environ: Mapping[str, str]) -> str:
    """The path of npm. Raises NO_RUNTIME unless both it and Node are installed."""
    node, npm = (shutil.which(name, path=_path(environ)) for name in ("node", "npm"))
    if not node or not npm:
        cause = f"npm packages are unavailable, because {'npm' if node else 'Node'} is not installed."
        raise CapabilityError("NO_RUNTIME", cause, "Install Node 20 or later with npm, and put both on PATH.")
    return str(Path(npm).absolute())


@contextmanager
def project(settings: Settings) -> Iterator[Path]:
    """A new folder that npm takes for a project's root."""
    with ArtifactCache(settings.cache).workspace("npm") as workspace, TemporaryDirectory(dir=workspace) as folder:
        disk.write_document(Path(folder, "package.json"), {})
        yield Path(folder)


def run_npm(
    settings: Settings, folder: Path, arguments: Sequence[str], told: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run one npm command in a `project` folder, with only the settings that it is `told`, or else with the user's.

    Raises Unreachable if it takes too long.
    """
    variables = {name: value for name, value in settings.environ.items() if told is None or _PASSED.fullmatch(name)}
    if told is not None:
        files = {f"{level}config": str(folder / f"no-{level}-npmrc") for level in ("user", "global")}
        variables |= {f"npm_config_{key}": value for key, value in {**told, **files}.items()}
    command = [find_npm(settings.environ), *arguments, *_FIXED, f"--cache={folder / 'cache'}"]
    variables["PATH"] = _path(settings.environ)
    try:
        return run_tool(command, limits.FETCH_SECONDS, cwd=folder, env=variables, encoding="utf-8", errors="replace")
    except subprocess.TimeoutExpired:
        cause = f"npm did not finish within {limits.FETCH_SECONDS} s."
        raise Unreachable("INDEX_UNREACHABLE", cause, "Check the connection to the registry, and try again.") from None
    except OSError as error:
        raise CapabilityError("NO_RUNTIME", f"npm could not be started: {error}.", "Install it again.") from None


def _path(environ: Mapping[str, str]) -> str:
    """PATH without its relative entries, which would find a program of the working folder."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environ)))
