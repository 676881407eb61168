"""Resolutions and approvals for a person at a terminal. All foreign text is made inert."""

from typing import Any

import click

from capability._model import json_values
from capability._model.approval import Approval
from capability._model.resolution import Resolution
from capability._model.text import clip, inert
from capability._run.requests import describe

_NEAREST = 5


def field(label: str, text: object) -> None:
    """Print one labelled line."""
    click.echo(f"  {click.style(label.ljust(10), dim=True)} {inert(str(text), one_line=True)}")


def show_value(value: Any) -> None:
    """Print a result as JSON."""
    compact = json_values.dumps(value)
    click.secho(inert(compact if len(compact) <= 100 else json_values.dumps(value, indent=2), as_json=True), bold=True)


def show_resolution(resolution: Resolution) -> None:
    """Print the outcome first, then how it came about."""
    if resolution.status == "executed":
        show_value(resolution.result)
    elif resolution.error:
        click.echo(f"{click.style(resolution.error.code, fg='red', bold=True)}: {inert(resolution.error.message)}")
    elif resolution.approval and resolution.approval.state == "pending":
        show_approval(resolution.approval)
    elif not resolution.approval:
        titles = {"ready": "Ready", "ambiguous": "No candidate is clearly right", "unresolved": "Nothing fits"}
        click.secho(titles[resolution.status], fg="green" if resolution.status == "ready" else "yellow", bold=True)
    if resolution.binding:
        field("call", resolution.call)
        field("from", resolution.binding.locator)
        field("assurance", resolution.assurance)
    if receipt := resolution.receipt:
        field("receipt", receipt.receipt_id + (f" (sandbox: {receipt.isolation.kind})" if receipt.isolation else ""))
    _show_alternatives(resolution)
    for note in resolution.notes:
        field("note", note)
    if resolution.next:
        click.echo(inert(resolution.next))


def _show_alternatives(resolution: Resolution) -> None:
    for candidate in resolution.candidates:
        click.echo(f"  --id {inert(candidate.id, one_line=True)}")
        field("", clip(candidate.call or candidate.description, 160))
        if candidate.tried:
            field("", f"-> {clip(json_values.dumps(candidate.output), 160)}")
    if gap := resolution.gap:
        field("searched", ", ".join(gap.searched) or "nothing")
        nearest = [*gap.evidence.external_candidates, *gap.evidence.native_candidates]
        for rejected in sorted(nearest, key=lambda entry: -entry["score"])[:_NEAREST]:
            field("rejected", f"{rejected['id']}: {clip(rejected['reason'], 160)}")
    for entry in resolution.considered:
        if entry.state != "searched":
            field(entry.state, f"{entry.provider}: {entry.detail}")


def show_approval(approval: Approval) -> None:
    """Print all that an approval covers."""
    click.secho(f"{approval.id} ({approval.state})", fg="yellow", bold=True)
    for label, text in describe(approval):
        click.echo(f"  {click.style(label.ljust(10), dim=True)} {text}")


def confirm(approval: Approval) -> str:
    """Ask the person at the terminal: yes, no, or always (a standing approval)."""
    show_approval(approval)
    choices = click.Choice(["y", "yes", "n", "no", "a", "always"], case_sensitive=False)
    answer = click.prompt(
        "Run it? [y]es, [N]o, [a]lways", type=choices, default="n", show_choices=False, show_default=False
    )
    return {"y": "yes", "n": "no", "a": "always"}[answer[0]]
