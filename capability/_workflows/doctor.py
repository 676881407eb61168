"""The report behind `cap doctor` and its MCP tool."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from capability._host import Host
from capability._providers.native.fetching import Fetcher, Permit, shown
from capability._providers.native.indexes import federate
from capability._sandbox.doctor import examine


def diagnose(host: Host, index: str | None = None, permit: Permit | None = None) -> dict[str, Any]:
    """`ok` is false if a required check failed. A capability `index`, if one is named, is required to answer."""
    checks: dict[str, Callable[[], str]] = {"store": lambda: _open_store(host)}
    if not index:
        return examine(host.settings, checks)

    document = examine(host.settings, checks | {"index": lambda: _read_index(host, index, permit)})
    outcome = document["checks"][-1]
    document |= {"index": shown(index) if "://" in index else index, "indexReachable": outcome["ok"]}
    return document if outcome["ok"] else document | {"indexError": outcome["detail"]}


def _open_store(host: Host) -> str:
    host.store.documents.get("doctor", "any")
    return "The database opens."


def _read_index(host: Host, index: str, permit: Permit | None) -> str:
    with closing(Fetcher(host.settings, permit)) as fetcher:
        return f"Capabilities listed: {len(federate(fetcher, [index]).offers())}."
