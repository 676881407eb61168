"""Which of the ranked packages are worth fetching for a need, if any package can meet it at all."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from capability._model import limits
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._ranking import Ranker, terms
from capability._ranking.conversions import direction

_WEAKEST = 0.5
_WEAKEST_WITH_EXAMPLES = 0.38  # examples will expose a wrong package, so a faint match is worth a try
_BEHIND = 0.5
_MENTIONED = 3.0
_PYTHON_FIRST = 0.25
_FOREIGN = 0.04
_UNRANKED = 15_001

_ASKING = r"^(?:(?:please|can you|could you|i (?:want|need|would like) to)\s+)*"
_BEYOND_REACH = {
    "it takes live data, which a package in a sandbox can't reach": (
        r"\b(?:right now|at the moment|currently|tonight|real[- ]?time|up[- ]to[- ]date)\b"
        r"|\b(?:today|tomorrow|yesterday|this (?:week|month|morning))'s\b(?! date)"
        r"|\b(?:current|latest|live|recent)\s+(?:\w+\s+){0,2}"
        r"(?:price|rate|weather|temperature|news|headline|score|quote|status|balance|traffic|condition)s?\b"
        r"|\bweather (?:forecast|in|for|at)\b|\b(?:stock|share) price (?:of|for)\b"
        r"|\b(?:on|search) the (?:web|internet)\b"
    ),
    "it takes private data, which no public package has": (
        r"\b(?:in|from|of|on) (?:our|my|the company's) (?:\w+ ){0,2}"
        r"(?:system|database|crm|account|inbox|mailbox|calendar|records|warehouse|workspace|server|company|team)s?\b"
        r"|\b(?:our|my) (?:\w+ )?(?:customer|employee|order|invoice|ticket|subscriber|colleague|meeting|inbox)s?\b"
    ),
    "it asks for an action in the world, which a package in a sandbox can't take": (
        _ASKING + r"(?:send|book|reserve|buy|purchase|pay|refund|notify|tweet|deploy|upload|download|publish|subscribe"
        r"|unsubscribe|cancel|invite|(?:order|e-?mail|text|message|call|post|charge) (?:me|us|an?|the|this|my|our)"
        r"(?! (?:list|array|items|values|numbers|keys|words|function)))\b"
    ),
}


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
    intent = " ".join(need.intent.lower().replace("’", "'").split())
    # Examples that a close match reproduces show that it needs nothing from outside, whatever the wording suggests.
    for reason, pattern in _BEYOND_REACH.items():
        if re.search(pattern, intent) and not (need.call or need.symbol or (need.examples and ranked[0].score >= 0.9)):
            return [], reason
    weakest = _WEAKEST_WITH_EXAMPLES if need.examples or need.call or need.symbol else _WEAKEST
    if not (near := [candidate for candidate in ranked if candidate.score >= weakest]):
        return [], "it matches the intent too weakly"
    scores = [_promise(ranker, need.intent, c) - _FOREIGN * (c.source in foreign) for c in near]
    order = sorted((replace(c, score=score) for c, score in zip(near, scores, strict=True)), key=lambda c: -c.score)
    # Ecosystems repeat each other, so the slower one gets only some of the places.
    lean = 0 if re.search(r"\b(?:javascript|typescript|node\.?js|npm)\b", intent) else _PYTHON_FIRST
    crowding = [c.id for c in order if c.source in foreign][1 + (order[0].source in foreign) + (not lean) :]
    order.sort(key=lambda candidate: candidate.id in crowding)
    chosen = order[: limits.SHORTLIST_PACKAGES]
    if all(candidate.id != near[0].id for candidate in chosen):
        chosen[-1] = next(candidate for candidate in order if candidate.id == near[0].id)
    chosen = [c for c in chosen if c.score >= chosen[0].score - _BEHIND or c.id == near[0].id]
    # Python goes first unless it is clearly the worse match: it is faster, and the answer then doesn't depend on Node.
    return sorted(chosen, key=lambda candidate: lean * (candidate.source in foreign) - candidate.score), None


def _promise(ranker: Ranker, intent: str, candidate: Candidate) -> float:
    """One phrase can match by accident. A package is likelier if several do, and if it is broad and much used."""
    phrases = candidate.phrases or (candidate.description,)
    matches = sorted(zip(ranker.similarity(intent, phrases), phrases, strict=True), reverse=True)
    best, asked = matches[0][0], set(terms(intent))
    covered = len(asked.intersection(terms(" ".join([candidate.name, *phrases])))) / (len(asked) or 1)
    use = math.log(_UNRANKED / min(candidate.popularity or _UNRANKED, _UNRANKED))
    way = max(direction(intent, phrase) for near, phrase in matches if near > best - 0.1)
    meaning = 0.4 * candidate.score + 0.3 * best + 0.35 * fmean(near for near, _ in matches[:3])
    on_topic = min(max((best - 0.25) / 0.25, 0), 1)  # fame is no reason to try a package that is about something else
    return meaning + 0.18 * covered + on_topic * (0.02 * use + 0.04 * math.log(len(phrases))) + 0.1 * way
