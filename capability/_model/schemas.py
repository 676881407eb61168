"""Checking values against contracts."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from capability._model import conversions, json_values, traversal
from capability._model.binding import Contract, Schema
from capability._model.held import Held
from capability._model.numbers import Spelled
from capability._model.text import clip

_SHOWN = 3


def violations(schema: Schema | None, value: Any) -> list[str]:
    """Where and how a value breaks a schema. A schema that is itself broken constrains nothing."""
    validator = _validator(json_values.dumps(schema)) if schema else None
    try:
        if validator is None or validator.is_valid(value):
            return []
        errors = [_nearest(error) for error in islice(validator.iter_errors(value), _SHOWN)]
    except ValueError:  # the validator takes no subclass of float or str
        if not traversal.holds(value, Spelled, Held):
            raise
        return violations(schema, traversal.replaced(traversal.replaced(value, Spelled, float), Held, str))
    return [f"{'.'.join(map(str, error.instance_path)) or 'the value'}: {clip(error.message, 200)}" for error in errors]


def _nearest(error: Any) -> Any:
    """Where no alternative fits, the fault of the one that got furthest says more than that none did."""
    faults = [fault for branch in getattr(error.kind, "context", None) or () for fault in branch]
    deepest = max(faults, key=lambda fault: len(fault.instance_path), default=error)
    return _nearest(deepest) if len(deepest.instance_path) > len(error.instance_path) else error


def misfit(contract: Contract, input: Any) -> list[str]:
    """Why an input can't be given to an operation, even once it is `converted`; empty if it can."""
    faults = _misfit(contract, input)
    return _misfit(contract, other) if faults and (other := converted(contract, input)) is not input else faults


def converted(contract: Contract, input: Any) -> Any:
    """An input whose named values have the types that the schema asks for, wherever that loses nothing."""
    if not (contract.input and isinstance(input, dict)) or json_values.is_tagged(input):
        return input
    if contract.positional is not None and json_values.is_arguments(input):
        return input
    if (validator := _validator(json_values.dumps(contract.input))) is None:
        return input
    named = unaliased(contract, input)
    return input if (fitted := conversions.fitted(validator, named)) is named else fitted


def _misfit(contract: Contract, input: Any) -> list[str]:
    if contract.positional is None:
        return violations(contract.input, unaliased(contract, input))
    args, kwargs = json_values.arguments(input)
    if "*args" in contract.positional:
        return []
    if len(args) > len(contract.positional):
        return [f"it takes at most {len(contract.positional)} positional arguments, not {len(args)}"]
    named = dict(zip(contract.positional, args, strict=False))
    if twice := sorted(named.keys() & kwargs.keys()):
        return [f"{twice[0]} is given twice"]
    return violations(contract.input, named | kwargs)


def unaliased(contract: Contract, input: Any) -> Any:
    """An input under its schema's own names. `{"path": {"id": 1}}` is read as `{"path.id": 1}` if `path` is a group."""
    aliases = contract.aliases
    if aliases is None or not violations(contract.input, input):
        return input
    if not isinstance(input, dict):
        return {} if input is None else input
    own = (contract.input or {}).get("properties", {})
    named: dict[str, Any] = {}
    for key, value in _ungrouped(input, aliases, own):
        name, *inner = (key,) if key in own else aliases.get(key) or aliases.get(key.lower()) or (key,)
        if inner and name not in input:
            named.setdefault(name, {})[inner[0]] = value
        elif not inner and name not in named and (name == key or name not in input or aliases.get(name) == ()):
            named[name] = value
        else:
            named[f"{key} (given twice)"] = value
    return named


def _ungrouped(input: dict[str, Any], aliases: dict[str, tuple[str, ...]], own: Schema) -> Iterator[tuple[str, Any]]:
    for key, value in input.items():
        is_group = aliases.get(key) == () and isinstance(value, dict)
        if is_group and (key not in own or all(f"{key}.{name}" in aliases for name in value)):
            yield from ((f"{key}.{name}", item) for name, item in value.items())
        else:
            yield key, value


@lru_cache(maxsize=512)
def _validator(schema: str) -> Any:
    import jsonschema_rs

    try:
        rules = traversal.replaced(json_values.loads(schema), Spelled, float)
        return jsonschema_rs.validator_for(rules, validate_formats=False, retriever=_no_retrieval)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _no_retrieval(uri: str) -> Any:
    # A tool's schema is foreign text: it must not make this process fetch an address or read a file.
    raise LookupError(f"{uri} is outside the schema")
