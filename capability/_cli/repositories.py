"""`cap mine` and `cap forge`."""

from pathlib import Path
from typing import Any

import click

from capability._cli.common import (
    F,
    approve_option,
    command_terms,
    emit,
    finish,
    open_session,
    resolve,
    session_options,
    table,
)
from capability._cli.need import example_option, read_examples, read_input
from capability._cli.outputs import binding_option, out_option
from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.text import clip, inert
from capability._resolve.intake import build_need
from capability._system import disk
from capability._workflows import world

_HOSTS = ("github", "git")


def _repository_options(command: F) -> F:
    for option in (
        session_options,
        click.option("--query", metavar="TEXT", help="What the operation should do."),
        click.option("--ref", metavar="REF", help="A branch, tag or commit; by default, the default branch."),
        click.argument("words", nargs=-1, required=True, metavar="[github] REPOSITORY"),
    ):
        command = option(command)
    return command


@click.command()
@_repository_options
@click.option("--limit", type=click.IntRange(1), metavar="N", help="List at most N candidates; by default 50.")
@click.option("--max-files", type=click.IntRange(1, limits.REPOSITORY_FILES), metavar="N", help="Read at most N files.")
@click.option(
    "--max-file-bytes", type=click.IntRange(1, limits.SOURCE_FILE_BYTES), metavar="N", help="Skip larger files."
)
@out_option("Also write the JSON document there.")
def mine(words: tuple[str, ...], out: Path | None, **terms: Any) -> None:
    """Find the functions, command lines and HTTP operations in one commit. None of its code is run.

    REPOSITORY is OWNER/REPO, a git address, or a folder that starts with / or ./.
    """
    with open_session() as session:
        document = world.mine_repository(session, _repository(words), **terms)
    if out:
        disk.write_document(out, document)
    emit(document, lambda: _show(document))


@click.command()
@_repository_options
@click.option("--symbol", metavar="NAME", help="Use this function.")
@click.option("--candidate", metavar="ID", help="Use this candidate of `cap mine`.")
@click.option("--version", metavar="V", help="Compare with this release.")
@click.option("--execute", "--input", metavar="JSON|@FILE|-", help="Call it with this input.")
@example_option
@click.option("--id", "offered", metavar="ID", help="Use a binding that an ambiguous answer offered.")
@binding_option
@click.option("--allow-unverified-source", is_flag=True, help="Accept a package that does not match the commit.")
@approve_option
def forge(
    words: tuple[str, ...],
    execute: str | None,
    examples: tuple[tuple[str, str], ...],
    offered: str | None,
    directory: Path | None,
    approve: bool,
    **terms: Any,
) -> None:
    """Bind a repository's function through the published package that matches its commit. Exits as `cap need` does."""
    given, pairs = read_input(execute), read_examples(examples)
    with open_session() as session:
        forging = world.forge_repository(session, _repository(words), **terms)
        if offered and getattr(session.catalogue.stored_binding(offered), "locator", None) != forging.reference:
            cause = f"{offered} is not a binding of {forging.reference}."
            raise CapabilityError("NOT_FOUND", cause, "--id takes an id that an ambiguous answer offered.")
        need = build_need(
            forging.intent, input=given, examples=pairs, packages=[forging.reference], symbol=forging.symbol
        )
        resolution = resolve(session, need.replace(id=offered), command_terms(need, approve))
    if directory and resolution.binding:
        disk.write_document(directory / "binding.json", resolution.binding.document())
    finish(resolution, **forging.document(resolution))


def _repository(words: tuple[str, ...]) -> str:
    *host, repository = words
    if len(host) > 1 or (host and host[0] not in _HOSTS) or (not host and repository in _HOSTS):
        raise click.UsageError("Name one repository, as in `github OWNER/REPO`.", click.get_current_context())
    # OWNER/REPO is always GitHub's, whatever folders lie about; anything else that is a folder is meant as one.
    is_folder = repository.strip("/").count("/") != 1 and Path(repository).is_dir()
    return str(Path(repository).resolve()) if is_folder else repository


def _show(document: dict[str, Any]) -> None:
    repository, coverage, candidates = document["repository"], document["coverage"], document["candidates"]
    click.secho(inert(f"{repository['name']} at {repository['commit']}", one_line=True), bold=True)
    rows = [(found["id"], f"{found['file']}:{found['line']}", clip(found["description"], 100)) for found in candidates]
    table(("Candidate", "Where", "Does"), rows, empty="Nothing was found.")
    read = f"{coverage['filesRead']} of {coverage['files']} files"
    counts = f"{len(candidates)} of {document['total']} candidates, from {read}."
    hazards = [f"{hazard['file']}: {hazard['message']}" for hazard in document["hazards"]]
    for line in (counts, *hazards, *document["notes"], document["next"]):
        click.echo(inert(line, one_line=True))
