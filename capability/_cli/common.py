"""What commands share: options, the session, and the choice between JSON and readable output.

A command reports an exit code with `finish`, `judge` or `click.get_current_context().exit`.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from capability._host import Host
from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.resolution import Resolution
from capability._model.text import inert
from capability._options import Options
from capability._run.terms import Terms
from capability._session.session import Session
from capability._store import Store
from capability._system import disk
from capability._system.settings import Settings
from capability._system.watch import watching

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

EXIT_CODES = {"executed": 0, "ready": 0, "failed": 1, "unresolved": 2, "approval_required": 3, "ambiguous": 4}


def _noted(*declarations: str, **attributes: Any) -> Callable[[F], F]:
    """An option whose value goes into the context's `meta` rather than to the command."""

    def note(context: click.Context, option: click.Parameter, value: Any) -> None:
        if value:
            context.meta[f"cap.{option.name}"] = value

    return click.option(*declarations, expose_value=False, callback=note, **attributes)


def json_option(command: F) -> F:
    """Add --json, which `emit` obeys."""
    return _noted("--json", is_flag=True, help="Print one JSON document, as a pipe does.")(command)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in the order that help shows them."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def session_options(command: F) -> F:
    """Add the options that `open_session` obeys, and --json."""
    return together(
        _noted("--providers", metavar="FILE", help="The providers to load."),
        _noted("--policy", metavar="FILE", help="What is allowed, denied or needs approval."),
        _noted("--context", metavar="NAME", help="The context to use."),
        _noted("--locked", is_flag=True, help="Run only what capability.lock.json holds, with no search."),
        json_option,
    )(command)


def approve_option(command: F) -> F:
    """Add --approve."""
    return click.option("--approve", is_flag=True, help="Consent to what this command runs.")(command)


def chosen_options(*, sandbox: str | None = None, **options: Any) -> Options:
    """The options that the command line and the environment give, with `options` on top."""
    meta = click.get_current_context().meta
    settings = Settings.from_environment({**os.environ, "CAPABILITY_SANDBOX": sandbox} if sandbox else None)
    given = Options(
        settings=settings,
        providers=meta.get("cap.providers"),
        policy=meta.get("cap.policy"),
        context=meta.get("cap.context"),
        locked="cap.locked" in meta,
    )
    return replace(given, **options)


@contextmanager
def open_session(**options: Any) -> Iterator[Session]:
    """A session that shows its progress on stderr and is closed at the end."""
    with closing(Session(chosen_options(**options))) as session, showing_progress():
        yield session


def open_host() -> AbstractContextManager[Host]:
    """The services, for a command that needs no context, providers or policy."""
    return closing(Host(chosen_options().settings))


def open_store() -> AbstractContextManager[Store]:
    """The home folder's records."""
    return closing(Store(chosen_options().settings.home))


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show `report` messages on stderr: on one rewritten line in a terminal, a line each elsewhere."""

    def show(message: str) -> None:
        line = inert(message, one_line=True)
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K\x1b[?7l{click.style(line, dim=True)}\x1b[?7h", err=True, nl=False)
        else:
            click.echo(line, err=True)

    try:
        with watching(show):
            yield
    finally:
        clear_progress()


def clear_progress() -> None:
    """Take the progress line off a terminal."""
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", err=True, nl=False)


def wants_json() -> bool:
    """Whether output is for a program."""
    return bool(click.get_current_context().meta.get("cap.json")) or not sys.stdout.isatty()


def emit(document: Any, readable: Callable[[], object] | None = None) -> None:
    """Print a command's one document, or in a terminal call `readable` instead."""
    clear_progress()
    if readable and not wants_json():
        readable()
    elif sys.stdout.isatty():
        click.echo(inert(json_values.dumps(document, indent=2), as_json=True))
    else:
        click.echo(json_values.dumps(document, indent=2).encode())


def judge(ok: bool, document: Any, readable: Callable[[], object]) -> NoReturn:
    """Print the outcome of a check, and exit 1 unless it passed."""
    emit(document, readable)
    click.get_current_context().exit(0 if ok else 1)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], *, empty: str = "None.") -> None:
    """Print rows of foreign text in a terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if not rows:
        click.echo(empty)
        return
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for position, heading in enumerate(headings):
        grid.add_column(heading, overflow="fold", no_wrap=position == 0)
    for row in rows:
        grid.add_row(*(Text(inert("" if cell is None else str(cell), one_line=True)) for cell in row))
    Console().print(grid)


def read_value(text: str, origin: str) -> Any:
    """A JSON value given as text, as `@FILE`, or as `-` for standard input."""
    if text == "-":
        data = sys.stdin.buffer.read(limits.INPUT_BYTES + 1)
        if len(data) > limits.INPUT_BYTES:
            raise CapabilityError("TOO_LARGE", f"The input is larger than {limits.INPUT_BYTES // limits.MIB} MiB.")
        return json_values.parse(data, "Standard input")
    if text.startswith("@"):
        return json_values.parse(disk.read_bytes(Path(text[1:]).expanduser(), limits.INPUT_BYTES), text[1:])
    try:
        return json_values.parse(text, origin)
    except CapabilityError as error:
        remedy = (
            """Text needs double quotes inside the shell's, as in '"hello"'.""" if error.code == "INVALID_JSON" else ""
        )
        raise CapabilityError(error.code, error.message, remedy) from None


def command_terms(need: Need, approved: bool, **more: Any) -> Terms:
    """On the command line, an input or an example asks for execution."""
    return Terms(execute=need.has_input or bool(need.examples), approved=approved, **more)


def resolve(session: Session, need: Need, terms: Terms) -> Resolution:
    """Resolve a need, asking for approval on the way if there is a person at the terminal."""
    return asking(session, lambda: session.lifecycle.resolve(need, terms))


def asking(session: Session, attempt: Callable[[], T]) -> T | Resolution:
    """Repeat an attempt that waits for approval, for as long as a person at the terminal gives it."""
    from capability._cli.render import confirm

    while True:
        resolution = attempt()
        if not (isinstance(resolution, Resolution) and resolution.approval) or wants_json() or not sys.stdin.isatty():
            return resolution
        clear_progress()
        approvals = session.host.store.approvals
        answer = confirm(resolution.approval)
        if answer == "no":
            return replace(resolution, approval=approvals.revoke(resolution.approval.id), next="Nothing was run.")
        approvals.approve(resolution.approval.id, by="terminal", standing=answer == "always")


def finish(resolution: Resolution, **extra: Any) -> NoReturn:
    """Print a resolution, with `extra` keys in its JSON form, and exit with its status's code."""
    from capability._cli.render import show_resolution

    emit(resolution.document() | extra, lambda: show_resolution(resolution))
    if EXIT_CODES[resolution.status] and sys.stderr.isatty() and not sys.stdout.isatty():  # `> FILE` must not hide it
        click.echo(inert(f"{resolution.status}: {resolution.next}"), err=True)
    click.get_current_context().exit(EXIT_CODES[resolution.status])
