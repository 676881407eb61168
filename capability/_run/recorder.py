"""Verify and record: the only place where a receipt is written."""

import os
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from capability._model import json_values, limits, schemas
from capability._model.binding import Binding
from capability._model.callers import Labels, account, fields_as_labels
from capability._model.effects import effects_of, is_harmless
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.held import Held, held_in
from capability._model.need import Need
from capability._model.ports import Outcome
from capability._model.receipt import Consent, Failure, Ran, Receipt, Versioned
from capability._model.resolution import File
from capability._model.text import clip, timestamp
from capability._run import script_grants
from capability._run.calls import NOWHERE, Call, Invocation, Run, failure_of
from capability._run.gate import Gate
from capability._run.out_file import write_out
from capability._run.results import Results
from capability._run.terms import Terms
from capability._system import holding

_QUOTE_NOTHING = ("CANCELLED", "BUDGET_EXCEEDED", "OUTPUT_TOO_LARGE")  # the codes whose messages a receipt may keep


class Recorder:
    """Turns one caller's calls into signed receipts."""

    def __init__(self, gate: Gate, results: Results, terms: Terms) -> None:
        self._host, self._guard, self._results = gate.host, gate.files, results
        self._keep_values, self._recorded, self._terms = gate.options.keep_values, gate.recorded, terms

    def announce(self, invocation: Invocation) -> str:
        """The id of a call's receipt. If it can have effects or is the caller's script, a crash now leaves a trace."""
        receipt_id, binding = _new_id(), invocation.chosen.binding
        if not (harmless := is_harmless(binding)) or (invocation.need.script and binding.is_own_script):
            trace = {
                "receiptId": receipt_id,
                "capability": {"id": binding.contract.id, "version": binding.contract.version},
                "intent": self._host.secrets.scrub(invocation.need.intent),
                "effects": effects_of(binding, invocation.need),
                "inputHash": invocation.input_hash,
                "startedAt": timestamp(),
                "pid": os.getpid(),
                "caller": self._terms.caller or account(),
                "labels": self._labels(binding, invocation.given) or {},
            }
            if parent := invocation.metadata.get("parent"):
                trace["metadata"] = {"parent": parent}
            with self._host.store.transaction(synced=False) if harmless else nullcontext():
                self._host.store.documents.put("attempt", receipt_id, trace | ({"harmless": True} if harmless else {}))
        return receipt_id

    def withdraw(self, receipt_id: str) -> None:
        """Forget an announced call."""
        self._host.store.documents.delete("attempt", receipt_id)

    def verify(
        self,
        invocation: Invocation,
        consent: Consent | None,
        call: Call,
        withheld: CapabilityError | None = None,
        is_nested: bool = False,
        **fields: Any,
    ) -> Run:
        """Check a call's outcome, deliver its files unless they are `withheld`, and draft its receipt with `fields`."""
        scrub, ending = self._host.secrets.scrub, call.ending
        fields = {"assurance": invocation.chosen.assurance, "metadata": dict(invocation.metadata) or None, **fields}
        if isinstance(ending, Failure):
            return self._failed(invocation, consent, call, ending, fields)
        binding, out, notes = invocation.chosen.binding, invocation.need.out, list(ending.notes)
        try:
            value, written = self._without_secrets(ending, notes)
        except CapabilityError as error:
            return self._failed(invocation, consent, call, failure_of(error), fields)
        result, files, paths = value, written or {}, list[Path]()
        if out:
            try:
                if withheld:
                    raise withheld
                files, paths = write_out(invocation.need, value, files)
                self._guard.wrote(paths)
                result = {"$file": out} if paths and written is None else value
                notes += [f"The call wrote no file, so nothing was put in {out}."] * (not paths)
            except CapabilityError as error:
                # A script's journal lets it be repeated without its calls being made again.
                if is_harmless(binding) or (script_grants.tools(binding) and not script_grants.hosts(binding)):
                    return self._failed(invocation, consent, call, failure_of(error), fields)
                notes.append(str(error))  # the call has had its effects, so its result must not be lost
        elif files and invocation.purpose != "replay":
            notes.append("The files that it wrote were not saved, because no `out` was given.")
        if out or invocation.purpose == "replay":
            result = json_values.inlined_where_small(result)
        # The call has happened, so a result that strays from its schema is no failure.
        if strays := schemas.violations(binding.contract.output, value):
            notes.append(f"The result strays from the declared output schema: {'; '.join(strays)}")
        metadata = {**invocation.metadata, **scrub(ending.metadata or {})}
        if written:
            metadata["filesHash"] = digest({name: content.sha256 for name, content in written.items()})
        if invocation.out_name:  # its ending may choose the format, so a replay needs it
            metadata["out"] = invocation.out_name
        if content := tuple(scrub(ending.content)):
            metadata["contentHash"] = digest(list(content))
        fields |= {"metadata": metadata or None, "output_hash": digest(value), "output": self._kept(value)}
        if invocation.expect and (fault := invocation.expect(value)):
            return replace(self._failed(invocation, consent, call, fault, fields), value=result)
        status = "rolled_back" if invocation.purpose == "rollback" else "succeeded"
        receipt = self._draft(invocation, consent, call, status=status, **fields)
        kept = {invocation.out_name or "file": whole} if (whole := held_in(value)) else files
        if not is_nested:  # the script or the list that made the call has its result
            self._results.keep(self._terms.caller, receipt.receipt_id, value, kept, is_file=bool(whole))
        run = Run(receipt, result, tuple(scrub(notes)), stdout=scrub(ending.stdout), content=content)
        return replace(run, files=_described(files, paths), written=written) if files or written is not None else run

    def record(self, binding: Binding, runs: Sequence[Run]) -> list[Run]:
        """Sign and store the drafted receipts of one binding's calls."""
        store = self._host.store
        with store.transaction():
            store.bindings.keep(binding)
            for run in () if is_harmless(binding) and not binding.is_own_script else runs:
                self.withdraw(run.receipt.receipt_id)
            receipts = store.receipts.append([run.receipt for run in runs])
        return [replace(run, receipt=receipt) for run, receipt in zip(runs, receipts, strict=True)]

    def finish(
        self,
        invocation: Invocation,
        consent: Consent | None,
        call: Call,
        *,
        also: Callable[[Run], None] = lambda run: None,
        is_nested: bool = False,
        **fields: Any,
    ) -> Run:
        """Verify and record one call. What `also` stores reaches the disk with its receipt, or not at all.

        A nested call's receipt is synced with the next write's announcement, or with its parent's receipt.
        """
        draft = self.verify(invocation, consent, call, is_nested=is_nested, **fields)
        with self._host.store.transaction(synced=not is_nested):
            [run] = self.record(invocation.chosen.binding, [draft])
            also(run)
        return run

    def record_proof(self, invocation: Invocation, consent: Consent, call: Call, trials: tuple[Ran, ...]) -> Receipt:
        """The receipt of trial calls that no real call followed."""
        error = None if isinstance(call.ending, Outcome) else call.ending
        status = "failed" if error else "succeeded"
        draft = self._draft(invocation, consent, call, status=status, error=error, trials=trials)
        return self.record(invocation.chosen.binding, [Run(draft)])[0].receipt

    def refuse(
        self, need: Need, binding: Binding | None, error: CapabilityError, meant: str = "none", parent: str = ""
    ) -> str:
        """The id of a new receipt for a call that was not let through. With no binding, it names what was `meant`."""
        scrub, now, given = self._host.secrets.scrub, timestamp(), need.input if need.has_input else {}
        contract = binding.contract if binding else None
        draft = Receipt(
            receipt_version="2.0",
            receipt_id=_new_id(),
            plan_id=f"plan_{uuid.UUID(binding.digest[:32], version=4) if binding else uuid.uuid4()}",
            capability=Versioned(id=contract.id if contract else meant, version=contract.version if contract else "0"),
            status="refused",
            started_at=now,
            ended_at=now,
            duration_ms=0,
            effects=(),
            input_hash=digest(given),
            input=self._kept(given),
            error=Failure(code=error.code, message=clip(scrub(failure_of(error).message), limits.ERROR_CHARS)),
            purpose="run",
            intent=scrub(need.intent),
            binding=Ran.of(binding) if binding else None,
            caller=self._terms.caller or account(),
            labels=self._labels(binding, given),
            isolation=NOWHERE,
            metadata={"parent": parent} if parent else None,
        )
        self._host.store.receipts.prepare()
        self._host.store.receipts.append([draft])
        return draft.receipt_id

    def _labels(self, binding: Binding | None, given: Any) -> Labels | None:
        """The host's labels, and the fields that the policy records. Where they differ, both values count."""
        labels: Labels = dict(self._terms.labels)
        if self._recorded:
            args, kwargs = json_values.arguments(schemas.unaliased(binding.contract, given) if binding else given)
            named = dict(zip((binding and binding.contract.positional) or (), args, strict=False))
            labels |= fields_as_labels([dict(labels), named, list(args), kwargs], {*self._recorded})
        scrub = self._host.secrets.scrub
        return {k: scrub(v) if isinstance(v, str) else tuple(map(scrub, v)) for k, v in labels.items()} or None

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
            input=self._kept(invocation.given),
            purpose=invocation.purpose,
            intent=self._host.secrets.scrub(invocation.need.intent),
            binding=Ran.of(binding),
            caller=self._terms.caller or account(),
            labels=self._labels(binding, invocation.given),
            approval=consent,
            isolation=call.isolation,
            **{"receipt_id": _new_id(), **fields},
        )

    def _kept(self, value: Any) -> Any:
        keeps = self._keep_values and json_values.fits_as_data(value)
        return self._host.secrets.scrub(json_values.inlined(value)) if keeps else None

    def _without_secrets(self, ending: Outcome, notes: list[str]) -> tuple[Any, Mapping[str, Held] | None]:
        """An outcome's value and files. Raises INVALID_OUTPUT for a secret that can't be replaced."""
        secrets, found = self._host.secrets, []

        def cleaned(content: Held) -> Held:
            if not secrets.any_in(content.pieces()):
                return content
            if not content.fits_a_value:
                raise CapabilityError("INVALID_OUTPUT", "A large file that the call wrote holds a configured secret.")
            found.append(content)
            return holding.hold([json_values.as_bytes(secrets.scrub(json_values.inlined({"$bytes": content}))) or b""])

        if any(secrets.scrub(name) != name for name in ending.files or ()):
            raise CapabilityError("INVALID_OUTPUT", "The name of a file that the call wrote holds a configured secret.")
        files = ending.files and {name: cleaned(content) for name, content in ending.files.items()}
        value = {"$bytes": cleaned(content)} if (content := held_in(ending.value)) else secrets.scrub(ending.value)
        if found or not (content or value is ending.value):
            notes.append("The result held a configured secret, which is replaced by [secret].")
        return value, files


def _described(files: Mapping[str, Held], paths: Sequence[Path]) -> tuple[File, ...]:
    return tuple(
        File(
            name=name, bytes=one.size, media_type=_media_type(name), sha256=one.sha256, path=str(path) if path else None
        )
        for (name, one), path in zip_longest(files.items(), paths)
    )


def _media_type(name: str) -> str:
    import mimetypes

    kind, packing = mimetypes.guess_type(f"/{name}", strict=False)
    if packing:
        return "application/gzip" if packing == "gzip" else f"application/x-{packing}"
    return kind or "application/octet-stream"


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
