"""Check that imports point inward: the command line, then wiring and adapters, then ports, then models."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("capability", "binders/capability_binders", "conformance/capability_conformance")


def core(names: str) -> tuple[str, ...]:
    return tuple(f"capability._{name}" for name in names.split())


FOUNDATION = core("errors files hashing limits models private_cache schemas settings text values watch yaml")
DECIDERS = core("api resolver executor gate server")

# (importers, what they may not import, exceptions, why)
RULES = [
    (("capability",), ("capability_binders",), core("cli"), "the core meets binders through entry points"),
    (("capability",), ("capability_conformance",), core("cli"), "the suite checks the core from outside"),
    (("capability", "capability_binders"), core("cli"), (*core("cli"), "capability.__main__"), "the CLI is outermost"),
    (("capability_binders", *core("providers ports")), DECIDERS, (), "sources don't authorize or record"),
    (core("sandbox store ranking"), (*DECIDERS, *core("providers host")), (), "services don't know their users"),
]


def within(module: str, packages: tuple[str, ...]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def imports(path: Path, package: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((node.lineno, f"{base}.{alias.name}") for alias in node.names)


def objections(module: str, imported: str) -> Iterator[str]:
    for importers, forbidden, exceptions, reason in RULES:
        if within(module, importers) and within(imported, forbidden) and not within(module, exceptions):
            yield reason
    if within(module, FOUNDATION) and within(imported, ("capability",)) and not within(imported, FOUNDATION):
        yield "models and values depend on nothing above them"
    standalone = {"guest", "_guest", "launcher"} & set(module.split("."))
    beside = (module.rpartition(".")[0], "capability._sandbox.guest")
    if standalone and not within(imported, (*beside, *sys.stdlib_module_names)):
        yield "this code runs with the standard library alone"


def faults() -> Iterator[str]:
    for folder in (ROOT / package for package in PACKAGES):
        for path in sorted(folder.rglob("*.py")):
            parts = path.relative_to(folder.parent).with_suffix("").parts
            for line, imported in imports(path, ".".join(parts[:-1])):
                for reason in objections(".".join(parts), imported):
                    yield f"{path.relative_to(ROOT)}:{line}: imports {imported}, but {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
