"""A document's operations as candidates with contracts, each with what it takes to call it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from capability._model.binding import Access, Authority, Behavior, Contract, Schema
from capability._model.errors import CapabilityError
from capability._model.ports import Candidate
from capability._providers.config import effects
from capability._providers.openapi import bodies, media, servers
from capability._providers.openapi.config import Config
from capability._providers.openapi.document import Document, mapping, text
from capability._providers.openapi.operations import Operation, Parameter, operations, successes
from capability._providers.openapi.prose import describe, topics
from capability._providers.openapi.requests import Endpoint
from capability._providers.openapi.schemas import Schemas
from capability._providers.openapi.security import Placed, Security

# These are told as notes, describe only the transfer, or hold a credential.
_NOT_TOLD = ("location", "link", "content-type", "content-length", "content-encoding", "date", "set-cookie")
_SAFE = ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY")
_GROUPS = {"path": ("path",), "query": ("query",), "header": ("header", "headers"), "cookie": ("cookie", "cookies")}


@dataclass(frozen=True, slots=True)
class Imported:
    """A candidate's data. `endpoint` is None if the operation has a problem."""

    document: Document
    operation: Operation
    endpoint: Endpoint | None


def candidates(config: Config, document: Document) -> tuple[Candidate, ...]:
    """A candidate for every operation."""
    listed = list(operations(document))
    servers.check_variables(config, document, listed)
    uses = Counter(operation.name for operation in listed)
    names = [each.name if uses[each.name] == 1 else f"{each.name} {each.route}" for each in listed]
    ids, importer = config.ids(names), _Importer(config, document)
    return tuple(importer.candidate(ids[name], each) for name, each in zip(names, listed, strict=True))


def authority(config: Config, operation: Operation) -> Authority:
    """What a call may do: reach the service, and whatever the owner's classification adds."""
    if access := config.classify(operation.name):
        return effects.authority("openapi", ["network.connect"], access)
    return Authority(complete=True, effects=("network.connect",), note=f"It sends {operation.route} to the service.")


