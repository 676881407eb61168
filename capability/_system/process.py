"""Programs on the host. Each leads a process group with no terminal, and is ended with all that it started."""

import errno
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Protocol

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.text import Secrets
from capability._system.watch import checkpoint

_POLL_SECONDS = 0.1
_STDERR_BYTES = 64 * limits.KIB
_GRACE_SECONDS = 1.0
# Its input closes however this process ends, even by SIGKILL, and it then ends the group.
_REAPER = 'read _; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0"'


def run_tool(
    argv: Sequence[str], seconds: float, *, input: bytes = b"", check: Callable[[], None] = lambda: None, **options: Any
) -> subprocess.CompletedProcess[Any]:
    """Run a program to its end, with Popen's `options`. Raises TimeoutExpired, Cancelled, or OSError if it can't start.

    Output is captured unless the options say where it goes. `check` is called meanwhile, and stops it by raising.
    """
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as given:  # after a timeout, `communicate` would not send the rest of its input
        given.write(input)
        given.seek(0)
        process = subprocess.Popen(argv, stdin=given, start_new_session=True, **options)
    with process:
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=_POLL_SECONDS)
                    return subprocess.CompletedProcess(argv, process.returncode, output, errors)
                checkpoint()
                check()
            raise subprocess.TimeoutExpired(argv, seconds)
        except BaseException:
            _signal_group(process.pid, signal.SIGKILL)
            process.wait()
            raise


class Running(Protocol):
    """A program with piped input and output, wherever it runs. `Program` describes the methods."""

    @property
    def stdin(self) -> IO[bytes]: ...

    @property
    def stdout(self) -> IO[bytes]: ...

    def status(self, wait_seconds: float = 0) -> int | None: ...

    def fate(self) -> str | None: ...

    def last_words(self, secrets: Secrets) -> str: ...

    def end(self, *, wait_first: bool = False) -> None: ...


class Program:
    """A running process group with piped input and output. The group ends when its leader does."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], directory: Path) -> None:
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        try:
            self._process = subprocess.Popen(
                argv, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=directory, start_new_session=True
            )
        except OSError as error:
            remedy = "Check the interpreter on its first line." if error.errno in (errno.ENOENT, errno.ENOEXEC) else ""
            cause = f"{argv[0]} could not be started: {error.strerror}."
            raise CapabilityError("EXECUTION_FAILED", cause, remedy) from None
        except UnicodeEncodeError as error:
            cause = f"An argument or variable of {argv[0]} has a character that {error.encoding} can't write."
            raise CapabilityError("INVALID_INPUT", cause, "Use a UTF-8 locale, such as LC_ALL=C.UTF-8.") from None
        assert self._process.stdin and self._process.stdout
        self.stdin, self.stdout = self._process.stdin, self._process.stdout
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", _REAPER, str(self._process.pid)],
            stdin=pipe,
            stdout=nowhere,
            stderr=nowhere,
            env={"PATH": os.defpath},
            cwd="/",
            start_new_session=True,
        )
        self._owner = os.getpid()
        self._stderr = b""
        self._ended = threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._attend, daemon=True).start()

    def status(self, wait_seconds: float = 0) -> int | None:
        """The exit status, negative for a signal; None if it is still running after the wait."""
        return self._process.returncode if self._ended.wait(wait_seconds) else None

    def fate(self) -> str | None:
        """How it ended, as the end of a sentence; None if it has not."""
        status = self.status(_GRACE_SECONDS)
        if status is None:
            return None
        return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"

    def last_words(self, secrets: Secrets) -> str:
        """The end of its standard error. Secrets go first, since a cut could leave half of one."""
        text: str = secrets.scrub(self._stderr.decode(errors="replace"))
        return text.strip()[-limits.ERROR_CHARS // 2 :]

    def end(self, *, wait_first: bool = False) -> None:
        """End the group, by force if need be. `wait_first` lets a program whose input was closed leave by itself."""
        if os.getpid() != self._owner:  # a forked child must not end its parent's programs
            return
        self._ended.wait(_GRACE_SECONDS if wait_first else 0)
        for number in (signal.SIGTERM, signal.SIGKILL):
            if not self._ended.is_set():
                _signal_group(self._process.pid, number)
                self._ended.wait(_GRACE_SECONDS)

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while chunk := stream.read(_STDERR_BYTES):
                self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]

    def _attend(self) -> None:
        self._process.wait()
        # A helper that held the pipes open would make the dead program look busy.
        _signal_group(self._process.pid, signal.SIGKILL)
        self._reaper.kill()
        self._reaper.communicate()
        self._listener.join(_GRACE_SECONDS / 4)
        self._ended.set()


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
