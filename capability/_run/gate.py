"""Authorization: the policy first, then a person's approval where the policy asks for one."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from capability._host import Host
from capability._job import Job
from capability._model import json_values, limits, schemas, soundness
from capability._model.approval import Approval, Subject
from capability._model.binding import OPAQUE, Binding
from capability._model.hashing import digest
from capability._model.json_values import tagged_values
from capability._model.need import Need
from capability._model.policy import Decision, access_of, covers, labels, load_policy, strictest
from capability._model.receipt import Consent
from capability._model.text import clip, inert, timestamp
from capability._options import Options
from capability._providers.sources import Sources
from capability._run import guarded_files


class Refused(Exception):
    """This binding may not run, whoever approves."""


class Denied(Refused):
    """A person refused this call, so nothing else is sought in its place."""


class AboveCeiling(Refused):
    """The caller ruled out one of this binding's effects. Another binding may do without it."""


class ApprovalRequired(Exception):
    """Nothing more can run until a person decides. `steps` are a chain's calls, in order."""

    def __init__(self, subjects: Sequence[Subject], steps: Sequence[str] = ()) -> None:
        self.subjects, self.steps = subjects, steps


def effects_of(binding: Binding, need: Need) -> tuple[str, ...]:
    """All that a run may do: the binding's effects, and handing files in and out."""
    files = ["filesystem.read"] * need.reads_files + ["filesystem.write"] * bool(need.out)
    return tuple(dict.fromkeys((*binding.authority.effects, *files)))


def is_harmless(binding: Binding) -> bool:
    """Whether a call can have no effect outside a sandbox, so that it may be tried and replayed."""
    return binding.authority.contained or (binding.authority.complete and not binding.authority.effects)


class Gate:
    """Decides whether a binding may run for a job."""

    def __init__(self, host: Host, options: Options, sources: Sources) -> None:
        self._host = host
        self._options = options
        self._sources = sources
        self._last: tuple[Binding, Decision] | None = None
        named, own = options.policy or host.settings.environ.get("CAPABILITY_POLICY") or None, options.context_policy
        self.policy = replace(load_policy(named or own), beside=load_policy(own) if named and own else None)

    def admit_files(self, need: Need) -> None:
        """Raise Refused if nothing could run with a need's files."""
        if reason := self._decide_files(need).reason:
            raise Refused(reason)

    def admit(self, job: Job, binding: Binding) -> Decision:
        """Apply every rule that no approval can lift. Raises Refused."""
        need, options = job.asked, self._options
        hidden = options.hidden()
        names = (binding.contract.id, binding.id, binding.locator.partition("@")[0])
        for name in (*names, *(artifact.name for artifact in binding.artifacts)):
            if name.lower() in hidden:
                raise Refused(hidden[name.lower()])
        if not options.acquire and self._sources.is_package(binding):
            raise Refused("it is a package, and only prepared tools are allowed")
        if options.read_only and (need.out or not (is_harmless(binding) or access_of(binding) == "read")):
            raise Refused("only reads are allowed, and it is not classified as one")
        if need.effects is not None and not binding.authority.contained:
            for effect in binding.authority.effects:
                if not covers(need.effects, effect):
                    raise AboveCeiling(f"its effect {effect} is above the need's ceiling")
        decision = strictest([self._decide(binding), self._decide_files(need)])
        if decision.verdict == "deny":
            raise Refused(decision.reason)
        return decision

    def authorize(self, job: Job, binding: Binding, others: Callable[[], Iterable[Binding]] = tuple) -> Consent:
        """The consent under which a binding runs. Raises Refused or ApprovalRequired.

        A request also covers `others`, so that a person is asked only once.
        """
        decision, need = self.admit(job, binding), job.asked
        self.refuse_denied(job, binding, need)
        warnings = guarded_files.warnings(need, self._options.folders, self._host.configured)
        if not warnings and (decision.verdict == "allow" or self._is_preapproved(binding, need)):
            return Consent(by="policy")
        if job.approved:
            return Consent(by="caller")
        grant = self._covering(job.grants, job, binding, once=bool(warnings))
        if grant := grant or self._claim(job, binding, once=bool(warnings)):
            return Consent(by=grant.by or "person", id=grant.id, standing=grant.standing)
        raise ApprovalRequired([_subject(one, need, warnings) for one in (binding, *others())])

    def refuse_denied(self, job: Job, binding: Binding, need: Need) -> None:
        """Raise Denied if a person refused this binding on this need's input, in whatever words it was asked for."""
        approvals = self._host.store.approvals
        if not approvals.any_live("denied"):
            return
        for denial in approvals.about("denied", _input_hash(binding, need), job.arguments_hash):
            if denial.context == self._options.context and any(one.scope == binding.scope for one in denial.subjects):
                raise Denied(f"a person denied this call ({denial.id})")

    def _is_preapproved(self, binding: Binding, need: Need) -> bool:
        sandboxed = self._options.approve_sandboxed and binding.authority.contained
        return sandboxed and set(effects_of(binding, need)) <= {OPAQUE}

    def _decide_files(self, need: Need) -> Decision:
        return self.policy.decide_files(reads=need.reads_files, out=need.out)

    def _decide(self, binding: Binding) -> Decision:
        # An ability asks the same question on every call.
        if (last := self._last) and last[0] is binding:
            return last[1]
        if faults := soundness.faults(binding):
            decision = Decision("deny", f"its binding is unsound: {faults[0]}")
        else:
            kind = next((one.kind for one in self._sources.providers if one.id == binding.source), binding.source)
            decision = self.policy.decide(binding.authority.effects, *labels(binding, kind))
        self._last = binding, decision
        return decision

    def _covering(self, approvals: Sequence[Approval], job: Job, binding: Binding, *, once: bool) -> Approval | None:
        for approval in approvals:
            shown = next((subject for subject in approval.subjects if subject.scope == binding.scope), None)
            if (
                shown
                and approval.context == self._options.context
                and set(effects_of(binding, job.asked)) <= set(shown.effects)
                and (approval.arguments_hash == job.arguments_hash or (approval.standing and not once))
            ):
                return approval
        return None

    def _claim(self, job: Job, binding: Binding, *, once: bool) -> Approval | None:
        store = self._host.store
        with store.transaction():
            live = store.approvals.about("approved", job.arguments_hash, binding.scope)
            if grant := self._covering(sorted(live, key=lambda one: one.standing), job, binding, once=once):
                job.grants.append(grant if grant.standing else store.approvals.save(grant.replace(state="used")))
            return grant

    def request(self, job: Job, wanted: ApprovalRequired) -> Approval:
        """The pending request for a job, made now unless an identical one is waiting."""
        # The repeated call starts from the top, so it also needs what this one has already used up.
        subjects = {subject.scope: subject for grant in job.grants if not grant.standing for subject in grant.subjects}
        subjects |= {subject.scope: subject for subject in wanted.subjects}
        store = self._host.store
        with store.transaction():
            for pending in store.approvals.about("pending", job.arguments_hash):
                same_call = (pending.arguments_hash, pending.context) == (job.arguments_hash, self._options.context)
                if same_call and {subject.scope for subject in pending.subjects} == subjects.keys():
                    return pending
            request = Approval(
                id=f"approval_{secrets.token_hex(6)}",
                state="pending",
                intent=self._host.secrets.scrub(job.asked.intent),
                subjects=tuple(subjects.values()),
                effects=tuple(dict.fromkeys(effect for subject in subjects.values() for effect in subject.effects)),
                arguments=self._host.secrets.scrub(_arguments(job.asked, wanted.steps)),
                arguments_hash=job.arguments_hash,
                context=self._options.context,
                created_at=timestamp(),
                expires_at=timestamp(time.time() + limits.APPROVAL_SECONDS),
            )
            return store.approvals.save(request)


