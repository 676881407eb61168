"""How much a proposed capability overlaps with those that exist, judged by their contracts alone."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from capability._model import exchange
from capability._model.binding import Contract
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._resolve.catalogue import not_found
from capability._session.session import Session
from capability._system import disk
from capability._workflows.authoring.project import FILE, read_project

_WEIGHTS = {"words": 0.28, "input": 0.2, "output": 0.27, "effects": 0.15, "tags": 0.1}
_CLASSES = (
    (0.84, "functional-twin", "Use or improve {id} instead of publishing another."),
    (0.62, "incremental", "Consider extending {id}, or say in the description what differs."),
    (0.36, "distinct", "It overlaps with {id}, but stands on its own."),
    (0.0, "novel", "Nothing that was compared is like it."),
)
_NEAREST = 5
_LEVELS = 6


def compare(session: Session, proposal: str, projects: Iterable[Path]) -> dict[str, Any]:
    """The novelty of an id, a manifest or a project, beside the session's prepared tools and those projects."""
    existing = [export.contract() for project in projects for export in read_project(project).exports]
    listing = session.catalogue.prepared(Need(intent=proposal))
    existing += [candidate.contract for candidate in listing.candidates if candidate.contract]
    if not (proposed := _proposed(proposal, existing)):
        raise not_found(proposal, listing)
    if lost := next((one for one in listing.considered if one.kind == "index" and one.state != "searched"), None):
        raise CapabilityError("UNREACHABLE", f"An index could not be compared. {lost.detail}")
    others = {contract.id: contract for contract in reversed(existing) if contract.id != proposed.id}
    own = _features(proposed)
    compared = [{"id": other.id, **_similarity(own, _features(other))} for other in others.values()]
    nearest = sorted(compared, key=lambda entry: (-entry["similarity"], entry["id"]))[:_NEAREST]
    best: dict[str, Any] = nearest[0] if nearest else {"id": "", "similarity": 0}
    name, advice = next((name, advice) for least, name, advice in _CLASSES if best["similarity"] >= least)
    return {
        "proposed": proposed.id,
        "sources": [entry.document() for entry in listing.considered],
        "uniquenessScore": round(100 * (1 - best["similarity"])),
        "classification": name,
        "nearest": nearest,
        "recommendation": advice.format(id=best["id"]),
    }


def _proposed(proposal: str, existing: list[Contract]) -> Contract | None:
    path = Path(proposal).expanduser()
    if path.is_dir() or path.name == FILE:
        return read_project(path).export(None).contract()
    if path.exists():
        return exchange.load(exchange.Manifest, disk.read_document(path), proposal, "INVALID_MANIFEST").contract()
    return next((contract for contract in existing if contract.id == proposal.lower()), None)


def _similarity(a: dict[str, set[str]], b: dict[str, set[str]]) -> dict[str, Any]:
    """A blend of Jaccard indexes. What neither contract states is no evidence either way."""
    parts = {key: len(a[key] & b[key]) / len(a[key] | b[key]) for key in _WEIGHTS if a[key] | b[key]}
    blend = sum(_WEIGHTS[key] * part for key, part in parts.items()) / sum(_WEIGHTS[key] for key in parts)
    return {"similarity": round(blend, 4), "overlap": {key: round(part, 4) for key, part in parts.items()}}


def _features(contract: Contract) -> dict[str, set[str]]:
    return {
        "words": set(re.findall(r"[^\W_]+", f"{contract.name} {contract.description}".lower())),
        "input": set(_fields(contract.input, "")),
        "output": set(_fields(contract.output, "")),
        "effects": set(contract.effects) or {"none"},
        "tags": {tag.lower() for tag in contract.tags},
    }


def _fields(schema: Any, path: str) -> Iterator[str]:
    if isinstance(schema, dict) and schema and path.count(".") < _LEVELS:
        fields = schema.get("properties")
        for name, inner in fields.items() if isinstance(fields, dict) else ():
            yield f"{path}.{name}"
            yield from _fields(inner, f"{path}.{name}")
        yield from _fields(schema.get("items"), f"{path}.[]")
        if "type" in schema and not fields:
            yield f"{path}:{schema['type']}"
