"""Authorization: the owner's rules first, then a person's approval where they ask for one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Any

from capability._host import Host
from capability._model import soundness
from capability._model.approval import Approval, Subject
from capability._model.binding import OPAQUE, Binding
from capability._model.effects import effects_of, is_harmless
from capability._model.errors import CapabilityError
from capability._model.need import Need
from capability._model.policy import Decision, Policy, access_of, covers, labels, package_label, strictest
from capability._model.receipt import Consent
from capability._model.selection import Waiting
from capability._options import Options
from capability._providers.sources import Sources
from capability._run import requests, script_grants
from capability._run.guarded_files import FileGuard
from capability._run.terms import Terms

_SEAL = object()


class Refused(CapabilityError):
    """This may not run, whoever approves. Nothing was opened."""

    def __init__(self, what: str, reason: str) -> None:
        super().__init__("PERMISSION_DENIED", f"{what} may not run: {reason}.")
        self.reason = reason


class Denied(Refused):
    """A person refused this call, so nothing else is sought in its place."""


class AboveCeiling(Refused):
    """The caller ruled out one of this binding's effects. Another binding may do without it."""


class ApprovalRequired(Exception):
    """Nothing more can run until a person decides."""

    def __init__(self, waiting: Waiting) -> None:
        self.waiting = waiting


@dataclass(frozen=True)
class Permit:
    """Leave to open the bytes of one scope. Only the gate makes one, and no runner opens without it."""

    scope: str
    consent: Consent
    seal: InitVar[object]

    def __post_init__(self, seal: object) -> None:
        if seal is not _SEAL:
            raise TypeError("Only the gate makes a permit.")


def _is_closed(binding: Binding) -> bool:
    """Whether it can do nothing outside its sandbox but call tools, each of which passes the gate by itself."""
    return binding.authority.contained or bool(binding.script and not script_grants.hosts(binding))


class Gate:
    """The owner's rules: the policy, the options, and what a context hides."""

    def __init__(self, host: Host, options: Options, policy: Policy, sources: Sources) -> None:
        self.host, self.options = host, options
        self._policy, self._sources = policy, sources
        self.approvers, self.recorded = policy.who_approves, policy.recorded
        self.files = FileGuard(host, options, policy)
        self._last: tuple[Binding, Decision] | None = None

    def admit(self, need: Need, binding: Binding) -> Decision:
        """Apply every rule that no approval can lift. Raises Refused."""
        options, hidden = self.options, self.options.hidden()
        names = (binding.contract.id, binding.id, binding.locator.partition("@")[0])
        for name in (*names, *(artifact.name for artifact in binding.artifacts)):
            if name.lower() in hidden:
                raise Refused(binding.locator, hidden[name.lower()])
        if binding.is_own_script:
            self.admit_packages([artifact.name for artifact in binding.artifacts[1:]])
        elif not options.acquire and self._sources.is_package(binding):
            raise Refused(binding.locator, "it is a package, and only prepared tools are allowed")
        if options.read_only and (
            need.out or not (is_harmless(binding) or _is_closed(binding) or access_of(binding) == "read")
        ):
            raise Refused(binding.locator, "only reads are allowed, and it is not classified as one")
        if need.effects is not None and not _is_closed(binding):
            for effect in binding.authority.effects:
                if not covers(need.effects, effect):
                    raise AboveCeiling(binding.locator, f"its effect {effect} is above the need's ceiling")
        decision = strictest([self._decide(binding), self._policy.decide_files(reads=need.reads_files, out=need.out)])
        if decision.verdict == "deny":
            raise Refused(binding.locator, decision.reason)
        return decision

    def admit_packages(self, names: Sequence[str]) -> None:
        """Raise Refused if a caller's script may not have these packages, each `scheme:name`, whatever their bytes."""
        for name in names:
            if not self.options.acquire:
                raise Refused("The script", f"it needs {name}, and acquiring packages is turned off")
            named = [package_label(f"package:{name}"), f"source:{name.partition(':')[0]}"]
            if reason := self.options.hidden().get(name.lower()) or self._policy.decide((), (), named).reason:
                raise Refused("The script", reason)

    def has_its_hosts(self, binding: Binding) -> bool:
        """Whether the policy itself allows every host that a binding's script lists, if there are any."""
        return all(self._policy.decide_host(host).verdict == "allow" for host in script_grants.hosts(binding))

    def _decide(self, binding: Binding) -> Decision:
        # An ability asks the same question on every call.
        if (last := self._last) and last[0] is binding:
            return last[1]
        if faults := soundness.faults(binding) or script_grants.faults(binding):
            decision = Decision("deny", f"its binding is unsound: {faults[0]}")
        elif excess := self._policy.excess(script_grants.allowance(binding)):
            decision = Decision("deny", excess)
        else:
            kind = next((one.kind for one in self._sources.providers if one.id == binding.source), binding.source)
            decision = self._policy.decide(binding.authority.effects, *labels(binding, kind))
            decision = strictest([decision, script_grants.decide(self._policy, binding)])
        self._last = binding, decision
        return decision


