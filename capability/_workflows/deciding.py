"""An application's own way to decide requests."""

from capability._model.approval import Approval
from capability._model.callers import checked_name
from capability._model.errors import CapabilityError
from capability._session.session import Session

_ROUTE = "application"
_REASON_CHARS = 1_000


class Decisions:
    """`Resolver.approvals`. The application vouches for the names: take them from your own sign-in."""

    def __init__(self, session: Session) -> None:
        self._host, self._context = session.host, session.options.context

    def list(self, *, caller: str | None = None) -> list[Approval]:
        """The requests that wait, oldest first: everyone's, or one caller's."""
        waiting = sorted(self._host.store.approvals.live("pending"), key=lambda one: one.created_at)
        return [one for one in waiting if one.context == self._context and caller in (None, one.caller)]

    def approve(self, id: str, *, by: str, reason: str | None = None) -> Approval:
        """Let a request run once, when its caller repeats it. Raises NOT_FOUND, APPROVAL_CLOSED, PERMISSION_DENIED."""
        with self._host.store.transaction():
            reason = self._checked(id, by, reason, ("pending",))
            return self._host.store.approvals.approve(id, by=_ROUTE, approver=by, reason=reason)

    def deny(self, id: str, *, by: str, reason: str | None = None) -> Approval:
        """Refuse a request, or take back an approval that is not spent. Raises NOT_FOUND or APPROVAL_CLOSED."""
        with self._host.store.transaction():
            reason = self._checked(id, by, reason, ("pending", "approved"))
            return self._host.store.approvals.deny(id, by=_ROUTE, approver=by, reason=reason)

    def _checked(self, id: str, by: str, reason: str | None, open_states: tuple[str, ...]) -> str | None:
        """The reason as it is kept. A page that is out of date overrules no denial."""
        checked_name(by, "The approver's name")
        if not isinstance(reason, str | None) or len(reason or "") > _REASON_CHARS:
            raise CapabilityError("INVALID_INPUT", f"A reason is text of at most {_REASON_CHARS:,} characters.")
        request = self._host.store.approvals.get(id)
        if request.context != self._context:
            raise CapabilityError("NOT_FOUND", f"There is no approval {id!r} in this context.")
        if request.state not in open_states:
            raise CapabilityError("APPROVAL_CLOSED", f"{id} is already {request.state}.")
        return self._host.secrets.scrub(reason.encode(errors="backslashreplace").decode()) if reason else None
