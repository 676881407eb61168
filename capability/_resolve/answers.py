"""Resolutions: what the caller is told of a selection or a run, and what to do next."""

from typing import Any

from capability._host import Host
from capability._model import limits
from capability._model.approval import Approval
from capability._model.gap import Gap
from capability._model.need import Need
from capability._model.receipt import Failure
from capability._model.resolution import Ability, Resolution, Status
from capability._model.selection import Ambiguous, Chosen, Report, Unmet, Waiting
from capability._providers.sources import Sources
from capability._resolve.gaps import describe_gap
from capability._run.broker import Stopped
from capability._run.calls import Run
from capability._run.trials import Trials
from capability._store.gaps import keep_gap

_UNTRIED = "The examples were not tried: that happens only on execution, and only where it is harmless."
_CORRECT = "Read the error, then correct the script or what it was given."
_NEAREST_ONLY = "These tools are only the nearest: it may be that none of them does what was asked."
_CHECK = "Check whether it took effect; to run it again, use a new idempotency key."


class Answers:
    """Each method ends one need."""

    def __init__(self, host: Host, sources: Sources) -> None:
        self._host, self._sources = host, sources

    def finished(self, need: Need, chosen: Chosen, run: Run, ability: Ability | None) -> Resolution:
        """The binding ran."""
        told: dict[str, Any] = {"receipt": run.receipt, "ability": ability, "content": run.content}
        if isinstance(run, Stopped) and (request := run.request):
            advice = _approval_advice(request)
            return self._bound(need, chosen, "approval_required", run.notes, approval=request, next=advice, **told)
        if run.error:
            advice = "Read the error, then correct the input or pick another operation."
            advice = _CORRECT if chosen.binding.is_own_script else advice
            if run.error.code == "UNCERTAIN":
                advice = "Check whether the call took effect. Do not repeat it before you know."
            if isinstance(run, Stopped):
                advice = "Ask a person to settle the calls that the error names; then repeat this call unchanged."
            return self._bound(need, chosen, "failed", run.notes, next=advice, **_failure(run.error), **told)
        told |= {"result": run.value, "stdout": run.stdout, "files": run.files}
        return self._bound(need, chosen, "executed", run.notes, **told)

    def ready(self, trials: Trials, chosen: Chosen, ability: Ability) -> Resolution:
        """A binding was chosen, and not asked to run."""
        candidate, receipt = chosen.candidate, trials.record(proven=True)
        if candidate.executable:
            advice = "Nothing was run for a result. Repeat the call with an input, and ask for execution."
            return self._bound(trials.need, chosen, "ready", (), receipt=receipt, next=advice, ability=ability)
        reading = f"This is for reading, not running: load it with `cap info {candidate.id}`."
        return self._bound(
            trials.need, chosen, "ready", (), receipt=receipt, next=" ".join([reading, *candidate.notices])
        )

    def unchosen(self, trials: Trials, selection: Ambiguous | Waiting | Unmet) -> Resolution:
        """Nothing can run yet: the caller must pick, a person must approve, or there is a gap."""
        need, report, receipt = trials.need, selection.report, trials.record(proven=False)
        leads = tuple({lead.package: lead for lead in report.leads}.values())[: limits.SHORTLIST_PACKAGES]
        if isinstance(selection, Ambiguous):
            advice = "Repeat the call with the id of one candidate, or with an example that tells them apart."
            advice += " If none is right, write a script from `leads`." * bool(leads)
            rivals = selection.rivals[: limits.OFFERED_CANDIDATES]
            told: dict[str, Any] = {"candidates": rivals, "leads": leads, "receipt": receipt, "next": advice}
            if selection.is_weak:  # probably none is right, so the need counts as unmet too
                told["gap"], report = self._gap(need, report), report + Report(notes=(_NEAREST_ONLY,))
            return self._answer(need, "ambiguous", report, **told)
        if isinstance(selection, Waiting):
            approval = trials.admission.request(selection)
            advice = _approval_advice(approval)
            return self._answer(need, "approval_required", report, approval=approval, receipt=receipt, next=advice)
        if error := selection.error:
            scrub = self._host.secrets.scrub
            error = error.replace(message=scrub(error.message), details=scrub(error.details))
            return self._answer(need, "failed", report, receipt=receipt, next=_CORRECT, **_failure(error))
        gap, advice = self._gap(need, report), _gap_advice(need, selection)
        return self._answer(need, "unresolved", report, gap=gap, leads=leads, receipt=receipt, next=advice)

    def repeated(self, need: Need, earlier: Run | Failure) -> Resolution:
        """The need's idempotency key was used before."""
        if isinstance(earlier, Failure):
            return Resolution(status="failed", intent=need.intent, error=earlier, next=_CHECK)
        ran = earlier.receipt.binding
        return Resolution(
            status="failed" if earlier.error else "executed",
            intent=need.intent,
            result=earlier.value,
            files=earlier.files,
            content=earlier.content,
            **(_failure(earlier.error) if earlier.error else {}),
            next=_CHECK if earlier.error else None,
            call=ran.call if ran else None,
            assurance=earlier.receipt.assurance,
            binding=self._host.store.bindings.get(ran.digest) if ran else None,
            receipt=earlier.receipt,
            notes=("This key was used before, so nothing ran: this is the earlier outcome.", *earlier.notes),
        )

    def _gap(self, need: Need, report: Report) -> Gap:
        gap = describe_gap(need, report, self._sources.providers, self._host.secrets)
        keep_gap(self._host.store, gap)
        return gap

    def _bound(self, need: Need, chosen: Chosen, status: Status, notes: tuple[str, ...], **fields: Any) -> Resolution:
        binding = chosen.binding
        untried = bool(need.examples) and chosen.assurance != "examples" and not binding.plan
        report = chosen.report + Report(notes=(*notes, *[_UNTRIED] * untried, *binding.notices))
        fields |= {"call": binding.call, "assurance": chosen.assurance, "candidate": chosen.candidate}
        return self._answer(need, status, report, binding=binding, **fields)

    def _answer(self, need: Need, status: Status, report: Report, **fields: Any) -> Resolution:
        notes = [*need.notes, *report.notes, *filter(None, [self._host.ranking_note if report.considered else None])]
        fields |= {"considered": tuple(dict.fromkeys(report.considered)), "report": report}
        return Resolution(status=status, intent=need.intent, notes=tuple(self._host.secrets.scrub(notes)), **fields)


