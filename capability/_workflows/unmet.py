"""The unmet needs, in the order in which they are worth filling."""

import re
from typing import Any

from capability._model.gap import spelling_of
from capability._store import Store, proofs
from capability._store.gaps import kept_gaps

_VARIANTS = 3  # with fewer, a number may be part of a name, as in ISO 8601


def ranked(store: Store) -> list[dict[str, Any]]:
    """The kept gaps, most frequent first.

    Needs that differ only in numbers, as in "refund order 17", are one gap, which lists each wording under `alike`.
    One that a tool or a remembered call has met since it last came up names that binding as `met`, and goes last.
    """
    proven = {spelling_of(proof.intent): proof for proof in reversed(proofs.proofs(store))}
    met, patterns = [], dict[str, list[dict[str, Any]]]()
    for gap in kept_gaps(store):
        if (proof := proven.get(spelling := spelling_of(gap["intent"]))) and proof.proven_at > gap["lastSeenAt"]:
            met.append(gap | {"met": f"binding_{proof.binding[:20]}"})
        elif "met" in gap:
            met.append(gap)
        else:
            patterns.setdefault(re.sub(r"\b\d+( \d+)*\b", "0", spelling), []).append(gap)
    unmet = [gap for alike in patterns.values() for gap in ([_joined(alike)] if len(alike) >= _VARIANTS else alike)]
    return sorted(unmet, key=lambda gap: (gap["count"], gap["lastSeenAt"]), reverse=True) + met


def _joined(alike: list[dict[str, Any]]) -> dict[str, Any]:
    return alike[0] | {
        "count": sum(gap["count"] for gap in alike),
        "firstSeenAt": min(gap["firstSeenAt"] for gap in alike),
        "lastSeenAt": max(gap["lastSeenAt"] for gap in alike),
        "alike": [{name: gap[name] for name in ("id", "intent", "count")} for gap in alike],
    }
