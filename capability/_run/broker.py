"""Calls that one run makes of tools: a script's, or a list of inputs. Each passes the gate and gets a receipt."""

import contextvars
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from capability._model import json_values, limits
from capability._model.approval import Approval
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.receipt import Failure
from capability._model.selection import Chosen
from capability._model.text import clip
from capability._providers import series
from capability._run import script_grants
from capability._run.budget import Exhausted
from capability._run.calls import Invocation, Run, checked_input
from capability._run.gate import Admission, ApprovalRequired, Gate, Permit, Refused
from capability._run.journal import UNRECORDED, Journal, Line, is_write, outcome_of
from capability._run.list_approvals import ListApprovals, Unapproved
from capability._run.trials import Trials

Told = dict[str, Any]  # a call's `result` or `error`, with its `receiptId` if it was made or refused


@dataclass(frozen=True)
class Parent:
    """What makes a call: the run that it is part of, the receipt that will list it, and how many scripts deep it is."""

    broker: "Broker"
    receipt_id: str
    depth: int
    steps: list[str] = field(default_factory=list)  # its calls' receipts, those of earlier attempts included


@dataclass(frozen=True)
class Stopped(Run):
    """A run that waits for a person: to decide its `request` or, with none, to settle a write of unknown outcome."""

    request: Approval | None = None


Make = Callable[[Invocation, Permit, Line, Parent], Run]
Refuse = Callable[..., str]  # `Recorder.refuse`


