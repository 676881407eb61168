"""Looking into one package or image: the views behind the `pypi-*`, `npm-inspect` and `oci-inspect` commands."""

from collections.abc import Sequence
from typing import Any

from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.ports import Library, Mineable, Operation, releases_of
from capability._model.selection import leaders
from capability._model.text import clip
from capability._plans import signature
from capability._resolve.intake import build_need
from capability._session.session import Session

MATCHES = 20
_CLEAR_LEAD = 0.1


def python_reference(name: str, version: str | None) -> str:
    """The reference to a Python package. Raises INVALID_INPUT."""
    if version and (name.endswith(".whl") or set(name) & set("=<>~")):
        raise CapabilityError("INVALID_INPUT", f"{name} already says which release.", "Leave out --version.")
    return build_need("inspect", packages=[f"{name}=={version}" if version else name]).packages[0]


def npm_reference(name: str, version: str | None) -> str:
    """The reference to an npm package. Raises INVALID_INPUT."""
    rest = name.strip().removeprefix("npm:")
    if version and "@" in rest[1:]:
        raise CapabilityError("INVALID_INPUT", "The version is given twice.", "Leave it out of the name.")
    return build_need("inspect", packages=[f"npm:{rest}" + (f"@{version}" if version else "")]).packages[0]


def inspect(session: Session, reference: str) -> dict[str, Any]:
    """What the registry says about the release that would be bound."""
    source = session.sources.named(reference.partition(":")[0])
    if (said := releases_of(source).inspect(reference)) is None:
        raise _not_python(reference)
    return said


def mine(session: Session, reference: str, query: str | None, limit: int | None) -> dict[str, Any]:
    """What is public in a package, best first if there is a query."""
    library, binding = _bound(session, reference)
    operations = library.operations(binding)
    listed = _ranked(session, query, operations)[: limit or (MATCHES if query else None)]
    candidates = [_candidate(operation, score) for operation, score in listed]
    for candidate, (operation, _) in zip(candidates[:MATCHES], listed, strict=False):
        if operation.kind != "value":
            candidate["effectEvidence"] = list(library.evidence(binding, operation))
    notes = [*binding.notices, *filter(None, [session.host.ranking_note])]
    if len(candidates) > MATCHES:
        notes.append(f"Effect evidence was gathered for the first {MATCHES}; --query brings others to the top.")
    first = binding.artifacts[0]
    return {
        "artifact": first.document() | {"name": binding.contract.name, "sha256": first.digest.partition(":")[2]},
        "effects": list(binding.authority.effects),
        "total": len(operations),
        "candidates": candidates,
        "filesAnalyzed": len({operation.file for operation in operations} - {None}),
        "notes": notes,
    }


def in_module(session: Session, reference: str, module: str, symbol: str | None, query: str | None) -> str:
    """The full name of a function given by module, which may be where it is written rather than its public home."""
    library, binding = _bound(session, reference)
    inside = [item for item in library.operations(binding) if module in (item.module, _written_in(item))]
    if symbol:
        return next((item.symbol for item in inside if item.path == symbol), f"{module}.{symbol}")
    ranked = _ranked(session, query, [item for item in inside if item.kind in ("function", "static")])
    if len(leaders(ranked, lambda pair: pair[1] or 0, _CLEAR_LEAD)) == 1:
        return ranked[0][0].symbol
    if not ranked:
        raise CapabilityError("NOT_FOUND", f"{binding.locator} has no functions in {module}.", "See `cap pypi-mine`.")
    names = ", ".join(item.path for item, _ in ranked[:5])
    raise CapabilityError("INVALID_INPUT", f"Several functions in {module} fit: {names}.", "Choose with --symbol.")


def _not_python(reference: str) -> CapabilityError:
    return CapabilityError("INVALID_INPUT", f"{reference} is not a Python package.", "Give NAME or a wheel's path.")


def _bound(session: Session, reference: str) -> tuple[Library, Binding]:
    source, need = session.sources.named(reference.partition(":")[0]), build_need("mine", packages=[reference])
    if not isinstance(source, Library) or isinstance(source, Mineable):
        raise _not_python(reference)
    return source, source.bind(source.find(need)[0], need)


def _ranked(
    session: Session, query: str | None, operations: Sequence[Operation]
) -> list[tuple[Operation, float | None]]:
    if not query or not operations:
        return [(operation, None) for operation in operations]
    from capability._ranking import Entry

    entries = [Entry(operation.symbol, _summary(operation), operation.doc[:500]) for operation in operations]
    return [(operations[hit.position], hit.score) for hit in session.host.ranker.rank(query, entries, len(entries))]


def _written_in(operation: Operation) -> str:
    return (operation.file or "").rpartition(".")[0].removesuffix("/__init__").replace("/", ".")


def _summary(operation: Operation) -> str:
    return clip(" ".join(operation.doc.partition("\n\n")[0].split()), 200)


def _candidate(operation: Operation, score: float | None) -> dict[str, Any]:
    fields = {
        "id": operation.symbol,
        "module": operation.module,
        "symbol": operation.path,
        "kind": operation.kind,
        "async": operation.is_async,
        "signature": _written(operation),
        "description": _summary(operation),
        "docstring": operation.doc,
        "inputSchema": None if operation.kind == "value" else signature(operation.parameters)[0],
        "file": operation.file,
        "line": operation.line,
        "score": score and round(score, 4),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _written(operation: Operation) -> str:
    if operation.kind in ("value", "property", "script"):
        return operation.symbol
    stars = {"varargs": "*", "varkeywords": "**"}
    parts = [
        stars.get(item.kind, "") + item.name + (f"={item.default}" if item.default else "")
        for item in operation.parameters or ()
    ]
    return f"{operation.symbol}({'...' if operation.parameters is None else ', '.join(parts)})"
