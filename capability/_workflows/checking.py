"""Checking sources and documents against the protocol."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._model import exchange
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._providers.config import clients, creating, reading
from capability._resolve.catalogue import not_found
from capability._session.session import Session
from capability._system import disk
from capability._system.settings import Settings
from capability._system.watch import report
from capability_conformance import Check, Subject, check_source, check_vectors


def conformance(
    session: Session, names: tuple[str, ...], need: Need, tool: str | None, *, approved: bool
) -> dict[str, Any]:
    """The checks of the `vectors`, and of the `sources` that are named by name, package or tool; else of all."""
    results = [("vectors", check_vectors()), *_sources(session, names, need, tool, approved)]
    scrub = session.host.secrets.scrub
    subjects = [
        {"source": name, "ok": all(c.status != "fail" for c in checks), "checks": scrub(list(map(asdict, checks)))}
        for name, checks in results
    ]
    return {"ok": all(one["ok"] for one in subjects), "vectors": subjects[0]["checks"], "sources": subjects[1:]}


def _sources(
    session: Session, names: tuple[str, ...], need: Need, tool: str | None, approved: bool
) -> Iterator[tuple[str, list[Check]]]:
    providers, schemes = session.sources.providers, session.sources.schemes
    known = [*(source.id for source in providers), *schemes]
    if unknown := [name for name in names if name not in known]:
        raise CapabilityError("UNKNOWN_SOURCE", f"There is no source {unknown[0]!r}.", f"There are {', '.join(known)}.")
    wanted = names if names or need.packages or tool else known
    terms: dict[str, Any] = {"example": next(iter(need.examples), None), "approved": approved}
    if tool:
        if not (listing := session.catalogue.lookup(Need(intent=tool), tool)).found:
            raise not_found(tool, listing)
        [(owner, [candidate])] = listing.found
        yield owner.id, check_source(session, Subject(source=owner, is_binder=False, tool=candidate.id, **terms))
    for source in (source for source in providers if source.id in wanted):
        report(f"Checking {source.id}")
        yield source.id, check_source(session, Subject(source=source, is_binder=False))
    named = [(reference.partition(":")[0], reference) for reference in need.packages]
    for scheme, reference in (*named, *((s, None) for s in schemes if s in wanted and s not in dict(named))):
        report(f"Checking {reference or scheme}")
        try:
            binder = session.sources.named(scheme)
        except CapabilityError as error:
            yield scheme, [Check("interface", "fail", error.message)]
        else:
            yield scheme, check_source(session, Subject(source=binder, is_binder=True, reference=reference, **terms))


def validate(path: Path, settings: Settings) -> tuple[str | None, list[str]]:
    """The kind of document that a file holds, and what is wrong with it."""
    data = reading.parse(disk.read_text(path), path)
    if isinstance(data, dict) and data.keys() & {"providers", *clients.KEYS}:
        return "providers", _provider_issues(path, settings)
    if kind := exchange.kind_of(data) or ("manifest" if isinstance(data, dict) and "id" in data else None):
        return kind, exchange.issues(exchange.KINDS[kind][0], disk.read_document(path))
    return None, [f"it has none of the keys {', '.join(key for _, key in exchange.KINDS.values())} and providers"]


def _provider_issues(path: Path, settings: Settings) -> list[str]:
    """Whether a variable is set is a fact about this shell, not about the file, so each unset one gets a stand-in."""
    unset = dict.fromkeys(re.findall(r"\$\{(\w+)\}", disk.read_text(path)), "https://unset.invalid")
    host = Host(replace(settings, environ={**unset, **settings.environ}))
    try:
        sources = creating.create(host, reading.read(path, host.settings.environ))
    except CapabilityError as error:
        return [host.secrets.scrub(error.message)]
    for source in sources:
        source.close()
    return []
