"""One call from start to end: what is to be called, what happened, and its record."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from capability._model import json_values, limits, schemas
from capability._model.allowance import in_force
from capability._model.binding import Binding
from capability._model.errors import CapabilityError, OutOfTime
from capability._model.hashing import digest
from capability._model.held import Held
from capability._model.hosts import noting_visits
from capability._model.need import Need
from capability._model.ports import Outcome, Runner
from capability._model.receipt import Failure, Isolation, Purpose, Receipt
from capability._model.resolution import File
from capability._model.selection import Chosen
from capability._model.sketches import sketch
from capability._run import script_grants

NOWHERE = Isolation(kind="none")


@dataclass(frozen=True)
class Invocation:
    """A call to be made. `need` holds the intent, the input and the `out` file of this very call."""

    chosen: Chosen
    need: Need
    purpose: Purpose = "run"
    metadata: Mapping[str, Any] = field(default_factory=dict)  # for the receipt
    expect: Callable[[Any], Failure | None] | None = None  # what is wrong with a result, if anything

    @property
    def given(self) -> Any:
        """The input as the caller wrote it, which receipts and approvals keep. None means no arguments."""
        return self.need.input if self.need.has_input else {}

    @cached_property
    def input(self) -> Any:
        """The input as it is sent."""
        return _as_sent(self.chosen.binding, self.given)

    @cached_property
    def input_hash(self) -> str:
        """The digest of the input."""
        return digest(self.given)

    @property
    def out_name(self) -> str | None:
        """The name of the file that the call is asked for. A replay or a chain's last step asks, and writes none."""
        return self.need.out_name or self.metadata.get("out")


@dataclass(frozen=True)
class Run:
    """A finished call with its receipt."""

    receipt: Receipt
    value: Any = None
    notes: tuple[str, ...] = ()
    error: Failure | None = None  # with the text and details that a receipt leaves out
    content: tuple[dict[str, Any], ...] = ()
    stdout: str | None = None
    files: tuple[File, ...] = ()
    written: Mapping[str, Held] | None = None  # as in its Outcome, for the chain that it is a step of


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
        with noting_visits() as visits:
            try:
                ending = _as_data(call())
            except (Exception, OutOfTime) as error:
                if isinstance(error, CapabilityError) and error.code == "STALE_BINDING":
                    raise
                ending = failure_of(error)
        if visits.granted:
            isolation = isolation.replace(hosts=visits.granted, contacted=tuple(sorted(visits.contacted)))
            ending = _with_troubles(ending, visits.troubles)
        return cls(isolation, started, time.time(), ending)

    @classmethod
    def unmade(cls, error: BaseException) -> "Call":
        """A call that was stopped before it reached any runner."""
        now = time.time()
        return cls(NOWHERE, now, now, failure_of(error))


def _with_troubles(ending: Outcome | Failure, troubles: list[str]) -> Outcome | Failure:
    """Libraries often keep to themselves why a connection failed. It comes first, since a long message is cut."""
    if isinstance(ending, Outcome):
        return replace(ending, notes=(*ending.notes, *troubles))
    untold = [words for words in troubles if words not in ending.message[: limits.ERROR_CHARS // 2]]
    return ending.replace(message="\n".join([*untold, ending.message]))


def call_on(runner: Runner, binding: Binding, input: Any, out: str | None = None) -> Outcome:
    """Make a call with the binding's allowance, and with files in the form that the runner takes."""
    size = sum(content.size for content in json_values.held_files(input))
    with in_force(script_grants.allowance(binding).for_files(size)):
        return runner.call(binding, input if streams_files(runner) else json_values.inlined(input), out=out)


def streams_files(runner: Runner) -> bool:
    """Whether a runner takes held files. Any other gets their content as base64."""
    return getattr(runner, "streams_files", False)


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


def checked_input(binding: Binding, input: Any) -> Any:
    """The input as it is sent. Raises INVALID_INPUT, but not for a plan, which may reorder and convert arguments."""
    if (not binding.plan or binding.is_provided_script) and (problems := schemas.misfit(binding.contract, input)):
        raise invalid_input(binding.contract.id, binding.contract.input, problems)
    return _as_sent(binding, input)


def _as_sent(binding: Binding, input: Any) -> Any:
    return input if binding.plan and not binding.is_provided_script else schemas.converted(binding.contract, input)


def invalid_input(operation: str, schema: Any, problems: list[str]) -> CapabilityError:
    """The error for an input that breaks an operation's schema."""
    cause = f"The input does not fit {operation}: {'; '.join(problems)}."
    cause += f" It takes {sketch(schema)}." if schema else ""
    return CapabilityError("INVALID_INPUT", cause, "Nothing was run.", {"id": operation, "inputSchema": schema})


def _as_data(outcome: Outcome) -> Outcome:
    try:
        content = tuple(map(json_values.result, outcome.content))
        return replace(outcome, value=json_values.result(outcome.value), content=content)
    except CapabilityError as error:
        raise CapabilityError("INVALID_OUTPUT", f"The result can't be returned. {error}") from None


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # a lone surrogate could not be signed
