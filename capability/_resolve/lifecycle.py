"""The one lifecycle: find, bind, authorize, prove, run, verify, record; otherwise, a gap."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from capability._ability import Ability
from capability._composition import steps_of
from capability._host import Host
from capability._job import Chosen, Job, candidate_of
from capability._model import limits
from capability._model.binding import Assurance, Binding
from capability._model.errors import CapabilityError, disk_error
from capability._model.gap import Considered
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.ports import Candidate, Classified, Source
from capability._model.resolution import Resolution, Status
from capability._options import Options
from capability._providers.sources import Found, Sources
from capability._resolve import remembered as _memory
from capability._resolve.gaps import describe_gap, keep_gap
from capability._resolve.prepared import bind_prepared, choose_prepared, note_barred
from capability._run.gate import ApprovalRequired, Gate, Refused
from capability._run.recorder import Executor, Run, checked_input
from capability._session.contexts import applied
from capability._store.uses import asking, note_use
from capability._system.turns import Turns


class Engine:
    """Everything behind `Resolver`, the CLI and the MCP server. Safe to use from many threads."""

    def __init__(self, options: Options) -> None:
        self.options = options = applied(options)
        self.host = Host(options.settings)
        self.sources = Sources(self.host, options.providers, options.borrowed)
        self.gate = Gate(self.host, options, self.sources)
        self.executor = Executor(self.host, keep_values=options.keep_values)
        self._proving = Turns()
        if options.locked:
            from capability._model.lock import find_lock, read_lock

            self._lock = read_lock(find_lock(None if options.locked is True else Path(options.locked)))

    def resolve(self, job: Job) -> Resolution:
        """Take a need through the lifecycle. Raises CapabilityError for a mistake in the need or the set-up."""
        try:
            if job.idempotency_key is None:
                return self._resolve(job)
            from capability._run.idempotency import at_most_once

            return at_most_once(self.host, job, self.options.context, lambda: self._resolve(job))
        except CapabilityError as error:
            scrub = self.host.secrets.scrub
            raise type(error)(error.code, scrub(error.message), details=scrub(error.details)) from None
        except OSError as error:
            raise disk_error(error) from None
        finally:
            with suppress(CapabilityError):  # only an error or an interruption leaves trials unrecorded
                self.executor.record_trials(job, proven=False)

    def _resolve(self, job: Job) -> Resolution:
        try:
            try:
                return self._attempt(job, recall=True)
            except CapabilityError as error:
                if error.code != "STALE_BINDING":
                    raise
                job.considered.clear()
                job.rejections.clear()
                job.denials.clear()
                return self._attempt(job, recall=False)
        except ApprovalRequired as request:
            return self.awaiting(job, request)

    def _attempt(self, job: Job, *, recall: bool) -> Resolution:
        self.gate.policy.check_sources(self.sources.names)
        try:
            self.gate.admit_files(job.need)
        except Refused as refusal:
            job.denials.append(str(refusal))
            return self.unmet(replace(job, need=Need(intent=job.need.intent)))
        chosen = self.select(job, recall=recall)
        if not chosen:
            return self.unmet(job)
        resolution = self.carry_out(job, chosen)
        if (resolution.status == "executed" or chosen.assurance == "examples") and self._may_remember(job):
            if chosen.is_new:
                _memory.remember(self.host.store, job.need, chosen)
            if not job.receipt_fields:
                note_use(self.host.store, job.need, chosen)
        return resolution

    def _may_remember(self, job: Job) -> bool:
        """A need that holds a secret is met but not kept, or the secret would reach the store and then a lock."""
        asked = asking(job.need)
        return not self.options.locked and self.host.secrets.scrub(asked) == asked

    def select(self, job: Job, *, recall: bool = True) -> Chosen | None:
        """Find, bind and prove: a prepared tool, else a package. Raises ApprovalRequired before any trial call."""
        need = job.need
        if self.options.locked:
            from capability._resolve.locked import select_locked

            return select_locked(self, job, self._lock)
        if job.id:
            return self.picked(job, job.id)
        if need.symbol or need.call:
            return self.select_package(job, recall=recall)
        if len(steps := steps_of(need.intent, asked=job.chain)) > 1:
            return self._select_chain(job, steps, recall)
        prepared = None if need.packages else choose_prepared(self, job)
        # Reading matter, such as a skill, can't take an input; then it is the answer only if nothing else is.
        if prepared and (prepared.candidate.executable or not need.has_data):
            return prepared
        if not need.packages and not job.rivals:
            note_barred(self, job)
        if job.denials or (not need.examples and any(rival.executable or not need.has_data for rival in job.rivals)):
            return None
        return self.select_package(job, recall=recall) or (None if job.rivals else prepared)

    def select_package(self, job: Job, *, recall: bool = True) -> Chosen | None:
        """A remembered binding, else one newly found among packages."""
        if not self.options.acquire:
            if job.need.packages:
                raise CapabilityError("INVALID_INPUT", "A package is named, but acquiring packages is turned off.")
            return None
        # Callers that bring the same examples at once wait for the first one's proof instead of repeating it.
        with self._proving.take(digest(asking(job.need))) if job.need.examples else nullcontext():
            if recall and (remembered := _memory.recall(self, job)):
                return remembered
            from capability._resolve.acquisition import acquire

            acquired = _memory.review(self, job, acquire(self, job))
            if acquired and acquired.assurance == "examples" and self._may_remember(job):
                _memory.remember(self.host.store, job.need, acquired)
                return acquired
        return acquired and replace(acquired, is_new=True)

    def _select_chain(self, job: Job, steps: list[str], recall: bool) -> Chosen | None:
        """One tool that resembles part of a chain would do half the job, so it counts only if it is proven whole."""
        from capability._resolve.chain import plan_chain

        chosen = (None if job.need.packages else choose_prepared(self, job, verbatim_only=True)) or plan_chain(
            self, job, steps
        )
        if not chosen and job.need.examples and not job.denials:
            chosen = self.select_package(job, recall=recall)
            return chosen if chosen and chosen.assurance == "examples" else None
        return chosen

    def carry_out(self, job: Job, chosen: Chosen) -> Resolution:
        """Authorize, run, verify and record a chosen binding, as far as the job asks."""
        if not (job.runs and chosen.candidate.executable):
            return self._ready(job, chosen)
        try:
            if chosen.steps:
                from capability._run.chain import run_chain

                return self.finished(job, chosen, run_chain(self, job, chosen))
            checked_input(chosen.binding, job.input)  # nobody should be asked to approve a call that can't be made
            return self.finished(job, chosen, self.executor.run(job, chosen, self.gate.authorize(job, chosen.binding)))
        except Refused as refusal:
            job.reject(chosen.candidate, str(refusal), denied=True)
            return self.unmet(job)
        except ApprovalRequired as request:
            return self.awaiting(job, request)

    def search(self, intent: str, limit: int, considered: list[Considered] | None = None) -> list[Candidate]:
        """The best prepared tools and, if acquiring is on, atlas packages. Nothing is bound or run."""
        job = Job(Need(intent=intent), considered=[] if considered is None else considered)
        ranked = self.rank(intent, self.find_prepared(job), limit)
        if self.options.acquire:
            ranked += self.rank(intent, self.find_packages(job), limit)
        return sorted(ranked, key=lambda candidate: -candidate.score)[:limit]

    def find_prepared(self, job: Job, among: list[Source] | None = None) -> Found:
        """The catalogue of every provider, or of some."""
        sources = [] if job.external_only else self.permitted(job, self.sources.providers if among is None else among)
        found = self.sources.ask(sources, lambda source: source.find(job.need), job.considered)
        for source, tools in found:
            if self.sources.lists_all(source):
                self.gate.policy.check_tools(source.id, tools)
        return found

    def find_packages(self, job: Job) -> Found:
        """Every binder's part of the atlas, and its live hits if the owner turned those on."""
        binders = self.permitted(job, self.sources.binders(job.considered))
        notes: list[Considered] = []
        found = self.sources.ask(binders, lambda source: source.find(job.need), notes)
        # A binder with no atlas serves only references that name it, so it was not searched.
        job.considered += [note for note in notes if note.candidates or note.state != "searched"]
        found = [pair for pair in found if pair[0].id == job.prefer] or found
        if not self.options.live_search:
            return found
        known = {candidate.id for _, candidates in found for candidate in candidates}
        sources = [source for source, _ in found]
        live = self.sources.search(sources, job.need.intent, limits.SHORTLIST_PACKAGES, job.considered)
        return found + [(source, [hit for hit in hits if hit.id not in known]) for source, hits in live]

    def rank(self, intent: str, found: Found, limit: int) -> list[Candidate]:
        """The best candidates that aren't hidden."""
        hidden, groups = self.options.hidden(), [candidates for _, candidates in found if candidates]
        ranked = self.host.ranker.candidates(intent, groups, limit + len(hidden)) if groups else []
        return [candidate for candidate in ranked if candidate.id.lower() not in hidden][:limit]

    def lookup(self, job: Job, candidate_id: str) -> tuple[Source, Candidate] | None:
        """A prepared tool by its id. Providers that the id does not name are asked last, since one may be slow."""
        if candidate_id.lower() in self.options.hidden():
            return None
        words = {*candidate_id.lower().split("/"), "native", "skills"}
        providers = self.sources.providers
        likely = [source for source in providers if {source.id.lower().partition("@")[0], source.kind} & words]
        for among in (likely, [source for source in providers if source not in likely]):
            for source, candidates in self.find_prepared(job, among):
                for candidate in candidates:
                    if candidate.id in (candidate_id, candidate_id.lower()):
                        return source, candidate
        return None

    def offer(self, job: Job, candidate: Candidate, binding: Binding) -> None:
        """Keep a binding that the caller may pick later by its id."""
        self.host.store.bindings.keep(binding)
        job.rivals.append(replace(candidate, id=binding.id, call=binding.call, contract=binding.contract))

    def finished(self, job: Job, chosen: Chosen, run: Run) -> Resolution:
        """The resolution of a job whose binding ran."""
        job.notes += run.notes
        if run.error:
            advice = "Read the error, then correct the input or pick another operation."
            return self._bound(job, chosen, "failed", error=run.error, receipt=run.receipt, next=advice)
        return self._bound(job, chosen, "executed", result=run.value, receipt=run.receipt)

    def awaiting(self, job: Job, request: ApprovalRequired) -> Resolution:
        """The resolution of a job that waits for a person."""
        approval = self.gate.request(job, request)
        advice = f"A person must run `cap approvals approve {approval.id}`; then repeat this call unchanged."
        return self.answer(
            job,
            "approval_required",
            approval=approval,
            receipt=self.executor.record_trials(job, proven=False),
            next=advice,
        )

    def unmet(self, job: Job) -> Resolution:
        """The resolution of a job for which nothing was chosen: a choice for the caller, or a gap."""
        receipt = self.executor.record_trials(job, proven=False)
        if job.rivals:
            advice = "Repeat the call with the id of one candidate, or with an example that tells them apart."
            rivals = tuple(job.rivals[: limits.OFFERED_CANDIDATES])
            return self.answer(job, "ambiguous", candidates=rivals, receipt=receipt, next=advice)
        gap = describe_gap(job, self.sources.providers, self.host.secrets)
        keep_gap(self.host.store, gap)
        return self.answer(job, "unresolved", gap=gap, receipt=receipt, next=_gap_advice(job))

    def answer(self, job: Job, status: Status, **fields: Any) -> Resolution:
        """A resolution with what every status carries."""
        notes = self.host.secrets.scrub(
            [*job.notes, *filter(None, [self.host.ranking_note if job.considered else None])]
        )
        considered = tuple(dict.fromkeys(job.considered))
        return Resolution(status=status, intent=job.need.intent, notes=tuple(notes), considered=considered, **fields)

    def close(self) -> None:
        """End every worker, server and connection."""
        self.executor.pool.close()
        self.sources.close()
        self.host.close()

    def permitted(self, job: Job, sources: list[Source]) -> list[Source]:
        """Leave out, and so never start, the sources of which nothing could run."""
        permitted = []
        for source in sources:
            if reason := self.barred(source):
                job.considered.append(
                    Considered(provider=source.id, kind=source.kind, state="unavailable", detail=reason)
                )
            else:
                permitted.append(source)
        return permitted

    def barred(self, source: Source) -> str:
        """Why nothing of a source could run, if that is so."""
        if self.options.read_only and isinstance(source, Classified) and not source.offers_reads:
            return "only reads are allowed, and none of its tools is classified as one"
        return self.gate.policy.decide((), [f"source:{source.id}", f"source:{source.kind}"]).reason

    def picked(self, job: Job, candidate_id: str) -> Chosen | None:
        """The stored binding or prepared tool with an id; None if it is refused. Raises NOT_FOUND."""
        if binding := self.stored_binding(candidate_id):
            return self.restored(job, binding, "named")
        if found := self.lookup(job, candidate_id):
            return bind_prepared(self, job, *found, "named")
        raise self.not_found(job, candidate_id)

    def restored(self, job: Job, binding: Binding, assurance: Assurance) -> Chosen:
        """A binding from the store or a lock, ready to carry out. Raises STALE_BINDING if its tool has changed."""
        if binding.steps:
            from capability._resolve.chain import composite_of

            steps = [self.host.store.bindings.get(digest) for digest in binding.steps]
            if None in steps:
                raise CapabilityError("STALE_BINDING", f"Not every step of {binding.id} has run yet.")
            return composite_of(
                binding.contract.description, [self.restored(job, s, assurance) for s in steps if s], assurance
            )
        source = self.sources.of(binding)
        if source not in self.sources.providers:
            return Chosen(source, candidate_of(binding, source.kind), binding, assurance)
        offered = [c for c in source.find(job.need) if c.id == binding.contract.id]
        if not offered or (current := source.bind(offered[0], job.need)).scope != binding.scope:
            cause = f"{binding.contract.id} {'has changed' if offered else 'is gone'} since it was bound."
            raise CapabilityError("STALE_BINDING", cause)
        return Chosen(source, offered[0], current, assurance)

    def stored_binding(self, candidate_id: str) -> Binding | None:
        """The binding with an id such as `binding_3f2a…`."""
        return self.host.store.bindings.get(candidate_id) if candidate_id.startswith("binding_") else None

    def not_found(self, job: Job, candidate_id: str) -> CapabilityError:
        """The error for an unknown id, naming the sources that might have had it."""
        missing = [f"{entry.provider} is {entry.state}: {entry.detail}" for entry in job.considered if entry.detail]
        remedy = " ".join(["Use an id from `candidates` or from a search.", *missing])
        return CapabilityError("NOT_FOUND", f"There is no candidate {candidate_id!r}.", remedy)

    def _ready(self, job: Job, chosen: Chosen) -> Resolution:
        if not chosen.candidate.executable:
            reading = f"This is for reading, not running: load it with `cap info {chosen.candidate.id}`."
            advice = " ".join([reading, *chosen.candidate.notices])
        else:
            advice = "Nothing was run for a result. Repeat the call with an input, and ask for execution."
        receipt = self.executor.record_trials(job, proven=True)
        return self._bound(job, chosen, "ready", receipt=receipt, next=advice)

    def _bound(self, job: Job, chosen: Chosen, status: Status, **fields: Any) -> Resolution:
        if job.need.examples and chosen.assurance != "examples" and not chosen.binding.plan:
            job.notes.append(
                "The examples were not tried: that happens only on execution, and only where it is harmless."
            )
        job.notes += chosen.binding.notices
        return self.answer(
            job,
            status,
            call=chosen.binding.call,
            assurance=chosen.assurance,
            candidate=chosen.candidate,
            binding=chosen.binding,
            ability=Ability(self, job, chosen) if chosen.candidate.executable else None,
            **fields,
        )


def _gap_advice(job: Job) -> str:
    if denied := next((rejection for rejection in job.rejections if rejection.denied), None):
        return f"{denied.candidate.id} was not run: {denied.reason}. Only the owner can change that."
    if job.denials:
        return f"Nothing was run: {job.denials[0]}. Only the owner can change that."
    if any(entry.provider == "lock" for entry in job.considered):
        return "Nothing in the lock meets this need. Meet it once without the lock, then run `cap lock`."
    if missed := [entry.provider for entry in job.considered if entry.state == "unreachable"]:
        return f"Nothing fits, but {', '.join(missed)} could not be reached; see `considered`, and try again later."
    left_out = ", ".join(entry.provider for entry in job.considered if entry.state == "unavailable")
    caveat = f", though `considered` says why {left_out} could not be used" if left_out else ""
    hint = "Name a package" if job.need.examples else "Add examples, name a package"
    return f"Nothing fits{caveat}. {hint}, connect a provider, or build it with `cap gap` and `cap build-gap`."
