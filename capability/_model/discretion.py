"""Keeping a need's input, and the content of its files, out of what is said about it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from capability._model.json_values import tagged_values
from capability._model.need import Example, Need

_FIELD = re.compile(r"[^\W\d]{1,40}(?:-[^\W\d]{1,20}){0,3}\d{0,2}")
_SHORTEST_QUOTE, _SURE_QUOTE, _SOUGHT_QUOTES = 6, 24, 1000


def holds_content(example: Example) -> bool:
    """Whether an example has a file's content. Once loaded, an expected file looks like any other bytes."""
    return any("$bytes" in value for value in tagged_values([example.input, example.output]))


class Discretion:
    """What may be kept of one need."""

    def __init__(self, need: Need) -> None:
        self._need = need
        self.may_quote_examples = not any(map(holds_content, need.examples))

    def reason(self, text: str, quoting: str = "") -> str:
        """Why a candidate failed. A source words its own errors, so the text ends where it repeats the input."""
        need = self._need
        if quoting and self.may_quote_examples:
            text = quoting
        if need.has_input:
            values = (value for value in _parts(need.input) if isinstance(value, str) and len(value) >= _SHORTEST_QUOTE)
            for value in islice(values, _SOUGHT_QUOTES):
                if value not in need.intent and (start := text.find(value[:_SURE_QUOTE])) >= 0:
                    text = f"{text[:start]}[input]"
        return text

    def schema(self, schema: Any) -> Any:
        """An input's schema without the keys that may be data, such as the names in a table of salaries.

        A key stays if an example has it, or if it looks like a field and names an argument or recurs in a list's items.
        """
        input = self._need.input
        arguments = [input, input.get("kwargs")] if isinstance(input, dict) else []
        fields = {key for value in arguments if isinstance(value, dict) for key in value}
        for items in (value for value in _parts(input) if isinstance(value, list)):
            keys = Counter(key for item in items if isinstance(item, dict) for key in item)
            fields.update(key for key, count in keys.items() if count > 1)
        shown = _parts([example.input for example in self._need.examples])
        known = {key for value in shown if isinstance(value, dict) for key in value}
        return _with_only(known | set(filter(_FIELD.fullmatch, fields)) | {"args", "kwargs"}, schema)


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)


def _with_only(names: set[str], schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_only(names, item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _with_only(names, value) for key, value in schema.items() if key != "properties"}
    if "properties" in schema:
        fields = schema["properties"]
        kept["properties"] = {name: _with_only(names, part) for name, part in fields.items() if name in names}
        if not fields.keys() <= names:
            kept["additionalProperties"] = {}
            if required := [name for name in kept.pop("required", ()) if name in names]:
                kept["required"] = required
    return kept
