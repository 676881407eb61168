"""Opening what a command works with, and resolving a need with a person at hand."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import click

from capability._cli.render import clear_progress, confirm, showing_progress, wants_json
from capability._host import Host
from capability._model.approval import Approval
from capability._model.need import Need
from capability._model.resolution import Resolution
from capability._options import Options
from capability._run.terms import Terms
from capability._session.session import Session
from capability._store import Store
from capability._system.settings import Settings

T = TypeVar("T")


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


def command_terms(need: Need, approved: bool, **more: Any) -> Terms:
    """On the command line, an input, an example or a script asks for execution."""
    return Terms(execute=need.has_input or bool(need.examples or need.script), approved=approved, **more)


def resolve(session: Session, need: Need, terms: Terms) -> Resolution:
    """Resolve a need, asking for approval on the way if there is a person at the terminal."""
    terms = replace(terms, ask=partial(_ask, session)) if _has_person() else terms
    return asking(session, lambda: session.lifecycle.resolve(need, terms))


def asking(session: Session, attempt: Callable[[], T]) -> T | Resolution:
    """Repeat an attempt that waits for approval, for as long as a person at the terminal gives it."""
    while True:
        resolution = attempt()
        request = resolution.approval if isinstance(resolution, Resolution) else None
        if not (isinstance(resolution, Resolution) and request and request.state == "pending" and _has_person()):
            return resolution
        if request.approvers is not None:
            return resolution
        if (decided := _ask(session, request)).state != "approved":
            advice = "Nothing more was run." if resolution.receipt and resolution.receipt.steps else "Nothing was run."
            return replace(resolution, approval=decided, next=advice)


def _has_person() -> bool:
    return not wants_json() and sys.stdin.isatty()


def _ask(session: Session, request: Approval) -> Approval:
    if request.approvers is not None:  # nobody approves their own call
        return request
    clear_progress()
    approvals, answer = session.host.store.approvals, confirm(request)
    if answer == "no":
        return approvals.revoke(request.id)
    return approvals.approve(request.id, by="terminal", standing=answer == "always")
