"""On what terms a need is asked. They come from the host, never from a model's arguments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from capability._model.approval import Approval
from capability._model.need import Need
from capability._run.budget import Budget


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What may happen for one need."""

    caller: str | None = None  # None is the home's own account, which also owns what store format 1 kept
    labels: Mapping[str, str] = field(default_factory=dict)  # for each receipt
    execute: bool = False  # code may run
    prove_only: bool = False  # try the examples, but don't run the input
    approved: bool = False  # the host consents
    must_ask: bool = False  # what the policy allows needs approval all the same
    idempotency_key: str | None = None
    budget: Budget = field(default_factory=Budget)
    # Puts a request to a person while a run waits, and gives it back as they left it.
    ask: Callable[[Approval], Approval] | None = None

    def runs(self, need: Need) -> bool:
        """Whether the chosen binding is to be called. Examples without an input only ask for proof."""
        return self.execute and not self.prove_only and (need.has_input or not need.examples)
