"""Choosing without examples: by agreement with the intent, by what a plan returns, and by who else returns it."""

import re
from typing import Any

from capability._model import json_values
from capability._model.need import Need
from capability._model.ports import Candidate
from capability._model.selection import leaders
from capability._plans import tree as trees
from capability._plans.arguments import by_slot
from capability._proof.agreement import agreements, deciding
from capability._proof.expected_answer import answers, described, pattern
from capability._proof.explorer import Explorer, Tried
from capability._proof.findings import Verdict
from capability._proof.scored_plans import BITS_PER_AGREEMENT, AnswerGroup, ScoredPlan, by_answer
from capability._proof.search_space import SearchSpace
from capability._proof.steps import Chain

_WAVES = (16, 40, 80, 120)
_SECONDS = 2.5
_REFUSAL_SECONDS = 0.5
_WEIGHED = 30
_OFFERED = 5.0  # merits, in bits
_CONFIDENT = 9.5  # with its lead
_CERTAIN = 13.5
_CLEAR_LEAD = 1.4
_SECONDED_WITHIN = 5.0


class ByIntent:
    """Gathers what the likeliest plans return for the caller's input, package by package."""

    def __init__(self, need: Need) -> None:
        self._need = need
        self._scored_plans: list[ScoredPlan] = []
        self._top_score: float | None = None

    @property
    def settled(self) -> bool:
        """Whether one answer is so far ahead that another package would hardly change it."""
        found = by_answer(self._scored_plans)
        return self._is_clear(found) and found[0].weight >= _CERTAIN

    def outweighs(self, candidate: Candidate) -> bool:
        """Whether a package matches the intent so much worse that it could not upset a good answer."""
        found = by_answer(self._scored_plans)
        behind = (self._top_score or 0) - candidate.score
        return not self._need.packages and bool(found) and found[0].weight + 20 * behind >= _CERTAIN + 1

    def examine(self, space: SearchSpace) -> str | None:
        """Try one package's likeliest plans. Say why it will not serve, if it won't."""
        need, explorer = self._need, Explorer(space.next_steps(self._need.input), space.starters, None)
        space.show_progress()
        tried: list[Tried] = []
        for size in _WAVES * (3 if need.out else 1):
            tried += explorer.wave(size, _SECONDS * (3 if need.packages else 1))
        score = space.package.candidate.score
        self._top_score = max(score, self._top_score or score)
        handicap = 0 if need.packages else 13 * (self._top_score - score)
        answered = sorted((t for t in tried if t.reply.has_value), key=lambda t: t.cost + self._doubt(t))[:_WEIGHED]
        chains = [t.chain for t in answered]
        agreed, found = agreements(space.package.api, chains), []
        for t, agreement, choosy in zip(answered, agreed, self._choosy(space, chains), strict=True):
            contrived = 1.5 * t.chain.complexity + 1.3 * (len(t.chain.operations) - 1 + t.chain.options)
            if need.out:  # opening a file and saving it are not choices
                contrived = t.chain.complexity - 2 * trees.writes(t.chain.tree)
            merit = BITS_PER_AGREEMENT * agreement - contrived - self._doubt(t) - handicap + self._shown(t)
            merit += 1.5 * choosy
            found.append(ScoredPlan(space.package, t.chain, need.input, agreement, merit, True, t.reply.value))
        self._scored_plans += found
        if any(scored.merit >= _OFFERED for scored in found):
            return None
        return "nothing in it both matches the intent and takes the input"

    def verdict(self) -> Verdict:
        """A winner only if it is both good and clearly ahead."""
        found = by_answer(self._scored_plans)
        lead = min([3.0, *(found[0].weight - group.weight for group in found[1:2])])
        if self._is_clear(found) and found[0].weight + lead >= _CONFIDENT - 2 * bool(self._need.packages):
            others = [package.binding.locator for package in found[0].packages(_SECONDED_WITHIN)[1:]]
            if others:
                return Verdict(found[0].best.finding("consensus", f"{', '.join(others)} gave the same result."))
            return Verdict(found[0].best.finding("ranked", "It matches the intent clearly better than any other."))
        said = "It matches the intent and takes the input, but was not a clear choice."
        return Verdict(rivals=[group.best.finding("ranked", said) for group in found if group.weight >= _OFFERED])

    def _is_clear(self, found: list[AnswerGroup]) -> bool:
        return len(leaders(found, lambda group: group.weight, _CLEAR_LEAD)) == 1

    def _doubt(self, tried: Tried) -> float:
        """Bits against a result for what it looks like."""
        need, value = self._need, tried.reply.value
        if need.out:
            return 0 if trees.writes(tried.chain.tree) else 4 + 4 * (not isinstance(value, str | dict))
        fitting = answers(need.intent, value)
        doubt: float = 6 if fitting is False else -1 if fitting else 0
        if value is None or value in ("", [], {}):
            doubt += 6
        doubt += 5 * any(_echoes(value, argument) for argument in by_slot(need.input).values())
        if isinstance(value, str):
            doubt += 6 * bool(re.match(r"<.* at 0x|[A-Z]\w+\(\w+=", value))  # a repr in all but name
            doubt += sum(-0.7 if holds else 4 for holds in described(need.intent, value))
        elif isinstance(value, list | dict) and not fitting and not json_values.is_tagged(value):
            is_wrapper = isinstance(value, list) and len(value) == 1
            doubt += 1.4 + is_wrapper + 4 * bool(described(need.intent, ""))  # an intent that describes a text
        # A check that was meant for something else refuses everything, so only an acceptance says much.
        return doubt - 2.5 * (value is True and "valid" in deciding(tried.chain).path.lower())

    def _choosy(self, space: SearchSpace, chains: list[Chain]) -> list[bool]:
        """Which plans refuse nonsense of the input's type. If one of those takes the input, it was made for it."""
        args, kwargs = json_values.arguments(self._need.input)
        if (nonsense := {"args": list(map(_nonsense, args)), "kwargs": kwargs})["args"] == args:
            return [False] * len(chains)
        replies = space.tester.each([chain.tree for chain in chains], nonsense, _REFUSAL_SECONDS)
        return [reply.error is not None or (reply.has_value and reply.value is None) for reply in replies]

    def _shown(self, tried: Tried) -> float:
        """Bits for a function whose own doctests call it on arguments that look like the caller's."""
        doc = deciding(tried.chain).doc
        if ">>>" not in doc or len(tried.chain.operations) > 1:
            return 0
        shown = {
            pattern(text) for line in re.findall(r">>> (.*)", doc) for _, text in re.findall(r"(['\"])(.*?)\1", line)
        }
        given = [pattern(value) for value in by_slot(self._need.input).values() if isinstance(value, str)]
        return 1.0 if given and shown.issuperset(given) else 0


def _nonsense(value: Any) -> Any:
    if isinstance(value, str):
        return "q~0 ]z:: {!"
    return value | json_values.binary(b"\xc1q~0 ]z") if json_values.is_tagged(value) and "$bytes" in value else value


def _echoes(value: Any, argument: Any) -> bool:
    """Whether a result is an argument over again: as it is, as text or bytes, or wrapped in a container."""
    if isinstance(value, bool):
        return False
    written, given = json_values.dumps(value), json_values.dumps(argument)
    if written.strip('"') == given.strip('"') or (
        isinstance(argument, str) and value == json_values.plain(argument.encode())
    ):
        return True
    return isinstance(value, list | dict) and len(given) > 8 and given in written
