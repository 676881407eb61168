"""The streams that the SDK's client talks over."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.oauth import Challenge
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from capability._model import limits
from capability._providers.mcp import messages
from capability._providers.mcp.config import Config
from capability._providers.mcp.messages import Complain, Inbox, Overrun
from capability._system.process import Running

_CALL = "capability.call"  # marks the request that carries a tool call


@asynccontextmanager
async def stdio(program: Running, complain: Complain) -> AsyncIterator[Any]:
    """Lines of JSON over a program's pipes. The SDK's own transport bounds no line and hides the process."""
    loop, inbox = asyncio.get_running_loop(), Inbox(complain)
    output = asyncio.StreamReader(limits.MIB)
    reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(output), program.stdout)
    writing, _ = await loop.connect_write_pipe(asyncio.Protocol, program.stdin)
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, collect = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with deliver, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError, Overrun, EOFError):
            while True:
                with suppress(ValueError):  # servers print banners and logs between their messages
                    await deliver.send(_message(inbox.read(await _line(output, inbox))))

    async def write() -> None:
        async for item in collect:
            writing.write(messages.written(item.message.model_dump(by_alias=True, exclude_unset=True)) + b"\n")

    with incoming, outgoing, collect:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(write)
            try:
                yield incoming, outgoing
            finally:
                tasks.cancel_scope.cancel()
                reading.close()
                if not writing.is_closing():
                    writing.abort()


def _message(data: Any) -> SessionMessage:
    return SessionMessage(jsonrpc_message_adapter.validate_python(data, by_name=False))


async def _line(output: asyncio.StreamReader, inbox: Inbox) -> bytearray:
    line = bytearray()
    while not line.endswith(b"\n"):
        try:
            line += await output.readuntil()
        except asyncio.LimitOverrunError as overrun:
            line += await output.readexactly(overrun.consumed)
        except asyncio.IncompleteReadError as end:
            if not (line or end.partial):
                raise
            line += end.partial + b"\n"
        inbox.check_size(len(line))
    return line


@asynccontextmanager
async def http(config: Config, auth: httpx2.Auth | None, complain: Complain) -> AsyncIterator[Any]:
    """Streamable HTTP, or the older HTTP with SSE. The SDK follows redirects only within the origin."""
    assert config.url
    inbox = Inbox(complain)

    def client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return _Client(config, auth, inbox, complain)

    # Events are bounded before the SDK sees them.
    if config.transport == "sse" or (not config.transport and urlsplit(config.url).path.rstrip("/").endswith("/sse")):
        async with sse_client(config.url, httpx_client_factory=client, max_sse_event_size=None) as streams:
            yield streams
        return
    async with (
        client() as session,
        streamable_http_client(
            config.url, http_client=session, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


class _Client(httpx2.AsyncClient):
    def __init__(self, config: Config, auth: httpx2.Auth | None, inbox: Inbox, complain: Complain) -> None:
        headers = httpx2.Headers(config.headers, encoding="utf-8")
        if config.bearer_token:
            headers["Authorization"] = f"Bearer {config.bearer_token}"
        super().__init__(
            headers=headers,
            auth=auth,
            timeout=None,
            event_hooks={"response": [self._inspect]},
            trust_env=config.is_remote,
            max_redirects=limits.HTTP_REDIRECTS,
        )
        self._inbox, self._complain = inbox, complain
        self._moves: dict[httpx2.URL, str] = {}  # where the server redirects its other messages

    def build_request(self, method: str, url: httpx2.URL | str, **options: Any) -> httpx2.Request:
        if (message := options.pop("json", None)) is not None:
            options["content"] = messages.written(message)
            options["headers"] = {**(options.get("headers") or {}), "content-type": "application/json"}
            options["extensions"] = {**(options.get("extensions") or {}), _CALL: message.get("method") == "tools/call"}
        return super().build_request(method, url, **options)

    async def _inspect(self, response: httpx2.Response) -> None:
        request = response.request
        response.stream = _Relayed(response, self._inbox)
        response.headers.pop("content-encoding", None)
        if response.has_redirect_location and not request.extensions.get(_CALL):
            self._moves[request.url] = response.headers["location"]
        elif response.has_redirect_location and self._moves.get(request.url) != response.headers["location"]:
            self._complain(f"answered HTTP {response.status_code}, a redirect that was not followed")
            raise httpx2.TooManyRedirects("a call is sent once", request=request)
        if self.auth and Challenge.from_response(response, str(request.url)):
            return  # the token is renewed, and a later failure must not pass for this refusal
        if response.is_error and request.method == "POST":  # the SDK's error leaves the status out
            self._complain(f"answered HTTP {response.status_code} {response.reason_phrase}".strip())


class _Relayed(httpx2.AsyncByteStream):
    """A response's body, inflated and counted as it arrives, with each message passed through the inbox."""

    def __init__(self, response: httpx2.Response, inbox: Inbox) -> None:
        self._inbox = inbox
        self._source = httpx2.Response(
            response.status_code, headers=response.headers.copy(), stream=response.stream, request=response.request
        )

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            if self._source.headers.get("content-type", "").lower().startswith("text/event-stream"):
                async for event in httpx2.EventSource(self._source, max_event_size=limits.OUTPUT_BYTES):
                    yield self._event(event)
            else:
                yield await self._body()
        except httpx2.SSEError:
            with suppress(Overrun):
                self._inbox.too_large()
            raise
        except Overrun as overrun:  # after an error of this class, the SDK does not resume the stream
            raise httpx2.SSEError(str(overrun)) from None

    async def aclose(self) -> None:
        await self._source.aclose()

    async def _body(self) -> bytes:
        body = bytearray()
        async with aclosing(self._source.aiter_bytes()) as pieces:
            async for piece in pieces:
                body += piece
                self._inbox.check_size(len(body))
        return text.encode() if (text := self._inbox.relay(body)) else bytes(body)

    def _event(self, event: httpx2.ServerSentEvent) -> bytes:
        data = (event.event == "message" and self._inbox.relay(event.data)) or event.data
        fields = [("event", event.event), ("id", event.id or None), ("retry", event.retry)]
        fields += [("data", line) for line in data.split("\n")]
        return "".join([*(f"{name}: {value}\n" for name, value in fields if value is not None), "\n"]).encode()
