"""The plans of one package that are worth weighing. Costs and budgets order this work, and decide nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capability import _plans
from capability._model import json_values
from capability._model.need import Example, Need
from capability._model.ports import Operation
from capability._plans import tree as trees
from capability._plans.arguments import by_slot
from capability._proof import variants
from capability._proof.arguments import Arranger, given
from capability._proof.expected_answer import answers
from capability._proof.explorer import Explorer, Tried
from capability._proof.findings import BoundPackage
from capability._proof.named_calls import direct
from capability._proof.next_steps import rank_cost
from capability._proof.search_space import SearchSpace
from capability._proof.steps import Chain, Step
from capability._proof.trial_protocol import TrialReply
from capability._proof.tried_plans import TriedPlan, agree

_WAVES = (16, 40, 80, 120)
_ANSWERING_SECONDS = 2.5
_CHECK_SECONDS = 4.0
_VARIANT_SECONDS = 1.0
_KEPT = 24
_READ = 12
_TELLING_CHARS = 8
_OTHER_READINGS = 30


def own_chars(example: Example) -> int:
    """How much of an example's output is news: none of a truth value, and little of a piece cut from the input."""
    written = json_values.dumps(example.output).strip('"')
    if isinstance(example.output, bool) or not example.output:
        return 0
    return min(len(written), 2) if written in json_values.dumps(example.input) else len(written)


def news(examples: Sequence[Example]) -> int:
    """How many characters a plan must get right to fit them all."""
    return sum({json_values.dumps(one.output): own_chars(one) for one in examples}.values())


def are_telling(examples: Sequence[Example]) -> bool:
    """Whether outputs are long enough that, once a plan gives them, a better one is not worth much more search."""
    return news(examples) >= _TELLING_CHARS


def fitting(space: SearchSpace, trials: int, seconds: float) -> list[TriedPlan]:
    """The plans that give every example's output."""
    need, tester = space.need, space.tester
    # The example that the fewest wrong plans will fit leads, and a yes says more than a no.
    probe, *others = sorted(need.examples, key=lambda one: (-min(own_chars(one), 16), one.output is not True))
    explorer = Explorer(space.next_steps(probe.input), space.starters, probe)
    further, longer = (100, 0.5) if are_telling(need.examples) else (700, 2)
    fits: list[Tried] = []
    size = 24
    while explorer.is_open and not tester.has_used(trials, seconds) and not tester.is_late:
        space.show_progress()
        wave = explorer.wave(min(size, trials - tester.trials + 20), seconds, longer if fits else math.inf)
        matches = list(filter(explorer.fits, wave))
        kept = _giving(space, matches, others)
        for tried in matches:
            if not any(tried is one for one in kept):
                explorer.refine(tried)
        if kept and not fits:  # look a little further, for a simpler plan or a rival
            trials, seconds = tester.trials + further, tester.seconds + longer
        fits += kept
        size = min(2 * size, 400)
    fits = sorted(fits, key=lambda tried: tried.cost)[:_KEPT]
    if not need.has_input:
        restyled = _replies(space, fits, variants.restyled(need.examples[0].input))
        plans = [TriedPlan(space.package, t.chain, t.cost, restyled=r) for t, r in zip(fits, restyled, strict=True)]
    else:
        plans = _examined(space, _on_the_input(space, fits))
    for example in need.examples:
        plans = _checked_for_paths(space, plans, example.input, [TrialReply(value=example.output)] * len(plans))
    return plans


def answering(space: SearchSpace) -> list[TriedPlan]:
    """The likeliest plans that take the caller's input."""
    need = space.need
    explorer = Explorer(space.next_steps(need.input), space.starters, None)
    space.show_progress()
    tried: list[Tried] = []
    for size in _WAVES * (3 if need.out else 1):
        tried += explorer.wave(size, _ANSWERING_SECONDS * (3 if need.packages else 1))

    def place(one: Tried) -> float:
        if need.out:
            return one.cost + 6 * (not trees.writes(one.chain.tree))
        return one.cost + 6 * (answers(need.intent, one.reply.value) is False or one.reply.value in (None, "", [], {}))

    plans = _examined(space, sorted((one for one in tried if one.reply.has_value), key=place)[:_KEPT])
    garbled, nudged = (_replies(space, plans, vary(need.input)) for vary in (variants.garbled, variants.nudged))
    return [replace(plan, garbled=g, nudged=n) for plan, g, n in zip(plans, garbled, nudged, strict=True)]


