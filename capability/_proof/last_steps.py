"""Last steps that turn a near result into the expected one. They are guessed by looking, and then tried."""

import contextlib
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any

from capability._model import json_values
from capability._model.shapes import json_type
from capability._plans import Dialect
from capability._plans import tree as trees
from capability._plans.tree import Tree
from capability._proof.expected_answer import answer_kind
from capability._proof.steps import PREVIOUS, Step
from capability._proof.trial_protocol import TrialReply

_COMPARED_CHARS = 200
_LOOKED_AT = 30
_PATH_LEVELS = 3


def _steps(dialect: Dialect, wanted: Iterable[tuple[float, str]]) -> Iterator[tuple[float, Step]]:
    return ((cost, Step(tree)) for cost, name in wanted if (tree := dialect.views(PREVIOUS).get(name)))


def closeness(value: Any, expected: Any) -> float:
    """How like the expected output a result is, from 0 to 1."""
    kinds = {json_type(value), json_type(expected)}
    if kinds <= {"integer", "number"} or kinds == {"boolean"}:
        return 0.5
    if len(kinds) > 1:
        return 0.0
    texts = [
        (item if isinstance(item, str) else json_values.dumps(item))[:_COMPARED_CHARS].lower()
        for item in (value, expected)
    ]
    return 0.3 + 0.7 * SequenceMatcher(None, texts[0], texts[1]).quick_ratio()


def finishes(dialect: Dialect, reply: TrialReply, expected: Any) -> Iterator[tuple[float, Step]]:
    """Steps that may make a result equal the expected output, each with its complexity."""
    yield from _steps(dialect, _conversions(reply, expected))
    if not reply.has_value:
        return
    value = reply.value
    for path in _paths(value, expected, _PATH_LEVELS):
        yield sum(1 + (isinstance(key, int) and key > 0) for key in path), Step(_at(path, PREVIOUS))
    if isinstance(value, list) and isinstance(expected, list) and value and len(value) == len(expected):
        for path in _paths(value[0], expected[0], 1):
            yield 2.5, Step({"each": _at(path, trees.IT), "of": PREVIOUS})
    if isinstance(value, float) and json_type(expected) in ("integer", "number") and isinstance(expected, int | float):
        for digits in range(14):
            if round(value, digits) == expected and (rounded := dialect.rounded(PREVIOUS, digits)):
                yield 3, Step(rounded)


def _conversions(reply: TrialReply, expected: Any) -> Iterator[tuple[float, str]]:
    value, kind = reply.value, json_type(expected)
    if kind == "string" and reply.text is not None and closeness(reply.text, expected) > 0.7:
        yield 0.5, "text"
    if kind == "boolean" and not isinstance(value, bool | str):
        yield 2.5, "truth"
    if kind == "integer" and reply.length == expected:
        yield 2.0, "length"
    if kind == "array" and reply.iterable and not reply.has_value:
        yield 0.5, "list"
    if kind == "object" and reply.object and not reply.has_value:
        yield 2.0, "fields"
    if kind in ("integer", "number") and isinstance(written := value if reply.has_value else reply.text, str):
        with contextlib.suppress(ValueError):
            if json_values.same(int(written) if written.isdecimal() else float(written), expected):
                yield 1.5, kind
    if isinstance(value, list) and kind == "array":
        with contextlib.suppress(TypeError):
            if json_values.same(sorted(value), expected):
                yield 1.5, "sorted"
    if isinstance(value, str) and kind == "bytes" and json_values.binary(value.encode(errors="replace")) == expected:
        yield 1.5, "encoded"
    if kind == "string":
        yield from ((complexity, name) for complexity, name, text in _as_text(value) if text == expected)


def _as_text(value: Any) -> Iterator[tuple[float, str, str]]:
    if isinstance(value, str):
        yield from ((2.5, "lower", value.lower()), (2.5, "upper", value.upper()), (1.5, "trimmed", value.strip()))
    elif json_type(value) in ("integer", "number") and isinstance(value, int | float) and abs(value) < 1e300:
        yield 1.5, "text", str(value)
    elif json_type(value) == "bytes":
        with contextlib.suppress(Exception):
            content = json_values.as_bytes(value) or b""
            yield from ((1.0, "hex", content.hex()), (0.7, "decoded", content.decode(errors="replace")))


def _paths(value: Any, expected: Any, levels: int) -> Iterator[tuple[Any, ...]]:
    """Where inside a value the expected one sits."""
    if not levels or not isinstance(value, list | dict) or json_values.is_tagged(value):
        return
    parts = list(value.items() if isinstance(value, dict) else enumerate(value[:4]))[:_LOOKED_AT]
    for key, part in [*parts, *([(-1, value[-1])] if isinstance(value, list) and len(value) > 1 else [])]:
        if json_values.same(part, expected):
            yield (key,)
        else:
            yield from ((key, *rest) for rest in _paths(part, expected, levels - 1))


def _at(path: tuple[Any, ...], node: Tree) -> Tree:
    for key in path:
        node = trees.item(node, key)
    return node


def plain_finishes(dialect: Dialect, reply: TrialReply, intent: str) -> Iterator[tuple[float, Step]]:
    """With no example to look at, the conversions that the kind of question calls for."""
    kind = answer_kind(intent)
    wanted = [(1.5, "text")] if reply.text is not None and not reply.has_value else []
    wanted += [(1.0, "length")] if kind == "count" and reply.length is not None and reply.object else []
    return _steps(dialect, wanted)