class Broker(Line):
    """One for a run and all the scripts within it, which share its journal, approvals and limits.

    What no script may catch ends the run: `call_each` then raises, and `stop` says why. It is the `Line` of the run
    itself, whose journal ends in the transaction that stores its receipt.
    """

    def __init__(self, gate: Gate, trials: Trials, journal: Journal, make: Make, refuse: Refuse) -> None:
        self.journal, self.need, self._gate, self._terms, self._make = journal, trials.need, gate, trials.terms, make
        self.stop: Failure | None = None
        self.request: Approval | None = None  # what it stopped for
        self._approvals, self._refuse = ListApprovals(gate, trials), refuse
        self._started: Counter[str] = Counter()
        self._calls = self._result_chars = 0
        self._series: dict[str, Any] = {}
        self._lock = threading.Lock()

    def seed(self, invocation: Invocation, depth: int) -> str:
        """A script's seed: the same in every attempt at the run, and unlike that of any other script within it."""
        name = digest([invocation.chosen.binding.contract.id, invocation.input_hash]) if depth > 1 else ""
        self._started[name] += 1
        return digest([self.journal.seed, name, self._started[name]])

    def count(self, calls: int) -> None:
        """Count calls that are asked for, whatever becomes of them."""
        self._calls += calls
        if self._calls > limits.SCRIPT_CALLS:
            self._halt("TOO_LARGE", f"A run may ask for at most {limits.SCRIPT_CALLS:,} calls. Split the work.")
        self.raise_if_stopped()

    def raise_if_stopped(self) -> None:
        """Raise the failure that ends the run, if there is one."""
        if self.stop:
            raise CapabilityError(self.stop.code, self.stop.message, details=self.stop.details)

    def call_each(self, tool: Chosen, calls: Sequence[Need], parent: Parent, *, approved: bool) -> list[Told]:
        """Each call's outcome, in order, once all have ended. `approved` is the caller's consent to them."""
        binding, metadata = tool.binding, {"parent": parent.receipt_id}
        # A script with tools is not recorded: it runs again, and its own calls are answered from the journal.
        is_script, terms = bool(script_grants.tools(binding)), replace(self._terms, approved=approved)
        told: dict[int, Told] = {}
        new: dict[int, Admission] = {}
        for at, call in enumerate(calls):
            try:
                (admission := Admission(self._gate, call, terms)).admit(binding)
                checked_input(binding, call.input)
                if is_script and parent.depth >= limits.SCRIPT_NESTING_LEVELS:
                    raise CapabilityError("TOO_DEEP", f"Scripts are nested {parent.depth} deep, which is the limit.")
                if not is_script and (earlier := self.journal.answer(binding, call.input)):
                    told[at] = self._measured(earlier)
                else:
                    admission.refuse_denied(binding, call)
                    new[at] = admission
            except CapabilityError as error:
                told[at] = self._unmade(call, binding, error, parent)
            self.raise_if_stopped()

        def make(at: int) -> None:
            if not self.stop:
                line = UNRECORDED if is_script else self.journal.line(binding, calls[at].input)
                told[at] = self._made(Invocation(tool, calls[at], metadata=metadata), permits[at], line, parent)

        try:
            permits = self._permits(tool, calls, new) if new else {}
            # Scripts take turns, so that one thread does all the asking and matching, in the same order each time.
            _for_each(make, sorted(permits), 1 if is_script else limits.SCRIPT_CALLS_AT_ONCE)
        finally:
            parent.steps.extend(one["receiptId"] for _, one in sorted(told.items()) if "receiptId" in one)
        if self.stop and self.stop.code == "UNCERTAIN" and not self.stop.details:
            self.stop = self.journal.uncertainty(self.stop.message)
        self.raise_if_stopped()
        return [told[at] for at in range(len(calls))]

    def refuse_each(self, tool: str, calls: Sequence[Need], error: CapabilityError, parent: Parent) -> None:
        """Record calls of a tool that may not even be bound."""
        parent.steps.extend(self._refuse(call, None, error, tool, parent.receipt_id) for call in calls)

    def ended(self, run: Run) -> None:
        """Close the journal."""
        self.journal.close(run, was_stopped=bool(self.stop or (run.error and run.error.code == "CANCELLED")))

    def told(self, run: Run) -> Run:
        """The ended run, with what the caller should know of the journal."""
        journal, notes = self.journal, []
        if journal.answered:
            notes.append(
                f"Calls answered from the journal of an earlier attempt, and not sent again: {journal.answered}."
            )
        if not run.error and (unmatched := journal.unmatched_writes()):
            notes.append(f"Writes that an earlier attempt sent, and that this one did not ask for: {unmatched}.")
        if run.error and (sent := len(journal.writes("done"))):
            same = "the same intent and input, even after an edit to a script"
            notes.append(f"Writes sent so far: {sent}. Repeat the need with {same}, and they are not sent again.")
        if run.error and self.stop and self.stop.code in ("APPROVAL_REQUIRED", "UNCERTAIN"):
            return Stopped(run.receipt, notes=tuple(notes), error=run.error, request=self.request)
        return replace(run, notes=(*run.notes, *notes))

    def _permits(self, tool: Chosen, calls: Sequence[Need], new: dict[int, Admission]) -> dict[int, Permit]:
        binding, permits, notices = tool.binding, {}, []
        may_repeat = is_write(binding) and self.journal.unmatched_writes(binding.contract.id)
        for at, admission in () if may_repeat else new.items():
            try:
                permits[at] = admission.authorize(binding)
            except ApprovalRequired as required:
                notices += [one for one in required.waiting.subjects[0].notices if one not in binding.notices]
        if consented := [calls[at] for at, permit in permits.items() if permit.consent.by == "caller"]:
            self._approvals.close(binding, consented)
        if waiting := [at for at in new if at not in permits]:
            sent = [one["input"] for one in self.journal.writes("done", binding.contract.id)] if may_repeat else []
            try:
                grant = self._approvals.obtain(binding, [calls[at] for at in waiting], [*dict.fromkeys(notices)], sent)
            except Unapproved as unapproved:
                self.request = unapproved.request
                self._halt("APPROVAL_REQUIRED", f"A call of {binding.contract.id} needs approval ({self.request.id}).")
                self.raise_if_stopped()
            permits |= {at: new[at].permit_under(grant, binding) for at in waiting}
        return permits

    def _made(self, invocation: Invocation, permit: Permit, line: Line, parent: Parent) -> Told:
        try:
            with series.within(self._series):
                told = outcome_of(self._make(invocation, permit, line, parent))
        except CapabilityError as error:
            told = self._unmade(invocation.need, invocation.chosen.binding, error, parent)
        if line.is_unknown:
            self._halt("UNCERTAIN", told.get("error", {}).get("message", ""), first=True)
        return self._measured(told)

    def _unmade(self, call: Need, binding: Binding, error: CapabilityError, parent: Parent) -> Told:
        if not isinstance(error, Refused | Exhausted):
            return refusal(error)
        return refusal(error) | {"receiptId": self._refuse(call, binding, error, parent=parent.receipt_id)}

    def _measured(self, told: Told) -> Told:
        chars = len(json_values.dumps(told))
        with self._lock:
            self._result_chars += chars
        if self._result_chars > limits.SCRIPT_RESULTS_BYTES:
            self._halt("TOO_LARGE", f"The run's calls gave more than {limits.SCRIPT_RESULTS_BYTES >> 20} MiB in all.")
        return told

    def _halt(self, code: str, message: str, *, first: bool = False) -> None:
        with self._lock:
            if first or not self.stop:
                self.stop = Failure(code=code, message=message)


def refusal(error: CapabilityError) -> Told:
    """The outcome of a call that was not made."""
    return {"error": {"code": error.code, "message": clip(error.message, limits.ERROR_CHARS)}}


def _for_each(work: Callable[[int], None], places: Sequence[int], at_once: int) -> None:
    """If one raises, no more start, and those under way end first."""
    if min(at_once, len(places)) <= 1:
        for at in places:
            work(at)
        return
    waiting, broken = iter(places), threading.Event()

    def lane() -> None:
        try:
            while not broken.is_set() and (at := next(waiting, None)) is not None:
                work(at)
        except BaseException:
            broken.set()
            raise

    with ThreadPoolExecutor(at_once) as threads:
        try:
            for ended in [threads.submit(contextvars.copy_context().run, lane) for _ in range(at_once)]:
                ended.result()
        finally:
            broken.set()
