"""Asking providers what they offer, without calling any tool."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Literal

from capability import _providers
from capability._host import Host
from capability._options import Options
from capability._providers import health, skills
from capability._providers.config import creating
from capability._providers.config.entry import Entry
from capability._providers.unusable import Unusable
from capability._session.contexts import applied


def survey(options: Options, mode: Literal["list", "check", "refresh"]) -> list[health.Health]:
    """The health of each provider in the options' context."""
    options = applied(options)
    with ExitStack() as stack:
        host = stack.enter_context(closing(Host(options.settings)))
        sources = [stack.enter_context(closing(source)) for source in _providers.survey(host, options.providers)]
        sources += skills.ambient(host, [one for one in sources if not (isinstance(one, Unusable) and one.intended)])
        sources += [stack.enter_context(closing(source)) for source in options.borrowed(host, sources)]
        named = _providers.named(host, options.providers) or _providers.local_file()
        origin = "" if named is None or isinstance(named, Mapping) else str(Path(named).resolve())
        return health.examine(host, sources, mode, origin=origin)


def import_mcp(host: Host, entry: Entry) -> dict[str, Any]:
    """An MCP `server`, its `tools`, and their manifests as `capabilities`."""
    from capability._providers.mcp.source import McpSource

    config = creating.configure(host, entry, *entry.expand(host.settings.nameable))
    with closing(McpSource(host, config)) as source:
        catalogue = source.relist()
    named = config.model_copy(update={"namespace": config.namespace or catalogue.server.get("name")})
    contracts = [one.contract for one in McpSource(host, named).candidates(catalogue) if one.contract]
    return {
        "server": catalogue.server,
        "tools": list(catalogue.tools.values()),
        "capabilities": [contract.manifest() | {"executable": False} for contract in contracts],
    }