class _Importer:
    def __init__(self, config: Config, document: Document) -> None:
        self._config = config
        self._document = document
        self._security = Security(config, document)
        self._requests = Schemas(document, request=True)
        self._replies = Schemas(document, request=False)
        self._version = _version(text(mapping(document.root, "info"), "version"))

    def candidate(self, id: str, operation: Operation) -> Candidate:
        endpoint, input, output, accept = None, None, None, "*/*"
        if operation.problem is None:
            output, accept = self._output(operation)
            try:
                endpoint, input = self._input(operation, accept)
            except CapabilityError as error:
                operation = replace(operation, problem=error.message)
            except RecursionError:
                operation = replace(operation, problem="Its schemas are nested too deeply.")
        method, operation_id = operation.method, text(operation.node, "operationId")
        access: Access = "read" if method in _SAFE else "destructive" if method == "DELETE" else "external_write"
        contract = Contract(
            id=id,
            version=self._version,
            name=text(operation.node, "summary") or operation.name,
            description=describe(operation),
            input=input,
            output=output,
            effects=authority(self._config, operation).effects,
            behavior=Behavior(deterministic=False, idempotent=method not in ("POST", "PATCH"), reversible=False),
            tags=("openapi", method.lower()),
            metadata=({"openapiOperationId": operation_id} if operation_id else {})
            | {"method": method, "path": operation.path},
            access=self._config.classify(operation.name) or access,
            aliases=_aliases(endpoint, operation) if endpoint else None,
        )
        deprecated = operation.node.get("deprecated") is True
        notices = ["The document marks it as deprecated."] * deprecated
        return Candidate.of(
            contract,
            self._config.id,
            "openapi",
            name=operation.name,
            priority=self._config.priority,
            notices=(*notices, *([f"It can't be called. {operation.problem}"] if operation.problem else [])),
            data=Imported(self._document, operation, endpoint),
            deprecated=deprecated,
            topics=topics(operation),
        )

    def _input(self, operation: Operation, accept: str) -> tuple[Endpoint, Schema]:
        credentials = self._security.credentials(operation)
        formats = bodies.formats(self._document, self._requests, operation.body)
        parameters = _keyed(self._unsupplied(operation, credentials), has_body=bool(formats))
        properties = {
            key: _described(self._requests.inline(each.schema), each.description) for key, each in parameters.items()
        }
        required = [key for key, parameter in parameters.items() if parameter.required]
        if formats:
            properties["body"] = _described(
                _any_of([each.schema for each in formats]), text(operation.body, "description")
            )
            required += ["body"] if operation.body.get("required") is True else []
        schema = {"type": "object", "properties": properties, **({"required": required} if required else {})}
        schema = self._requests.close(schema | {"additionalProperties": False})
        definitions = {"$defs": schema.get("$defs", {})}
        method, path, statuses = operation.method, operation.path, tuple(map(str, mapping(operation.node, "responses")))
        told = self._reply_headers(operation)
        return Endpoint(method, path, parameters, formats, definitions, accept, statuses, credentials, told), schema

    def _reply_headers(self, operation: Operation) -> tuple[str, ...]:
        names: list[str] = []
        for status, response in mapping(operation.node, "responses").items():
            with suppress(CapabilityError):
                names += mapping(self._document.follow(response), "headers") if str(status).startswith("2") else ()
        return tuple(name for name in dict.fromkeys(str(name).lower() for name in names) if name not in _NOT_TOLD)

    def _unsupplied(self, operation: Operation, credentials: list[Placed]) -> list[Parameter]:
        """The parameters that are the caller's to give: an input never overrides the configuration."""
        places = [*(each[:2] for each in credentials), *(("header", name) for name in self._config.headers)]
        supplied = {_place(*place) for place in places}
        return [each for each in operation.parameters if _place(each.location, each.name) not in supplied]

    def _output(self, operation: Operation) -> tuple[Schema | None, str]:
        """The schema of a successful reply if it is always JSON or empty, and the Accept header that asks for it."""
        try:
            contents = successes(self._document, operation)
            offered = list(dict.fromkeys(name for content in contents for name in content))
            wanted = [name for name in offered if media.kind(name) == "json" and "*" not in name]
            accept = ", ".join(wanted or offered) or "*/*"
            nodes = [_json_schema(content) if content else {"type": "null"} for content in contents]
            if not all(nodes) or not offered:
                return None, accept
            return self._replies.close(_any_of([self._replies.inline(node) for node in nodes])) or None, accept
        except (CapabilityError, RecursionError):  # a call needs no description of its reply
            return None, f"{media.JSON}, */*;q=0.8"


def _json_schema(content: dict[str, Any]) -> Any:
    return next((mapping(content[name], "schema") for name in content if media.kind(name) == "json"), None)


def _place(location: str, name: str) -> tuple[str, str]:
    return location, name.lower() if location == "header" else name


def _keyed(parameters: list[Parameter], *, has_body: bool) -> dict[str, Parameter]:
    uses = Counter([*(parameter.name for parameter in parameters), *(["body"] if has_body else [])])
    return {each.name if uses[each.name] == 1 else f"{each.location}.{each.name}": each for each in parameters}


def _aliases(endpoint: Endpoint, operation: Operation) -> dict[str, tuple[str, ...]]:
    aliases: dict[str, tuple[str, ...]] = {group: () for groups in _GROUPS.values() for group in groups}
    aliases |= mapping(operation.body, "x-names") if "x-produces" in operation.node else {}
    for key, parameter in endpoint.parameters.items():
        location, name = _place(parameter.location, parameter.name)
        aliases |= {f"{group}.{each}": (key,) for group in _GROUPS[location] for each in (name, parameter.name)}
        if location == "header" and key == parameter.name:
            aliases.setdefault(name, (key,))
    return aliases


def _any_of(schemas: list[Schema]) -> Schema:
    distinct = [schema for index, schema in enumerate(schemas) if schema not in schemas[:index]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _described(schema: Schema, description: str) -> Schema:
    return schema | {"description": description} if description else schema


def _version(version: str) -> str:
    """A document's version as the semantic version that a manifest needs."""
    if re.fullmatch(r"\d+\.\d+\.\d+([-+][\w.+-]+)?", version):
        return version
    short = re.fullmatch(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?", version)
    return ".".join(short.groups("0")) if short else "0.0.0"
