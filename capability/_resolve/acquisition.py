"""Searching packages for a need: shortlist, bind, authorize, prove."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from capability._model import limits
from capability._model.binding import Binding
from capability._model.errors import CapabilityError, Unreachable
from capability._model.gap import Considered
from capability._model.need import Need
from capability._model.ports import Candidate, Library, Source
from capability._model.selection import Chosen, Report, Selection, Unmet, rejected, searched
from capability._proof.findings import Verdict
from capability._proof.search import Search
from capability._proof.shortlist import WEIGHED, mentioned, shortlist
from capability._resolve import prepared
from capability._resolve.catalogue import Catalogue
from capability._run.gate import ApprovalRequired, Denied, Refused
from capability._run.trials import Trials
from capability._system.watch import report

HEAVY_BYTES = 15_000_000

_WORTH_READING_BYTES = 100_000  # effect evidence takes seconds in a large package; `cap pypi-mine` shows it
_AS_WELL = 0.15  # in score
_LATE = f"The search ran out of time after {limits.SEARCH_SECONDS} s of trials, so it may have missed a call that fits."
_FATAL = ("NO_SANDBOX", "DISK_FULL", "STORE_ERROR", "BUDGET_EXCEEDED", "INVALID_CONFIG")


def acquire(catalogue: Catalogue, need: Need, trials: Trials, min_score: float = 0) -> Selection:
    """The proven or clearly best operation, or the near ties. Nothing is fetched if no package has `min_score`."""
    acquisition = _Acquisition(catalogue, need, trials)
    try:
        selection = acquisition.choose(min_score)
    except ApprovalRequired as required:
        selection = required.waiting
    return selection.after(acquisition.learned)


def selection_of(catalogue: Catalogue, verdict: Verdict) -> Selection:
    """A search's verdict as a selection."""
    if winner := verdict.winner:
        source, binding = catalogue.sources.of(winner.binding), winner.binding
        small = (binding.artifacts[0].size or 0) <= _WORTH_READING_BYTES
        if small and winner.operation and winner.operation.file and isinstance(source, Library):
            binding = binding.replace(evidence=(*binding.evidence, *source.evidence(binding, winner.operation)))
        return Chosen(source, winner.candidate, binding, winner.assurance)
    if verdict.rivals:
        offered = catalogue.offer((rival.candidate, rival.binding) for rival in verdict.rivals)
        return offered.after(Report(notes=(verdict.note,) if verdict.note else ()))
    return Unmet()


def _size(binding: Binding) -> int:
    return sum(artifact.size or 0 for artifact in binding.artifacts)


