"""What a plan is called, which is how a policy's `tool:` rules know it."""

import re

from capability._model.binding import Contract
from capability._plans import tree as trees
from capability._plans.tree import Tree

_LANGUAGE_MODULES = re.compile(r"builtins|globalThis|#?operator|node:.*")


def operation_id(package: Contract, name: str) -> str:
    """The id of a package's operation."""
    return f"{package.id}.{re.sub(r'[^a-z0-9._-]+', '-', name.lower().removeprefix(f'{package.name}.'))}"


def first_name(tree: Tree, package: str) -> str:
    """The first thing that a plan imports, preferring the package's to the language's."""
    references = [node for node in trees.walk(tree) if "module" in node]
    own = [node for node in references if not _LANGUAGE_MODULES.fullmatch(node["module"])] or references
    return f"{own[0]['module']}.{own[0]['path']}".rstrip(".") if own else package


def uses(tree: Tree, name: str) -> bool:
    """Whether a plan imports a dotted name, or takes its last part as an attribute."""
    owner, _, member = name.rpartition(".")
    if member.startswith("__") and uses(tree, owner):  # an operator or a call of the object itself
        return True
    return any(
        node.get("get") == member or ("module" in node and f"{node['module']}.{node['path']}".strip(".") == name)
        for node in trees.walk(tree)
    )
