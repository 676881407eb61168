"""The one runtime. A trial, call, batch item, chain step, replay, rollback and evaluation all pass through here."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from capability._model.approval import Approval
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import ABSENT, Need
from capability._model.ports import Outcome
from capability._model.receipt import Consent
from capability._model.selection import Chosen
from capability._run import idempotency, out_file
from capability._run.calls import Call, Invocation, Run, call_on, checked_input, failure_of
from capability._run.chain import run_chain
from capability._run.gate import ApprovalRequired, Gate, Permit
from capability._run.pool import Pool
from capability._run.recorder import Recorder
from capability._run.results import Results
from capability._run.terms import Terms
from capability._run.trials import Trials


class Runtime:
    """Authorizes, runs, verifies and records. Safe to use from many threads."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._host = gate, gate.host
        self._pool = Pool()
        self.results = Results()
        self._recorder = Recorder(gate.host, gate.files, self.results, keep_values=gate.options.keep_values)

    @contextmanager
    def trials(self, need: Need, terms: Terms) -> Iterator[Trials]:
        """Begin work on a need. Whatever is tried for it gets a receipt, even if the work breaks off."""
        with idempotency.holding(self._host, self._gate.options.context, need, terms.idempotency_key) as key:
            trials = Trials(need, terms, key, self._gate, self._pool, self._recorder)
            try:
                yield trials
            finally:
                with suppress(CapabilityError):
                    trials.record(proven=False)

    def admit(self, need: Need, binding: Binding) -> None:
        """Raise Refused if no approval could let a binding run for a need."""
        self._gate.admit(need, binding)

    def run(self, invocation: Invocation, trials: Trials) -> Run:
        """Authorize a call, make it once and store its receipt. A call that fails is a Run with an error.

        Raises Refused, ApprovalRequired or another CapabilityError if nothing ran, or if no receipt could be stored.
        """
        chosen = invocation.chosen
        if chosen.steps:
            bindings = [step.binding for step in chosen.steps]
            permits = trials.admission.authorize_all(bindings, {"steps": [binding.call for binding in bindings]})
            consent, call, steps = run_chain(invocation, permits, partial(self._call, trials, is_step=True))
            run = self._finish(trials, invocation, consent, call, steps=steps, trials=trials.hand_over())
        else:
            checked_input(chosen.binding, invocation.input)  # nobody is asked to approve a call that can't be made
            shown = {} if chosen.input is ABSENT else {"input": chosen.input}
            [permit] = trials.admission.authorize_all([chosen.binding], shown)
            run = self._call(trials, invocation, permit)
        trials.key.finish(run)
        return run

    def run_many(self, chosen: Chosen, intent: str, needs: Iterable[Any], terms: Terms, **how: Any) -> Generator[Run]:
        """Run one binding for each need, yielding in order; see `Batch`. An item that is refused fails alone."""
        from capability._run.batch import Batch

        def run_one(need: Need) -> Run | Approval:
            with self.trials(need, terms) as trials:
                try:
                    return self.run(Invocation(chosen, need), trials)
                except ApprovalRequired as required:
                    return trials.admission.request(required.waiting)

        return Batch(chosen, intent, terms, self._gate, self._pool, self._recorder, run_one).run(needs, **how)

    def close(self) -> None:
        """End every worker."""
        self._pool.close()
        self.results.clear()

    def _finish(self, trials: Trials, invocation: Invocation, consent: Consent, call: Call, /, **fields: Any) -> Run:
        """Record a call. The files for its `out` folder pass the gate first, since only now do they have names."""
        binding, written = invocation.chosen.binding, call.ending.files if isinstance(call.ending, Outcome) else None
        try:
            if paths := out_file.members(invocation.need, written):
                consent = trials.admission.authorize_written(binding, consent, paths)
        except CapabilityError as refusal:
            return self._recorder.finish(invocation, consent, call, withheld=refusal, **fields)
        except ApprovalRequired as required:
            cause = f"No file was written, for lack of approval. {required.waiting.subjects[0].notices[0]}"
            withheld = CapabilityError("APPROVAL_REQUIRED", cause)
            run = self._recorder.finish(invocation, consent, call, withheld=withheld, **fields)
            if not run.error:  # it has had its effects, so it can't simply be repeated
                return run
            trials.key.give_back()
            raise
        return self._recorder.finish(invocation, consent, call, **fields)

    def _call(self, trials: Trials, invocation: Invocation, permit: Permit, *, is_step: bool = False) -> Run:
        source, binding, store = invocation.chosen.source, invocation.chosen.binding, self._host.store
        if invocation.need is not trials.need:
            trials.admission.refuse_denied(binding, invocation.need)

        def finish(call: Call) -> Run:
            tried = None if is_step else trials.hand_over()
            return self._finish(trials, invocation, permit.consent, call, receipt_id=receipt_id, trials=tried)

        store.receipts.prepare()
        with trials.terms.budget.spending(store), self._pool.lend(permit, source, binding) as runner:
            isolation, started = runner.isolation, time.time()
            with trials.key.calling():
                receipt_id = self._recorder.announce(invocation)
                try:
                    call = Call.made(
                        isolation, partial(call_on, runner, binding, invocation.input, invocation.out_name)
                    )
                except CapabilityError:  # the binding was stale, so nothing was called
                    self._recorder.withdraw(receipt_id)
                    raise
                except BaseException as error:
                    with suppress(CapabilityError):
                        finish(Call(isolation, started, time.time(), failure_of(error)))
                    raise
        return finish(call)
