"""Schema objects of every OpenAPI version as self-contained JSON Schema 2020-12.

One malformed keyword would make a validator refuse the whole schema, so only well-formed ones are carried over.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from capability._model import numbers
from capability._model.binding import Schema
from capability._providers.openapi.document import Document, Node, fault, listing, mapping, text

BYTES: Schema = {"type": ["string", "object"], "propertyNames": {"enum": ["$bytes", "$file"]}, "minProperties": 1}

_DEFINITIONS = "#/$defs/"
# Where everything refers to everything, each reply's schema would otherwise hold the whole document.
_REPLY_DEFINITIONS = 100
_TYPES = ("null", "boolean", "object", "array", "number", "string", "integer")
_ONE = {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
_ONE |= {"unevaluatedProperties", "unevaluatedItems"}
_MANY = {"allOf", "anyOf", "oneOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas"}
_NOTES = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value) and len(set(value)) == len(value)


@lru_cache(maxsize=4096)
def _is_pattern(pattern: str) -> bool:
    import jsonschema_rs

    try:
        jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return False
    return True


_PLAIN: dict[str, Callable[[Any], bool]] = {
    key: check
    for keys, check in {
        "title description format contentEncoding contentMediaType": lambda value: isinstance(value, str),
        "minimum maximum exclusiveMinimum exclusiveMaximum": _is_number,
        "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains": (
            lambda value: _is_number(value) and value >= 0 and value % 1 == 0
        ),
        "multipleOf": lambda value: _is_number(value) and value > 0,
        "uniqueItems deprecated readOnly writeOnly": lambda value: value is True,
        "enum examples": lambda value: isinstance(value, list) and bool(value),
        "const default": lambda _: True,
        "pattern": lambda value: isinstance(value, str) and _is_pattern(value),
        "dependentRequired": lambda value: isinstance(value, dict) and all(map(_are_names, value.values())),
    }.items()
    for key in keys.split()
}


def is_binary(schema: Node) -> bool:
    """Whether a schema describes bytes, raw or in base64."""
    marked = schema.get("format") in ("binary", "byte", "base64") or "contentEncoding" in schema
    opaque = "contentMediaType" in schema and not text(schema, "contentMediaType").endswith("json")
    return marked or opaque or schema.get("type") == "file"


class Schemas:
    """Converts one document's schemas, for requests or for replies. Each target of a reference is converted once."""

    def __init__(self, document: Document, *, request: bool) -> None:
        self._document = document
        self._request = request
        self._names: dict[str, str] = {}
        self._references: dict[str, str] = {}
        self._definitions: dict[str, tuple[Any, list[str]]] = {}

    def inline(self, node: Any) -> Schema:
        """A schema with its outermost reference replaced by the target, so that its fields show at first sight."""
        schema, seen = self._convert(node), set()
        while isinstance(schema, dict) and schema.keys() - _NOTES == {"$ref"}:
            if (name := schema["$ref"].removeprefix(_DEFINITIONS)) in seen:
                raise fault(f"The reference {self._references[name]} leads back to itself.")
            seen.add(name)
            target = self._definition(name)[0]
            schema = target | {key: schema[key] for key in schema if key in _NOTES} if target is not False else False
        return schema if isinstance(schema, dict) else {"not": {}}

    def close(self, schema: Schema) -> Schema:
        """A converted schema with every definition that it needs. The definitions are shared, not copied."""
        definitions: dict[str, Any] = {}
        pending = list(_referred(schema))
        for name in pending:
            if name not in definitions:
                whole = self._request or len(definitions) < _REPLY_DEFINITIONS
                definitions[name], further = self._definition(name) if whole else ({}, [])
                pending += further
        return schema | {"$defs": definitions} if definitions else schema

    def _definition(self, name: str) -> tuple[Any, list[str]]:
        if name not in self._definitions:
            schema = self._convert(self._document.lookup(self._references[name]))
            self._definitions[name] = schema, list(dict.fromkeys(_referred(schema)))
        return self._definitions[name]

    def _pointer(self, reference: str) -> str:
        if reference not in self._names:
            name = stem = re.sub(r"[^\w.-]+", "_", reference.rpartition("/")[2], flags=re.ASCII).strip("_") or "schema"
            while name in self._references:
                name = f"{stem}_{len(self._references)}" if name == stem else f"{name}_"
            self._names[reference], self._references[name] = name, reference
        return _DEFINITIONS + self._names[reference]

    def _convert(self, node: Any, unsent: frozenset[str] = frozenset()) -> Any:
        if not isinstance(node, dict):
            return False if node is False else {}
        reference = node.get("$ref")
        if isinstance(reference, str) and not self._document.has_json_schema:
            node = {key: node[key] for key in node if key in (*_NOTES, "nullable", "x-nullable")}
        if "required" in node or "allOf" in node:
            unsent |= self._one_way(node | {"$ref": reference})
        schema = dict(self._keywords(node, unsent))
        if isinstance(reference, str):
            if unsent and (unsent - self._one_way({"$ref": reference})) & self._required(reference):
                # Only here is a field that the target requires marked as one-way, so the shared definition won't do.
                merged = [
                    self._convert(part | {"allOf": [], "$ref": None}, unsent)
                    for part in self._parts({"$ref": reference})
                ]
                schema["allOf"] = [*schema.get("allOf", []), *merged]
            else:
                schema["$ref"] = self._pointer(reference)
        _exclusive_bounds(node, schema)
        _quote_choices(schema)
        self._alternatives(node, schema)
        if self._request and is_binary(node):
            _admit_bytes(schema)
        return _or_null(schema) if True in (node.get("nullable"), node.get("x-nullable")) else schema

    def _keywords(self, node: Node, unsent: frozenset[str]) -> Iterator[tuple[str, Any]]:
        for key, value in node.items():
            if key in _PLAIN and _PLAIN[key](value):
                yield key, value
            elif key == "type":
                types = [name for name in _TYPES if name == value or name in listing(node, key)]
                if types:
                    yield key, types if len(types) > 1 else types[0]
            elif key == "required" and isinstance(value, list):
                if names := [name for name in dict.fromkeys(map(str, value)) if name not in unsent]:
                    yield key, names
            elif key == "items" and isinstance(value, list):  # no version allows a list, and writers mean "any of"
                yield key, self._convert({"anyOf": value})
            elif key in _ONE:
                yield key, self._convert(value)
            elif key in _MANY and listing(node, key):
                yield key, [self._convert(part, unsent if key != "prefixItems" else frozenset()) for part in value]
            elif key in _NAMED and isinstance(value, dict):
                names = [name for name in value if key != "patternProperties" or _is_pattern(name)]
                yield key, {name: self._convert(value[name]) for name in names}

    def _alternatives(self, node: Node, schema: Schema) -> None:
        """A discriminator picks the branch, so branches may overlap. A reply is never faulted for an overlap."""
        field = text(mapping(node, "discriminator"), "propertyName")
        if (field or not self._request) and "oneOf" in schema and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if not (field and self._request):
            return
        branches = [text(branch, "$ref") for branch in listing(node, "oneOf") + listing(node, "anyOf")]
        by_name = {reference.rpartition("/")[2]: reference for reference in branches if reference}
        mapped = mapping(mapping(node, "discriminator"), "mapping")
        chosen = by_name | {value: by_name.get(str(mapped[value]).rpartition("/")[2], "") for value in mapped}
        for value, reference in chosen.items():
            if reference:
                picked = {"type": "object", "properties": {field: {"const": value}}, "required": [field]}
                schema.setdefault("allOf", []).append({"if": picked, "then": {"$ref": self._pointer(reference)}})

    def _one_way(self, node: Node) -> frozenset[str]:
        """The fields that don't travel in this direction, and so can't be required of it."""
        mark = "readOnly" if self._request else "writeOnly"
        fields = (field for part in self._parts(node) for field in mapping(part, "properties").items())
        return frozenset(name for name, field in fields if any(part.get(mark) is True for part in self._parts(field)))

    def _required(self, reference: str) -> set[str]:
        return {str(name) for part in self._parts({"$ref": reference}) for name in listing(part, "required")}

    def _parts(self, node: Any) -> Iterator[Node]:
        """A schema and all that it takes in through `$ref` and `allOf`."""
        pending, seen = [node], set()
        for part in pending:
            if isinstance(part, dict):
                yield part
                pending += listing(part, "allOf")
                if isinstance(reference := part.get("$ref"), str) and reference not in seen:
                    seen.add(reference)
                    pending.append(self._document.lookup(reference))


