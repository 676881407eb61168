"""A confined program behind two pipes of this process, for those who read and write at the same time."""

import os
import select
import threading
from contextlib import suppress

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._sandbox.process import CHUNK_BYTES, Process

_AHEAD_BYTES = limits.MIB


class Piped(Process):
    """A thread talks to the program. Use this as any `Process`, or else use `stdin` and `stdout` alone."""

    def __init__(self, inner: Process) -> None:
        super().__init__()
        self._inner = inner
        (self._from_user, writing), (reading, self._to_user) = os.pipe(), os.pipe()
        self._bell, self._button = os.pipe()
        for descriptor in (writing, self._to_user, self._button):
            os.set_blocking(descriptor, False)
        self.stdin, self.stdout = os.fdopen(writing, "wb", 0), os.fdopen(reading, "rb", 0)
        self._queued, self._queueing = bytearray(), threading.Lock()
        self._input_open, self._ending_input, self._carrying = True, False, True
        self._thread = threading.Thread(target=self._run, name="sandbox streams", daemon=True)
        self._thread.start()

    def close_input(self) -> None:
        with self._channel:
            self.stdin.close()

    def _pass_input(self, data: bytes) -> None:
        """Hand on the user's bytes, which are none at their end."""
        self._enqueue(data)
        self._ending_input = not data

    def _pass_errors(self, data: bytes) -> None:
        self.errors += data
        del self.errors[: -self.error_bytes]

    def _finish(self) -> None:
        """The program has ended."""

    def _enqueue(self, data: bytes) -> None:
        with self._queueing, suppress(BlockingIOError):
            if self._carrying:
                self._queued += data
                os.write(self._button, b".")

    def _backlog(self) -> int:
        return len(self._queued)

    def _run(self) -> None:
        try:
            self._carry()
        except (CapabilityError, OSError):
            self._inner.kill()
        finally:
            with self._queueing:
                self._carrying = False
            self._finish()
            for descriptor in (self._from_user, self._to_user, self._bell, self._button):
                os.close(descriptor)

    def _carry(self) -> None:
        output, is_running = bytearray(), True
        while (is_running or output) and not self.killed:
            with self._queueing:
                sending = bytes(self._queued[:CHUNK_BYTES])
            wanted = {self._bell: select.POLLIN} | ({self._to_user: select.POLLOUT} if output else {})
            if self._input_open and len(self._queued) < _AHEAD_BYTES:
                wanted[self._from_user] = select.POLLIN
            trade = self._inner.trade(sending, wanted, listening=len(output) < _AHEAD_BYTES)
            with self._queueing:
                del self._queued[: trade.sent]
            output += trade.output
            is_running = trade.is_running
            self._pass_errors(trade.errors)
            if self._bell in trade.ready:
                os.read(self._bell, CHUNK_BYTES)
            if self._from_user in trade.ready:
                self._input_open = bool(data := os.read(self._from_user, CHUNK_BYTES))
                self._pass_input(data)
            if self._ending_input and not self._queued:
                self._ending_input = False
                self._inner.close_input()
            if output:
                with suppress(BlockingIOError):
                    del output[: os.write(self._to_user, output)]

    def _sources(self) -> list[int]:
        return [self.stdout.fileno()]

    def _sink(self) -> int:
        return self.stdin.fileno()

    def _receive(self, descriptor: int) -> None:
        self._output += (data := os.read(descriptor, CHUNK_BYTES))
        self._ended = not data

    def _send(self, data: memoryview) -> int:
        return self.stdin.write(data) or 0

    def _status(self, seconds: float) -> int | None:
        return self._inner.status(seconds)

    def _destroy(self) -> None:
        self._enqueue(b"")
        self._inner.kill()
        self._thread.join()
        self.stdin.close()
        self.stdout.close()
