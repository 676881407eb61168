"""Giving a value the type that its schema asks for, where that loses nothing: "42" for 42, or the reverse."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

from capability._model import json_values, traversal
from capability._model.errors import CapabilityError
from capability._model.numbers import Spelled

Change = tuple[Sequence[str | int], Any]

_ROUNDS = 3  # JSON text that becomes an object may hold more to convert
_FAULTS = 10_000
_SPELLINGS = {  # "007" and "+44" are not numbers: they would not come back as they were written
    "integer": re.compile(r"0|-?[1-9][0-9]*"),
    "number": re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"),
    "boolean": re.compile(r"true|false"),
    "array": re.compile(r"\s*\[.*", re.DOTALL),
    "object": re.compile(r"\s*\{.*", re.DOTALL),
}


def fitted(validator: Any, value: Any) -> Any:
    """A copy with each part converted that the validator refuses for its type; the value itself if there is none."""
    for _ in range(_ROUNDS):
        with suppress(ValueError):  # the validator takes no subclass of float or str
            if validator.is_valid(value):
                break
        copy = traversal.replaced(traversal.replaced(value, Spelled, float), str, str)
        changes = [one for error in islice(validator.iter_errors(copy), _FAULTS) for one in _cure(error)]
        if not changes:
            break
        value = traversal.replaced(value, (), str)
        for (*path, last), new in changes:
            holder = value
            for step in path:
                holder = holder[step]
            holder[last] = new
    return value


def _cure(error: Any) -> list[Change]:
    """The changes that remove one fault. Among alternatives, those of the first whose every fault can be removed."""
    for branch in getattr(error.kind, "context", None) or ():
        if not branch:  # this one fits already, and so does another
            return []
        if all(cures := [_cure(fault) for fault in branch]):
            return [change for cure in cures for change in cure]
    if not error.instance_path:
        return []
    kind, value = error.kind, error.instance
    options = [kind.expected_value] if hasattr(kind, "expected_value") else getattr(kind, "options", ())
    found = [*_as_types(value, getattr(kind, "types", ())), *(one for one in options if _spell_alike(one, value))]
    return [(error.instance_path, new) for new in found[:1]]


def _as_types(value: Any, types: Sequence[str]) -> Iterable[Any]:
    if isinstance(value, str) and any(_SPELLINGS[name].fullmatch(value) for name in types if name in _SPELLINGS):
        with suppress(CapabilityError):
            parsed = json_values.plain(json_values.parse(value, "A value"))
            if not any(json_values.tagged_values(parsed)):  # text must not become a reference to a file
                yield parsed
    elif "string" in types and type(value) is int and not _may_be_rounded(value):
        yield str(value)  # a fraction is left alone: 1.10 has lost its last digit by now


def _spell_alike(a: Any, b: Any) -> bool:
    text, other = (a, b) if isinstance(a, str) else (b, a)
    return isinstance(text, str) and isinstance(other, int) and text == json_values.dumps(other)


def _may_be_rounded(number: int) -> bool:
    """Whether a long id looks as it would after a JavaScript client had read it as a double."""
    return abs(number) > 2**53 and (abs(number) > 10**100 or Decimal(repr(float(number))) == number)
