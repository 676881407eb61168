"""Running a chain's steps in order, each on the output of the one before."""

import time
from collections.abc import Callable, Sequence

from capability._model import feeding, pages
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.ports import Outcome
from capability._model.receipt import Consent, Failure, Isolation, Receipt
from capability._model.selection import Chosen
from capability._run import script_grants
from capability._run.calls import Call, Invocation, Run, checked_input, failure_of
from capability._run.gate import Permit


def check_steps(steps: Sequence[Binding]) -> None:
    """Raise INVALID_INPUT for a step that may stop to ask: repeating the chain would repeat the steps before it."""
    if caller := next(filter(script_grants.tools, steps), None):
        cause = f"{caller.contract.id} is a script that calls tools, and so can't be a step of a chain."
        raise CapabilityError("INVALID_INPUT", cause, "Write a script that calls each step.")


def run_chain(
    whole: Invocation, permits: Sequence[Permit], call: Callable[[Invocation, Permit], Run]
) -> tuple[Consent, Call, list[str]]:
    """The chain as one call, with its consent and its steps' receipts. A failure says which steps had run.

    Raises CapabilityError only if the first step could not start.
    """
    chain, started, previous = whole.chosen, time.time(), None
    value, extras = feeding.split_input(whole.input, chain.steps[0].binding)
    runs: list[Run] = []
    failure = None
    for number, (step, permit) in enumerate(zip(chain.steps, permits, strict=True), 1):
        if previous and not previous.plan and (pages.is_first_page(runs[-1].receipt) or pages.in_value(value)):
            message = "It was not run, because the step before gave only one page of a longer list."
            failure = Failure(code="INCOMPLETE", message=f"{message} Call that step by itself, page by page.")
            break
        # The last step is asked for the caller's file, and the chain as a whole delivers it.
        wanted = {"out": whole.out_name} if whole.out_name and number == len(chain.steps) else {}
        try:
            given = checked_input(step.binding, feeding.feed(previous, value, step.binding, extras))
            need = Need(intent=whole.need.intent, input=given, has_input=True)
            runs.append(call(Invocation(step, need, metadata=wanted), permit))
        except CapabilityError as error:
            if not runs:
                raise
            failure = failure_of(error).replace(details=None)
        if failure := failure or runs[-1].error:
            break
        previous, value = step.binding, runs[-1].value
    receipts = [run.receipt for run in runs]
    more = {pages.MORE: True} if pages.is_first_page(receipts[-1]) else None
    content = tuple(block for run in runs for block in run.content)
    outcome = Outcome(value, tuple(note for run in runs for note in run.notes), more, content, files=runs[-1].written)
    if failure and content:
        failure = failure.replace(details={**(failure.details or {}), "content": content})
    ending = _explained(failure, chain, receipts) if failure else outcome
    consent = next((permit.consent for permit in permits if permit.consent.by != "policy"), permits[0].consent)
    return consent, Call(Isolation(kind="steps"), started, time.time(), ending), [one.receipt_id for one in receipts]


def _explained(failure: Failure, chain: Chosen, receipts: list[Receipt]) -> Failure:
    done = [receipt for receipt in receipts if not receipt.error]
    names = [step.binding.call for step in chain.steps]
    before = f"These steps had run: {', '.join(names[: len(done)])}." if done else "No other step had run."
    message = f"Step {len(done) + 1} of {len(names)}, {names[len(done)]}, failed. {before} {failure.message}"
    completed = [{"call": name, "receiptId": receipt.receipt_id} for name, receipt in zip(names, done, strict=False)]
    return failure.replace(message=message, details={**(failure.details or {}), "completedSteps": completed})
