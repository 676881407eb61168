"""`cap providers` and `cap mcp-import`."""

from pathlib import Path
from typing import Any

import click

from capability import _providers
from capability._cli.options import json_option, session_options
from capability._cli.render import emit, showing_progress, table
from capability._cli.running import chosen_options, open_host
from capability._model.errors import CapabilityError
from capability._model.text import clip, inert
from capability._providers import health
from capability._providers.config import index_files, trust
from capability._providers.config.entry import Entry
from capability._providers.config.models import locate
from capability._providers.health import Inventory
from capability._workflows.providers import import_mcp, survey

_MARKS = {"added": "+", "removed": "-", "changed": "~"}


@click.group(invoke_without_command=True)
@click.option("--check", is_flag=True, help="Report added, removed and changed tools and skills, and apply nothing.")
@click.option("--refresh", is_flag=True, help="Report those changes, and apply them.")
@session_options
@click.pass_context
def providers(context: click.Context, check: bool, refresh: bool) -> None:
    """Ask each provider now, and show its state and how many tools it has."""
    if context.invoked_subcommand:
        return
    if check and refresh:
        raise click.UsageError("--check applies nothing and --refresh applies everything: give one.")
    with showing_progress():
        reports = survey(chosen_options(), "check" if check else "refresh" if refresh else "list")
    emit({"providers": [report.document() for report in reports]}, lambda: _show(reports, check, refresh))


def _show(reports: list[health.Health], check: bool, refresh: bool) -> None:
    rows = [(one.id, one.kind, one.state, one.tools if one.state == "ready" else "") for one in reports]
    empty = f"No providers. Write {_providers.FILE_NAMES[0]}, or name an MCP client's file with --providers."
    table(["Provider", "Type", "State", "Tools"], rows, empty=empty)
    for report in reports:
        if report.detail:  # below the table, where a command in it can be copied whole
            click.echo(inert(f"\n{report.id}: {report.detail}"))
        if report.inventory and (notes := _notes(report.inventory)):
            click.echo("\n".join(["", *(inert(f"{report.id}: {note}", one_line=True) for note in notes)]))
    lines = [
        inert(f"{mark} {report.id}: {name}", one_line=True)
        for report in reports
        for change, mark in _MARKS.items()
        for name in getattr(report.changes, change)
    ]
    if check or refresh:
        ending = "Applied." if refresh else "Nothing was applied. `cap providers --refresh` does that."
        click.echo("\n".join(["", *lines, ending if lines else "No changes."]))
    elif lines:
        click.echo("\nSome tools have changed: see `cap providers --check`.")


def _notes(inventory: Inventory) -> list[str]:
    commit, latest = (inventory.facts.get(key, "")[:12] for key in ("commit", "latestCommit"))
    pin = [f"pinned at {commit}" + (f"; the ref is now at {latest}" if latest not in ("", commit) else "")]
    return [*(pin if commit else ()), *(f"skipped {path}: {reason}" for path, reason in inventory.skipped)]


@providers.command("trust")
@click.argument("file", required=False)
@json_option
def trust_file(file: str | None) -> None:
    """Let FILE, as it is now, load whenever it lies in the working directory.

    A providers file can then start programs. A uv.toml, pyproject.toml or .npmrc can then name package indexes.
    """
    path = _file(file)
    if any(path.name in names for names in index_files.NAMES.values()):
        _trust_index(path)
        return
    with open_host() as host:
        entries = [_summary(entry) for entry in trust.grant(host, path)]

    def show() -> None:
        click.echo(inert(f"Trusted {path} until it, or the code that it starts from its folder, changes."))
        table(["Provider", "Type", "Uses"], [list(entry.values()) for entry in entries], empty="It has no providers.")
        if path.name not in _providers.FILE_NAMES:
            click.echo(f"Only {', '.join(_providers.FILE_NAMES)} load unasked: name this one with --providers.")

    emit({"file": str(path), "trusted": True, "providers": entries}, show)


