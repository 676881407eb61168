"""Choosing every step of a chain before any of them runs for effect."""

import re
from collections.abc import Sequence
from typing import Any

from capability._model import feeding, json_values, limits
from capability._model.approval import Subject
from capability._model.binding import COMPOSITION, Binding
from capability._model.chains import chain_of
from capability._model.discretion import Discretion
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError
from capability._model.need import Example, Need
from capability._model.ports import Candidate
from capability._model.receipt import Failure
from capability._model.selection import Ambiguous, Chosen, Report, Selection, Unmet, Waiting, either, searched
from capability._resolve import packages, prepared
from capability._resolve.catalogue import Catalogue
from capability._run.calls import invalid_input
from capability._run.gate import ApprovalRequired, Refused
from capability._run.trials import Trials, try_once
from capability._system.watch import report

_CLOSE_SCORE = 0.9  # a close match, on the ranker's scale


class _BrokenStep(Exception):
    """One step can't be met, so the chain can't."""

    def __init__(self, reason: str, *, denied: bool = False) -> None:
        self.reason, self.denied = reason, denied


def plan_chain(catalogue: Catalogue, need: Need, trials: Trials, intents: Sequence[str]) -> Selection:
    """One binding for each intent. If some need approval first, one request covers them all."""
    if len(intents) > limits.COMPOSITION_STEPS:
        raise CapabilityError("TOO_LARGE", f"A chain has at most {limits.COMPOSITION_STEPS} steps.")
    planner = _Planner(catalogue, need, trials, searched(COMPOSITION, COMPOSITION, len(intents)))
    for number, intent in enumerate(intents, 1):
        report(f"Step {number} of {len(intents)}: {intent}")
        try:
            planner.add(intent, last=number == len(intents))
        except _BrokenStep as broken:
            note = f"Step {number}, {intent!r}, is unmet: {broken.reason}."
            why = Report(notes=(note,), chains=({"steps": list(intents), "unmet": intent, "reason": broken.reason},))
            return Unmet(broken.reason if broken.denied else "", report=planner.learned + why)
    return planner.whole(intents).after(planner.learned)


def _shown(candidate: Candidate) -> str:
    return f"{candidate.id} ({candidate.call})" if candidate.call not in (None, candidate.id) else candidate.id


