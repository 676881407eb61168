"""Grants of hosts, each `HOST`, `HOST:PORT` or `*.DOMAIN`: what they cover, and what a call did with them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from capability._model.text import clip

_GRANT = re.compile(r"(\*\.[a-z0-9-]+\.)?([a-z0-9-]+\.)*[a-z0-9-]+(:(?P<port>[1-9]\d{0,4}))?", re.ASCII)
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NAME_CHARS = 253
_NAT64 = 0x64FF9B << 64  # the first 96 bits of an IPv6 address that stands for an IPv4 one


def grant(text: str) -> str:
    """A grant in its one spelling. Raises ValueError."""
    if not (match := _GRANT.fullmatch(text.strip().lower())) or int(match["port"] or 1) > 65535:
        raise ValueError(f"{clip(text, 80)!r} is not HOST, HOST:PORT or *.DOMAIN")
    return match[0]


def plain_name(text: str) -> str | None:
    """A name that a guest asks for, as grants spell it. None if no grant could name it."""
    name = text.lower().removesuffix(".")
    return name if text.isascii() and len(name) <= _NAME_CHARS and _NAME.fullmatch(name) else None


def covers(grants: Sequence[str], name: str, port: int | None) -> bool:
    """Whether a name is granted on a port or, given None, on any. A domain's grant covers no address."""
    is_address = name.rpartition(".")[2].isdigit()
    for pattern, _, only in (one.partition(":") for one in grants):
        is_named = name.endswith(pattern[1:]) and not is_address if pattern.startswith("*") else name == pattern
        if is_named and (not only or port in (None, int(only))):
            return True
    return False


def may_lead_to(grants: Sequence[str], address: str, port: int) -> bool:
    """Whether a granted name may resolve to an address: a public one, or one that is granted as well."""
    import ipaddress

    found = ipaddress.ip_address(address)
    if isinstance(found, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(found) & 0xFFFFFFFF) if int(found) >> 32 == _NAT64 else None
        found = found.ipv4_mapped or found.sixtofour or translated or found
    is_public = found.is_global and not (
        found.is_multicast or found.is_reserved or getattr(found, "is_site_local", False)
    )
    is_localhost = str(found) in ("127.0.0.1", "::1") and covers(grants, "localhost", port)
    return is_public or is_localhost or covers(grants, str(found), port)


@dataclass
class Visits:
    """What one call was granted, each `HOST:PORT` that it contacted, and why any connection failed."""

    granted: tuple[str, ...] = ()
    contacted: set[str] = field(default_factory=set)
    troubles: list[str] = field(default_factory=list)


_visits: ContextVar[Visits | None] = ContextVar("visits", default=None)


@contextmanager
def noting_visits() -> Iterator[Visits]:
    """Gather the visits of the call that this thread makes meanwhile."""
    token = _visits.set(visits := Visits())
    try:
        yield visits
    finally:
        _visits.reset(token)


def current_visits() -> Visits:
    """Those of the call under way. Outside one, nobody reads them."""
    return _visits.get() or Visits()
