"""Parameter values as text, by the style table of OpenAPI 3.1.2 and RFC 6570."""

import base64
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from capability._model import json_values
from capability._model.errors import CapabilityError

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
NAMES = frozenset({"simple", "label", "matrix", "form", "cookie", "deepObject", *_DELIMITERS})


@dataclass(frozen=True, slots=True)
class Style:
    """How one parameter or form field is written."""

    name: str
    explode: bool
    allow_reserved: bool = False

    def pairs(self, name: str, value: Any, escape: Escape) -> list[tuple[str, str]]:
        """The escaped names and values for a query, cookie or form. Null and empty collections give none."""
        key = percent if escape is reserved else escape
        if self.name == "deepObject":
            return [(key(path), escape(scalar(leaf))) for path, leaf in _leaves(name, value)]
        members = _members(value)
        if self.explode:
            return [(key(name if field is None else field), escape(item)) for field, item in members]
        return [(key(name), self._joined(members, escape))] if members else []

    def text(self, name: str, value: Any, escape: Escape) -> str:
        """The text for a path or a header."""
        if self.name == "matrix":
            return "".join(f";{key}={item}" if item else f";{key}" for key, item in self.pairs(name, value, escape))
        members = _members(value)
        lead = "." if self.name == "label" and members else ""
        if not self.explode:
            return lead + self._joined(members, escape)
        items = (escape(item) if field is None else f"{escape(field)}={escape(item)}" for field, item in members)
        return lead + (lead or ",").join(items)

    def _joined(self, members: list[tuple[str | None, str]], escape: Escape) -> str:
        delimiter = escape(_DELIMITERS[self.name]) if self.name in _DELIMITERS else ","
        return delimiter.join(escape(word) for member in members for word in member if word is not None)


def percent(text: str) -> str:
    """Escape all but the unreserved characters."""
    return quote(text, safe="")


def reserved(text: str) -> str:
    """Escape for `allowReserved`. `&`, `#`, `+` and brackets still are, since a query can't hold them as data."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text), safe=":/?@!$'()*,;=%")


def scalar(value: Any) -> str:
    """One value as text. The specification gives no form for a nested collection, so that is JSON."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # 5.0 passes for an integer in JSON Schema, but not in a server's parser
    value = jsonable(value)
    return value if isinstance(value, str) else json_values.dumps(value)


def jsonable(value: Any) -> Any:
    """Boundary data as plain JSON data, with bytes in base64."""
    if (data := json_values.as_bytes(value)) is not None:
        return base64.b64encode(data).decode()
    if json_values.is_tagged(value):
        raise CapabilityError("INVALID_INPUT", f"A {next(iter(value))} value has no form in a request.")
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    return [jsonable(item) for item in value] if isinstance(value, list) else value


def _members(value: Any) -> list[tuple[str | None, str]]:
    if isinstance(value, dict) and not json_values.is_tagged(value):
        return [(field, scalar(item)) for field, item in value.items() if item is not None]
    return [(None, scalar(item)) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list) and not json_values.is_tagged(value):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{path}[{key}]", item)
    elif value is not None:
        yield path, value
