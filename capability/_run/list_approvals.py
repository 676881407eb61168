"""One approval for a list of calls to one tool. It covers the inputs that it showed, each as often as it showed it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from capability._model.approval import Approval, Subject
from capability._model.binding import Binding
from capability._model.hashing import digest
from capability._model.need import Need
from capability._run import requests
from capability._run.gate import Gate
from capability._run.trials import Trials

_ALREADY_SENT = "An earlier attempt at this run sent other inputs to this tool. These may repeat what those did."
_CHANGED = (
    "These are not the inputs that were approved for this run. A script that takes the time or an id from anywhere "
    "but now() and new_id() asks again each time."
)


class Unapproved(Exception):
    """A list of calls waits for a person, or they declined it."""

    def __init__(self, request: Approval) -> None:
        self.request = request


class ListApprovals:
    """The approvals of one run's lists. They belong to the run's need, so no other need can spend them."""

    def __init__(self, gate: Gate, trials: Trials) -> None:
        self._host, self._origin, self._trials = gate.host, trials.admission.origin, trials
        self._left: dict[tuple[str, Subject], Counter[str]] = {}
        self._grants: dict[str, Approval] = {}
        self._needed_again: list[tuple[Subject, list[Any]]] = []
        for grant in trials.admission.grants:  # one request may have covered both the script and its next list
            self._hold(grant)

    def obtain(self, binding: Binding, calls: Sequence[Need], notices: Sequence[str], sent: list[Any]) -> Approval:
        """The approval that covers all these calls, now spent on them. Raises Unapproved.

        `sent` are earlier writes that these may repeat, which the person must have been shown.
        """
        hashes = tuple(requests.input_hash(binding, call) for call in calls)
        widest = next((call for call in calls if call.reads_files), calls[0])
        subject = requests.subject(binding, widest, [*notices, *[_ALREADY_SENT] * bool(sent)])
        subject = subject.replace(input_hash=digest(sorted(hashes)), input_hashes=hashes)
        ask = self._trials.terms.ask
        if not (grant := self._spend(subject)):
            request = self._request(subject, calls, sent)
            if ask and not self._trials.terms.budget.is_timed:  # or the person's time would be charged to the task
                request = ask(request)
            if not (grant := self._spend(subject)):
                raise Unapproved(request)
        if binding.script:  # if it stops half way, the repeated run must start it again
            self._needed_again.append((subject, [call.input for call in calls]))
        return grant

    def close(self, binding: Binding, calls: Sequence[Need]) -> None:
        """Close the requests for calls that run on the caller's consent, so that none can send them a second time."""
        if not (requests_left := [*self._about("pending"), *self._about("approved")]):
            return
        hashes = {requests.input_hash(binding, call) for call in calls}
        for request in requests_left:
            if not request.standing and not hashes.isdisjoint(request.subjects[-1].input_hashes or ()):
                self._host.store.approvals.save(request.replace(state="used", by=request.by or "caller"))

    def _hold(self, grant: Approval) -> None:
        self._grants[grant.id] = grant
        for subject in grant.subjects:
            if subject.input_hashes:
                self._left.setdefault((grant.id, subject), Counter()).update(subject.input_hashes)

    def _spend(self, wanted: Subject) -> Approval | None:
        count, store = Counter(wanted.input_hashes), self._host.store

        def covers(shown: Subject, left: Counter[str]) -> bool:
            warned = {*wanted.effects, *wanted.notices} <= {*shown.effects, *shown.notices}
            return shown.scope == wanted.scope and warned and count <= left

        if not any(covers(shown, left) for (_, shown), left in self._left.items()):
            with store.transaction():
                for grant in (one for one in self._about("approved") if one.id not in self._grants):
                    if any(covers(shown, Counter(shown.input_hashes)) for shown in grant.subjects):
                        self._hold(grant if grant.standing else store.approvals.save(grant.replace(state="used")))
                        break
        for (grant_id, shown), left in self._left.items():
            if covers(shown, left):
                left -= count
                return self._grants[grant_id]
        return None

    def _request(self, subject: Subject, calls: Sequence[Need], sent: list[Any]) -> Approval:
        """A repeated run starts from the top, so the request also covers the approvals that started it."""
        need, admission = self._trials.need, self._trials.admission
        if self._was_approved_otherwise(subject):
            subject = subject.replace(notices=(*subject.notices, _CHANGED))
        spent = admission.spent_subjects()
        subjects = (*spent, *(one for one, _ in self._needed_again), subject)
        shown: dict[str, Any] = {
            "within": [{"runs": one.locator, "inputs": given} for one, given in self._needed_again],
            "alreadySent": sent,
            "inputs": [call.input for call in calls],
        }
        shown = {key: value for key, value in shown.items() if value}
        arguments = requests.arguments(need if spent else Need(intent=need.intent, files=calls[0].files), shown)
        with self._host.store.transaction():
            for waiting in self._about("pending"):
                if waiting.subjects == subjects and self._origin.made(waiting):
                    return waiting
            return self._host.store.approvals.save(requests.new(self._host, self._origin, need, subjects, arguments))

    def _was_approved_otherwise(self, wanted: Subject) -> bool:
        unused = [shown for (_, shown), left in self._left.items() if left]
        unused += [shown for grant in self._about("approved") if not grant.standing for shown in grant.subjects]
        return any(shown.scope == wanted.scope and shown.input_hashes for shown in unused)

    def _about(self, state: str) -> list[Approval]:
        arguments_hash = self._trials.need.arguments_hash
        found = self._host.store.approvals.about(state, arguments_hash)
        is_own = self._origin.may_spend if state == "approved" else self._origin.owns
        return [one for one in found if is_own(one) and one.arguments_hash == arguments_hash]