def _referred(schema: Any) -> Iterator[str]:
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key == "$ref":
            yield value.removeprefix(_DEFINITIONS)
        elif key in _ONE:
            yield from _referred(value)
        elif key in _MANY or key in _NAMED:
            for part in value if key in _MANY else value.values():
                yield from _referred(part)


def _exclusive_bounds(node: Node, schema: Schema) -> None:
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if node.get(flag) is True and bound in schema:
            schema[flag] = schema.pop(bound)


def _quote_choices(schema: Schema) -> None:
    # Left unquoted in YAML, the choices of a string would admit no value at all.
    if schema.get("type") == "string" and "enum" in schema:
        schema["enum"] = [_as_written(each) for each in schema["enum"]]


def _as_written(choice: Any) -> Any:
    if isinstance(choice, bool):
        return str(choice).lower()
    return numbers.word(choice) if isinstance(choice, numbers.Number) else choice


def _admit_bytes(schema: Schema) -> None:
    types = schema.get("type", "string")
    if "string" in (types := [types] if isinstance(types, str) else types):
        schema |= BYTES | {"type": list(dict.fromkeys([*types, "object"]))}


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "not", "const"}:
        notes = {key: schema.pop(key) for key in list(schema) if key in _NOTES}
        return notes | {"anyOf": [schema, {"type": "null"}]}
    if types := schema.get("type"):
        schema["type"] = list(dict.fromkeys([*([types] if isinstance(types, str) else types), "null"]))
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    return schema
