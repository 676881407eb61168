"""The sessions that a long-lived process keeps, so that their workers and providers stay warm."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace

from capability._options import Options
from capability._session.session import Session


class Sessions:
    """Each is started on first use. A forked child neither uses nor ends its parent's. Safe to share."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_process: dict[int, dict[str, Session]] = {}

    def get(self, key: str, start: Callable[[], Session]) -> Session:
        """The session that is kept under a key."""
        with self._lock:
            own = self._by_process.setdefault(os.getpid(), {})
            if key not in own:
                own[key] = start()
            return own[key]

    def own(self) -> list[Session]:
        """The sessions that this process started."""
        return list(self._by_process.get(os.getpid(), {}).values())

    def close(self) -> None:
        """End every session that this process started."""
        for session in self.own():  # without the lock, which a forked child may have inherited while it was held
            session.close()


def start_in(options: Options, first: str, context: str) -> Session:
    """A session in a context. The providers that the options name serve only the `first`. Raises NOT_FOUND."""
    from capability._store import context_registry

    context_registry.read(options.settings.home).get(context)  # an empty name must not mean the one in use
    return Session(replace(options, context=context, providers=options.providers if context == first else None))
