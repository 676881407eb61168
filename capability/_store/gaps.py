"""The needs that nothing met, and how often each came up."""

from typing import Any

from capability._model.binding import Binding
from capability._model.gap import Gap, examples_of, spelling_of
from capability._model.hashing import digest
from capability._store import Store

KIND = "gap"
_STANDING = "gap-standing"  # one for all the spellings of a gap, with the binding that has `met` it since


def keep_gap(store: Store, gap: Gap) -> None:
    """Count a gap under its intent, keeping its newest description unless only the older one has examples."""
    key = _key(gap.intent)
    with store.transaction():
        seen = store.documents.get(KIND, key) or {"count": 0, "firstSeenAt": gap.created_at}
        if examples_of(gap) or "gap" not in seen or not examples_of(Gap.model_validate(seen["gap"])):
            seen["gap"] = gap.document()
        store.documents.put(KIND, key, seen | {"count": seen["count"] + 1, "lastSeenAt": gap.created_at})
        store.documents.put(_STANDING, _shared_key(gap.intent), {})


def note_met(store: Store, intent: str, binding: Binding) -> None:
    """Record what has met a need, if that is a gap. It is asked after most needs, so it reads no list."""
    standing, met = store.documents.get(_STANDING, key := _shared_key(intent)), {"met": binding.id}
    if standing != met and (standing is not None or store.documents.has(KIND, _key(intent))):
        with store.transaction():
            store.bindings.keep(binding)
            store.documents.put(_STANDING, key, met)


def kept_gaps(store: Store) -> list[dict[str, Any]]:
    """Every gap, with `id`, `intent`, `count`, `firstSeenAt`, `lastSeenAt`, `gap` and any `met`; commonest first."""
    spellings: dict[str, list[dict[str, Any]]] = {}
    for seen in store.documents.all(KIND).values():
        spellings.setdefault(spelling_of(seen["gap"]["intent"]), []).append(seen)
    standings = store.documents.all(_STANDING)
    kept = [_joined(records) | standings.get(digest(spelling), {}) for spelling, records in spellings.items()]
    return sorted(kept, key=lambda seen: (seen["count"], seen["lastSeenAt"]), reverse=True)


def forget_gap(store: Store, intent: str) -> None:
    """Stop listing a need that is now met."""
    for key, seen in store.documents.all(KIND).items():
        if spelling_of(seen["gap"]["intent"]) == spelling_of(intent):
            store.documents.delete(KIND, key)
    store.documents.delete(_STANDING, _shared_key(intent))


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


def _shared_key(intent: str) -> str:
    return digest(spelling_of(intent))
