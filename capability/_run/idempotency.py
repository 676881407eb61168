"""Idempotency keys: a call runs at most once, across threads, processes and restarts."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._job import Job
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.receipt import Failure
from capability._model.resolution import Resolution
from capability._model.text import timestamp
from capability._store import Store
from capability._system.watch import checkpoint

KIND = "repeat"


def at_most_once(host: Host, job: Job, context: str | None, resolve: Callable[[], Resolution]) -> Resolution:
    """Resolve, unless a call with the job's key has started before: then say how that one ended."""
    store, key = host.store, digest([context, job.idempotency_key])
    record: dict[str, Any] = {}

    def claim() -> None:
        if not record:
            record.update(argumentsHash=job.arguments_hash, startedAt=timestamp())
            store.documents.put(KIND, key, record)

    with _alone(host.settings.home / "keys-in-use" / key):
        if earlier := store.documents.get(KIND, key):
            return _earlier_answer(store, job, earlier)
        job.before_call = claim
        resolution = resolve()
        if record and resolution.receipt and resolution.receipt.purpose == "run":
            ending = {"receiptId": resolution.receipt.receipt_id, "result": resolution.result}
            ending |= {"error": resolution.error.document()} if resolution.error else {}
            ending |= {"notes": resolution.notes} if resolution.notes else {}
            store.documents.put(KIND, key, record | ending)
        elif record:  # the tool turned out to have changed, and was not called
            store.documents.delete(KIND, key)
        return resolution


def _earlier_answer(store: Store, job: Job, record: dict[str, Any]) -> Resolution:
    if record["argumentsHash"] != job.arguments_hash:
        cause = f"The idempotency key {job.idempotency_key!r} was used for a different call."
        raise CapabilityError("IDEMPOTENCY_CONFLICT", cause, "Use a new key.")
    check = "Check whether it took effect; to run it again, use a new idempotency key."
    receipt = store.receipts.get(record.get("receiptId", ""))
    if not receipt or not receipt.binding:
        message = f"A call with this key started at {record['startedAt']} and was cut off, so its outcome is uncertain."
        error = Failure(code="UNCERTAIN", message=message)
        return Resolution(status="failed", intent=job.need.intent, error=error, next=check)
    answer = Resolution(
        status="executed",
        intent=job.need.intent,
        result=record["result"],
        call=receipt.binding.call,
        assurance=receipt.assurance,
        binding=store.bindings.get(receipt.binding.digest),
        receipt=receipt,
        notes=("This key was used before, so nothing ran: this is the earlier outcome.", *record.get("notes", ())),
    )
    failure = Failure.model_validate(record["error"]) if "error" in record else receipt.error
    return replace(answer, status="failed", error=failure, next=check) if failure else answer


@contextmanager
def _alone(path: Path) -> Iterator[None]:
    # The kernel drops the lock with its holder, which is how a waiter tells a crash from a slow call.
    path.parent.mkdir(exist_ok=True)
    while True:
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held = os.path.samestat(path.stat(), os.fstat(file.fileno()))
            except (BlockingIOError, FileNotFoundError):
                held = False
            if held:  # otherwise the last holder has it, or has just removed this file
                try:
                    yield
                finally:
                    path.unlink()
                return
        checkpoint()
        time.sleep(0.05)
