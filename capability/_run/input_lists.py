"""A need that brings a list of inputs for one tool."""

from capability._model.errors import CapabilityError
from capability._model.ports import Outcome
from capability._model.selection import Chosen
from capability._model.text import clip
from capability._run.broker import Parent
from capability._run.script_tools import unpaged

_SHOWN_FAILURES = 3


def call_list(tool: Chosen, parent: Parent, *, approved: bool) -> Outcome:
    """The results in order. If any call failed, raises once all have ended, with every outcome in the details."""
    broker, need = parent.broker, parent.broker.need
    broker.count(len(need.input))
    told = broker.call_each(tool, [need.replace(input=one) for one in need.input], parent, approved=approved)
    outcomes = list(map(unpaged, told))
    content = tuple(block for one in outcomes for block in one.pop("content", ()))
    if failed := [(at, one["error"]) for at, one in enumerate(outcomes) if "error" in one]:
        first = " ".join(f"inputs[{at}]: {clip(error['message'], 400)}" for at, error in failed[:_SHOWN_FAILURES])
        cause = f"{len(failed)} of {len(outcomes)} calls of {tool.binding.contract.id} failed. {first}"
        raise CapabilityError("EXECUTION_FAILED", cause, details={"outcomes": outcomes, "content": content})
    notes = dict.fromkeys(note for one in outcomes for note in one.get("notes", ()))
    return Outcome([one["result"] for one in outcomes], tuple(notes), content=content)
