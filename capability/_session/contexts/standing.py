"""How one context stands at this moment. It is asked before every run, so it reads the registry only after a change."""

import os
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from capability._model.errors import CapabilityError
from capability._store.context_registry import DEFAULT, Context, Loan, Registry, read, registry_path
from capability._system.settings import Settings

if TYPE_CHECKING:
    from capability._host import Host
    from capability._model.ports import Source
    from capability._session.contexts.loans import Borrowed


class _Reasons(dict[str, str]):
    """Marks are kept in lower case, which a package's id need not be."""

    def __contains__(self, id: object) -> bool:
        return super().__contains__(str(id).lower())


class Standing:
    """One session's view of its context. It sees what other processes change, and is safe to use from many threads."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._settings, self._name = settings, name
        self._path = os.fspath(registry_path(settings.home))
        self._lock = threading.RLock()
        self._seen: tuple[int, ...] | None = () if name == DEFAULT else None
        self._registry: Registry | None = None
        self._hidden: dict[str, str] = {}
        self._loans: dict[str, Loan] = {}
        self._ever_borrowed: set[str] = set()
        self._sources: dict[Loan, Borrowed] = {}

    def context(self) -> Context | None:
        """The context's record; None if there never was one. Raises NOT_FOUND."""
        self._refresh()
        return self._registry.get(self._name) if self._registry else None

    def hidden(self) -> Mapping[str, str]:
        """The ids that may be neither found nor run, each with the reason. Raises NOT_FOUND if the context is gone."""
        self._refresh()
        return self._hidden

    def borrowed(self, host: "Host", own: Sequence["Source"]) -> list["Source"]:
        """A source for each provider of another context that has lent this one a tool."""
        with self._lock:
            try:
                self._refresh()
            except CapabilityError:  # `hidden` reports it; what was started must still be found, to be closed
                return list(self._sources.values())
            for loan in dict.fromkeys(self._loans.values()):
                if self._registry and loan not in self._sources:
                    from capability._session.contexts.loans import borrow

                    taken = {source.id for source in (*own, *self._sources.values())}
                    self._sources[loan] = borrow(host, self._settings, self._registry.get(loan.context), loan, taken)
            for loan, source in self._sources.items():
                source.ids = frozenset(id for id, lent in self._loans.items() if lent == loan)
            return list(self._sources.values())

    def _refresh(self) -> None:
        try:
            status = os.stat(self._path)  # noqa: PTH116  # pathlib would take longer than the call
            stamp: tuple[int, ...] = (status.st_ino, status.st_ctime_ns, status.st_size)
        except (FileNotFoundError, NotADirectoryError):
            stamp = ()
        if stamp != self._seen:
            with self._lock:
                self._load()
                self._seen = stamp

    def _load(self) -> None:
        registry = read(self._settings.home)
        loans = {id: mark.loan for id, mark in registry.get(self._name).abilities.items() if mark.loan}
        self._ever_borrowed |= loans.keys()  # a warm ability outlives its loan
        withdrawn = dict.fromkeys(self._ever_borrowed - loans.keys(), f"it is no longer shared with {self._name}")
        self._registry, self._loans, self._hidden = registry, loans, _Reasons(withdrawn | registry.hidden(self._name))
