"""What a need's input says about a tool."""

import difflib
from typing import NamedTuple

from capability._model import json_values, schemas
from capability._model.binding import Contract
from capability._model.need import Need

_OPEN = frozenset({"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"})
_CHECKED_KEYS = 20


class Fit(NamedTuple):
    """Why a tool can't take an input, the given keys that it declares, and those that it would pass over."""

    faults: list[str]
    known: list[str]
    ignored: list[str]


def input_fit(need: Need, contract: Contract | None) -> Fit:
    """Hold the input to the schema, and also notice the keys that the schema allows but does not declare."""
    if not need.has_input or contract is None:
        return Fit([], [], [])
    if faults := schemas.misfit(contract, need.input):
        return Fit(faults, [], [])
    schema = contract.input or {}
    given, declared = json_values.arguments(schemas.unaliased(contract, need.input))[1], schema.get("properties")
    if not isinstance(declared, dict):
        return Fit([], [], [])
    known = [key for key in given if key in declared]
    ignored = [] if _OPEN.intersection(schema) else [key for key in given if key not in declared]
    unused = {name.lower(): name for name in declared if name not in given}
    for key in ignored[:_CHECKED_KEYS]:
        # A server drops a key that it doesn't know, and `dry_run` for `dryRun` would then run for real.
        if near := difflib.get_close_matches(key.lower(), unused, 1, 0.8):
            return Fit([f"{key}: there is no such parameter; did you mean {unused[near[0]]}?"], known, ignored)
    return Fit([f"{ignored[0]}: there is no such parameter"] if ignored and not known else [], known, ignored)
