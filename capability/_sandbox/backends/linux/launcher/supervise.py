"""Watch a guest from outside its confinement: end it with its owner, bound its total size, and rule on its requests."""

import ctypes
import errno
import os
import select
import time

from .confine import call, words
from .scratch import Hidden, held_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TICK_SECONDS = 0.1
_HIDDEN_TICKS = 10  # a process that is starting or ending cannot be looked into for a moment
_KILL = 9
_RECEIVE, _RESPOND, _CONTINUE = 0xC0502100, 0xC0182101, 1 << 32
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")  # only with CONFIG_PROC_CHILDREN


class Supervisor:
    """The guest's parent. The guest leads a process group that it cannot leave, or a namespace that ends with it."""

    def __init__(self, guest: int, plan: "dict[str, Any]", scratch: str) -> None:
        self._guest = guest
        self._owner: int = plan["owner"]
        self._bounds: dict[str, int] = plan["bounds"]
        self._signalling: list[int] = plan["signalling"]
        self._in_namespace: bool = plan["own_root"]
        self._scratch = scratch
        self._hidden_ticks = 0

    def run(self, signals: int, listener: int | None) -> int:
        """Return the guest's exit status once nothing of it is left. Any signal to this process ends the guest."""
        poller = select.poll()
        for descriptor in (signals, listener):
            if descriptor is not None:
                poller.register(descriptor, select.POLLIN)
        inspected = time.monotonic()
        # The parent-death signal would follow the thread that started us; the parent's id follows its process.
        while os.getppid() == self._owner:
            ready = dict(poller.poll(_TICK_SECONDS * 1000))
            if signals in ready:
                break
            if listener in ready and (not ready[listener] & select.POLLIN or not self._rule(listener)):
                poller.unregister(listener)
            if time.monotonic() - inspected >= _TICK_SECONDS:
                if limit := self._limit_passed():
                    status = self.end()
                    os.write(2, f"\ncapability: past the limit on {limit}\n".encode())
                    return status
                inspected = time.monotonic()
        return self.end()

    def end(self) -> int:
        """Kill the guest and all that it started, and return its exit status."""
        for target in (-self._guest, self._guest):
            try:
                os.kill(target, _KILL)
            except ProcessLookupError:
                continue
        status = os.waitstatus_to_exitcode(os.waitpid(self._guest, 0)[1])
        try:
            while True:
                os.wait()
        except ChildProcessError:
            return status if status >= 0 else 128 - status

    def _rule(self, listener: int) -> bool:
        """Answer one question from the seccomp filter. Only registers are judged, and the asker cannot change those."""
        question = words(*[0] * 10)
        try:
            call("ioctl", listener, _RECEIVE, question)
            asker, number, target = (ctypes.c_int32(question[field]).value for field in (1, 2, 4))
            signalling = number in self._signalling
            allowed = self._may_signal(asker, target) if signalling else self._may_fork(asker)
            refusal = errno.EPERM if signalling else errno.EAGAIN  # as the kernel refuses a process past a limit
            verdict = _CONTINUE if allowed else ctypes.c_uint32(-refusal).value
            call("ioctl", listener, _RESPOND, words(question[0], 0, verdict))
        except OSError as error:
            return error.errno in (errno.ENOENT, errno.EINTR)  # the asker was interrupted or killed meanwhile
        return True

    def _may_signal(self, asker: int, target: int) -> bool:
        """Signals stay among the guest's processes, and as in a namespace, the first is safe from the others."""
        first = f"/proc/{self._guest}/task"
        if os.path.exists(f"{first}/{target}"):
            return os.path.exists(f"{first}/{asker}")
        try:
            return target > 0 and os.getpgid(target) == self._guest
        except OSError:
            return False

    def _may_fork(self, asker: int) -> bool:
        """In a namespace, up to the bound. Elsewhere only the first process forks, and has one child at a time."""
        if self._in_namespace:
            return sum(map(len, self._tasks().values())) < self._bounds["tasks"]
        if not _LISTS_CHILDREN:
            return asker == self._guest and asker not in _families()
        return asker == self._guest and _read(f"/proc/{asker}/task/{asker}/children") == []

    def _tasks(self) -> dict[int, list[str]]:
        """The threads of each of the guest's processes."""
        tasks: dict[int, list[str]] = {}
        waiting, families = [self._guest], {} if _LISTS_CHILDREN else _families()
        while waiting:
            process = waiting.pop()
            waiting += families.pop(process, ())
            tasks[process] = _names(f"/proc/{process}/task")
            for task in tasks[process]:
                waiting += map(int, _read(f"/proc/{process}/task/{task}/children") or [])
        return tasks

    def _limit_passed(self) -> str | None:
        """Resource limits bound each process; this bounds their sum."""
        pages, tasks = 0, self._tasks()
        for process, threads in tasks.items():
            resident = 0
            for task in threads:  # the first thread may have ended, and then reports no memory
                resident = resident or int((_read(f"/proc/{process}/task/{task}/statm") or [b"0", b"0"])[1])
            pages += resident
        used = {"memory": pages * _PAGE_BYTES, "tasks": sum(map(len, tasks.values())), "scratch": self._on_disk(tasks)}
        return next((name for name, bound in self._bounds.items() if used[name] > bound), None)

    def _on_disk(self, tasks: dict[int, list[str]]) -> int:
        """The bytes of scratch. What stays hidden counts as too much."""
        bound = self._bounds["scratch"]
        try:
            held = held_bytes(self._scratch, tasks, bound) if self._scratch else 0
        except Hidden:
            self._hidden_ticks += 1
            return bound + 1 if self._hidden_ticks > _HIDDEN_TICKS else 0
        self._hidden_ticks = max(self._hidden_ticks - 1, 0)
        return held


def _families() -> dict[int, list[int]]:
    """Each process's children, by asking every process for its parent."""
    children: dict[int, list[int]] = {}
    for process in filter(str.isdigit, _names("/proc")):
        if fields := b" ".join(_read(f"/proc/{process}/stat") or []).rpartition(b")")[2].split():
            children.setdefault(int(fields[1]), []).append(int(process))
    return children


def _read(path: str) -> list[bytes] | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().split()
    except OSError:
        return None


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
