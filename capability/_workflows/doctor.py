"""The report behind `cap doctor` and its MCP tool."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from capability._host import Host
from capability._providers.native.fetching import Fetcher, Permit, shown
from capability._providers.native.indexes import federate
from capability._ranking.embedding import has_runtime
from capability._sandbox.doctor import examine

_WITHOUT_EMBEDDING = (
    "onnxruntime is not installed, so ranking goes by shared words alone. A need that is worded unlike its tool or "
    "package is then more often ambiguous or unresolved; named packages, ids, scripts and locks are not affected. "
    "It has wheels for Python 3.11 to 3.13 on macOS 13 and later, and up to 3.14 on Linux with glibc."
)


def diagnose(host: Host, index: str | None = None, permit: Permit | None = None) -> dict[str, Any]:
    """`ok` is false if a required check failed. A capability `index`, if one is named, is required to answer."""
    checks: dict[str, Callable[[], str]] = {"store": lambda: _open_store(host)}
    if index:
        checks["index"] = lambda: _read_index(host, index, permit)
    document = examine(host.settings, checks)
    outcome = document["checks"][-1]
    document["checks"].append(_embedding())
    if not index:
        return document
    document |= {"index": shown(index) if "://" in index else index, "indexReachable": outcome["ok"]}
    return document if outcome["ok"] else document | {"indexError": outcome["detail"]}


def _embedding() -> dict[str, Any]:
    detail = "onnxruntime is installed." if (found := has_runtime()) else _WITHOUT_EMBEDDING
    return {"name": "embedding", "ok": found, "required": False, "detail": detail}


def _open_store(host: Host) -> str:
    host.store.documents.get("doctor", "any")
    host.store.database.check_writable()
    return "The database opens."


def _read_index(host: Host, index: str, permit: Permit | None) -> str:
    with closing(Fetcher(host.settings, permit)) as fetcher:
        return f"Capabilities listed: {len(federate(fetcher, [index]).offers())}."
