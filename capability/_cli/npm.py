"""`cap npm-inspect`: what the registry says about a release, without running or unpacking it."""

from collections.abc import Iterator
from typing import Any

import click

from capability._cli.common import emit, open_session, session_options, table
from capability._model.errors import CapabilityError
from capability._model.ports import Inspectable
from capability._resolve.intake import build_need


@click.command()
@click.argument("name")
@click.option("--version", metavar="V", help="Use this release, range or tag rather than the newest.")
@session_options
def npm_inspect(name: str, version: str | None) -> None:
    """Show the release that would be bound: its integrity, commit, provenance, commands and dependencies."""
    rest = name.strip().removeprefix("npm:")
    if version and "@" in rest[1:]:
        raise CapabilityError("INVALID_INPUT", "The version is given twice.", "Leave it out of the name.")
    [reference] = build_need("inspect", packages=[f"npm:{rest}" + (f"@{version}" if version else "")]).packages
    with open_session() as session:
        source = session.sources.named("npm")
        assert isinstance(source, Inspectable)
        release = source.inspect(reference)
    emit(release, lambda: table(("Field", "Value"), list(_rows(release))))


def _rows(release: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in release.items():
        if name == "notices":
            yield from (("notice", notice) for notice in value)
        elif isinstance(value, dict):
            yield name, ", ".join(f"{key}: {item}" for key, item in value.items()) or "none"
        elif isinstance(value, list):
            yield name, ", ".join(value) or "none"
        else:
            yield name, ("yes" if value else "no") if isinstance(value, bool) else "none" if value is None else value
