"""A function's parameters, from its types, its comment and its code."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tree_sitter import Node

from capability._plans import text_of, unquoted
from capability.protocol import Parameter, Schema, clip
from capability_binders.npm._mining import options
from capability_binders.npm._mining.options import OPTIONS_NAME, UNSET
from capability_binders.npm._mining.parsing import Tag, field, tags
from capability_binders.npm._mining.scopes import Symbol
from capability_binders.npm._mining.symbols import CLASSES, Meaning, Symbols

_JSON_TYPES = {"string": "string", "number": "number", "boolean": "boolean", "null": "null", "undefined": "null"}
# Types that only a compiler can work out. A field that has one is tried like one that has none.
_COMPUTED = ("lookup_type", "conditional_type", "index_type_query", "type_identifier", "template_literal_type")
_TYPE_CHARS = 200
_CHOICES = 100
_OVERLOADS = 12


Written = Callable[[], list[Parameter]]


class _Signature(NamedTuple):
    positional: list[Parameter]
    fields: list[Parameter]
    after: int  # how many parameters come before the fields


class Signatures:
    """Reads parameters. An options object comes as an optional parameter followed by its fields, as keywords."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._in_file: dict[object, list[Parameter]] = {}

    def parameters(self, overloads: Sequence[Symbol], written: Written, *, is_method: bool) -> tuple[Parameter, ...]:
        """What any of a function's overloads takes. `written` gives the options that only the README knows."""
        read = [self._one(symbol, written, is_method) for symbol in overloads[:_OVERLOADS]]
        read.sort(key=lambda one: -len(one.positional))
        positional = read[0].positional
        for other in read[1:]:
            twins = [*other.positional, *[None] * len(positional)]
            positional = [_either(parameter, twin) for parameter, twin in zip(positional, twins, strict=False)]
        names = {parameter.name for parameter in positional}
        fields = options.merged(found for one in read for found in one.fields if found.name not in names)
        after = max(one.after for one in read)
        return (*positional[:after], *fields, *positional[after:])

    def _one(self, function: Symbol, written: Written, is_method: bool) -> _Signature:
        listed = field(function.node, "parameters")
        nodes = listed.named_children if listed else [*filter(None, [field(function.node, "parameter")])]
        nodes = [node for node in nodes if node.type != "comment" and text_of(field(node, "pattern")) != "this"]
        described = {tag.name: tag for tag in tags(function.doc)}
        positional = [self._parameter(function, node, at, described, is_method) for at, node in enumerate(nodes)]
        code = text_of(field(function.node, "body"))
        open_ended = re.search(r"\barguments\b", code) and all(p.kind != "varargs" for p in positional)
        rest = [Parameter("args", "varargs")] if open_ended else []
        for at in reversed(range(len(nodes))):
            if fields := self._fields(function, nodes[at], positional[at], at, written):
                positional[at] = replace(positional[at], default=positional[at].default or "{}")
                return _Signature(positional + rest, fields, at + 1)
        # Compilers turn a parameter that has a default into a read of `arguments`.
        fields = [*options.tagged_fields(function.doc), *options.fields_in_code(code)] if rest else []
        return _Signature(positional + rest, fields, len(positional) if fields else 0)

    def _parameter(
        self, function: Symbol, node: Node, position: int, described: dict[str, Tag], is_method: bool
    ) -> Parameter:
        pattern = _pattern(node)
        if not re.fullmatch(r"[\w$]+", name := text_of(pattern).removeprefix("...")):
            name = f"{'options' if name[:1] == '{' else 'items'}{position or ''}"
        tag, typed = described.get(name), field(node, "type")
        meanings = self._symbols.follow([Symbol(function.scope, typed)]) if typed else []
        annotation = _annotation(typed, meanings) or (tag and tag.type) or None
        if pattern.type == "rest_pattern":
            return Parameter(name, "varargs", annotation=annotation)
        if typed or node.type == "optional_parameter":
            is_optional = node.type == "optional_parameter"
        else:  # JavaScript lets a call leave out any argument, and comments often omit to say so
            is_optional = is_method or bool(position and OPTIONS_NAME.search(name))
            is_optional |= tag.optional if tag else position > 0
        default = clip(text_of(field(node, "value") or field(node, "right")), 80) or (tag and tag.default)
        choices = tuple(self._choices(meanings) or (options.quoted(tag.type) if tag else ()))
        default = default or (UNSET if is_optional else None)
        return Parameter(name, "positional", default, annotation, choices, _schema(meanings))

    def _fields(
        self, function: Symbol, node: Node, parameter: Parameter, position: int, written: Written
    ) -> list[Parameter]:
        pattern, typed = _pattern(node), field(node, "type")
        is_named = bool(OPTIONS_NAME.search(parameter.name) or OPTIONS_NAME.search(parameter.annotation or ""))
        if parameter.kind == "varargs" or not (is_named or (position and parameter.default)):
            return []
        found = options.unpacked(text_of(pattern)) if pattern.type == "object_pattern" else []
        meanings = self._symbols.follow([Symbol(function.scope, typed)]) if typed else []
        shapes = [meaning for meaning in meanings if isinstance(meaning, Symbol) and meaning.node.type not in CLASSES]
        if declared := [self._field(name, symbols) for name, symbols in self._symbols.members(shapes).items()]:
            return options.merged([*filter(None, declared), *found])
        found += [options.from_tag(tag) for tag in tags(function.doc) if tag.name.startswith(f"{parameter.name}.")]
        if is_named and not found and not parameter.schema:
            found = [*options.fields_in_code(text_of(function.node)), *self._file_fields(function), *written()]
        return options.merged(found)

    def _field(self, name: str, symbols: list[Symbol]) -> Parameter | None:
        node, doc = symbols[0].node, symbols[0].doc
        meanings = self._symbols.follow(symbols[:1])
        if all(isinstance(m, Symbol) and field(m.node, "parameters") for m in meanings) or "@deprecated" in doc:
            return None  # no constant can stand for a callback
        default = re.search(r"@default(?:Value)?\s+`?([^\s`]+)", doc)
        annotation = _annotation(field(node, "type"), meanings)
        choices = self._choices(meanings) or (options.quoted(doc) if "string" in (annotation or "") else [])
        if "boolean" in _primitives(meanings) and annotation != "boolean":
            choices += [True, False]
        is_computed = any(isinstance(m, Symbol) and m.node.type in _COMPUTED for m in meanings)
        return options.option(name, default and default[1], None if is_computed else annotation, choices)

    def _file_fields(self, function: Symbol) -> list[Parameter]:
        """A function often hands its options to a helper, which is what reads them."""
        if function.scope.path not in self._in_file:
            source = text_of(function.scope.block)
            self._in_file[function.scope.path] = [
                *map(options.from_tag, tags(source, "prop")),
                *options.fields_in_code(source),
            ]
        return self._in_file[function.scope.path]

    def _choices(self, meanings: list[Meaning]) -> list[Any]:
        found: list[Any] = []
        for meaning in meanings:
            if isinstance(meaning, Symbol) and meaning.node.type == "enum_declaration":
                members = self._symbols.members([meaning]).values()
                values = (field(symbols[0].node, "value") for symbols in members)
                found += [_constant(value) if value else position for position, value in enumerate(values)]
            elif isinstance(meaning, Symbol) and meaning.node.type == "literal_type":
                found.append(_constant(meaning.node))
        return [value for value in dict.fromkeys(found) if value is not None][:_CHOICES]


