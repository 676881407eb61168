"""The annotations of a Python script's `run` as schemas. They are parsed, and what is not understood takes anything."""

import ast
from contextlib import suppress
from dataclasses import replace
from typing import Any

from capability._model.binding import Contract, Schema
from capability._model.ports import Parameter
from capability._plans.arguments import signature
from capability._providers.script.python.outline import parsed

_TEXT_OR_FILE: Schema = {"type": ["string", "object"], "required": ["$file"]}  # a file arrives as its path
_PLAIN = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "None": "null"}
_ARRAYS = ("list", "List", "Sequence", "Iterable", "set", "Set")
_OBJECTS = ("dict", "Dict", "Mapping")


def typed(contract: Contract, text: str) -> Contract:
    """A script's contract with the types of its parameters and of its result."""
    found = parsed(text)
    parameters = tuple(replace(one, schema=_parameter(one)) for one in found.parameters or ())
    return contract.replace(input=signature(parameters)[0], output=_read(found.returns, taken=False) or None)


def _parameter(parameter: Parameter) -> Schema:
    schema = _read(parameter.annotation, taken=True)
    if parameter.default == "None" and schema and {"type": "null"} not in schema.get("anyOf", ()):
        return {"anyOf": [schema, {"type": "null"}]}
    with suppress(ValueError, SyntaxError, TypeError):
        if isinstance(default := ast.literal_eval(parameter.default or ""), str | int):
            return schema | {"default": default}
    return schema


def _read(source: str | None, *, taken: bool) -> Schema:
    try:
        return _schema(ast.parse(source or "", mode="eval").body, taken)
    except (SyntaxError, ValueError, RecursionError):
        return {}


def _schema(node: ast.expr, taken: bool) -> Schema:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return _read(node.value, taken=taken)
    if isinstance(node, ast.BinOp):
        return _either([_schema(node.left, taken), _schema(node.right, taken)])
    parts: list[ast.expr] = []
    if isinstance(node, ast.Subscript):
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        node = node.value
    name = ast.unparse(node).rpartition(".")[2]
    constants: list[Any] = [part.value for part in parts if isinstance(part, ast.Constant)]
    if name == "Literal":
        is_plain = parts and len(constants) == len(parts) and all(isinstance(c, str | int | None) for c in constants)
        return {"enum": constants} if is_plain else {}
    if name == "Annotated" and parts:
        said = [part.value for part in parts[1:] if isinstance(part, ast.Constant) and isinstance(part.value, str)]
        return _schema(parts[0], taken) | ({"description": said[0]} if said else {})
    inner = [_schema(part, taken) for part in parts]
    if name in ("Optional", "Union") and inner:
        return _either(inner + [{"type": "null"}] * (name == "Optional"))
    if name in _ARRAYS:
        return {"type": "array"} | ({"items": inner[0]} if any(inner) else {})
    if name in _OBJECTS:
        return {"type": "object"} | ({"additionalProperties": inner[1]} if any(inner[1:2]) else {})
    if taken and name in ("str", "Path"):
        return _TEXT_OR_FILE if name == "str" else {"type": "object", "required": ["$file"]}
    return {"type": _PLAIN[name]} if name in _PLAIN else {}


def _either(schemas: list[Schema]) -> Schema:
    return {"anyOf": [one for schema in schemas for one in schema.get("anyOf", [schema])]} if all(schemas) else {}
