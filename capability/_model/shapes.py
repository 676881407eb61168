"""Schemas inferred from sample values: as narrow as the samples show, and no narrower."""

from collections.abc import Sequence
from typing import Any

from capability._model import json_values
from capability._model.binding import Schema
from capability._model.numbers import Number

_TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}


def json_type(value: Any) -> str:
    """The JSON Schema type of boundary data, or `bytes`."""
    if json_values.is_tagged(value):
        return "number" if "$float" in value else "bytes"
    return _TYPES.get(type(value), "number" if isinstance(value, Number) else "null")


def shape(samples: Sequence[Any]) -> Schema:
    """A schema that every sample fits. Whole numbers don't show that fractions are ruled out, so both are `number`."""
    kinds: dict[str, list[Any]] = {}
    for sample in samples:
        kinds.setdefault(_kind(sample), []).append(sample)
    if kinds.keys() <= {"null"}:
        return {}
    return _either([_of_kind(kind, alike) for kind, alike in kinds.items()])


def call_shape(inputs: Sequence[Any]) -> Schema:
    """Like `shape`, for a function's inputs: an array lists its arguments, and an object names them."""
    explicit = [input for input in inputs if json_values.is_arguments(input)]
    listed = [input for input in inputs if isinstance(input, list)]
    named = [input for input in inputs if _kind(input) == "object" and not json_values.is_arguments(input)]
    single = [input for input in inputs if _kind(input) not in ("array", "object")]
    forms = [shape(single) or {"type": "null"}] if single else []
    forms += [_positions(listed)] if listed else []
    forms += [_fields(named, sure=True)] if named else []
    if explicit:
        args, kwargs = zip(*map(json_values.arguments, explicit), strict=True)
        forms.append({"type": "object", "properties": {"args": _positions(args), "kwargs": _fields(kwargs, sure=True)}})
    return _either(forms)


def _kind(value: Any) -> str:
    if json_values.is_tagged(value):
        return next(tag for tag in ("$file", "$bytes", "$float") if tag in value)
    return json_type(value).replace("integer", "number")


def _of_kind(kind: str, samples: list[Any]) -> Schema:
    if kind == "object":
        return _fields(samples, sure=len(samples) > 1)  # one sample can't tell a record from a map
    if kind == "array":
        items = shape([item for sample in samples for item in sample])
        return {"type": "array"} | ({"items": items} if items else {})
    return {"type": "object", "required": [kind]} if kind.startswith("$") else {"type": kind}


def _fields(samples: Sequence[dict[str, Any]], *, sure: bool) -> Schema:
    names = list(dict.fromkeys(name for sample in samples for name in sample))
    shared = [name for name in names if all(name in sample for sample in samples)]
    if not shared and sum(map(bool, samples)) > 1:
        return {"type": "object", "additionalProperties": shape([v for sample in samples for v in sample.values()])}
    properties = {name: shape([sample[name] for sample in samples if name in sample]) for name in names}
    return {"type": "object", "properties": properties} | ({"required": shared} if sure and shared else {})


def _positions(samples: Sequence[list[Any]]) -> Schema:
    lengths, items = [len(sample) for sample in samples], [item for sample in samples for item in sample]
    if not items:
        return {"type": "array", "maxItems": 0}
    if len(set(lengths)) > 1 and len(set(map(_kind, items))) == 1:
        return {"type": "array", "items": shape(items)}
    places = [shape([sample[at] for sample in samples if at < len(sample)]) for at in range(max(lengths))]
    return {"type": "array", "prefixItems": places, "minItems": min(lengths)}


def _either(schemas: list[Schema]) -> Schema:
    if len(schemas) > 1 and all(schema.keys() == {"type"} for schema in schemas):
        return {"type": sorted(schema["type"] for schema in schemas)}
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}
