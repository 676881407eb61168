"""What a provider may remember from one call to the next of one script's run or one list of inputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_memory: ContextVar[dict[str, Any] | None] = ContextVar("series", default=None)


@contextmanager
def within(memory: dict[str, Any]) -> Iterator[None]:
    """Make the block's calls part of the series that `memory` belongs to."""
    token = _memory.set(memory)
    try:
        yield
    finally:
        _memory.reset(token)


def memory() -> dict[str, Any]:
    """That of the series under way, by binding scope. A call by itself gets a new one."""
    return {} if (kept := _memory.get()) is None else kept
