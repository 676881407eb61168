"""The conversions and idioms that a search may use in Python."""

import datetime
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from capability._model import json_values
from capability._model.ports import Parameter
from capability._plans import tree as trees
from capability._plans.dialect import Form, priced
from capability._plans.python.program import program
from capability._plans.python.syntax import builtin, show
from capability._plans.tree import Tree, call, const, get, ref

_COMBINATIONS = {
    "contains": "contains, is inside, is a member",
    "lt": "is less, lower, older, earlier",
    "gt": "is greater, higher, newer, later",
    "eq": "is equal, same, equivalent",
    "add": "add, sum, join",
    "sub": "subtract, difference",
    "mul": "multiply, product",
    "truediv": "divide, ratio",
    "and_": "intersection, overlap",
    "or_": "union, merge",
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_NUMERAL = re.compile(r"-?\d{1,300}(\.\d+)?")


class Python:
    """The dialect of PyPI and the standard library."""

    constructs = False
    types: Sequence[Tree] = (ref("datetime", "datetime"), *(ref("builtins", name) for name in ("str", "int", "float")))
    show = staticmethod(show)
    program = staticmethod(program)

    def parse(self, source: str, modules: Collection[str], named: Collection[str], /) -> Tree:
        """A caller's expression as a plan. The parser is slow to import."""
        from capability._plans.python.parser import parse

        return parse(source, modules, named)

    def forms(self, node: Tree, value: Any, parameter: Parameter | None, /) -> Iterator[Form]:
        """Conversions of an argument, cheaper where the parameter's type or name asks for them."""
        annotation = (parameter.annotation or "") if parameter else ""
        types = set(re.findall(r"\w+\b(?!\.)", annotation.lower()))
        takes_as_is = bool(types & {"any", "object", *_accepting(value)})
        hints = types | set(parameter.name.lower().split("_") if parameter else ())
        return priced(_conversions(node, value), types, hints, takes_as_is=takes_as_is)

    def views(self, node: Tree, /) -> Mapping[str, Tree]:
        """Conversions of a result."""
        functions = {"text": "str", "length": "len", "truth": "bool", "integer": "int", "number": "float"}
        functions |= {"list": "list", "sorted": "sorted", "fields": "vars"}
        methods = {"decoded": "decode", "hex": "hex", "encoded": "encode", "lower": "lower", "upper": "upper"}
        methods |= {"trimmed": "strip"}
        return {view: builtin(name, node) for view, name in functions.items()} | {
            view: call(get(node, name)) for view, name in methods.items()
        }

    def rounded(self, node: Tree, digits: int, /) -> Tree:
        """A rounded number."""
        return builtin("round", node, const(digits)) if digits else builtin("round", node)

    def combinations(self, left: Tree, right: Tree, /) -> Mapping[str, Tree]:
        """Operators that objects can define."""
        return {words: call(ref("operator", name), [left, right]) for name, words in _COMBINATIONS.items()}


DIALECT = Python()


def _accepting(value: Any) -> tuple[str, ...]:
    """Words in an annotation which say that a value is welcome unconverted."""
    if json_values.is_tagged(value):
        return ("str", "strpath", "strorbytespath") if "$file" in value else ("bytes", "buffer", "float")
    if isinstance(value, list):
        return ("list", "sequence", "iterable", "collection", "arraylike")
    if isinstance(value, Decimal):
        return ("decimal", "float", "number")
    if isinstance(value, int | float):
        return ("float", "int", "number")
    return ("str", "anystr", "text") if isinstance(value, str) else ("dict", "mapping")


def _conversions(node: Tree, value: Any) -> Iterator[tuple[float, str, Tree]]:
    """Each conversion's cost, the words that ask for it, and its tree."""
    stream = "binaryio bytesio io fp stream fileobj file f"
    if json_values.is_tagged(value) and "$file" in value:
        path = call(ref("pathlib", "Path"), [node])
        yield 1, "bytes buffer data", call(get(path, "read_bytes"))
        yield 1, "text string s html", call(get(path, "read_text"), kwargs={"encoding": const("utf-8-sig")})
        yield 1.5, stream, builtin("open", node, const("rb"))
        yield 3, "path", path
    elif json_values.is_tagged(value) and "$bytes" in value:
        yield 0.6, stream, call(ref("io", "BytesIO"), [node])
        yield 2, "path filename filepath", node | {"as": "file"}
        yield 2.5, "str text", call(get(node, "decode"))
    elif isinstance(value, str):
        yield from _from_text(node, value)
    elif isinstance(value, list):
        yield 1.5, "tuple size xy", builtin("tuple", node)
        if value and all(isinstance(row, list) for row in value):
            yield 3, "pairs points edges", {"each": builtin("tuple", trees.IT), "of": node}
        else:
            yield 4, "set frozenset", builtin("set", node)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield 3, "str", builtin("str", node)
        yield 4, "decimal", call(ref("decimal", "Decimal"), [builtin("str", node)])
        yield 5, "timedelta", call(ref("datetime", "timedelta"), kwargs={"seconds": node})


def _from_text(node: Tree, text: str) -> Iterator[tuple[float, str, Tree]]:
    if (written := _ISO.fullmatch(text)) and _is_moment(text):
        yield 0.8, "datetime dt", call(ref("datetime", "datetime.fromisoformat"), [node])
        if not written[1]:
            yield 0.6, "date day", call(ref("datetime", "date.fromisoformat"), [node])
    if number := _NUMERAL.fullmatch(text):
        yield 3, "int float", builtin("float" if number[1] else "int", node)
        yield 4, "decimal", call(ref("decimal", "Decimal"), [node])
    yield 2, "bytes buffer data", call(get(node, "encode"))
    yield 3 if "\n" in text else 5, "textio stringio io fp stream fileobj file f", call(ref("io", "StringIO"), [node])
    if "\n" in text:
        yield 4, "lines", call(get(node, "splitlines"))


def _is_moment(text: str) -> bool:
    try:
        datetime.datetime.fromisoformat(text)
    except ValueError:
        return False
    return True
