"""Picking receipts out of the store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from capability._model import json_values
from capability._model.errors import CapabilityError
from capability._model.policy import covers
from capability._store import Store
from capability._store.sieve import SEARCHED, Sieve
from capability._workflows.receipts.chain import parsed

_WORDS, _SEARCH_CHARS = 20, 500


@dataclass(frozen=True)
class Filter:
    """Every field that is set must match. Names take a trailing `*`; times are document timestamps."""

    status: str | None = None
    source: str | None = None
    capability: str | None = None
    package: str | None = None
    effect: str | None = None
    since: str | None = None
    until: str | None = None
    caller: str | None = None  # these three match exactly
    approver: str | None = None
    labels: dict[str, str] | None = None
    search: str | None = None  # words, each of which is somewhere in what a receipt tells

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def sieve(self) -> Sieve:
        """As much of it as the store can test."""
        signed = "failed" if self.status == "paused" else self.status
        values = (*filter(None, (self.caller, self.approver, signed)), *(self.labels or {}).values())
        return Sieve(values, self.since, self.until, self._words())

    def admits(self, receipt: dict[str, Any]) -> bool:
        """Whether a receipt matches."""
        binding = receipt.get("binding") or {"source": "", "artifacts": ()}  # a refused call may have none
        packages = [artifact["name"] for ran in (binding, *receipt.get("trials", ())) for artifact in ran["artifacts"]]
        names = [
            (self.status, [status_of(receipt)]),
            (self.source, [binding["source"]]),
            (self.capability, [receipt["capability"]["id"]]),
            (self.package, [*packages, *(name.partition(":")[2] for name in packages)]),
            (self.effect, receipt["effects"]),
        ]
        in_time = (self.since or "") <= receipt["startedAt"] < (self.until or "~")
        people = [(self.caller, receipt.get("caller")), (self.approver, receipt.get("approval", {}).get("approver"))]
        is_theirs = all(wanted == found for wanted, found in people if wanted)
        return (
            in_time
            and is_theirs
            and self._has_labels(receipt.get("labels", {}))
            and all(any(covers([wanted], name) for name in found) for wanted, found in names if wanted)
            and all(word in _told(receipt) for word in self._words())
        )

    def _words(self) -> tuple[str, ...]:
        words = tuple((self.search or "").lower().split())
        if len(words) > _WORDS or len(self.search or "") > _SEARCH_CHARS:
            raise CapabilityError("TOO_LARGE", f"A search has at most {_WORDS} words and {_SEARCH_CHARS} characters.")
        return words

    def _has_labels(self, found: dict[str, Any]) -> bool:
        pairs = ((wanted, found.get(key, ())) for key, wanted in (self.labels or {}).items())
        return all(wanted == has if isinstance(has, str) else wanted in has for wanted, has in pairs)


def status_of(receipt: dict[str, Any]) -> str:
    """A receipt's status, or `paused` for a run that only stopped to ask, for which receipt 2.0 has no word."""
    has_asked = (receipt.get("error") or {}).get("code") == "APPROVAL_REQUIRED"
    return "paused" if has_asked and receipt["status"] == "failed" else str(receipt["status"])


def _told(receipt: dict[str, Any]) -> str:
    parts: list[Any] = []
    for path in SEARCHED:
        outer, _, inner = path.partition(".")
        value = (receipt.get(outer) or {}).get(inner) if inner else receipt.get(outer)
        for part in (*value, *value.values()) if isinstance(value, dict) else [value or ""]:
            parts += part if isinstance(part, list) else [part]
    return " ".join(map(str, parts)).lower()


def select(store: Store, wanted: Filter, *, newest_first: bool = False) -> Iterator[dict[str, Any]]:
    """The matching receipts, as signed."""
    for _, text in store.receipts.mentioning(wanted.sieve(), newest_first=newest_first):
        try:
            receipt = json_values.loads(text)
            admitted = wanted.admits(receipt)
        except (ValueError, KeyError, TypeError):
            raise CapabilityError(
                "CHAIN_BROKEN", "A stored receipt is damaged.", "Run `cap receipts verify`."
            ) from None
        if admitted:
            yield receipt


def one(store: Store, reference: str, *, signed: bool = False) -> dict[str, Any]:
    """A receipt by its id, or by a start of the id that only it has. Raises NOT_FOUND or CHAIN_BROKEN."""
    found = store.receipts.starting(f"receipt_{reference.strip().removeprefix('receipt_')}")
    if len(found) != 1:
        cause = f"{'More than one receipt' if found else 'No receipt'} has an id that starts with {reference!r}."
        raise CapabilityError("NOT_FOUND", cause, "See `cap receipts list`.")
    if not (receipt := parsed(found[0])) or (signed and not store.receipts.key.has_signed(receipt)):
        raise CapabilityError("CHAIN_BROKEN", f"The receipt {reference} was changed.", "Run `cap receipts verify`.")
    return receipt


def unfinished(store: Store) -> list[dict[str, Any]]:
    """Calls with outside effects that began and have no receipt: `running`, or `uncertain` if their process is gone."""
    return [
        {"state": "running" if _alive(trace["pid"]) else "uncertain", **trace}
        for trace in store.documents.all("attempt").values()
    ]


def _alive(pid: int) -> bool:
    try:
        os.getpgid(pid)
    except ProcessLookupError:
        return False
    return True
