"""Choosing from the mined API alone, when nothing may run or the caller names the operation."""

from collections.abc import Sequence

from capability import _plans
from capability._model.binding import Assurance
from capability._model.need import Need
from capability._model.ports import Operation
from capability._model.selection import leaders
from capability._plans.arguments import by_slot
from capability._proof.agreement import agreements, is_named
from capability._proof.arguments import Arranger, given
from capability._proof.findings import BoundPackage, Finding, Verdict
from capability._proof.named_calls import command_name, direct
from capability._proof.operations import last_name
from capability._proof.scored_plans import BITS_PER_AGREEMENT
from capability._proof.steps import Chain, Step
from capability._ranking import terms

_WEIGHED = 12
_OFFERED = 5.0  # merits, in bits
_CONFIDENT = 9.5
_CERTAIN = 11.5
_CLEAR_LEAD = 1.2


class ByReading:
    """Weighs each package's best-ranked functions without running any."""

    def __init__(self, need: Need) -> None:
        self._need = need
        sample = need.input if need.has_input or not need.examples else need.examples[0].input
        self.arguments = by_slot(sample) if need.has_input or need.examples else None
        self._weighed: list[tuple[float, bool, Finding]] = []

    @property
    def settled(self) -> bool:
        """Whether one function is so good a match that no other package need be read."""
        return self._is_clear() and self._weighed[0][0] >= _CERTAIN

    @property
    def is_spelled_out(self) -> bool:
        """Whether the clear winner is one whose very name the intent says."""
        return self._is_clear() and self._weighed[0][1]

    def examine(self, package: BoundPackage) -> str | None:
        """Weigh one package. Say why it will not serve, if it won't."""
        dialect = _plans.dialect(package.language)
        values = [given(slot, value) for slot, value in (self.arguments or {}).items()]
        options = [
            operation
            for operation in package.api.of_kind("function", "static", "script")[: 10 * _WEIGHED]
            if self.arguments is None or Arranger(dialect, operation).obvious(values)
        ]
        said = "It matches the intent best by its name and documentation."
        self.weigh(package, options[:_WEIGHED], "ranked", said)
        own = [entry for entry in self._weighed if entry[2].binding.locator == package.binding.locator]
        return None if own and own[0][0] >= _OFFERED else "none of its functions matches the intent and takes the input"

    def weigh(self, package: BoundPackage, options: Sequence[Operation], assurance: Assurance, said: str) -> None:
        """Enter some operations."""
        dialect, api = _plans.dialect(package.language), package.api
        plans = [direct(dialect, operation, api.operations, self.arguments) for operation in options]
        chains = [Chain((), (Step(tree, operation),)) for tree, operation in zip(plans, options, strict=True)]
        for tree, operation, agreement in zip(plans, options, agreements(api, chains), strict=True):
            spelled = is_named(api, operation)
            length = len(terms(last_name(operation))) if spelled else 0
            merit = BITS_PER_AGREEMENT * agreement + min(length, 3) - 0.3 * operation.module.count(".")
            merit -= 3 * (operation.kind == "script" and command_name(operation) not in self._need.intent)
            finding = package.finding(tree, operation, self.arguments or {}, assurance, said).scored(agreement)
            self._weighed.append((merit, spelled, finding))
        self._weighed.sort(key=lambda entry: -entry[0])

    def verdict(self) -> Verdict:
        """A winner only if it is both good and clearly ahead in its package."""
        need = self._need
        floor = -100 if need.symbol else _OFFERED
        confident = floor if need.symbol else _CONFIDENT - 2 * bool(need.packages)
        if self._is_clear() and (self._weighed[0][0] >= confident or (need.packages and self._weighed[0][1])):
            return Verdict(self._weighed[0][2])
        return Verdict(rivals=[finding for merit, _, finding in self._weighed if merit >= floor])

    def _is_clear(self) -> bool:
        # Two packages that do the same job are no dilemma, so only the best one's own functions are its rivals.
        own = [entry for entry in self._weighed if entry[2].binding.locator == self._weighed[0][2].binding.locator]
        return len(leaders(own, lambda entry: entry[0], _CLEAR_LEAD)) == 1
