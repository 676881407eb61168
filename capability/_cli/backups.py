"""`cap backup` and `cap restore`."""

from pathlib import Path

import click

from capability._cli.options import json_option
from capability._cli.render import emit, field, headline, judge
from capability._cli.running import chosen_options
from capability._model.text import inert
from capability._workflows import backups


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path) -> None:
    """Copy the home into one new file, also while calls run. The file holds the signing key and secrets."""
    done = backups.back_up(chosen_options().settings.home, file.expanduser())
    emit(done, lambda: click.echo(inert(f"Wrote {file}, with {done['receipts']} receipts. Keep it secret.")))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
def restore(file: Path) -> None:
    """Make the home from a backup, if there is none. Exits 1 if the receipts in it don't verify."""
    done = backups.restore(file, chosen_options().settings.home)

    def readable() -> None:
        headline(inert(f"Restored {done['home']}; {done['verified']} receipts verified."), good=done["ok"])
        if "broken" in done:
            field("broken", done["broken"]["message"])
        field("note", f"It knows nothing after {done['createdAt']}: a call repeated since then is sent again.")
        if done["tokens"]:
            field("tokens", f"{', '.join(done['tokens'])}. Revoke any that you had revoked since.")

    judge(done["ok"], done, readable)
