"""Letting one thread at a time work on a thing, while work on other things goes on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from capability._system.watch import checkpoint


class NamedLocks:
    """Locks by name, which exist only while they are held and can be waited for with cancellation."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: set[str] = set()

    @contextmanager
    def take(self, name: str) -> Iterator[None]:
        """Wait until nobody else has the name."""
        with self._changed:
            while name in self._taken:
                self._changed.wait(0.1)
                checkpoint()
            self._taken.add(name)
        try:
            yield
        finally:
            with self._changed:
                self._taken.remove(name)
                self._changed.notify_all()
