"""The lock that `multiprocessing` builds all its others on, for a call that has threads but only one process."""

import threading

_RECURSIVE = 0


class SemLock:
    """Behaves as `_multiprocessing.SemLock` does."""

    SEM_VALUE_MAX = 2**31 - 1
    handle = name = None

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        self.kind, self.maxvalue = kind, maxvalue
        self._free = threading.BoundedSemaphore(maxvalue)
        self._free._value = value
        self._held = self._holder = 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        """Take it, and say whether that was done in time."""
        again = self.kind == _RECURSIVE and self._is_mine()
        if not (again or self._free.acquire(block, timeout if block else None)):
            return False
        self._held, self._holder = self._held + 1, threading.get_ident()
        return True

    def release(self) -> None:
        """Give it back. Raises ValueError if it was not taken."""
        if self.kind == _RECURSIVE and not self._is_mine():
            raise AssertionError("attempt to release recursive lock not owned by thread")
        self._held -= 1
        if self.kind != _RECURSIVE or not self._held:
            self._free.release()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._holder == threading.get_ident()

    def _get_value(self) -> int:
        return self._free._value

    def _is_zero(self) -> bool:
        return not self._free._value
