"""Running a receipt's call again."""

from dataclasses import replace
from typing import Any

from capability._model import json_values
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import ABSENT, Need
from capability._model.receipt import Failure, Receipt
from capability._model.resolution import Resolution
from capability._resolve.intake import load_input
from capability._run.terms import Terms
from capability._sandbox.region import Region, in_region
from capability._session.session import Session


def replay(session: Session, receipt: Receipt, input: Any, *, approved: bool) -> Resolution:
    """Run a receipt's call in its time zone and locale. If that ends otherwise, it fails with REPLAY_DIFFERS.

    Raises NOT_REPLAYABLE, or INPUT_MISMATCH if the input is not the one that it had.
    """
    binding = receipt.binding and session.host.store.bindings.get(receipt.binding.digest)
    if not binding or receipt.status == "refused" or receipt.purpose not in ("run", "replay"):
        raise CapabilityError("NOT_REPLAYABLE", f"{receipt.receipt_id} records no call of a stored binding.")
    if receipt.binding and binding.digest != receipt.binding.digest:
        raise CapabilityError("NOT_REPLAYABLE", f"The stored binding of {receipt.receipt_id} was changed.")
    if "inputs" in (receipt.metadata or {}):
        raise CapabilityError("NOT_REPLAYABLE", f"{receipt.receipt_id} records a list of calls.", "Replay its steps.")
    if not is_harmless(binding):
        cause = (
            f"{binding.call} may have outside effects ({', '.join(binding.authority.effects)}), so it is not replayed."
        )
        raise CapabilityError("NOT_REPLAYABLE", cause)
    need = Need(intent=receipt.intent or binding.call, input=_original(receipt, input), has_input=True, id=binding.id)
    out = {key: value for key, value in (receipt.metadata or {}).items() if key == "out"}
    terms, metadata = Terms(execute=True, approved=approved), {"replayOf": receipt.receipt_id, **out}
    with in_region(_region(session, receipt)):
        resolution = session.lifecycle.resolve(need, terms, purpose="replay", metadata=metadata)
    if not resolution.receipt:
        return resolution
    then, now = _ending(receipt), _ending(resolution.receipt)
    if then == now:
        return replace(resolution, notes=(*resolution.notes, f"It ended as {receipt.receipt_id} did, with {now}."))
    error = Failure(code="REPLAY_DIFFERS", message=f"The receipt has {then}; the replay has {now}.")
    return replace(resolution, status="failed", error=error, next="The call depends on more than its input and bytes.")


def _region(session: Session, receipt: Receipt) -> Region:
    """A composite's region is that of its sandboxed steps."""
    steps = filter(None, map(session.host.store.receipts.get, receipt.steps or ()))
    own = Region.of_call(receipt.isolation) if receipt.isolation else Region()
    return next((region for step in steps if (region := _region(session, step)) != own), own)


def _ending(receipt: Receipt) -> str:
    if receipt.error:
        return f"the error {receipt.error.code}"
    files = (receipt.metadata or {}).get("filesHash")
    return f"the output hash {receipt.output_hash}" + (f" and the files hash {files}" if files else "")


def _original(receipt: Receipt, input: Any) -> Any:
    if input is ABSENT:
        spellings: list[Any] = [receipt.input, {}]
    else:
        value = load_input(input)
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
