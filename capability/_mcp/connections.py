"""Which context a call runs in. What one connection selects is kept apart from every other's."""

from collections.abc import Mapping
from typing import Any

from capability._mcp.elicitation import Context, asks_by_retry
from capability._mcp.service import CallScope, Service
from capability._model.errors import CapabilityError
from capability._store.tokens import Holder

HOLDER = "capability.holder"  # where an HTTP request carries whose token it came with
_STDIO = "stdio"  # that transport has one connection


class Connections:
    """The first of these counts: the connection's address, the call's argument, the connection's selection."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._selected: dict[str, str] = {}

    def scope(self, call: Context, arguments: Mapping[str, Any], *, keep: bool) -> CallScope:
        """The scope of a call. With `keep`, its argument also holds for the connection's later calls."""
        asked = _name(arguments.get("context"))
        fixed = _name(call.request.query_params.get("context")) if call.request else None
        if fixed and asked not in (None, fixed):
            raise CapabilityError("PERMISSION_DENIED", f"This connection's address confines it to the context {fixed}.")
        connection = _connection(call)
        scope = self._service.scope(fixed or asked or self._selected.get(connection or ""), holder_of(call))
        if keep and asked and not fixed:
            if not connection:  # agreeing would let the next call run somewhere else than the agent believes
                cause = "This connection has no session, so it can't keep a selection."
                raise CapabilityError("INVALID_INPUT", cause, f'Send "context": "{asked}" with every call.')
            self._selected[connection] = asked
        return scope


def holder_of(call: Context) -> Holder:
    """Who makes a call: the holder of its token, and over stdio the home's own account."""
    holder: Holder = call.request.scope[HOLDER] if call.request else Holder()
    return holder


def _connection(call: Context) -> str | None:
    """Only in the handshake era does the SDK vouch for a session's id."""
    if not call.request:
        return _STDIO
    return None if asks_by_retry(call) else call.request.headers.get("mcp-session-id")


def _name(given: Any) -> str | None:
    if not isinstance(given, str | None):
        raise CapabilityError("INVALID_INPUT", "context must be the name of a context.")
    return (given or "").strip().lower() or None
