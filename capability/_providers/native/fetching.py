"""The addresses of indexes and archives, on the web or on this machine."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from capability._model import limits
from capability._model.errors import CapabilityError, Unreachable
from capability._system import disk
from capability._system.http import Http, Reply, origin
from capability._system.settings import Settings

Permit = Callable[[str], None]

_MAY_LINK_TO = {"file": ("file", "http", "https"), "http": ("http", "https"), "https": ("https",)}


def address(place: str) -> str:
    """The URL of an address or a path that a person gave. Raises INVALID_URL."""
    if "://" not in place:
        return Path(place).expanduser().resolve().as_uri()
    if not place.startswith("file://"):
        origin(place)
    return urldefrag(place).url


def shown(url: str) -> str:
    """An address without the credentials and the query that it may hold."""
    parts = urlsplit(url)
    return unquote(parts.path) if parts.scheme == "file" else origin(url) + parts.path


def linked(base: str, reference: str) -> str:
    """Where a document's link leads. Raises INVALID_URL if that is from the web to a file, or from https to http."""
    allowed = _MAY_LINK_TO[urlsplit(base).scheme]
    with suppress(ValueError):
        if urlsplit(url := urljoin(base, reference)).scheme in allowed and "\0" not in unquote(url):
            return address(url)
    raise CapabilityError(
        "INVALID_URL", f"{shown(base)} links to {reference!r}, but may only use {' or '.join(allowed)}."
    )


class Fetcher:
    """Follows redirects to other origins itself, so that `permit` sees each before it is asked."""

    def __init__(self, settings: Settings, permit: Permit | None = None) -> None:
        self._http, self._permit = Http(settings), permit

    def get(self, url: str, seconds: float = limits.HTTP_SECONDS) -> Reply:
        """The answer, whatever its status. Raises Unreachable, TOO_LARGE or FILE_ERROR."""
        for _ in range(limits.HTTP_REDIRECTS + 1):
            if self._permit:
                self._permit(url)
            if urlsplit(url).scheme == "file":
                return Reply(200, {}, url, disk.read_bytes(Path(shown(url))))
            reply = self._http.request("GET", url, seconds=seconds, redirects="origin")
            if not (300 <= reply.status < 400 and "location" in reply.headers):
                return reply
            url = linked(reply.url, reply.headers["location"])
        raise Unreachable("UNREACHABLE", f"{shown(url)} redirects too often.")

    def fetch(self, url: str, seconds: float = limits.HTTP_SECONDS) -> Reply:
        """Like `get`, but any status other than success raises Unreachable."""
        if not (reply := self.get(url, seconds)).ok:
            raise Unreachable("UNREACHABLE", f"{shown(url)} answered with status {reply.status}.")
        return reply

    def close(self) -> None:
        """Close the connections."""
        self._http.close()
