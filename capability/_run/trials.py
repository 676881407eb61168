"""Running code before the choice is made. Trials are authorized like any call, and always end in a receipt."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from capability._model import json_values
from capability._model.binding import Binding
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError, OutOfTime
from capability._model.need import Need
from capability._model.ports import Outcome, Runner, Source
from capability._model.receipt import Consent, Failure, Isolation, Ran, Receipt
from capability._model.selection import Chosen, Mismatch
from capability._model.text import clip
from capability._run.calls import Call, Invocation, call_on, checked_input, failure_of
from capability._run.gate import Admission, Gate
from capability._run.idempotency import Key
from capability._run.pool import Pool
from capability._run.recorder import Recorder
from capability._run.terms import Terms
from capability._system import traces

_NOT_PROVEN = Failure(code="NOT_PROVEN", message="No operation was settled on.")


@dataclass(frozen=True)
class _Trial:
    source: Source
    binding: Binding
    consent: Consent
    isolation: Isolation
    started: float


class Trials:
    """One need's way into the runtime, from `Runtime.trials`. Whoever chooses gets this and can run nothing else."""

    def __init__(self, need: Need, terms: Terms, key: Key, gate: Gate, pool: Pool, recorder: Recorder) -> None:
        self.need, self.terms, self.key = need, terms, key
        self.admission = Admission(gate, need, terms)
        self._host, self._pool, self._recorder = gate.host, pool, recorder
        self._unrecorded: list[_Trial] = []

    @property
    def scopes(self) -> set[str]:
        """The scopes that were opened since the last receipt."""
        return {trial.binding.scope for trial in self._unrecorded}

    @contextmanager
    def open(
        self, source: Source, binding: Binding, others: Callable[[], Iterable[Binding]] = tuple
    ) -> Iterator[Runner]:
        """A runner for trial calls. Raises Refused, or an ApprovalRequired that also covers `others`."""
        permit = self.admission.authorize(binding, others)
        if not is_harmless(binding):
            cause = f"{binding.locator} may have outside effects, so it is not tried."
            raise CapabilityError("PERMISSION_DENIED", cause)
        try:
            with (
                traces.span("trial", binding),
                self.terms.budget.spending(self._host.store, calls=0),
                self._pool.lend(permit, source, binding) as runner,
            ):
                self._unrecorded.append(_Trial(source, binding, permit.consent, runner.isolation, time.time()))
                yield runner
        except OutOfTime as error:
            raise CapabilityError("BUDGET_EXCEEDED", failure_of(error).message) from None

    def failed_example(self, source: Source, binding: Binding, need: Need) -> Mismatch | None:
        """Try a need's examples on a finished binding; say how the first one fails, if any does. Raises as `open`."""
        with self.open(source, binding) as runner:
            return failed_example(runner, binding, need)

    def hand_over(self) -> tuple[Ran, ...] | None:
        """What has been tried, for the receipt of the call that it led to."""
        tried = {trial.binding.scope: Ran.of(trial.binding) for trial in self._unrecorded}
        self._unrecorded.clear()
        return tuple(tried.values()) or None

    def record(self, *, proven: bool) -> Receipt | None:
        """Write a receipt for the trials that no real call followed, if there are any."""
        if not self._unrecorded:
            return None
        first, last = self._unrecorded[0], self._unrecorded[-1]
        call = Call(last.isolation, first.started, time.time(), Outcome(None) if proven else _NOT_PROVEN)
        invocation = Invocation(Chosen.of(last.source, last.binding, "examples"), self.need, "proof")
        return self._recorder.record_proof(invocation, last.consent, call, self.hand_over() or ())


def failed_example(runner: Runner, binding: Binding, need: Need) -> Mismatch | None:
    """How a binding fails the first example that it fails, each being run as a real call is."""
    for number, example in enumerate(need.examples, 1):
        ending = try_once(runner, binding, example.input, need.out_name)
        reason = f"example {number} failed"
        if isinstance(ending, Failure):
            return Mismatch(reason, f"{reason}: {clip(ending.message, 200)}")
        if not gives(ending, example.output):
            return Mismatch(reason, f"example {number} gave {clip(json_values.dumps(ending.value), 200)}")
    return None


def gives(outcome: Outcome, expected: Any) -> bool:
    """Whether a call returned what an example expects, or wrote it as its one file."""
    written = [{"$bytes": content} for content in (outcome.files or {}).values()]
    return json_values.same(outcome.value, expected) or json_values.same(written, [expected])


def try_once(runner: Runner, binding: Binding, input: Any, out: str | None = None) -> Outcome | Failure:
    """One trial call on a runner from `Trials.open`."""
    return Call.made(runner.isolation, lambda: call_on(runner, binding, checked_input(binding, input), out)).ending
