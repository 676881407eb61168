"""Typed parameters, and the template that turns them into a program's arguments. No value is ever split or parsed."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import model_validator

from capability._model import schemas
from capability._model.binding import Schema
from capability._model.errors import CapabilityError
from capability._model.numbers import Number, Spelled
from capability._providers.config.models import Section

_SLOT = re.compile(r"\{(\{[A-Za-z_][\w-]*\})\}|\{([A-Za-z_][\w-]*)\}")
_SCHEMA_KEYS = {"type", "description", "enum", "default", "minimum", "maximum", "pattern", "max_length"}

Scalar = Literal["string", "integer", "number", "boolean"]
Template = Sequence[Sequence[str]]  # groups of words, each given whole or not at all


class Parameter(Section):
    """One value that a caller may give."""

    type: Scalar | Literal["array"] = "string"
    items: Scalar = "string"
    description: str | None = None
    required: bool | None = None
    default: Any = None
    enum: list[Any] | None = None
    minimum: float | None = None
    maximum: float | None = None
    pattern: re.Pattern[str] | None = None
    max_length: int | None = None
    flag: str | None = None
    allow_dash: bool = False

    @model_validator(mode="before")
    @classmethod
    def _type_alone(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.flag and self.type != "boolean":
            raise ValueError("only a boolean can have a flag")
        if self.default is not None and (faults := schemas.violations(self.json_schema(), self.default)):
            raise ValueError(f"its default does not fit it ({faults[0]})")
        return self

    @property
    def needed(self) -> bool:
        """Whether a caller must give it."""
        return self.default is None and not self.flag if self.required is None else self.required

    def json_schema(self) -> Schema:
        """What it accepts. An array's constraints hold for each item."""
        schema = self.model_dump(mode="json", by_alias=True, exclude_none=True, include=_SCHEMA_KEYS)
        if self.type != "array":
            return schema
        outer = {key: schema.pop(key) for key in ("type", "description", "default") if key in schema}
        return outer | {"items": schema | {"type": self.items}} | ({"minItems": 1} if self.needed else {})


def slots(*words: str) -> list[str]:
    """The parameters that some words mention. `{{name}}` stands for the characters `{name}`."""
    return list(dict.fromkeys(match[2] for word in words for match in _SLOT.finditer(word) if match[2]))


def check(template: Template, parameters: Mapping[str, Parameter]) -> None:
    """Raise ValueError for a template that could put a value where its author did not mean it."""
    for before, group in zip([[], *template], template, strict=False):
        names = slots(*group)
        if unknown := [name for name in names if name not in parameters]:
            remedy = f"declare it, or write {{{{{unknown[0]}}}}} for the characters themselves"
            raise ValueError(f"{{{unknown[0]}}} is not in `parameters`: {remedy}")
        if sum(parameters[name].type == "array" for name in names) > 1:
            raise ValueError(f"{' '.join(group)} mentions more than one array")
        optional = [parameters[name] for name in names if not parameters[name].needed]
        may_vanish = any(parameter.default is None and not parameter.flag for parameter in optional)
        after_option = len(before) == 1 and re.fullmatch(r"--?\w[\w-]*", before[0])
        if may_vanish and after_option and len(group) == 1 and not group[0].startswith("-"):
            remedy = f'write ["{before[0]}", "{group[0]}"] as one item, or put "--" between them'
            raise ValueError(f"{group[0]} is optional, and without it {before[0]} would take the next word: {remedy}")


def arguments(template: Template, parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> list[str]:
    """The words for some values. Raises INVALID_INPUT for a value that the program would read as an option."""
    words: list[str] = []
    options_ended = False
    for group in template:
        for chosen in _choices(slots(*group), parameters, values):
            for word in group:
                filled = fill(word, chosen)
                options_ended |= word == "--"
                _refuse_misreading(word, filled, parameters, options_ended)
                words.append(filled)
    return words


def fill(word: str, values: Mapping[str, Any]) -> str:
    """A word with its slots replaced, in one pass, so that braces in a value stay text."""
    return _SLOT.sub(lambda match: match[1] or _text(values.get(match[2], "")), word)


def _choices(names: list[str], parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The values for each time that a group is given: never if one is absent, and once for each item of an array."""
    chosen = {name: values.get(name) for name in names}
    chosen |= {name: parameters[name].flag if chosen[name] else None for name in names if parameters[name].flag}
    if any(value is None for value in chosen.values()):
        return []
    array = next((name for name in names if parameters[name].type == "array"), None)
    return [chosen | {array: item} for item in values[array]] if array else [chosen]


def _refuse_misreading(word: str, filled: str, parameters: Mapping[str, Parameter], options_ended: bool) -> None:
    names = slots(word)
    if "\0" in filled:
        raise CapabilityError("INVALID_INPUT", f"{names[0]} holds a NUL character, which no argument can.")
    if not names or options_ended or word.startswith("-") or not filled.startswith("-"):
        return
    if not all(parameters[name].allow_dash or parameters[name].flag or parameters[name].enum for name in names):
        cause = f"{names[0]} starts with '-', so the program would take it for an option."
        remedy = 'Give another value, or have the provider put "--" before it or set its `allowDash`.'
        raise CapabilityError("INVALID_INPUT", cause, remedy)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return "".join(f"{_text(item)}\n" for item in value)
    if isinstance(value, Number) and hasattr(value, "word"):  # a default, as the providers file has it
        return str(value.word)
    if isinstance(value, Decimal | Spelled):
        return format(Decimal(getattr(value, "digits", value)), "f")
    if isinstance(value, float):  # JSON Schema counts 3.0 as an integer, and few programs read 1e-07
        return format(Decimal(repr(value)).normalize(), "f")
    return value if isinstance(value, str) else str(Decimal(value))
