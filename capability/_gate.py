"""Authorization: the policy first, then a person's approval where the policy asks for one."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from capability import _audit, _limits, _values
from capability._host import Host
from capability._job import Job
from capability._models import OPAQUE, Approval, Binding, Consent, Need, Subject
from capability._options import Options
from capability._policy import Decision, covers, labels, load_policy
from capability._text import clip, inert, timestamp
from capability._values import tagged_values


class Refused(Exception):
    """This binding may not run, whoever approves."""


class ApprovalRequired(Exception):
    """Nothing more can run until a person decides."""

    def __init__(self, subjects: Sequence[Subject]) -> None:
        self.subjects = subjects


def effects_of(binding: Binding, need: Need) -> tuple[str, ...]:
    """All that a run may do: the binding's effects, and handing files in and out."""
    effects = list(binding.authority.effects)
    if any("$file" in value for value in tagged_values([need.input, *(example.input for example in need.examples)])):
        effects.append("filesystem.read")
    if need.out:
        effects.append("filesystem.write")
    return tuple(dict.fromkeys(effects))


def is_harmless(binding: Binding) -> bool:
    """Whether a call can have no effect outside a sandbox, so that it may be tried and replayed."""
    return binding.authority.contained or (binding.authority.complete and not binding.authority.effects)


class Gate:
    """Decides whether a binding may run for a job."""

    def __init__(self, host: Host, options: Options) -> None:
        self._host = host
        self._options = options
        self._last: tuple[Binding, tuple[str, ...], Decision] | None = None
        named, own = options.policy or host.settings.environ.get("CAPABILITY_POLICY") or None, options.context_policy
        self.policy = replace(load_policy(named or own), beside=load_policy(own) if named and own else None)

    def admit(self, job: Job, binding: Binding) -> Decision:
        """Apply every rule that no approval can lift. Raises Refused."""
        need, effects = job.asked, effects_of(binding, job.asked)
        hidden = self._options.hidden()
        names = (binding.contract.id, binding.id, binding.locator.partition("@")[0])
        for name in (*names, *(artifact.name for artifact in binding.artifacts)):
            if name.lower() in hidden:
                raise Refused(hidden[name.lower()])
        if self._options.read_only and (need.out or not (is_harmless(binding) or binding.contract.access == "read")):
            raise Refused("only reads are allowed, and it is not classified as one")
        if need.effects is not None and not binding.authority.contained:
            for effect in binding.authority.effects:
                if not covers(need.effects, effect):
                    raise Refused(f"its effect {effect} is above the need's ceiling")
        decision = self._decide(binding, effects)
        if decision.verdict == "deny":
            raise Refused(decision.reason)
        return decision

    def authorize(self, job: Job, binding: Binding, others: Callable[[], Iterable[Binding]] = tuple) -> Consent:
        """Say under whose approval a binding runs. Raises Refused or ApprovalRequired.

        `others` gives what else the job may run, so that a person is asked only once.
        """
        decision, effects = self.admit(job, binding), effects_of(binding, job.asked)
        approvals = self._host.store.approvals
        if denial := self._covering(approvals.live("denied"), job, binding):
            raise Refused(f"a person denied this call ({denial.id})")
        sealed = binding.authority.contained and set(effects) <= {OPAQUE}
        if decision.verdict == "allow" or (sealed and self._options.approve_sandboxed):
            return Consent(by="policy")
        if job.approved:
            return Consent(by="caller")
        if grant := self._covering(job.grants, job, binding) or self._claim(job, binding):
            return Consent(by=grant.by or "person", id=grant.id, standing=grant.standing)
        raise ApprovalRequired([_subject(one, job.asked) for one in (binding, *others())])

    def _decide(self, binding: Binding, effects: tuple[str, ...]) -> Decision:
        # An ability asks the same question on every call.
        if (last := self._last) and last[0] is binding and last[1] == effects:
            return last[2]
        faults = _audit.faults(binding)
        unsound = faults and Decision("deny", f"its binding is unsound: {faults[0]}")
        decision = unsound or self.policy.decide(effects, *labels(binding))
        self._last = binding, effects, decision
        return decision

    def _covering(self, approvals: Sequence[Approval], job: Job, binding: Binding) -> Approval | None:
        for approval in approvals:
            shown = next((subject for subject in approval.subjects if subject.scope == binding.scope), None)
            if (
                shown
                and approval.context == self._options.context
                and set(effects_of(binding, job.asked)) <= set(shown.effects)
                and (approval.standing or approval.arguments_hash == job.arguments_hash)
            ):
                return approval
        return None

    def _claim(self, job: Job, binding: Binding) -> Approval | None:
        store = self._host.store
        with store.transaction():
            live = sorted(store.approvals.live("approved"), key=lambda approval: approval.standing)
            if grant := self._covering(live, job, binding):
                job.grants.append(grant if grant.standing else store.approvals.save(grant.replace(state="used")))
            return grant

    def request(self, job: Job, wanted: Sequence[Subject]) -> Approval:
        """The pending request for a job, made now unless an identical one is waiting."""
        # The repeated call starts from the top, so it also needs what this one has already used up.
        subjects = {subject.scope: subject for grant in job.grants if not grant.standing for subject in grant.subjects}
        subjects |= {subject.scope: subject for subject in wanted}
        store = self._host.store
        with store.transaction():
            for pending in store.approvals.live("pending"):
                same_call = (pending.arguments_hash, pending.context) == (job.arguments_hash, self._options.context)
                if same_call and {subject.scope for subject in pending.subjects} == subjects.keys():
                    return pending
            request = Approval(
                id=f"approval_{secrets.token_hex(6)}",
                state="pending",
                intent=self._host.secrets.scrub(job.asked.intent),
                subjects=tuple(subjects.values()),
                effects=tuple(dict.fromkeys(effect for subject in subjects.values() for effect in subject.effects)),
                arguments=self._host.secrets.scrub(_arguments(job.asked)),
                arguments_hash=job.arguments_hash,
                context=self._options.context,
                created_at=timestamp(),
                expires_at=timestamp(time.time() + _limits.APPROVAL_SECONDS),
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
    arguments = [(name, inert(_values.dumps(value), as_json=True)) for name, value in approval.arguments.items()]
    return [(label, inert(text, one_line=True)) for label, text in rows if text] + arguments


def _subject(binding: Binding, need: Need) -> Subject:
    return Subject(
        scope=binding.scope,
        source=binding.source,
        locator=binding.locator,
        call=binding.plan.call if binding.plan else None,
        description=clip(binding.contract.description, 300),
        effects=effects_of(binding, need),
        contained=binding.authority.contained,
        artifacts=binding.artifacts,
        notices=binding.notices,
    )


def _arguments(need: Need) -> dict[str, Any]:
    shown = {
        key: value for key, value in need.document().items() if key in ("examples", "symbol", "call", "out") and value
    }
    if need.has_input:
        shown["input"] = _values.plain(need.input)
    for value in tagged_values(shown):
        if (data := _values.as_bytes(value)) is not None:
            value["$bytes"] = f"{len(data)} bytes, sha256 {hashlib.sha256(data).hexdigest()}"
    return shown
