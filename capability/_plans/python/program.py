"""A Python binding as a script that needs nothing of this product."""

import ast
import re
from collections.abc import Mapping
from importlib.resources import files
from textwrap import indent

from capability._model import limits
from capability._model.binding import Binding
from capability._model.text import inert
from capability._plans import tree as trees
from capability._plans.python.syntax import show, variable
from capability._plans.tree import Tree

_SANDBOX_ONLY = ("decode", "is_binary")
_RESERVED = ("out", "item", "args", "kwargs", "run", "_main")


def program(binding: Binding) -> str:
    """Source that defines `run`, and calls it with the JSON input on its command line, if there is one."""
    assert binding.plan
    tree = binding.plan.tree
    trees.validate(tree)
    imports = {name for name in trees.modules(tree) if re.fullmatch(r"[^\W\d]\w*(\.[^\W\d]\w*)*", name)} - {"builtins"}
    imports |= {"asyncio"} if any("await" in node for node in trees.walk(tree)) else set()
    if "script" in tree:
        body = f'\n\nif __name__ == "__main__":\n    sys.exit({show(tree)})\n'
        imports.add("sys")
    else:
        body = _function(binding, tree)
    return requirements(binding) + "\n" + "".join(f"import {name}\n" for name in sorted(imports)) + body


def requirements(binding: Binding) -> str:
    """A PEP 723 header that pins every package, and a line on what was bound."""
    pins = [
        re.sub(r"[^\w.=!+-]", "", f"{artifact.name.removeprefix('pypi:')}=={artifact.version}")
        for artifact in binding.artifacts
        if artifact.name.startswith("pypi:") and artifact.version
    ]
    lines = [
        "/// script",
        'requires-python = ">=3.11"',
        "dependencies = [",
        *(f'  "{pin}",' for pin in pins),
        "]",
        "///",
    ]
    about = inert(f"{binding.locator}: {binding.contract.description}", one_line=True)
    return "".join(f"# {line}\n" for line in lines) + f"\n# {about}\n"


def _function(binding: Binding, tree: Tree) -> str:
    taken = {*_RESERVED, *(name.partition(".")[0] for name in trees.modules(tree))}
    taken |= {node["path"] for node in trees.walk(tree) if node.get("module") == "builtins"}
    if trees.is_open(tree):
        shown = show(trees.rewritten(tree, _handed_on), {0: "args", 1: "kwargs"})
        return f"\n\ndef run(*args, **kwargs):\n    return {shown}\n{main()}"
    slots = trees.parameters(tree, binding.contract.positional or ())
    names = {slot: variable(slot) + "_" * (variable(slot) in taken) for slot in slots}
    parameters = [*names.values(), *(["out"] if trees.writes(tree) else [])]
    renamed = {trees.letter(slot): name for slot, name in names.items() if trees.letter(slot) != name}
    forms = {names[node["arg"]]: node["as"] for node in trees.walk(tree) if "as" in node}
    function = f"\n\ndef run({', '.join(parameters)}):\n    return {show(tree, names)}\n"
    return function + main(renamed, forms, writes=trees.writes(tree))


def _handed_on(node: Tree) -> Tree:
    if "rest" not in node:
        return node
    return {"call": node["call"], "args": [{"spread": trees.arg(0)}], "named": trees.arg(1)}


def main(renamed: Mapping[str, str] = {}, forms: Mapping[str, str] = {}, *, writes: bool = False) -> str:
    """The end of a file, which calls its `run` with the JSON input on the command line."""
    code = (files(__package__) / "main.py.txt").read_text("utf-8").replace("OUTPUT_CHARS", str(limits.OUTPUT_BYTES))
    code = code.replace("    # ENCODER\n", indent(_encoder(), "    "))
    return f'\n\n{code}\n\nif __name__ == "__main__":\n    _main(run, {renamed!r}, {forms!r}, {writes})\n'


def _encoder() -> str:
    """The sandbox's own code for writing a result, so that the two can't differ."""
    source = (files("capability") / "_sandbox/guest/values.py").read_text("utf-8")
    kept = [node for node in ast.parse(source).body[1:] if getattr(node, "name", "") not in _SANDBOX_ONLY]
    parts = [ast.get_source_segment(source, node) or "" for node in kept]
    return "".join(f"\n{part}\n" if "\n" in part else f"{part}\n" for part in parts)
