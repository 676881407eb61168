"""How a plan is spelled in Python."""

import keyword
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from capability._model import json_values
from capability._plans import tree as trees
from capability._plans.tree import Tree, call, ref

OPERATORS = {
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "gt": ">",
    "ge": ">=",
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}


def builtin(name: str, *args: Tree) -> Tree:
    """A call of a built-in function."""
    return call(ref("builtins", name), args)


def variable(slot: trees.Slot) -> str:
    """An argument's name as an identifier."""
    name = trees.letter(slot)
    return name if _is_name(name) else "_" + re.sub(r"\W", "_", name, flags=re.ASCII)


def _is_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def show(node: Tree, names: Mapping[trees.Slot, str] | None = None) -> str:
    """A plan as a Python expression. Foreign names that are not identifiers stay quoted text."""

    def text(part: Tree) -> str:
        return show(part, names)

    def operand(part: Tree) -> str:
        bare = not _operator(part) and not isinstance(part.get("const"), int | float)
        return text(part) if bare else f"({text(part)})"

    def side(part: Tree) -> str:
        return text(part) if text(part).replace(".", "").isdigit() else operand(part)

    form = trees.kind(node)
    value = node[form]
    match form:
        case "arg":
            return (names or {}).get(value) or variable(value)
        case "const":
            return _literal(value)
        case "module":
            root = value if all(map(_is_name, value.split("."))) else f"__import__({value!r}, fromlist=['_'])"
            for name in filter(None, node["path"].split(".")):
                root = _attribute(root, name)
            return root.removeprefix("builtins.")
        case "get":
            return _attribute(operand(node["of"]), value)
        case "item":
            return f"{operand(node['of'])}[{text(value)}]"
        case "call" if sign := _operator(node):
            left, right = map(side, node["args"])
            return f"{right} in {left}" if sign == "in" else f"{left} {sign} {right}"
        case "call":
            parts = [text(part) for part in node.get("args", ())]
            for name, part in node.get("kwargs", {}).items():
                parts.append(f"{name}={text(part)}" if _is_name(name) else f"**{{{name!r}: {text(part)}}}")
            parts += [f"**{operand(node['named'])}"] if "named" in node else []
            return f"{operand(value)}({', '.join(parts)})"
        case "spread":
            return f"*{operand(value)}"
        case "list":
            return f"[{', '.join(map(text, value))}]"
        case "tuple":
            return f"({', '.join(map(text, value))}{',' if len(value) == 1 else ''})"
        case "object":
            return "{" + ", ".join(f"{name!r}: {text(part)}" for name, part in value.items()) + "}"
        case "each":
            return f"[{text(value)} for item in {text(node['of'])}]"
        case "await":
            return f"asyncio.run({text(value)})"
        case "script":
            return f"{text(node['of'])}()"
    return "item" if form == "it" else "out"


def _operator(node: Tree) -> str | None:
    target = node.get("call", {})
    if target.get("module") != "operator" or node.keys() != {"call", "args"} or len(node["args"]) != 2:
        return None
    if any("spread" in part for part in node["args"]):
        return None
    return "in" if target["path"] == "contains" else OPERATORS.get(target["path"])


def _attribute(owner: str, name: str) -> str:
    return f"{owner}.{name}" if _is_name(name) else f"getattr({owner}, {name!r})"


def _literal(value: Any) -> str:
    if (content := json_values.as_bytes(value)) is not None:
        return repr(content)
    if isinstance(value, dict):
        if value.keys() == {"$float"}:
            return f"float({value['$float']!r})"
        return "{" + ", ".join(f"{name!r}: {_literal(item)}" for name, item in value.items()) + "}"
    if isinstance(value, Decimal):
        return f"__import__('decimal').{value!r}"
    return f"[{', '.join(map(_literal, value))}]" if isinstance(value, list) else repr(value)
