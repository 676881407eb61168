"""Plans that are still in the running, and the choice among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from capability._model import json_values
from capability._model.binding import Assurance
from capability._plans.arguments import by_slot
from capability._proof.agreement import deciding
from capability._proof.findings import BoundPackage, Finding, opened
from capability._proof.steps import Chain

BITS_PER_AGREEMENT = 14.0
_CREDIBLE = 3.0


@dataclass(frozen=True)
class ScoredPlan:
    """A plan with its merit, in bits, and what it made of the caller's input."""

    package: BoundPackage
    chain: Chain
    sample: Any  # an input of the kind that it takes
    agreement: float
    merit: float
    ran: bool = False
    output: Any = None
    error: str | None = None

    def finding(self, assurance: Assurance, evidence: str) -> Finding:
        """The plan as a binding."""
        operation = deciding(self.chain)
        found = self.package.finding(opened(self.chain.tree), operation, by_slot(self.sample), assurance, evidence)
        candidate = replace(found.candidate, score=self.agreement, tried=self.ran, output=self.output)
        return replace(found, candidate=candidate)


@dataclass(frozen=True)
class AnswerGroup:
    """Plans that give one same answer, best first."""

    members: list[ScoredPlan]

    @property
    def best(self) -> ScoredPlan:
        """The one that stands for the group. They all answer alike, so here simplicity counts twice."""
        return max(self.members, key=lambda member: member.merit - member.chain.complexity)

    def packages(self, within: float = math.inf) -> list[BoundPackage]:
        """The packages behind the members that are near the best in merit."""
        near = (member.package for member in self.members if member.merit >= self.members[0].merit - within)
        return list({package.binding.locator: package for package in near}.values())

    @property
    def weight(self) -> float:
        """The best member's merit, raised by each other package that agrees, as far as that one is credible."""
        merits: dict[str, float] = {}
        for member in self.members:
            merits.setdefault(member.package.binding.locator, member.merit)
        surprise = 0.3 if len(json_values.dumps(self.best.output)) < 2 or isinstance(self.best.output, bool) else 1.0
        top, *others = merits.values()
        return top + surprise * sum(2 * 2 ** ((merit - top) / 4) for merit in others if merit > _CREDIBLE)


def by_answer(scored_plans: Sequence[ScoredPlan]) -> list[AnswerGroup]:
    """Plans grouped by their answer, weightiest first."""
    found: list[AnswerGroup] = []
    for scored in sorted(scored_plans, key=lambda scored: -scored.merit):
        group = next((group for group in found if json_values.same(group.members[0].output, scored.output)), None)
        if group:
            group.members.append(scored)
        else:
            found.append(AnswerGroup([scored]))
    return sorted(found, key=lambda group: -group.weight)
