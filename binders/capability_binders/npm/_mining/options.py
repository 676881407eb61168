"""The fields of an options object that has no type, as comments, code and prose reveal them."""

import re
from collections.abc import Iterable
from typing import Any

from capability.protocol import Parameter
from capability_binders.npm._mining.parsing import Tag, tags

OPTIONS_NAME = re.compile(r"^_?(o|opt(ion)?s?|conf(ig)?|cfg|settings|params)(\d|_?in)?$|(Opt(ion)?s|Config)$")
UNSET = "undefined"

_KEY = r"[a-zA-Z][\w$]*"
_VALUE = r"""true|false|-?\d+(?:\.\d+)?|'[^'\n]{0,24}'|"[^"\n]{0,24}\""""
_QUOTED = re.compile(r"""(?<!\w)(['"])([^'"\n]{0,24})\1(?!\w)""")
_READ = re.compile(
    rf"\b(?:opt(?:ion)?s?|config|settings)\??\.({_KEY})(?![\w$(])(?:\s*(===?|!==?|\|\||\?\?)\s*({_VALUE}))?"
)
_UNPACKED = re.compile(r"\{([^{}]{1,2000})\}\s*=\s*(?:opt(?:ion)?s?|config|settings)\b")
_DEFAULTS = re.compile(r"(?i)(?:default\w{0,20}\s*[=:]|\b(?:opt(?:ion)?s?|config) = (?:[\w.]+\()?)\s*\{([^{}]{1,4000})")
_ITEM = re.compile(rf"(?m)^\s*(?:[-*|]|\d\.)\s*[`*]*(?:\w+\.)?({_KEY})(?:[`*]+|\s*[|:(])")
_PASSED = re.compile(r",\s*\{([^{}]{1,1000})\}\s*\)")
_PAIR = re.compile(rf"({_KEY})['\"]?\s*:\s*({_VALUE})?")
_FIELDS = 80


def option(
    name: str, default: str | None = None, annotation: str | None = None, choices: Iterable[Any] = ()
) -> Parameter:
    """One field. It may always be left out."""
    return Parameter(name, "keyword", default or UNSET, annotation or None, tuple(dict.fromkeys(choices)))


def quoted(text: str) -> list[str]:
    """The short strings that some text quotes."""
    return [match[2] for match in _QUOTED.finditer(text[:1500])]


def merged(fields: Iterable[Parameter]) -> list[Parameter]:
    """One field for each name, with all that any source knows of it."""
    found: dict[str, Parameter] = {}
    for new in fields:
        old = found.get(new.name, new)
        default = new.default if old.default == UNSET else old.default
        found[new.name] = option(new.name, default, old.annotation or new.annotation, (*old.choices, *new.choices))
    return list(found.values())[:_FIELDS]


def from_tag(tag: Tag) -> Parameter:
    """The field that a `@param` or `@property` describes."""
    return option(tag.name.rpartition(".")[2], tag.default, tag.type, quoted(f"{tag.type} {tag.text}"))


def tagged_fields(doc: str) -> list[Parameter]:
    """The fields that a comment lists as `@param options.name`."""
    return [from_tag(tag) for tag in tags(doc) if tag.name.count(".") == 1]


def fields_in_code(source: str) -> list[Parameter]:
    """What some code reads from its options, unpacks from them, or gives them as defaults."""
    found = []
    for name, sign, value in _READ.findall(source):
        is_default = sign in ("||", "??")
        found.append(option(name, value if is_default else None, _type_of(value), () if is_default else quoted(value)))
    for pattern in _UNPACKED.findall(source):
        found += unpacked(pattern)
    for table in _DEFAULTS.findall(source):
        found += [option(name, value) for name, value in _PAIR.findall(re.sub(r"//.*", "", table))]
    return [field for field in merged(found) if field.name != "length"]


def unpacked(pattern: str) -> list[Parameter]:
    """The fields that a destructuring pattern names."""
    found = re.findall(rf"(?:^|[{{,])\s*({_KEY})(?:\s*:\s*[\w$]+)?(?:\s*=\s*({_VALUE}))?", pattern)
    return [option(name, value) for name, value in found]


def fields_in_prose(text: str, *, listed: bool) -> list[Parameter]:
    """The fields that examples pass and, if the text is a list of options, its items."""
    found = []
    pieces = _ITEM.split(text) if listed else [""]
    for name, said in zip(pieces[1::2], pieces[2::2], strict=True):
        default = re.search(rf"(?i)default\w*\W{{0,6}}?(?:is |to )?`?({_VALUE})", said)
        is_flag = re.search(r"(?i)\b(bool(ean)?|true|false)\b", said[:200]) and not quoted(said[:200])
        found.append(option(name, default and default[1], "boolean" if is_flag else None, quoted(said)))
    for table in _PASSED.findall(text):
        found += [option(name, None, _type_of(value), quoted(value)) for name, value in _PAIR.findall(table)]
    return merged(found)


def _type_of(value: str) -> str | None:
    if value in ("true", "false"):
        return "boolean"
    return None if not value else "string" if value[0] in "'\"" else "number"
