"""A receipt with the receipts of its steps, as a tree."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from capability._model.errors import CapabilityError
from capability._model.text import clip, inert
from capability._store import Store
from capability._workflows.receipts import selection

_LEVELS = 10  # only a changed store has more


class Step(NamedTuple):
    """One receipt below another, the trace of a call that has none, or the reason why it can't be read."""

    id: str
    receipt: dict[str, Any] | CapabilityError
    lasts: tuple[bool, ...]  # for each level down to its own, whether the step there is the last
    is_earlier: bool = False  # whether an earlier attempt made the call


def steps(store: Store, parent: dict[str, Any], above: tuple[bool, ...] = ()) -> Iterator[Step]:
    """Everything below a receipt, each step before its own steps."""
    ids = parent.get("steps", ()) if len(above) < _LEVELS else ()
    traces = {one["receiptId"]: one for one in selection.unfinished(store)} if ids else {}
    for number, id in enumerate(map(str, ids), 1):
        lasts = (*above, number == len(ids))
        try:
            receipt = traces[id] | {"status": traces[id]["state"]} if id in traces else selection.one(store, id)
        except CapabilityError as error:
            yield Step(id, error, lasts)
            continue
        is_earlier = receipt.get("metadata", {}).get("parent") not in (None, parent["receiptId"])
        yield Step(id, receipt, lasts, is_earlier or ("settledBy" in receipt and "state" not in parent))
        yield from steps(store, receipt, lasts)


def drawn(store: Store, receipt: dict[str, Any]) -> Iterator[str]:
    """A line for the receipt, and one for each below it."""
    yield _line(receipt)
    for step in steps(store, receipt):
        *above, is_last = step.lasts
        branch = "".join("   " if last else "│  " for last in above) + ("└─ " if is_last else "├─ ")
        if isinstance(step.receipt, CapabilityError):
            yield f"{branch}{step.id[:16]}  {step.receipt.message}"
        else:
            yield branch + _line(step.receipt) + "  (from an earlier attempt)" * step.is_earlier


def _line(receipt: dict[str, Any]) -> str:
    if (status := selection.status_of(receipt)) != "paused" and "error" in receipt:
        status = receipt["error"]["code"]
    facts = [receipt["receiptId"][:16], clip(receipt["capability"]["id"], 80), status]
    if "durationMs" in receipt:
        facts.append(f"{receipt['durationMs']:,} ms")
    if consent := receipt.get("approval"):
        facts.append(f"approved by {consent['by']}")
    return "  ".join(inert(fact, one_line=True) for fact in facts)