def describe(approval: Approval) -> list[tuple[str, str]]:
    """All that an approval covers, as labelled lines of inert text. Arguments are whole: they are what is approved."""
    rows = [("intent", approval.intent)]
    for subject in approval.subjects:
        first, others = subject.artifacts[0], len(subject.artifacts) - 1
        where = "in a sandbox with no network" if subject.contained else "with outside effects"
        rows += [
            ("runs", subject.locator + (f" with {others} other package{'s' * (others > 1)}" if others else "")),
            ("call", subject.call or ""),
            ("claims", subject.description),
            ("digest", first.digest),
            ("effects", f"{where}: {', '.join(subject.effects) or 'none'}"),
            *(("notice", notice) for notice in subject.notices),
        ]
    rows.append(("context", approval.context or ""))
    arguments = [(name, inert(json_values.dumps(value), as_json=True)) for name, value in approval.arguments.items()]
    return [(label, inert(text, one_line=True)) for label, text in rows if text] + arguments


def _subject(binding: Binding, need: Need, warnings: Sequence[str]) -> Subject:
    return Subject(
        scope=binding.scope,
        source=binding.source,
        locator=binding.locator,
        call=binding.plan.call if binding.plan else None,
        description=clip(binding.contract.description, 300),
        effects=effects_of(binding, need),
        contained=binding.authority.contained,
        artifacts=binding.artifacts,
        notices=(*warnings, *binding.notices),
        input_hash=_input_hash(binding, need),
    )


def _input_hash(binding: Binding, need: Need) -> str:
    """The same for every way to write one call's arguments."""
    if need.examples and not need.has_input:
        return digest([binding.scope, [example.document() for example in need.examples]])
    args, kwargs = json_values.arguments(schemas.unaliased(binding.contract, {} if need.input is None else need.input))
    names = () if binding.plan else binding.contract.positional or ()
    if "*args" not in names:
        args, kwargs = args[len(names) :], dict(zip(names, args, strict=False)) | kwargs
    return digest([binding.scope, args, kwargs])


def _arguments(need: Need, steps: Sequence[str]) -> dict[str, Any]:
    examples = [example.document() for example in need.examples]
    named = {"steps": list(steps), "files": list(need.files), "examples": examples}
    shown: dict[str, Any] = {**named, "symbol": need.symbol, "call": need.call, "out": need.out}
    shown = {key: value for key, value in shown.items() if value}
    if need.has_input:
        shown["input"] = need.input
    return {key: _by_hash(value) for key, value in shown.items()} if any(tagged_values(shown)) else shown


def _by_hash(value: Any) -> Any:
    if (data := json_values.as_bytes(value)) is not None:
        return value | {"$bytes": f"{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()}"}
    if isinstance(value, dict):
        return {key: _by_hash(item) for key, item in value.items()}
    return [_by_hash(item) for item in value] if isinstance(value, list) else value
