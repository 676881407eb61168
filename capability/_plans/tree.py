"""A call plan as data. Bindings and locks store these trees, so the format only ever grows (docs/proof.md).

    {"arg": 0 | "name", "as"?: "bytes" | "file"}   one of the caller's arguments; `as` says how binary content arrives
    {"const": JSON}                                a constant, as boundary data
    {"module": "a.b", "path": "c.d"}               something importable; an empty path is the module
    {"get": "name", "of": T}                       an attribute
    {"item": T, "of": T}                           a subscript
    {"call": T, "args"?: [T], "kwargs"?: {name: T}, "named"?: T, "new"?: true, "rest"?: true}
    {"spread": T}                                  only inside `args`, `list` or `tuple`
    {"list": [T]}  {"tuple": [T]}  {"object": {name: T}}
    {"each": T, "of": T}  {"it": true}             a list made by evaluating `each` with `it` as every item in turn
    {"await": T}
    {"out": true}                                  the path of the file that the caller asked for
    {"script": "name", "of": T}                    a command line's entry point, run with the caller's arguments

`named` is a mapping of further keyword arguments. With `rest`, the call takes the caller's arguments exactly as they
come, and `args` and `kwargs` only record those that it was chosen for.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from capability._model import limits
from capability._model.errors import CapabilityError

Tree = dict[str, Any]
Slot = int | str

IT: Tree = {"it": True}
OUT: Tree = {"out": True}


def arg(slot: Slot) -> Tree:
    """The caller's argument at a position, or of a name."""
    return {"arg": slot}


def const(value: Any) -> Tree:
    """A constant."""
    return {"const": value}


def ref(module: str, path: str = "") -> Tree:
    """Something importable."""
    return {"module": module, "path": path}


def get(owner: Tree, name: str) -> Tree:
    """An attribute."""
    return {"get": name, "of": owner}


def item(owner: Tree, key: Any) -> Tree:
    """A subscript by a constant."""
    return {"item": const(key), "of": owner}


def call(target: Tree, args: Sequence[Tree] = (), kwargs: Mapping[str, Tree] | None = None) -> Tree:
    """A call, with nothing empty in it, so that equal calls are equal data."""
    return {"call": target} | ({"args": list(args)} if args else {}) | ({"kwargs": dict(kwargs)} if kwargs else {})


def kind(node: Tree) -> str:
    """Which of the forms a node has."""
    return next(name for name in _FORMS if name in node)


def children(node: Tree) -> Iterator[Tree]:
    """A node's subtrees, in the order in which they are evaluated."""
    for key in ("of", "call", "item", "each", "spread", "await"):
        if key in node:
            yield node[key]
    for key in ("args", "list", "tuple"):
        yield from node.get(key, ())
    for key in ("kwargs", "object"):
        yield from node.get(key, {}).values()
    if "named" in node:
        yield node["named"]


def walk(node: Tree) -> Iterator[Tree]:
    """Every node, parents first."""
    yield node
    for child in children(node):
        yield from walk(child)


def rewritten(node: Tree, change: Callable[[Tree], Tree]) -> Tree:
    """A copy with `change` applied to every node, children first."""
    copy = dict(node)
    for key in node.keys() & {"of", "call", "item", "each", "spread", "await", "named"}:
        copy[key] = rewritten(node[key], change)
    for key in node.keys() & {"args", "list", "tuple"}:
        copy[key] = [rewritten(child, change) for child in node[key]]
    for key in node.keys() & {"kwargs", "object"}:
        copy[key] = {name: rewritten(child, change) for name, child in node[key].items()}
    return change(copy)


def slots(tree: Tree) -> list[Slot]:
    """The arguments that a plan reads: positions in order, then names."""
    found = dict.fromkeys(node["arg"] for node in walk(tree) if "arg" in node)
    return [*sorted(slot for slot in found if isinstance(slot, int)), *(s for s in found if isinstance(s, str))]


def parameters(tree: Tree, order: Sequence[str]) -> list[Slot]:
    """What a function that runs a plan takes: every position up to the last that it reads, then names in order."""
    used = slots(tree)
    named = sorted((s for s in used if isinstance(s, str)), key=lambda s: order.index(s) if s in order else len(order))
    return [*range(max((slot + 1 for slot in used if isinstance(slot, int)), default=0)), *named]


def modules(tree: Tree) -> list[str]:
    """What a plan imports."""
    return sorted({node["module"] for node in walk(tree) if "module" in node})


def is_open(tree: Tree) -> bool:
    """Whether a plan takes whatever arguments the caller gives."""
    return any("rest" in node or "script" in node for node in walk(tree))


def writes(tree: Tree) -> bool:
    """Whether a plan's result is a file that it writes."""
    return any("out" in node for node in walk(tree))


def letter(slot: Slot) -> str:
    """What an argument is called in a printed plan: a, b, c by position."""
    if isinstance(slot, str):
        return slot
    return chr(ord("a") + slot) if slot < 26 else f"a{slot}"


def validate(tree: Any) -> None:
    """Raise INVALID_PLAN unless this is a plan. Stored plans pass through here before they are run or printed."""
    if not _node(tree, 0):
        cause = "The call plan is damaged, or was made by a later release."
        raise CapabilityError("INVALID_PLAN", cause, "Forget the binding or lock the need again.")


def _node(node: Any, depth: int) -> bool:
    if not isinstance(node, dict) or depth > limits.NESTING_LEVELS:
        return False
    form = next((name for name in _FORMS if name in node), None)
    if form is None or not _FORMS[form][0] <= node.keys() - {form} <= _FORMS[form][0] | _FORMS[form][1]:
        return False
    if not all(_FIELDS[key](value) for key, value in node.items() if key in _FIELDS):
        return False
    return all(_node(child, depth + 1) for child in children(node))


def _text(value: Any) -> bool:
    return isinstance(value, str)


# Each form's required and optional keys, beside its own.
_FORMS: dict[str, tuple[set[str], set[str]]] = {
    "call": (set(), {"args", "kwargs", "named", "new", "rest"}),
    "arg": (set(), {"as"}),
    "module": ({"path"}, set()),
    **{name: ({"of"}, set()) for name in ("get", "item", "each", "script")},
    **{name: (set(), set()) for name in ("const", "spread", "list", "tuple", "object", "it", "await", "out")},
}
_FIELDS: dict[str, Callable[[Any], bool]] = {
    "arg": lambda slot: _text(slot) or (type(slot) is int and slot >= 0),
    "as": lambda form: form in ("bytes", "file"),
    **dict.fromkeys(("module", "path", "get", "script"), _text),
    **dict.fromkeys(("args", "list", "tuple"), lambda value: isinstance(value, list)),
    **dict.fromkeys(("kwargs", "object"), lambda value: isinstance(value, dict)),
    **dict.fromkeys(("new", "rest", "it", "out"), lambda value: value is True),
}
