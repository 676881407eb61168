"""A receipt with the receipts of its steps, drawn as a tree."""

from collections.abc import Iterator
from typing import Any

from capability._model.errors import CapabilityError
from capability._model.text import clip, inert
from capability._store import Store
from capability._workflows.receipts import selection

_LEVELS = 10  # only a changed store has more


def drawn(store: Store, receipt: dict[str, Any]) -> Iterator[str]:
    """A line for the receipt, and one for each below it."""
    yield _line(receipt, None)
    yield from _below(store, receipt, "", _LEVELS)


def _below(store: Store, parent: dict[str, Any], indent: str, levels: int) -> Iterator[str]:
    steps = parent.get("steps", ()) if levels else ()
    for number, step in enumerate(steps, 1):
        branch, trunk = ("└─ ", "   ") if number == len(steps) else ("├─ ", "│  ")
        try:
            receipt = selection.one(store, str(step))
        except CapabilityError as error:
            yield f"{indent}{branch}{str(step)[:16]}  {error.message}"
            continue
        yield indent + branch + _line(receipt, parent["receiptId"])
        yield from _below(store, receipt, indent + trunk, levels - 1)


def _line(receipt: dict[str, Any], parent: str | None) -> str:
    status = receipt["error"]["code"] if "error" in receipt else receipt["status"]
    facts = [receipt["receiptId"][:16], clip(receipt["capability"]["id"], 80), status, f"{receipt['durationMs']:,} ms"]
    if consent := receipt.get("approval"):
        facts.append(f"approved by {consent['by']}")
    if parent and receipt.get("metadata", {}).get("parent", parent) != parent:
        facts.append("(from an earlier attempt)")
    return "  ".join(inert(fact, one_line=True) for fact in facts)
