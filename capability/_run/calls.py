"""What happened when a runner was called, before it is verified and recorded."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from capability._model import json_values
from capability._model.errors import CapabilityError, OutOfTime
from capability._model.ports import Outcome
from capability._model.receipt import Failure, Isolation

NOWHERE = Isolation(kind="none")


@dataclass(frozen=True, slots=True)
class Call:
    """An outcome as boundary data, or a failure."""

    isolation: Isolation
    started: float
    ended: float
    ending: Outcome | Failure

    @classmethod
    def made(cls, isolation: Isolation, call: Callable[[], Outcome]) -> "Call":
        """Time a call and catch its failure. STALE_BINDING passes through, because nothing ran."""
        started = time.time()
        ending: Outcome | Failure
        try:
            ending = _as_data(call())
        except (Exception, OutOfTime) as error:
            if isinstance(error, CapabilityError) and error.code == "STALE_BINDING":
                raise
            ending = failure_of(error)
        return cls(isolation, started, time.time(), ending)

    @classmethod
    def unmade(cls, error: BaseException) -> "Call":
        """A call that was stopped before it reached any runner."""
        now = time.time()
        return cls(NOWHERE, now, now, failure_of(error))


def failure_of(error: BaseException) -> Failure:
    """An exception as a receipt tells of it."""
    if isinstance(error, CapabilityError):
        return Failure(code=error.code, message=_printable(error.message), details=error.details or None)
    if isinstance(error, OutOfTime):
        cause = "The task's run time was used up, so the call was cut off."
        return Failure(code="BUDGET_EXCEEDED", message=f"{cause} Any effects that it has may have happened.")
    if isinstance(error, Exception):
        return Failure(name=type(error).__name__, message=_printable(f"{type(error).__name__}: {error}"))
    return Failure(code="CANCELLED", message="The call was cancelled. Any effects that it has may have happened.")


def _as_data(outcome: Outcome) -> Outcome:
    try:
        return Outcome(json_values.result(outcome.value), outcome.notes, outcome.metadata)
    except CapabilityError as error:
        raise CapabilityError("INVALID_OUTPUT", f"The result can't be returned. {error}") from None


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # a lone surrogate could not be signed