def _pattern(node: Node) -> Node:
    return field(node, "pattern") or field(node, "left") or node


def _constant(node: Node) -> Any:
    source = text_of(node)
    with suppress(ValueError):
        if source[:1] in "'\"":
            return unquoted(source)
        return {"true": True, "false": False}[source] if source in ("true", "false") else int(source)
    return None


def _primitives(meanings: list[Meaning]) -> list[str]:
    """The JSON type of each alternative, or an empty name for one that has none."""
    found = []
    for meaning in meanings:
        node = meaning.node if isinstance(meaning, Symbol) else None
        source = text_of(node) if node and node.type in ("predefined_type", "literal_type") else ""
        kind = {str: "string", int: "number", bool: "boolean"}.get(type(_constant(node))) if node and source else None
        found.append(
            "array" if node and node.type in ("array_type", "tuple_type") else kind or _JSON_TYPES.get(source, "")
        )
    return list(dict.fromkeys(found))


def _annotation(typed: Node | None, meanings: list[Meaning]) -> str | None:
    """A type as it is written, and the primitive types that its aliases stand for."""
    written = re.sub(r" ?\| undefined\b", "", " ".join(text_of(typed).lstrip(":").split()))
    kinds = [kind for kind in _primitives(meanings) if kind != "null"]
    if kinds == ["boolean"]:
        return "boolean"
    hidden = [kind for kind in kinds if kind and kind not in written and not re.search("['\"\\[]", written)]
    return " | ".join([clip(written, _TYPE_CHARS), *hidden]) if written else None


def _schema(meanings: list[Meaning]) -> Schema | None:
    kinds = _primitives(meanings)
    return {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds and all(kinds) else None


def _either(parameter: Parameter, other: Parameter | None) -> Parameter:
    """A parameter as two overloads have it."""
    if not other:
        return parameter if parameter.kind == "varargs" else replace(parameter, default=parameter.default or UNSET)
    annotation = " | ".join(dict.fromkeys(filter(None, (parameter.annotation, other.annotation))))
    return replace(
        parameter,
        default=parameter.default or other.default,
        annotation=clip(annotation, _TYPE_CHARS) or None,
        choices=tuple(dict.fromkeys((*parameter.choices, *other.choices))),
        schema=parameter.schema if parameter.schema == other.schema else None,
    )
