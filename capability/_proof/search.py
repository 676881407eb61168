"""One need's search for a call plan, package by package."""

import time
from collections.abc import Sequence
from dataclasses import replace

from capability import _plans
from capability._host import Host
from capability._model.binding import Binding
from capability._model.need import Need
from capability._model.ports import Candidate, Library, Operation, Prover, Runner
from capability._model.selection import Mismatch, Report, rejected
from capability._proof.by_example import ByExample
from capability._proof.by_intent import ByIntent
from capability._proof.by_reading import ByReading
from capability._proof.findings import BoundPackage, Finding, Verdict
from capability._proof.named_calls import direct, is_unreadable, named, own_plan
from capability._proof.search_space import SearchSpace
from capability._run.trials import failed_example

# Budgets are counted in trials and processor time, so that a busy machine finds the same plans. These are backstops.
_NEED_SECONDS = 60
_PACKAGE_SECONDS = 25


class Search:
    """Give it packages with `examine`, best first, until it `is_settled`; then ask for its `verdict`."""

    def __init__(self, host: Host, need: Need) -> None:
        self._host, self._need = host, need
        self._end = time.monotonic() + _NEED_SECONDS
        self._named: Finding | None = None
        self._reading = ByReading(need)
        self._arguments = self._reading.arguments
        self._trying = ByExample(need) if need.examples else ByIntent(need)
        self.report = Report()  # why each other package will not serve

    @property
    def is_late(self) -> bool:
        """Whether the time for the whole need is up."""
        return time.monotonic() > self._end

    def is_settled(self, waiting: Sequence[Candidate]) -> bool:
        """Whether the packages that still wait are not needed."""
        if isinstance(self._trying, ByExample) and self._trying.may_yield_to(waiting):
            return False
        return bool(self._named) or self._reading.settled or self._trying.settled

    def wants(self, candidate: Candidate) -> bool:
        """Whether a package is still worth fetching."""
        return not self._trying.outweighs(candidate)

    def check(self, language: str, operations: Sequence[Operation], *, runs: bool) -> None:
        """Raise UNKNOWN_SYMBOL or INVALID_CALL, before anybody is asked to approve. Runs nothing."""
        need = self._need
        if need.call:
            own_plan(_plans.dialect(language), need, operations, self._arguments)
        elif need.symbol and not (runs and is_unreadable(operations)):
            named(need.symbol, operations)

    def examine(self, candidate: Candidate, binding: Binding, library: Library, runner: Runner | None) -> None:
        """Look for the plan in one package. With no runner nothing may run, and only its files are read."""
        operations = library.operations(binding)
        package = BoundPackage(
            candidate, binding, library.language(binding), operations, self._host.ranker, self._need.intent
        )
        if reason := self._examine(package, runner):
            self.report += rejected(candidate, reason)

    def verdict(self) -> Verdict:
        """The decision, from all that was examined."""
        verdict = Verdict(self._named) if self._named else self._trying.verdict()
        return verdict if verdict.winner or verdict.rivals else self._reading.verdict()

    def _examine(self, package: BoundPackage, runner: Runner | None) -> str | Mismatch | None:
        need = self._need
        if need.call or need.symbol:
            reason = self._as_told(package, runner)
            if not (reason and need.symbol and isinstance(runner, Prover)):
                return reason
        elif not isinstance(runner, Prover) or not (need.examples or need.has_input):
            if runner and need.examples:
                return "its source can't try examples"
            return self._reading.examine(package)
        elif self._is_spelled_out(package):
            return None
        assert runner
        end = min(self._end, time.monotonic() + _PACKAGE_SECONDS * (3 if len(need.packages) == 1 else 1))
        return self._trying.examine(SearchSpace(need, package, runner, end))

    def _is_spelled_out(self, package: BoundPackage) -> bool:
        """In the one package that the caller named, an intent that is a function's name is as good as a symbol."""
        need = self._need
        if len(need.packages) == 1 and not need.examples and not need.out:
            reading = ByReading(need)
            reading.examine(package)
            self._named = reading.verdict().winner if reading.is_spelled_out else None
        return bool(self._named)

    def _as_told(self, package: BoundPackage, runner: Runner | None) -> str | Mismatch | None:
        need, arguments, dialect = self._need, self._arguments, _plans.dialect(package.language)
        if need.call:
            tree = own_plan(dialect, need, package.operations, arguments)
            finding = package.finding(tree, None, arguments or {}, "named", "The caller wrote the call.")
        else:
            if isinstance(runner, Prover) and is_unreadable(package.operations):
                package = SearchSpace(need, package, runner, self._end).package
            meant = named(need.symbol or "", package.operations)
            said = "The caller named the operation."
            if len(meant) > 1 and runner and need.examples:
                return "the symbol has several meanings"
            if len(meant) > 1:
                self._reading.weigh(package, meant, "named", said)
                return None
            tree = direct(dialect, meant[0], package.operations, arguments, writes=bool(need.out))
            finding = package.finding(tree, meant[0], arguments or {}, "named", said)
        if runner and need.examples:
            if failure := failed_example(runner, finding.binding, need):
                return Mismatch(*(f"{finding.binding.call}: {text}" for text in failure))
            finding = replace(finding, assurance="examples")
        self._named = finding.scored(1.0)
        return None
