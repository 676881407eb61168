"""Caps on the calls and the run time of one task."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from capability._model.errors import CapabilityError, OutOfTime
from capability._store import Store
from capability._system.watch import within

# A run reports its time so often that this many at once would still notice the end as it comes.
_RUNS_AT_ONCE = 50
_SHORTEST_REPORT_SECONDS, _LONGEST_REPORT_SECONDS = 0.05, 1.0


class Exhausted(CapabilityError):
    """Nothing is left, so the call was not made."""


class Budget:
    """A named task is counted in the store, across processes; an unnamed one lives as long as this object."""

    def __init__(self, *, calls: float | None = None, seconds: float | None = None, task: str | None = None) -> None:
        self._calls = math.inf if calls is None else calls
        self._seconds = math.inf if seconds is None else seconds
        self._task = task
        self._spent = {"calls": 0.0, "seconds": 0.0}
        self._lock = threading.Lock()
        self._by_caller: dict[str, Budget] = {}

    def of(self, caller: str | None) -> "Budget":
        """The same caps, counted for one caller alone."""
        if caller is None or not self.is_limited:
            return self
        task = None if self._task is None else f"{self._task}\n{caller}"  # no caller's name holds a line break
        with self._lock:
            return self._by_caller.setdefault(caller, Budget(calls=self._calls, seconds=self._seconds, task=task))

    @property
    def is_limited(self) -> bool:
        """Whether anything is capped or counted."""
        return self._task is not None or min(self._calls, self._seconds) < math.inf

    @property
    def is_timed(self) -> bool:
        """Whether run time is capped or counted."""
        return self._task is not None or self._seconds < math.inf

    @contextmanager
    def spending(self, store: Store, *, calls: int = 1, is_nested: bool = False) -> Iterator[None]:
        """Count a run, and cut it off when the time is used up. Raises BUDGET_EXCEEDED if nothing is left.

        The time of a nested run is already being charged to the run that made it.
        """
        spent = self._add(store, calls=calls)
        if spent["calls"] + (calls == 0) > self._calls or spent["seconds"] >= self._seconds:
            self._add(store, calls=-calls)
            raise self._exceeded(of_time=spent["seconds"] >= self._seconds)
        if is_nested or not self.is_timed:
            yield
            return
        try:
            with self._metered(store, self._seconds - spent["seconds"]):
                yield
        except OutOfTime:  # while it waited for a worker
            raise self._exceeded(of_time=True) from None

    @contextmanager
    def _metered(self, store: Store, seconds: float) -> Iterator[None]:
        """Charge time as it passes, so that runs elsewhere see it, and so that a killed process has paid."""
        ended, used_up, charged_until = threading.Event(), threading.Event(), time.monotonic()

        def charge() -> float:
            nonlocal charged_until
            now = time.monotonic()
            spent = self._add(store, seconds=now - charged_until)
            charged_until = now
            return self._seconds - spent["seconds"]

        def keep_charging(left: float) -> None:
            while left > 0:
                if ended.wait(min(max(left / _RUNS_AT_ONCE, _SHORTEST_REPORT_SECONDS), _LONGEST_REPORT_SECONDS)):
                    return
                with suppress(CapabilityError):  # the next charge covers this one, and the last reports the fault
                    left = charge()
            used_up.set()

        meter = threading.Thread(target=keep_charging, args=(seconds,), daemon=True)
        meter.start()
        try:
            with within(seconds, used_up):
                yield
        finally:
            ended.set()
            meter.join()
            charge()

    def _exceeded(self, *, of_time: bool) -> CapabilityError:
        limit = f"{self._seconds:g} s of run time" if of_time else f"{self._calls:.0f} calls"
        return Exhausted("BUDGET_EXCEEDED", f"The task has used its {limit}.", "Only its owner can allow more.")

    def _add(self, store: Store, **amounts: float) -> dict[str, float]:
        def added(spent: dict[str, float]) -> dict[str, float]:
            return {name: value + amounts.get(name, 0) for name, value in spent.items()}

        if self._task is None:
            with self._lock:
                self._spent = added(self._spent)
                return self._spent
        with store.transaction():
            spent = added(store.documents.get("budget", self._task) or self._spent)
            store.documents.put("budget", self._task, spent)
            return spent
