"""Whether a need clearly means one prepared tool, might mean several, or means none (docs/ranking.md)."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from capability._model import json_values, limits
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._model.selection import leaders
from capability._ranking import Ranker
from capability._ranking.action import Action
from capability._ranking.index_rows import description
from capability._ranking.input_fit import Fit, input_fit
from capability._ranking.intent import ParsedIntent
from capability._ranking.text import first_sentence
from capability._ranking.tool_odds import Evidence, weigh

_UNRELATED_SCORE = 0.25
_WEIGHED = 6  # of the tools that take the input, and as many of those that don't

# In log-odds
_PLAUSIBLE = -0.5
_SURE = 0.2
_NEAR_TIE = 1.0
_GOOD = 3.0
_REACH = 2.5
_FIT_PER_KEY = 0.5
_IGNORED_KEY = -2.0
_DEPRECATED = -1.0

# How exactly the intent spells out a tool: its id, its name as typed, or its name or summary in words
_BY_ID, _BY_NAME, _IN_WORDS = 3, 2, 1
_RETIRED = re.compile(r"(?i)(?:^|[.(\[] ?|\b(?:as|is) )deprecated\b")
_WEAK = "it does not match the intent closely enough"


@dataclass(frozen=True)
class Choice:
    """`best` is a commitment. Without one, `rivals` are plausible, or `misfit` is meant but can't take the input."""

    best: Candidate | None = None
    rivals: list[Candidate] = field(default_factory=list)
    rejected: list[tuple[Candidate, str]] = field(default_factory=list)
    misfit: tuple[Candidate, list[str]] | None = None


@dataclass(frozen=True, eq=False)
class _Match:
    tool: Candidate
    odds: float
    plausible: bool
    sure: bool  # it would be chosen if it had no rival
    good: bool  # enough for its provider's priority to count, however well the others match
    exact: int
    fit: Fit


def choose(ranker: Ranker, need: Need, ranked: Sequence[Candidate]) -> Choice:
    """Decide among scored tools, best first. Every tool that is neither chosen nor a rival gets a reason."""
    request = ParsedIntent(need.intent, need.input)
    matches: list[_Match] = []
    reasons: dict[int, str] = {}
    for position, tool in enumerate(ranked):
        exact, action = _exactness(need, request, tool), Action(tool)
        if not exact and (reason := _WEAK if tool.score < _UNRELATED_SCORE else action.conflict(request)):
            reasons[position] = reason
            continue
        fit = input_fit(need, tool.contract)
        peers = [other for other in matches if other.tool.priority <= tool.priority]
        if exact or sum(bool(other.fit.faults) == bool(fit.faults) for other in peers) < _WEIGHED:
            matches.append(match := _match(ranker, request, tool, action, exact, fit))
            if match.plausible:
                reasons[position] = "the input does not fit" if fit.faults else "another tool matches better"
    choice = _decide(need, sorted(matches, key=lambda match: (-match.exact, -match.odds)))
    kept = {id(tool) for tool in (choice.best, *choice.rivals)}
    rejected = [(tool, reasons.get(at, _WEAK)) for at, tool in enumerate(ranked) if id(tool) not in kept]
    return replace(choice, rejected=rejected)


def _match(ranker: Ranker, request: ParsedIntent, tool: Candidate, action: Action, exact: int, fit: Fit) -> _Match:
    evidence = weigh(ranker, request, tool, action)
    odds = evidence.odds(request) + _FIT_PER_KEY * min(len(fit.known), 3) + _IGNORED_KEY * bool(fit.ignored)
    odds += _DEPRECATED * (tool.deprecated or bool(_RETIRED.search(description(tool))))
    if exact:
        plausible, sure, odds = True, True, max(odds, _GOOD)
    else:
        plausible, sure = _verdict(request, evidence, odds, takes_input=bool(fit.known) and not fit.ignored)
    if _is_general(tool):
        plausible = sure = sure and bool(exact or evidence.whole > 0.6) and not (fit.faults or fit.ignored)
    good = sure and (bool(exact) or request.opens(action.summary))
    return _Match(tool, odds if plausible else min(odds, _PLAUSIBLE), plausible, sure, good, exact, fit)


