"""A confined program, seen from the host as a byte channel. Deadlines are readings of `time.monotonic()`."""

import os
import select
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.text import clip, inert
from capability._system.watch import checkpoint

CHUNK_BYTES = 256 * limits.KIB
KILLED = 128 + 9  # the status that a shell reports for SIGKILL, which is how a memory limit ends a program
_TICK_SECONDS = 0.1


class Trade(NamedTuple):
    """What one turn of `Process.trade` moved, and which of the caller's own descriptors are ready."""

    sent: int
    output: bytes
    errors: bytes
    ready: set[int]
    is_running: bool


class Process(ABC):
    """One thread talks to it at a time; any thread may kill it. Every wait raises TIMEOUT or Cancelled."""

    def __init__(self) -> None:
        self.errors = bytearray()
        """The end of what the program wrote to stderr."""
        self.error_bytes = 8 * limits.KIB
        """How much of stderr is kept."""
        self.killed = False
        self._output = bytearray()
        self._ended = False
        self._owner = os.getpid()
        self._channel = threading.RLock()
        self._killing = threading.Lock()

    def write(self, data: bytes, deadline: float) -> None:
        """Send bytes to stdin. If the program is gone they are dropped, and `read` reports the end."""
        rest = memoryview(data)
        while rest and not self._ended:
            with self._step() as alive:
                if alive and self._poll(writing=True):
                    try:
                        rest = rest[self._send(rest[:CHUNK_BYTES]) :]
                    except ConnectionError:
                        return
            if rest:
                _check(deadline)

    def read(self, deadline: float) -> bytes:
        """The next bytes from stdout, or none at its end."""
        while not self._output and not self._ended:
            with self._step() as alive:
                if alive:
                    self._poll(seconds=deadline - time.monotonic())
            if not self._output and not self._ended:
                _check(deadline)
        data = bytes(self._output)
        self._output.clear()
        return data

    def exchange(self, stdin: Iterable[bytes], deadline: float) -> Iterator[bytes]:
        """Send all of stdin, and yield stdout as it comes, so that neither is ever held whole."""
        for piece in stdin:
            self.write(piece, deadline)
            if self._output:
                yield self.read(deadline)
            _check(deadline)
        self.close_input()
        while data := self.read(deadline):
            yield data
            _check(deadline)

    def trade(self, data: bytes, others: Mapping[int, int], *, listening: bool) -> Trade:
        """Wait briefly for the program or for `others`, as poll takes them. Then send what fits, and take what came."""
        with self._step() as alive:
            alive = alive and not self._ended
            sources = self._sources() if alive and listening else []
            sink = self._sink() if alive and data else None
            ready = _await({**others, **dict.fromkeys(sources, select.POLLIN)}, sink, _TICK_SECONDS)
            for descriptor in sources:
                if ready.get(descriptor, 0) & ~select.POLLOUT:
                    self._receive(descriptor)
            try:
                sent = self._send(memoryview(data)) if sink is not None and sink in ready else 0
            except ConnectionError:
                sent = len(data)
            trade = Trade(sent, bytes(self._output), bytes(self.errors), ready.keys() & others.keys(), not self._ended)
            self._output.clear()
            self.errors.clear()
        return trade

    def status(self, seconds: float = 0) -> int | None:
        """The exit status, if there is one within `seconds`."""
        return KILLED if self.killed else self._status(seconds)

    def running(self) -> bool:
        """Whether stdout is still open, as far as can be told without waiting."""
        with self._step() as alive:
            if alive and not self._ended:
                self._poll(seconds=0)
        return not self._ended

    def wait(self, deadline: float) -> int:
        """Discard the rest of stdout and return the exit status, which is 128 + N after signal N."""
        while self.read(deadline):
            _check(deadline)
        while (status := self.status(_TICK_SECONDS)) is None:
            _check(deadline)
        return status

    def kill(self) -> None:
        """End the program and all that it started, and release what it held. Call this even after it has exited."""
        if os.getpid() != self._owner:  # a forked copy of the application must leave its parent's programs alone
            return
        with self._killing:
            if not self.killed:
                self.killed = True
                with self._channel:
                    self._destroy()

    def last_words(self) -> str:
        """The end of stderr, fit for an error message."""
        lines = self.errors.decode(errors="replace").strip().splitlines()
        return clip(inert(" ".join(lines[-3:]), one_line=True), limits.ERROR_CHARS)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @contextmanager
    def _step(self) -> Iterator[bool]:
        """Keep the descriptors open for one short operation, and say whether they still are."""
        if self.killed:
            self._ended = True
            yield False
        else:
            with self._channel:
                yield not self.killed

    def _poll(self, *, writing: bool = False, seconds: float = _TICK_SECONDS) -> bool:
        """Take in what has arrived, and say whether stdin can take more."""
        ready = _await(dict.fromkeys(self._sources(), select.POLLIN), self._sink() if writing else None, seconds)
        for descriptor in self._sources():
            if ready.get(descriptor, 0) & ~select.POLLOUT:
                self._receive(descriptor)
        del self.errors[: -self.error_bytes]
        if len(self._output) > limits.OUTPUT_BYTES:
            raise too_much_output()
        return writing and bool(ready.get(self._sink(), 0) & (select.POLLOUT | select.POLLERR))

    @abstractmethod
    def close_input(self) -> None:
        """Let the program read the end of stdin."""

    @abstractmethod
    def _sources(self) -> list[int]:
        """The descriptors on which output may still arrive."""

    @abstractmethod
    def _sink(self) -> int:
        """The descriptor that leads to stdin."""

    @abstractmethod
    def _receive(self, descriptor: int) -> None:
        """Read once into `_output` and `errors`, and set `_ended` when nothing more can come."""

    @abstractmethod
    def _send(self, data: memoryview) -> int:
        """Write without blocking, and return how much was taken."""

    @abstractmethod
    def _status(self, seconds: float) -> int | None:
        """The exit status, if there is one within `seconds`."""

    @abstractmethod
    def _destroy(self) -> None:
        """End the program and close the channel."""


class Started:
    """The programs of one sandbox that have not been killed yet."""

    def __init__(self) -> None:
        self._processes: list[Process] = []
        self._lock = threading.Lock()

    def add(self, process: Process) -> None:
        """Keep track of a program."""
        with self._lock:
            self._processes = [*(other for other in self._processes if not other.killed), process]

    def kill(self) -> None:
        """End them all."""
        with self._lock:
            processes, self._processes = self._processes, []
        for process in processes:
            process.kill()


def too_much_output() -> CapabilityError:
    """The error for a guest that says more than the host will hold."""
    cause = f"The call's output is larger than the limit of {limits.OUTPUT_BYTES // limits.MIB} MiB."
    return CapabilityError("OUTPUT_TOO_LARGE", cause, "Ask for less at a time.")


def _await(events: dict[int, int], sink: int | None, seconds: float) -> dict[int, int]:
    if sink is not None:
        events[sink] = events.get(sink, 0) | select.POLLOUT
    poller = select.poll()
    for descriptor, mask in events.items():
        poller.register(descriptor, mask)
    return dict(poller.poll(max(0, min(seconds, _TICK_SECONDS)) * 1000))


def _check(deadline: float) -> None:
    checkpoint()
    if time.monotonic() >= deadline:
        raise CapabilityError("TIMEOUT", "The sandboxed program did not answer in time.")
