"""Idempotency keys: a call runs at most once, across threads, processes and restarts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from capability._host import Host
from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.receipt import Failure
from capability._model.resolution import File
from capability._model.text import timestamp
from capability._run.calls import Run
from capability._store import Store
from capability._store.repeats import KIND, expire
from capability._system import locks


class Key:
    """The key of a need that has none: nothing is remembered."""

    earlier: Run | Failure | None = None  # how the call that had this key before ended

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Use the key up. A CapabilityError from inside means that nothing was called, and gives it back."""
        yield

    def give_back(self) -> None:
        """Let the key be used again, after a call that has left no trace."""

    def finish(self, run: Run) -> None:
        """Keep a run's outcome for whoever repeats the key."""


class _Held(Key):
    def __init__(self, store: Store, name: str, need: Need, text: str) -> None:
        self._store, self._name, self._need = store, name, need
        self._record: dict[str, Any] = {}
        expire(store.database)
        if before := store.documents.get(KIND, name):
            if before["argumentsHash"] != need.arguments_hash:
                cause = f"The idempotency key {text!r} was used for a different call."
                raise CapabilityError("IDEMPOTENCY_CONFLICT", cause, "Use a new key.")
            self.earlier = _ending(store, before)

    @contextmanager
    def calling(self) -> Iterator[None]:
        if self._record:  # by an earlier step of a chain
            yield
            return
        self._record = {"argumentsHash": self._need.arguments_hash, "startedAt": timestamp()}
        self._store.documents.put(KIND, self._name, self._record)
        try:
            yield
        except CapabilityError:
            self.give_back()
            raise

    def give_back(self) -> None:
        self._record = {}
        self._store.documents.delete(KIND, self._name)

    def finish(self, run: Run) -> None:
        ending = {"receiptId": run.receipt.receipt_id, "result": run.value}
        ending |= {"expiresAt": timestamp(time.time() + limits.SPENT_SECONDS)}
        ending |= {"error": run.error.document()} if run.error else {}
        ending |= {"files": [file.document() for file in run.files]} if run.files else {}
        ending |= {"content": run.content} if run.content else {}
        self._store.documents.put(KIND, self._name, self._record | ending | ({"notes": run.notes} if run.notes else {}))


@contextmanager
def holding(host: Host, context: str | None, need: Need, text: str | None, caller: str | None) -> Iterator[Key]:
    """Wait until no other call has a need's key. Raises IDEMPOTENCY_CONFLICT if it was used for another need."""
    if text is None:
        yield Key()
        return
    name = digest([context, text, *filter(None, [caller])])
    store = host.store  # opening it makes the home folder
    # The kernel drops the lock with its holder, which is how a waiter tells a crash from a slow call.
    with locks.lock(path := host.settings.home / "keys-in-use" / name):
        try:
            yield _Held(store, name, need, text)
        finally:
            path.unlink()


def _ending(store: Store, record: dict[str, Any]) -> Run | Failure:
    if "receiptId" not in record:
        message = f"A call with this key started at {record['startedAt']} and was cut off, so its outcome is uncertain."
        return Failure(code="UNCERTAIN", message=message)
    if "result" not in record or not (receipt := store.receipts.get(record["receiptId"])):
        message = f"The call with this key was made ({record['receiptId']}), but its result is no longer kept."
        return Failure(code="RESULT_EXPIRED", message=message)
    error = Failure.model_validate(record["error"]) if "error" in record else receipt.error
    notes, content, files = (tuple(record.get(name, ())) for name in ("notes", "content", "files"))
    return Run(receipt, record["result"], notes, error, content, files=tuple(map(File.model_validate, files)))