def read(need: Need, package: BoundPackage, among: Sequence[Operation] = ()) -> list[TriedPlan]:
    """The plain calls of the best-ranked functions, or of some. Nothing runs."""
    dialect, arguments = _plans.dialect(package.language), sample_arguments(need)
    values = [given(slot, value) for slot, value in (arguments or {}).items()]
    operations = among or [
        operation
        for operation in package.api.of_kind("function", "static", "script")[: 10 * _READ]
        if arguments is None or Arranger(dialect, operation).obvious(values)
    ]
    steps = (Step(direct(dialect, one, package.api.operations, arguments), one) for one in operations[:_READ])
    return [TriedPlan(package, Chain((), (step,)), rank_cost(place)) for place, step in enumerate(steps)]


def sample_arguments(need: Need) -> dict[trees.Slot, Any] | None:
    """The arguments of the input, or else of an example."""
    if need.has_input or need.examples:
        return by_slot(need.input if need.has_input else need.examples[0].input)
    return None


def _giving(space: SearchSpace, tried: list[Tried], examples: Sequence[Example]) -> list[Tried]:
    for example in examples:
        replies = space.tester.each([one.chain.tree for one in tried], example.input, _CHECK_SECONDS)
        expected = TrialReply(value=example.output)
        tried = [one for one, reply in zip(tried, replies, strict=True) if agree(reply, expected)]
    return tried


def _on_the_input(space: SearchSpace, tried: list[Tried]) -> list[Tried]:
    replies = space.tester.each([one.chain.tree for one in tried], space.need.input, _CHECK_SECONDS)
    return [one._replace(reply=reply) for one, reply in zip(tried, replies, strict=True)]


def _replies(space: SearchSpace, plans: Sequence[Tried | TriedPlan], inputs: list[Any]) -> list[tuple[TrialReply, ...]]:
    """For each plan, its reply to each input."""
    columns = [space.tester.each([plan.chain.tree for plan in plans], input, _VARIANT_SECONDS) for input in inputs]
    return list(zip(*columns, strict=True)) if columns else [()] * len(plans)


def _examined(space: SearchSpace, tried: list[Tried]) -> list[TriedPlan]:
    """Plans with their replies to the input, and with what its variants show that they take for granted."""
    need = space.need
    plans = [TriedPlan(space.package, one.chain, one.cost, one.reply) for one in tried]
    if not any(variants.reordered(example.input) for example in need.examples):  # or an example settles the order
        for at, replies in enumerate(_replies(space, plans, variants.reordered(need.input))):
            if replies and replies[0].has_value and not agree(tried[at].reply, replies[0]) and agree(*replies[1:]):
                plans[at] = replace(plans[at], guesses_order=True)
                if sum(plan.guesses_order for plan in plans) == 1:
                    plans += _other_reading(space, tried[at], replies[0])
    return _checked_for_paths(space, plans, need.input, [plan.reply for plan in plans])


def _other_reading(space: SearchSpace, tried: Tried, swapped: TrialReply) -> list[TriedPlan]:
    """The same plan with the option that reads the two numbers the other way round, if it has one."""
    steps = sorted(space.next_steps(space.need.input).options(tried.chain), key=lambda step: step[0])
    tuned = [tried._replace(chain=chain) for _, chain in steps[:_OTHER_READINGS] if isinstance(chain, Chain)]
    other = [one for one in _on_the_input(space, tuned) if agree(one.reply, swapped)]
    other.sort(key=lambda one: trees.const(True) not in trees.walk(one.chain.tree))  # any text would pass for a yes
    return [
        TriedPlan(space.package, one.chain, one.cost, one.reply, guesses_order=True)
        for one in _giving(space, other, space.need.examples)[:1]
    ]


def _checked_for_paths(
    space: SearchSpace, plans: list[TriedPlan], input: Any, replies: Sequence[TrialReply | None]
) -> list[TriedPlan]:
    """Work on a path as text goes as well for one that leads nowhere. Looking it up fails, or answers no."""

    def looks(reply: TrialReply | None, moved: TrialReply) -> bool:
        if not (reply and reply.has_value):
            return False
        return not moved.has_value or (moved.value is False and not (space.need.examples and reply.value is False))

    return [
        replace(plan, reads_paths=True) if any(looks(reply, one) for one in moved) else plan
        for plan, reply, moved in zip(plans, replies, _replies(space, plans, variants.moved(input)), strict=True)
    ]
