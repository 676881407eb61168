"""Journals: the calls of runs that have not succeeded yet, kept so that repeating a run sends none of them again."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.hashing import digest
from capability._model.text import timestamp
from capability._store.database import Database
from capability._store.documents import Documents
from capability._system import locks

State = Literal["sent", "done", "failed"]  # `sent` has no outcome: it is under way, or nobody knows how it ended


@dataclass(frozen=True, slots=True)
class Entry:
    """One recorded call, named by its receipt's id. Its input and outcome are read only when they are wanted."""

    id: str
    tool: str
    input_hash: str
    is_write: bool
    state: State


def journal_id(owner: dict[str, Any]) -> str:
    """The name of the journal that belongs to some facts, such as an intent and a folder. Unset ones don't count."""
    return f"journal_{digest({name: fact for name, fact in owner.items() if fact is not None})[:24]}"


class Journals:
    """Only the host's own routes call `settle` and `discard`: nothing that a model sends reaches them."""

    def __init__(self, database: Database, lock_folder: Path) -> None:
        self._database, self._locks = database, lock_folder
        with suppress(CapabilityError):  # a store that can't be written can still be read
            self._expire()

    @contextmanager
    def holding(self, journal: str, *, wait: bool = True) -> Iterator[None]:
        """Be the only user of a journal. Without `wait`, raises JOURNAL_IN_USE."""
        path = self._locks / journal
        if not (held := locks.lock(path) if wait else locks.try_lock(path)):
            raise CapabilityError("JOURNAL_IN_USE", f"The run of {journal} is under way.", "Wait until it ends.")
        with held:
            try:
                yield
            finally:
                path.unlink()

    def begin(self, journal: str, about: dict[str, Any]) -> dict[str, Any]:
        """What is kept about a held journal, with its `seed` and `startedAt`. It is made if there is none."""
        with self._database.transaction():
            self._expire(journal)
            kept = self._about(journal) or about | {"seed": secrets.token_hex(16), "startedAt": timestamp()}
            row = journal, _expiry(), json_values.dumps(kept)
            self._database.rows("INSERT OR REPLACE INTO journals VALUES (?, ?, ?)", *row)
        return kept

    def entries(self, journal: str) -> list[Entry]:
        """A journal's calls, oldest first."""
        query = "SELECT id, tool, input_hash, input IS NOT NULL, state FROM journal_calls WHERE journal = ?"
        return [Entry(*row) for row in self._database.rows(f"{query} ORDER BY rowid", journal)]

    def add(self, journal: str, entry: Entry, input: Any) -> None:
        """Record a call. A write keeps its input, for the person who may have to judge it."""
        shown = json_values.dumps(input) if entry.is_write else None
        row = entry.id, journal, entry.tool, entry.input_hash, entry.state, shown
        self._database.rows("INSERT INTO journal_calls VALUES (?, ?, ?, ?, ?, NULL, ?, NULL)", *row)

    def end(self, call: str, state: State, outcome: str) -> None:
        """Record how a call ended, as JSON text. All but a write that was or may have been done will expire."""
        expiry = "iif(input IS NULL OR ?1 = 'failed', ?2, NULL)"
        query = f"UPDATE journal_calls SET state = ?1, expires_at = {expiry}, outcome = ?3 WHERE id = ?4"
        self._database.rows(query, state, _expiry(), outcome, call)

    def remove(self, call: str) -> None:
        """Forget a call."""
        self._database.rows("DELETE FROM journal_calls WHERE id = ?", call)

    def outcome(self, call: str) -> str | None:
        """How a call ended, as JSON text; None if it has expired."""
        rows = self._database.rows("SELECT outcome FROM journal_calls WHERE id = ?", call)
        return rows[0][0] if rows else None

    def shown(self, entry: Entry) -> dict[str, Any]:
        """A write as a person is told of it."""
        [(text,)] = self._database.rows("SELECT input FROM journal_calls WHERE id = ?", entry.id)
        return {"id": entry.id, "tool": entry.tool, "input": json_values.loads(text)}

    def forget_failures(self, journal: str) -> None:
        """Let the calls that are known to have failed be made again."""
        self._database.rows("DELETE FROM journal_calls WHERE journal = ? AND state = 'failed'", journal)

    def forget_all_but_writes(self, journal: str) -> None:
        """Let every call be made again but the writes that were or may have been done."""
        with self._database.transaction(erasing=True):
            self._database.rows("DELETE FROM journal_calls WHERE journal = ? AND expires_at IS NOT NULL", journal)

    def delete(self, journal: str) -> None:
        """Erase a held journal."""
        with self._database.transaction(erasing=True):
            self._database.rows("DELETE FROM journal_calls WHERE journal = ?", journal)
            self._database.rows("DELETE FROM journals WHERE id = ?", journal)

    def stopped(self) -> list[dict[str, Any]]:
        """The journals that hold writes and whose runs are not under way, each as `describe` gives it."""
        found = []
        for (journal,) in self._database.rows("SELECT DISTINCT journal FROM journal_calls WHERE expires_at IS NULL"):
            with suppress(CapabilityError):
                found.append(self.describe(journal))
        return sorted(found, key=lambda one: one["startedAt"], reverse=True)

    def describe(self, journal: str) -> dict[str, Any]:
        """Whose a journal is, the writes that were `sent`, and those that are `uncertain`. Raises NOT_FOUND."""
        about = self._found(journal)
        with self.holding(journal, wait=False):
            writes = [entry for entry in self.entries(journal) if entry.is_write]
            sent, unknown = ([self.shown(one) for one in writes if one.state == state] for state in ("done", "sent"))
        about.pop("seed")
        return {"id": journal, **about, "sent": sent, "uncertain": unknown}

    def discard(self, journal: str) -> dict[str, Any]:
        """Erase a journal, so that its run starts anew and sends everything again. Gives what it held."""
        held = self.describe(journal)
        with self.holding(journal, wait=False):
            self.delete(journal)
        return held

    def settle(self, call: str, *, done: bool, by: str, result: Any = None) -> dict[str, Any]:
        """Decide that a write of unknown outcome took effect, with a result, or else that it is to be sent again."""
        rows = self._database.rows("SELECT journal FROM journal_calls WHERE id = ?", call)
        for (journal,) in rows:
            with self.holding(journal, wait=False), self._database.transaction():
                for entry in (one for one in self.entries(journal) if (one.id, one.state) == (call, "sent")):
                    settled = self.shown(entry) | {"journal": journal, "settled": "done" if done else "resend"}
                    if done:
                        self.end(call, "done", json_values.dumps({"result": result}))
                    else:
                        self.remove(call)
                    documents = Documents(self._database)
                    if trace := documents.get("attempt", call):  # it was cut off, so this is all the record there is
                        state = "settled as done" if done else "settled as not done"
                        documents.put("attempt", call, trace | {"state": state, "settledBy": by})
                    return settled
        raise CapabilityError("NOT_FOUND", f"There is no uncertain call {call!r}.", "See `cap approvals list`.")

    def _about(self, journal: str) -> dict[str, Any] | None:
        rows = self._database.rows("SELECT document FROM journals WHERE id = ?", journal)
        return json_values.loads(rows[0][0]) if rows else None

    def _found(self, journal: str) -> dict[str, Any]:
        if about := self._about(journal):
            return about
        raise CapabilityError("NOT_FOUND", f"There is no journal {journal!r}.", "See `cap approvals list`.")

    def _expire(self, held: str | None = None) -> None:
        rows, now = self._database.rows, timestamp()
        if rows("SELECT 1 FROM journal_calls WHERE expires_at <= ? LIMIT 1", now):
            with self._database.transaction(erasing=True):
                rows("DELETE FROM journal_calls WHERE expires_at <= ?", now)
        query = "SELECT id FROM journals WHERE expires_at <= ? AND id NOT IN (SELECT journal FROM journal_calls)"
        for (journal,) in rows(query, now):
            if journal == held:
                self.delete(journal)
                continue
            with suppress(CapabilityError, OSError), self.holding(journal, wait=False):  # a long run is still empty
                if not self.entries(journal):
                    self.delete(journal)


def _expiry() -> str:
    return timestamp(time.time() + limits.APPROVAL_SECONDS)
