"""What a need's input says about a tool."""

import difflib
from itertools import islice
from typing import Any, NamedTuple

from capability._model import json_values, schemas
from capability._model.binding import Contract
from capability._model.need import Need

_OPEN = frozenset({"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"})
_CHECKED_KEYS = 20


class Fit(NamedTuple):
    """Why a tool can't take an input, and the given keys that it would pass over."""

    faults: list[str]
    ignored: list[str]


def keys_of(value: Any, depth: int = 3) -> set[str]:
    """The keys of an input and of the objects in it."""
    if json_values.is_arguments(value):
        value = value.get("kwargs")
    if isinstance(value, list):
        value = value[0] if value else None
    if not isinstance(value, dict) or json_values.is_tagged(value) or not depth:
        return set()
    fields = list(islice(value.items(), _CHECKED_KEYS))
    return {key for key, _ in fields}.union(*(keys_of(inner, depth - 1) for _, inner in fields))


def may_fit(input: Any, contract: Contract | None) -> bool:
    """A quick look at the names alone, which spares validating most of a large catalogue."""
    if contract is None or contract.positional is not None or not isinstance(input, dict):
        return True
    schema, aliases = contract.input or {}, contract.aliases or {}
    required, declared = schema.get("required"), schema.get("properties")
    if aliases and any(key not in (declared or ()) and (key in aliases or key.lower() in aliases) for key in input):
        return True
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    if is_closed and isinstance(declared, dict) and not input.keys() <= declared.keys():
        return False
    return not isinstance(required, list) or all(name in input for name in required if isinstance(name, str))


def input_fit(need: Need, contract: Contract | None) -> Fit:
    """Hold the input to the schema, and also notice the keys that the schema allows but does not declare."""
    if not need.has_input or contract is None:
        return Fit([], [])
    if faults := schemas.misfit(contract, need.input):
        return Fit(faults, [])
    schema = contract.input or {}
    given, declared = json_values.arguments(schemas.unaliased(contract, need.input))[1], schema.get("properties")
    if not isinstance(declared, dict):
        return Fit([], [])
    known = [key for key in given if key in declared]
    ignored = [] if _OPEN.intersection(schema) else [key for key in given if key not in declared]
    unused = {name.lower(): name for name in declared if name not in given}
    for key in ignored[:_CHECKED_KEYS]:
        # A server drops a key that it doesn't know, and `dry_run` for `dryRun` would then run for real.
        if near := difflib.get_close_matches(key.lower(), unused, 1, 0.8):
            return Fit([f"{key}: there is no such parameter; did you mean {unused[near[0]]}?"], ignored)
    return Fit([f"{ignored[0]}: there is no such parameter"] if ignored and not known else [], ignored)
