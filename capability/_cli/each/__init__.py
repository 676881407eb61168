"""`cap need --each`: a file of inputs in, one JSON result a line out."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, BinaryIO

import click

from capability._cli.each.files import Numbered, inputs
from capability._cli.render import clear_progress, finish, wants_json
from capability._cli.running import resolve
from capability._model import blocks, json_values
from capability._model.need import Need
from capability._model.resolution import Resolution
from capability._model.text import inert
from capability._run.batch import LULL
from capability._run.terms import Terms
from capability._session.session import Session
from capability._workflows.batch import argument_schemas, meet_each


def run_each(session: Session, need: Need, terms: Terms, file: BinaryIO, form: str | None = None, **how: Any) -> None:
    """Meet the need on the first good item, then run the others. Exits 1 if any item failed."""
    numbers: deque[int] = deque()
    items = _noted(inputs(file, form, partial(argument_schemas, session, need, terms)), numbers)
    results = meet_each(session, need, terms, items, partial(resolve, session), _confirm, finish, **how)
    failed = 0
    with closing(results):  # so that calls under way are recorded while the store is open
        for resolution in results:
            failed += resolution.status != "executed"
            _show(numbers.popleft(), resolution)
    click.get_current_context().exit(1 if failed else 0)


def _confirm() -> None:
    clear_progress()
    click.confirm("Run it on every other line too?", abort=True)


def _noted(found: Numbered, numbers: deque[int]) -> Iterator[Any]:
    for number, input in found:
        if input is not LULL:
            numbers.append(number)
        yield input


def _show(line: int, resolution: Resolution) -> None:
    document: dict[str, Any] = {"line": line, "status": resolution.status}
    document |= {"error": resolution.error.document()} if resolution.error else {"result": resolution.result}
    if resolution.content:
        document["content"] = list(resolution.content)
    if resolution.stdout:
        document["stdout"] = resolution.stdout
    if resolution.notes:
        document["notes"] = list(resolution.notes)
    clear_progress()
    if wants_json():
        text = json_values.dumps(document | {"receipt": resolution.receipt and resolution.receipt.document()})
        click.echo((inert(text, as_json=True) if sys.stdout.isatty() else text).encode())
    elif resolution.error:
        code = click.style(resolution.error.code, fg="red")
        click.echo(f"{line:>6}  {code}: {inert(resolution.error.message, one_line=True)}")
    else:
        click.echo(f"{line:>6}  {inert(json_values.dumps(resolution.result), as_json=True)}")
        standing = resolution.binding.notices if resolution.binding and line > 1 else ()
        for note in (note for note in resolution.notes if note not in standing):
            click.secho(f"{'':>6}  {inert(note, one_line=True)}", dim=True)
    for block in () if wants_json() else resolution.content:
        click.echo(f"{'':>6}  {inert(blocks.in_words(block), one_line=True)}")
