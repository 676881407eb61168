"""`cap token`."""

import click

from capability._cli.options import json_option
from capability._cli.render import emit, table
from capability._cli.running import chosen_options, open_store
from capability._mcp.token import token_path
from capability._model.callers import account
from capability._model.text import inert
from capability._store import context_registry, tokens


@click.group()
def token() -> None:
    """Give each caller of the HTTP server a token of their own."""


@token.command()
@click.argument("name")
@click.option("--context", "confined", metavar="NAME", help="The only context that this caller may use.")
@json_option
def add(name: str, confined: str | None) -> None:
    """Make a token and print it. It is shown only this once."""
    if confined is not None:
        context_registry.read(chosen_options().settings.home).get(confined := confined.strip().lower())
    with open_store() as store:
        made = tokens.add(store, name, confined)
    emit({"name": name, "context": confined, "token": made}, lambda: click.echo(made))


@token.command("list")
@json_option
def list_() -> None:
    """List the callers who have a token, the home's own account included."""
    own = [tokens.Holder(name=account())] if token_path(chosen_options().settings).exists() else []
    with open_store() as store:
        found = own + tokens.holders(store)
    rows = [(one.name, one.context or "", (one.created_at or "")[:16]) for one in found]
    document = {"tokens": [one.document() for one in found]}
    emit(document, lambda: table(("name", "context", "made (UTC)"), rows, empty="No tokens."))


@token.command()
@click.argument("name")
@json_option
def revoke(name: str) -> None:
    """End a token. A running server refuses its next request."""
    if name == account() and (own := token_path(chosen_options().settings)).exists():
        own.unlink()
    else:
        with open_store() as store:
            tokens.revoke(store, name)
    emit({"revoked": name}, lambda: click.echo(inert(f"The token of {name} is revoked.")))
