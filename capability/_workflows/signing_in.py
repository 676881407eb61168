"""Signing in to an MCP server, and out of it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from capability import _providers
from capability._host import Host
from capability._model.errors import CapabilityError
from capability._options import Options
from capability._providers.mcp.account import Account
from capability._providers.mcp.config import Config
from capability._providers.mcp.server import Server
from capability._providers.mcp.sign_in import SignIn
from capability._providers.mcp.source import McpSource
from capability._providers.unusable import Unusable
from capability._session.contexts import applied


def login(options: Options, id: str, scopes: tuple[str, ...], show: Callable[[str], None] | None) -> dict[str, Any]:
    """Sign in through the browser, or through an address that `show` is given."""

    async def hand_over(address: str) -> None:
        assert show
        show(address)

    with _server(options, id) as (host, config):
        if not config.signs_in:
            cause = f"The entry of {id} has its own credentials, which are used in place of a sign-in."
            raise CapabilityError("INVALID_CONFIG", cause, "Remove them to sign in.")
        Server(host, config).require_network()
        granted = asyncio.run(SignIn(host, config).begin(scopes, hand_over if show else None))
    return {"provider": id, "signedIn": True, "scopes": list(granted)}


def logout(options: Options, id: str) -> dict[str, Any]:
    """Forget a sign-in, and ask its issuer to revoke it."""
    with _server(options, id) as (host, config):
        was = bool(Account(host, config).mark())
        revoked = asyncio.run(SignIn(host, config).end())
    return {"provider": id, "signedIn": False, "wasSignedIn": was, "revoked": revoked}


@contextmanager
def _server(options: Options, id: str) -> Iterator[tuple[Host, Config]]:
    options = applied(options)
    with closing(Host(options.settings)) as host:
        sources = _providers.survey(host, options.providers)
        source = next((one for one in sources if one.id == id), None)
        if isinstance(source, Unusable):
            raise CapabilityError("INVALID_CONFIG", host.secrets.scrub(source.reason))
        if source is None:
            untrusted = [one.reason for one in sources if isinstance(one, Unusable) and one.state == "untrusted"]
            remedy = " ".join(untrusted) or "`cap providers` lists them; name their file with --providers."
            raise CapabilityError("NOT_FOUND", f"There is no provider with the id {id!r}.", remedy)
        if not (isinstance(source, McpSource) and source.config.url):
            raise CapabilityError("INVALID_INPUT", f"{id} is not an MCP server with a `url`, so it has no sign-in.")
        yield host, source.config
