"""Meeting a need with a package: shortlist, bind, authorize, prove."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from capability._job import Chosen, Job
from capability._model.binding import Binding
from capability._model.errors import CapabilityError, Unreachable
from capability._model.gap import Considered
from capability._model.ports import Candidate, Library, Operation, Polyglot, Source
from capability._proof import Search, mentioned, shortlist
from capability._resolve.prepared import bind_prepared
from capability._run.gate import Denied, Refused
from capability._system.watch import report

if TYPE_CHECKING:
    from capability._resolve.lifecycle import Engine

_WEIGHED = 40
_WORTH_READING_BYTES = 100_000  # effect evidence takes seconds in a large package; `cap pypi-mine` shows it
_HEAVY_BYTES = 15_000_000
_AS_WELL = 0.15  # in score
_FATAL = ("NO_SANDBOX", "DISK_FULL", "STORE_ERROR", "BUDGET_EXCEEDED", "INVALID_CONFIG")


@runtime_checkable
class _Evidenced(Protocol):
    def evidence(self, binding: Binding, operation: Operation, /) -> Sequence[str]:
        """Signs in its source of what an operation reaches for."""


def acquire(engine: "Engine", job: Job) -> Chosen | None:
    """The proven or clearly best operation in the shortlisted packages. Near ties are left in `job.rivals`."""
    return _Acquisition(engine, job).choose()


class _Acquisition:
    def __init__(self, engine: "Engine", job: Job) -> None:
        self._engine = engine
        self._job = job
        self._search = Search(engine.host, job.need)
        self._bindings: dict[str, Binding] = {}
        self._deferred: set[str] = set()
        self._errors: list[CapabilityError] = []

    def choose(self) -> Chosen | None:
        engine, job = self._engine, self._job
        packages = self._named() if job.need.packages else self._shortlisted()
        waiting = list(packages)
        while waiting:
            candidate = waiting.pop(0)
            if not self._search.wants(candidate):
                continue
            source = engine.sources.named(candidate.source)
            try:
                if place := self._lighter_first(candidate, waiting):
                    waiting.insert(place, candidate)
                elif isinstance(source, Library | Polyglot):
                    self._examine(source, candidate, waiting)
                elif chosen := bind_prepared(
                    engine, job, source, candidate, "named" if job.need.packages else "ranked"
                ):
                    return chosen
            except Refused as refusal:
                job.reject(candidate, str(refusal), denied=True)
                if isinstance(refusal, Denied):
                    return None
            except CapabilityError as error:
                self._skip(source, candidate, error)
            if self._search.is_settled(waiting):
                break
            if self._search.is_late:
                for untried in waiting:
                    job.reject(untried, "the time for the search ran out before its turn")
                break
        if (
            self._errors
            and len(self._errors) == len(packages)
            and (job.need.packages or job.need.call or job.need.symbol)
        ):
            raise self._errors[0]
        return self._verdict()

    def _named(self) -> list[Candidate]:
        need = self._job.need
        packages: list[Candidate] = []
        for reference in need.packages:
            source = self._engine.sources.named(reference.partition(":")[0])
            packages += source.find(need.replace(packages=(reference,)))
            self._job.considered.append(
                Considered(provider=source.id, kind=source.kind, state="searched", candidates=1)
            )
        return packages

    def _shortlisted(self) -> list[Candidate]:
        engine, job = self._engine, self._job
        found = engine.find_packages(job)
        ranked = engine.rank(job.need.intent, found, _WEIGHED)
        foreign = {source.id for source, _ in found if getattr(source, "language", None) != "python"}
        known = (candidate for _, candidates in found for candidate in candidates)
        if spoken := [one for one in mentioned(job.need, known) if one.id not in engine.options.hidden()]:
            ranked = [*spoken, *(candidate for candidate in ranked if all(candidate.id != one.id for one in spoken))]
        packages, reason = shortlist(engine.host.ranker, job.need, ranked, foreign)
        for candidate in ranked[:3] if reason else ():
            job.reject(candidate, str(reason))
        return packages

    def _lighter_first(self, candidate: Candidate, waiting: Sequence[Candidate]) -> int:
        """How many packages that match about as well go before this one, because it is slow to fetch and import."""
        if self._job.need.packages or candidate.id in self._deferred:
            return 0
        if sum(artifact.size or 0 for artifact in self._bind(candidate).artifacts) < _HEAVY_BYTES:
            return 0
        self._deferred.add(candidate.id)
        return sum(other.score > candidate.score - _AS_WELL and other.id not in self._deferred for other in waiting)

    def _examine(self, source: Source, candidate: Candidate, later: Sequence[Candidate]) -> None:
        engine, job = self._engine, self._job
        binding = self._bind(candidate)
        library = source.library(binding) if isinstance(source, Polyglot) else source
        assert isinstance(library, Library)
        engine.gate.admit(job, binding)
        if job.need.symbol or job.need.call:
            self._search.check(library, library.operations(binding), runs=job.execute)
        consent = engine.gate.authorize(job, binding, partial(self._admitted, later)) if job.execute else None
        report(f"Examining {binding.locator}")
        with engine.executor.trying(job, source, binding, consent) if consent else nullcontext() as runner:
            self._search.examine(candidate, binding, library, runner)

    def _bind(self, candidate: Candidate) -> Binding:
        if candidate.id not in self._bindings:
            report(f"Locking {candidate.id}")
            binding = self._engine.sources.named(candidate.source).bind(candidate, self._job.need)
            notices = tuple(dict.fromkeys((*candidate.notices, *binding.notices)))
            self._bindings[candidate.id] = binding.replace(notices=notices)
        return self._bindings[candidate.id]

    def _admitted(self, candidates: Sequence[Candidate]) -> Iterator[Binding]:
        for candidate in candidates:
            try:
                self._engine.gate.admit(self._job, binding := self._bind(candidate))
            except (Refused, CapabilityError):
                continue  # its reason is noted when its turn comes
            yield binding

    def _skip(self, source: Source, candidate: Candidate, error: CapabilityError) -> None:
        if error.code in _FATAL:
            raise error
        job = self._job
        self._errors.append(error)
        job.reject(candidate, error.message)
        job.notes.append(f"Skipped {candidate.id}: {error.message}")
        if isinstance(error, Unreachable):
            lost = Considered(provider=source.id, kind=source.kind, state="unreachable", detail=error.message)
            job.considered[:] = [
                lost if (c.provider, c.kind) == (source.id, source.kind) else c for c in job.considered
            ]

    def _verdict(self) -> Chosen | None:
        engine, job, verdict = self._engine, self._job, self._search.verdict()
        for candidate, reason in verdict.rejected:
            job.reject(candidate, reason)
        if winner := verdict.winner:
            source, binding = engine.sources.of(winner.binding), winner.binding
            small = (binding.artifacts[0].size or 0) <= _WORTH_READING_BYTES
            if small and isinstance(source, _Evidenced) and winner.operation and winner.operation.file:
                binding = binding.replace(evidence=(*binding.evidence, *source.evidence(binding, winner.operation)))
            return Chosen(source, winner.candidate, binding, winner.assurance)
        for rival in verdict.rivals:
            engine.offer(job, rival.candidate, rival.binding)
        return None
