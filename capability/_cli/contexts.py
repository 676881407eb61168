"""`cap context`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from capability import _providers
from capability._cli.options import json_option
from capability._cli.render import emit, field, showing_progress, table
from capability._cli.running import chosen_options
from capability._host import Host
from capability._model.errors import CapabilityError
from capability._model.text import inert
from capability._session import contexts
from capability._session.contexts import environment
from capability._session.policy_file import load_policy
from capability._store import context_registry
from capability._store.context_registry import Change, Context, Mark
from capability._workflows.contexts import abilities, changes

_LABELS = {"description": "about", "envFile": "secrets"}


def _lower(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    return None if name is None else name.strip().lower()


def _absolute(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
    return None if path is None else str(Path(path).expanduser().absolute())


_name = click.argument("name", callback=_lower)
_within = click.option("--context", "name", metavar="NAME", callback=_lower, help="Default: the one in use.")
_reason = click.option("--reason", help="Shown to whoever asks for it.")
_origin = click.option(
    "--from", "--context", "origin", metavar="NAME", callback=_lower, help="Where it is. Default: the context in use."
)
_target = click.option(
    "--to", "--with", "target", metavar="NAME", required=True, callback=_lower, help="Where it goes."
)


def _home() -> Path:
    return chosen_options().settings.home


def _in_use(name: str | None = None) -> str:
    return contexts.chosen(chosen_options(context=name))


def _say(document: dict[str, Any], text: str) -> None:
    emit(document, lambda: click.echo(inert(text)))


def _summary(name: str, one: Context) -> dict[str, Any]:
    marks = [{"id": id, **mark.document()} for id, mark in sorted(one.abilities.items())]
    return {"name": name, "current": name == _in_use(), **one.document(), "abilities": marks}


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def context(command: click.Context) -> None:
    """Keep separate sets of providers, policy and secrets, and say which abilities each may use."""
    if not command.invoked_subcommand:
        command.invoke(list_)


@context.command()
@_name
@click.option("--providers", metavar="FILE", callback=_absolute, help="Its providers. Without this it has none.")
@click.option("--policy", metavar="FILE", callback=_absolute, help="Its policy.")
@click.option("--env-file", metavar="FILE", callback=_absolute, help="Its secrets, as NAME=value lines; mode 0600.")
@click.option("--description", help="What it is for.")
@click.option("--replace", "redefine", is_flag=True, help="Give an existing context these files instead.")
@json_option
def create(name: str, redefine: bool, **fields: str | None) -> None:
    """Make a context from files that stay where they are. They are checked now, and read at every start."""
    new, settings = Context.model_validate(fields), chosen_options().settings
    load_policy(new.policy)
    with closing(Host(environment.overlaid(settings, new.env_file))) as host:
        for source in _providers.load(host, new.providers) if new.providers else ():
            source.close()
    changes.create(settings.home, name, new, replace=redefine)
    made = context_registry.read(settings.home).get(name)
    _say(_summary(name, made), f"Made the context {name}. Choose it with `cap context use {name}` or --context {name}.")


@context.command("list")
@json_option
def list_() -> None:
    """List the contexts, and mark the one in use."""
    found = [_summary(name, one) for name, one in sorted(context_registry.read(_home()).contexts.items())]
    rows = [
        (one["name"] + " (in use)" * one["current"], *map(one.get, ("providers", "policy", "envFile"))) for one in found
    ]
    emit({"current": _in_use(), "contexts": found}, lambda: table(("name", "providers", "policy", "secrets"), rows))


@context.command()
@click.argument("name", required=False)
@json_option
def show(name: str | None) -> None:
    """Show a context: its files, the names of its secrets, and the abilities that are marked in it."""
    one = context_registry.read(_home()).get(name := _in_use(name))
    document = _summary(name, one)
    try:
        document["variables"] = sorted(environment.read_private(Path(one.env_file))) if one.env_file else []
    except CapabilityError as error:
        document["problem"] = error.message

    def readable() -> None:
        for key in ("name", "description", "providers", "policy", "envFile", "variables", "problem"):
            if value := document.get(key):
                field(_LABELS.get(key, key), ", ".join(value) if key == "variables" else value)
        rows = [(id, mark.state, _detail(mark)) for id, mark in sorted(one.abilities.items())]
        click.echo()
        table(("ability", "state", ""), rows, empty="No ability is disabled, quarantined, moved or shared.")

    emit(document, readable)


def _detail(mark: Mark) -> str:
    return "; ".join(
        filter(None, [f"from {mark.loan.context}" if mark.loan else None, mark.to and f"to {mark.to}", mark.reason])
    )


@context.command()
@_name
@json_option
def use(name: str) -> None:
    """Choose the context for commands that name none; `default` goes back. Running agents keep theirs."""
    changes.use(_home(), name)
    note = f"{contexts.VARIABLE} still selects {other} in this shell." if (other := _in_use()) != name else ""
    _say({"current": name} | ({"note": note} if note else {}), f"Using {name}. {note}".strip())


@context.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--with-secrets", is_flag=True, help="Also put the context's private variables in its environment.")
@_name
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def exec_(name: str, command: tuple[str, ...], with_secrets: bool) -> None:
    """Run COMMAND, such as an agent, with everything of Capability's that it starts in the context NAME."""
    if not (words := command[command[0] == "--" :]):
        raise click.UsageError("Give a command after --.")
    private = contexts.applied(chosen_options(context=name)).settings.nameable
    try:
        os.execvpe(words[0], words, {**(private if with_secrets else os.environ), contexts.VARIABLE: name})
    except (OSError, ValueError) as error:
        cause = f"{words[0]!r} could not be started: {getattr(error, 'strerror', error)}."
        raise CapabilityError("NOT_FOUND", cause, "Write: cap context exec [OPTIONS] NAME -- COMMAND...") from None


