"""A plan with all that was seen of it, and the facts that rule one out."""

from dataclasses import dataclass, replace
from typing import Any

from capability import _plans
from capability._model import json_values
from capability._model.binding import Assurance
from capability._model.need import Need
from capability._model.ports import Operation
from capability._model.text import clip, summary
from capability._plans import tree as trees
from capability._plans.arguments import by_slot
from capability._proof.findings import BoundPackage, Finding, opened
from capability._proof.operations import last_name, share, stems
from capability._proof.steps import Chain
from capability._proof.trial_protocol import TrialReply

_SHOWN_CHARS = 4_000
_CONVERTED = 0.5  # the complexity of a call whose arguments are in order, converted as their types demand
_FILLER = stems("get make give turn convert compute text string value number word input two some somebody something")


@dataclass(frozen=True)
class TriedPlan:
    """It fits every example, if there are any. One that was only read has no replies."""

    package: BoundPackage
    chain: Chain
    cost: float  # how far into the search it came
    reply: TrialReply | None = None  # to the caller's input
    garbled: tuple[TrialReply, ...] = ()  # to the variants of the input
    nudged: tuple[TrialReply, ...] = ()
    restyled: tuple[TrialReply, ...] | None = None  # to the variants of an example, when there is no input
    reads_paths: bool = False  # it looks for a path in the sandbox, where the caller's files are not
    guesses_order: bool = False  # it takes two numbers of the input in either order, and the order matters

    @property
    def operation(self) -> Operation:
        """The operation that gives the plan its meaning: its last, unless that one only writes the result out."""
        operations = self.chain.operations
        return operations[-2] if len(operations) > 1 and trees.writes(self.chain.tree) else operations[-1]

    @property
    def call(self) -> str:
        """The plan as its binding would print it."""
        return _plans.plan(self.package.language, opened(self.chain.tree)).call

    @property
    def was_run(self) -> bool:
        """Whether it was tried, and not only read."""
        return self.reply is not None or self.restyled is not None

    @property
    def output(self) -> Any:
        """What it gave for the caller's input."""
        return self.reply.value if self.reply else None

    @property
    def fails(self) -> bool:
        """Whether the input made it raise, or give what is no data. One too slow or long for a trial may still run."""
        if not (reply := self.reply):
            return False
        return reply.error is not None or (reply.object and not reply.has_value and not reply.iterable)

    @property
    def ignores_input(self) -> bool:
        """Whether no change to the input was seen to change its output."""
        return all(agree(self.reply, reply) for reply in (*self.garbled, *self.nudged))

    @property
    def restates_intent(self) -> bool:
        """Whether it is one plain call whose name the intent says, and whose own words cover the rest of the intent."""
        key, asked = self.operation, self.package.api.asked
        name = stems(last_name(key))
        described = " ".join([key.symbol, summary(key.doc), *(one.name for one in (key.parameters or ())[:1])])
        is_plain = len(self.chain.steps) == 1 and not self.chain.options and self.chain.complexity <= _CONVERTED
        covered = stems(described) | _FILLER  # an atlas phrase may speak of an option, which the plain call lacks
        return is_plain and bool(name - _FILLER) and share(last_name(key), asked) == 1 and asked <= covered

    def misuses_flag(self, input: Any) -> bool:
        """Whether it hands a yes-or-no parameter an argument that is neither, so that any value would do as well."""
        given = by_slot(input)
        for step in self.chain.steps:
            parameters = (step.operation.parameters if step.operation else None) or ()
            ordered = (one.name for one in parameters if one.kind in ("positional", "either"))
            passed = dict(zip(ordered, step.template.get("args", ()), strict=False)) | step.template.get("kwargs", {})
            flags = (one.name for one in parameters if (one.default or "").lower() in ("true", "false"))
            if any(given.get(passed.get(flag, {}).get("arg")) not in (None, 0, 1) for flag in flags):
                return True
        return False

    def behaves_like(self, other: "TriedPlan") -> bool:
        """Whether no trial told the two apart. Plans that were only read are alike if they are one."""
        if self.reply and other.reply:
            return agree(self.reply, other.reply) or not (self.reply.has_value or other.reply.has_value)
        return parting(self, other) is None if self.was_run else self is other

    def finding(self, need: Need, assurance: Assurance, evidence: str, chance: float) -> Finding:
        """The plan as a binding, whose candidate shows the output unless that is long."""
        sample = need.examples[0].input if need.examples else need.input
        arguments = by_slot(sample) if need.examples or need.has_input else {}
        found = self.package.finding(opened(self.chain.tree), self.operation, arguments, assurance, evidence)
        candidate = replace(found.candidate, score=chance)
        if self.reply and self.reply.has_value:
            if (content := json_values.as_bytes(self.output)) is not None and len(content) > _SHOWN_CHARS // 8:
                candidate = replace(candidate, notices=(*candidate.notices, f"It gives {len(content):,} bytes."))
            elif len(text := json_values.dumps(self.output)) > _SHOWN_CHARS:
                candidate = replace(candidate, notices=(*candidate.notices, f"Its output begins {clip(text, 500)}"))
            else:
                candidate = replace(candidate, tried=True, output=self.output)
        return replace(found, candidate=candidate)


def agree(one: TrialReply | None, other: TrialReply | None) -> bool:
    """Whether two trials gave one same value."""
    return bool(one and other and one.has_value and other.has_value and json_values.same(one.value, other.value))


def parting(one: TriedPlan, other: TriedPlan) -> int | None:
    """Which variant of an example two plans both take, and answer differently."""
    pairs = enumerate(zip(one.restyled or (), other.restyled or (), strict=False))
    return next((at for at, (a, b) in pairs if a.has_value and b.has_value and not agree(a, b)), None)


def ruled_out(need: Need, plan: TriedPlan) -> str | None:
    """Why a plan can't be the answer, however well its words match."""
    if plan.reads_paths:
        return "looks for a path, and a sandbox has only the files that are given as $file"
    if plan.fails:
        return "fits the examples, but fails on the input"
    tree = opened(plan.chain.tree)
    if need.examples and need.has_input and not trees.is_open(tree) and set(by_slot(need.input)) - {*trees.slots(tree)}:
        return "fits the examples, but the input has other arguments, which it would leave out"
    if need.examples or not plan.reply:
        return None
    if plan.output is None:
        return "returns nothing, and a call in a sandbox has no other effect"
    if need.out and plan.output in ("", [], {}, json_values.binary(b"")):
        return "writes an empty file"
    # A check may rightly say no to the input and all its variants, so that is shown, though never run unasked.
    if (plan.garbled or plan.nudged) and plan.ignores_input and not isinstance(plan.output, bool):
        return "gives the same whatever the input"
    return None
