"""`cap doctor`."""

import json
from typing import Any

import click

from capability._cli.options import json_option
from capability._cli.render import judge, showing_progress, table
from capability._cli.running import chosen_options, open_host
from capability._model.errors import CapabilityError
from capability._model.text import inert
from capability._workflows import unconfined
from capability._workflows.doctor import diagnose


@click.command()
@click.option("--index", metavar="URL", help="Also check that this capability index can be read.")
@json_option
def doctor(index: str | None) -> None:
    """Check what works on this machine, by launching each sandbox. Exits 1 if something required does not."""
    with open_host() as host, showing_progress():
        document = diagnose(host, index)
        try:
            document["unconfinedServers"] = unconfined.servers(host, chosen_options().providers)
        except CapabilityError as error:
            document["checks"].append({"name": "providers", "ok": False, "required": False, "detail": error.message})
    judge(document["ok"], document, lambda: _show(document))


def _show(document: dict[str, Any]) -> None:
    def state(check: dict[str, Any]) -> str:
        return "ok" if check["ok"] else "FAILED" if check["required"] else "absent"

    table(
        ("Check", "State", "Detail"), [(check["name"], state(check), check["detail"]) for check in document["checks"]]
    )
    for server in document.get("unconfinedServers", ()):
        click.echo(inert(f"\nThe MCP server {server['id']} runs {server['command']} with all your rights."))
        if entry := server.get("entry"):
            click.echo("This entry would confine it. Add the folders that it must write and the hosts that it needs:")
            fields = (f"{name}: {json.dumps(value)}" for name, value in entry.items())
            click.echo("  - " + "\n    ".join(fields))
    click.echo(f"\nCapability {document['version']} is {'ready' if document['ok'] else 'not ready'}.")
