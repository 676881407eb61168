"""One need's search for a call plan, package by package."""

import time
from collections.abc import Sequence
from dataclasses import replace

from capability import _plans
from capability._host import Host
from capability._model import json_values, limits
from capability._model.binding import Assurance, Binding
from capability._model.need import Need
from capability._model.ports import Candidate, Library, Operation, Prover, Runner
from capability._model.selection import Lead, Mismatch, Report, rejected
from capability._model.text import clip
from capability._plans import tree as trees
from capability._proof import decision, gathering, variants
from capability._proof.decision import Answer, Mode, Weighed
from capability._proof.evidence import own_signs
from capability._proof.findings import BoundPackage, Finding, Verdict
from capability._proof.leads import lead
from capability._proof.named_calls import direct, is_unreadable, named, own_plan
from capability._proof.outside import is_outward
from capability._proof.search_space import SearchSpace
from capability._proof.tried_plans import TriedPlan, parting, ruled_out
from capability._run.trials import failed_example

# Budgets are in trials and processor seconds, so that a busy machine finds the same plans. Nearly every right plan
# comes early in its package's order, so all packages get a glance before any gets more.
_GLANCE = 500, 1.5
_THOROUGH = 3_000, 3.0
_NAMED = 20_000, 20.0  # a package that the caller named is all there is
_SEARCHED_THOROUGHLY = 2  # packages
_TRIED_WITHOUT_EXAMPLES = 3  # packages; the others are only leads
_REPEATED = 6  # plans of a package that are run again in a clean worker


