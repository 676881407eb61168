"""The needs that nothing met, and how often each came up."""

from typing import Any

from capability._model.gap import Gap, examples_of, spelling_of
from capability._model.hashing import digest
from capability._store import Store

KIND = "gap"


def keep_gap(store: Store, gap: Gap) -> None:
    """Count a gap under its intent, keeping its newest description unless only the older one has examples."""
    key = _key(gap.intent)
    with store.transaction():
        seen = store.documents.get(KIND, key) or {"count": 0, "firstSeenAt": gap.created_at}
        if examples_of(gap) or "gap" not in seen or not examples_of(Gap.model_validate(seen["gap"])):
            seen["gap"] = gap.document()
        store.documents.put(KIND, key, seen | {"count": seen["count"] + 1, "lastSeenAt": gap.created_at})


def kept_gaps(store: Store) -> list[dict[str, Any]]:
    """Every unmet need, with `id`, `intent`, `count`, `firstSeenAt`, `lastSeenAt` and `gap`; most frequent first."""
    spellings: dict[str, list[dict[str, Any]]] = {}
    for seen in store.documents.all(KIND).values():
        spellings.setdefault(spelling_of(seen["gap"]["intent"]), []).append(seen)
    kept = [_joined(records) for records in spellings.values()]
    return sorted(kept, key=lambda seen: (seen["count"], seen["lastSeenAt"]), reverse=True)


def forget_gap(store: Store, intent: str) -> None:
    """Stop listing a need that is now met."""
    for key, seen in store.documents.all(KIND).items():
        if spelling_of(seen["gap"]["intent"]) == spelling_of(intent):
            store.documents.delete(KIND, key)


def _joined(records: list[dict[str, Any]]) -> dict[str, Any]:
    """The spellings of one need as one gap: the newest that has examples, else the newest."""
    newest = max(records, key=lambda seen: seen["lastSeenAt"])["gap"]
    gap = max(records, key=lambda one: (bool(examples_of(Gap.model_validate(one["gap"]))), one["lastSeenAt"]))["gap"]
    return {
        "id": newest["id"],
        "intent": gap["intent"],
        "count": sum(seen["count"] for seen in records),
        "firstSeenAt": min(seen["firstSeenAt"] for seen in records),
        "lastSeenAt": max(seen["lastSeenAt"] for seen in records),
        "gap": gap | {"id": newest["id"]},
    }


def _key(intent: str) -> str:
    return digest(" ".join(intent.lower().split()))
