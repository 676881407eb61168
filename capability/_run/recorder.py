"""Run, verify, record: the only place where a chosen binding is called and a receipt is written."""

import os
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._job import Chosen, Job, Trial
from capability._model import json_values, limits, schemas
from capability._model.binding import Binding
from capability._model.errors import CapabilityError, OutOfTime
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.ports import Outcome, Runner, Source
from capability._model.receipt import Consent, Failure, Ran, Receipt, Versioned
from capability._model.text import clip, timestamp
from capability._run.calls import Call, failure_of
from capability._run.gate import effects_of, is_harmless
from capability._run.out_file import write_out
from capability._run.pool import Pool

_QUOTE_NOTHING = ("CANCELLED", "BUDGET_EXCEEDED", "NOT_PROVEN", "OUTPUT_TOO_LARGE")  # codes, by their messages


@dataclass(frozen=True)
class Run:
    """A finished call with its receipt."""

    receipt: Receipt
    value: Any = None
    notes: tuple[str, ...] = ()
    error: Failure | None = None  # with the details that a receipt leaves out


class Executor:
    """Calls bindings that the gate has authorized."""

    def __init__(self, host: Host, *, keep_values: bool = False) -> None:
        self._host = host
        self._keep_values = keep_values
        self.pool = Pool()

    def run(
        self, job: Job, chosen: Chosen, consent: Consent, amend: Callable[[Run], Run] = lambda run: run, **fields: Any
    ) -> Run:
        """Call once with the job's input and store the receipt, which takes `fields` and which `amend` may judge.

        Raises CapabilityError only if nothing ran, or if the receipt could not be stored.
        """
        binding, store = chosen.binding, self._host.store
        given = checked_input(binding, job.input)
        fields = {"receipt_id": _new_id(), "assurance": chosen.assurance} | fields
        _ = store.receipts.key  # a run that could not be signed must not start
        with job.budget.spending(store), self.pool.lend(chosen.source, binding) as runner:
            job.before_call()
            isolation, started = runner.isolation, time.time()
            if not is_harmless(binding):
                self._announce(job, binding, fields["receipt_id"])
            try:
                call = Call.made(isolation, partial(runner.call, binding, given, out=job.out_name))
            except CapabilityError:
                store.documents.delete("attempt", fields["receipt_id"])
                raise
            except BaseException as error:
                with suppress(CapabilityError):
                    cut_off = Call(isolation, started, time.time(), failure_of(error))
                    self.record(binding, [self.verify(job, binding, consent, cut_off, **fields)])
                raise
        return self.record(binding, [amend(self.verify(job, binding, consent, call, **fields))])[0]

    def verify(self, job: Job, binding: Binding, consent: Consent | None, call: Call, **fields: Any) -> Run:
        """Check a call's outcome, deliver its file, and draft its receipt, which takes over the job's trials."""
        scrub, ending = self._host.secrets.scrub, call.ending
        fields = {"receipt_id": _new_id(), "purpose": "run", **fields, **(job.receipt_fields or {})}
        written = False
        if isinstance(ending, Outcome) and (clean := scrub(ending.value)) is not ending.value:
            note = "The result held a configured secret, which is replaced by [secret]."
            ending = replace(ending, value=clean, notes=(*ending.notes, note))
        if isinstance(ending, Outcome) and job.need.out:
            try:
                write_out(job.need, ending.value)
                written = True
            except CapabilityError as error:  # a call that had effects has happened, and its result must not be lost
                ending = (
                    failure_of(error) if is_harmless(binding) else replace(ending, notes=(*ending.notes, str(error)))
                )
        if isinstance(ending, Failure):
            failure = ending.replace(
                message=clip(scrub(ending.message), limits.ERROR_CHARS), details=scrub(ending.details)
            )
            fields |= {"status": "failed", "error": failure}
            return Run(self._draft(job, binding, consent, call, fields), error=failure)
        notes = list(ending.notes)
        # The call has happened, so a result that strays from its schema is no failure.
        if strays := schemas.violations(binding.contract.output, ending.value):
            notes.append(f"The result strays from the declared output schema: {'; '.join(strays)}")
        metadata = {**fields.get("metadata", {}), **scrub(ending.metadata or {})}
        if job.out_name:  # its ending may choose the format, so a replay needs it
            metadata["out"] = job.out_name
        made = {"status": "succeeded", "output_hash": digest(ending.value), "output": self._kept(ending.value)}
        receipt = self._draft(job, binding, consent, call, made | fields | {"metadata": metadata or None})
        return Run(receipt, {"$file": job.need.out} if written else ending.value, tuple(scrub(notes)))

    def record(self, binding: Binding, runs: Sequence[Run]) -> list[Run]:
        """Sign and store the receipts of one binding's calls."""
        store = self._host.store
        with store.transaction():
            store.bindings.keep(binding)
            for run in () if is_harmless(binding) else runs:
                store.documents.delete("attempt", run.receipt.receipt_id)
            receipts = store.receipts.append([self._discreet(run.receipt) for run in runs])
        return [replace(run, receipt=receipt) for run, receipt in zip(runs, receipts, strict=True)]

    @contextmanager
    def trying(self, job: Job, source: Source, binding: Binding, consent: Consent) -> Iterator[Runner]:
        """A runner for trial calls, which the job's next receipt will name."""
        if not is_harmless(binding):
            cause = f"{binding.locator} may have outside effects, so it is not tried."
            raise CapabilityError("PERMISSION_DENIED", cause)
        try:
            with job.budget.spending(self._host.store, calls=0), self.pool.lend(source, binding) as runner:
                job.trials.append(Trial(binding, consent, runner.isolation, time.time()))
                yield runner
        except OutOfTime as error:
            raise CapabilityError("BUDGET_EXCEEDED", failure_of(error).message) from None

    def failed_example(self, job: Job, source: Source, binding: Binding, consent: Consent) -> str | None:
        """Try the job's examples on a finished binding; say how the first one fails, if any does."""
        with self.trying(job, source, binding, consent) as runner:
            return failed_example(runner, binding, job.need)

    def record_trials(self, job: Job, *, proven: bool) -> Receipt | None:
        """Write a receipt for trial calls that no real call followed."""
        if not job.trials:
            return None
        last = job.trials[-1]
        call = Call(last.isolation, job.trials[0].started, time.time(), Outcome(None))
        fields: dict[str, Any] = {"receipt_id": _new_id(), "purpose": "proof", "status": "succeeded"}
        if not proven:
            fields |= {"status": "failed", "error": Failure(code="NOT_PROVEN", message="No operation was settled on.")}
        return self.record(last.binding, [Run(self._draft(job, last.binding, last.consent, call, fields))])[0].receipt

    def _announce(self, job: Job, binding: Binding, receipt_id: str) -> None:
        """Store the intent to run, so that a crash leaves a trace."""
        trace = {
            "receiptId": receipt_id,
            "capability": {"id": binding.contract.id, "version": binding.contract.version},
            "intent": self._host.secrets.scrub(job.need.intent),
            "effects": effects_of(binding, job.need),
            "inputHash": job.input_hash,
            "startedAt": timestamp(),
            "pid": os.getpid(),
        }
        self._host.store.documents.put("attempt", receipt_id, trace)

    def _draft(
        self, job: Job, binding: Binding, consent: Consent | None, call: Call, fields: dict[str, Any]
    ) -> Receipt:
        trials = {trial.binding.scope: Ran.of(trial.binding) for trial in job.trials}
        job.trials.clear()
        return Receipt(
            receipt_version="2.0",
            plan_id=f"plan_{uuid.UUID(binding.digest[:32], version=4)}",
            capability=Versioned(id=binding.contract.id, version=binding.contract.version),
            started_at=timestamp(call.started),
            ended_at=timestamp(call.ended),
            duration_ms=round((call.ended - call.started) * 1000),
            effects=effects_of(binding, job.need),
            input_hash=job.input_hash,
            input=self._kept(job.input),
            intent=self._host.secrets.scrub(job.need.intent),
            binding=Ran.of(binding),
            approval=consent,
            isolation=call.isolation,
            trials=tuple(trials.values()) or None,
            **fields,
        )

    def _discreet(self, receipt: Receipt) -> Receipt:
        """An error's text may quote any part of the input, and a receipt holds values only on request."""
        if not (error := receipt.error):
            return receipt
        told = error.message if self._keep_values or error.code in _QUOTE_NOTHING else _bare_facts(error)
        return receipt.model_copy(update={"error": error.replace(message=told, details=None)})

    def _kept(self, value: Any) -> Any:
        return self._host.secrets.scrub(value) if self._keep_values else None