class Admission:
    """One need at the gate. It remembers the approvals that it has spent, since one covers all of the need's calls."""

    def __init__(self, gate: Gate, need: Need, terms: Terms) -> None:
        self._gate, self._need, self._terms = gate, need, terms
        self.origin = requests.Origin(gate.options.context, terms.caller, terms.labels, gate.approvers)
        self._approved = terms.approved and gate.approvers is None  # or the caller would approve their own call
        self.refused: Binding | None = None  # the last that the rules kept from running
        self._grants: list[Approval] = []

    def admit(self, binding: Binding) -> None:
        """Raise Refused if no approval could let a binding run for this need."""
        try:
            self._gate.admit(self._need, binding)
        except Refused:
            self.refused = binding
            raise

    def admit_packages(self, names: Sequence[str]) -> None:
        """Raise Refused if the need's script may not have these packages, before any index is asked."""
        self._gate.admit_packages(names)

    def authorize(self, binding: Binding, others: Callable[[], Iterable[Binding]] = tuple) -> Permit:
        """The permit for a binding. Raises Refused or ApprovalRequired.

        A request also covers `others`, so that a person is asked only once.
        """
        gate, need = self._gate, self._need
        allowed = gate.admit(need, binding).verdict == "allow" or self._is_preapproved(binding)
        self.refuse_denied(binding, need)
        warnings = gate.files.warnings(need)
        if allowed and not (warnings or self._terms.must_ask):
            consent = Consent(by="policy")
        elif self._is_approved_by_caller(binding):
            consent = Consent(by="caller")
        elif grant := self._grant(binding, told := [*warnings, *gate.files.replacements(need)], standing=not warnings):
            consent = _consent(grant)
        else:
            raise ApprovalRequired(Waiting(tuple(requests.subject(one, need, told) for one in (binding, *others()))))
        return Permit(binding.scope, consent, _SEAL)

    def authorize_all(
        self, bindings: Sequence[Binding], shown: dict[str, Any], wanted: Sequence[Subject] = ()
    ) -> list[Permit]:
        """The permit for each binding. Raises Refused, or one ApprovalRequired for `wanted` and all that lack one."""
        permits, wanted = [], list(wanted)
        for binding in bindings:
            try:
                permits.append(self.authorize(binding))
            except ApprovalRequired as required:
                wanted += required.waiting.subjects
        if wanted:
            raise ApprovalRequired(Waiting(tuple(wanted), shown))
        return permits

    def permit_under(self, grant: Approval, binding: Binding) -> Permit:
        """The permit for a call that was on a list which a person approved. Raises Refused."""
        self.admit(binding)
        return Permit(binding.scope, _consent(grant), _SEAL)

    def authorize_written(self, binding: Binding, consent: Consent, paths: Sequence[Path]) -> Consent:
        """The consent for a call's files to go into its `out` folder. Raises PERMISSION_DENIED or ApprovalRequired."""
        files, need = self._gate.files, self._need
        warnings = files.member_warnings(need, paths, unasked=consent.by == "policy")
        if not warnings or self._approved:
            return Consent(by="caller") if warnings else consent
        told = [*warnings, *files.warnings(need), *files.replacements(need)]
        if grant := self._grant(binding, warnings, standing=False):
            return _consent(grant)
        raise ApprovalRequired(Waiting((requests.subject(binding, need, told),)))

    def refuse_denied(self, binding: Binding, call: Need) -> None:
        """Raise Denied if a person refused this binding on a call's input, in whatever words it was asked for."""
        approvals = self._gate.host.store.approvals
        if not approvals.any_live("denied"):
            return
        for denial in approvals.about("denied", requests.input_hash(binding, call), self._need.arguments_hash):
            if self.origin.owns(denial) and any(one.scope == binding.scope for one in denial.subjects):
                raise Denied(binding.locator, f"a person denied this call ({denial.id})")

    def settle(self, binding: Binding) -> None:
        """Close the requests for a call that runs on the caller's consent, so that none can send it a second time."""
        store, need = self._gate.host.store, self._need
        if not (self._approved and any(map(store.approvals.any_live, ("pending", "approved")))):
            return
        same_call = requests.input_hash(binding, need)

        def is_settled(request: Approval) -> bool:
            if any(one.input_hashes for one in request.subjects):  # consent may not reach a list, so the broker judges
                return False
            return request.arguments_hash == need.arguments_hash or request.subjects[-1].input_hash == same_call

        with store.transaction():
            for state in ("pending", "approved"):
                for request in store.approvals.about(state, need.arguments_hash, same_call):
                    if self.origin.owns(request) and not request.standing and is_settled(request):
                        store.approvals.save(request.replace(state="used", by=request.by or "caller"))

    def request(self, waiting: Waiting) -> Approval:
        """The pending request for what waits, made now unless an identical one is there."""
        # The repeated call starts from the top, so it also needs what this one has already used up.
        subjects = [*self.spent_subjects(), *waiting.subjects]
        return requests.pending(self._gate.host, self.origin, self._need, subjects, waiting.shown)

    @property
    def grants(self) -> tuple[Approval, ...]:
        """The approvals that this need has spent."""
        return tuple(self._grants)

    def spent_subjects(self) -> list[Subject]:
        """What was approved for this need once, apart from lists of calls."""
        return [one for grant in self._grants if not grant.standing for one in grant.subjects if not one.input_hashes]

    def _is_approved_by_caller(self, binding: Binding) -> bool:
        """The caller's consent covers the hosts of a script only if the caller gave that script in this call."""
        return self._approved and (binding.script == self._need.script or self._gate.has_its_hosts(binding))

    def _is_preapproved(self, binding: Binding) -> bool:
        sandboxed = self._gate.options.approve_sandboxed and _is_closed(binding)
        effects = binding.authority.effects if self._gate.files.in_workspace(self._need) else None
        return sandboxed and set(effects_of(binding, self._need) if effects is None else effects) <= {OPAQUE}

    def _grant(self, binding: Binding, told: Sequence[str], *, standing: bool) -> Approval | None:
        """A person's approval that covers a binding and said `told`: one that this need has spent, else a new one."""
        need, store = self._need, self._gate.host.store

        def is_told(shown: Subject) -> bool:
            return set(told) <= set(shown.notices)

        def covers_it(approval: Approval) -> bool:
            shown = next((subject for subject in approval.subjects if subject.scope == binding.scope), None)
            return (
                shown is not None
                and self.origin.may_spend(approval)
                and set(effects_of(binding, need)) <= set(shown.effects)
                and (
                    (approval.arguments_hash == need.arguments_hash and not shown.input_hashes and is_told(shown))
                    or (approval.standing and standing)
                )
            )

        if grant := next(filter(covers_it, self._grants), None):
            return grant
        with store.transaction():
            live = store.approvals.about("approved", need.arguments_hash, binding.scope)
            if grant := min(filter(covers_it, live), key=lambda approval: approval.standing, default=None):
                self._grants.append(grant if grant.standing else store.approvals.save(grant.replace(state="used")))
            return grant


def _consent(grant: Approval) -> Consent:
    who = {"approver": grant.approver, "reason": grant.reason}
    return Consent(by=grant.by or "person", id=grant.id, standing=grant.standing, **who)
