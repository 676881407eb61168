"""`cap find`, `cap info` and `cap exec`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from capability._cli.common import approve_option, emit, engine_options, finish, open_engine, read_value, resolve, table
from capability._cli.render import field, show_value
from capability._job import Job
from capability._model.errors import CapabilityError
from capability._model.text import clip, inert
from capability._resolve.intake import ABSENT, build_need
from capability._resolve.lifecycle import Engine
from capability._workflows import browse

index_option = click.option(
    "--index", "indexes", multiple=True, metavar="URL", envvar="CAPABILITY_INDEX", help="Also look in a static index."
)


@contextmanager
def engine_with(indexes: tuple[str, ...], **options: Any) -> Iterator[Engine]:
    """An engine that also looks in some static indexes."""
    with open_engine(**options) as engine:
        if indexes:
            from capability._providers.native.indexes import IndexSource

            engine.sources.add(IndexSource(engine.host, indexes))
        yield engine


@click.command()
@click.argument("query", default="")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Results on a page.")
@click.option("--cursor", help="Continue from an earlier page's nextCursor.")
@click.option("--packages", is_flag=True, help="Also list packages from the atlas.")
@index_option
@engine_options
def find(query: str, limit: int, cursor: str | None, packages: bool, indexes: tuple[str, ...]) -> None:
    """Search tools, skills and indexes. With no QUERY, list them all."""
    with engine_with(indexes, acquire=packages) as engine:
        page = browse.find(engine, query, limit=limit, cursor=cursor)

    def readable() -> None:
        rows = [(c["id"], c["kind"], f"{c['score']:.2f}", clip(c["description"], 120)) for c in page["results"]]
        table(("id", "kind", "score", "description"), rows, empty="Nothing matches.")
        for entry in page["considered"]:
            if entry["state"] != "searched":
                field(entry["state"], f"{entry['provider']}: {entry['detail']}")
        if "nextCursor" in page:
            field("more", f"--cursor {page['nextCursor']}")

    emit(page, readable)


@click.command()
@click.argument("id")
@click.option("--file", metavar="PATH", help="Load this supporting file of a skill.")
@index_option
@engine_options
def info(id: str, file: str | None, indexes: tuple[str, ...]) -> None:
    """Show one tool or binding, or load one skill."""
    with engine_with(indexes) as engine:
        document = browse.info(engine, id, file=file)

    def readable() -> None:
        content = document.get("content")
        show_value({key: value for key, value in document.items() if key != "content" or not isinstance(content, str)})
        if isinstance(content, str):
            click.echo(inert(content))

    emit(document, readable)


@click.command("exec")
@click.argument("id")
@click.argument("input_", metavar="[JSON|@FILE|-]", required=False)
@click.option(
    "--executor",
    type=click.Choice(["auto", "docker", "linux"]),
    help="The sandbox back end, in place of CAPABILITY_SANDBOX.",
)
@index_option
@approve_option
@engine_options
def exec_(id: str, input_: str | None, executor: str | None, indexes: tuple[str, ...], approve: bool) -> None:
    """Run a tool or a binding by its id.

    One that only an index lists is installed first, which needs --approve if it declares any effect.
    """
    need = build_need(f"run {id}", input=ABSENT if input_ is None else read_value(input_, "The input"))
    with engine_with(indexes, sandbox=executor) as engine:
        resolution = resolve(engine, Job(need, execute=True, approved=approve, id=id))
        if (listed := resolution.candidate) and listed.kind == "index" and resolution.status == "ready":
            assert listed.contract
            _install_listed(engine, listed.id, indexes, allowed=approve or not listed.contract.effects)
            resolution = resolve(engine, Job(need, execute=True, approved=approve, id=id))
    if resolution.status == "ready":
        raise CapabilityError("NOT_EXECUTABLE", f"{id} can't be run as it is.", resolution.next or "")
    finish(resolution)


def _install_listed(engine: Engine, id: str, indexes: tuple[str, ...], *, allowed: bool) -> None:
    from capability._workflows.installing import install_listed

    if not allowed:  # the policy may let reads run unasked, and nobody has seen what this one would read
        remedy = f"Read `cap info {id}` with the same index, then add --approve or use `cap install`."
        raise CapabilityError("APPROVAL_REQUIRED", f"{id} is not installed, and it declares effects.", remedy)
    done = install_listed(engine, id, indexes, unseen=True)
    click.echo(inert(f"Installed {id} from {done['installed']}."), err=True)