def failed_example(runner: Runner, binding: Binding, need: Need) -> str | None:
    """How a binding fails the first example that it fails, each being run as a real call is."""
    for number, example in enumerate(need.examples, 1):
        ending = try_once(runner, binding, example.input, need.out and Path(need.out).name)
        if isinstance(ending, Failure):
            return f"example {number} failed: {clip(ending.message, 200)}"
        if not json_values.same(ending.value, example.output):
            return f"example {number} gave {clip(json_values.dumps(ending.value), 200)}"
    return None


def try_once(runner: Runner, binding: Binding, input: Any, out: str | None = None) -> Outcome | Failure:
    """One trial call on a runner from `Executor.trying`."""
    return Call.made(runner.isolation, lambda: runner.call(binding, checked_input(binding, input), out=out)).ending


def checked_input(binding: Binding, input: Any) -> Any:
    """Return the input, or raise INVALID_INPUT. A plan may reorder and convert arguments, so only running it tells."""
    if not binding.plan and (problems := schemas.misfit(binding.contract, input)):
        raise invalid_input(binding.contract.id, binding.contract.input, problems)
    return input


def invalid_input(operation: str, schema: Any, problems: list[str]) -> CapabilityError:
    """The error for an input that breaks an operation's schema."""
    cause = f"The input does not fit {operation}: {'; '.join(problems)}."
    return CapabilityError("INVALID_INPUT", cause, "Nothing was run.", {"id": operation, "inputSchema": schema})


def _bare_facts(error: Failure) -> str:
    details = {"exception": None if error.name == "CapabilityError" else error.name, **(error.details or {})}
    facts = [
        f"{label}{value}"
        for key, label in (("exception", ""), ("status", "HTTP "), ("exitStatus", "exit status "))
        if (value := details.get(key)) is not None and re.fullmatch(r"-?\d{1,3}|[A-Za-z_][\w.]{0,60}", str(value))
    ]
    done = details.get("completedSteps")
    what = f"Step {len(done) + 1}" if isinstance(done, list) else "The call"
    return f"{what} failed with {', '.join(facts) or error.code}."


def _new_id() -> str:
    return f"receipt_{uuid.uuid4()}"
