"""The sandbox's side of the trial protocol, which capability/_proof/trial_protocol.py describes."""

import contextlib
import json
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sized
from typing import Any

from . import introspection, values
from .evaluation import Evaluation, Tree, message, resolve

_IMPORT_SECONDS = 6.0
_LEAST_SLEEP_SECONDS = 0.5
_AWAKE_SECONDS = 0.003  # of processor time between two looks; even a crowded machine gives working code more
_WORTH_KEEPING_SECONDS = 0.004
_PLAIN = (str, bytes, int, float, bool, list, tuple, dict, set, frozenset, type(None))


class _Overdue(BaseException):
    """A trial used up its time."""


class _Thrifty(Evaluation):
    """Keeps the objects that are slow to make, so that trying each of their members doesn't make them again."""

    def __init__(self, request: dict[str, Any]) -> None:
        super().__init__(request)
        self._kept: dict[str, Any] = {}
        self._slow: set[str] = set()

    def value(self, node: Tree) -> Any:
        if "call" not in node or self._items:
            return super().value(node)
        key = json.dumps(node)
        if key in self._kept:
            return self._kept[key]
        start = time.thread_time()
        value = super().value(node)
        if (
            time.thread_time() - start > _WORTH_KEEPING_SECONDS
            and not isinstance(value, Iterator)
            and '"out"' not in key
        ):
            if key in self._slow:  # once may only be a lazy import
                self._kept[key] = value
            self._slow.add(key)
        return value


def run(request: dict[str, Any], emit: Callable[[Any], None]) -> None:
    """Answer each attempt in turn. After one that overran, the state of this process is in doubt, so stop."""
    evaluation = _Thrifty(request)
    broken: dict[str, str] = {}
    for tree, seconds in request["attempts"]:
        start = time.process_time()
        imported: dict[str, float] = {}
        try:
            _load(tree, broken, imported)
            with _limited(seconds):
                reply = _answer(request, evaluation, tree)
        except (_Overdue, MemoryError):
            emit({"overran": True, "seconds": time.process_time() - start})
            return
        except BaseException as error:
            reply = {"error": f"{type(error).__name__}: {message(error, 300)}"}
        emit(reply | {"seconds": round(time.process_time() - start, 5)} | ({"imported": imported} if imported else {}))


def _load(node: Any, broken: dict[str, str], imported: dict[str, float]) -> None:
    """Import what a tree names, outside the trial's own time, and try each module only once."""
    if isinstance(node, list):
        for part in node:
            _load(part, broken, imported)
    elif isinstance(node, dict) and "const" not in node:
        module = node.get("module")
        if not isinstance(module, str):
            _load(list(node.values()), broken, imported)
        elif module in broken:
            raise ImportError(broken[module])
        elif module not in sys.modules:
            start = time.process_time()
            try:
                with _limited(_IMPORT_SECONDS):
                    resolve(module, "")
            except (Exception, SystemExit) as error:
                broken[module] = message(error, 300)
                raise ImportError(broken[module]) from None
            imported[module] = time.process_time() - start


@contextlib.contextmanager
def _limited(seconds: float) -> Iterator[None]:
    """Interrupt after some processor time, or a sleep. Compiled code can't be interrupted, so SIGPROF ends it."""
    end, used = time.monotonic() + seconds * 3 + 2, time.process_time()

    def interrupt(*_: Any) -> None:
        raise _Overdue

    def look_in(*_: Any) -> None:
        nonlocal used
        before, used = used, time.process_time()
        if used - before < _AWAKE_SECONDS or time.monotonic() > end:
            raise _Overdue

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.signal(signal.SIGALRM, look_in)
    asleep = max(seconds / 3, _LEAST_SLEEP_SECONDS)
    timers = {signal.ITIMER_VIRTUAL: seconds, signal.ITIMER_PROF: seconds * 1.5 + 0.3, signal.ITIMER_REAL: asleep}
    for timer, delay in timers.items():
        signal.setitimer(timer, delay, delay if timer == signal.ITIMER_REAL else 0)
    try:
        yield
    finally:
        for timer in timers:
            signal.setitimer(timer, 0)


def _answer(request: dict[str, Any], evaluation: Evaluation, tree: Tree) -> dict[str, Any]:
    value = evaluation.result(tree)
    if request["ask"] == "members":
        return {"members": introspection.members(value)}
    if request["ask"] == "options":
        return introspection.options(value)
    reply: dict[str, Any] = {"type": values.type_name(value)}
    if evaluation.awaited and "call" in tree:
        reply["awaited"] = True
    if type(value) not in _PLAIN:
        reply["object"] = True
        with contextlib.suppress(Exception):
            if _has_text(value):
                reply["text"] = values.Encoder(request["chars"]).encode(str(value))
    with contextlib.suppress(Exception):
        if isinstance(value, Sized):
            reply["length"] = len(value)
    reply["iterable"] = not isinstance(value, type) and (hasattr(type(value), "__iter__") or "length" in reply)
    with contextlib.suppress(values.NoForm, values.TooLarge):
        reply["value"] = values.Encoder(request["chars"]).encode(value)
    return reply


def _has_text(value: Any) -> bool:
    """Whether `str` gives a form that the class chose for people, and not a repr."""
    return any("__str__" in vars(owner) for owner in type(value).__mro__[:-1]) and not isinstance(value, BaseException)
