"""`cap pypi-inspect`, `pypi-mine` and `pypi-forge`: single steps of `cap need` for one Python package."""

from collections.abc import Sequence
from typing import Any

import click

from capability._cli.common import (
    approve_option,
    command_terms,
    emit,
    finish,
    open_session,
    read_value,
    resolve,
    session_options,
    table,
)
from capability._model.binding import Binding
from capability._model.errors import CapabilityError
from capability._model.need import ABSENT
from capability._model.ports import Inspectable, Library, Operation
from capability._model.text import clip, inert
from capability._proof.findings import signature
from capability._resolve.intake import build_need
from capability._session.session import Session

_MATCHES = 20
_CLEAR_LEAD = 0.1

version_option = click.option("--version", metavar="V", help="Use this release rather than the newest.")


@click.command()
@click.argument("name")
@version_option
@session_options
def pypi_inspect(name: str, version: str | None) -> None:
    """Show the release that would be bound: its wheel, licence, dependencies and known vulnerabilities."""
    reference = _reference(name, version)
    with open_session() as session:
        source = session.sources.named(reference.partition(":")[0])
        if not isinstance(source, Inspectable):
            raise _not_python(reference)
        release = source.inspect(reference)
    emit(release, lambda: table(("Field", "Value"), _rows(release)))


@click.command()
@click.argument("name")
@version_option
@click.option("--query", metavar="TEXT", help="List the best matches for this, best first.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help=f"List at most N; {_MATCHES} with a query.")
@session_options
def pypi_mine(name: str, version: str | None, query: str | None, limit: int | None) -> None:
    """List what is public in a package. Its files are read, and none of them is run."""
    with open_session() as session:
        library, binding = _bound(session, _reference(name, version))
        operations = library.operations(binding)
        listed = _ranked(session, query, operations)[: limit or (_MATCHES if query else None)]
        candidates = [_candidate(operation, score) for operation, score in listed]
        for candidate, (operation, _) in zip(candidates[:_MATCHES], listed, strict=False):
            if operation.kind != "value":
                candidate["effectEvidence"] = list(library.evidence(binding, operation))
        notes = [*binding.notices, *filter(None, [session.host.ranking_note])]
    if len(candidates) > _MATCHES:
        notes.append(f"Effect evidence was gathered for the first {_MATCHES}; --query brings others to the top.")
    document = {
        "artifact": _artifact(binding),
        "effects": list(binding.authority.effects),
        "total": len(operations),
        "candidates": candidates,
        "filesAnalyzed": len({operation.file for operation in operations} - {None}),
        "notes": notes,
    }
    emit(document, lambda: _show_candidates(candidates, notes))


@click.command()
@click.argument("name")
@version_option
@click.option("--query", metavar="TEXT", help="What the function should do.")
@click.option("--module", metavar="MODULE", help="The module that holds it.")
@click.option("--symbol", metavar="NAME", help="Its name.")
@click.option("--execute", metavar="JSON|@FILE|-", help='Call it with {"args": [...], "kwargs": {...}}.')
@approve_option
@session_options
def pypi_forge(
    name: str,
    version: str | None,
    query: str | None,
    module: str | None,
    symbol: str | None,
    execute: str | None,
    approve: bool,
) -> None:
    """Bind one function of a package, and with --execute call it. Exits as `cap need` does."""
    reference = _reference(name, version)
    given = ABSENT if execute is None else read_value(execute, "--execute")
    with open_session() as session:
        symbol = _in_module(session, reference, module, symbol, query) if module else symbol
        need = build_need(query or symbol or name, input=given, packages=[reference], symbol=symbol)
        resolution = resolve(session, need, command_terms(need, approve))
        finish(resolution, **(_forged(resolution.binding) if resolution.binding else {}))


def _reference(name: str, version: str | None) -> str:
    if version and (name.endswith(".whl") or set(name) & set("=<>~")):
        raise CapabilityError("INVALID_INPUT", f"{name} already says which release.", "Leave out --version.")
    return build_need("inspect", packages=[f"{name}=={version}" if version else name]).packages[0]


def _not_python(reference: str) -> CapabilityError:
    return CapabilityError("INVALID_INPUT", f"{reference} is not a Python package.", "Give NAME or a wheel's path.")


def _bound(session: Session, reference: str) -> tuple[Library, Binding]:
    source, need = session.sources.named(reference.partition(":")[0]), build_need("mine", packages=[reference])
    if not isinstance(source, Library):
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


def _in_module(session: Session, reference: str, module: str, symbol: str | None, query: str | None) -> str:
    """The full name of a function given by module, which may be where it is written rather than its public home."""
    library, binding = _bound(session, reference)
    inside = [item for item in library.operations(binding) if module in (item.module, _written_in(item))]
    if symbol:
        return next((item.symbol for item in inside if item.path == symbol), f"{module}.{symbol}")
    ranked = _ranked(session, query, [item for item in inside if item.kind in ("function", "static")])
    if len(ranked) == 1 or (ranked and (ranked[0][1] or 0) - (ranked[1][1] or 0) > _CLEAR_LEAD):
        return ranked[0][0].symbol
    if not ranked:
        raise CapabilityError("NOT_FOUND", f"{binding.locator} has no functions in {module}.", "See `cap pypi-mine`.")
    names = ", ".join(item.path for item, _ in ranked[:5])
    raise CapabilityError("INVALID_INPUT", f"Several functions in {module} fit: {names}.", "Choose with --symbol.")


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


def _artifact(binding: Binding) -> dict[str, Any]:
    first = binding.artifacts[0]
    return first.document() | {"name": binding.contract.name, "sha256": first.digest.partition(":")[2]}


def _forged(binding: Binding) -> dict[str, Any]:
    return {
        "substrate": binding.source,
        "artifact": _artifact(binding),
        "capabilityId": binding.contract.id,
        "manifest": binding.contract.manifest(),
        "authority": binding.authority.document(),
    }


def _rows(release: dict[str, Any]) -> list[tuple[str, object]]:
    rows: list[tuple[str, object]] = []
    for name, value in release.items():
        if isinstance(value, dict):
            rows += [(key, item) for key, item in value.items() if item]
        elif isinstance(value, list):
            rows += [(name, item.get("id", item.get("digest")) if isinstance(item, dict) else item) for item in value]
        elif value:
            rows.append((name, value))
    return rows


def _show_candidates(candidates: list[dict[str, Any]], notes: list[str]) -> None:
    rows = [
        (item["kind"], clip(item["signature"], 120), "; ".join([item["description"], *item.get("effectEvidence", ())]))
        for item in candidates
    ]
    table(("Kind", "Name", "Does"), rows, empty="Nothing public was found.")
    for note in notes:
        click.echo(inert(note))
