"""What Python scripts ask of the binder that takes `pypi:` references."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from capability._model.binding import Binding


class Layout(Protocol):
    """An environment's verified folders, which stay in the cache until it is closed."""

    @property
    def paths(self) -> Sequence[Path]:
        """The folders for `sys.path`."""

    def main_modules(self) -> Sequence[str]:
        """The module of each package that was asked for by name, where it has just one."""

    def module_of(self, name: str, /) -> str | None:
        """The longest start of a dotted name that is a module here."""

    def compile(self, modules: Sequence[str], /) -> None:
        """Add the bytecode that importing these modules needs, if that is worth the time."""

    def verify(self) -> None:
        """Hash every file again."""

    def close(self) -> None:
        """Allow the folders to be pruned."""


class Wheels(Protocol):
    """The binder. Each `environment` is one that its `bind_together` made."""

    def unprovided(self, environment: Binding, names: Sequence[str], /) -> Sequence[str]:
        """The dotted names that lie in none of the environment's modules."""

    def layout(self, environment: Binding, /) -> Layout:
        """Fetch and verify an environment. Raises STALE_BINDING if it does not suit this machine."""
