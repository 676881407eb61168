"""Running a receipt's call again."""

from dataclasses import replace
from typing import Any

from capability._job import Job
from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.receipt import Failure, Receipt
from capability._model.resolution import Resolution
from capability._resolve.intake import ABSENT, load_input
from capability._resolve.lifecycle import Engine
from capability._run.gate import is_harmless
from capability._sandbox.region import Region, in_region


def replay_job(engine: Engine, receipt: Receipt, input: Any, *, approved: bool) -> Job:
    """The job that repeats a receipt. Raises NOT_REPLAYABLE, or INPUT_MISMATCH if the input is not the one it had."""
    binding = receipt.binding and engine.host.store.bindings.get(receipt.binding.digest)
    if not binding or receipt.purpose not in ("run", "replay"):
        raise CapabilityError("NOT_REPLAYABLE", f"{receipt.receipt_id} records no call of a stored binding.")
    if receipt.binding and binding.digest != receipt.binding.digest:
        raise CapabilityError("NOT_REPLAYABLE", f"The stored binding of {receipt.receipt_id} was changed.")
    if not is_harmless(binding):
        cause = (
            f"{binding.call} may have outside effects ({', '.join(binding.authority.effects)}), so it is not replayed."
        )
        raise CapabilityError("NOT_REPLAYABLE", cause)
    need = Need(intent=receipt.intent or binding.call, input=_original(receipt, input), has_input=True)
    out = {key: value for key, value in (receipt.metadata or {}).items() if key == "out"}
    fields = {"purpose": "replay", "metadata": {"replayOf": receipt.receipt_id, **out}}
    return Job(need, execute=True, approved=approved, id=binding.id, receipt_fields=fields)


def replay(engine: Engine, receipt: Receipt, job: Job) -> Resolution:
    """Run the job in the receipt's time zone and locale.

    The resolution is `failed`, with the code REPLAY_DIFFERS, if it ends otherwise than the receipt.
    """
    with in_region(_region(engine, receipt)):
        resolution = engine.resolve(job)
    if not resolution.receipt:
        return resolution
    then, now = _ending(receipt), _ending(resolution.receipt)
    if then == now:
        return replace(resolution, notes=(*resolution.notes, f"It ended as {receipt.receipt_id} did, with {now}."))
    error = Failure(code="REPLAY_DIFFERS", message=f"The receipt has {then}; the replay has {now}.")
    return replace(resolution, status="failed", error=error, next="The call depends on more than its input and bytes.")


def _region(engine: Engine, receipt: Receipt) -> Region:
    """A composite's region is that of its sandboxed steps."""
    steps = filter(None, map(engine.host.store.receipts.get, receipt.steps or ()))
    own = Region.of_call(receipt.isolation) if receipt.isolation else Region()
    return next((region for step in steps if (region := _region(engine, step)) != own), own)


def _ending(receipt: Receipt) -> str:
    return f"the error {receipt.error.code}" if receipt.error else f"the output hash {receipt.output_hash}"


def _original(receipt: Receipt, input: Any) -> Any:
    if input is ABSENT:
        spellings: list[Any] = [receipt.input, {}]
    else:
        value = load_input(input, None)
        args, kwargs = json_values.arguments(value)
        spellings = [value, {"args": args, "kwargs": kwargs}, *([] if kwargs else [{"args": args}, args])]
    for spelling in spellings:
        if digest(spelling) == receipt.input_hash:
            return spelling
    if input is ABSENT:
        raise CapabilityError(
            "INPUT_REQUIRED", "The receipt holds only its input's hash.", "Give the input with --input."
        )
    raise CapabilityError("INPUT_MISMATCH", f"That is not the receipt's input, whose hash is {receipt.input_hash}.")
