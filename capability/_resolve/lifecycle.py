"""The one lifecycle: find, bind, authorize, prove, run, verify, record; otherwise, a gap."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from capability._model import json_values
from capability._model.errors import CapabilityError, disk_error
from capability._model.lock import Entry
from capability._model.need import ABSENT, Need
from capability._model.resolution import Ability, Resolution
from capability._model.selection import Ambiguous, Chosen, Report, Selection, Unmet, Waiting, denied
from capability._resolve import remembered, selecting
from capability._resolve.answers import Answers
from capability._resolve.catalogue import Catalogue
from capability._resolve.intake import with_input
from capability._resolve.references import Reach
from capability._run.calls import Invocation, Run
from capability._run.gate import ApprovalRequired, Refused
from capability._run.guarded_files import protected_files
from capability._run.runtime import Runtime
from capability._run.terms import Terms
from capability._run.trials import Trials
from capability._store.gaps import note_met
from capability._system import traces
from capability._system.awaiting import each_off_loop, off_loop
from capability._system.watch import watching

T = TypeVar("T")


class Lifecycle:
    """Takes needs to their resolutions. Safe to use from many threads."""

    def __init__(self, catalogue: Catalogue, runtime: Runtime, lock: Sequence[Entry] | None) -> None:
        self._catalogue, self._runtime, self._lock = catalogue, runtime, lock
        self._answers = Answers(catalogue.host, catalogue.sources)

    def reach(self, caller: str | None) -> Reach:
        """What the references of a need that a caller makes now can lead to."""
        options = self._catalogue.options
        return Reach(options.folders, protected_files(options), self._runtime.results, caller)

    def resolve(self, need: Need, terms: Terms, **record: Any) -> Resolution:
        """Resolve a need; `record` is an Invocation's purpose and metadata. Raises CapabilityError for a mistake."""

        def work(trials: Trials) -> Resolution:
            if trials.key.earlier:
                return self._answers.repeated(need, trials.key.earlier)
            try:
                return self._attempt(trials, record, recall=True)
            except CapabilityError as error:
                if error.code != "STALE_BINDING":
                    raise
                return self._attempt(trials, record, recall=False)  # what was remembered or listed has changed

        resolution = self.attend(need, terms, work)
        return resolution if record else self._noted(need, resolution)

    def resolve_each(self, need: Need, terms: Terms) -> Resolution:
        """Resolve a need whose input is a list of inputs for one tool. The first of them chooses the tool."""
        first = need.replace(input=need.input[0])

        def choose(trials: Trials) -> Chosen | Resolution:
            selection = self.select(trials)
            if not isinstance(selection, Chosen):
                return self._unchosen(trials, selection)
            if not (terms.execute and selection.candidate.executable):
                return self._answers.ready(trials, selection, self.ability(first, terms, selection))
            return selection

        def work(chosen: Chosen, trials: Trials) -> Resolution:
            if trials.key.earlier:
                return self._answers.repeated(need, trials.key.earlier)
            return self._answers.finished(need, chosen, self._runtime.run_each(chosen, trials), None)

        chosen = self.attend(first, replace(terms, idempotency_key=None), choose)
        resolution = self.attend(need, terms, partial(work, chosen)) if isinstance(chosen, Chosen) else chosen
        return self._noted(need, resolution)

    def _noted(self, need: Need, resolution: Resolution) -> Resolution:
        """Tell the list of gaps of a need that a prepared tool met. For other calls, it goes by what is remembered."""
        host, binding = self._catalogue.host, resolution.binding
        is_found = resolution.status == "ready" and not (need.id or need.examples)
        is_prepared = binding and (not binding.plan or binding.is_provided_script)
        if binding and is_prepared and (resolution.status == "executed" or is_found):
            with suppress(CapabilityError):  # a store that can't be written must not cost the result
                note_met(host.store, host.secrets.scrub(need.intent), binding)
        return resolution

    def _attempt(self, trials: Trials, record: dict[str, Any], *, recall: bool) -> Resolution:
        selection = self.select(trials, recall=recall)  # find, bind, authorize and prove
        if not isinstance(selection, Chosen):
            return self._unchosen(trials, selection)
        resolution = self._carry_out(selection, trials, record)  # authorize, run, verify and record
        if resolution.status == "executed" or selection.assurance == "examples":
            remembered.keep(self._catalogue, trials.need, selection, for_locks=not record, caller=trials.terms.caller)
        return resolution

    def _unchosen(self, trials: Trials, selection: Ambiguous | Waiting | Unmet) -> Resolution:
        if isinstance(selection, Unmet) and trials.terms.execute:
            barred = next((one for one in selection.report.rejections if one.denied), None)
            if reason := selection.denial or (barred and barred.reason):
                meant = barred.candidate.id if barred else "none"
                self._runtime.refuse(trials.need, trials.terms, trials.admission.refused, reason, meant)
        return self._answers.unchosen(trials, selection)

    def _carry_out(self, chosen: Chosen, trials: Trials, record: dict[str, Any]) -> Resolution:
        need, ability = trials.need, self.ability(trials.need, trials.terms, chosen)
        call = need if chosen.input is ABSENT else need.replace(input=chosen.input, has_input=True)
        if not (trials.terms.runs(call) and chosen.candidate.executable):
            return self._answers.ready(trials, chosen, ability)
        try:
            run = self._runtime.run(Invocation(chosen, call, **record), trials)
        except Refused as refusal:
            return self._answers.unchosen(trials, denied(chosen.candidate, refusal.reason).after(chosen.report))
        except ApprovalRequired as required:
            return self._answers.unchosen(trials, required.waiting.after(chosen.report))
        return self._answers.finished(need, chosen, run, ability)

    def select(self, trials: Trials, *, recall: bool = True) -> Selection:
        """Choose what serves a need, and run nothing but trials."""
        return selecting.select(self._catalogue, trials, self._lock, recall=recall)

    def attend(self, need: Need, terms: Terms, work: Callable[[Trials], T]) -> T | Resolution:
        """Do work for a need in the runtime. If it has to wait for a person, give the resolution that says so."""
        try:
            with traces.span("need") as span, self._runtime.trials(need, terms) as trials:
                try:
                    return span.resolved(work(trials))
                except ApprovalRequired as required:
                    return span.resolved(self._answers.unchosen(trials, required.waiting))
        except CapabilityError as error:
            scrub = self._catalogue.host.secrets.scrub
            raise error.retold(scrub(error.message), scrub(error.details)) from None
        except OSError as error:
            raise disk_error(error) from None

    def finished(self, need: Need, chosen: Chosen, run: Run) -> Resolution:
        """The resolution of a call that was made under `attend`."""
        return self._answers.finished(need, chosen, run, None)

    def ability(self, need: Need, terms: Terms, chosen: Chosen) -> Ability:
        """A choice as a callable, on the same approval and budget."""
        blank = Need(intent=need.intent, effects=need.effects, script=need.script, has_input=True)
        same = Terms(
            execute=True, approved=terms.approved, budget=terms.budget, caller=terms.caller, labels=terms.labels
        )
        bound = blank, same, replace(chosen, input=ABSENT, report=Report())
        run, run_many = partial(self._call_again, *bound), partial(self._call_each, *bound)
        return Ability(chosen.binding, run, run_many, off_loop, each_off_loop)

    def _call_again(self, blank: Need, terms: Terms, chosen: Chosen, input: Any) -> Resolution:
        with traces.span("need") as span, self._runtime.trials(self._filled(blank, terms, input), terms) as trials:
            return span.resolved(self._carry_out(chosen, trials, {}))

    def _call_each(
        self,
        blank: Need,
        terms: Terms,
        chosen: Chosen,
        inputs: Iterable[Any],
        progress: Callable[[str], None] | None,
        **how: Any,
    ) -> Generator[Resolution]:
        from capability._run.batch import items_of

        if how["cluster"] and chosen.source in self._catalogue.sources.providers:
            raise CapabilityError("INVALID_INPUT", "Only one sandboxed package, with no budget, runs on a cluster.")
        ability, needs = self.ability(blank, terms, chosen), items_of(inputs, partial(self._filled, blank, terms))
        with closing(self._runtime.run_many(chosen, blank.intent, needs, terms, **how)) as runs:
            while True:
                with watching(progress):  # around each step, so that it doesn't cover the caller's own code
                    run = next(runs, None)
                if run is None:
                    return
                yield self._answers.finished(blank, chosen, run, ability)

    def _filled(self, blank: Need, terms: Terms, input: Any) -> Need:
        own = json_values.copied(input)  # a batch's generator may fill one object again and again
        return with_input(blank, own, self.reach(terms.caller))
