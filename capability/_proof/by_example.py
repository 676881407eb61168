"""Proof by example: the plans that give every expected output, and whether that can be luck."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from capability._model import json_values
from capability._model.need import Example, Need
from capability._model.ports import Candidate, Runner
from capability._model.selection import leaders
from capability._model.shapes import json_type
from capability._proof.agreement import agreements
from capability._proof.explorer import Explorer, Tried
from capability._proof.findings import BoundPackage, Verdict
from capability._proof.operations import last_name
from capability._proof.scored_plans import BITS_PER_AGREEMENT, ScoredPlan, by_answer
from capability._proof.search_space import SearchSpace
from capability._proof.trial_protocol import PlanTester
from capability._ranking import words
from capability._run.trials import failed_example

_CONVINCING_BITS = 16
_CREDIBLE = 7.0  # evidence plus merit; two booleans reach it only with a plain call that is about the intent
_CLEAR_LEAD = 1.2
_OUTCLASSED = 0.15
_CHECK_SECONDS = 4.0
_WEIGHED = 40
_CONFIRMED = 3


def evidence(examples: Sequence[Example]) -> float:
    """About how many bits of luck an unrelated function would need to give these outputs."""
    outputs = {json_values.dumps(example.output): _bits(example) for example in examples}
    return sum(outputs.values()) + 0.5 * (len(examples) - len(outputs))


def _bits(example: Example) -> float:
    args, kwargs = json_values.arguments(example.input)
    given = [*args, *kwargs.values()]
    if any(json_values.same(example.output, value) for value in given):
        return 1
    if isinstance(example.output, str) and any(example.output in v for v in given if isinstance(v, str)):
        return min(_information(example.output), 5)  # many functions cut a piece out of their input
    return _information(example.output)


def _information(value: Any) -> float:
    if isinstance(value, bool) or not value:
        return 1
    if isinstance(value, int):
        return 1.5 + value.bit_length()
    if isinstance(value, float | Decimal):
        return 3 * len(str(value).strip("0."))
    if isinstance(value, str):
        return 2 + 2.5 * len(value)
    return 2 + sum(map(_information, value.values() if isinstance(value, dict) else value))


class ByExample:
    """Gathers fitting plans, package by package."""

    def __init__(self, need: Need) -> None:
        self._need = need
        self._evidence = evidence(need.examples)
        self._is_convincing = self._evidence >= _CONVINCING_BITS  # whatever fits is the operation, however it is named
        # The example that the fewest wrong plans will fit leads, and a yes says more than a no.
        self._probe, *self._others = sorted(need.examples, key=lambda e: (-min(_bits(e), 40), e.output is not True))
        self._scored_plans: list[ScoredPlan] = []

    @property
    def settled(self) -> bool:
        """Whether one answer is proven beyond what another package could change."""
        leading = self._leading()
        if len(leading) != 1 or (best := leading[0]).error:
            return False
        if self._is_convincing:
            return best.chain.complexity <= 2 or best.merit >= 3
        group = by_answer([scored for scored in self._scored_plans if not scored.error])[0]
        return len(group.packages()) > 1 or self._evidence + group.weight >= _CREDIBLE + 4

    def may_yield_to(self, waiting: Sequence[Candidate]) -> bool:
        """Whether the examples are weak, and a package that matches the intent better has not had its turn."""
        best = max((fit.package.candidate.score for fit in self._scored_plans), default=math.inf)
        return not self._is_convincing and any(other.score > best + 0.05 for other in waiting)

    def outweighs(self, candidate: Candidate) -> bool:
        """Whether something fits already, from a package that matches the intent much better than this one."""
        scores = (fit.package.candidate.score for fit in self._scored_plans if not fit.error)
        return not self._need.packages and any(score - candidate.score > _OUTCLASSED for score in scores)

    def examine(self, space: SearchSpace) -> str | None:
        """Search one package. Say why it will not serve, if it won't."""
        explorer = Explorer(space.next_steps(self._probe.input), space.starters, self._probe)
        tester, fits = space.tester, list[ScoredPlan]()
        trials, seconds = space.budget(spare=bool(self._scored_plans))
        size = 24
        while explorer.is_open and tester.trials < trials and tester.seconds < seconds and not tester.is_late:
            space.show_progress()
            matches = list(filter(explorer.fits, explorer.wave(size, seconds)))
            fits += self._weighed(space.package, tester, self._on_the_others(tester, explorer, matches))
            size = min(2 * size, 400)
            if credible := [fit for fit in fits if self._is_credible(fit) and not fit.error]:
                # Look a little further, for a simpler plan or a rival.
                sure = self._is_convincing and max(fit.merit for fit in credible) >= 3
                trials = min(trials, tester.trials + (100 if sure else 700))
                seconds = min(seconds, tester.seconds + (0.5 if sure else 2))
                size = min(size, 120 if sure else 400)
        credible = sorted(filter(self._is_credible, fits), key=lambda fit: -fit.merit)
        confirmed = self._confirmed(space.runner, credible)
        # The caller chose a named package, so its failure is the answer. Any other is just a package that won't do.
        if confirmed and not self._need.packages and all(fit.error for fit in confirmed):
            call = confirmed[0].finding("examples", "").binding.call
            return f"{call} fits the examples, but fails on the input"
        self._scored_plans += confirmed
        if confirmed:
            return None
        if fits:
            call = max(fits, key=lambda fit: fit.merit).finding("examples", "").binding.call
            if credible:
                return f"{call} fitted the examples once, but not again in a clean worker"
            return f"{call} fits the examples, but they are so weak that this may be luck"
        return f"none of {tester.trials} trial calls gave the expected outputs"

    def verdict(self) -> Verdict:
        """The best plan, unless another that is nearly as good answers differently."""
        count = len(self._need.examples)
        said = f"It gave the expected output for {count} example{'s' * (count != 1)}, and again in a clean worker."
        findings = [scored.finding("examples", said) for scored in self._leading()]
        return Verdict(winner=findings[0]) if len(findings) == 1 else Verdict(rivals=findings)

    def _leading(self) -> list[ScoredPlan]:
        answering = by_answer([scored for scored in self._scored_plans if not scored.error])
        if not answering:  # the input itself is at fault, and the failure will say how
            return sorted(self._scored_plans, key=lambda scored: -scored.merit)[:1]
        return [group.best for group in leaders(answering, lambda group: group.weight, _CLEAR_LEAD)]

    def _is_credible(self, fit: ScoredPlan) -> bool:
        if symbol := self._need.symbol:
            wanted = words(symbol.replace(":", ".").rpartition(".")[2])
            return any(words(last_name(operation)) == wanted for operation in fit.chain.operations)
        return self._evidence + fit.merit >= _CREDIBLE

    def _on_the_others(self, tester: PlanTester, explorer: Explorer, matches: list[Tried]) -> list[Tried]:
        for example in self._others:
            replies = tester.each([tried.chain.tree for tried in matches], example.input, _CHECK_SECONDS)
            kept = []
            for tried, reply in zip(matches, replies, strict=True):
                if reply.has_value and json_values.same(reply.value, example.output):
                    kept.append(tried)
                else:
                    explorer.refine(tried)
            matches = kept
        return matches

    def _weighed(self, package: BoundPackage, tester: PlanTester, fits: list[Tried]) -> list[ScoredPlan]:
        need, chains = self._need, [fit.chain for fit in fits[:_WEIGHED]]
        replies = tester.each([chain.tree for chain in chains], need.input, _CHECK_SECONDS) if need.has_input else []
        kinds = {json_type(example.output).replace("integer", "number") for example in need.examples}
        found = []
        for position, (chain, agreement) in enumerate(zip(chains, agreements(package.api, chains), strict=True)):
            merit = BITS_PER_AGREEMENT * agreement - chain.complexity
            scored = ScoredPlan(package, chain, self._probe.input, agreement, merit)
            if replies and (reply := replies[position]).has_value:
                strange = json_type(reply.value).replace("integer", "number") not in kinds
                scored = replace(scored, merit=merit - 2 * strange, ran=True, output=reply.value)
            elif replies and replies[position].error:
                scored = replace(scored, error=replies[position].error)
            found.append(scored)
        return found

    def _confirmed(self, runner: Runner, fits: list[ScoredPlan]) -> list[ScoredPlan]:
        """Run the best of each group as a real call runs, dropping any that only worked among other trials."""
        kept: list[ScoredPlan] = []
        groups = [group.members for group in by_answer([fit for fit in fits if not fit.error])[: _CONFIRMED + 2]]
        for members in groups or [fits]:
            members.sort(key=lambda fit: fit.chain.complexity - fit.merit)
            for position, fit in enumerate(members[:_CONFIRMED]):
                if failed_example(runner, fit.finding("examples", "").binding, self._need) is None:
                    kept += members[position:]
                    break
        return kept
