"""Chains: "A then B", with each step from any source."""

import re
from collections.abc import Sequence

from capability._model.binding import COMPOSITION, OPAQUE, Assurance, Authority, Binding, Contract
from capability._model.effects import is_harmless
from capability._model.hashing import digest
from capability._model.selection import Chosen, candidate_of

_THEN = re.compile(r"[,;]?\s+(?:and\s+)?then\b,?\s+", re.IGNORECASE)
_ARROW = re.compile(r"->|→|\|>")


def steps_of(intent: str, *, asked: bool = False) -> list[str]:
    """Split an intent where it says that one thing follows another.

    Unless a chain was `asked` for, an arrow beside a single word, as in "convert miles -> km", is not such a place.
    """
    steps = []
    for clause in _THEN.split(intent):
        parts = [part.strip() for part in _ARROW.split(clause)]
        steps += parts if asked or all(re.search(r"[ /]|^binding_", part) for part in parts) else [clause.strip()]
    return [step for step in steps if step]


def chain_of(intent: str, steps: Sequence[Chosen], assurance: Assurance) -> Chosen:
    """The steps as one choice, whose effects are the union of theirs."""
    steps = [inner for step in steps for inner in step.steps or [step]]
    binding = _joined(intent, [step.binding for step in steps])
    return Chosen(steps[-1].source, candidate_of(binding, COMPOSITION), binding, assurance, tuple(steps))


def _joined(intent: str, steps: Sequence[Binding]) -> Binding:
    effects = tuple(dict.fromkeys(effect for step in steps for effect in step.authority.effects))
    digests = [step.digest for step in steps]
    contract = Contract(
        id=f"{COMPOSITION}/{digest(digests)[:12]}",
        name=" |> ".join(step.call for step in steps),
        description=intent,
        input=steps[0].contract.input,
        output=steps[-1].contract.output,
        effects=effects,
        positional=("*args",) if steps[0].plan else steps[0].contract.positional,
    )
    return Binding(
        source=COMPOSITION,
        locator=" |> ".join(step.locator for step in steps),
        contract=contract,
        artifacts=tuple(dict.fromkeys(artifact for step in steps for artifact in step.artifacts)),
        authority=Authority(complete=OPAQUE not in effects, effects=effects, contained=all(map(is_harmless, steps))),
        details={"steps": digests},
        evidence=tuple(f"Step {number}: {step.call}" for number, step in enumerate(steps, 1)),
        notices=tuple(dict.fromkeys(notice for step in steps for notice in step.notices)),
    )
