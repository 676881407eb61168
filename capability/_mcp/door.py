"""What every HTTP request passes first: its origin and its token are checked, and it is logged."""

import hmac
import json
import logging
import time
from logging.handlers import RotatingFileHandler

import anyio
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capability._mcp.connections import HOLDER
from capability._mcp.token import own_token
from capability._model import limits
from capability._model.callers import account
from capability._model.errors import CapabilityError
from capability._model.text import timestamp
from capability._store import Store, tokens
from capability._store.tokens import Holder
from capability._system.allowed_hosts import LOOPBACK
from capability._system.settings import Settings

_SESSION = "mcp-session-id"
_PATHS = ("/mcp", "/health")  # any other is the client's own text


class Door:
    """The SDK checks the Host header, but lets in a page from any port of this machine, and anyone without a token."""

    def __init__(self, app: ASGIApp, port: int, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._store = Store(settings.home)  # its own connection, which waits for no call's transaction
        self._origins = {f"http://{LOOPBACK}:{port}", f"http://localhost:{port}"}
        self._sessions: dict[str, Holder] = {}
        self._log = RotatingFileHandler(settings.home / "requests.log", maxBytes=16 * limits.MIB, backupCount=3)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one request."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, started, status = Headers(scope=scope), time.monotonic(), None
        scope[HOLDER] = holder = await anyio.to_thread.run_sync(self._holder, headers)

        async def noting(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if holder and (session := Headers(raw=message.get("headers", [])).get(_SESSION)):
                    self._sessions.setdefault(session, holder)
            await send(message)

        try:
            return await (self._own_answer(scope, headers, holder) or self._app)(scope, receive, noting)
        finally:
            if scope["method"] == "DELETE" and status == 200:
                self._sessions.pop(headers.get(_SESSION, ""), None)
            line = {
                "at": timestamp(),
                "caller": holder and (holder.name or account()),
                "method": scope["method"],
                "path": scope["path"] if scope["path"] in _PATHS else None,
                "status": status,
                "ms": round((time.monotonic() - started) * 1000),
            }
            self._log.handle(logging.makeLogRecord({"msg": json.dumps(line)}))

    def _holder(self, headers: Headers) -> Holder | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        if (own := own_token(self._settings)) and hmac.compare_digest(given.strip().encode(), own.encode()):
            return Holder()
        return tokens.holder_of(self._store, given.strip())

    def _own_answer(self, scope: Scope, headers: Headers, holder: Holder | None) -> JSONResponse | None:
        if not self._origins.issuperset(origin.lower() for origin in headers.getlist("origin")):
            error = CapabilityError("PERMISSION_DENIED", "Requests from other origins are refused.")
            return JSONResponse({"error": error.document()}, 403)
        if scope["path"] == "/health":
            return JSONResponse({"ok": True})
        if not holder:
            remedy = "`cap token add NAME` makes one, and `cap mcp-config CLIENT --http` prints the owner's."
            error = CapabilityError("PERMISSION_DENIED", "The bearer token is missing or wrong.", remedy)
            return JSONResponse({"error": error.document()}, 401, {"WWW-Authenticate": "Bearer"})
        if self._sessions.get(headers.get(_SESSION, ""), holder) != holder:
            return JSONResponse({"error": CapabilityError("NOT_FOUND", "There is no such session.").document()}, 404)
        return None
