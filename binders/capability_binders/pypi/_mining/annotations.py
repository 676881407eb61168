"""Annotations as JSON Schema. A schema constrains only what is certain, since callers' values may be converted."""

import ast
import math
from typing import Any

from capability.protocol import Schema
from capability_binders.pypi._mining.classes import Classes, classes_in
from capability_binders.pypi._mining.modules import Definition, Text
from capability_binders.pypi._mining.parsing import last_name, parse

NOT_CONSTANT: Any = object()

_BYTES = {"type": "object", "properties": {"$bytes": {"type": "string"}}, "required": ["$bytes"]}
_TEXT_FORMATS = {"date": "date", "datetime": "date-time", "time": "time", "UUID": "uuid"}
_SIMPLE: dict[str, Schema] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "bytes": _BYTES,
    "bytearray": _BYTES,
    "Decimal": {"type": ["string", "number"]},
    **{name: {"type": "string", "format": format} for name, format in _TEXT_FORMATS.items()},
}
_ARRAYS = ("list", "List", "set", "Set", "frozenset", "FrozenSet", "MutableSequence")
_ITERABLES = ("Sequence", "Iterable", "Collection")
_MAPPINGS = ("dict", "Dict", "Mapping", "MutableMapping")
_DEEPEST = 6


def constant(node: ast.expr | None) -> Any:
    """The JSON scalar that a node spells, or NOT_CONSTANT."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -value if type(value := constant(node.operand)) in (int, float) else NOT_CONSTANT
    if not isinstance(node, ast.Constant):
        return NOT_CONSTANT
    if isinstance(value := node.value, str):
        return value if value.encode(errors="replace").decode() == value else NOT_CONSTANT
    if isinstance(value, int | float):
        return value if abs(value) < 2**53 and math.isfinite(value) else NOT_CONSTANT
    return None if value is None else NOT_CONSTANT


class Annotations:
    """Reads annotations through aliases and enumerations."""

    def __init__(self, classes: Classes) -> None:
        self._classes = classes

    def read(self, text: Text, node: ast.expr | None, depth: int = 0) -> tuple[Schema, list[Any]]:
        """The schema (empty if anything may fit), and the constants that the annotation offers."""
        if node is None or depth > _DEEPEST:
            return {}, []
        if isinstance(node, ast.Constant):
            quoted = parse(node.value.strip()) if isinstance(node.value, str) else None
            if quoted and quoted.body and isinstance(quoted.body[0], ast.Expr):
                return self.read(text, quoted.body[0].value, depth + 1)
            return {"type": "null"} if node.value is None else {}, []
        if isinstance(node, ast.BinOp):
            return self._union(text, _alternatives(node), depth)
        name = last_name(node)
        inner = node.slice if isinstance(node, ast.Subscript) else None
        arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner] if inner else []
        if name == "Literal":
            values = [value for item in arguments if (value := constant(item)) is not NOT_CONSTANT]
            return {"enum": values} if len(values) == len(arguments) else {}, values
        if name in ("Union", "Optional"):
            return self._union(text, [*arguments, *([ast.Constant(None)] if name == "Optional" else [])], depth)
        if name in ("Annotated", "Final", "Required", "NotRequired") and arguments:
            return self.read(text, arguments[0], depth + 1)
        if name in (*_ARRAYS, *_ITERABLES, *_MAPPINGS, "tuple", "Tuple"):
            return _container(name, [self.read(text, item, depth + 1)[0] for item in arguments]), []
        things = self._classes.modules.evaluate(text, node)
        first = things[0] if things and isinstance(things[0], Definition) else None
        if name in _SIMPLE and (not first or first.text.module.name.lstrip("_py") in ("datetime", "decimal", "uuid")):
            return _SIMPLE[name], []
        if first and isinstance(first.node, ast.Assign | ast.AnnAssign) and not isinstance(first.node.value, ast.Call):
            return self.read(first.text, first.node.value, depth + 1)
        return {}, self.members(classes_in(things))

    def members(self, views: list[Definition]) -> list[Any]:
        """An enumeration's values, or the names of members whose value is not a constant."""
        if not views or not self._classes.is_enum(views[-1]):
            return []
        return [
            name if (value := constant(meanings[0].node.value)) is NOT_CONSTANT else value
            for name, meanings in self._classes.own(views[-1]).items()
            if not name.startswith("_") and isinstance(meanings[0].node, ast.Assign)
        ]

    def _union(self, text: Text, nodes: list[ast.expr], depth: int) -> tuple[Schema, list[Any]]:
        parts = [self.read(text, node, depth + 1) for node in nodes]
        return either([schema for schema, _ in parts]), [choice for _, choices in parts for choice in choices]


def either(schemas: list[Schema]) -> Schema:
    """What fits any of the schemas."""
    options = [option for schema in schemas for option in schema.get("anyOf", [schema])]
    distinct = [option for place, option in enumerate(options) if option not in options[:place]]
    return {} if not distinct or {} in distinct else distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _alternatives(node: ast.expr) -> list[ast.expr]:
    found = []
    while isinstance(node, ast.BinOp):
        found.append(node.right)
        node = node.left
    return [node, *reversed(found)]


def _container(name: str, arguments: list[Schema]) -> Schema:
    if name in _MAPPINGS:
        return {"type": "object", **({"additionalProperties": arguments[1]} if arguments[1:] and arguments[1] else {})}
    items = arguments[0] if len(arguments) == 1 and name.lower() != "tuple" else {}
    array = {"type": "array", **({"items": items} if items else {})}
    if name not in _ITERABLES:
        return array
    # Text and mappings are iterables of text, and bytes of integers.
    return {} if not items or items.get("type") in (None, "string", "integer") else array
