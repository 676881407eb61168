"""Runs as the page lists and explains them. A kept input or output is never among what it gets."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from capability._model.binding import SCRIPT
from capability._model.errors import CapabilityError
from capability._model.receipt import Receipt
from capability._run.journal import is_write
from capability._store import Store
from capability._workflows import tool_guide
from capability._workflows.receipts import history, tree
from capability._workflows.receipts.chain import signed_digest
from capability._workflows.receipts.selection import Filter, status_of

_ROWS = 50
_NOT_FAILED = ("succeeded", "running", "paused", "settled as done")


class Runs:
    """Those of every context and caller in a home."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def listed(self, query: Mapping[str, str]) -> dict[str, Any]:
        """A page of the runs that an address asks for. With no filter, a script's calls are left to its own page."""
        key, _, value = (part.strip() for part in query.get("label", "").partition("="))
        if bool(key) != bool(value):
            raise CapabilityError("INVALID_INPUT", "Write a label as KEY=VALUE.")
        status, caller, since, search = (
            query.get(name, "").strip() for name in ("status", "caller", "since", "search")
        )
        wanted = Filter(status=status, caller=caller, since=since, search=search, labels={key: value} if key else None)
        return self.page(wanted, _ROWS, before=_number(query, "before"), steps=bool(wanted))

    def page(self, wanted: Filter, size: int, *, before: int | None = None, steps: bool = False) -> dict[str, Any]:
        """Some rows, and where the `older` ones start."""
        found = history.page(self._store, wanted, size, before=before, steps=steps)
        return {"rows": list(map(self._row, found.runs)), "older": found.older}

    def one(self, id: str, query: Mapping[str, str]) -> dict[str, Any]:
        """All that is known of a run, with a page of its steps."""
        run = history.one(self._store, id)
        if not (row := self._row(run))["id"]:
            raise CapabilityError("CHAIN_BROKEN", f"The receipt {id} is damaged.", "Run `cap receipts verify`.")
        ran = run.get("binding", {})
        binding = self._store.bindings.get(ran["digest"]) if ran else None
        kept = ("startedAt", "effects", "isolation", "approval", "assurance", "inputHash", "outputHash", "settledBy")
        return {
            **row,
            **{name: run.get(name) for name in kept},
            "harmless": run.get("harmless", False),
            "locator": ran.get("locator"),
            "toolPage": binding and (binding.id if binding.plan or binding.steps else binding.contract.id),
            "script": binding and tool_guide.script_of(binding),
            "tried": [trial["locator"] for trial in run.get("trials", ())],
            "keepsValues": "input" in run,
            "steps": self._steps(run, _number(query, "from") or 0, only=query.get("only", "")),
        }

    def _row(self, run: dict[str, Any]) -> dict[str, Any]:
        try:
            if "state" not in run:
                Receipt.model_validate(run)
        except ValueError:  # the audit says what is wrong with it
            return {"id": "", "intent": "A damaged receipt", "status": "damaged", "signed": False, "labels": []}
        labels = run.get("labels", {}).items()
        return {
            "id": run["receiptId"],
            "intent": run.get("intent") or run["capability"]["id"],
            "call": _call(run),
            "at": run.get("endedAt", run["startedAt"]),
            **{name: run.get(name) for name in ("sequence", "purpose", "caller", "durationMs")},
            "status": status_of(run),
            "labels": [f"{key}={one}" for key, has in labels for one in ([has] if isinstance(has, str) else has)],
            "error": "error" in run and {name: run["error"].get(name) for name in ("code", "message")},
            "calls": len(run.get("steps", ())),
            "parent": run.get("metadata", {}).get("parent"),
            "signed": None if "state" in run else self._is_signed(run),
        }

    def _is_signed(self, receipt: dict[str, Any]) -> bool:
        with suppress(CapabilityError):  # the audit reports a key that can't be used
            return bool(signed_digest(receipt, Ed25519PublicKey.from_public_bytes(self._store.receipts.key.public)))
        return False

    def _steps(self, run: dict[str, Any], start: int, only: str) -> dict[str, Any]:
        """How many steps there are of each kind, and a page of those of one kind."""
        counts, rows, writes = Counter(all=0, writes=0, failed=0), [], dict[str, bool]()
        only = only if only in counts else "all"
        for step in tree.steps(self._store, run):
            receipt = {} if isinstance(step.receipt, CapabilityError) else step.receipt
            if (digest := receipt.get("binding", {}).get("digest", "")) not in writes:
                writes[digest] = bool(digest and (binding := self._store.bindings.get(digest)) and is_write(binding))
            status = status_of(receipt) if "status" in receipt else None
            # A call with no receipt names no binding, so only a person's settling shows that it is a write.
            is_written = "settledBy" in receipt or (writes[digest] and status != "refused")
            kinds = {"all": True, "writes": is_written, "failed": status not in _NOT_FAILED}
            if kinds[only] and start <= counts[only] < start + _ROWS:
                row = self._row(receipt) if receipt else {"id": "", "status": "missing", "call": str(step.receipt)}
                rows.append(row | {"depth": len(step.lasts) - 1, "earlier": step.is_earlier, "write": kinds["writes"]})
            counts.update(kind for kind, holds in kinds.items() if holds)
        return {"counts": dict(counts), "rows": rows, "only": only, "from": start, "size": _ROWS}


def _call(run: dict[str, Any]) -> str:
    """What ran, by the name that tells a person most. Every script's own call is `run` or `__main__`."""
    id, ran = str(run["capability"]["id"]), run.get("binding", {})
    if id.startswith(f"{SCRIPT}/") and ran.get("source", SCRIPT) == SCRIPT:
        return SCRIPT
    return id if ran.get("locator", "").startswith("scripts:") else str(ran.get("call", id))


def _number(query: Mapping[str, str], name: str) -> int | None:
    if name in query and not re.fullmatch(r"[0-9]{1,15}", query[name]):
        raise CapabilityError("INVALID_INPUT", f"{name} must be a whole number.")
    return int(query[name]) if name in query else None