def _decide(need: Need, matches: list[_Match]) -> Choice:
    usable = [match for match in matches if not match.fit.faults]
    if need.has_input and any(match.sure and match.tool.executable for match in usable):
        usable = [match for match in usable if match.tool.executable]
    if any(match.odds >= _GOOD and match.sure and not match.fit.ignored for match in usable):
        usable = [match for match in usable if not match.fit.ignored or match.exact >= _BY_NAME]
    meant = next((match for match in matches if match.fit.faults and match.sure), None)
    if meant and not any(_stands_in(match, meant) for match in usable):
        # Any other form of input is a function's arguments, which a library may take.
        by_name = json_values.arguments(need.input)[1] is need.input
        return Choice(misfit=(meant.tool, meant.fit.faults)) if by_name else Choice()
    contenders = _by_priority(usable) if usable else []
    plausible = [match for match in contenders if match.plausible]
    if not plausible:
        return Choice()
    first = plausible[0]
    if first.sure and _stands_out(first, [match for match in contenders if match is not first]):
        return Choice(first.tool)
    close = [match.tool for match in plausible if match.exact or match.odds >= first.odds - _REACH]
    return Choice(rivals=close[: limits.OFFERED_CANDIDATES])


def _stands_out(first: _Match, others: list[_Match]) -> bool:
    if first.exact:
        return all(other.exact < first.exact for other in others)
    if any(other.odds >= _GOOD for other in leaders([first, *others], lambda match: match.odds, _NEAR_TIE)[1:]):
        return False
    # The odds against every alternative at once, one of which is that no tool is meant.
    return first.odds - math.log(1 + sum(math.exp(other.odds) for other in others)) >= _SURE


def _stands_in(other: _Match, meant: _Match) -> bool:
    """Whether a tool that takes the input matches well enough to be used in place of one that doesn't."""
    return (
        other.exact >= meant.exact if meant.exact >= _BY_NAME else other.sure and other.odds >= min(meant.odds, _GOOD)
    )


def _by_priority(matches: list[_Match]) -> list[_Match]:
    """Leave the decision to the first provider with a match about as good as the best."""
    first = matches[0]
    if not first.sure:
        return matches
    matches = [match for match in matches if first.exact < _BY_NAME or match.exact == first.exact]
    bar = max(first.odds - _REACH, min(first.odds - _NEAR_TIE, _GOOD))
    good = [match for match in matches if match.good or (match.sure and match.odds >= bar)]
    priority = min(match.tool.priority for match in good)
    if priority < first.tool.priority:
        return [match for match in good if match.tool.priority == priority]
    return [match for match in matches if match.tool.priority <= priority]


def _verdict(request: ParsedIntent, evidence: Evidence, odds: float, *, takes_input: bool) -> tuple[bool, bool]:
    """Whether a tool is plausible, and whether it is sure. A command must have its verb and its object honoured."""
    if not request.is_command:
        return odds >= _PLAUSIBLE, odds >= _SURE
    # With words left over on both sides, "send a Slack message" may not be `send_email`.
    accounted = evidence.named > 0.7 or evidence.whole >= (0.3 if takes_input else 0.45)
    # A verb such as "translate" says more than "get" does.
    own_verb = evidence.verb == 1 and request.verb in request.topics
    plausible = odds >= _PLAUSIBLE and evidence.verb >= 0.3 and (evidence.subject >= 0.3 or own_verb)
    honoured = evidence.verb >= (0.5 if takes_input else 0.6) and evidence.subject >= 0.5
    return plausible, plausible and odds >= _SURE and honoured and accounted


def _exactness(need: Need, request: ParsedIntent, tool: Candidate) -> int:
    typed = need.intent.strip().lower()
    if " " not in typed and typed in (tool.id.lower(), tool.name.lower()):
        return _BY_ID if typed == tool.id.lower() and "/" in typed else _BY_NAME
    titles = (tool.name, tool.id.rpartition("/")[2], first_sentence(description(tool)))
    return _IN_WORDS if any(map(request.says, titles)) or (tool.contract and request.says(tool.contract.name)) else 0


def _is_general(tool: Candidate) -> bool:
    """Whether a tool is pure and ahead of every provider, as built-ins are: it must not get in a library's way."""
    return tool.priority <= 0 and tool.contract is not None and not tool.contract.effects and tool.executable
