"""The calls and decorators by which programs register commands and routes."""

import ast
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from capability._plans import text_of
from capability_binders.npm._mining.parsing import field, name_of, parse
from capability_binders.npm._mining.scopes import arguments
from capability_binders.pypi._mining.parsing import last_name
from capability_binders.pypi._mining.scopes import Function

_FOLLOWING_BYTES = 400


@dataclass(frozen=True)
class MethodCall:
    """`owner.method(arguments)` in JavaScript, with the source that follows it."""

    owner: str
    method: str
    arguments: list[Node]
    line: int
    following: str


def method_calls(path: str, text: str, methods: Collection[str]) -> list[MethodCall]:
    """Calls of some methods with at least one argument, in the order of their lines."""
    source, found = text.encode(), []
    pending = [parse(source, posixpath.splitext(path)[1]).root_node] if any(f".{m}" in text for m in methods) else []
    while pending:
        pending += (node := pending.pop()).named_children
        callee = field(node, "function") if node.type == "call_expression" else None
        if callee and (method := field(callee, "property")) and text_of(method) in methods and arguments(node):
            owner, line = text_of(field(callee, "object")), method.start_point[0] + 1
            following = source[node.end_byte : node.end_byte + _FOLLOWING_BYTES].decode(errors="replace")
            found.append(MethodCall(owner, text_of(method), arguments(node), line, following))
    return sorted(found, key=lambda call: call.line)


def script_text(node: Node) -> str:
    """A JavaScript string's content; empty for anything that is computed."""
    return name_of(node) if node.type in ("string", "template_string") and "${" not in text_of(node) else ""


def python_calls(tree: ast.AST, *names: str) -> list[ast.Call]:
    """Calls of functions or methods with some names."""
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call) and last_name(node) in names]


def decorated(tree: ast.AST) -> Iterator[tuple[Function, ast.expr]]:
    """Every function with each of its decorators."""
    return ((node, mark) for node in ast.walk(tree) if isinstance(node, Function) for mark in node.decorator_list)


def argument(call: ast.expr, position: int | None, name: str) -> str:
    """The literal text that a Python call passes at a position or by a name; empty if there is none."""
    if not isinstance(call, ast.Call):
        return ""
    given = [item.value for item in call.keywords if item.arg == name]
    given += [] if position is None else call.args[position : position + 1]
    return next((node.value for node in given if isinstance(node, ast.Constant) and isinstance(node.value, str)), "")
