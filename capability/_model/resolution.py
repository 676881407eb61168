"""The answer to a need."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from capability._model.approval import Approval
from capability._model.binding import Assurance, Binding
from capability._model.gap import Considered, Gap
from capability._model.ports import Candidate
from capability._model.receipt import Failure, Receipt

if TYPE_CHECKING:
    from capability._ability import Ability

Status = Literal["executed", "ready", "failed", "unresolved", "approval_required", "ambiguous"]


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """`status` says which other fields are set; `next` says what to do unless it is `executed`."""

    status: Status
    intent: str
    result: Any = None
    call: str | None = None
    assurance: Assurance | None = None
    error: Failure | None = None
    next: str | None = None
    notes: tuple[str, ...] = ()
    candidate: Candidate | None = field(default=None, repr=False)
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    approval: Approval | None = field(default=None, repr=False)
    gap: Gap | None = field(default=None, repr=False)
    binding: Binding | None = field(default=None, repr=False)
    receipt: Receipt | None = field(default=None, repr=False)
    considered: tuple[Considered, ...] = field(default=(), repr=False)
    ability: "Ability | None" = field(default=None, repr=False, compare=False)

    def document(self) -> dict[str, Any]:
        """The resolution as JSON data with camelCase keys, as `cap need --json` prints it."""
        fields: dict[str, Any] = {"status": self.status, "intent": self.intent}
        if self.status == "executed":
            fields["result"] = self.result
        fields |= {name: value for name in ("call", "assurance", "next") if (value := getattr(self, name))}
        if self.notes:
            fields["notes"] = list(self.notes)
        if self.candidates:
            fields["candidates"] = [candidate.document() for candidate in self.candidates]
        for name in ("error", "approval", "gap", "candidate", "binding", "receipt"):
            if part := getattr(self, name):
                fields[name] = part.document()
        return fields | {"considered": [entry.document() for entry in self.considered]}
