"""Signs of what a function may do beyond computing. They are hints for an approver: finding none proves nothing."""

import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from capability._plans import text_of
from capability.protocol import Operation
from capability_binders.npm._mining.entries import Layout
from capability_binders.npm._mining.parsing import field, name_of, parse
from capability_binders.npm._mining.scopes import required

# Only Node's own modules and globals are known: the effects of any other package are opaque.
_EFFECTS = {
    "network.connect": r"node:(net|tls|https?|http2|dgram|dns)(/\w+)?|fetch|WebSocket|XMLHttpRequest",
    "process.spawn": r"node:(child_process|cluster|worker_threads)",
    "environment.read": r"process\.env",
    "filesystem.read": r"node:fs(/promises)?",
    "filesystem.write": r"fs\.(writeFile|appendFile|createWriteStream|unlink|rm|rmdir|mkdir|rename|chmod)(Sync)?",
    "custom:dynamic-code": r"eval|Function|node:vm",
}


def effect_evidence(folder: Path, operation: Operation) -> list[str]:
    """A sentence for each effectful name in the file that defines an operation."""
    file = operation.file or ""
    source = b"" if re.search(r"\.d\.[cm]?ts$", file) else Layout(folder).read(folder / file)
    if not source:
        return [f"The source of {operation.symbol} can't be read, so there is no evidence of its effects."]
    found: dict[tuple[str, str], int] = {}
    for name, line in _uses(parse(source, Path(file).suffix).root_node):
        for effect, pattern in _EFFECTS.items():
            if re.fullmatch(pattern, name):
                found.setdefault((effect, name), line)
    return [f"{effect}: {name} at {file}:{line}" for (effect, name), line in found.items()]


def _uses(root: Node) -> Iterator[tuple[str, int]]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if module := name_of(field(node, "source")) if node.type == "import_statement" else required(node):
            yield f"node:{module.removeprefix('node:')}", node.start_point[0] + 1
        elif node.type in ("call_expression", "new_expression", "member_expression"):
            used = field(node, "function") or field(node, "constructor") or node
            if used.end_byte - used.start_byte < 40:
                yield text_of(used), node.start_point[0] + 1
