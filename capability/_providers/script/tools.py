"""How a script's runner reaches the runtime that serves its calls of tools."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from capability._model.errors import CapabilityError
from capability._model.text import clip


class Tools(Protocol):
    """What serves one run of one script. A request is `{"tool", "inputs", "whole"}`."""

    seed: str | None  # of its random numbers and ids
    started_at: str | None  # what `now` gives

    def answer(self, request: Any, /) -> dict[str, Any]:
        """`outcomes`, each with a `result` or an `error`; or one `error`. Raises CapabilityError to end the script."""


class _NoTools:
    seed: str | None = None
    started_at: str | None = None

    def answer(self, request: Any, /) -> dict[str, Any]:
        return {"error": undeclared(str(request.get("tool")) if isinstance(request, dict) else "", ()).document()}


_serving: ContextVar[Tools | None] = ContextVar("tools", default=None)


@contextmanager
def serving(tools: Tools | None) -> Iterator[None]:
    """Serve the script that is run in this block. It passes through whatever runner holds that script."""
    token = _serving.set(tools)
    try:
        yield
    finally:
        _serving.reset(token)


def current() -> Tools:
    """What serves the script that is about to run."""
    return _serving.get() or _NoTools()


def undeclared(tool: str, declared: Sequence[str]) -> CapabilityError:
    """The error for a tool that a script may not call."""
    name = clip(tool.encode(errors="replace").decode(), 100)
    cause = f"{name!r} is not among the script's tools ({clip(', '.join(declared), 500) or 'it has none'})."
    return CapabilityError("UNDECLARED_TOOL", cause, 'List it in the header: tools = ["ID"] under [tool.capability].')
