"""The one decision: which of the plans is right, if any, and whether that is sure enough to run unasked."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from capability._model.need import Need
from capability._proof import odds
from capability._proof.evidence import in_company
from capability._proof.gathering import are_telling
from capability._proof.odds import Signs
from capability._proof.tried_plans import TriedPlan

Mode = Literal["examples", "input", "reading"]
ERROR_RATE = 0.02  # of the answers that run
_BRIEF_CHARS = 4  # as in two small numbers, or two pieces of the input
Weighed = tuple[TriedPlan, Signs]


class Answer(NamedTuple):
    """Plans that behave alike, best first, and the chance that they are right."""

    plans: list[TriedPlan]
    chance: float
    restates: bool  # one of them is the plainest call of a function that the intent restates


def by_behaviour(weighed: Sequence[Weighed], *, named: bool) -> list[list[Weighed]]:
    """Groups of the plans that no trial told apart, each plan with all its signs."""
    groups: list[list[Weighed]] = []
    for plan, signs in weighed:
        group = next((group for group in groups if all(plan.behaves_like(other) for other, _ in group)), None)
        if group:
            group.append((plan, signs))
        else:
            groups.append([(plan, signs)])
    parts = [([plan for plan, _ in group], [signs for _, signs in group]) for group in groups]
    return [list(zip(plans, in_company(plans, signs, named=named), strict=True)) for plans, signs in parts]


def answers_of(mode: Mode, weighed: Sequence[Weighed], *, named: bool) -> list[Answer]:
    """Every answer that a plan gave, likeliest first. A group is as good as its best plan."""
    groups = [
        sorted(group, key=lambda pair: -odds.score(mode, pair[1])) for group in by_behaviour(weighed, named=named)
    ]
    chances = odds.chances([odds.score(mode, group[0][1]) for group in groups])
    found = (
        Answer([plan for plan, _ in group], chance, any(signs["restated"] for _, signs in group))
        for group, chance in zip(groups, chances, strict=True)
    )
    return sorted(found, key=lambda answer: -answer.chance)


def doubt(need: Need, mode: Mode, plans: Sequence[TriedPlan]) -> str | None:
    """Why an answer needs the caller's word, however likely it is."""
    if any(plan.guesses_order for plan in plans):
        return "The input has two numbers that can be read in either order, and the result depends on which."
    if mode != "reading" and need.has_input and plans[0].misuses_flag(need.input):
        return "The likeliest call takes one of the arguments only as a yes or no."
    if mode != "input":
        return None
    if need.out:
        return "Nothing shows that the file would hold what you asked for."
    if plans[0].ignores_input and (plans[0].garbled or not need.packages):
        return "The likeliest call was not seen to depend on the input."
    return None


def stands_out(restating: Sequence[bool], telling: bool) -> list[bool]:
    """For each answer, whether it is the only one that the intent restates, or the only one to fit telling examples."""
    return [(restates and sum(restating) == 1) or (telling and len(restating) == 1) for restates in restating]


def sure_of(need: Need, mode: Mode, answers: Sequence[Answer]) -> Answer | None:
    """The answer that may run, if any. The thresholds are set so that at least 98 in 100 of those are right.

    One that `stands_out` has a threshold of its own.
    """
    if not answers or doubt(need, mode, answers[0].plans):
        return None
    is_clear = stands_out([answer.restates for answer in answers], mode == "examples" and are_telling(need.examples))[0]
    least = odds.fitted()["thresholds"][f"{mode}_clear" if is_clear else mode]
    return answers[0] if answers[0].chance >= least else None


def needs_no_rival(chance: float, operations: int, chars: int) -> bool:
    """Whether an answer that may run does so before the other packages are tried against it.

    `chars` is the examples' `news`. Brief outputs are fitted by luck, and several operations in a row can imitate one
    that the search has not reached.
    """
    return chars > _BRIEF_CHARS and (operations == 1 or chance >= 1 - ERROR_RATE)


def worth_showing(answers: Sequence[Answer]) -> list[Answer]:
    """Those that have a real chance, and the other reading of the first."""
    floor = odds.fitted()["thresholds"]["shown"]
    if not answers or answers[0].chance < floor:
        return []
    contested = any(plan.guesses_order for plan in answers[0].plans)
    readings = [one for one in answers if contested and any(plan.guesses_order for plan in one.plans)][:2]
    return readings + [one for one in answers if one.chance >= floor and all(one is not other for other in readings)]
