"""The fitted model: which tools a need may mean, and how likely it is that none does (docs/ranking.md)."""

import heapq
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import add, mul
from pathlib import Path
from typing import Any, NamedTuple

from capability._model.need import Need
from capability._model.ports import Candidate
from capability._ranking.columns import Column, best_of, column, each, zeros
from capability._ranking.evidence import Comparison, Evidence
from capability._ranking.index_rows import spelling
from capability._ranking.input_fit import Fit, input_fit, keys_of, may_fit
from capability._ranking.intent import ParsedIntent
from capability._ranking.tool_index import Meaning, ToolIndex
from capability._ranking.tool_text import ToolText

_WEIGHED, _WEIGHED_MISFITS, _VALIDATED = 24, 6, 120
_CONTENDERS = 10
_CONVERSATIONAL = 0.43  # of the measure `wordy`: nine words or more
STANDING = (*Evidence._fields, "share", "lead", "focus", "constant")
REGIMES = ("input", "command", "conversation")
NAMED_SCORE = 1.5
WORDS_ALONE = 1.7  # fitted so that scores without the model follow those with it


class Model(NamedTuple):
    """Weights and thresholds, which `python -m benchmarks.tools.fit` writes."""

    rank: list[float]  # for each measure of Evidence
    right: dict[str, list[float]]  # in each regime, for the leader's `standing`: the log-odds that it is meant
    served: list[float]  # the same, that some tool is meant
    thresholds: dict[str, float]


@dataclass(frozen=True, eq=False)
class Match:
    """A shortlisted tool, with its score."""

    tool: Candidate
    text: ToolText
    fit: Fit
    evidence: Evidence
    odds: float  # log-odds against the other tools


class Verdict(NamedTuple):
    """Each tool's share of the likelihood if one is meant, and the chances that the first is, and that any is."""

    shares: list[float]
    right: float
    served: float
    regime: str


class Shortlist:
    """The tools of a catalogue that a need most likely means, best first. Raises NoModel if `by_meaning`."""

    def __init__(self, index: ToolIndex, need: Need, *, by_meaning: bool) -> None:
        self.model, self.request = _model("meaning" if by_meaning else "words"), ParsedIntent(need.intent, need.input)
        lexical = index.lexicon.scores(need.intent)
        keys = keys_of(need.input) if need.has_input else set()
        keyed = _keyed(index, keys)
        if by_meaning:
            scores = each(add, index.estimates(self.request, each(add, lexical, keyed)), lexical)
        else:
            scores = each(lambda words: WORDS_ALONE * words**0.5, lexical)
        named = index.names.get(spelling(need.intent), set())
        for position in named:
            scores[position] = NAMED_SCORE
        fits = _weighed(index, need, each(add, scores, keyed))
        meaning = index.meaning(self.request, fits) if by_meaning else dict.fromkeys(fits, Meaning())
        for at in fits.keys() - named if by_meaning else ():
            scores[at] = meaning[at].overall + lexical[at]
        comparison = Comparison(index, self.request, need.input, keys, [index.texts[at] for at in fits] * by_meaning)
        evidence = {
            at: comparison.evidence(index.texts[at], meaning[at], float(lexical[at]), fit) for at, fit in fits.items()
        }
        odds = {at: sum(map(mul, self.model.rank, evidence[at])) for at in fits}
        order = sorted(fits, key=lambda at: (at not in named, -odds[at]))
        # A score falls from the best one's as the odds do, so that it agrees with the order and keeps its scale.
        top, slope = float(max(scores[at] for at in order)), self.model.thresholds["slope"]
        self.matches: list[Match] = []
        for at in order:
            score = NAMED_SCORE if at in named else top - max(odds[order[0]] - odds[at], 0) / slope
            tool = replace(index.tools[at], score=max(score, 0))
            self.matches.append(Match(tool, index.texts[at], fits[at] or Fit([], []), evidence[at], odds[at]))
        self._index, self._scores, self._weighed = index, scores, fits

    def best(self, limit: int) -> list[Candidate]:
        """The first `limit` tools of the whole catalogue."""
        tools = [match.tool for match in self.matches[:limit]]
        nearest = best_of(self._scores, limit) if limit > len(tools) else []
        for at in [at for at in nearest if at not in self._weighed][: limit - len(tools)]:
            tools.append(replace(self._index.tools[at], score=min(float(self._scores[at]), tools[-1].score)))
        return tools

    def verdict(self, matches: Sequence[Match]) -> Verdict:
        """The chances if only these were on offer, the best first."""
        top = max(match.odds for match in matches)
        weights = [math.exp(match.odds - top) for match in matches]
        shares = [weight / sum(weights) for weight in weights]
        model, measures, kind = self.model, standing(matches[0].evidence, shares), regime(matches[0].evidence)
        heads = model.right[kind], model.served
        right, served = (1 / (1 + math.exp(-sum(map(mul, head, measures)))) for head in heads)
        return Verdict(shares, right, served, kind)


def regime(evidence: Evidence) -> str:
    """How a need is put. Each way has its own weights and threshold, since the same measures deserve unequal trust."""
    return "input" if evidence.has_input else "conversation" if evidence.wordy > _CONVERSATIONAL else "command"


def standing(evidence: Sequence[float], shares: Sequence[float]) -> list[float]:
    """What tells whether the first tool is meant: its own evidence, how far it leads, and a constant."""
    share = min(max(shares[0], 0.01), 0.99)
    focus = sum(one * math.log(one) for one in heapq.nlargest(_CONTENDERS, shares) if one)
    return [*evidence, math.log(share), -math.log(1 - share), focus, 1]


def _keyed(index: ToolIndex, keys: set[str]) -> Column:
    """What each tool gains, on its way to the shortlist, by declaring an input's keys."""
    return column([len(keys & text.keys) / len(keys) / 3 for text in index.texts]) if keys else zeros(len(index.texts))


def _weighed(index: ToolIndex, need: Need, scores: Column) -> dict[int, Fit | None]:
    """The nearest tools that take the input, and a few that don't, since the input may be at fault."""
    if not need.has_input:
        return dict.fromkeys(best_of(scores, _WEIGHED + _WEIGHED_MISFITS))
    order = best_of(scores, len(scores))
    taking: dict[int, Fit | None] = {}
    refusing: dict[int, Fit | None] = {}
    tried = 0
    for at in order:
        contract, is_wanted = index.tools[at].contract, len(refusing) < _WEIGHED_MISFITS
        if is_wanted or may_fit(need.input, contract):
            fit, tried = input_fit(need, contract), tried + 1
            if is_wanted or not fit.faults:
                (refusing if fit.faults else taking)[at] = fit
            if len(taking) == _WEIGHED or tried == _VALIDATED:
                break
    return taking | refusing


@cache
def _model(name: str) -> Model:
    fitted: dict[str, Any] = json.loads(Path(__file__).with_name("tool_odds.json").read_bytes())[name]

    def weights(head: str, measures: Sequence[str] = STANDING) -> list[float]:
        return [fitted[head].get(measure, 0) for measure in measures]

    right = {kind: weights(f"right in {kind}") for kind in REGIMES}
    return Model(weights("rank", Evidence._fields), right, weights("served"), fitted["thresholds"])
