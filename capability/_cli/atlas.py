"""`cap atlas`: search the package catalogue, and add the team's own packages to it."""

from pathlib import Path

import click

from capability import _atlas
from capability._atlas import entries, team
from capability._atlas.importing import read_entries
from capability._cli.options import json_option
from capability._cli.render import emit, showing_progress, table
from capability._cli.running import chosen_options, open_host
from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.ports import Candidate
from capability._ranking import terms
from capability._session import contexts
from capability._system.settings import Settings

_SHOWN_PHRASES = 3


@click.group()
def atlas() -> None:
    """Search the package catalogue, or add to it."""


@atlas.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--scheme", "schemes", type=click.Choice(entries.SCHEMES), multiple=True, help="Search only these.")
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True, help="How many to list.")
@json_option
def search(query: tuple[str, ...], schemes: tuple[str, ...], limit: int) -> None:
    """List the packages that best match a job or a name. No registry is asked."""
    text = " ".join(query).strip()
    if not 0 < len(text) <= limits.INTENT_CHARS:
        raise CapabilityError("INVALID_INPUT", f"A query takes from 1 to {limits.INTENT_CHARS:,} characters.")
    hidden = contexts.applied(chosen_options()).hidden()
    with open_host() as host:
        groups = [_atlas.candidates(host, scheme) for scheme in dict.fromkeys(schemes or entries.SCHEMES)]
        with showing_progress():
            ranked = host.ranker.candidates(text, groups, limit + len(hidden))
        hits = [hit for hit in ranked if hit.score > 0 and hit.id.lower() not in hidden][:limit]
        notes = [host.ranker.note] if host.ranker.note else []
    found = [
        {"id": hit.id, "name": hit.name, "score": round(hit.score, 4), "does": _nearest(text, hit)} for hit in hits
    ]

    def readable() -> None:
        table(("Package", "Score", "Does"), [(h.id, f"{h.score:.2f}", _nearest(text, h)[0]) for h in hits])
        for note in notes:
            click.echo(note)

    emit({"query": text, "candidates": found, "notes": notes}, readable)


@atlas.command()
@click.argument("package")
@click.argument("phrases", nargs=-1)
@click.option("--does", multiple=True, metavar="PHRASE", help="Another way to give a phrase.")
@click.option("--rank", type=click.IntRange(min=1), help="Its popularity, 1 being the most; it breaks near ties.")
@click.option("--imports", multiple=True, metavar="MODULE", help="A module that it provides, for scripts.")
@json_option
def add(
    package: str, phrases: tuple[str, ...], does: tuple[str, ...], rank: int | None, imports: tuple[str, ...]
) -> None:
    """Add PACKAGE (a PyPI name, npm:NAME or python:MODULE) with PHRASES on what a caller can get done."""
    _store([entries.checked(package, phrases + does, rank, imports)])


@atlas.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
def import_(files: tuple[Path, ...]) -> None:
    """Add every entry in CSV or JSON Lines FILES, or none if one is faulty.

    The fields are `name` and `does`, and optionally `scheme`, `rank` and `imports`.
    """
    _store([package for file in files for package in read_entries(file)])


@atlas.command()
@click.argument("package")
@json_option
def remove(package: str) -> None:
    """Remove what you added for PACKAGE."""
    removed = team.remove(Settings.from_environment().home, package)
    emit({"removed": removed.reference}, lambda: click.echo(f"Removed {removed.reference}."))


def _store(packages: list[entries.AtlasEntry]) -> None:
    stored = team.add(Settings.from_environment().home, packages)
    listed = [{"id": each.reference, "does": each.does, "rank": each.rank, "imports": each.imports} for each in stored]
    said = stored[0].reference if len(stored) == 1 else f"{len(stored):,} packages"
    emit({"added": len(stored), "packages": listed}, lambda: click.echo(f"Added {said}."))


def _nearest(query: str, package: Candidate) -> list[str]:
    asked = set(terms(query))
    return sorted(package.phrases, key=lambda phrase: -len(asked.intersection(terms(phrase))))[:_SHOWN_PHRASES]