def _approval_advice(request: Approval) -> str:
    if request.state != "pending":
        return "The person declined, so those calls were not made. Do not repeat the need unless they ask you to."
    return f"A person must run `cap approvals approve {request.id}`; then repeat this call unchanged."


def _failure(error: Failure) -> dict[str, Any]:
    """A resolution's `error`, with what a script had printed beside it rather than in it."""
    details = dict(error.details or {})
    printed = details.pop("printed", None)
    return {"error": error.replace(details=details or None), "stdout": printed}


def _gap_advice(need: Need, unmet: Unmet) -> str:
    considered = unmet.report.considered
    if denied := next((rejection for rejection in unmet.report.rejections if rejection.denied), None):
        return f"{denied.candidate.id} was not run: {denied.reason}. Only the owner can change that."
    if unmet.denial:
        return f"Nothing was run: {unmet.denial}. Only the owner can change that."
    if any(entry.provider == "lock" for entry in considered):
        return "Nothing in the lock meets this need. Meet it once without the lock, then run `cap lock`."
    script = " Write a script from `leads`, and repeat the call with it." * bool(unmet.report.leads)
    if unmet.report.ran_out_of_time:
        return f"The search ran out of time, so something may fit.{script} Naming one package gives it all the time."
    if asks := [entry.detail for entry in considered if entry.detail and "`cap login " in entry.detail]:
        return f"Nothing else fits. {' '.join(asks)} Then repeat the call.{script}"
    if missed := [entry.provider for entry in considered if entry.state == "unreachable"]:
        again = "see `considered`, and try again later"
        return f"Nothing fits, but {', '.join(missed)} could not be reached; {again}.{script}"
    left_out = ", ".join(entry.provider for entry in considered if entry.state == "unavailable")
    caveat = f", though `considered` says why {left_out} could not be used" if left_out else ""
    hint = ("Or " if script else "Write a script, ") + "add examples, " * (not need.examples) + "name a package"
    return f"Nothing fits{caveat}.{script} {hint}, connect a provider, or build it with `cap gap` and `cap build-gap`."
