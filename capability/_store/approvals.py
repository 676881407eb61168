"""Approval requests and their decisions."""

import time
from contextlib import suppress

from capability._model import json_values, limits
from capability._model.approval import Approval
from capability._model.callers import account
from capability._model.errors import CapabilityError
from capability._model.text import timestamp
from capability._store.database import Database

_LIVE = ("pending", "approved", "denied")
_OVERDUE = f"state IN {_LIVE} AND expires_at <= ?"
# What store format 1 kept has no input hash, and stays.
_OLD = """state IN ('used', 'revoked', 'expired') AND expires_at <= ?
          AND json_type(document, '$.subjects[0].inputHash') IS NOT NULL"""


def may_approve(approvers: tuple[str, ...] | None, approver: str | None, caller: str | None) -> bool:
    """Where a policy names approvers, only they approve, and never their own call."""
    return approvers is None or (approver in approvers and approver != (caller or account()))


class Approvals:
    """Only the host's own routes call `approve`: nothing that a model sends reaches it.

    An approval's arguments are kept only while somebody may have to read them.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        with suppress(CapabilityError):  # a store that can't be written can still be read
            self._expire()

    def save(self, approval: Approval) -> Approval:
        """Add or replace an approval."""
        if spent := approval.state not in _LIVE or approval.standing:
            approval = approval.replace(arguments={})
        keys = {approval.arguments_hash}
        keys |= {subject.scope for subject in approval.subjects if approval.standing}
        keys |= {subject.input_hash for subject in approval.subjects if subject.input_hash}
        keys |= {
            one for subject in approval.subjects if approval.state == "denied" for one in subject.input_hashes or ()
        }
        row = approval.id, approval.state, approval.expires_at, json_values.dumps(approval.document())
        with self._database.transaction(erasing=spent):
            self._expire()
            self._database.rows("INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?)", *row)
            self._database.rows("DELETE FROM approval_keys WHERE id = ?", approval.id)
            for key in keys if approval.state in _LIVE else ():
                self._database.rows("INSERT INTO approval_keys VALUES (?, ?)", key, approval.id)
        return approval

    def live(self, state: str) -> list[Approval]:
        """The unexpired approvals in a state."""
        return self._select("WHERE state = ? AND expires_at > ?", state, timestamp())

    def any_live(self, state: str) -> bool:
        """Whether there is an unexpired approval in a state."""
        query = "SELECT 1 FROM approvals WHERE state = ? AND expires_at > ? LIMIT 1"
        return bool(self._database.rows(query, state, timestamp()))

    def about(self, state: str, *keys: str) -> list[Approval]:
        """The live approvals with one of these as their arguments hash, a subject's input hash or a standing scope."""
        named = f"SELECT id FROM approval_keys WHERE key IN ({', '.join('?' * len(keys))})"
        return [approval for approval in self._select(f"WHERE id IN ({named})", *keys) if approval.state == state]

    def waiting(self) -> list[str]:
        """The ids of the requests that wait, oldest first, without reading their arguments."""
        query = "SELECT id FROM approvals WHERE state = 'pending' AND expires_at > ? ORDER BY expires_at, id"
        return [id for (id,) in self._database.rows(query, timestamp())]

    def all(self) -> list[Approval]:
        """Every approval, newest first."""
        return sorted(self._select(""), key=lambda approval: approval.created_at, reverse=True)

    def get(self, approval_id: str) -> Approval:
        """One approval. Raises NOT_FOUND."""
        if found := self._select("WHERE id = ?", approval_id):
            return found[0]
        raise CapabilityError("NOT_FOUND", f"There is no approval {approval_id!r}.", "See `cap approvals list`.")

    def approve(
        self,
        approval_id: str,
        *,
        by: str,
        standing: bool = False,
        seconds: float | None = None,
        approver: str | None = None,
        reason: str | None = None,
    ) -> Approval:
        """Grant a request once, or as standing: for the same bytes and effects with any arguments.

        `by` is the route, and `approver` the person, by default this account. Raises PERMISSION_DENIED.
        """
        asked, approver = self.get(approval_id), approver or account()
        if not may_approve(asked.approvers, approver, asked.caller):
            remedy = (
                f"The policy's approvers are {', '.join(asked.approvers or ()) or 'nobody'}, never for their own call."
            )
            raise CapabilityError("PERMISSION_DENIED", f"{approver} may not approve {approval_id}.", remedy)
        if seconds is None:
            seconds = limits.STANDING_APPROVAL_SECONDS if standing else limits.APPROVAL_SECONDS
        expiry = timestamp(time.time() + seconds)
        who = {"by": by, "approver": approver, "reason": reason}
        return self._decide(approval_id, state="approved", standing=standing, expires_at=expiry, **who)

    def deny(self, approval_id: str, *, by: str, approver: str | None = None, reason: str | None = None) -> Approval:
        """Refuse a request. Until it expires, repeating the call doesn't ask again."""
        expiry = timestamp(time.time() + limits.APPROVAL_SECONDS)
        who = {"by": by, "approver": approver or account(), "reason": reason}
        return self._decide(approval_id, state="denied", standing=False, expires_at=expiry, **who)

    def revoke(self, approval_id: str) -> Approval:
        """Withdraw a request or a decision."""
        return self._decide(approval_id, state="revoked")

    def _decide(self, approval_id: str, **changes: object) -> Approval:
        with self._database.transaction():
            approval = self.get(approval_id)
            if approval.state not in _LIVE:
                cause = f"{approval_id} is {approval.state}."
                raise CapabilityError("APPROVAL_CLOSED", cause, "Repeat the call to get a new request.")
            return self.save(approval.replace(**changes))

    def _expire(self) -> None:
        rows, now = self._database.rows, timestamp()
        old = timestamp(time.time() - limits.SPENT_SECONDS)
        if rows(f"SELECT 1 FROM approvals WHERE {_OLD} LIMIT 1", old):
            with self._database.transaction(erasing=True):
                rows(f"DELETE FROM approvals WHERE {_OLD}", old)
        if not rows(f"SELECT 1 FROM approvals WHERE {_OVERDUE} LIMIT 1", now):
            return
        # What store format 1 kept has no input hash, and stays whole.
        emptied = (
            "iif(json_type(document, '$.subjects[0].inputHash') IS NULL, document, json_set(document, ?, json('{}')))"
        )
        with self._database.transaction(erasing=True):
            rows(f"DELETE FROM approval_keys WHERE id IN (SELECT id FROM approvals WHERE {_OVERDUE})", now)
            rows(f"UPDATE approvals SET state = 'expired', document = {emptied} WHERE {_OVERDUE}", "$.arguments", now)

    def _select(self, where: str, *parameters: str) -> list[Approval]:
        rows = self._database.rows(f"SELECT document FROM approvals {where}", *parameters)
        found, now = [Approval.model_validate(json_values.loads(text)) for (text,) in rows], timestamp()
        return [one.replace(state="expired") if one.state in _LIVE and one.expires_at <= now else one for one in found]
