"""`cap openapi`: what an API description offers."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from capability._cli.options import json_option
from capability._cli.render import emit, showing_progress, table
from capability._cli.running import chosen_options
from capability._host import Host
from capability._model.text import clip, inert
from capability._providers.config.creating import validate
from capability._providers.config.entry import Entry
from capability._providers.openapi import Config, contracts, create
from capability._providers.openapi.document import mapping, text
from capability._session.contexts import applied

_SUMMARY_CHARS = 100


@click.command()
@click.argument("source")
@click.argument("namespace", required=False)
@click.option("--remote-references", is_flag=True, help="Follow references to other addresses and folders.")
@json_option
def openapi(source: str, namespace: str | None, remote_references: bool) -> None:
    """Show the operations of an OpenAPI or Swagger document as manifests. SOURCE is a file or a URL.

    Ids start with NAMESPACE, or else with the document's title. The service itself is not called.
    """
    fields = {"type": "openapi", "id": "openapi", "source": source, "remoteReferences": remote_references}
    config = validate(Config, Entry(fields, "The command line", "openapi", Path.cwd()), fields)
    with (
        closing(Host(applied(chosen_options()).settings)) as host,
        closing(create(host, config)) as api,
        showing_progress(),
    ):
        document = api.read()
        named = config.model_copy(update={"namespace": namespace or text(mapping(document.root, "info"), "title")})
        candidates = contracts.candidates(named, document)
    manifests: list[dict[str, Any]] = []
    for candidate in candidates:
        assert candidate.contract
        manifests.append(candidate.contract.manifest())
        if candidate.data.operation.problem:
            click.echo(inert(f"{candidate.id}: {' '.join(candidate.notices)}", one_line=True), err=True)
    rows = [
        (each["id"], "{method} {path}".format_map(each["metadata"]), clip(each["description"], _SUMMARY_CHARS))
        for each in manifests
    ]
    emit(manifests, lambda: table(("Id", "Route", "Does"), rows, empty="The document has no operations."))
