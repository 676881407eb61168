"""`cap doctor`."""

from typing import Any

import click

from capability._cli.options import json_option
from capability._cli.render import judge, showing_progress, table
from capability._cli.running import open_host
from capability._workflows.doctor import diagnose


@click.command()
@click.option("--index", metavar="URL", help="Also check that this capability index can be read.")
@json_option
def doctor(index: str | None) -> None:
    """Check what works on this machine, by launching each sandbox. Exits 1 if something required does not."""
    with open_host() as host, showing_progress():
        document = diagnose(host, index)
    judge(document["ok"], document, lambda: _show(document))


def _show(document: dict[str, Any]) -> None:
    def state(check: dict[str, Any]) -> str:
        return "ok" if check["ok"] else "FAILED" if check["required"] else "absent"

    table(
        ("Check", "State", "Detail"), [(check["name"], state(check), check["detail"]) for check in document["checks"]]
    )
    click.echo(f"\nCapability {document['version']} is {'ready' if document['ok'] else 'not ready'}.")