class _Acquisition:
    def __init__(self, catalogue: Catalogue, need: Need, trials: Trials) -> None:
        self._catalogue, self._need, self._trials = catalogue, need, trials
        self._search = Search(catalogue.host, need)
        self._bindings: dict[str, Binding] = {}
        self._deferred: set[str] = set()
        self._unusable: set[str] = set()
        self._errors: list[CapabilityError] = []
        self.learned = Report()

    def choose(self, min_score: float) -> Selection:
        need = self._need
        packages = self._named() if need.packages else self._shortlisted(min_score)
        waiting, is_first_round = list(packages), True
        while waiting:
            candidate = waiting.pop(0)
            source = self._catalogue.sources.named(candidate.source)
            try:
                if self._search.wants_trials and (place := self._lighter_first(candidate, waiting)):
                    waiting.insert(place, candidate)
                elif isinstance(source, Library):
                    self._examine(source, candidate, waiting)
                else:
                    whole = prepared.bind(need, self._trials, source, candidate, "named" if need.packages else "ranked")
                    if not isinstance(whole, Unmet):
                        return whole
                    self.learned += whole.report
                    self._unusable.add(candidate.id)
            except Refused as refusal:
                self._unusable.add(candidate.id)
                self.learned += rejected(candidate, refusal.reason, denied=True)
                if isinstance(refusal, Denied):
                    return Unmet(refusal.reason)
            except CapabilityError as error:
                self._skip(source, candidate, error)
            if self._search.is_settled:
                break
            if self._search.is_late:
                self.learned += Report(notes=(_LATE,), ran_out_of_time=True)
                for untried in waiting if is_first_round else ():
                    self.learned += rejected(untried, "the time for the search ran out before its turn")
                break
            if is_first_round and not waiting:
                waiting, is_first_round = self._search.worth_another_turn(), False
        if self._errors and len(self._errors) == len(packages) and (need.packages or need.call or need.symbol):
            raise self._errors[0]
        selection = selection_of(self._catalogue, self._search.verdict()).after(self._search.report)
        if isinstance(selection, Chosen):
            return selection
        usable = [candidate for candidate in packages if candidate.id not in self._unusable]
        return selection.after(Report(leads=self._search.leads(usable)))

    def _named(self) -> list[Candidate]:
        packages: list[Candidate] = []
        for reference in self._need.packages:
            source = self._catalogue.sources.named(reference.partition(":")[0])
            packages += source.find(self._need.replace(packages=(reference,)))
            self.learned += searched(source.id, source.kind, 1)
        return packages

    def _shortlisted(self, min_score: float) -> list[Candidate]:
        catalogue, need = self._catalogue, self._need
        listing = catalogue.packages(need)
        ranked = catalogue.rank(need.intent, listing, WEIGHED)
        self.learned += listing.report
        if min_score and all(candidate.score < min_score for candidate in ranked):
            return []
        foreign = {
            source.id
            for source, _ in listing.found
            if not (isinstance(source, Library) and source.language(None) == "python")
        }
        if spoken := [one for one in mentioned(need, listing.candidates) if one.id not in catalogue.options.hidden()]:
            ranked = [*spoken, *(candidate for candidate in ranked if all(candidate.id != one.id for one in spoken))]
        packages, reason = shortlist(catalogue.host.ranker, need, ranked, foreign)
        for candidate in ranked[:3] if reason else ():
            self.learned += rejected(candidate, str(reason))
        return packages

    def _lighter_first(self, candidate: Candidate, waiting: Sequence[Candidate]) -> int:
        """How many packages that match about as well go before this one, because it is slow to fetch and import."""
        if self._need.packages or candidate.id in self._deferred:
            return 0
        if _size(self._bind(candidate)) < HEAVY_BYTES:
            return 0
        self._deferred.add(candidate.id)
        return sum(other.score > candidate.score - _AS_WELL and other.id not in self._deferred for other in waiting)

    def _examine(self, source: Source, candidate: Candidate, later: Sequence[Candidate]) -> None:
        binding, trials = self._bind(candidate), self._trials
        runs = trials.terms.execute and self._search.wants_trials
        assert isinstance(source, Library)
        trials.admission.admit(binding)
        if not self._search.wants_trials and _size(binding) >= HEAVY_BYTES:
            return  # it would only be read for a lead
        if self._need.symbol or self._need.call:
            self._search.check(source.language(binding), source.operations(binding), runs=runs)
        with trials.open(source, binding, partial(self._admitted, later)) if runs else nullcontext() as runner:
            report(f"Examining {binding.locator}")
            self._search.examine(candidate, binding, source, runner)

    def _bind(self, candidate: Candidate) -> Binding:
        if candidate.id not in self._bindings:
            report(f"Locking {candidate.id}")
            binding = self._catalogue.sources.named(candidate.source).bind(candidate, self._need)
            notices = tuple(dict.fromkeys((*candidate.notices, *binding.notices)))
            self._bindings[candidate.id] = binding.replace(notices=notices)
        return self._bindings[candidate.id]

    def _admitted(self, candidates: Sequence[Candidate]) -> Iterator[Binding]:
        for candidate in candidates:
            try:
                self._trials.admission.admit(binding := self._bind(candidate))
            except CapabilityError:
                continue  # its reason is noted when its turn comes
            yield binding

    def _skip(self, source: Source, candidate: Candidate, error: CapabilityError) -> None:
        if error.code in _FATAL:
            raise error
        self._errors.append(error)
        self._unusable.add(candidate.id)
        self.learned += rejected(candidate, error.message) + Report(notes=(f"Skipped {candidate.id}: {error.message}",))
        if isinstance(error, Unreachable):
            lost = Considered(provider=source.id, kind=source.kind, state="unreachable", detail=error.message)
            considered = (
                lost if (c.provider, c.kind) == (source.id, source.kind) else c for c in self.learned.considered
            )
            self.learned = replace(self.learned, considered=tuple(considered))
