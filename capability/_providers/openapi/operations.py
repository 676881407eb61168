"""The operations of a document, read into one shape whatever its version."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from capability._model.errors import CapabilityError, Unreachable
from capability._providers.openapi import styles, swagger
from capability._providers.openapi.document import Document, Node, fault, listing, mapping, text
from capability._providers.openapi.styles import Style

TEMPLATE = re.compile(r"\{([^{}]+)\}")

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_DEFAULT_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
# The client frames the message and names the host, whatever a document says.
_FRAMING = frozenset({"host", "content-length", "content-type", "transfer-encoding", "connection", "accept-encoding"})
_IGNORED_SINCE_3 = frozenset({"accept", "authorization"})


@dataclass(frozen=True, slots=True)
class Parameter:
    """A value in the path, query, headers or cookies. With a `media_type` it is written in that, not in a style."""

    name: str
    location: str
    required: bool
    style: Style
    media_type: str | None
    schema: Any
    description: str


@dataclass(frozen=True, slots=True)
class Operation:
    """One method on one path. If it has a `problem`, it can be listed but not called."""

    method: str
    path: str
    node: Node
    parameters: tuple[Parameter, ...] = ()
    body: Node = field(default_factory=dict)
    servers: list[Any] = field(default_factory=list)
    problem: str | None = None

    @property
    def route(self) -> str:
        """As in `GET /pets/{id}`."""
        return f"{self.method} {self.path}"

    @property
    def name(self) -> str:
        """Its `operationId`, or else its route."""
        return text(self.node, "operationId") or self.route


def operations(document: Document) -> Iterator[Operation]:
    """Every operation, in the document's order. A fault in one costs only that one."""
    for path, node in mapping(document.root, "paths").items():
        try:
            item = {} if path.startswith("x-") else document.follow(node)
        except CapabilityError as error:
            yield Operation("ANY", path, {}, problem=error.message)
            continue
        for method in item:
            if method.lower() in _METHODS and isinstance(item[method], dict):
                try:
                    yield _operation(document, method.upper(), path, item, item[method])
                except CapabilityError as error:
                    yield Operation(method.upper(), path, item[method], problem=error.message)


def successes(document: Document, operation: Operation) -> list[Node]:
    """The `content` of each response that means success."""
    responses = mapping(operation.node, "responses")
    nodes = [document.follow(response) for status, response in responses.items() if status.startswith("2")]
    if document.is_swagger:
        nodes = [swagger.response(operation.node, node) for node in nodes]
    return [mapping(node, "content") for node in nodes]


def root_servers(document: Document) -> list[Any]:
    """The servers of the document as a whole."""
    return swagger.servers(document, {}) if document.is_swagger else listing(document.root, "servers")


def style_of(node: Node, location: str) -> Style:
    """The style of a parameter or of a form field's encoding."""
    name = text(node, "style") or _DEFAULT_STYLES[location]
    if name not in styles.NAMES:
        raise fault(f"The style {name!r} is not one of OpenAPI's.")
    return Style(name, node.get("explode", name in ("form", "cookie")) is True, node.get("allowReserved") is True)


def _operation(document: Document, method: str, path: str, item: Node, node: Node) -> Operation:
    declared = _declared(document, path, listing(item, "parameters") + listing(node, "parameters"))
    if document.is_swagger:
        node, declared = swagger.restate(document, node, declared)
        servers = swagger.servers(document, node)
    else:
        servers = listing(node, "servers") or listing(item, "servers") or root_servers(document)
    node = {"summary": text(item, "summary")} | node if not text(node, "description") else node
    parameters = tuple(map(_parameter, declared))
    return Operation(method, path, node, parameters, document.follow(node.get("requestBody")), servers)


def _declared(document: Document, path: str, nodes: list[Any]) -> list[Node]:
    ignored = _FRAMING if document.is_swagger else _FRAMING | _IGNORED_SINCE_3
    variables = TEMPLATE.findall(path)
    declared: dict[tuple[str, str], Node] = {}
    for node in map(document.follow, nodes):
        name, location = text(node, "name"), text(node, "in")
        if not name or not location:
            raise fault("A parameter lacks its `name` or its `in`.")
        if not (location == "header" and name.lower() in ignored) and (location != "path" or name in variables):
            declared[location, name.lower() if location == "header" else name] = node | {"name": name, "in": location}
    for name in variables:
        declared.setdefault(("path", name), {"name": name, "in": "path", "schema": {"type": ["string", "number"]}})
    return list(declared.values())


def _parameter(node: Node) -> Parameter:
    name, location = node["name"], node["in"]
    if location not in _DEFAULT_STYLES:
        raise fault(f"The parameter {name} is in {location!r}, not in the path, query, header or cookie.")
    media_type, described = next(iter(mapping(node, "content").items()), (None, node))
    required = location == "path" or node.get("required") is True
    schema = described.get("schema") if isinstance(described, dict) else None
    return Parameter(name, location, required, style_of(node, location), media_type, schema, text(node, "description"))


def routes_in(file: Path) -> Iterator[tuple[str, str, str]]:
    """The method, path and purpose of each operation that a file describes. No address in it is followed."""
    for operation in operations(Document(file.as_uri(), _never_fetched, remote=False)):
        about = text(operation.node, "summary") or text(operation.node, "description") or operation.name
        yield operation.method, operation.path, about


def _never_fetched(url: str) -> bytes:
    raise Unreachable("UNREACHABLE", "Mining follows no address.")
