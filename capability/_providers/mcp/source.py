"""One MCP server behind the source protocol."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from capability._host import Host
from capability._model import limits, pages
from capability._model.binding import Binding
from capability._model.errors import CapabilityError, Unreachable
from capability._model.need import Need
from capability._model.ports import Candidate, Content, Outcome
from capability._model.receipt import Isolation
from capability._model.text import clip
from capability._providers import series
from capability._providers.health import Changes, Inventory, Skipped
from capability._providers.mcp import results, tools
from capability._providers.mcp.catalogue import Catalogue, CatalogueCache
from capability._providers.mcp.config import Config
from capability._providers.mcp.server import Server

if TYPE_CHECKING:
    from capability._providers.mcp.connection import Connection

_VOUCHING_SECONDS = 1
_REASON_CHARS = 200


class _Session(NamedTuple):
    connection: "Connection"
    first: Catalogue
    own: Catalogue | None  # the latest, if it differs from the first
    listed_at: float


class McpSource(Content):
    """Finds and binds from the cached catalogue, and checks the live one before every call."""

    kind = "mcp"

    def __init__(self, host: Host, config: Config) -> None:
        self.id, self.offers_reads = config.id, config.offers_reads
        self._host, self.config = host, config
        self._server = Server(host, config)
        self._cache = CatalogueCache(host, config)
        self._offered: tuple[Catalogue | None, tuple[Candidate, ...]] = (None, ())
        self._session: _Session | None = None

    @property
    def isolation(self) -> Isolation:
        """Where the server runs."""
        return Isolation(kind="none")

    def find(self, need: Need, /) -> Sequence[Candidate]:
        """The server's tools. It is started only if no fresh catalogue is cached."""
        self._server.require_network()
        catalogue = self._current()
        if catalogue is None or self._lacks(catalogue, need.id):
            catalogue = self.relist()
        if self.config.command and catalogue.server.get("name") == "capability":  # started by a wrapper script
            self._server.close()
            cause = f"The MCP server {self.id} is Capability itself, which would start itself without end."
            raise CapabilityError("INVALID_CONFIG", cause, "Disable that entry.")
        return self.candidates(catalogue)

    def known(self) -> Sequence[Candidate]:
        """The tools that it last listed, however long ago."""
        return self.candidates(last) if (last := self._cache.last()) else ()

    def bind(self, candidate: Candidate, need: Need, /) -> Binding:
        """Pin a tool to its definition."""
        return tools.binding(self.config, candidate)

    def open(self, binding: Binding, /) -> "_Runner":
        """Reach the server. Raises STALE_BINDING, with the cache refreshed, if the tool is not as it was bound."""
        try:
            self._confirm(binding)
        except Unreachable as error:  # it was bound from the cache; resolving again reports it and tries the others
            raise CapabilityError("STALE_BINDING", error.message) from error
        return _Runner(self)

    def call(self, binding: Binding, input: Any, out: str | None) -> Outcome:
        """Call a tool once. Raises STALE_BINDING as `open` does, before anything is sent."""
        if not isinstance(input, dict | None):
            raise CapabilityError("INVALID_INPUT", "An MCP tool takes an object of named arguments.")
        name = binding.details["tool"]
        # In a series, a listing vouches for the calls that follow within a moment, once one has been answered.
        confirmed = series.memory()
        connection, at = confirmed.get(binding.scope, (None, 0.0))
        if not (connection and connection.alive and time.monotonic() - at < _VOUCHING_SECONDS):
            connection, at = self._confirm(binding), time.monotonic()
        reply = self._server.call(connection, name, input or {})
        confirmed[binding.scope] = connection, at
        outcome = results.outcome(name, reply, self._host.secrets, for_file=out is not None)
        metadata = {"protocolVersion": self._server.identity["protocolVersion"]}
        cursor = reply.get("nextCursor")  # beside the content, so the value does not show it
        if cursor or pages.in_value(outcome.value):
            where = [clip(f"nextCursor: {cursor}", limits.ERROR_CHARS)] if cursor else []
            outcome = replace(outcome, notes=(pages.NOTE, *where, *outcome.notes))
        if cursor and not pages.names_a_page(input):
            metadata[pages.MORE] = True
        return replace(outcome, metadata=metadata)

    def changes(self) -> Changes:
        """How the server's tools differ from the cached ones."""
        kept, (_, current) = self._cache.last(), self._listing()
        offered = [
            {name: tool for name, tool in listed.items() if self.config.offers(name)}
            for listed in (kept.tools if kept else {}, current.tools)
        ]
        return Changes.between(*offered)

    def refresh(self) -> None:
        """Replace the cached catalogue."""
        self._session = None
        self.relist()

    def relist(self) -> Catalogue:
        """Ask the server for its catalogue, and cache it."""
        return self._adopt(*self._listing())

    def inventory(self) -> Inventory:
        """Whether the list of tools broke off."""
        reason = last.broke_off if (last := self._offered[0]) else ""
        return Inventory(skipped=(Skipped("the rest of its tools", f"its list broke off: {reason}"),) * bool(reason))

    def candidates(self, catalogue: Catalogue) -> tuple[Candidate, ...]:
        """The tools on offer, as one and the same sequence while the catalogue is."""
        offered = self._offered
        if offered[0] is not catalogue:
            offered = self._offered = catalogue, tools.candidates(self.config, catalogue)
        return offered[1]

    def close(self) -> None:
        """End the server, if it was started."""
        self._server.close()

    def _current(self) -> Catalogue | None:
        """The catalogue to answer from, unless the server has to be asked."""
        if not ((session := self._session) and session.connection.alive):
            return self._cache.fresh()
        if session.connection.outdated or (session.first.seconds == 0 and time.monotonic() > session.listed_at + 1):
            return None
        return self._cache.fresh() if session.own is None else session.own if self._cache.holds(session.own) else None

    def _lacks(self, catalogue: Catalogue, id: str | None) -> bool:
        """Whether an id is one of this server's that was not listed. The tool may be new."""
        if not id or not id.lower().startswith(self.config.ids(["tool"])["tool"].removesuffix("tool")):
            return False
        return all(one.id != id.lower() for one in self.candidates(catalogue))

    def _adopt(self, connection: "Connection", listed: Catalogue) -> Catalogue:
        """A list that changes during a session, as after a sign-in, may hold for that session alone."""
        session = self._session
        first, own = (session.first, session.own) if session and session.connection is connection else (listed, None)
        if listed.is_like(first):
            self._session = _Session(connection, first, None, time.monotonic())
            return self._cache.keep(listed)
        self._cache.expire()
        own = own if own and own.is_like(listed) and self._cache.holds(own) else listed
        self._session = _Session(connection, first, own, time.monotonic())
        return own

    def _listing(self) -> tuple["Connection", Catalogue]:
        last = self._cache.last()
        try:
            connection, listed = self._server.list_tools(last.server.get("protocolVersion") if last else None)
        except Unreachable as error:
            if error.code == "PROVIDER_BUSY":
                raise
            self._cache.expire()
            raise
        self._host.rest(self).answered()
        listed.tools = {name: tools.definition(tool, self._redact) for name, tool in listed.tools.items()}
        listed.broke_off = clip(self._redact(listed.broke_off), _REASON_CHARS)
        return connection, self._cache.of(self._server.identity, listed)

    def _redact(self, value: Any) -> Any:
        return self._server.file_secrets.scrub(self.config.scrub(value))

    def _confirm(self, binding: Binding) -> "Connection":
        # Asking every time is the only check that holds: a server need not announce a change, and may be replaced
        # behind its address. It also finds a dead connection before a write is trusted to it.
        connection, listed = self._listing()
        offered = self.candidates(self._adopt(connection, listed))
        name = binding.details.get("tool")
        current = next((candidate for candidate in offered if candidate.name == name), None)
        if current is None or self.bind(current, Need(intent="")).scope != binding.scope:
            what = "has changed" if current else "is no longer offered"
            cause = f"The tool {name} of {self.id} {what}, so it was not called."
            raise CapabilityError("STALE_BINDING", cause, "Ask for the need again.")
        return connection


class _Runner:
    """Runners share their source's connection, so closing one ends nothing."""

    def __init__(self, source: McpSource) -> None:
        self._source, self.isolation = source, source.isolation

    def call(self, binding: Binding, input: Any, /, *, out: str | None = None) -> Outcome:
        return self._source.call(binding, input, out)

    def close(self) -> None:
        pass
