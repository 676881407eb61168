"""Which of the ranked packages are worth fetching for a need, if any package can meet it at all."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from capability._model import limits
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._proof import odds
from capability._proof.odds import Signs
from capability._proof.outside import outwardness
from capability._ranking import Ranker, terms
from capability._ranking.conversions import direction

WEIGHED = 40  # of the ranker's best packages

_MENTIONED = 3.0
_PYTHON_FIRST = 0.25
_UNRANKED = 15_001


def mentioned(need: Need, known: Iterable[Candidate]) -> list[Candidate]:
    """The packages whose names begin a dotted name in the caller's call or symbol."""
    written = set(re.findall(r"(?<![\w.])[A-Za-z_][\w.]*(?=\.)", need.call or need.symbol or ""))
    names = {
        name.rsplit(".", cut)[0].lower() for name in written for cut in range(name.count(".") + 1) if len(name) > 1
    }
    found = [candidate for candidate in known if candidate.name.lower().replace("-", "_") in names] if names else []
    found.sort(key=lambda candidate: not candidate.popularity)  # a call may use the standard library on the side
    return [replace(candidate, score=_MENTIONED) for candidate in found]


def shortlist(
    ranker: Ranker, need: Need, ranked: Sequence[Candidate], foreign: Collection[str] = ()
) -> tuple[list[Candidate], str | None]:
    """The packages to examine, best first; or none, and why. `foreign` sources need another runtime than Python."""
    if not ranked:
        return [], None
    signs = package_signs(ranker, need.intent, ranked)
    if not (need.call or need.symbol):
        # Examples will expose a wrong package, so with them a faint chance is worth a try.
        least = odds.fitted()["thresholds"]["near_with_examples" if need.examples else "near"]
        if odds.score("near", nearness_signs(ranker, need.intent, signs)) < least:
            return [], "it is too far from the intent, which may need live or private data, or an action in the world"
    scores = (odds.score("packages", one) for one in signs)
    order = sorted((replace(c, score=score) for c, score in zip(ranked, scores, strict=True)), key=lambda c: -c.score)
    order = [
        c for c in order if order[0].score - c.score <= odds.fitted()["thresholds"]["behind"] or c.id == ranked[0].id
    ]
    # Ecosystems repeat each other, so the slower one gets only some of the places.
    lean = 0 if re.search(r"(?i)\b(?:javascript|typescript|node\.?js|npm)\b", need.intent) else _PYTHON_FIRST
    crowding = [c.id for c in order if c.source in foreign][1 + (order[0].source in foreign) + (not lean) :]
    order.sort(key=lambda candidate: candidate.id in crowding)
    chosen = order[: limits.SHORTLIST_PACKAGES]
    if all(candidate.id != ranked[0].id for candidate in chosen):
        chosen[-1] = next(candidate for candidate in order if candidate.id == ranked[0].id)
    # Python goes first unless it is clearly the worse match: it is faster, and the answer then doesn't depend on Node.
    return sorted(chosen, key=lambda candidate: lean * (candidate.source in foreign) - candidate.score), None


def package_signs(ranker: Ranker, intent: str, ranked: Sequence[Candidate]) -> list[Signs]:
    """One phrase can match by accident. A package is likelier if several do, and if it is broad and much used."""
    found: list[Signs] = []
    asked = set(terms(intent))
    for candidate in ranked:
        phrases = candidate.phrases or (candidate.description,)
        # The model hardly tells "X to Y" from "Y to X".
        along = [phrase for phrase in phrases if direction(intent, phrase) >= 0] or [candidate.name]
        matches, apt = (sorted(near(intent, along), reverse=True) for near in (ranker.similarity, ranker.aptness))
        best = matches[0]
        on_topic = min(max((best - 0.25) / 0.25, 0), 1)  # fame is no reason to try a package about something else
        found.append({
            "ranked": candidate.score,
            "best": best,
            "several": fmean(matches[:3]),
            "apt": fmean(apt[:3]),
            "covered": len(asked.intersection(terms(" ".join([candidate.name, *along])))) / (len(asked) or 1),
            "used": on_topic * math.log(_UNRANKED / min(candidate.popularity or _UNRANKED, _UNRANKED)) / 10,
            "standard": on_topic * (candidate.source == "python"),
            "broad": on_topic * math.log(len(phrases)) / 3,
        })  # fmt: skip
    return found


def nearness_signs(ranker: Ranker, intent: str, packages: Sequence[Signs]) -> Signs:
    """What tells whether any package at all can meet an intent."""
    best = {name: max(signs[name] for signs in packages) for name in ("ranked", "best", "several", "covered")}
    return {"any": 1, "outward": -outwardness(ranker, intent), **best}
