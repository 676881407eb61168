"""The `pypi-*`, `npm-*` and `oci-*` commands."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from capability._cli.options import approve_option, read_value, session_options
from capability._cli.render import emit, finish, table, wants_json
from capability._cli.running import command_terms, open_session, resolve
from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.need import ABSENT
from capability._model.text import clip, inert
from capability._resolve.intake import build_need
from capability._run.terms import Terms
from capability._workflows import packages

version_option = click.option("--version", metavar="V", help="Use this release rather than the newest.")


@click.command()
@click.argument("name")
@version_option
@session_options
def pypi_inspect(name: str, version: str | None) -> None:
    """Show the release that would be bound: its wheel, licence, dependencies and known vulnerabilities."""
    _inspect(packages.python_reference(name, version), _pypi_rows)


@click.command()
@click.argument("name")
@version_option
@click.option("--query", metavar="TEXT", help="List the best matches for this, best first.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help=f"List at most N; {packages.MATCHES} with a query.")
@session_options
def pypi_mine(name: str, version: str | None, query: str | None, limit: int | None) -> None:
    """List what is public in a package. Its files are read, and none of them is run."""
    with open_session() as session:
        mined = packages.mine(session, packages.python_reference(name, version), query, limit)
    emit(mined, lambda: _show_candidates(mined["candidates"], mined["notes"]))


@click.command()
@click.argument("name")
@version_option
@click.option("--query", metavar="TEXT", help="What the function should do.")
@click.option("--module", metavar="MODULE", help="The module that holds it.")
@click.option("--symbol", metavar="NAME", help="Its name.")
@click.option("--execute", metavar="JSON|@FILE|-", help='Call it with {"args": [...], "kwargs": {...}}.')
@approve_option
@session_options
def pypi_forge(name: str, query: str | None, module: str | None, symbol: str | None, **flags: Any) -> None:
    """Bind one function of a package, and with --execute call it. Exits as `cap need` does."""
    reference = packages.python_reference(name, flags["version"])
    given = ABSENT if flags["execute"] is None else read_value(flags["execute"], "--execute")
    with open_session() as session:
        symbol = packages.in_module(session, reference, module, symbol, query) if module else symbol
        need = build_need(query or symbol or name, input=given, packages=[reference], symbol=symbol)
        finish(resolve(session, need, command_terms(need, flags["approve"])))


@click.command()
@click.argument("name")
@click.option("--version", metavar="V", help="Use this release, range or tag rather than the newest.")
@session_options
def npm_inspect(name: str, version: str | None) -> None:
    """Show the release that would be bound: its integrity, commit, provenance, commands and dependencies."""
    _inspect(packages.npm_reference(name, version), _npm_rows)


@click.command()
@click.argument("image")
@session_options
def oci_inspect(image: str) -> None:
    """Resolve an image to its digest, and show how it starts. Nothing is pulled, and Docker is not needed."""
    _inspect(_image(image), _oci_rows)


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("image")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--stdin", type=click.File("rb"), metavar="FILE|-", help="Send this as standard input.")
@click.option("--file", "files", multiple=True, metavar="FILE", help="Put this in the working folder, read-only.")
@click.option("--out", metavar="FILE", help="Save the file of this name that ARGS mention, or else the output.")
@click.option("--network", is_flag=True, help="Let it reach the network. This effect needs approval.")
@approve_option
@session_options
def oci_run(image: str, args: tuple[str, ...], **flags: Any) -> None:
    """Run an image by its digest: as nobody, read-only, with no network. Exits as `cap need` does.

    ARGS replace the image's CMD. Put -- before them if one has the name of an option below.
    """
    given: dict[str, Any] = {"args": args}
    if flags["stdin"]:
        given["stdin"] = _text_or_bytes(flags["stdin"].read(limits.INPUT_BYTES + 1))
    if flags["files"]:
        given["files"] = [{"$file": path} for path in flags["files"]]
    if image.startswith("-"):
        raise CapabilityError("USAGE", f"There is no option {image}.", "See `cap oci-run --help`.")
    reference = _image(image).removesuffix("#network") + "#network" * flags["network"]
    need = build_need(f"run {image}", input=given, packages=[reference], out=flags["out"])
    with open_session() as session:
        resolution = resolve(session, need, Terms(execute=True, approved=flags["approve"]))
    streams, receipt = (resolution.error.details if resolution.error else resolution.result) or {}, resolution.receipt
    if not wants_json() and receipt and receipt.binding and "stdout" in streams and isinstance(streams["stdout"], str):
        click.echo(inert(streams["stdout"]), nl=False)
        if not resolution.error:
            click.echo(inert(streams["stderr"]), nl=False, err=True)
            for line in (*resolution.notes, f"{receipt.receipt_id} ({receipt.binding.locator.removeprefix('oci:')})"):
                click.secho(inert(line), dim=True, err=True)
            return
    finish(resolution)


def _image(image: str) -> str:
    return image if image.startswith("oci:") else f"oci:{image}"


def _text_or_bytes(data: bytes) -> str | bytes:
    """Text where possible, because the approver is shown only the size and hash of bytes."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _inspect(reference: str, rows: Callable[[dict[str, Any]], Iterable[tuple[str, object]]]) -> None:
    with open_session() as session:
        release = packages.inspect(session, reference)
    emit(release, lambda: table(("Field", "Value"), list(rows(release))))


def _pypi_rows(release: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in release.items():
        if isinstance(value, dict):
            yield from ((key, item) for key, item in value.items() if item)
        elif isinstance(value, list):
            yield from ((name, one.get("id", one.get("digest")) if isinstance(one, dict) else one) for one in value)
        elif value:
            yield name, value


def _npm_rows(release: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, value in release.items():
        if name == "notices":
            yield from (("notice", notice) for notice in value)
        elif isinstance(value, dict):
            yield name, ", ".join(f"{key}: {item}" for key, item in value.items()) or "none"
        elif isinstance(value, list):
            yield name, ", ".join(value) or "none"
        else:
            yield name, ("yes" if value else "no") if isinstance(value, bool) else "none" if value is None else value


def _oci_rows(image: dict[str, Any]) -> Iterator[tuple[str, object]]:
    return ((name, one if isinstance(one, str) else json_values.dumps(one)) for name, one in image.items() if one)


def _show_candidates(candidates: list[dict[str, Any]], notes: list[str]) -> None:
    rows = [
        (item["kind"], clip(item["signature"], 120), "; ".join([item["description"], *item.get("effectEvidence", ())]))
        for item in candidates
    ]
    table(("Kind", "Name", "Does"), rows, empty="Nothing public was found.")
    for note in notes:
        click.echo(inert(note))
