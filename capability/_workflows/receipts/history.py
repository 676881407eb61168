"""Runs, newest first and a page at a time: receipts, and among them the calls that began and have none."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from capability._store import Store, attempts
from capability._workflows.receipts import selection
from capability._workflows.receipts.chain import parsed
from capability._workflows.receipts.selection import Filter

_UNFINISHED = ("running", "uncertain")


@dataclass(frozen=True)
class Page:
    """A run with no receipt has a `state` as its `status`, and a damaged one only a `sequence`."""

    runs: list[dict[str, Any]]
    older: int | None  # the `before` of the next page


def page(store: Store, wanted: Filter, size: int, *, before: int | None = None, steps: bool = True) -> Page:
    """The runs that match. Without `steps`, the receipts of the calls that scripts made are left out."""
    found = [] if wanted.status in _UNFINISHED else list(islice(_receipts(store, wanted, before, steps), size + 1))
    numbered, older = found[:size], found[size - 1][0] if len(found) > size else None
    receipts = [receipt for _, receipt in numbered]
    # A call that was cut off goes on the page of its time. One that still runs is the newest of all.
    earliest = _ended(store, older) if older else ""
    latest = _ended(store, before) if before else "~"
    running, unfinished = [], sorted(_unfinished(store, wanted), key=lambda one: one["startedAt"], reverse=True)
    for run in unfinished:
        if run["status"] == "running":
            running += [] if before else [run]
        elif earliest <= run["startedAt"] < latest:
            later = sum(one.get("endedAt", one.get("startedAt", "")) > run["startedAt"] for one in receipts)
            receipts.insert(later, run)
    return Page(running + receipts, older)


def newest(store: Store, wanted: Filter, limit: int | None) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The newest receipts that match, and the matching calls with none that are recent or fall among those."""
    receipts = list(islice(selection.select(store, wanted, newest_first=True), limit))
    since = min(attempts.recent_since(), receipts[-1]["startedAt"]) if len(receipts) == limit else ""
    matching = (one for one in selection.unfinished(store) if wanted.admits(one | {"status": one["state"]}))
    return receipts, [one for one in matching if one["startedAt"] >= since]


def one(store: Store, id: str) -> dict[str, Any]:
    """A run by its id. One with no receipt has as its `steps` the calls that it has made so far."""
    unfinished = _unfinished(store, Filter())
    for run in unfinished:
        if run["receiptId"] == id:
            later = [*selection.select(store, Filter(since=run["startedAt"], search=id)), *unfinished]
            return run | {
                "steps": [step["receiptId"] for step in later if step.get("metadata", {}).get("parent") == id]
            }
    return selection.one(store, id)


def _receipts(store: Store, wanted: Filter, before: int | None, steps: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    sieve = replace(wanted.sieve(), steps=steps)
    for sequence, text in store.receipts.mentioning(sieve, newest_first=True, before=before or math.inf):
        try:
            if wanted.admits(receipt := parsed(text)):
                yield sequence, receipt
        except (KeyError, TypeError, AttributeError):
            yield sequence, {"sequence": sequence}


def _unfinished(store: Store, wanted: Filter) -> list[dict[str, Any]]:
    return list(filter(wanted.admits, (one | {"status": one["state"]} for one in selection.unfinished(store))))


def _ended(store: Store, sequence: int) -> str:
    return str(parsed(next(store.receipts.texts(after=sequence - 1), "")).get("endedAt", ""))
