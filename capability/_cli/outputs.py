"""The files that a command is told to write, which must not cost the user something else."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from capability import _providers
from capability._cli.options import F
from capability._cli.running import chosen_options
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._store.context_registry import context_files
from capability._system import disk

_SET_UP_NAMES = (*_providers.FILE_NAMES, "pyproject.toml")
_SET_UP_KEYS = {
    "lockVersion": "a lock",
    "indexVersion": "an index",
    "specVersion": "a manifest",
    "providers": "a providers file",
    "mcpServers": "a providers file",
    **dict.fromkeys(("allow", "deny", "requireApproval", "require_approval"), "a policy"),
}


def out_option(help: str) -> Callable[[F], F]:
    """Add --out FILE. Before the command does anything, it refuses a file that Capability is set up by."""
    return click.option("--out", type=click.Path(dir_okay=False, path_type=Path), callback=_checked_out, help=help)


def binding_option(command: F) -> F:
    """Add --directory. The user did not name its `binding.json`, so that is replaced only if it holds a binding."""
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("--directory", type=folder, callback=_checked_folder, help="Write binding.json there.")(command)


def _checked_out(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and (path := path.expanduser()).is_file() and (role := _role(path.resolve())):
        raise CapabilityError("ALREADY_EXISTS", f"{path} is {role}, so it was not replaced.", "Name another file.")
    return path


def _checked_folder(context: click.Context, option: click.Parameter, folder: Path | None) -> Path | None:
    if folder and (path := folder / "binding.json").is_file():
        try:
            Binding.model_validate(_document(path))
        except ValueError:
            raise CapabilityError("ALREADY_EXISTS", f"{path} holds no binding.", "Name another folder.") from None
    return folder


def _role(path: Path) -> str | None:
    home = chosen_options().settings.home.resolve()
    if path.is_relative_to(home):
        return "in Capability's home folder"
    if path.name in _SET_UP_NAMES or path in map(Path.resolve, context_files(home)):
        return "a file of settings"
    document = _document(path)
    return next((role for key, role in _SET_UP_KEYS.items() if isinstance(document, dict) and key in document), None)


def _document(path: Path) -> Any:
    with suppress(CapabilityError):
        return disk.read_document(path)
    return None
