"""Choosing every step of a chain before any of them runs for effect."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from capability._job import Chosen, Job, candidate_of
from capability._model import feeding, json_values, limits
from capability._model.approval import Subject
from capability._model.binding import COMPOSITION, OPAQUE, Assurance, Authority, Binding, Contract
from capability._model.errors import CapabilityError
from capability._model.gap import Considered
from capability._model.hashing import digest
from capability._model.need import Example, Need
from capability._model.receipt import Consent, Failure
from capability._resolve import remembered
from capability._resolve.prepared import choose_prepared, note_barred
from capability._run.gate import ApprovalRequired, Refused, is_harmless
from capability._run.recorder import invalid_input, try_once
from capability._system.watch import report

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine

_CLOSE_SCORE = 0.8


class _Unmet(Exception):
    """One step can't be met, so the chain can't."""


def plan_chain(engine: "Engine", job: Job, intents: Sequence[str]) -> Chosen | None:
    """A composite of one binding for each intent; None if any is unmet. Raises one ApprovalRequired for them all."""
    if len(intents) > limits.COMPOSITION_STEPS:
        raise CapabilityError("TOO_LARGE", f"A chain has at most {limits.COMPOSITION_STEPS} steps.")
    job.considered.append(Considered(provider=COMPOSITION, kind=COMPOSITION, state="searched", candidates=len(intents)))
    planner = _Planner(engine, job)
    for number, intent in enumerate(intents, 1):
        report(f"Step {number} of {len(intents)}: {intent}")
        try:
            planner.add(intent, last=number == len(intents))
        except _Unmet as unmet:
            job.compositions.append({"steps": list(intents), "unmet": intent, "reason": str(unmet)})
            job.notes.append(f"Step {number}, {intent!r}, is unmet: {unmet}.")
            return None
    return planner.composite(intents)


class _Planner:
    """While the steps so far are harmless it rehearses them, so that the next is chosen on the values it will get."""

    def __init__(self, engine: "Engine", job: Job) -> None:
        self._engine = engine
        self._job = job
        self._steps: list[Chosen] = []
        self._wanted: list[Subject] = []
        self._blind = False  # a step is still unknown because it awaits approval
        given = [example.input for example in job.need.examples] + [job.need.input] * job.need.has_input
        self._values: list[Any] | None = given or None
        self._extras: list[dict[str, Any]] = [{} for _ in given] or [{}]

    def add(self, intent: str, *, last: bool) -> None:
        try:
            step = self._choose(intent, last)
            previous = self._previous
            if not self._steps and self._values and not self._blind:
                parts = [feeding.split_input(value, step.binding) for value in self._values]
                self._values, self._extras = [own for own, _ in parts], [rest for _, rest in parts]
            if previous and (why := feeding.contradiction(previous, step.binding, self._extras[-1])):
                raise _Unmet(f"{step.binding.call} can't follow: {why}")
            self._steps.append(step)
            self._rehearse(previous, step, last)
        except Refused as refusal:
            raise _Unmet(str(refusal)) from None
        except ApprovalRequired as request:
            self._wanted += request.subjects
            self._values, self._blind = None, True

    def composite(self, intents: Sequence[str]) -> Chosen:
        bindings = [step.binding for step in self._steps]
        if self._wanted:
            authorize_all(self._engine, self._job, bindings, intents, self._wanted)
        if strays := feeding.unused(self._extras[-1], bindings):
            raise invalid_input("the chain", bindings[0].contract.input, [f"no step takes {strays[0]}"])
        proven = self._values is not None and self._job.need.examples
        return composite_of(self._job.need.intent, self._steps, "examples" if proven else "ranked")

    @property
    def _previous(self) -> Binding | None:
        return self._steps[-1].binding if self._steps and not self._blind else None

    def _choose(self, intent: str, last: bool) -> Chosen:
        engine, job = self._engine, self._job
        need = Need(intent=intent, effects=job.need.effects, packages=job.need.packages)
        step = job.step(need, id=intent if re.fullmatch(r"binding_\w+|[^\s/]+/\S+", intent) else None)
        if step.id:
            chosen = self._picked(step, step.id)
        else:
            chosen = None if need.packages else choose_prepared(engine, step)
            if not (chosen or step.rivals or need.packages):
                note_barred(engine, step)
            if job.denials:
                raise _Unmet(job.denials[0])
            if not (chosen and chosen.candidate.executable) and not any(rival.executable for rival in step.rivals):
                step = job.step(self._with_values(need, last))
                chosen = remembered.recall(engine, step) if self._is_far_fetched(step) else engine.select_package(step)
        if chosen and chosen.candidate.executable:
            return chosen
        if step.rivals:
            raise _Unmet(f"it could mean {', '.join(rival.id for rival in step.rivals[:3])}; write one id as the step")
        raise _Unmet("nothing fits it")

    def _is_far_fetched(self, step: Job) -> bool:
        """A wrong step spoils every later one, so with no examples to expose it, a loose match is not even tried."""
        engine = self._engine
        if step.need.packages or self._job.need.examples or not engine.options.acquire:
            return False
        nearest = engine.rank(step.need.intent, engine.find_packages(step), 1)
        return not nearest or nearest[0].score < _CLOSE_SCORE

    def _picked(self, step: Job, id: str) -> Chosen | None:
        try:
            chosen = self._engine.picked(step, id)
        except CapabilityError as error:
            if error.code != "NOT_FOUND":
                raise
            raise _Unmet("no candidate has that id") from None
        if chosen and not chosen.candidate.executable:
            raise _Unmet(" ".join(("it can't be run as it is.", *chosen.candidate.notices)).rstrip("."))
        return chosen

    def _with_values(self, need: Need, last: bool) -> Need:
        if self._values is None:
            return need
        inputs = [feeding.as_argument(self._previous, value) for value in self._values]
        wanted = self._job.need.examples if last else ()
        examples = tuple(Example(input=given, output=e.output) for given, e in zip(inputs, wanted, strict=False))
        return need.replace(input=inputs[-1], has_input=True, examples=examples)

    def _rehearse(self, previous: Binding | None, step: Chosen, last: bool) -> None:
        engine, job, values = self._engine, self._job, self._values
        self._values = None
        if values is None or not job.execute or not is_harmless(step.binding):
            return
        values = values[: len(job.need.examples)] if last else values
        outputs = []
        if values:
            consent = engine.gate.authorize(job, step.binding)
            with engine.executor.trying(job, step.source, step.binding, consent) as runner:
                for position, value in enumerate(values):
                    fed = feeding.feed(previous, value, step.binding, self._extras[position])
                    ending = try_once(runner, step.binding, fed)
                    if isinstance(ending, Failure):
                        if position < len(job.need.examples):
                            raise _Unmet(f"example {position + 1} failed: {ending.message}")
                        return  # the real run will report this, with its receipt
                    outputs.append(ending.value)
        for number, (output, example) in enumerate(zip(outputs if last else (), job.need.examples, strict=False), 1):
            if not json_values.same(output, example.output):
                raise _Unmet(f"the chain does not give example {number}'s output")
        self._values = outputs


def authorize_all(
    engine: "Engine", job: Job, bindings: Sequence[Binding], steps: Sequence[str], wanted: Sequence[Subject] = ()
) -> list[Consent]:
    """The consent for each binding. Raises Refused, or one ApprovalRequired for all that lack it."""
    consents, wanted = [], list(wanted)
    for binding in bindings:
        try:
            consents.append(engine.gate.authorize(job, binding))
        except ApprovalRequired as request:
            wanted += request.subjects
    if wanted:
        raise ApprovalRequired(wanted, steps)
    return consents


def composite_of(intent: str, steps: Sequence[Chosen], assurance: Assurance) -> Chosen:
    """The steps as one choice, whose effects are the union of theirs."""
    steps = [inner for step in steps for inner in step.steps or [step]]
    binding = _joined(intent, [step.binding for step in steps])
    return Chosen(steps[-1].source, candidate_of(binding, COMPOSITION), binding, assurance, tuple(steps))


def _joined(intent: str, steps: Sequence[Binding]) -> Binding:
    effects = tuple(dict.fromkeys(effect for step in steps for effect in step.authority.effects))
    digests = [step.digest for step in steps]
    contract = Contract(
        id=f"{COMPOSITION}/{digest(digests)[:12]}",
        name=" |> ".join(step.call for step in steps),
        description=intent,
        input=steps[0].contract.input,
        output=steps[-1].contract.output,
        effects=effects,
        positional=("*args",) if steps[0].plan else steps[0].contract.positional,
    )
    return Binding(
        source=COMPOSITION,
        locator=" |> ".join(step.locator for step in steps),
        contract=contract,
        artifacts=tuple(dict.fromkeys(artifact for step in steps for artifact in step.artifacts)),
        authority=Authority(complete=OPAQUE not in effects, effects=effects, contained=all(map(is_harmless, steps))),
        details={"steps": digests},
        evidence=tuple(f"Step {number}: {step.call}" for number, step in enumerate(steps, 1)),
        notices=tuple(dict.fromkeys(notice for step in steps for notice in step.notices)),
    )
