"""`capability.script` as a script imports it. _run/script_tools.py answers its requests."""

import base64
import os
import signal
import sys
from _thread import allocate_lock
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import count
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import channel, values

if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["CallError", "call", "call_all", "new_id", "now"]

_SHOWN_FAILURES = 3
_turn, _ids = allocate_lock(), count()
_run: dict[str, Any] = {}


class CallError(Exception):
    """A call failed or was refused. From `call_all`, `outcomes` has each input's result, or else its CallError."""

    def __init__(self, code: str, message: str, outcomes: "Sequence[Any]" = ()) -> None:
        super().__init__(code, message)
        self.code, self.message, self.outcomes = code, message, list(outcomes)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def call(id: str, input: Any = None, *, whole: bool = False) -> Any:
    """A tool's result, or with `whole` a dict of its `result`, `content`, `notes` and `receiptId`. Raises CallError."""
    [outcome] = _outcomes(id, [input], whole)
    if isinstance(outcome, CallError):
        raise outcome
    return outcome


def call_all(id: str, inputs: Iterable[Any], *, whole: bool = False) -> list[Any]:
    """One tool's result for each input, in order, under one approval. Raises CallError once all have ended."""
    if isinstance(inputs, str | bytes | dict):
        raise TypeError("call_all takes a list of inputs; for one input, use call")
    outcomes = _outcomes(id, list(inputs), whole)
    if failed := [(at, one) for at, one in enumerate(outcomes) if isinstance(one, CallError)]:
        first = "; ".join(f"inputs[{at}]: {one.message[:250]}" for at, one in failed[:_SHOWN_FAILURES])
        raise CallError(failed[0][1].code, f"{len(failed)} of {len(outcomes)} calls of {id} failed. {first}", outcomes)
    return outcomes


def now() -> datetime:
    """When the run first started, in UTC. It is the same throughout a run, and when the run is resumed."""
    return _run.get("now") or datetime.now(UTC)


def new_id() -> str:
    """A new UUID. A run that is resumed gets the same ones again, in the same order."""
    import hashlib
    import uuid

    if not _run.get("seed"):
        return str(uuid.uuid4())
    return str(uuid.UUID(bytes=hashlib.sha256(f"{_run['seed']} {next(_ids)}".encode()).digest()[:16], version=4))


def provide(request: dict[str, Any]) -> None:
    """Make this module `capability.script` for the script of a request."""
    started = datetime.fromisoformat(request["startedAt"]) if request.get("startedAt") else datetime.now(UTC)
    _run.update(seed=request.get("seed"), now=started, chars=request["chars"], pid=os.getpid())
    package = sys.modules.setdefault("capability", ModuleType("capability"))
    sys.modules["capability.script"] = vars(package)["script"] = sys.modules[__name__]
    if _run["seed"]:
        import random

        random.seed(_run["seed"])


def _outcomes(id: str, inputs: list[Any], whole: bool) -> list[Any]:
    if not isinstance(id, str):
        raise TypeError("a tool's id is text, as in 'shop/list_orders'")
    if not channel.ask or _run.get("pid") != os.getpid():
        raise CallError("UNSUPPORTED", "Tools are called only from the process of a script that Capability runs.")
    try:
        encoded = values.Encoder(_run["chars"]).encode([{} if one is None else one for one in inputs])
    except values.NoForm as error:
        raise CallError("INVALID_INPUT", f"An input for {id} holds {error}, which has no JSON form.") from None
    except values.TooLarge:
        raise CallError("TOO_LARGE", f"The inputs for {id} are too large.") from None
    with _turn:
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)  # waiting is not the script's own time
        answer: Any = channel.ask({"tool": id, "inputs": encoded, "whole": whole})
        signal.setitimer(signal.ITIMER_REAL, left)
    if error_of_all := answer.get("error"):
        raise CallError(**error_of_all, outcomes=[CallError(**error_of_all)] * len(inputs))
    return [_outcome(one, whole) for one in answer["outcomes"]]


def _outcome(told: dict[str, Any], whole: bool) -> Any:
    if "error" in told:
        return CallError(**told["error"])
    empty: dict[str, Any] = {"result": None, "content": [], "notes": [], "receiptId": None}
    value = {key: told.get(key, default) for key, default in empty.items()} if whole else told["result"]
    as_bytes: Any = lambda file: base64.b64decode(file["$bytes"])  # noqa: E731
    return values.decode(value, as_bytes)
