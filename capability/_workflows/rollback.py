"""Rollback. Receipts hold only hashes, so the values that a hook will need are kept beside them until it has run."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from capability._job import Chosen, Job, candidate_of
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.receipt import Receipt
from capability._model.resolution import Resolution
from capability._model.text import timestamp
from capability._run.gate import ApprovalRequired, Refused
from capability._run.recorder import Run
from capability._store import Store
from capability._workflows.receipts.selection import one

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine

_KIND = "undo"


def keep(store: Store, binding: Binding, input: Any, values: dict[str, Any]) -> None:
    """Note a call that has just returned. Its receipt does not exist yet, and will be matched by hashes and time."""
    key = f"{binding.digest}/{digest(input)}/{os.urandom(8).hex()}"
    store.documents.put(_KIND, key, {"undoVersion": "1", "at": timestamp(), **values})


def forget(store: Store, project: str) -> None:
    """Drop the values of a project's runs, once its hooks are gone."""
    for key in store.documents.all(_KIND):
        binding = store.bindings.get(key.partition("/")[0])
        if binding and binding.locator.partition("==")[0] == project:
            store.documents.delete(_KIND, key)


def is_rollback(binding: Binding) -> bool:
    """Whether a binding stands for a rollback hook. It has a scope of its own, so it is approved separately."""
    return bool(binding.details.get("rollback"))


def find(store: Store, receipt_id: str) -> Job:
    """The job that would undo a run. Raises NOT_FOUND or ROLLBACK_UNAVAILABLE."""
    receipt, _ = _run(store, receipt_id)
    _, record = _record(store, receipt)
    values = {"receipt": receipt.receipt_id, "input": record["input"], "output": record["output"]}
    return Job(Need(intent=f"roll back {receipt.receipt_id}", input=values, has_input=True), execute=True)


def roll_back(engine: "Engine", job: Job) -> Resolution:
    """Authorize and run the hook, at most once for a run unless it fails. Raises PERMISSION_DENIED."""
    store = engine.host.store
    receipt, ran = _run(store, job.input["receipt"])
    contract = ran.contract.replace(input=None, output=None, positional=None)
    binding = ran.replace(contract=contract, details=ran.details | {"rollback": True})
    source = engine.sources.of(binding)
    chosen = Chosen(source, candidate_of(binding, source.kind), binding, "named")
    try:
        consent = engine.gate.authorize(job, binding)
    except ApprovalRequired as request:
        return engine.awaiting(job, request)
    except Refused as refusal:
        raise CapabilityError("PERMISSION_DENIED", f"{binding.call} was not rolled back: {refusal}.") from None
    with store.transaction():
        key, record = _record(store, receipt)
        store.documents.delete(_KIND, key)
    run = None
    try:
        run = engine.executor.run(
            job, chosen, consent, _judged, purpose="rollback", metadata={"undoes": receipt.receipt_id}
        )
    finally:
        if run is None or run.error:
            store.documents.put(_KIND, key, record)
    resolution = engine.finished(job, chosen, run)
    return replace(resolution, next="The run may be partly undone. Repeat this to try again." if run.error else None)


def _judged(run: Run) -> Run:
    error = run.error and run.error.replace(code="ROLLBACK_FAILED", details=None)
    draft = run.receipt.model_copy(update={"status": "rollback_failed" if error else "rolled_back", "error": error})
    return replace(run, receipt=draft, error=error)


def _run(store: Store, receipt_id: str) -> tuple[Receipt, Binding]:
    receipt = Receipt.model_validate(one(store, receipt_id))
    if receipt.steps:
        remedy = f"Roll back its steps, last first: {', '.join(reversed(receipt.steps))}."
        raise CapabilityError("ROLLBACK_UNAVAILABLE", f"{receipt_id} is a composite's receipt.", remedy)
    binding = receipt.binding and store.bindings.get(receipt.binding.digest)
    if not binding or "rollback" not in binding.details.get("functions", ()):
        raise CapabilityError("ROLLBACK_UNAVAILABLE", f"{receipt.capability.id} has no rollback hook.")
    return receipt, binding


def _record(store: Store, receipt: Receipt) -> tuple[str, dict[str, Any]]:
    assert receipt.binding
    for key, record in store.documents.all(_KIND, f"{receipt.binding.digest}/{receipt.input_hash}/").items():
        during = receipt.started_at <= record["at"] <= receipt.ended_at
        if during and receipt.output_hash in (None, digest(record["output"])):
            return key, record
    cause = f"{receipt.receipt_id} left nothing to undo: it was rolled back already, had no effects, or never returned."
    raise CapabilityError("ROLLBACK_UNAVAILABLE", cause)
