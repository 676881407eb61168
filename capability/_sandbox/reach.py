"""The hosts that one runner's guests may reach, and the record of what they did."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from capability._model import limits
from capability._model.hosts import Visits, current_visits
from capability._system.settings import Settings

_TROUBLES_KEPT = 3


class Reach:
    """`where` says where a grant is added, as in `the script's header`. Safe to share between threads."""

    def __init__(self, grants: Sequence[str], settings: Settings, where: str) -> None:
        self.grants, self.settings, self.where = tuple(grants), settings, where
        self._lock = threading.Lock()
        self._calls: dict[object, Visits] = {}
        self._between_calls = Visits()
        self._known: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Put what happens meanwhile down to this thread's call, with whatever was contacted since the last one."""
        visits, key = current_visits(), object()
        with self._lock:
            visits.granted = self.grants
            visits.contacted |= self._between_calls.contacted
            self._calls[key], self._between_calls = visits, Visits()
        try:
            yield
        finally:
            with self._lock:
                del self._calls[key]
                if not self._calls:
                    self._known.clear()

    def admits(self, place: str) -> bool:
        """Whether a receipt would have room to list one more `HOST:PORT`."""
        with self._lock:
            if len(self._known) < limits.HOSTS_CONTACTED:
                self._known.add(place)
            return place in self._known

    def contacted(self, place: str) -> None:
        """Record that something is sent to `HOST:PORT`."""
        with self._lock:
            for visits in self._calls.values() or [self._between_calls]:
                visits.contacted.add(place)

    def troubled(self, words: str) -> None:
        """Record why a connection was refused, or failed."""
        with self._lock:
            for visits in self._calls.values() or [self._between_calls]:
                if words not in visits.troubles and len(visits.troubles) < _TROUBLES_KEPT:
                    visits.troubles.append(words)

    def recent_troubles(self) -> list[str]:
        """Those that no call was told of, such as a server's as it started."""
        with self._lock:
            return list(self._between_calls.troubles)
