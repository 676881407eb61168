"""Feeding inputs to a place, and handing results back in order once their receipts are on disk."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from capability._job import Chosen, Job
from capability._model import json_values, limits
from capability._model.errors import CapabilityError
from capability._model.receipt import Consent
from capability._model.resolution import Resolution
from capability._run.batch_places import Here, Pending, Place
from capability._run.calls import Call
from capability._run.gate import ApprovalRequired, Refused, is_harmless
from capability._run.recorder import Run, checked_input
from capability._system.watch import checkpoint, report

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine

LULL = object()  # among the inputs: no more are ready, so hand back what is under way before waiting

_CHUNKS_AHEAD = 16  # for each lane
_RECEIPTS_PER_SYNC = 16
_REPORT_SECONDS = 1.0


@dataclass(frozen=True, slots=True)
class _Item:
    job: Job
    consent: Consent | None = None
    fault: CapabilityError | None = None  # why it can't be run


@dataclass(frozen=True, slots=True)
class _Chunk:
    items: list[_Item]
    calls: Pending
    size: int


class Batch:
    """One run over some inputs. An input that is a CapabilityError stands for an item that could not be read."""

    def __init__(self, engine: "Engine", chosen: Chosen, job_for: Callable[[Any], Job]) -> None:
        self._engine, self._chosen, self._job_for = engine, chosen, job_for
        self._blank = job_for(None)
        # A call with effects or a budget starts only when the last result has been taken.
        self._at_once_allowed = is_harmless(chosen.binding) and not chosen.steps and not self._blank.budget.is_limited

    def run(
        self, inputs: Iterable[Any], *, workers: int | None, share_process: bool, cluster: str | None
    ) -> Generator[Resolution]:
        """Yield a resolution for each input. Raises CapabilityError when no further item could run."""
        items = (input if input is LULL else self._item(input) for input in inputs)
        place = self._place(workers, share_process, cluster)
        count = failed = 0
        reported = time.monotonic()
        with closing(self._at_once(items, place) if place else self._in_turn(items)) as resolutions:
            for resolution in resolutions:
                count, failed = count + 1, failed + (resolution.status != "executed")
                if time.monotonic() - reported > _REPORT_SECONDS:
                    report(f"{count:,} items done, {failed:,} failed")
                    reported = time.monotonic()
                yield resolution

    def _place(self, workers: int | None, share_process: bool, cluster: str | None) -> Place | None:
        engine, chosen, free = self._engine, self._chosen, self._at_once_allowed
        if workers is not None and workers < 1:
            raise CapabilityError("INVALID_INPUT", f"workers is {workers}.", "Give 1 or more.")
        if not cluster:
            return Here(engine.executor.pool, chosen, workers, share_process) if free else None
        if not free or chosen.source in engine.sources.providers:
            raise CapabilityError("INVALID_INPUT", "Only one sandboxed package, with no budget, runs on a cluster.")
        from capability._run.cluster import Cluster
        from capability._sandbox.region import current_region

        return Cluster(cluster, chosen.binding, share_process, current_region(engine.host.settings.environ))

    def _item(self, input: Any) -> _Item:
        checkpoint()
        job = self._blank.again()
        try:
            if isinstance(input, CapabilityError):
                raise input
            job = self._job_for(input)
            if not self._at_once_allowed:  # then it is checked and authorized when its turn comes
                return _Item(job)
            checked_input(self._chosen.binding, job.input)
            return _Item(job, self._engine.gate.authorize(job, self._chosen.binding))
        except CapabilityError as fault:
            return _Item(job, fault=fault)
        except Refused as refusal:
            return _Item(job, fault=CapabilityError("PERMISSION_DENIED", f"It may not run: {refusal}."))
        except ApprovalRequired as request:
            raise self._unapproved(self._engine.awaiting(job, request)) from None

    def _in_turn(self, items: Iterator[Any]) -> Generator[Resolution]:
        engine, chosen = self._engine, self._chosen
        for item in (item for item in items if item is not LULL):
            try:
                if item.fault:
                    raise item.fault
                resolution = engine.carry_out(item.job, chosen)
            except CapabilityError as fault:
                if fault is not item.fault and fault.code != "INVALID_INPUT":
                    raise
                [resolution] = self._recorded([(item, Call.unmade(fault))])
            if resolution.approval:
                raise self._unapproved(resolution)
            if resolution.gap:
                denial = CapabilityError("PERMISSION_DENIED", resolution.next or "")
                [resolution] = self._recorded([(item, Call.unmade(denial))])
            yield resolution

    def _at_once(self, items: Iterator[Any], place: Place) -> Generator[Resolution]:
        flight: deque[_Chunk] = deque()
        _ = self._engine.host.store.receipts.key  # runs that could not be signed must not start
        try:
            try:
                for chunk in _chunks(items, place.chunk):
                    if chunk:
                        inputs = [item.job.input for item in chunk if not item.fault]
                        flight.append(_Chunk(chunk, place.submit(inputs), len(json_values.dumps(inputs))))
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

    def _landed(self, flight: deque[_Chunk]) -> list[Resolution]:
        """Wait for the oldest chunks, and record them with one sync."""
        pairs: list[tuple[_Item, Call]] = []
        while flight and (len(pairs) < _RECEIPTS_PER_SYNC or flight[0].calls.done()):
            try:
                pairs += _paired(flight[0])
            except BaseException:
                self._recorded(pairs)
                raise
            flight.popleft()
        return self._recorded(pairs)

    def _recorded(self, pairs: list[tuple[_Item, Call]]) -> list[Resolution]:
        engine, chosen = self._engine, self._chosen
        drafts: list[Run] = [
            engine.executor.verify(item.job, chosen.binding, item.consent, call, assurance=chosen.assurance)
            for item, call in pairs
        ]
        runs = engine.executor.record(chosen.binding, drafts)
        return [engine.finished(item.job, chosen, run) for (item, _), run in zip(pairs, runs, strict=True)]

    def _unapproved(self, waiting: Resolution) -> CapabilityError:
        assert waiting.approval
        remedy = f"Approve the need up front, or run `cap approvals approve {waiting.approval.id} --standing`."
        details = {"approval": waiting.approval.document()}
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


def _paired(chunk: _Chunk) -> list[tuple[_Item, Call]]:
    calls = iter(chunk.calls.result())
    return [(item, Call.unmade(item.fault) if item.fault else next(calls)) for item in chunk.items]
