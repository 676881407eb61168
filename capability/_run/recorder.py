"""Verify and record: the only place where a receipt is written."""

import os
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from capability._host import Host
from capability._model import limits, schemas
from capability._model.binding import Binding
from capability._model.effects import effects_of, is_harmless
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.ports import Outcome
from capability._model.receipt import Consent, Failure, Ran, Receipt, Versioned
from capability._model.text import clip, timestamp
from capability._run.calls import Call, Invocation, Run, failure_of
from capability._run.out_file import write_out

_QUOTE_NOTHING = ("CANCELLED", "BUDGET_EXCEEDED", "OUTPUT_TOO_LARGE")  # the codes whose messages a receipt may keep


class Recorder:
    """Turns calls into signed receipts."""

    def __init__(self, host: Host, *, keep_values: bool) -> None:
        self._host = host
        self._keep_values = keep_values

    def announce(self, invocation: Invocation) -> str:
        """The id of a call's receipt. If the call can have effects, a crash from now on leaves a trace of it."""
        receipt_id, binding = _new_id(), invocation.chosen.binding
        if not is_harmless(binding):
            trace = {
                "receiptId": receipt_id,
                "capability": {"id": binding.contract.id, "version": binding.contract.version},
                "intent": self._host.secrets.scrub(invocation.need.intent),
                "effects": effects_of(binding, invocation.need),
                "inputHash": invocation.input_hash,
                "startedAt": timestamp(),
                "pid": os.getpid(),
            }
            self._host.store.documents.put("attempt", receipt_id, trace)
        return receipt_id

    def withdraw(self, receipt_id: str) -> None:
        """Forget an announced call."""
        self._host.store.documents.delete("attempt", receipt_id)

    def verify(self, invocation: Invocation, consent: Consent | None, call: Call, **fields: Any) -> Run:
        """Check a call's outcome, deliver its file, and draft its receipt, which also takes `fields`."""
        scrub, ending = self._host.secrets.scrub, call.ending
        fields = {"assurance": invocation.chosen.assurance, "metadata": dict(invocation.metadata) or None, **fields}
        if isinstance(ending, Failure):
            return self._failed(invocation, consent, call, ending, fields)
        binding, notes, value = invocation.chosen.binding, list(ending.notes), scrub(ending.value)
        if value is not ending.value:
            notes.append("The result held a configured secret, which is replaced by [secret].")
        result = value
        if out := invocation.need.out:
            try:
                write_out(invocation.need, value)
                result = {"$file": out}
            except CapabilityError as error:
                if is_harmless(binding):
                    return self._failed(invocation, consent, call, failure_of(error), fields)
                notes.append(str(error))  # the call has had its effects, so its result must not be lost
        # The call has happened, so a result that strays from its schema is no failure.
        if strays := schemas.violations(binding.contract.output, value):
            notes.append(f"The result strays from the declared output schema: {'; '.join(strays)}")
        metadata = {**invocation.metadata, **scrub(ending.metadata or {})}
        if invocation.out_name:  # its ending may choose the format, so a replay needs it
            metadata["out"] = invocation.out_name
        if content := tuple(scrub(ending.content)):
            metadata["contentHash"] = digest(list(content))
        fields |= {"metadata": metadata or None, "output_hash": digest(value), "output": self._kept(value)}
        if invocation.expect and (fault := invocation.expect(value)):
            return replace(self._failed(invocation, consent, call, fault, fields), value=result)
        status = "rolled_back" if invocation.purpose == "rollback" else "succeeded"
        receipt = self._draft(invocation, consent, call, status=status, **fields)
        return Run(receipt, result, tuple(scrub(notes)), stdout=scrub(ending.stdout), content=content)

    def record(self, binding: Binding, runs: Sequence[Run]) -> list[Run]:
        """Sign and store the drafted receipts of one binding's calls."""
        store = self._host.store
        with store.transaction():
            store.bindings.keep(binding)
            for run in () if is_harmless(binding) else runs:
                self.withdraw(run.receipt.receipt_id)
            receipts = store.receipts.append([run.receipt for run in runs])
        return [replace(run, receipt=receipt) for run, receipt in zip(runs, receipts, strict=True)]

    def finish(self, invocation: Invocation, consent: Consent | None, call: Call, **fields: Any) -> Run:
        """Verify and record one call."""
        return self.record(invocation.chosen.binding, [self.verify(invocation, consent, call, **fields)])[0]

    def record_proof(self, invocation: Invocation, consent: Consent, call: Call, trials: tuple[Ran, ...]) -> Receipt:
        """The receipt of trial calls that no real call followed."""
        error = None if isinstance(call.ending, Outcome) else call.ending
        status = "failed" if error else "succeeded"
        draft = self._draft(invocation, consent, call, status=status, error=error, trials=trials)
        return self.record(invocation.chosen.binding, [Run(draft)])[0].receipt

    def _failed(
        self, invocation: Invocation, consent: Consent | None, call: Call, error: Failure, fields: dict[str, Any]
    ) -> Run:
        scrub, status = self._host.secrets.scrub, "failed"
        details = dict(scrub(error.details or {}))
        content = tuple(details.pop("content", ()))  # a source has only the exception to carry it in
        error = error.replace(message=clip(scrub(error.message), limits.ERROR_CHARS), details=details or None)
        # An error's text may quote any part of the input, and a receipt holds values only on request.
        told = error.message if self._keep_values or error.code in _QUOTE_NOTHING else _bare_facts(error)
        if invocation.purpose == "rollback":
            status, error = "rollback_failed", error.replace(code="ROLLBACK_FAILED", details=None)
        kept = error.replace(message=told, details=None)
        receipt = self._draft(invocation, consent, call, status=status, error=kept, **fields)
        return Run(receipt, error=error, content=content)

    def _draft(self, invocation: Invocation, consent: Consent | None, call: Call, **fields: Any) -> Receipt:
        binding = invocation.chosen.binding
        return Receipt(
            receipt_version="2.0",
            plan_id=f"plan_{uuid.UUID(binding.digest[:32], version=4)}",
            capability=Versioned(id=binding.contract.id, version=binding.contract.version),
            started_at=timestamp(call.started),
            ended_at=timestamp(call.ended),
            duration_ms=round((call.ended - call.started) * 1000),
            effects=effects_of(binding, invocation.need),
            input_hash=invocation.input_hash,
            input=self._kept(invocation.input),
            purpose=invocation.purpose,
            intent=self._host.secrets.scrub(invocation.need.intent),
            binding=Ran.of(binding),
            approval=consent,
            isolation=call.isolation,
            **{"receipt_id": _new_id(), **fields},
        )

    def _kept(self, value: Any) -> Any:
        return self._host.secrets.scrub(value) if self._keep_values else None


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
