"""The decision on each connection that a guest asks for, and the connecting: directly or through the user's proxy."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from capability._model import hosts, limits
from capability._model.text import clip, inert
from capability._sandbox.reach import Reach
from capability._system import http

_HEAD_BYTES = 16 * limits.KIB
_PLAIN_HTTP = 80


class NoConnection(Exception):
    """`code` is the name of the system error that the guest is to see."""

    def __init__(self, code: str, words: str) -> None:
        super().__init__(words)
        self.code = code


@dataclass(frozen=True)
class Line:
    """An open connection. `login` is set if it leads to a proxy that takes plain requests, and may be empty."""

    socket: socket.socket
    place: str
    login: str | None = None


def granted_name(reach: Reach, asked: str, port: int | None) -> str:
    """The name in a guest's request, which nothing has looked up yet. Raises NoConnection unless it is granted."""
    if not (name := hosts.plain_name(asked)):
        raise NoConnection("EACCES", f"{clip(inert(asked, one_line=True), 80)!r} is no host that can be granted.")
    if not hosts.covers(reach.grants, name, port):
        is_usual = port in (None, 80, 443) and not hosts.covers(reach.grants, name, None)
        wanted = name if is_usual else f"{name}:{port}"
        raise NoConnection("EACCES", f'The host {wanted} is not granted. Add "{wanted}" to hosts in {reach.where}.')
    return name


def dial(reach: Reach, asked: str, port: int) -> Line:
    """Raises NoConnection. A name is resolved once, and the addresses that were judged are the ones that are used."""
    name = granted_name(reach, asked, port)
    place = f"{name}:{port}"
    if not reach.admits(place):
        raise NoConnection("EACCES", f"A call may contact at most {limits.HOSTS_CONTACTED} hosts.")
    if reach.settings.offline and name not in ("localhost", "127.0.0.1"):
        raise NoConnection("ENETUNREACH", f"{place} was not contacted, because CAPABILITY_OFFLINE is set.")
    proxy = http.proxy_for(f"{'http' if port == _PLAIN_HTTP else 'https'}://{place}", reach.settings.environ)
    found = _addresses(name, port)
    allowed = [address for address in found if hosts.may_lead_to(reach.grants, address, port)]
    if found and (not allowed or (proxy and allowed != found)):  # a proxy might choose any of them
        raise _private(reach, name, port, [address for address in found if address not in allowed])
    if not (found or proxy):
        raise NoConnection("EHOSTUNREACH", f"The name {name} could not be resolved.")
    reach.contacted(place)
    try:
        return _through(reach, proxy, place, port) if proxy else Line(_first_answering(allowed, port), place)
    except (OSError, ValueError) as error:
        what = f"The proxy for {place}" if proxy else place
        code = "ETIMEDOUT" if isinstance(error, TimeoutError) else "ECONNREFUSED"
        reason = getattr(error, "strerror", None) or ("no answer" if code == "ETIMEDOUT" else "a faulty address")
        raise NoConnection(code, f"{what} could not be reached ({reason}).") from None


def _addresses(name: str, port: int) -> list[str]:
    try:
        return list(dict.fromkeys(str(one[4][0]) for one in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)))
    except OSError:
        return []


def _private(reach: Reach, name: str, port: int, addresses: list[str]) -> NoConnection:
    address = min(addresses, key=lambda one: ":" in one)
    cause = f"{name} resolves to the private address {address}, which is not granted."
    wanted = "localhost" if address == "::1" else address
    remedy = "" if ":" in wanted else f' If that is meant, add "{wanted}:{port}" to hosts in {reach.where}.'
    return NoConnection("EACCES", cause + remedy)


def _first_answering(addresses: list[str], port: int) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((address, port), limits.HTTP_SECONDS / 10)
    return socket.create_connection((addresses[-1], port), limits.HTTP_SECONDS)


def _through(reach: Reach, proxy: str, place: str, port: int) -> Line:
    """The proxy's password is used here, and never reaches a guest."""
    parts = urlsplit(proxy)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise NoConnection("ECONNREFUSED", f"The proxy for {place} can't be used. Name an http:// or https:// proxy.")
    login = http.basic(unquote(parts.username), unquote(parts.password or "")) if parts.username else ""
    address = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    line = socket.create_connection(address, limits.HTTP_SECONDS)
    try:
        if parts.scheme == "https":
            line = http.trust(reach.settings.environ).wrap_socket(line, server_hostname=parts.hostname)
        if port == _PLAIN_HTTP:  # proxies seldom open a tunnel to this port
            return Line(line, place, login)
        fields = [f"CONNECT {place} HTTP/1.1", f"Host: {place}", *[f"Proxy-Authorization: {login}"] * bool(login)]
        line.sendall("\r\n".join([*fields, "", ""]).encode())
        head = b""
        while not head.endswith((b"\r\n\r\n", b"\n\n")) and len(head) < _HEAD_BYTES and (byte := line.recv(1)):
            head += byte
        status = found[1].decode() if (found := re.match(rb"HTTP/1\.\d (\d{3})", head)) else "no status"
        if not status.startswith("2"):
            raise NoConnection("ECONNREFUSED", f"The proxy refused to connect to {place} ({status}).")
    except BaseException:
        line.close()
        raise
    return Line(line, place)
