"""One run's use of its journal: matching calls against recorded ones, and recording new ones."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._model import json_values, pages, schemas
from capability._model.binding import Binding
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.policy import access_of
from capability._model.receipt import Failure
from capability._model.text import clip
from capability._run import requests
from capability._run.calls import Invocation, Run
from capability._store.journals import Entry, Journals, State, journal_id

# After any of these a write may have happened, whatever its provider made of it.
_INCONCLUSIVE = frozenset(
    {"UNCERTAIN", "CANCELLED", "BUDGET_EXCEEDED", "TIMEOUT", "CRASHED", "OUT_OF_MEMORY"}
    | {"INVALID_OUTPUT", "OUTPUT_TOO_LARGE"}
)


def is_write(binding: Binding) -> bool:
    """Whether a call may change something. One that nobody has classified may."""
    return not (is_harmless(binding) or access_of(binding) == "read")


def _is_inconclusive(run: Run) -> bool:
    """Sandboxed code that raised after it had contacted a host refused nothing: its request may have arrived."""
    if not (error := run.error):
        return False
    contacted = run.receipt.isolation and run.receipt.isolation.contacted
    return error.code in _INCONCLUSIVE or bool(contacted and "exception" in (error.details or {}))


def outcome_of(run: Run) -> dict[str, Any]:
    """A call's ending as a script gets it."""
    told: dict[str, Any] = {"receiptId": run.receipt.receipt_id}
    told |= {"content": list(run.content)} if run.content else {}
    if run.error:
        return told | {"error": {"code": run.error.code, "message": run.error.message}}
    try:
        result = json_values.inlined(run.value)
    except CapabilityError as error:  # it was done, so it is recorded as done
        return told | {
            "error": {"code": error.code, "message": f"The call succeeded, but its result is too large. {error}"}
        }
    more = {"notes": list(run.notes), pages.MORE: pages.is_first_page(run.receipt)}
    return told | {"result": result} | {key: value for key, value in more.items() if value}


class Line:
    """Where one call is recorded. The runtime tells it of each step inside that step's transaction."""

    is_unknown = False  # whether it is a write that was sent, and has no known outcome

    def sending(self, receipt_id: str) -> None:
        """The call is about to be made."""

    def unsent(self, receipt_id: str) -> None:
        """It was not made after all."""

    def ended(self, run: Run) -> None:
        """It has its receipt."""


UNRECORDED = Line()


class _Recorded(Line):
    def __init__(self, host: Host, journal: str, binding: Binding, input: Any) -> None:
        self._journals, self._journal, self._is_write = host.store.journals, journal, is_write(binding)
        self._call = binding.contract.id, _input_hash(binding, input)
        self._shown = host.secrets.scrub(requests.by_hash(input)) if self._is_write else None

    def sending(self, receipt_id: str) -> None:
        if self._is_write:
            self._journals.add(self._journal, Entry(receipt_id, *self._call, True, "sent"), self._shown)
            self.is_unknown = True

    def unsent(self, receipt_id: str) -> None:
        self._journals.remove(receipt_id)
        self.is_unknown = False

    def ended(self, run: Run) -> None:
        if self._is_write and _is_inconclusive(run):
            return
        state: State = "failed" if run.error else "done"
        if not self._is_write:
            self._journals.add(self._journal, Entry(run.receipt.receipt_id, *self._call, False, state), None)
        self._journals.end(run.receipt.receipt_id, state, json_values.dumps(outcome_of(run)))
        self.is_unknown = False


class Journal:
    """Order doesn't matter, and equal calls are counted. One thread matches; any may record."""

    def __init__(self, host: Host, id: str, about: dict[str, Any]) -> None:
        self.id, self._host = id, host
        self._journals: Journals = host.store.journals
        kept = self._journals.begin(id, about)
        self.seed: str = kept["seed"]
        self.started_at: str = kept["startedAt"]
        self.answered = 0
        self._has_written = False  # whether this attempt has asked for a write, new or recorded
        self._earlier = self._journals.entries(id)
        self._unmatched: dict[tuple[str, str], deque[Entry]] = defaultdict(deque)
        for entry in self._earlier:
            self._unmatched[entry.tool, entry.input_hash].append(entry)

    def answer(self, binding: Binding, input: Any) -> dict[str, Any] | None:
        """The outcome of an equal call of an earlier attempt, if one is still unmatched."""
        self._has_written |= is_write(binding)
        equal = self._unmatched.get((binding.contract.id, _input_hash(binding, input))) if self._earlier else None
        while equal:
            if text := self._journals.outcome(call := equal.popleft().id):
                self.answered += 1
                outcome: dict[str, Any] = json_values.loads(text)
                if "receiptId" not in outcome:  # a person settled it, and gave its result
                    outcome = {"receiptId": call, **self._host.secrets.scrub(outcome)}
                return outcome
        return None

    def line(self, binding: Binding, input: Any) -> Line:
        """The place for a new call."""
        return _Recorded(self._host, self.id, binding, input)

    def unmatched_writes(self, tool: str | None = None) -> int:
        """How many writes of earlier attempts, to one tool or to any, this one has not repeated."""
        left = (entry for equal in self._unmatched.values() for entry in equal)
        return sum(entry.is_write and entry.state == "done" and tool in (None, entry.tool) for entry in left)

    def writes(self, state: State, tool: str | None = None) -> list[dict[str, Any]]:
        """The writes in a state, as a person is told of them."""
        found = (one for one in self._journals.entries(self.id) if one.is_write and one.state == state)
        return [self._journals.shown(entry) for entry in found if tool in (None, entry.tool)]

    def uncertainty(self, cause: str = "") -> Failure | None:
        """What stops the run while a write has no known outcome. Ask only when no call is under way."""
        if not (unknown := self.writes("sent")):
            return None
        named = [f"{one['id']}, {one['tool']} with {clip(json_values.dumps(one['input']), 160)}" for one in unknown]
        message = (
            f"The run is stopped, because nobody knows whether these writes took effect: {'; '.join(named)}. "
            f"A person must check, and run `cap approvals settle ID` with --done or --resend for each. "
            + clip(cause, 400)
        )
        return Failure(code="UNCERTAIN", message=message.strip(), details={"journal": self.id, "calls": unknown})

    def close(self, run: Run, *, was_stopped: bool) -> None:
        """A success ends the journal. After a failure that the caller is told of, a failed call may be tried again."""
        if not run.error and not self._has_written and self.unmatched_writes():
            self._journals.forget_all_but_writes(self.id)  # it only looked, as one does before correcting a script
        elif not run.error:
            self._journals.delete(self.id)
        elif not was_stopped:
            self._journals.forget_failures(self.id)
            if not self._journals.entries(self.id):
                self._journals.delete(self.id)


@contextmanager
def holding(host: Host, origin: requests.Origin, invocation: Invocation, tool: str | None = None) -> Iterator[Journal]:
    """Wait until no other run has an invocation's journal. No script is part of its name, so it survives edits."""
    about = {"intent": invocation.need.intent, "folder": str(Path.cwd()), "context": origin.context}
    about |= {"caller": origin.caller} if origin.caller else {}
    name = journal_id(about | {"input": invocation.input_hash, "tool": tool})
    with host.store.journals.holding(name):
        yield Journal(host, name, host.secrets.scrub(about))


def _input_hash(binding: Binding, input: Any) -> str:
    # Unlike an approval's hash, it leaves the tool's definition out: a new description must not send a write again.
    return digest(schemas.unaliased(binding.contract, input))