class Search:
    """Give it packages with `examine`, best first, until it `is_settled`; then ask for its `verdict`."""

    def __init__(self, host: Host, need: Need) -> None:
        self._host, self._need = host, need
        self._arguments = gathering.sample_arguments(need)
        self._named: Finding | None = None
        self._meanings: list[TriedPlan] = []  # of a symbol that has several
        self._weighed: dict[Mode, list[Weighed]] = {}
        self._packages: dict[str, BoundPackage] = {}
        self._seconds_left: float = limits.SEARCH_SECONDS  # it runs only while plans are tried, so no download counts
        self._unfinished: list[Candidate] = []  # a glance found nothing in these, and left plans untried
        self._reasons: dict[str, Report] = {}

    @property
    def report(self) -> Report:
        """Why each package will not serve, for the case that none does."""
        return sum(self._reasons.values(), Report())

    @property
    def is_late(self) -> bool:
        """Whether the time for the whole need is up."""
        return self._seconds_left <= 0

    @property
    def is_settled(self) -> bool:
        """Whether the packages that still wait are not needed. Only a rival can expose a call that is nearly right."""
        need, sure = self._need, self._sure()
        if self._named or not sure:
            return bool(self._named)
        if need.examples:
            length, chars = len(sure.plans[0].chain.operations), gathering.news(need.examples)
            return bool(need.symbol) or decision.needs_no_rival(sure.chance, length, chars)
        return len(self._packages) >= _TRIED_WITHOUT_EXAMPLES and not need.packages

    @property
    def wants_trials(self) -> bool:
        """Whether one more package would be tried, and not just read for a lead."""
        need = self._need
        return bool(need.examples or need.packages or need.call or need.symbol) or (
            len(self._packages) < _TRIED_WITHOUT_EXAMPLES
        )

    def worth_another_turn(self) -> list[Candidate]:
        """The packages to `examine` again, at more length, once each has had its first turn."""
        chances = [answer.chance for answer in self._answers()[1]]
        if not self._unfinished or max(chances, default=0) > 0.5 or is_outward(self._host.ranker, self._need.intent):
            return []
        return sorted(self._unfinished, key=lambda candidate: -candidate.score)[:_SEARCHED_THOROUGHLY]

    def check(self, language: str, operations: Sequence[Operation], *, runs: bool) -> None:
        """Raise UNKNOWN_SYMBOL or INVALID_CALL, before anybody is asked to approve. Runs nothing."""
        need = self._need
        if need.call:
            own_plan(_plans.dialect(language), need, operations, self._arguments)
        elif need.symbol and not (runs and is_unreadable(operations)):
            named(need.symbol, operations)

    def examine(self, candidate: Candidate, binding: Binding, library: Library, runner: Runner | None) -> None:
        """Look for the plan in one package. With no runner nothing may run, and only its files are read."""
        package = self._packages.get(candidate.id) or BoundPackage(
            candidate,
            binding,
            library.language(binding),
            library.operations(binding),
            self._host.ranker,
            self._need.intent,
        )
        reason = self._examine(package, runner) if self.wants_trials else "likelier packages were tried in its place"
        self._packages.setdefault(candidate.id, package)
        self._reasons[candidate.id] = rejected(candidate, reason) if reason else Report()

    def verdict(self) -> Verdict:
        """The decision, from all that was examined."""
        need = self._need
        if self._named:
            return Verdict(self._named)
        if self._meanings:
            return Verdict(rivals=[plan.finding(need, "named", _SAID["named"], 1.0) for plan in self._meanings])
        mode, answers = self._answers()
        if sure := self._sure():
            return Verdict(self._finding(mode, sure))
        if not (shown := decision.worth_showing(answers)):
            return Verdict()
        if need.out:  # the chances know nothing of files
            shown.sort(key=lambda answer: not trees.writes(answer.plans[0].chain.tree))
        why = decision.doubt(need, mode, shown[0].plans) or _why_unsure(need, mode, shown)
        return Verdict(rivals=[self._finding(mode, answer) for answer in shown[: limits.OFFERED_CANDIDATES]], note=why)

    def leads(self, candidates: Sequence[Candidate]) -> tuple[Lead, ...]:
        """What is known of some packages, for a caller who will write the call."""
        plans = [answer.plans[0] for answer in decision.worth_showing(self._answers()[1])]
        best = {plan.package.candidate.id: plan.chain.operations[:1] for plan in reversed(plans)}
        return tuple(lead(one, self._packages.get(one.id), best.get(one.id, ())) for one in candidates)

    def _answers(self) -> tuple[Mode, list[Answer]]:
        """What was run outranks what was only read. A named package whose plans all fail gives that failure."""
        mode: Mode = next((mode for mode in self._weighed if mode != "reading"), "reading")
        weighed = self._weighed.get(mode, [])
        weighed = [pair for pair in weighed if not pair[0].fails] or weighed
        refused = [plan for plan, _ in weighed if plan.call in self._need.rejected] if self._need.rejected else []
        answers = decision.answers_of(mode, weighed, named=bool(self._need.packages))
        return mode, [one for one in answers if not any(one.plans[0].behaves_like(plan) for plan in refused)]

    def _sure(self) -> Answer | None:
        mode, answers = self._answers()
        if self._need.symbol and len(answers) == 1:  # the caller said which operation, and the examples say how
            return answers[0]
        return decision.sure_of(self._need, mode, answers)

    def _finding(self, mode: Mode, answer: Answer) -> Finding:
        best = answer.plans[0]
        seconded = mode == "input" and any(plan.package is not best.package for plan in answer.plans)
        assurance: Assurance = "examples" if mode == "examples" else "consensus" if seconded else "ranked"
        return best.finding(self._need, assurance, _SAID[assurance], answer.chance)

    def _examine(self, package: BoundPackage, runner: Runner | None) -> str | Mismatch | None:
        need = self._need
        if need.call or need.symbol:
            reason = self._as_told(package, runner)
            if not (reason and need.symbol and isinstance(runner, Prover)):
                return reason
        elif not isinstance(runner, Prover) or not (need.examples or need.has_input):
            if runner and need.examples:
                return "its source can't try examples"
            if meant := self._restated(package):
                self._take(meant)
                return None
            return self._weigh("reading", gathering.read(need, package)) or "none of its functions takes the input"
        assert runner
        return self._try(package, runner)

    def _try(self, package: BoundPackage, runner: Runner) -> str | None:
        need = self._need
        package.api  # noqa: B018  ranking may have to fetch the model, which is no part of the search's time
        budget = _NAMED if need.packages else _THOROUGH if package.candidate.id in self._packages else _GLANCE
        end = time.monotonic() + self._seconds_left
        try:
            space = SearchSpace(need, package, runner, end)
            plans = gathering.fitting(space, *budget) if need.examples else gathering.answering(space)
        finally:
            self._seconds_left = end - time.monotonic()
        self._packages[package.candidate.id] = space.package
        if need.examples and budget is _GLANCE and not plans and space.tester.has_used(*budget):
            self._unfinished.append(package.candidate)
        # If the function that was meant gives no value, its failure is the answer, and not some other function.
        unanswered = not need.examples and not any(plan.restates_intent for plan in plans)
        if unanswered and (meant := self._restated(space.package)):
            [reply] = space.tester.each([meant.chain.tree], need.input, _THOROUGH[1])
            if not reply.has_value:
                self._take(meant)
                return None
        possible = [plan for plan in plans if not ruled_out(need, plan)]
        if need.examples and need.packages:
            possible = possible or [plan for plan in plans if plan.fails and not plan.reads_paths]
        repeatable = self._repeatable(runner, possible) if need.examples else possible
        if reason := self._weigh("examples" if need.examples else "input", repeatable):
            return reason
        if self.is_late:
            return "the time for the search ran out while it was being tried"
        if possible:
            return f"{possible[0].call} fitted the examples once, but not again in a clean worker"
        if plans:
            return f"{plans[0].call} {ruled_out(need, plans[0])}"
        return f"none of {space.tester.trials} trial calls " + (
            "gave the expected outputs" if need.examples else "took the input"
        )

    def _restated(self, package: BoundPackage) -> TriedPlan | None:
        """The one function that the intent restates, in the one package that the caller named."""
        need = self._need
        if len(need.packages) != 1 or need.out:
            return None
        meant = [plan for plan in gathering.read(need, package) if plan.restates_intent]
        return meant[0] if len(meant) == 1 and meant[0].call not in need.rejected else None

    def _take(self, plan: TriedPlan) -> None:
        self._named = plan.finding(self._need, "ranked", _SAID["ranked"], 1.0)

    def _weigh(self, mode: Mode, plans: list[TriedPlan]) -> str | None:
        """Enter a package's plans. If there are any, say why they won't serve, for the case that none does."""
        if not plans:
            return None
        self._weighed.setdefault(mode, []).extend(zip(plans, own_signs(self._need, plans), strict=True))
        if refused := next((plan for plan in plans if plan.call in self._need.rejected), None):
            return f"{refused.call} was rejected for this need"
        if mode == "examples":
            return f"{plans[0].call} fits the examples, but that may be luck"
        return "nothing in it is likely to do what the intent says"

    def _repeatable(self, runner: Runner, plans: list[TriedPlan]) -> list[TriedPlan]:
        """Run the best of each group as a real call runs, dropping any that only worked among other trials."""
        need, kept, runs = self._need, list[TriedPlan](), 0
        weighed = list(zip(plans, own_signs(need, plans), strict=True))
        for answer in decision.answers_of("examples", weighed, named=bool(need.packages)):
            for position, plan in enumerate(answer.plans):
                if (runs := runs + 1) > _REPEATED:
                    return kept
                if not failed_example(runner, plan.finding(need, "examples", "", 0).binding, need):
                    kept += answer.plans[position:]
                    break
        return kept

    def _as_told(self, package: BoundPackage, runner: Runner | None) -> str | Mismatch | None:
        need, arguments, dialect = self._need, self._arguments, _plans.dialect(package.language)
        if need.call:
            tree = own_plan(dialect, need, package.operations, arguments)
            finding = package.finding(tree, None, arguments or {}, "named", "The caller wrote the call.")
        else:
            if isinstance(runner, Prover) and is_unreadable(package.operations):
                package = SearchSpace(need, package, runner, time.monotonic() + self._seconds_left).package
            meant = named(need.symbol or "", package.operations)
            if len(meant) > 1 and runner and need.examples:
                return "the symbol has several meanings"
            if len(meant) > 1:
                self._meanings += gathering.read(need, package, meant)
                return None
            tree = direct(dialect, meant[0], package.operations, arguments, writes=bool(need.out))
            finding = package.finding(tree, meant[0], arguments or {}, "named", _SAID["named"])
        if runner and need.examples:
            if failure := failed_example(runner, finding.binding, need):
                return Mismatch(*(f"{finding.binding.call}: {text}" for text in failure))
            finding = replace(finding, assurance="examples")
        self._named = finding.scored(1.0)
        return None


_SAID: dict[Assurance, str] = {
    "named": "The caller named the operation.",
    "examples": "It gave the expected output for every example, and again in a clean worker.",
    "consensus": "It was the likeliest to meet the intent, and another package gave the same result.",
    "ranked": "It was the likeliest to meet the intent.",
}


def _why_unsure(need: Need, mode: Mode, shown: list[Answer]) -> str:
    if mode != "examples":
        return "No example confirms any of these calls, and none may be right."
    if len(shown) == 1:
        return "This call fits the examples, but they are too few or too easy to show that it is the one meant."
    one, other = (answer.plans[0] for answer in shown[:2])
    if (at := parting(one, other)) is None:
        return "These calls fit the examples, and differ on your input."
    given = variants.restyled(need.examples[0].input)[at]
    if need.reads_files:
        return "These calls fit the examples, and differ on other inputs."
    assert one.restyled and other.restyled
    input, first, second = (
        clip(json_values.dumps(value), 200)
        for value in (given if given["kwargs"] else given["args"], one.restyled[at].value, other.restyled[at].value)
    )
    return f"These calls fit the examples. For {input}, {one.call} gives {first} and {other.call} gives {second}."
