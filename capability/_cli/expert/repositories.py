"""`cap mine`, `cap forge`, `cap world` and `cap coverage`."""

from pathlib import Path
from typing import Any

import click

from capability._cli.options import (
    approve_option,
    example_option,
    index_option,
    read_examples,
    read_input,
    session_options,
    together,
)
from capability._cli.outputs import binding_option, out_option
from capability._cli.render import emit, finish, table
from capability._cli.running import command_terms, open_session, resolve
from capability._model import limits
from capability._model.text import clip, inert
from capability._resolve.intake import build_need
from capability._system import disk
from capability._workflows import world

_HOSTS = ("github", "git")


_repository_options = together(
    click.argument("words", nargs=-1, required=True, metavar="[github] REPOSITORY"),
    click.option("--ref", metavar="REF", help="A branch, tag or commit; by default, the default branch."),
    click.option("--query", metavar="TEXT", help="What the operation should do."),
    session_options,
)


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
def forge(words: tuple[str, ...], offered: str | None, directory: Path | None, approve: bool, **terms: Any) -> None:
    """Bind a repository's function through the published package that matches its commit. Exits as `cap need` does."""
    given, pairs = read_input(terms.pop("execute")), read_examples(terms.pop("examples"))
    with open_session() as session:
        forging = world.forge_repository(session, _repository(words), offered=offered, **terms)
        need = build_need(
            forging.intent, input=given, examples=pairs, packages=[forging.reference], symbol=forging.symbol
        )
        resolution = resolve(session, need.replace(id=offered), command_terms(need, approve))
    if directory and resolution.binding:
        disk.write_document(directory / "binding.json", resolution.binding.document())
    finish(resolution, **forging.document(resolution))


@click.command("world")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 100), default=10, show_default=True, help="How many from each search.")
@click.option("--no-npm", is_flag=True, help="Don't send the query to npm.")
@click.option("--no-github", is_flag=True, help="Don't send the query to GitHub.")
@index_option
@session_options
def search(query: tuple[str, ...], limit: int, no_npm: bool, no_github: bool, indexes: tuple[str, ...]) -> None:
    """Search your tools, the atlas, npm and GitHub. The query is sent to the last two, whose hits are unvetted."""
    with open_session(indexes=indexes) as session:
        document = world.search_world(session, " ".join(query), limit=limit, npm=not no_npm, github=not no_github)
    emit(document, lambda: _show_hits(document))


@click.command()
@session_options
def coverage() -> None:
    """Show what each source can do on this machine."""
    with open_session() as session:
        document = world.coverage(session)
    rows = [
        (entry["source"], "yes" if entry["available"] else "NO", entry["discovery"], entry["binding"], entry["notes"])
        for entry in document["entries"]
    ]
    emit(document, lambda: table(("Source", "Works", "Finds", "Binds", "Notes"), rows))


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


def _show_hits(document: dict[str, Any]) -> None:
    origins = {None: "prepared", "atlas": "atlas", "live": "live, unvetted"}
    hits = (*document["native"], *document["external"])
    rows = [(hit["id"], origins[hit.get("origin")], clip(hit["description"], 120)) for hit in hits]
    table(("Id", "From", "Does"), rows, empty="Nothing matches.")
    for line in (*(f"{e['source']} is {e['state']}: {e['message']}" for e in document["errors"]), *document["notes"]):
        click.echo(inert(line, one_line=True))
