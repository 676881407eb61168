"""`cap approvals`."""

import re
import sys

import click

from capability._cli.options import json_option
from capability._cli.render import emit, field, show_approval, table, wants_json
from capability._cli.running import open_store
from capability._model import limits
from capability._model.approval import Approval
from capability._model.text import clip

_IN_FORCE = ("pending", "approved", "denied")
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
_LONGEST_DAYS = 3_650


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)\s*([smhd]?)", text.strip().lower())
    if not match or not 0 < (seconds := float(match[1]) * _UNIT_SECONDS[match[2]]) <= _LONGEST_DAYS * 86_400:
        raise click.BadParameter(f"write a time such as 90s, 15m, 8h or 30d, up to {_LONGEST_DAYS}d.")
    return seconds


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def approvals(context: click.Context) -> None:
    """Decide what agents and scripts have asked to run."""
    if not context.invoked_subcommand:
        context.invoke(list_)


@approvals.command("list")
@click.option("--all", "everything", is_flag=True, help="Include the used, revoked and expired.")
@json_option
def list_(everything: bool) -> None:
    """List the requests that wait and the decisions in force, newest first."""
    with open_store() as store:
        kept = store.approvals
        found = kept.all() if everything else [one for state in _IN_FORCE for one in kept.live(state)]
    found.sort(key=lambda one: one.created_at, reverse=True)

    def readable() -> None:
        rows = [
            (one.id, _state(one), clip(one.intent, 80), ", ".join(s.locator for s in one.subjects), _expiry(one))
            for one in found
        ]
        table(("id", "state", "intent", "runs", "until"), rows, empty="Nothing is waiting or in force.")

    emit({"approvals": [one.document() for one in found]}, readable)


@approvals.command()
@click.argument("id")
@json_option
def show(id: str) -> None:
    """Show what a request would run, with which arguments and effects."""
    with open_store() as store:
        approval = store.approvals.get(id)

    def readable() -> None:
        show_approval(approval)
        if approval.by:
            field("decided", f"{_state(approval)}, through {approval.by}")
        if approval.state in _IN_FORCE:
            field("until", _expiry(approval))

    emit(approval.document(), readable)


@approvals.command()
@click.argument("id")
@click.option("--standing", is_flag=True, help="Allow the same bytes and effects again, with any arguments.")
@click.option(
    "--expires-in",
    "seconds",
    metavar="TIME",
    callback=_seconds,
    help=f"Such as 15m, 8h or 7d. Default: {limits.APPROVAL_SECONDS // 60}m, "
    f"or {limits.STANDING_APPROVAL_SECONDS // 86_400}d if standing.",
)
@click.option("--yes", "-y", is_flag=True, help="In a terminal, don't show it and ask first.")
@json_option
def approve(id: str, standing: bool, seconds: float | None, yes: bool) -> None:
    """Let a request run once, when its call is repeated."""
    with open_store() as store:
        # The id usually comes from the agent, whose account of it may be wrong.
        if not (yes or wants_json()) and sys.stdin.isatty() and (asked := store.approvals.get(id)).state in _IN_FORCE:
            show_approval(asked)
            if not click.confirm("Approve this with any arguments?" if standing else "Approve this once?"):
                click.echo("Nothing was changed.")
                click.get_current_context().exit(1)
        approval = store.approvals.approve(id, by="cli", standing=standing, seconds=seconds)
    extent = "with any arguments" if standing else "once"
    _report(approval, f"It may run {extent} until {_expiry(approval)}. Have the call repeated.")


@approvals.command()
@click.argument("id")
@json_option
def deny(id: str) -> None:
    """Refuse a request. Repeating its call won't ask again for an hour."""
    with open_store() as store:
        approval = store.approvals.deny(id, by="cli")
    _report(approval, f"The same call is refused until {_expiry(approval)}.")


@approvals.command()
@click.argument("id")
@json_option
def revoke(id: str) -> None:
    """Withdraw an approval, a denial or a request."""
    with open_store() as store:
        approval = store.approvals.revoke(id)
    _report(approval, "The next call will ask again.")


def _report(approval: Approval, meaning: str) -> None:
    emit(approval.document(), lambda: click.echo(f"{approval.id} is {approval.state}. {meaning}"))


def _state(approval: Approval) -> str:
    return "standing" if approval.standing and approval.state == "approved" else approval.state


def _expiry(approval: Approval) -> str:
    return f"{approval.expires_at[:16].replace('T', ' ')} UTC" if approval.state in _IN_FORCE else ""
