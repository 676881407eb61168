"""Running a planned chain: one authorization for all steps, a receipt for each, and one that links them."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from capability._job import Chosen, Job
from capability._model import feeding, pages
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import Outcome
from capability._model.receipt import Failure, Isolation, Receipt
from capability._resolve.chain import authorize_all
from capability._run.calls import Call
from capability._run.gate import Denied
from capability._run.recorder import Run

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine


def run_chain(engine: "Engine", job: Job, chain: Chosen) -> Run:
    """Raises Refused or ApprovalRequired before step one. A later failure says which steps had run."""
    bindings = [step.binding for step in chain.steps]
    consents = authorize_all(engine, job, bindings, [binding.call for binding in bindings])
    started, previous = time.time(), None
    value, extras = feeding.split_input(job.input, chain.steps[0].binding)
    runs: list[Run] = []
    failure = None
    for step, consent in zip(chain.steps, consents, strict=True):
        if previous and not previous.plan and (pages.is_first_page(runs[-1].receipt) or pages.in_value(value)):
            message = "It was not run, because the step before gave only one page of a longer list."
            failure = Failure(code="INCOMPLETE", message=f"{message} Call that step by itself, page by page.")
            break
        need = Need(intent=job.need.intent, input=feeding.feed(previous, value, step.binding, extras), has_input=True)
        # The last step is asked for the caller's file, and the composite delivers it.
        wanted = {"metadata": {"out": job.out_name}} if job.out_name and step is chain.steps[-1] else None
        try:
            engine.gate.refuse_denied(job, step.binding, need)
            runs.append(engine.executor.run(replace(job.step(need), trials=[], receipt_fields=wanted), step, consent))
        except Denied as denial:
            if not runs:
                raise
            failure = Failure(code="PERMISSION_DENIED", message=f"It may not run: {denial}.")
        except CapabilityError as refusal:
            if not runs:
                raise
            failure = Failure(code=refusal.code, message=engine.host.secrets.scrub(refusal.message))
        if failure := failure or runs[-1].error:
            break
        previous, value = step.binding, runs[-1].value
    consent = next((consent for consent in consents if consent.by != "policy"), consents[0])
    receipts = [run.receipt for run in runs]
    notes = tuple(note for run in runs for note in run.notes)
    more = {pages.MORE: True} if pages.is_first_page(receipts[-1]) else None
    call = Call(
        Isolation(kind="steps"),
        started,
        time.time(),
        _explained(failure, chain, receipts) if failure else Outcome(value, notes, more),
    )
    fields = {"assurance": chain.assurance, "steps": [receipt.receipt_id for receipt in receipts]}
    return engine.executor.record(chain.binding, [engine.executor.verify(job, chain.binding, consent, call, **fields)])[
        0
    ]


def _explained(failure: Failure, chain: Chosen, receipts: list[Receipt]) -> Failure:
    done = [receipt for receipt in receipts if not receipt.error]
    names = [step.binding.call for step in chain.steps]
    before = f"These steps had run: {', '.join(names[: len(done)])}." if done else "No other step had run."
    message = f"Step {len(done) + 1} of {len(names)}, {names[len(done)]}, failed. {before} {failure.message}"
    completed = [{"call": name, "receiptId": receipt.receipt_id} for name, receipt in zip(names, done, strict=False)]
    return failure.replace(message=message, details={**(failure.details or {}), "completedSteps": completed})
