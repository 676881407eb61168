"""A Python binding as a script that needs nothing of this product."""

import re

from capability._model.binding import Binding
from capability._model.text import inert
from capability._plans import tree as trees
from capability._plans.python.syntax import show, variable
from capability._plans.tree import Tree

MAIN = """

def _plain(value):
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": base64.b64encode(value).decode()}
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if float(value) == value and not isinstance(value, numbers.Rational) else str(value)
    if hasattr(value, "keys"):
        return dict(value)
    return list(value) if hasattr(value, "__iter__") else getattr(value, "value", str(value))


def _binary(fields):
    return base64.b64decode(fields["$bytes"]) if "$bytes" in fields else fields.get("$file", fields)


if __name__ == "__main__" and len(sys.argv) > 1:
    given = json.loads(sys.argv[1], object_hook=_binary)
    if not isinstance(given, dict):
        given = {"args": given if isinstance(given, list) else [given]}
    elif not given.keys() <= {"args", "kwargs"}:
        given = {"kwargs": given}
    print(json.dumps(run(*given.get("args", ()), **given.get("kwargs", {})%s), default=_plain))
"""
MAIN_IMPORTS = ("base64", "dataclasses", "json", "numbers", "sys")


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
        body = _function(binding, tree) + MAIN % (", out=sys.argv[2]" if trees.writes(tree) else "")
        imports.update(MAIN_IMPORTS)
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
    taken = {"out", "item", "args", "kwargs", *(name.partition(".")[0] for name in trees.modules(tree))}
    taken |= {node["path"] for node in trees.walk(tree) if node.get("module") == "builtins"}
    slots = trees.parameters(tree, binding.contract.positional or ())
    names = {slot: variable(slot) + "_" * (variable(slot) in taken) for slot in slots}
    parameters = [*names.values(), *(["out"] if trees.writes(tree) else [])]
    return f"\n\ndef run({', '.join(parameters)}):\n    return {show(tree, names)}\n"
