"""`cap world` and `cap coverage`."""

from typing import Any

import click

from capability._cli.catalogue import index_option
from capability._cli.common import emit, open_session, session_options, table
from capability._model.text import clip, inert
from capability._workflows import world as _world


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 100), default=10, show_default=True, help="How many from each search.")
@click.option("--no-npm", is_flag=True, help="Don't send the query to npm.")
@click.option("--no-github", is_flag=True, help="Don't send the query to GitHub.")
@index_option
@session_options
def world(query: tuple[str, ...], limit: int, no_npm: bool, no_github: bool, indexes: tuple[str, ...]) -> None:
    """Search your tools, the atlas, npm and GitHub. The query is sent to the last two, whose hits are unvetted."""
    with open_session(indexes=indexes) as session:
        document = _world.search_world(session, " ".join(query), limit=limit, npm=not no_npm, github=not no_github)
    emit(document, lambda: _show_hits(document))


@click.command()
@session_options
def coverage() -> None:
    """Show what each source can do on this machine."""
    with open_session() as session:
        document = _world.coverage(session)
    rows = [
        (entry["source"], "yes" if entry["available"] else "NO", entry["discovery"], entry["binding"], entry["notes"])
        for entry in document["entries"]
    ]
    emit(document, lambda: table(("Source", "Works", "Finds", "Binds", "Notes"), rows))


def _show_hits(document: dict[str, Any]) -> None:
    origins = {None: "prepared", "atlas": "atlas", "live": "live, unvetted"}
    hits = (*document["native"], *document["external"])
    rows = [(hit["id"], origins[hit.get("origin")], clip(hit["description"], 120)) for hit in hits]
    table(("Id", "From", "Does"), rows, empty="Nothing matches.")
    for line in (*(f"{e['source']} is {e['state']}: {e['message']}" for e in document["errors"]), *document["notes"]):
        click.echo(inert(line, one_line=True))
