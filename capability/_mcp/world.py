"""The tools that look beyond this machine, within what the owner allowed."""

from dataclasses import dataclass
from typing import Any

from capability._mcp import needs
from capability._mcp.arguments import Arguments
from capability._mcp.needs import Reply
from capability._mcp.service import CallScope
from capability._model.errors import CapabilityError
from capability._model.resolution import Resolution
from capability._resolve.intake import build_need
from capability._workflows import world

_SHORT_PAGE = 10


@dataclass(frozen=True, kw_only=True)
class _Forged(Resolution):
    origin: dict[str, Any]

    def document(self) -> dict[str, Any]:
        return super().document() | self.origin


def search_world(scope: CallScope, arguments: Arguments) -> Reply:
    """A call can narrow live search, but only the owner turns it on."""
    live = scope.allowances.options.live_search
    wanted = {name: live and arguments.get(name, True) for name in ("npm", "github")}
    limit = min(arguments.get("limit", _SHORT_PAGE), needs.LONGEST_PAGE)
    found = world.search_world(scope.session, arguments["query"], limit=limit, **wanted)
    if not live:
        found["notes"].append("npm and GitHub were not searched: only the owner can turn on --live-search.")
    return found | {"next": "To use an external hit, put its id in capability_need's packages, with examples."}


def mine_repository(scope: CallScope, arguments: Arguments) -> Reply:
    """The operations in a repository."""
    mined = world.mine_repository(
        scope.session,
        _repository(scope, arguments),
        limit=arguments.get("limit", _SHORT_PAGE),
        max_files=arguments.get("maxFiles"),
        **{name: arguments.get(name) for name in ("ref", "query")},
    )
    return mined | {"next": "These can't run as they are. Pass one's id to capability_forge_repository as candidateId."}


def forge_repository(scope: CallScope, arguments: Arguments) -> Reply:
    """One operation of a repository, through its published package."""
    forging = world.forge_repository(
        scope.session,
        _repository(scope, arguments),
        candidate=arguments.get("candidateId"),
        allow_unverified_source=arguments.get("allowUnverifiedSource", False),
        **{name: arguments.get(name) for name in ("ref", "query", "symbol")},
    )
    pinned = Arguments(arguments, symbol=forging.symbol)
    resolution = needs.resolve(scope, forging.intent, pinned, checked=[forging.reference])
    return _Forged(**vars(resolution), origin=forging.document(resolution))


def coverage(scope: CallScope, arguments: Arguments) -> Reply:
    """What each source can do here."""
    return world.coverage(scope.session)


def _repository(scope: CallScope, arguments: Arguments) -> str:
    options = scope.allowances.options
    if not options.acquire or options.locked:
        raise CapabilityError("PERMISSION_DENIED", "The owner has turned off fetching new software.")
    named = f"github:{arguments['repository'].removeprefix('github:')}"
    [reference] = build_need("mine", packages=[named], reach=scope.session.lifecycle.reach(scope.caller)).packages
    scope.allowances.check_reference(reference)
    return reference
