"""A plan while it is being searched for: a chain of steps, each built on the result of the one before."""

from dataclasses import dataclass, replace
from functools import cached_property

from capability._model.ports import Operation
from capability._plans import tree as trees
from capability._plans.tree import Slot, Tree

PREVIOUS: Tree = {"previous": True}  # in a step, the result of the step before
OUT: Slot = -1  # among a chain's unused arguments, the file that the caller asked for


@dataclass(frozen=True)
class Step:
    """One call, attribute or conversion. `operation` is None for a conversion."""

    template: Tree
    operation: Operation | None = None
    awaited: bool = False

    def applied(self, previous: Tree) -> Tree:
        """The step's tree on top of the previous one's."""
        node = self.template
        if previous:
            node = trees.rewritten(node, lambda part: previous if "previous" in part else part)
        return {"await": node} if self.awaited else node


@dataclass(frozen=True)
class Chain:
    """Steps, the caller's arguments that they have not used yet, and how contrived they are, roughly in bits."""

    unused: tuple[Slot, ...]
    steps: tuple[Step, ...] = ()
    complexity: float = 0.0
    options: int = 0

    @cached_property
    def tree(self) -> Tree:
        """The plan."""
        return self.before(len(self.steps))

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        """The library's own operations in it, in order."""
        return tuple(step.operation for step in self.steps if step.operation)

    @property
    def is_complete(self) -> bool:
        """Whether it reads every argument. A plan that ignores one fits examples only by luck."""
        return self.unused in ((), (OUT,))

    def before(self, position: int) -> Tree:
        """The tree that the step at a position builds on."""
        tree: Tree = {}
        for step in self.steps[:position]:
            tree = step.applied(tree)
        return tree

    def then(self, step: Step, complexity: float, used: tuple[Slot, ...] = ()) -> "Chain":
        """This chain with one more step."""
        unused = tuple(slot for slot in self.unused if slot not in used)
        return Chain(unused, (*self.steps, step), self.complexity + complexity, self.options)

    def with_option(self, position: int, name: str | None, value: Tree, complexity: float) -> "Chain":
        """This chain with a constant on one of its calls: by name, or as the next argument."""
        if name:
            call = self.steps[position].template
            kwargs = dict(sorted((call.get("kwargs", {}) | {name: value}).items()))
            chain = self._with(position, call | {"kwargs": kwargs})
        else:
            chain = self.with_arguments(position, [value])
        return replace(chain, complexity=self.complexity + complexity, options=self.options + 1)

    def with_arguments(self, position: int, values: list[Tree]) -> "Chain":
        """This chain with more arguments on one of its calls."""
        call = self.steps[position].template
        return self._with(position, call | {"args": [*call.get("args", ()), *values]}) if values else self

    def _with(self, position: int, template: Tree) -> "Chain":
        step = replace(self.steps[position], template=template)
        return replace(self, steps=(*self.steps[:position], step, *self.steps[position + 1 :]))

    def awaiting(self) -> "Chain":
        """This chain with its last call awaited."""
        return replace(self, steps=(*self.steps[:-1], replace(self.steps[-1], awaited=True)))
