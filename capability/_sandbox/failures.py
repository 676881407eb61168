"""Naming the limit of the sandbox that a call met, where the kernel gave it only an error number or a signal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from capability._model import limits
from capability._model.errors import CapabilityError
from capability._model.text import clip

# How C libraries, Python, Node, Go and SQLite word each refusal.
_SIGNS = {
    "scratch": r"No space left on device|File too large|File size limit exceeded|\bENOSPC\b|\bEFBIG\b|disk is full",
    "files": r"Too many open files|No file descriptors available|\bEMFILE\b",
    "tasks": r"can't start new thread|can't fork|Resource temporarily unavailable|\bEAGAIN\b|thread_create",
    "memory": r"Cannot allocate memory|\bENOMEM\b|bad_alloc",
}
_VERDICT = re.compile(rb"\ncapability: past the limit on (scratch|tasks|memory)\n\Z")  # see launcher/supervise.py


def limit_named(said: str, open_files: int = limits.OPEN_FILES) -> str:
    """A sentence on the limit that a failed program's words point to, or nothing."""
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


def out_of_processor_time(seconds: float) -> CapabilityError:
    """The error for a call that the kernel ended with SIGXCPU."""
    cause = f"The call used up its {seconds:g} seconds of processor time."
    return CapabilityError("TIMEOUT", cause, "Try a smaller input.", {"idle": False})


def _amount(limit: str, open_files: int = limits.OPEN_FILES) -> str:
    return {
        "scratch": f"{limits.SCRATCH_BYTES // limits.MIB} MiB of scratch space",
        "files": f"{open_files} open files",
        "tasks": f"{limits.PROCESSES} threads and processes (threads only, in landlock mode)",
        "memory": f"{limits.MEMORY_BYTES // limits.MIB} MiB of memory",
    }[limit]
