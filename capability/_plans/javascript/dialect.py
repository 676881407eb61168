"""The conversions and idioms that a search may use in JavaScript."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from capability._model import json_values
from capability._model.numbers import Number
from capability._model.ports import Parameter
from capability._plans.dialect import Form, priced
from capability._plans.javascript.program import program
from capability._plans.javascript.syntax import Printer, builtin
from capability._plans.tree import Tree, call, const, get, ref

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_NUMERAL = re.compile(r"-?\d{1,15}(\.\d+)?")
_BINARY_TYPES = "buffer uint8array arraybuffer arraybufferview bytes"


class JavaScript:
    """The dialect of npm."""

    constructs = True
    types: Sequence[Tree] = ()
    program = staticmethod(program)

    def show(self, tree: Tree, /) -> str:
        """The plan as one expression."""
        return Printer().show(tree)

    def parse(self, source: str, modules: Collection[str], named: Collection[str], /) -> Tree:
        """A caller's own expression as a plan. Raises INVALID_CALL."""
        from capability._plans.javascript.parser import parse

        return parse(source, modules, named)

    def forms(self, node: Tree, value: Any, parameter: Parameter | None, /) -> Iterator[Form]:
        """Conversions of an argument, cheaper where the parameter's type or name asks for them."""
        types = set(re.findall(r"\w+", (parameter.annotation or "").lower() if parameter else ""))
        takes_as_is = bool(types & {"any", "unknown", *_accepting(value)})
        hints = types | ({parameter.name.lower()} if parameter else set())
        return priced(_conversions(node, value), types, hints, takes_as_is=takes_as_is)

    def views(self, node: Tree, /) -> Mapping[str, Tree]:
        """Conversions of a result."""
        functions = {"text": "String", "truth": "Boolean", "integer": "Number", "number": "Number"}
        functions |= {"list": "Array.from", "encoded": "Buffer.from"}
        methods = {"lower": "toLowerCase", "upper": "toUpperCase", "trimmed": "trim", "sorted": "sort"}
        written = get(builtin("Buffer.from", node), "toString")
        return {
            **{view: builtin(name, node) for view, name in functions.items()},
            **{view: call(get(node, name)) for view, name in methods.items()},
            "length": get(node, "length"),
            "fields": builtin("Object.assign", {"object": {}}, node),
            "decoded": call(written),
            "hex": call(written, [const("hex")]),
        }

    def rounded(self, node: Tree, digits: int, /) -> Tree:
        """A rounded number."""
        return builtin("Number", call(get(node, "toFixed"), [const(digits)])) if digits else builtin("Math.round", node)

    def combinations(self, left: Tree, right: Tree, /) -> Mapping[str, Tree]:
        """None: a JavaScript object can't define an operator."""
        return {}


DIALECT = JavaScript()


def _accepting(value: Any) -> Sequence[str]:
    """Words in a type which say that a value is welcome unconverted."""
    if json_values.is_tagged(value):
        return ("pathlike",) if "$file" in value else (*_BINARY_TYPES.split(), "number")
    if isinstance(value, list):
        return ("array", "iterable", "arraylike", "readonlyarray")
    if isinstance(value, Number):
        return ("number",)
    return ("string",) if isinstance(value, str) else ("object", "record")


def _conversions(node: Tree, value: Any) -> Iterator[tuple[float, str, Tree]]:
    """Each conversion's cost, the words that ask for it, and its tree."""

    def new(name: str, argument: Tree = node) -> Tree:
        return builtin(name, argument) | {"new": True}

    if json_values.is_tagged(value) and "$file" in value:
        yield 0.8, _BINARY_TYPES, call(ref("node:fs", "readFileSync"), [node])
        decoder = get(builtin("TextDecoder") | {"new": True}, "decode")  # it drops a byte-order mark
        yield 0.8, "text source", call(decoder, [call(ref("node:fs", "readFileSync"), [node])])
    elif json_values.is_tagged(value) and "$bytes" in value:
        yield 2, "path filename filepath", node | {"as": "file"}
        yield 2.5, "string text", call(get(node, "toString"))
    elif isinstance(value, str):
        if _ISO.fullmatch(value):
            yield 0.8, "date", new("Date")
        if _NUMERAL.fullmatch(value):
            yield 3, "number", builtin("Number", node)
        yield 2, _BINARY_TYPES, builtin("Buffer.from", node)
    elif isinstance(value, list):
        if all(type(item) is int and 0 <= item < 256 for item in value):
            yield 4, _BINARY_TYPES, builtin("Buffer.from", node)
        yield 5, "set", new("Set")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield 3, "string", builtin("String", node)
        yield 4, "date", new("Date")
        if isinstance(value, int):
            yield 4, "bigint", builtin("BigInt", node)