class _Planner:
    """While the steps so far are harmless it rehearses them, so that the next is chosen on the values it will get."""

    def __init__(self, catalogue: Catalogue, need: Need, trials: Trials, learned: Report) -> None:
        self._catalogue, self._need, self._trials = catalogue, need, trials
        self.learned = learned
        self._steps: list[Chosen] = []
        self._unconfirmed: list[str] = []  # the calls that stand only if the whole chain passes its examples
        self._wanted: list[Subject] = []  # while there are any, a step is still unknown
        given = [example.input for example in need.examples] + [need.input] * need.has_input
        self._values: list[Any] | None = given or None
        self._extras: list[dict[str, Any]] = [{} for _ in given] or [{}]

    def add(self, intent: str, *, last: bool) -> None:
        try:
            step = self._choose(intent, last)
            previous = self._previous
            if not self._steps and self._values:
                parts = [feeding.split_input(value, step.binding) for value in self._values]
                self._values, self._extras = [own for own, _ in parts], [rest for _, rest in parts]
            if previous and (why := feeding.contradiction(previous, step.binding, self._extras[-1])):
                raise _BrokenStep(f"{step.binding.call} can't follow: {why}")
            self._steps.append(step)
            self._rehearse(previous, step, last)
        except Refused as refusal:
            raise _BrokenStep(refusal.reason, denied=True) from None
        except ApprovalRequired as required:
            self._wanted += required.waiting.subjects
            self._values = None

    def whole(self, intents: Sequence[str]) -> Selection:
        bindings = [step.binding for step in self._steps]
        try:
            if self._wanted:
                self._trials.admission.authorize_all(bindings, {"steps": list(intents)}, self._wanted)
        except Refused as refusal:
            return Unmet(refusal.reason)
        except ApprovalRequired as required:
            return required.waiting
        if strays := feeding.unused(self._extras[-1], bindings):
            raise invalid_input("the chain", bindings[0].contract.input, [f"no step takes {strays[0]}"])
        proven = self._values is not None and self._need.examples
        if self._unconfirmed and not proven:
            return Unmet(report=Report(notes=(f"No example confirms the step {self._unconfirmed[0]}.",)))
        return chain_of(self._need.intent, self._steps, "examples" if proven else "ranked")

    @property
    def _previous(self) -> Binding | None:
        return self._steps[-1].binding if self._steps and not self._wanted else None

    def _choose(self, intent: str, last: bool) -> Chosen:
        whole = self._need
        need = whole.replace(intent=intent, input=None, has_input=False, examples=(), out=None, files=())
        is_id = re.fullmatch(r"binding_\w+|[^\s/]+/\S+", intent)
        selection = self._picked(need) if is_id else self._sought(need, last)
        self.learned += selection.report
        match selection:
            case Chosen(candidate=candidate) if candidate.executable:
                return selection
            case Chosen(candidate=candidate) if is_id:
                raise _BrokenStep(" ".join(("it can't be run as it is.", *candidate.notices)).rstrip("."))
            case Waiting():
                raise ApprovalRequired(selection)
            case Ambiguous(rivals=[likeliest, *_]) if likeliest.tried and whole.examples and not last:
                self._unconfirmed.append(str(likeliest.call))
                return self._choose(likeliest.id, last)
            case Ambiguous(rivals=rivals):
                raise _BrokenStep(f"it could mean {', '.join(map(_shown, rivals[:3]))}; write one id as the step")
            case Unmet(denial=denial) if denial:
                raise _BrokenStep(denial, denied=True)
        raise _BrokenStep("nothing fits it")

    def _picked(self, need: Need) -> Selection:
        try:
            return prepared.pick(self._catalogue, need, self._trials, need.intent)
        except CapabilityError as error:
            if error.code != "NOT_FOUND":
                raise
            raise _BrokenStep("no candidate has that id") from None

    def _sought(self, need: Need, last: bool) -> Selection:
        catalogue, trials = self._catalogue, self._trials
        tool = Unmet() if need.packages else prepared.select(catalogue, need, trials)
        if isinstance(tool, Ambiguous) and tool.is_weak:
            tool = Unmet(report=tool.report)
        offered = tool.rivals if isinstance(tool, Ambiguous) else [tool.candidate] if isinstance(tool, Chosen) else []
        if any(candidate.executable for candidate in offered) or (isinstance(tool, Unmet) and tool.denial):
            return tool
        unmet = Unmet(report=tool.report)
        if not need.packages and (barred := prepared.barred(catalogue, need)).denial:
            return barred.after(unmet.report)
        # A wrong step spoils every later one, so with no examples to expose it, a loose match is not even tried.
        min_score = 0 if self._need.examples else _CLOSE_SCORE
        return either(unmet, packages.select(catalogue, self._with_values(need, last), trials, min_score=min_score))

    def _with_values(self, need: Need, last: bool) -> Need:
        if self._values is None:
            return need
        inputs = [feeding.as_argument(self._previous, value) for value in self._values]
        wanted = self._need.examples if last else ()
        examples = tuple(Example(input=given, output=e.output) for given, e in zip(inputs, wanted, strict=False))
        return need.replace(input=inputs[-1], has_input=True, examples=examples)

    def _rehearse(self, previous: Binding | None, step: Chosen, last: bool) -> None:
        examples, values = self._need.examples, self._values
        self._values = None
        if values is None or not self._trials.terms.execute or not is_harmless(step.binding) or step.steps:
            return
        values = values[: len(examples)] if last else values
        outputs = []
        if values:
            with self._trials.open(step.source, step.binding) as runner:
                for position, value in enumerate(values):
                    fed = feeding.feed(previous, value, step.binding, self._extras[position])
                    ending = try_once(runner, step.binding, fed)
                    if isinstance(ending, Failure):
                        if position < len(examples):
                            quote = f": {ending.message}" * Discretion(self._need).may_quote_examples
                            raise _BrokenStep(f"example {position + 1} failed{quote}")
                        return  # the real run will report this, with its receipt
                    outputs.append(ending.value)
        for number, (output, example) in enumerate(zip(outputs if last else (), examples, strict=False), 1):
            if not json_values.same(output, example.output):
                raise _BrokenStep(f"the chain does not give example {number}'s output")
        self._values = outputs