def _trust_index(path: Path) -> None:
    with open_host() as host:
        rows = list(index_files.described(trust.grant_index(host, path)))

    def show() -> None:
        click.echo(inert(f"Trusted the package indexes in {path} until they change."))
        table(["Setting", "Value"], rows, empty="")

    indexes = [{"setting": setting, "value": value} for setting, value in rows]
    emit({"file": str(path), "trusted": True, "indexes": indexes}, show)


@providers.command("untrust")
@click.argument("file", required=False)
@json_option
def untrust_file(file: str | None) -> None:
    """Load a providers FILE only when it is named, or stop using the package indexes in a project's FILE."""
    path = _file(file)
    with open_host() as host:
        was = trust.revoke(host, path)
    said = f"{path} is no longer trusted." if was else f"{path} was not trusted."
    emit({"file": str(path), "trusted": False, "wasTrusted": was}, lambda: click.echo(inert(said)))


def _file(name: str | None) -> Path:
    name = name or click.get_current_context().meta.get("cap.providers")
    path = locate(name, Path.cwd()) if name else _providers.local_file()
    if path is None:
        environ = chosen_options().settings.environ
        found = [file.path for scheme in index_files.NAMES for file in index_files.in_project(scheme, environ)]
        if len(found) > 1:
            raise click.UsageError(f"Name one of {', '.join(map(str, found))}.")
        path = next(iter(found), None)
    if path is None:
        raise CapabilityError("NOT_FOUND", f"There is no {_providers.FILE_NAMES[0]} here.", "Name the file.")
    return path


def _summary(entry: Entry) -> dict[str, Any]:
    # Arguments and addresses are left out, since people write tokens into them.
    uses = entry.fields.get("command") or entry.fields.get("path") or ""
    return {"id": entry.fields.get("id"), "kind": entry.fields.get("type"), "uses": str(uses)}


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("command")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--namespace", help="What the tools' ids start with.  [default: the server's name]")
@click.option("--version", help="The contracts' version.  [default: the server's]")
@click.option("--effects-complete", is_flag=True, help="Declare that the tools have no effects but those listed.")
@click.option("--env", multiple=True, metavar="NAME[=VALUE]", help="A variable for the server.")
@click.option("--header", multiple=True, metavar="NAME:VALUE", help="A header for a server that has a URL.")
@json_option
def mcp_import(
    command: str, args: tuple[str, ...], env: tuple[str, ...], header: tuple[str, ...], **fields: Any
) -> None:
    """Start an MCP server, or reach its URL, and show its tools as contracts. No tool is called.

    Put -- before COMMAND if the server takes an option of the same name as one below.
    """
    fields = {name: value for name, value in fields.items() if value} | _server_fields(command, args, env, header)
    with open_host() as host, showing_progress():
        document = import_mcp(host, Entry(fields, "The command line", "mcp-import", Path.cwd()))
    rows = [(one["id"], clip(one["description"], 160)) for one in document["capabilities"]]
    emit(document, lambda: table(["Tool", "Description"], rows, empty="The server has no tools."))


def _server_fields(command: str, args: tuple[str, ...], env: tuple[str, ...], headers: tuple[str, ...]) -> Any:
    variables = dict((pair if "=" in pair else f"{pair}=${{{pair}}}").split("=", 1) for pair in env)
    if not all(":" in pair for pair in headers):
        raise click.UsageError("--header takes NAME:VALUE.")
    fields = {"type": "mcp", "env": variables, "headers": dict(pair.split(":", 1) for pair in headers)}
    literal = [word.replace("${", "$${") for word in args]  # the shell has had its turn
    if command.startswith(("http://", "https://")):
        return fields | {"id": command.split("/")[2].rpartition("@")[2], "url": command, "args": literal}
    return fields | {"id": Path(command).name or command, "command": command, "args": literal}
