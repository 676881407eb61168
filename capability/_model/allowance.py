"""How much time, memory and scratch space one sandboxed call gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import ByteSize, TypeAdapter

from capability._model import limits


@dataclass(frozen=True)
class Allowance:
    """By default, what every call gets."""

    seconds: float = field(default_factory=lambda: limits.CALL_SECONDS)
    memory_bytes: int = field(default_factory=lambda: limits.MEMORY_BYTES)
    scratch_bytes: int = field(default_factory=lambda: limits.SCRATCH_BYTES)

    @classmethod
    def asking(cls, seconds: float | None, memory_bytes: int | None) -> Self:
        """The usual, apart from what is asked for. More memory brings as much scratch space."""
        usual = cls()
        memory = memory_bytes or usual.memory_bytes
        return cls(seconds or usual.seconds, memory, memory if memory > usual.memory_bytes else usual.scratch_bytes)

    def for_files(self, size: int) -> Self:
        """With room to write twice as much as large files bring. It grows in steps, so that workers stay warm."""
        if size <= limits.FILE_BYTES:
            return self
        wanted = min(2 * size, limits.STREAMED_BYTES) // limits.SCRATCH_BYTES + 1
        return replace(self, scratch_bytes=max(self.scratch_bytes, wanted * limits.SCRATCH_BYTES))

    def excess(self, seconds: float, memory_bytes: int) -> str | None:
        """In what it asks for more than these."""
        if self.seconds > seconds:
            return f"it asks for {self.seconds:g} seconds, and the limit is {seconds:g}"
        if self.memory_bytes > memory_bytes:
            asked, most = self.memory_bytes // limits.MIB, memory_bytes // limits.MIB
            return f"it asks for {asked} MiB of memory, and the limit is {most} MiB"
        return None


_in_force: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def in_force(allowance: Allowance) -> Iterator[None]:
    """Give the block's sandboxed calls an allowance."""
    token = _in_force.set(allowance)
    try:
        yield
    finally:
        _in_force.reset(token)


def current_allowance() -> Allowance:
    """The allowance of a call that starts now."""
    return _in_force.get() or Allowance()


def size_in_bytes(text: Any) -> int:
    """A size as people write it, such as `2GiB` or `512 MB`. Raises ValueError."""
    return int(TypeAdapter(ByteSize).validate_python(text))