@context.command()
@_name
@json_option
def remove(name: str) -> None:
    """Forget a context, its approvals and what it has shared. Its files are left alone."""
    changes.remove(_home(), name)
    _say({"removed": name}, f"Removed the context {name}.")


@context.command()
@click.argument("id")
@_within
@json_option
def enable(id: str, name: str | None) -> None:
    """Put a disabled, quarantined or moved ability back in use."""
    _set_state(id, name, "enabled")


@context.command()
@click.argument("id")
@_within
@_reason
@json_option
def disable(id: str, name: str | None, reason: str | None) -> None:
    """Keep a tool, skill, package or binding out of every search and run."""
    _set_state(id, name, "disabled", reason)


@context.command()
@click.argument("id")
@_within
@_reason
@json_option
def quarantine(id: str, name: str | None, reason: str | None) -> None:
    """Disable an ability here and wherever it was shared from here, and revoke its approvals."""
    _set_state(id, name, "quarantined", reason)


def _set_state(typed: str, name: str | None, state: changes.State, reason: str | None = None) -> None:
    with showing_progress():
        id, warning = abilities.identify(chosen_options(), name := _in_use(name), typed)
    change = changes.set_state(_home(), name, id, state, reason)
    _report({"id": id, "context": name, "state": state}, change, f"{id} is already {state} in {name}.", warning)


@context.command()
@click.argument("id")
@_origin
@_target
@json_option
def share(id: str, origin: str | None, target: str) -> None:
    """Let another context use one ability. A tool keeps the secrets of the context that it comes from."""
    _hand_over(id, origin, target, move=False)


@context.command()
@click.argument("id")
@_origin
@_target
@json_option
def move(id: str, origin: str | None, target: str) -> None:
    """Share an ability, and take it out of use where it was."""
    _hand_over(id, origin, target, move=True)


def _hand_over(typed: str, origin: str | None, target: str, *, move: bool) -> None:
    options = chosen_options()
    with showing_progress():
        id, _ = abilities.identify(options, origin := _in_use(origin), typed)
        loan = abilities.loan_for(options, id, origin, target)
    change = changes.hand_over(_home(), id, origin, target, loan, move=move)
    _report({"id": id, "from": origin, "to": target}, change, f"{target} already has {id}.")


def _report(document: dict[str, Any], change: Change | None, unchanged: str, warning: str | None = None) -> None:
    text = f"{change.summary}. `cap context undo` takes that back." if change else unchanged
    note = {"note": warning} if warning else {}
    _say(document | {"changed": change is not None} | note, "\n".join([text, *note.values()]))


@context.command()
@json_option
def undo() -> None:
    """Take back the last enable, disable, quarantine, share or move. Repeat it to go further back."""
    change = changes.undo(_home())
    _say({"undone": change.summary, "at": change.at}, f"Undone: {change.summary}.")
