"""An input written as the HTTP request of one operation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from capability._model import schemas
from capability._model.binding import Schema
from capability._model.errors import CapabilityError
from capability._providers.openapi import bodies, styles
from capability._providers.openapi.bodies import Format
from capability._providers.openapi.operations import TEMPLATE, Parameter
from capability._providers.openapi.security import Placed
from capability._system import http


@dataclass(frozen=True, slots=True)
class Endpoint:
    """All that decides how an operation's input is written. `parameters` are keyed by their names in the input."""

    method: str
    path: str
    parameters: dict[str, Parameter]
    formats: list[Format]
    definitions: Schema
    accept: str
    statuses: tuple[str, ...]  # of the responses that its description lists
    credentials: list[Placed] = field(repr=False)
    reply_headers: tuple[str, ...] = ()  # those that its description lists for a success, in lower case


@dataclass
class Request:
    """A request in the making. Header names are lower-case; query and cookie pairs are already escaped."""

    headers: dict[str, str]
    query: list[str] = field(default_factory=list)
    content: bytes | None = None

    def sign(self, credentials: Iterable[Placed]) -> None:
        """Add credentials."""
        for location, name, value in credentials:
            if location == "query":
                self.query.append(f"{styles.percent(name)}={styles.percent(value)}")
            elif location == "cookie":
                self.add_cookie(name, value)
            else:
                self.headers[name.lower()] = value

    def add_cookie(self, name: str, value: str) -> None:
        """Add a cookie after those that are there."""
        self.headers["cookie"] = "; ".join(filter(None, [self.headers.get("cookie"), f"{name}={value}"]))

    def url(self, base: str, path: str = "") -> str:
        """The address of a path under a base, keeping any query that either has."""
        parts = urlsplit(base)
        path, _, fixed = path.partition("?")
        query = "&".join(filter(None, [parts.query, fixed, *self.query]))
        return parts._replace(
            path=parts.path.rstrip("/") + path if path else parts.path, query=query, fragment=""
        ).geturl()


def write(endpoint: Endpoint, base: str, headers: Mapping[str, str], input: dict[str, Any]) -> tuple[str, Request]:
    """The address and request for a valid input. Raises INVALID_INPUT for a value that would change their structure."""
    request = Request({"accept": endpoint.accept, **headers})
    variables = {}
    for key, parameter in endpoint.parameters.items():
        value = input.get(key)
        if parameter.media_type and key in input:
            value = bodies.written(value, parameter.media_type)
        if parameter.location == "path":
            variables[parameter.name] = parameter.style.text(parameter.name, value, styles.percent)
        elif value is not None:
            _place(request, parameter, value)
    if endpoint.formats and "body" in input:
        label, request.content = bodies.encode(_fitting(endpoint, input["body"]), input["body"])
        request.headers["content-type"] = label
    request.sign(endpoint.credentials)
    return request.url(base, _path(endpoint.path, variables)), request


def _place(request: Request, parameter: Parameter, value: Any) -> None:
    name, style = parameter.name, parameter.style
    if parameter.location == "header":
        request.headers[name.lower()] = _header(name, style.text(name, value, str))
    elif parameter.location == "cookie":
        for pair in style.pairs(name, value, _cookie if style.name == "cookie" else styles.percent):
            request.add_cookie(*pair)
    else:
        pairs = style.pairs(name, value, styles.reserved if style.allow_reserved else styles.percent)
        request.query += [f"{key}={item}" for key, item in pairs]


def _header(name: str, value: str) -> str:
    try:
        return http.header_value(name, value)
    except ValueError as error:
        raise CapabilityError("INVALID_INPUT", f"Nothing was sent: {error}.") from None


def _cookie(value: str) -> str:
    if ";" in value:
        raise CapabilityError("INVALID_INPUT", "Nothing was sent: a cookie can't hold a semicolon.")
    return _header("Cookie", value)


def _fitting(endpoint: Endpoint, body: Any) -> list[Format]:
    if len(endpoint.formats) == 1:
        return endpoint.formats
    return [each for each in endpoint.formats if not schemas.violations(each.schema | endpoint.definitions, body)]


def _path(template: str, variables: Mapping[str, str]) -> str:
    # Some documents add a fragment to tell two operations on one path apart.
    segments = []
    for segment in template.partition("#")[0].removeprefix("/").split("/"):
        pieces = TEMPLATE.split(segment)
        names = pieces[1::2]
        pieces[::2] = [quote(literal, safe="!$&'()*+,;=:@%?") for literal in pieces[::2]]
        pieces[1::2] = [variables[name] for name in names]
        segments.append("".join(pieces))
        # Escaping doesn't help: servers and proxies read %2E as a dot (RFC 3986, 6.2.2.2).
        if names and segments[-1].partition("?")[0] in ("", ".", ".."):
            cause = f"Nothing was sent: the value of {names[0]} is empty or only dots, which would name another path."
            raise CapabilityError("INVALID_INPUT", cause)
    return "/" + "/".join(segments)
