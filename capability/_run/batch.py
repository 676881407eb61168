"""One binding on many inputs: handing results back in order, once their receipts are on disk."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from capability._model import json_values, limits
from capability._model.approval import Approval
from capability._model.effects import is_harmless
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.selection import Chosen
from capability._run.batch_places import Here, Pending, Place
from capability._run.calls import Call, Invocation, Run, checked_input
from capability._run.gate import Admission, ApprovalRequired, Gate, Permit
from capability._run.pool import Pool
from capability._run.recorder import Recorder
from capability._run.terms import Terms
from capability._system.watch import checkpoint, report

LULL = object()  # among the inputs: no more are ready, so hand back what is under way before waiting

_CHUNKS_AHEAD = 16  # for each lane
_RECEIPTS_PER_SYNC = 16
_POLL_SECONDS = 0.1
_REPORT_SECONDS = 1.0
_OF_ONE_ITEM = ("INVALID_INPUT", "PERMISSION_DENIED", "TOO_DEEP")


@dataclass(frozen=True, slots=True)
class _Item:
    need: Need
    permit: Permit | None = None
    fault: CapabilityError | None = None  # why it can't be run
    input: Any = None  # as it is sent


@dataclass(frozen=True, slots=True)
class _Chunk:
    items: list[_Item]
    calls: Pending
    size: int


def items_of(inputs: Iterable[Any], need_for: Callable[[Any], Need]) -> Iterator[Any]:
    """A need for each input, or the error that it gives. An input that is an error, or a lull, stays that."""
    for input in inputs:
        checkpoint()
        try:
            yield input if input is LULL or isinstance(input, CapabilityError) else need_for(input)
        except CapabilityError as fault:
            yield fault


class Batch:
    """One run over some items, each of which is a Need, the CapabilityError of one that could not be read, or LULL."""

    def __init__(
        self,
        chosen: Chosen,
        intent: str,
        terms: Terms,
        gate: Gate,
        pool: Pool,
        recorder: Recorder,
        run_one: Callable[[Need], Run | Approval],
    ) -> None:
        self._chosen, self._terms, self._unread = chosen, terms, Need(intent=intent, has_input=True)
        self._gate, self._pool, self._recorder, self._run_one = gate, pool, recorder, run_one

    def run(
        self, items: Iterable[Any], *, workers: int | None, share_process: bool, cluster: str | None
    ) -> Generator[Run]:
        """Yield a run for each item. Raises CapabilityError when no further item could run."""
        place = self._place(workers, share_process, cluster)
        count = failed = 0
        reported = time.monotonic()
        with closing(self._at_once(items, place) if place else self._in_turn(items)) as runs:
            for run in runs:
                count, failed = count + 1, failed + bool(run.error)
                if time.monotonic() - reported > _REPORT_SECONDS:
                    report(f"{count:,} items done, {failed:,} failed")
                    reported = time.monotonic()
                yield run

    def _place(self, workers: int | None, share_process: bool, cluster: str | None) -> Place | None:
        chosen = self._chosen
        # A call with effects or a budget starts only when the last result has been taken.
        free = is_harmless(chosen.binding) and not chosen.steps and not self._terms.budget.is_limited
        if workers is not None and workers < 1:
            raise CapabilityError("INVALID_INPUT", f"workers is {workers}.", "Give 1 or more.")
        if not cluster:
            return Here(self._pool, chosen, workers, share_process) if free else None
        if not free:
            raise CapabilityError("INVALID_INPUT", "Only one sandboxed package, with no budget, runs on a cluster.")
        from capability._run.cluster import Cluster
        from capability._sandbox.region import current_region

        return Cluster(cluster, chosen.binding, share_process, current_region(self._gate.host.settings.environ))

    def _in_turn(self, items: Iterable[Any]) -> Generator[Run]:
        for item in (item for item in items if item is not LULL):
            if isinstance(item, CapabilityError):
                yield from self._recorded([(_Item(self._unread), Call.unmade(item))])
                continue
            try:
                ending = self._run_one(item)
            except CapabilityError as fault:
                if fault.code not in _OF_ONE_ITEM:
                    raise
                [ending] = self._recorded([(_Item(item), Call.unmade(fault))])
            if isinstance(ending, Approval):
                raise _unapproved(ending)
            yield ending

    def _admitted(self, item: Need | CapabilityError) -> _Item:
        if isinstance(item, CapabilityError):
            return _Item(self._unread, fault=item)
        admission = Admission(self._gate, item, self._terms)
        try:
            input = checked_input(self._chosen.binding, item.input)
            return _Item(item, admission.authorize(self._chosen.binding), input=input)
        except CapabilityError as fault:
            return _Item(item, fault=fault)
        except ApprovalRequired as required:
            raise _unapproved(admission.request(required.waiting)) from None

    def _at_once(self, items: Iterable[Any], place: Place) -> Generator[Run]:
        flight: deque[_Chunk] = deque()
        self._gate.host.store.receipts.prepare()
        try:
            try:
                for chunk in _chunks((item if item is LULL else self._admitted(item) for item in items), place.chunk):
                    if chunk:
                        calls = [(item.permit, item.input) for item in chunk if item.permit]
                        size = len(json_values.dumps([input for _, input in calls]))
                        flight.append(_Chunk(chunk, place.submit(calls), size))
                    while flight and (not chunk or _is_full(flight, place)):
                        yield from self._landed(flight)
            except Exception:  # the inputs gave out, but those before were run
                while flight:
                    yield from self._landed(flight)
                raise
        finally:
            if unwanted := [one for one in flight if not one.calls.cancel()]:
                place.abandon()
            for started in unwanted:  # they ran all the same
                with suppress(BaseException):
                    self._recorded(_paired(started))
            place.close()

    def _landed(self, flight: deque[_Chunk]) -> list[Run]:
        """Wait for the oldest chunks, and record them with one sync."""
        pairs: list[tuple[_Item, Call]] = []
        while flight and (len(pairs) < _RECEIPTS_PER_SYNC or flight[0].calls.done()):
            try:
                _await(flight[0].calls)
                pairs += _paired(flight[0])
            except BaseException:
                self._recorded(pairs)
                raise
            flight.popleft()
        return self._recorded(pairs)

    def _recorded(self, pairs: list[tuple[_Item, Call]]) -> list[Run]:
        verify, chosen = self._recorder.verify, self._chosen
        drafts = [
            verify(Invocation(chosen, one.need), one.permit.consent if one.permit else None, call)
            for one, call in pairs
        ]
        return self._recorder.record(chosen.binding, drafts)


def _unapproved(approval: Approval) -> CapabilityError:
    remedy = f"Approve the need up front, or run `cap approvals approve {approval.id} --standing`."
    details = {"approval": approval.document()}
    return CapabilityError("APPROVAL_REQUIRED", "A batch needs approval for any arguments.", remedy, details)


def _chunks(items: Iterator[Any], size: int) -> Iterator[list[_Item]]:
    """Lists of up to `size` items, and an empty list at each lull and at the end."""
    chunk: list[_Item] = []
    try:
        for item in items:
            if item is not LULL:
                chunk.append(item)
            if chunk and (item is LULL or len(chunk) == size):
                yield chunk
                chunk = []
            if item is LULL:
                yield []
    except Exception:
        yield chunk
        raise
    yield from ([chunk, []] if chunk else [[]])


def _is_full(flight: deque[_Chunk], place: Place) -> bool:
    ahead = place.lanes * (_CHUNKS_AHEAD if place.chunk == 1 else 3)
    return len(flight) >= ahead or sum(chunk.size for chunk in flight) > limits.INPUT_BYTES


def _await(calls: Pending) -> None:
    while isinstance(calls, Future) and not calls.done():
        checkpoint()
        with suppress(TimeoutError):
            calls.exception(_POLL_SECONDS)


def _paired(chunk: _Chunk) -> list[tuple[_Item, Call]]:
    calls = iter(chunk.calls.result())
    return [(item, Call.unmade(item.fault) if item.fault else next(calls)) for item in chunk.items]
