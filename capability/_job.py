"""The state of one need on its way through the lifecycle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from capability._model.approval import Approval
from capability._model.binding import Assurance, Binding
from capability._model.gap import Considered
from capability._model.hashing import digest
from capability._model.need import Need
from capability._model.ports import Candidate, Source
from capability._model.receipt import Consent, Isolation
from capability._run.budget import Budget


@dataclass(frozen=True)
class Chosen:
    """The binding that will serve a need, and why."""

    source: Source
    candidate: Candidate
    binding: Binding
    assurance: Assurance
    steps: tuple["Chosen", ...] = ()  # of a composite
    is_new: bool = False  # not yet remembered for this need


@dataclass(frozen=True)
class Rejection:
    """Why a candidate will not serve."""

    candidate: Candidate
    reason: str
    denied: bool = False  # by the policy or a person, rather than for a poor fit


@dataclass(frozen=True)
class Trial:
    """Code that ran before the choice was made."""

    binding: Binding
    consent: Consent
    isolation: Isolation
    started: float


@dataclass
class Job:
    """A need, the terms on which it was asked, and all that has been learned about it so far."""

    need: Need
    execute: bool = False  # code may run
    approved: bool = False  # by the host
    id: str | None = None  # a candidate that the caller picked
    idempotency_key: str | None = None
    budget: Budget = field(default_factory=Budget)
    prove_only: bool = False  # try the examples, but don't run the input
    chain: bool = False  # every arrow in the intent separates steps
    external_only: bool = False  # skip prepared tools
    prefer: str | None = None  # the only binder to search, if it works here
    receipt_fields: Mapping[str, Any] | None = None
    whole: "Job | None" = None  # the job of which this is one step

    considered: list[Considered] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    rivals: list[Candidate] = field(default_factory=list)
    compositions: list[Any] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)  # not yet in a receipt
    denials: list[str] = field(default_factory=list)  # what was refused that ends the search
    grants: list[Approval] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    before_call: Callable[[], None] = lambda: None

    @property
    def runs(self) -> bool:
        """Whether the chosen binding is to be called. Examples without an input only ask for proof."""
        return self.execute and not self.prove_only and (self.need.has_input or not self.need.examples)

    @property
    def asked(self) -> Need:
        """The need as the caller put it, which is what gets authorized."""
        return self.whole.need if self.whole else self.need

    @property
    def input(self) -> Any:
        """The input of the call; none means no arguments."""
        return self.need.input if self.need.has_input else {}

    @property
    def out_name(self) -> str | None:
        """The name of the file that the call is asked for. A replay asks for one, and writes none."""
        return (
            PurePath(self.need.out).name
            if self.need.out
            else (self.receipt_fields or {}).get("metadata", {}).get("out")
        )

    @cached_property
    def input_hash(self) -> str:
        """The digest of the input."""
        return digest(self.input)

    @cached_property
    def arguments_hash(self) -> str:
        """The digest of everything that the caller asked for."""
        return self.whole.arguments_hash if self.whole else digest([self.need.document(), self.id])

    def again(self) -> "Job":
        """The same request, with nothing learned yet."""
        learned: dict[str, Any] = {f.name: [] for f in fields(self) if f.default_factory is list}
        return replace(self, **learned)

    def step(self, need: Need, *, id: str | None = None) -> "Job":
        """A job for one step of this one, which shares its terms, its approvals and what it learns."""
        return replace(self, need=need, id=id, whole=self, prove_only=True, rivals=[], receipt_fields=None)

    def reject(self, candidate: Candidate, reason: str, *, denied: bool = False) -> None:
        """Note why a candidate will not serve."""
        self.rejections.append(Rejection(candidate, reason, denied))


def candidate_of(binding: Binding, kind: str) -> Candidate:
    """Present a stored binding as a candidate."""
    return Candidate(
        id=binding.id if binding.plan else binding.contract.id,
        name=binding.contract.name,
        source=binding.source,
        kind=kind,
        description=binding.contract.description,
        contract=binding.contract,
        call=binding.plan.call if binding.plan else None,
        notices=binding.notices,
        score=1.0,
    )
