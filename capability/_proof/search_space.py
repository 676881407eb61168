"""One package, set up for trials."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capability import _plans
from capability._model import json_values, limits
from capability._model.need import Need
from capability._model.ports import Operation, Prover, Runner
from capability._plans.arguments import by_slot
from capability._proof.constants import Constants
from capability._proof.findings import BoundPackage
from capability._proof.named_calls import named
from capability._proof.next_steps import NextSteps
from capability._proof.operations import reference
from capability._proof.trial_protocol import PlanTester
from capability._system.watch import report

_VALUE_CHARS = 30_000  # a trial's result may be this much longer than what the caller gave
_FILE_CHARS = 4_000_000
_PROGRESS_SECONDS = 2.0
_LISTED_MODULES = 12
_LISTING_SECONDS = 2.0


class SearchSpace:
    """What a search needs to explore a package."""

    def __init__(self, need: Need, package: BoundPackage, runner: Runner, end: float) -> None:
        assert isinstance(runner, Prover)
        self.runner, self.need = runner, need
        self._shown = -math.inf
        longest = max(len(json_values.dumps(value)) for value in (need.input, *(e.output for e in need.examples)))
        chars = min(_VALUE_CHARS + 8 * longest + _FILE_CHARS * bool(need.out), limits.OUTPUT_BYTES // 2)
        self.tester = PlanTester(runner, chars=chars, out=need.out_name, deadline=end)
        compiled = self._compiled(package.operations)
        self.package = replace(package, operations=[*package.operations, *compiled]) if compiled else package

    @property
    def starters(self) -> list[Operation]:
        """What plans may begin with: anything, or only what the caller's symbol names."""
        if not self.need.symbol:
            return self.package.api.starters()
        meant = named(self.need.symbol, self.package.operations)
        owners = {
            (found.module, found.path.rpartition(".")[0]) for found in meant if found.kind in ("method", "property")
        }
        classes = [found for found in self.package.operations if (found.module, found.path) in owners]
        return [*classes, *(found for found in meant if found.kind not in ("method", "property", "script"))]

    def show_progress(self) -> None:
        """Tell the caller how far the search has come, now and then."""
        if time.monotonic() - self._shown >= _PROGRESS_SECONDS:
            self._shown = time.monotonic()
            report(f"Trying calls of {self.package.binding.locator} ({self.tester.trials} so far)")

    def next_steps(self, input: Any) -> NextSteps:
        """The steps on offer for an input's arguments."""
        dialect = _plans.dialect(self.package.language)
        constants = Constants(self.package.api, dialect, [example.output for example in self.need.examples])
        return NextSteps(self.tester, self.package.api, dialect, constants, input, by_slot(input), bool(self.need.out))

    def _compiled(self, operations: Sequence[Operation]) -> list[Operation]:
        """The functions of modules that can't be read, as running them shows."""
        modules = [found for found in operations if not found.path and found.kind == "value"][:_LISTED_MODULES]
        replies = self.tester.each([reference(module) for module in modules], [], _LISTING_SECONDS, "members")
        known = {found.symbol for found in operations if found.parameters is not None or found.doc}
        kinds: dict[str, Any] = {"method": "function", "class": "class", "property": "value"}
        found = [
            replace(member.operation(module.module, member.name), kind=kinds[member.kind])
            for module, reply in zip(modules, replies, strict=True)
            for member in reply.members
        ]
        return [operation for operation in found if operation.symbol not in known]
