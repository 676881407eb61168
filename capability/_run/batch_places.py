"""Where a batch's calls are made."""

import contextvars
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any, Protocol

from capability._model import json_values, limits
from capability._model.binding import Binding
from capability._model.errors import Cancelled, CapabilityError
from capability._model.ports import Outcome, Sharing, Source
from capability._model.selection import Chosen
from capability._run.calls import NOWHERE, Call, call_on, failure_of
from capability._run.gate import Permit
from capability._run.pool import Pool
from capability._system import traces
from capability._system.watch import watching

_GRACE_SECONDS = 1

Permitted = Sequence[tuple[Permit, Any]]  # inputs, each with its permit


class Pending(Protocol):
    """Calls that are under way."""

    def done(self) -> bool:
        """Whether `result` would return at once."""

    def result(self) -> list[Call]:
        """One call for each input, in order."""

    def cancel(self) -> bool:
        """Keep the calls from starting, and say whether that worked."""


class Place(Protocol):
    """Takes inputs `chunk` at a time, and works on `lanes` chunks at once."""

    chunk: int
    lanes: int

    def submit(self, permitted: Permitted) -> Pending:
        """Start calls."""

    def abandon(self) -> None:
        """Have the calls that are under way end soon."""

    def close(self) -> None:
        """Release threads and connections."""


class Here:
    """This machine's sandboxes."""

    def __init__(self, pool: Pool, chosen: Chosen, workers: int | None, share_process: bool) -> None:
        self.chunk = 64 if share_process else 1
        # One more than the cores, because a worker also waits for this process.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.lanes = min(workers or cores + 1, limits.WORKERS_PER_BINDING)
        self._work = partial(call_each, pool, chosen.source, chosen.binding, share_process)
        self._threads = ThreadPoolExecutor(self.lanes)
        self._stop = threading.Event()
        self._grace = threading.Timer(_GRACE_SECONDS, self._stop.set)

    def submit(self, permitted: Permitted) -> Pending:
        """Start calls."""
        with watching(cancel=self._stop):
            return self._threads.submit(contextvars.copy_context().run, self._work, permitted)

    def abandon(self) -> None:
        """Cut off the calls that don't end at once."""
        self._grace.start()

    def close(self) -> None:
        """End the threads."""
        self._threads.shutdown(cancel_futures=True)
        self._grace.cancel()


def call_each(pool: Pool, source: Source, binding: Binding, share_process: bool, permitted: Permitted) -> list[Call]:
    """Call once for each input. Raises CapabilityError only if the binding can't be opened."""
    if not (inputs := [input for _, input in permitted]):
        return []
    calls: list[Call] = []
    isolation, started = NOWHERE, time.time()
    try:
        with traces.span("calls", binding), pool.lend(permitted[0][0], source, binding) as runner:
            isolation = runner.isolation
            if not (share_process and isinstance(runner, Sharing)) or json_values.held_files(inputs):
                calls.extend(Call.made(isolation, partial(call_on, runner, binding, input)) for input in inputs)
                return calls
            isolation = isolation.replace(shared_process=True)
            while len(calls) < len(inputs):  # an item that ends its process costs only itself: the rest get a new one
                with closing(runner.call_each(binding, inputs[len(calls) :])) as endings:
                    ended: list[bool] = []
                    while len(calls) < len(inputs) and not ended:
                        calls.append(Call.made(isolation, partial(_next, endings, ended)))
    except Cancelled as error:
        calls += [Call(isolation, started, time.time(), failure_of(error))] * (len(inputs) - len(calls))
    return calls


def _next(endings: Iterator[Outcome | CapabilityError], ended: list[bool]) -> Outcome:
    try:
        ending = next(endings)
    except (CapabilityError, StopIteration):
        ended.append(True)
        raise
    if isinstance(ending, CapabilityError):
        raise ending
    return ending
