"""One session with a server, on an event loop of its own, so that any thread can use it and none waits for another."""

import asyncio
import concurrent.futures
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import Implementation, ToolListChangedNotification

from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.text import Secrets, clip
from capability._model.version import __version__
from capability._providers.mcp import listing, messages, transports
from capability._providers.mcp.config import Config
from capability._providers.mcp.messages import AS_SENT
from capability._providers.mcp.sign_in import SignIn
from capability._system import watch
from capability._system.process import Running

T = TypeVar("T")

_POLL_SECONDS = 0.1
_CLOSE_SECONDS = 2.0
_NEWS_KEPT = 16
_QUOTED_CHARS = 800  # of an error's message, before it may be cut
_reply: ContextVar[dict[str, Any]] = ContextVar("reply")  # of the call that this task is making

# Without a handler, Python would print the SDK's tracebacks for failures that are reported here in words.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    """Methods raise TimeoutError at their deadline (a `time.monotonic` value), and otherwise CapabilityError."""

    def __init__(
        self, config: Config, program: Running | None, secrets: Secrets, sign_in: SignIn | None, *, probe: bool
    ) -> None:
        self._sign_in = sign_in
        self.probes = probe  # whether it asks for the newer protocol before the older handshake
        self._config, self._program, self._secrets = config, program, secrets
        self.identity: dict[str, Any] = {}
        self.outdated = False  # whether its tools may have changed since they were last listed
        self.tools_change = False  # whether the server says that they can
        self._complaint: str | None = None
        self._lost = False
        self._client: concurrent.futures.Future[Client] = concurrent.futures.Future()
        self._client.set_running_or_notify_cancel()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name=f"mcp {config.id}", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        """False once the session is known to be over."""
        return not self._lost and self._thread.is_alive() and (not self._program or self._program.status() is None)

    def tools(self, deadline: float) -> listing.ToolList:
        """Every page of tool definitions, as the server sent them."""
        self.outdated = False
        return self._request(listing.read, deadline, deque())

    def call(self, name: str, arguments: dict[str, Any], deadline: float) -> dict[str, Any]:
        """Send one call, once, and return its result as the server sent it."""
        news: deque[str] = deque(maxlen=_NEWS_KEPT)

        async def hear(progress: float, total: float | None, message: str | None) -> None:
            news.append(f"{name}: {message or (f'{progress:g} of {total:g}' if total else f'{progress:g}')}")

        async def send(client: Client) -> dict[str, Any]:
            # The client's own `call_tool` would send the call again whenever the server asked it to.
            reply: dict[str, Any] = {}
            _reply.set(reply)
            await client.session.call_tool(name, given, progress_callback=hear)
            return reply

        given, self._complaint = messages.marked(arguments), None
        return messages.result_of(self._request(send, deadline, news))

    def close(self) -> None:
        """End the session and the server's processes."""
        self._lost = True
        greeted = self._client.done()
        with suppress(RuntimeError):  # the loop has ended already
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSE_SECONDS)
        if self._program:
            self._program.end(wait_first=greeted)

    def last_words(self) -> str:
        """A sentence with the end of the server's standard error, if it wrote any."""
        words = self._program.last_words(self._secrets) if self._program else ""
        return f"Its last output was: {words}" if words else ""

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._own())
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(error)

    async def _own(self) -> None:
        # The SDK's client must be entered and left by one task.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._hold)
            await self._closing.wait()
            tasks.cancel_scope.cancel()

    async def _hold(self) -> None:
        config, program, auth = self._config, self._program, self._sign_in.auth if self._sign_in else None
        async with Client(
            transports.stdio(program, self._complain) if program else transports.http(config, auth, self._complain),
            mode="auto" if self.probes else "legacy",
            client_info=Implementation(name="capability", version=__version__),
            validate_tool_results=False,
            middleware=[_keep_as_sent],
            message_handler=self._hear,
        ) as client:
            self._complaint = None  # an older server refuses the probe for the newer protocol
            named = client.server_info.model_dump(include={"name", "version"}) if client.server_info else {}
            self.identity = named | {"protocolVersion": client.protocol_version}
            self.tools_change = bool((offer := client.server_capabilities.tools) and offer.list_changed)
            self._client.set_result(client)
            await anyio.sleep_forever()

    async def _hear(self, message: Any) -> None:
        self.outdated |= isinstance(message, ToolListChangedNotification)

    def _complain(self, complaint: str) -> None:
        self._complaint = complaint

    def _request(self, send: Callable[[Client], Coroutine[Any, Any, T]], deadline: float, news: deque[str]) -> T:
        try:
            client = self._wait(self._client, deadline, news)
            if not self._thread.is_alive():
                raise ConnectionError
            return self._wait(asyncio.run_coroutine_threadsafe(send(client), self._loop), deadline, news)
        except (TimeoutError, CapabilityError):
            raise
        except Exception as error:
            raise self._explain(error) from None

    def _wait(self, future: "concurrent.futures.Future[T]", deadline: float, news: deque[str]) -> T:
        try:
            while not concurrent.futures.wait([future], _POLL_SECONDS).done:
                watch.checkpoint()
                for _ in range(len(news)):
                    watch.report(clip(self._secrets.scrub(news.popleft()), limits.ERROR_CHARS))
                if future.cancelled() or not (self._thread.is_alive() or future.done()):
                    raise ConnectionError
                if time.monotonic() > deadline:
                    raise TimeoutError
            return future.result()
        finally:
            with suppress(RuntimeError):
                future.cancel()  # the SDK then tells the server to stop

    def _explain(self, error: BaseException) -> CapabilityError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        complaint, self._complaint = self._complaint, None
        if self._sign_in and isinstance(error, OAuthError):
            return self._sign_in.explain(error)
        broken = isinstance(error, ConnectionClosedError | ConnectionError | concurrent.futures.CancelledError)
        # One HTTP request can break alone, while others are still being answered.
        self._lost |= isinstance(error, SessionNotFoundError) or (broken and self._program is not None)
        details: dict[str, Any] = {"refused": _is_refusal(error, complaint or "")}
        if broken and self._program:
            what, remedy = complaint or self._program.fate() or "closed its output", self.last_words()
        elif complaint:
            refused = complaint.startswith(("answered HTTP 401", "answered HTTP 403"))
            what, remedy = f"{complaint} ({error})", "Check its `bearerToken` or `headers`." if refused else ""
        elif isinstance(error, MCPError) and not broken:
            what, remedy = f"answered with an error: {error.message}", ""
            details |= {"rpcCode": error.code} | _said_with(error)
        else:
            reason = error.__cause__ or error
            what, remedy = f"gave no usable answer: {str(reason) or type(reason).__name__}", ""
        cause = clip(self._secrets.scrub(f"The MCP server {self._config.id} {what}"), limits.ERROR_CHARS // 2)
        return CapabilityError("EXECUTION_FAILED", cause.rstrip(".") + ".", remedy, details)


def _is_refusal(error: BaseException, complaint: str) -> bool:
    """Whether a request is known to have failed: the server said so itself, or it was never reached."""
    if complaint.startswith("answered HTTP"):
        return complaint.startswith("answered HTTP 4")
    answered = isinstance(error, MCPError) and isinstance(error.data, dict) and AS_SENT in error.data
    return answered or isinstance(error.__cause__, httpx2.ConnectError)


def _said_with(error: MCPError) -> dict[str, Any]:
    """What an error holds that its message here can't."""
    data = json_values.loads(error.data.get(AS_SENT, "null")) if isinstance(error.data, dict) else None
    whole = {"content": [{"type": "text", "text": error.message}]} if len(error.message) > _QUOTED_CHARS else {}
    return dict(json_values.result(whole | ({} if data is None else {"body": data})))


async def _keep_as_sent(message: Any, send: Callable[[Any], Any]) -> Any:
    """Carry definitions and results past the SDK's strict models, which refuse a whole reply for one odd part."""
    reply = await send(message)
    if message.method == "tools/list" and isinstance(listed := reply.get("tools") or [], list):
        named = [tool for tool in listed if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
        page = reply | {"tools": [_stand_in(tool) for tool in named]}
        if not isinstance(cursor := page.get("nextCursor"), str | None):
            page["nextCursor"] = str(cursor) if type(cursor) is int else None
        return page | {"ttlMs": 0, "_meta": {AS_SENT: page.get("ttlMs")}}
    if message.method == "tools/call":
        _reply.get().update(reply)
        return {"resultType": "complete", "content": []}
    return reply


def _stand_in(tool: dict[str, Any]) -> dict[str, Any]:
    # The SDK reads a schema only to learn which arguments also travel as headers.
    schema = tool.get("inputSchema")
    schema = schema if isinstance(schema, dict) and "x-mcp-header" in str(schema) else {}
    return {"name": tool["name"], "inputSchema": schema | {"type": "object"}, "_meta": {AS_SENT: tool}}
