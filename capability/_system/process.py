"""Programs on the host. Each leads a process group with no terminal, and is ended with all that it started."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from capability._system.watch import checkpoint

_POLL_SECONDS = 0.1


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


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
