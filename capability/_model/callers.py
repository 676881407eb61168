"""Who asks, and the labels by which an audit finds what was done."""

import functools
import os
from collections.abc import Collection, Mapping
from typing import Any

from capability._model import json_values
from capability._model.errors import CapabilityError

Labels = dict[str, str | tuple[str, ...]]  # several values, where an input has the field more than once

_CHARS = 200
_LABELS = 20


@functools.cache
def account() -> str:
    """The name of the account that runs this process. No environment variable changes it."""
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container
        return f"uid-{os.getuid()}"


def checked_name(name: Any, what: str) -> str:
    """A name as it was given. Raises INVALID_INPUT."""
    if not (isinstance(name, str) and 0 < len(name) <= _CHARS and name.isprintable() and name == name.strip()):
        remedy = f"Give 1 to {_CHARS} printable characters, with no space at either end."
        raise CapabilityError("INVALID_INPUT", f"{what} is not usable.", remedy)
    return name


def checked_labels(labels: Mapping[str, Any] | None) -> dict[str, str]:
    """The host's labels, with whole numbers as text. Raises INVALID_INPUT."""
    if not isinstance(labels := labels or {}, Mapping) or len(labels) > _LABELS or any("=" in str(k) for k in labels):
        raise CapabilityError("INVALID_INPUT", f"labels must map at most {_LABELS} names, without =, to values.")
    return {
        checked_name(key, "A label's name"): checked_name(str(value) if type(value) is int else value, f"Label {key}")
        for key, value in labels.items()
    }


def fields_as_labels(input: Any, names: Collection[str]) -> Labels:
    """The short texts and the numbers that an input has under some names, at any depth."""
    found: dict[str, dict[str, None]] = {}
    waiting: list[tuple[str | None, Any]] = [(None, input)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += () if json_values.is_tagged(value) else reversed(value.items())
        elif isinstance(value, list):
            waiting += ((name, item) for item in reversed(value))
        elif name and name in names and value is not None:
            text = value if isinstance(value, str) else json_values.dumps(value).removesuffix(".0")
            if len(text) <= _CHARS:
                found.setdefault(name, {})[text] = None
    return {name: tuple(values) if len(values) > 1 else next(iter(values)) for name, values in found.items()}
