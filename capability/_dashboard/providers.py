"""Provider health for the page, gathered in the background so that a slow provider holds up nothing."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from capability._model.errors import Cancelled, CapabilityError
from capability._model.ports import Source
from capability._model.text import timestamp
from capability._providers import health
from capability._session.session import Session


class Checkup:
    """Asks one context's providers once, applies no change that it finds, and then ends what it started."""

    def __init__(self, start: Callable[[], Session]) -> None:
        self._start, self._at = start, timestamp()
        self._session: Session | None = None
        self._reports: dict[str, dict[str, Any]] = {}
        self._error: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        """Whether any provider has yet to answer."""
        return self._thread.is_alive()

    def document(self) -> dict[str, Any]:
        """What is known so far. A provider that has not answered is `checking`."""
        running = self.running
        return {"at": self._at, "running": running, "error": self._error, "rows": list(self._reports.values())}

    def close(self) -> None:
        """End the providers that are still being asked."""
        if self._session and self.running:
            self._session.close()

    def _run(self) -> None:
        try:
            self._session = session = self._start()
        except CapabilityError as error:
            self._error = error.message
            return
        with closing(session):
            sources = session.sources.providers
            self._reports = {one.id: {"id": one.id, "kind": one.kind, "state": "checking"} for one in sources}
            threads = [threading.Thread(target=self._ask, args=(session, one), daemon=True) for one in sources]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()

    def _ask(self, session: Session, source: Source) -> None:
        if reason := session.catalogue.barred(source):  # so it must not be started
            self._reports[source.id] = health.Health(source.id, source.kind, "denied", detail=reason).document()
            return
        with suppress(Cancelled):
            self._reports[source.id] = health.examine(session.host, [source], "check")[0].document()
