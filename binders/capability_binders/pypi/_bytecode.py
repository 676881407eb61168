"""Bytecode for large packages, which import several times faster with it.

Only what an import would compile anyway is compiled, once. A worker's own bytecode can't be kept, since package code
has run there; this comes from a clean process that runs none, and it joins the manifest of its folder.
"""

import io
import tarfile
from collections.abc import Iterable, Sequence
from contextlib import suppress

from capability._artifacts import Tree
from capability.protocol import Binding, CapabilityError, Host, limits, report
from capability_binders.pypi._programs import run_program

_WORTH_COMPILING_BYTES = 500 * limits.KIB  # a smaller closure compiles faster than a sandbox starts


def precompile(host: Host, binding: Binding, trees: Sequence[Tree], modules: Iterable[str]) -> None:
    """Add the bytecode that importing these modules needs, unless it is there. Failing to costs only speed."""
    if sum(artifact.size or 0 for artifact in binding.artifacts) <= _WORTH_COMPILING_BYTES:
        return
    tag = "cpython-" + "".join(host.sandbox.python.version.split(".")[:2])
    if not (missing := [name for name in modules if any(_lacks(tree, name, tag) for tree in trees)]):
        return
    report(f"Compiling {', '.join(missing)}")
    for tree in trees:
        tree.verify()
    files: list[dict[str, bytes]] = [{} for _ in trees]
    with suppress(CapabilityError):
        output = run_program(host, "bytecode", [",".join(missing), *(tree.path for tree in trees)])
        with tarfile.open(fileobj=io.BytesIO(output)) as archive:
            # A module that was asked for goes last, since its bytecode is the sign that the rest is there.
            for member in reversed(archive.getmembers()):
                number, _, name = member.name.partition("/")
                if ".." not in name.split("/") and (content := archive.extractfile(member)):
                    files[int(number)][name.lstrip("/")] = content.read()
        for tree, fresh in reversed(list(zip(trees, files, strict=True))):
            if fresh:
                tree.extend(fresh)


def _lacks(tree: Tree, module: str, tag: str) -> bool:
    stem = tree.path.joinpath(*module.split("."))
    return any(
        source.is_file() and not (source.parent / "__pycache__" / f"{source.stem}.{tag}.pyc").exists()
        for source in (stem / "__init__.py", stem.with_suffix(".py"))
    )
