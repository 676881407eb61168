"""Errors that reach people: a stable code, the cause, and what to try."""

import errno
from typing import Any

SIGN_IN_REQUIRED = "SIGN_IN_REQUIRED"


class CapabilityError(Exception):
    """Something that the caller can act on. `code` is stable; the text is not."""

    def __init__(self, code: str, cause: str, remedy: str = "", details: dict[str, Any] | None = None) -> None:
        super().__init__(code, cause, remedy, details)
        self.code = code
        self.message = f"{cause} {remedy}".strip()
        self.details = details or {}

    def __str__(self) -> str:
        return self.message

    def retold(self, message: str, details: dict[str, Any]) -> "CapabilityError":
        """This error with other words, such as the same ones without a secret."""
        self.message, self.details, self.args = message, details, (self.code, message, "", details)
        return self

    def document(self) -> dict[str, Any]:
        """The error as JSON data."""
        return {"code": self.code, "message": self.message, **({"details": self.details} if self.details else {})}


class Unreachable(CapabilityError):
    """A source could not be asked, so it must not be reported as searched."""


class Cancelled(BaseException):
    """The caller gave up. Like KeyboardInterrupt, it passes through handlers for ordinary failures."""


class OutOfTime(Cancelled):
    """The task's budget of run time ended during a call."""


def uncertain(error: CapabilityError) -> CapabilityError:
    """The error of a call that may change things, when nothing tells whether it did. `cause` keeps the first code."""
    advice = "The call may have taken effect, so it was not repeated. Check before you send it again."
    return CapabilityError("UNCERTAIN", error.message, advice, {**error.details, "cause": error.code})


def disk_error(error: OSError) -> CapabilityError:
    """Say what an operating-system error means for the person who meets it."""
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return CapabilityError("DISK_FULL", f"The disk is full{where}.", "Free some space, or run `cap cache prune`.")
    return CapabilityError("FILE_ERROR", f"{error.strerror or error}{where}.", "Check the path and its permissions.")
