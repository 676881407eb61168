"""What a search comes up with, and the binding that each result becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from capability import _plans
from capability._model.binding import Assurance, Binding, Schema
from capability._model.ports import Candidate, Operation
from capability._model.shapes import json_type
from capability._model.text import summary
from capability._plans import tree as trees
from capability._plans.arguments import signature
from capability._plans.names import first_name, operation_id
from capability._plans.tree import Slot, Tree
from capability._proof.operations import RankedOperations
from capability._ranking import Ranker


@dataclass(frozen=True)
class Finding:
    """A package's binding with a plan, and why it was chosen."""

    candidate: Candidate
    binding: Binding
    assurance: Assurance
    operation: Operation | None = None

    def scored(self, score: float) -> "Finding":
        """The same, with its match to the intent."""
        return replace(self, candidate=replace(self.candidate, score=score))


@dataclass(frozen=True)
class Verdict:
    """One winner, or rivals for the caller to choose from, or neither."""

    winner: Finding | None = None
    rivals: list[Finding] = field(default_factory=list)
    note: str = ""  # why no rival won


@dataclass(frozen=True)
class BoundPackage:
    """A bound package under examination."""

    candidate: Candidate
    binding: Binding
    language: str
    operations: Sequence[Operation]
    ranker: Ranker
    intent: str

    @cached_property
    def api(self) -> RankedOperations:
        """The operations, ranked for the intent."""
        return RankedOperations(self.ranker, self.intent, self.candidate, self.operations)

    def finding(
        self,
        tree: Tree,
        operation: Operation | None,
        arguments: Mapping[Slot, Any],
        assurance: Assurance,
        evidence: str,
    ) -> Finding:
        """Tie a plan to the package. `operation` names it, and `arguments` are of the kind that it takes."""
        plan = _plans.plan(self.language, tree)
        package = self.binding.contract
        name = operation.symbol.lstrip(".") if operation else first_name(tree, package.name)
        order: tuple[str, ...]
        if operation and "script" in tree:
            schema, order = _SCRIPT_INPUT, ("*args",)
        elif operation and trees.is_open(tree):
            schema, order = signature(operation.parameters)
        else:
            schema, order = _by_example(tree, arguments)
        contract = package.replace(
            id=operation_id(package, name),
            name=name,
            description=(summary(operation.doc) if operation else "") or package.description,
            input=schema,
            positional=order,
        )
        source = [f"{name} is defined at {operation.file}:{operation.line}."] if operation and operation.line else []
        said = (*self.binding.evidence, *source, evidence)
        binding = self.binding.replace(plan=plan, contract=contract, evidence=said)
        candidate = replace(self.candidate, id=binding.id, name=name, call=plan.call, notices=binding.notices)
        candidate = replace(candidate, description=contract.description, contract=contract)
        return Finding(candidate, binding, assurance, operation)


_SCRIPT_INPUT: Schema = {
    "type": "object",
    "properties": {"args": {"type": "array"}, "stdin": {"description": "Text or bytes, given under `kwargs`."}},
}


def opened(tree: Tree) -> Tree:
    """A call that only hands on the caller's arguments, made to take any that the function does."""
    call = tree.get("await", tree)
    if "module" not in call.get("call", {}) or "named" in call:
        return tree
    passed = [*enumerate(call.get("args", ())), *call.get("kwargs", {}).items()]
    if any(node.get("arg") != slot or "as" in node for slot, node in passed):
        return tree
    return {"await": call | {"rest": True}} if "await" in tree else call | {"rest": True}


def _by_example(tree: Tree, arguments: Mapping[Slot, Any]) -> tuple[Schema, tuple[str, ...]]:
    used = trees.slots(tree)
    slots = [slot for slot in arguments if slot in used] if set(used) <= arguments.keys() else used
    kinds = {slot: json_type(value) for slot, value in arguments.items() if value is not None}
    types = {"integer": "number", "bytes": "object"}
    properties = {
        trees.letter(slot): {"type": types.get(kinds[slot], kinds[slot])} if slot in kinds else {} for slot in slots
    }
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return schema, tuple(properties)
