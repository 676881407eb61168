"""The needs that nothing met, and how often each came up."""

from typing import Any

from capability._model.gap import Gap, examples_of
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
    kept = [
        {"id": seen["gap"]["id"], "intent": seen["gap"]["intent"], **seen}
        for seen in store.documents.all(KIND).values()
    ]
    return sorted(kept, key=lambda seen: (seen["count"], seen["lastSeenAt"]), reverse=True)


def forget_gap(store: Store, intent: str) -> None:
    """Stop listing a need that is now met."""
    store.documents.delete(KIND, _key(intent))


def _key(intent: str) -> str:
    return digest(" ".join(intent.lower().split()))
