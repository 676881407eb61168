"""The one runtime. A trial, call, batch item, chain step, script's call, replay, rollback and evaluation pass here."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from capability._model.approval import Approval
from capability._model.binding import Binding
from capability._model.chains import chain_of
from capability._model.errors import CapabilityError
from capability._model.need import ABSENT, Need
from capability._model.ports import Outcome
from capability._model.receipt import Consent, Isolation
from capability._model.selection import Chosen
from capability._providers.script.tools import serving
from capability._run import idempotency, out_file, script_grants
from capability._run.broker import Broker, Parent, Stopped
from capability._run.budget import Exhausted
from capability._run.calls import NOWHERE, Call, Invocation, Run, call_on, checked_input, failure_of
from capability._run.chain import check_steps, run_chain
from capability._run.gate import ApprovalRequired, Gate, Permit, Refused
from capability._run.input_lists import call_list
from capability._run.journal import UNRECORDED, Journal, Line, holding, is_write
from capability._run.pool import Pool
from capability._run.recorder import Recorder
from capability._run.results import Results
from capability._run.script_tools import Find, ScriptTools
from capability._run.terms import Terms
from capability._run.trials import Trials
from capability._system import traces


class Runtime:
    """Authorizes, runs, verifies and records. Safe to use from many threads."""

    def __init__(self, gate: Gate, find: Find) -> None:
        self._gate, self._host, self._find = gate, gate.host, find
        self._pool = Pool()
        self.results = Results()

    @contextmanager
    def trials(self, need: Need, terms: Terms) -> Iterator[Trials]:
        """Begin work on a need. Whatever is tried for it gets a receipt, even if the work breaks off."""
        with idempotency.holding(
            self._host, self._gate.options.context, need, terms.idempotency_key, terms.caller
        ) as key:
            trials = Trials(need, terms, key, self._gate, self._pool, self._recorder(terms))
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
        with self._refusals_recorded(invocation.need, invocation.chosen.binding, trials.terms):
            return self._run(invocation, trials)

    def refuse(self, need: Need, terms: Terms, binding: Binding | None, reason: str, meant: str = "none") -> None:
        """Store the receipt of a call that the rules stopped while it was being chosen."""
        self._recorder(terms).refuse(need, binding, Refused(binding.locator if binding else "It", reason), meant)

    @contextmanager
    def _refusals_recorded(self, need: Need, binding: Binding, terms: Terms) -> Iterator[None]:
        try:
            yield
        except (Refused, Exhausted) as refusal:
            self._recorder(terms).refuse(need, binding, refusal)
            raise

    def _recorder(self, terms: Terms) -> Recorder:
        return Recorder(self._gate, self.results, terms)

    def _run(self, invocation: Invocation, trials: Trials) -> Run:
        chosen = invocation.chosen
        if chosen.steps:
            bindings = [step.binding for step in chosen.steps]
            check_steps(bindings)
            permits = trials.admission.authorize_all(bindings, {"steps": [binding.call for binding in bindings]})
            trials.admission.settle(chosen.binding)
            consent, call, steps = run_chain(invocation, permits, partial(self._call, trials, is_step=True))
            run = self._finish(trials, invocation, consent, call, steps=steps, trials=trials.hand_over())
        else:
            checked_input(chosen.binding, invocation.input)  # nobody is asked to approve a call that can't be made
            if script_grants.tools(chosen.binding):
                trials.admission.admit(chosen.binding)
                run = self._resumed(invocation, trials, partial(self._run_script, invocation, trials))
            else:
                run = self._call(trials, invocation, self._authorize(invocation, trials))
        return _kept(trials, run)

    def run_each(self, tool: Chosen, trials: Trials) -> Run:
        """Call a tool with each item of the need's input, under one approval and one receipt, as `call_all` does."""
        need = trials.need
        if tool.steps:
            raise CapabilityError("INVALID_INPUT", "A list of inputs goes to one tool, not to a chain.")
        whole = Invocation(chain_of(need.intent, [tool], tool.assurance), need, metadata={"inputs": len(need.input)})
        work = partial(self._run_list, whole, tool, trials)
        with self._refusals_recorded(need, tool.binding, trials.terms):
            trials.admission.admit(tool.binding)
            trials.admission.settle(whole.chosen.binding)
            return _kept(trials, self._resumed(whole, trials, work, tool.binding.contract.id))

    def run_many(self, chosen: Chosen, intent: str, needs: Iterable[Any], terms: Terms, **how: Any) -> Generator[Run]:
        """Run one binding for each need, yielding in order; see `Batch`. An item that is refused fails alone."""
        from capability._run.batch import Batch

        def run_one(need: Need) -> Run | Approval:
            with self.trials(need, terms) as trials:
                try:
                    run = self._run(Invocation(chosen, need), trials)  # the batch records a refused item
                    return run.request if isinstance(run, Stopped) and run.request else run
                except ApprovalRequired as required:
                    return trials.admission.request(required.waiting)

        return Batch(chosen, intent, terms, self._gate, self._pool, self._recorder(terms), run_one).run(needs, **how)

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
            return self._recorder(trials.terms).finish(invocation, consent, call, withheld=refusal, **fields)
        except ApprovalRequired as required:
            cause = f"No file was written, for lack of approval. {required.waiting.subjects[0].notices[0]}"
            withheld = CapabilityError("APPROVAL_REQUIRED", cause)
            run = self._recorder(trials.terms).finish(invocation, consent, call, withheld=withheld, **fields)
            if not run.error:  # it has had its effects, so it can't simply be repeated
                return run
            trials.key.give_back()
            raise
        return self._recorder(trials.terms).finish(invocation, consent, call, **fields)

    def _authorize(self, invocation: Invocation, trials: Trials) -> Permit:
        chosen = invocation.chosen
        shown = {} if chosen.input is ABSENT else {"input": chosen.input}
        [permit] = trials.admission.authorize_all([chosen.binding], shown)
        trials.admission.settle(chosen.binding)
        return permit

    def _resumed(
        self, invocation: Invocation, trials: Trials, work: Callable[[Journal], Run], tool: str | None = None
    ) -> Run:
        """Do a run that makes calls, unless an earlier attempt at it left a write whose outcome is unknown."""
        with holding(self._host, trials.admission.origin, invocation, tool) as journal:
            if stop := journal.uncertainty():
                run = self._recorder(trials.terms).finish(
                    invocation, None, Call(NOWHERE, now := time.time(), now, stop)
                )
                return Stopped(run.receipt, error=run.error)
            return work(journal)

    def _broker(self, trials: Trials, journal: Journal) -> Broker:
        make = partial(self._call, trials, is_step=True)
        return Broker(self._gate, trials, journal, make, self._recorder(trials.terms).refuse)

    def _run_script(self, invocation: Invocation, trials: Trials, journal: Journal) -> Run:
        permit = self._authorize(invocation, trials)
        broker = self._broker(trials, journal)
        return broker.told(self._call(trials, invocation, permit, broker, Parent(broker, "", depth=0)))

    def _run_list(self, whole: Invocation, tool: Chosen, trials: Trials, journal: Journal) -> Run:
        broker = self._broker(trials, journal)
        with trials.terms.budget.spending(self._host.store, calls=0), trials.key.calling():
            parent = Parent(broker, self._recorder(trials.terms).announce(whole), depth=1)
            call = Call.made(Isolation(kind="steps"), partial(call_list, tool, parent, approved=trials.terms.approved))
        fields: dict[str, Any] = {"receipt_id": parent.receipt_id, "steps": parent.steps, "also": broker.ended}
        return broker.told(self._recorder(trials.terms).finish(whole, None, call, **fields))

    def _tools(self, invocation: Invocation, trials: Trials, within: Parent | None, id: str) -> ScriptTools | None:
        """What serves a call's script, if that has tools."""
        binding = invocation.chosen.binding
        if not (within and script_grants.tools(binding)):
            return None
        # The caller's consent reaches a script's tools only if the caller gave that script in this call.
        approved = trials.terms.approved and not within.depth and binding.script == trials.need.script
        parent = Parent(within.broker, id, within.depth + 1)
        return ScriptTools(invocation, parent, self._find, self._host.secrets, approved=approved)

    def _call(
        self,
        trials: Trials,
        invocation: Invocation,
        permit: Permit,
        line: Line = UNRECORDED,
        within: Parent | None = None,
        *,
        is_step: bool = False,
    ) -> Run:
        source, binding, store = invocation.chosen.source, invocation.chosen.binding, self._host.store
        is_nested = bool(within and within.depth)
        if invocation.need is not trials.need:
            trials.admission.refuse_denied(binding, invocation.need)

        def finish(call: Call) -> Run:
            fields = {"trials": None if is_step else trials.hand_over(), "steps": tools.steps if tools else None}
            how = {"receipt_id": receipt_id, "also": line.ended, "is_nested": is_nested}
            return self._finish(trials, invocation, permit.consent, call, **how, **fields)

        store.receipts.prepare()
        spending = trials.terms.budget.spending(store, is_nested=is_nested)
        rest = self._host.rest(source)
        with (
            traces.span("call", binding) as span,
            spending,
            rest.opening(),
            self._pool.lend(permit, source, binding) as runner,
        ):
            isolation, started = runner.isolation, time.time()
            with trials.key.calling():
                with nullcontext() if line is UNRECORDED else store.transaction(synced=is_write(binding)):
                    line.sending(receipt_id := self._recorder(trials.terms).announce(invocation))
                try:
                    with serving(tools := self._tools(invocation, trials, within, receipt_id)):
                        send = partial(call_on, runner, binding, invocation.input, invocation.out_name)
                        call = Call.made(isolation, rest.calling()(send))
                except CapabilityError:  # the binding was stale, so nothing was called
                    self._recorder(trials.terms).withdraw(receipt_id)
                    line.unsent(receipt_id)
                    raise
                except BaseException as error:
                    with suppress(CapabilityError):
                        finish(Call(isolation, started, time.time(), failure_of(error)))
                    raise
            span.ended(receipt_id, None if isinstance(call.ending, Outcome) else call.ending)
        return finish(call)


def _kept(trials: Trials, run: Run) -> Run:
    """Keep a run under its idempotency key, unless it waits for a person: then its journal guards the repeat."""
    if isinstance(run, Stopped):
        trials.key.give_back()
    else:
        trials.key.finish(run)
    return run
