"""The installed binders, each loaded from its entry point when it is first asked for."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

from capability._host import Host
from capability._model.errors import CapabilityError
from capability._model.ports import Source

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Binders:
    """Whoever makes one closes it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._loaded: dict[str, Source] = {}
        self._lock = threading.RLock()

    @cached_property
    def schemes(self) -> dict[str, "EntryPoint"]:
        """Their entry points, by the prefix of their references."""
        from importlib.metadata import entry_points

        return {entry.name: entry for entry in entry_points(group="capability.binders")}

    def named(self, scheme: str) -> Source:
        """The binder of a scheme such as `pypi`. Raises UNKNOWN_SOURCE."""
        with self._lock:
            if scheme not in self.schemes:
                remedy = f"Use one of {', '.join(f'{name}:' for name in sorted(self.schemes))}."
                cause = f"No binder takes references that start with {scheme}:."
                raise CapabilityError("UNKNOWN_SOURCE", cause, remedy)
            if scheme not in self._loaded:
                try:
                    self._loaded[scheme] = self.schemes[scheme].load()(self._host)
                except Exception as error:  # a broken plug-in must not stop the other sources
                    cause = f"The {scheme} binder could not be loaded: {error}"
                    raise CapabilityError("UNKNOWN_SOURCE", cause) from None
            return self._loaded[scheme]

    def close(self) -> None:
        """Close those that were loaded."""
        for binder in list(self._loaded.values()):
            binder.close()
