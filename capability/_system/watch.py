"""Progress and cancellation for the work under way in this context."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from capability._model.errors import Cancelled, OutOfTime

_progress: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)
_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_alarms: ContextVar[tuple[threading.Event, ...]] = ContextVar("alarms", default=())


@contextmanager
def watching(progress: Callable[[str], None] | None = None, cancel: threading.Event | None = None) -> Iterator[None]:
    """Send `report` to `progress`, and stop at the next `checkpoint` once `cancel` is set."""
    listener = _progress.set(progress or _progress.get())
    stopper = _cancel.set(cancel or _cancel.get())
    try:
        yield
    finally:
        _cancel.reset(stopper)
        _progress.reset(listener)


@contextmanager
def within(seconds: float, *alarms: threading.Event) -> Iterator[None]:
    """Raise OutOfTime at the first `checkpoint` after this long, or once an alarm is set."""
    heeded = _alarms.set((*_alarms.get(), *alarms))
    token = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)
        _alarms.reset(heeded)


def checkpoint() -> None:
    """Raise Cancelled if the caller gave up. Every long wait calls this a few times a second."""
    if (cancel := _cancel.get()) and cancel.is_set():
        raise Cancelled
    if time.monotonic() > _deadline.get() or any(alarm.is_set() for alarm in _alarms.get()):
        raise OutOfTime


def report(message: str) -> None:
    """Tell the caller what is being done now."""
    checkpoint()
    if progress := _progress.get():
        progress(message)
