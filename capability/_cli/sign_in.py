"""`cap login` and `cap logout`."""

import click

from capability._cli.options import session_options
from capability._cli.render import emit
from capability._cli.running import chosen_options
from capability._model.text import inert
from capability._workflows import signing_in


@click.command()
@click.argument("id")
@click.option("--no-browser", is_flag=True, help="Print the address to open, and start no browser.")
@click.option("--scope", "scopes", multiple=True, metavar="SCOPE", help="A further scope to ask for.")
@session_options
def login(id: str, no_browser: bool, scopes: tuple[str, ...]) -> None:
    """Sign in to the MCP server ID with OAuth, for the chosen context."""

    def show(address: str) -> None:
        click.echo(f"To sign in, open this address in a browser on this machine:\n{address}", err=True)

    done = signing_in.login(chosen_options(), id, scopes, show if no_browser else None)
    emit(done, lambda: click.echo(inert(f"Signed in to {id}.")))


@click.command()
@click.argument("id")
@session_options
def logout(id: str) -> None:
    """Forget the sign-in to the MCP server ID, and ask its issuer to revoke it."""
    done = signing_in.logout(chosen_options(), id)
    kept = "" if done["revoked"] else " Its issuer did not confirm that it revoked the tokens."
    said = f"Signed out of {id}.{kept}" if done["wasSignedIn"] else f"You were not signed in to {id}."
    emit(done, lambda: click.echo(inert(said)))
