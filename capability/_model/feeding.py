"""How one step's output becomes the next step's input. Pure functions of schemas and values."""

from typing import Any

from capability._model import json_values
from capability._model.binding import Binding, Schema


def takes_fields(binding: Binding) -> bool:
    """Whether a step takes an object of named fields, rather than a function's arguments."""
    return not binding.plan and binding.contract.positional is None and bool(_fields(binding.contract.input))


def as_argument(producer: Binding | None, value: Any) -> Any:
    """The input that hands a value to a function. A tool's `{"slug": x}` is only a wrapper around x."""
    if producer is None:
        return value
    if not producer.plan and _is_record(value) and len(value) == 1:
        [value] = value.values()
    return {"args": [value]}


def feed(producer: Binding | None, value: Any, consumer: Binding, extras: dict[str, Any]) -> Any:
    """The consumer's input: the value's fields by name, else the value in the one field that is open, plus `extras`."""
    if not takes_fields(consumer):
        is_function = consumer.plan or consumer.contract.positional is not None
        return as_argument(producer, value) if is_function or producer is None else value
    wanted = _fields(consumer.contract.input)
    given = {name: item for name, item in extras.items() if name in wanted}
    if _is_record(value) and value.keys() & wanted.keys():
        return given | {name: item for name, item in value.items() if name in wanted or producer is None}
    slot = _open_slot(consumer.contract.input, given)
    if slot is None or (producer is None and value == {}):
        return given if producer else value
    if producer is None and not _is_record(value):
        args, _ = json_values.arguments(value)
        value = args[0] if len(args) == 1 else value
    elif _is_record(value) and len(value) == 1 and "object" not in _types(wanted[slot]):
        if producer is None:  # the caller named a field that doesn't exist; validation will say so
            return value
        [value] = value.values()
    return given | {slot: value}


def contradiction(producer: Binding, consumer: Binding, extras: dict[str, Any]) -> str | None:
    """Why the producer's output can never fit the consumer, if their schemas show that."""
    made, wanted = producer.contract.output, _fields(consumer.contract.input)
    if producer.plan or not made or not wanted:  # a library's annotations are too often wrong to refuse on
        return None
    offered, slot = _fields(made), _open_slot(consumer.contract.input, extras)
    pairs = {name: offered[name] for name in wanted if name in offered}
    if not pairs and slot:
        unwrapped = len(offered) == 1 and "object" not in _types(wanted[slot])
        pairs = {slot: next(iter(offered.values())) if unwrapped else made}
    for name, schema in pairs.items():
        gives, takes = _types(schema), _types(wanted[name])
        if gives and takes and not gives & takes:
            return f"{name} takes {' or '.join(sorted(takes))}, but {producer.call} gives {' or '.join(sorted(gives))}"
    missing = [name for name in _required(consumer.contract.input) if name not in pairs and name not in extras]
    if missing and (offered or _types(made) - {"object"}):
        return f"it requires {missing[0]}, which {producer.call} does not give"
    return None


def split_input(value: Any, first: Binding) -> tuple[Any, dict[str, Any]]:
    """Part the caller's input into the first step's fields and the rest, which later steps may take."""
    if not (takes_fields(first) and _is_record(value)):
        return value, {}
    own = _fields(first.contract.input)
    if not value.keys() & own.keys():
        return value, {}
    return {k: v for k, v in value.items() if k in own}, {k: v for k, v in value.items() if k not in own}


def unused(extras: dict[str, Any], bindings: list[Binding]) -> list[str]:
    """The caller's fields that no step takes."""
    return [name for name in extras if not any(takes_fields(b) and name in _fields(b.contract.input) for b in bindings)]


def _open_slot(schema: Schema | None, given: dict[str, Any]) -> str | None:
    required = [name for name in _required(schema) if name not in given]
    slots = required or [name for name in _fields(schema) if name not in given]
    return slots[0] if len(slots) == 1 and slots[0] in _fields(schema) else None


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and not json_values.is_tagged(value) and not json_values.is_arguments(value)


def _fields(schema: Schema | None) -> dict[str, Any]:
    return dict((schema or {}).get("properties") or {})


def _required(schema: Schema | None) -> list[str]:
    return list((schema or {}).get("required") or [])


def _types(schema: Any) -> set[str]:
    declared = schema.get("type", []) if isinstance(schema, dict) else []
    return {"number" if name == "integer" else name for name in ([declared] if isinstance(declared, str) else declared)}
