"""A project's dependencies, which whichever binder takes `pypi:` references locks and fetches."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from capability._host import Host
from capability._model.binding import Artifact
from capability._model.errors import CapabilityError


class Layout(Protocol):
    """Verified folders to import from, which stay in the cache until they are closed."""

    @property
    def paths(self) -> Sequence[Path]:
        """The folders for `sys.path`."""

    def verify(self) -> None:
        """Hash every file again."""

    def close(self) -> None:
        """Allow the folders to be pruned."""


@runtime_checkable
class Supplier(Protocol):
    """A binder that can supply wheels to code that is not its own."""

    def lock_requirements(self, requirements: Sequence[str], /) -> tuple[Sequence[Artifact], Sequence[str]]:
        """One closure for the sandbox's Python, and what its user should know about it."""

    def lay_out(self, artifacts: Sequence[Artifact], /) -> Layout:
        """Fetch and unpack a locked closure."""

    def close(self) -> None:
        """Release connections."""


class Dependencies:
    """Loads the binder only for a project that has any."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._supplier: Supplier | None = None
        self._lock = threading.Lock()

    @property
    def supplier(self) -> Supplier:
        """The binder. Raises UNKNOWN_SOURCE."""
        from importlib.metadata import entry_points

        with self._lock:
            if self._supplier is None:
                binders = (entry.load()(self._host) for entry in entry_points(group="capability.binders", name="pypi"))
                self._supplier = next((binder for binder in binders if isinstance(binder, Supplier)), None)
            if self._supplier is None:
                raise CapabilityError("UNKNOWN_SOURCE", "No binder supplies Python packages.", "Reinstall Capability.")
            return self._supplier

    def close(self) -> None:
        """Close the binder, if it was loaded."""
        if self._supplier:
            self._supplier.close()
