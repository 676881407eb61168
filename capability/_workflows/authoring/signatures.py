"""From the schema of a need's inputs to one typed Python function that takes them all."""

import keyword
import string
from dataclasses import dataclass, field
from typing import Any

from capability._model.binding import Schema

_ANNOTATIONS = {"string": "str", "number": "float", "integer": "int", "boolean": "bool", "null": "None"}
_TAGS = {"$bytes": "bytes", "$file": "str", "$float": "float"}


@dataclass
class _Call:
    """One way of calling: the schemas of its positional and named arguments, and of any further ones."""

    places: list[Schema] = field(default_factory=list)
    least: int = 0
    named: dict[str, Schema] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    more_places: Schema | None = None
    more_named: Schema | None = None


@dataclass(frozen=True)
class Signature:
    """A function's parameters as source text, and the same as a manifest's input schema and parameter order."""

    parameters: str
    input: Schema | None
    positional: list[str]


def signature(schema: Schema | None) -> Signature:
    """With no schema nothing is known, so the function takes anything."""
    calls = [_call(form) for form in _forms(schema or {})]
    names = list(dict.fromkeys(name for call in calls for name in call.named))
    order = _place_names(calls, names)
    seen: dict[str, list[Schema]] = {name: [] for name in (*order, *names)}
    required = set(seen)
    for call in calls:
        for name, part in (*zip(order, call.places, strict=False), *call.named.items()):
            seen[name].append(part)
        required &= {*order[: call.least], *call.required}
    properties = {name: _union(parts) for name, parts in seen.items()}
    usable = [name for name in properties if _is_name(name)]
    usable.sort(key=lambda name: name not in order and name not in required)
    parameters, optional = [], False
    for name in usable:
        optional = optional or name not in required  # no required parameter may follow one with a default
        hint = annotation(properties[name])
        parameters.append(f"{name}: {_nullable(hint)} = None" if optional else f"{name}: {hint}")
    more_places = [call.more_places for call in calls if call.more_places is not None]
    more_named = [call.more_named for call in calls if call.more_named is not None]
    more_named += [properties[name] for name in properties if name not in usable]
    parameters += [f"*{_unused('args', usable)}: {annotation(_union(more_places))}"] if more_places else []
    parameters += [f"**{_unused('fields', usable)}: {annotation(_union(more_named))}"] if more_named else []
    bare = {key: value for key, value in (schema or {}).items() if key != "examples"}
    if more_places:
        return Signature(", ".join(parameters), bare or None, [*usable, "*args"])
    input = {key: bare[key] for key in ("$defs", "definitions") if key in bare} | {
        "type": "object",
        "properties": properties,
    }
    input |= {"required": [name for name in properties if name in required], "additionalProperties": bool(more_named)}
    return Signature(", ".join(parameters), input, usable)


def annotation(schema: Any) -> str:
    """The type that a schema's values have inside the sandbox."""
    return " | ".join(hints) if "Any" not in (hints := dict.fromkeys(map(_annotation, _forms(schema)))) else "Any"


def _annotation(schema: Schema) -> str:
    if tag := _tag(schema):
        return _TAGS[tag]
    if schema.get("type") == "array":
        return f"list[{annotation(schema.get('items'))}]"
    if schema.get("type") == "object":
        parts = [*schema.get("properties", {}).values()] or [schema.get("additionalProperties")]
        hints = {annotation(part) for part in parts}
        return f"dict[str, {hints.pop() if len(hints) == 1 else 'Any'}]"
    return _ANNOTATIONS.get(schema.get("type", ""), "Any")


def _forms(schema: Any) -> list[Schema]:
    """The alternatives of a schema, each with at most one type."""
    if not isinstance(schema, dict):
        return [{}]
    if alternatives := schema.get("anyOf") or schema.get("oneOf"):
        return [form for alternative in alternatives for form in _forms(alternative)]
    bare = {key: value for key, value in schema.items() if key != "examples"}
    if isinstance(bare.get("type"), list):
        return [bare | {"type": name} for name in bare["type"]]
    return [{"type": "object"} | bare if "properties" in bare else bare]


def _tag(schema: Schema) -> str | None:
    return next((tag for tag in _TAGS if schema.get("required") == [tag]), None)


def _call(form: Schema) -> _Call:
    fields = form.get("properties", {})
    if "type" not in form:
        return _Call(more_places={}, more_named={})
    if form["type"] == "array":
        places = [_schema(place) for place in form.get("prefixItems", ())]
        more = None if places or form.get("maxItems") == 0 else _schema(form.get("items"))
        return _Call(places, min(form.get("minItems", 0), len(places)), more_places=more)
    if form["type"] != "object" or _tag(form):
        return _Call([form], 1)
    kinds = {name: _schema(part).get("type") for name, part in fields.items()}
    if kinds and all({"args": "array", "kwargs": "object"}.get(name, "") == kind for name, kind in kinds.items()):
        args = _call(fields["args"]) if "args" in fields else _Call()
        kwargs = _call(fields["kwargs"]) if "kwargs" in fields else _Call()
        return _Call(args.places, args.least, kwargs.named, kwargs.required, args.more_places, kwargs.more_named)
    extra = form.get("additionalProperties", "properties" not in form)
    named = {name: _schema(part) for name, part in fields.items()}
    return _Call(
        named=named, required=set(form.get("required", ())), more_named=None if extra is False else _schema(extra)
    )


def _place_names(calls: list[_Call], names: list[str]) -> list[str]:
    """A name that no call uses beside positional arguments is probably what those calls leave unnamed."""
    count = max(len(call.places) for call in calls)
    beside = {name for call in calls if call.places for name in call.named}
    order = [name for name in names if name not in beside and _is_name(name)][:count]
    for at in range(len(order), count):
        plain = "value" if count == 1 else string.ascii_lowercase[at] if at < 11 else f"a{at + 1}"
        order.append(_unused(plain, [*names, *order]))
    return order


def _schema(part: Any) -> Schema:
    return part if isinstance(part, dict) else {}


def _union(schemas: list[Schema]) -> Schema:
    distinct = [schema for at, schema in enumerate(schemas) if schema not in schemas[:at]]
    return {} if {} in distinct else distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _nullable(hint: str) -> str:
    return hint if hint == "Any" or "None" in hint.split(" | ") else f"{hint} | None"


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and name != "__debug__"


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
