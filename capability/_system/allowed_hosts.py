"""The hosts that a caller was allowed to name. Such a host can lead only to another of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import urlsplit

from capability._model.errors import CapabilityError

LOOPBACK = "127.0.0.1"  # the only address that Capability listens on

_allowed: ContextVar[Sequence[str]] = ContextVar("allowed hosts", default=())


@contextmanager
def allowing(hosts: Sequence[str]) -> Iterator[None]:
    """Work for a caller who may name these, each a HOST or HOST:PORT."""
    token = _allowed.set(hosts)
    try:
        yield
    finally:
        _allowed.reset(token)


def is_allowed(url: str) -> bool:
    """Whether an address is on a host that the caller may name."""
    parts = urlsplit(url)
    name = re.sub(r":\d*$", "", parts.netloc.rpartition("@")[2].lower())
    port = parts.port or (80 if parts.scheme == "http" else 443)
    return name in _allowed.get() or f"{name}:{port}" in _allowed.get()


def check_step(here: str, there: str) -> None:
    """Raise PERMISSION_DENIED if an allowed host sends a request on to one that is not.

    The owner's own registries and providers are not confined: they may hand a download to any host.
    """
    if is_allowed(here) and not is_allowed(there):
        host = urlsplit(there).netloc.rpartition("@")[2]
        remedy = f"Only the owner can allow it, by starting the server with --allow-host {host}."
        raise CapabilityError("PERMISSION_DENIED", f"This server may not contact {host}.", remedy)
