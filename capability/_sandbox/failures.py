"""Why a sandboxed call failed, where the kernel gave only an error number or a signal."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from capability._model import limits
from capability._model.allowance import current_allowance
from capability._model.errors import CapabilityError
from capability._model.text import clip
from capability._sandbox.process import Process

# How C libraries, Python, Node, Go and SQLite word each refusal.
_SIGNS = {
    "scratch": r"No space left on device|File too large|File size limit exceeded|\bENOSPC\b|\bEFBIG\b|disk is full",
    "files": r"Too many open files|No file descriptors available|\bEMFILE\b",
    "tasks": r"can't start new thread|can't fork|Resource temporarily unavailable|\bEAGAIN\b|thread_create",
    "memory": r"Cannot allocate memory|\bENOMEM\b|bad_alloc",
}
_LACKS = {
    r"landlock mode cannot start processes": "Use threads, or a machine that has Docker or user namespaces.",
    r"No module named 'pkg_resources'": "A script gets it by having `setuptools<81` among its dependencies.",
}
_EXHAUSTED = re.compile(rb"out of memory|Fatal .*(OOM|invalid size)|bad_alloc|node::OOM")
_VERDICT = re.compile(rb"\ncapability: past the limit on (scratch|tasks|memory)\n\Z")  # see launcher/supervise.py


def limit_named(said: str, open_files: int = limits.OPEN_FILES) -> str:
    """A sentence on the limit that a failed program's words point to, or nothing."""
    if lack := next((remedy for sign, remedy in _LACKS.items() if re.search(sign, said)), None):
        return lack
    met = next((name for name, sign in _SIGNS.items() if re.search(sign, said, re.IGNORECASE)), None)
    return f"The sandbox's limit is {_amount(met, open_files)}." if met else ""


@contextmanager
def naming_limits() -> Iterator[None]:
    """Add its limit to a failure that one caused."""
    try:
        yield
    except CapabilityError as error:
        if error.code not in ("EXECUTION_FAILED", "IMPORT_FAILED", "CRASHED"):
            raise
        if not (limit := limit_named(error.message)) or limit in error.message:
            raise
        cause = clip(error.message.rstrip("."), limits.ERROR_CHARS - len(limit) - 2)
        raise CapabilityError(error.code, f"{cause}.", limit, error.details) from None


def outgrown(errors: bytes | bytearray = b"") -> CapabilityError:
    """The error for a call that was killed for its size: its memory, unless the supervisor says otherwise."""
    met = verdict[1].decode() if (verdict := _VERDICT.search(errors)) else "memory"
    cause = f"The call outgrew its sandbox, whose limit is {_amount(met)}."
    return CapabilityError("OUT_OF_MEMORY", cause, "Try a smaller input.")


def timed_out(what: str, seconds: float, **details: bool) -> CapabilityError:
    """The error for a program that was stopped."""
    cause = f"{what} was stopped after {seconds:g} seconds without an answer."
    return CapabilityError("TIMEOUT", cause, "Try a smaller input.", details or None)


def death(status: int, cpu_seconds: float, process: Process | None = None) -> CapabilityError:
    """Why a guest ended before it answered. After signal N, a `process` has the status 128 + N, and a fork has -N."""
    number, errors = (status - 128, process.errors) if process else (-status, bytearray())
    if number == signal.SIGXCPU:
        cause = f"The call used up its {cpu_seconds:g} seconds of processor time."
        return CapabilityError("TIMEOUT", cause, "Try a smaller input.", {"idle": False})
    if _EXHAUSTED.search(errors) or (number == signal.SIGKILL and not (process and process.killed)):
        return outgrown(errors)
    how = f"exited with status {status}"
    if number in signal.valid_signals():
        how = f"was ended by a signal ({signal.strsignal(number)})"
    cause = f"The call's process {how} before it answered. {limit_named(errors.decode(errors='replace'))}"
    return CapabilityError("CRASHED", cause.strip(), process.last_words() if process else "")


def _amount(limit: str, open_files: int = limits.OPEN_FILES) -> str:
    return {
        "scratch": f"{current_allowance().scratch_bytes // limits.MIB} MiB of scratch space",
        "files": f"{open_files} open files",
        "tasks": f"{limits.PROCESSES} threads and processes (threads only, in landlock mode)",
        "memory": f"{current_allowance().memory_bytes // limits.MIB} MiB of memory",
    }[limit]
