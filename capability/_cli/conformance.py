"""`cap conformance` and `cap validate`."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from capability._cli.common import (
    approve_option,
    chosen_options,
    emit,
    json_option,
    open_session,
    session_options,
    table,
)
from capability._cli.need import read_examples
from capability._host import Host
from capability._model import exchange
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.text import inert
from capability._resolve.catalogue import not_found
from capability._resolve.intake import build_need
from capability._session.session import Session
from capability._system import disk
from capability._system.watch import report

if TYPE_CHECKING:
    from capability_conformance import Check


@click.command()
@click.argument("names", nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--package", "packages", multiple=True, metavar="REF", help="Check this reference's binder by binding it."
)
@click.option("--tool", metavar="ID", help="Check this tool's provider by binding it.")
@click.option("--example", nargs=2, metavar="INPUT OUTPUT", help="Also call it, if that is harmless.")
@approve_option
@session_options
def conformance(
    names: tuple[str, ...], packages: tuple[str, ...], example: tuple[str, str] | None, **flags: Any
) -> None:
    """Check this installation against the protocol's vectors, and its sources against its rules. Exits 1 on a failure.

    With no SOURCE, --package or --tool, every provider and binder is checked.
    """
    from capability_conformance import check_vectors

    if example and not (packages or flags["tool"]):
        raise click.UsageError("--example needs --package or --tool.")
    need = build_need("check conformance", packages=packages, examples=read_examples((example,) if example else ()))
    with open_session() as session:
        results = [("vectors", check_vectors()), *_sources(session, names, need, flags["tool"], flags["approve"])]
        scrub = session.host.secrets.scrub
        subjects = [
            {"source": name, "ok": all(c.status != "fail" for c in checks), "checks": scrub(list(map(asdict, checks)))}
            for name, checks in results
        ]
    ok = all(subject["ok"] for subject in subjects)

    def readable() -> None:
        table(("source", "check", "status", ""), [(s["source"], *c.values()) for s in subjects for c in s["checks"]])
        click.secho("No check failed." if ok else "Not conformant.", fg="green" if ok else "red", bold=True)

    emit({"ok": ok, "vectors": subjects[0]["checks"], "sources": subjects[1:]}, readable)
    click.get_current_context().exit(0 if ok else 1)


def _sources(
    session: Session, names: tuple[str, ...], need: Need, tool: str | None, approved: bool
) -> Iterator[tuple[str, list["Check"]]]:
    from capability_conformance import Check, Subject, check_source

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


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@json_option
def validate(file: Path) -> None:
    """Check a manifest, gap, receipt, binding, index, site or providers file. Exits 1 if it is invalid.

    This checks the format alone: `cap receipts verify` checks signatures, and `cap providers` starts providers.
    """
    kind, issues = _judge(file.expanduser())

    def readable() -> None:
        click.secho(f"{'Not a' if issues else 'A'} valid {kind or 'document'}.", fg="red" if issues else "green")
        for issue in issues:
            click.echo(f"  {inert(issue, one_line=True)}")

    emit({"valid": not issues, "kind": kind, "issues": issues}, readable)
    click.get_current_context().exit(1 if issues else 0)


def _judge(path: Path) -> tuple[str | None, list[str]]:
    from capability._providers import clients, config_file

    data = config_file.parse(disk.read_text(path), path)
    if isinstance(data, dict) and data.keys() & {"providers", *clients.KEYS}:
        return "providers", _provider_issues(path)
    if kind := exchange.kind_of(data) or ("manifest" if isinstance(data, dict) and "id" in data else None):
        return kind, exchange.issues(exchange.KINDS[kind][0], disk.read_document(path))
    return None, [f"it has none of the keys {', '.join(key for _, key in exchange.KINDS.values())} and providers"]


def _provider_issues(path: Path) -> list[str]:
    """Whether a variable is set is a fact about this shell, not about the file, so each unset one gets a stand-in."""
    from capability._providers import config_file, config_sources

    settings = chosen_options().settings
    unset = dict.fromkeys(re.findall(r"\$\{(\w+)\}", disk.read_text(path)), "https://unset.invalid")
    host = Host(replace(settings, environ={**unset, **settings.environ}))
    try:
        sources = config_sources.create(host, config_file.read(path, host.settings.environ))
    except CapabilityError as error:
        return [host.secrets.scrub(error.message)]
    for source in sources:
        source.close()
    return []
