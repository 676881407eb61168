"""The ways to begin a chain or take it one step further. Costs are roughly bits: each one halves the likelihood."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import combinations
from typing import Any

from capability._model.ports import Operation, Parameter
from capability._model.shapes import json_type
from capability._plans import Dialect
from capability._plans import tree as trees
from capability._plans.arguments import is_required
from capability._plans.tree import Slot, Tree
from capability._proof.arguments import UNDEFINED, Arrangement, Arranger, Given, Later, given, options_place
from capability._proof.constants import Constants
from capability._proof.operations import RankedOperations, is_mentioned, reference
from capability._proof.steps import OUT, PREVIOUS, Chain, Step
from capability._proof.trial_protocol import Member, PlanTester, TrialReply
from capability._ranking import terms

# A chain to try, or more steps that are worth listing only once the search has come as far as their cost.
NextStep = tuple[float, "Chain | Callable[[], Iterator[NextStep]]"]

_WRITERS = frozenset(terms("save write dump export output"))
_FOLLOWERS = 80
_ASKING_SECONDS = 3.0
_OPTION_VALUES = 70


def rank_cost(position: int) -> float:
    """The cost of being at some place in a ranking."""
    return 0.8 * math.log2(1 + position)


@dataclass
class NextSteps:
    """The steps on offer within one package, for the arguments of one input."""

    tester: PlanTester
    api: RankedOperations
    dialect: Dialect
    constants: Constants
    input: Any
    arguments: Mapping[Slot, Any]
    writes: bool

    def __post_init__(self) -> None:
        self._members: dict[str, list[Operation]] = {}
        self._options: dict[str, TrialReply] = {}

    def openings(self, starters: Sequence[Operation]) -> Iterator[NextStep]:
        """First steps."""
        empty = Chain((*self.arguments, *([OUT] if self.writes else [])))
        for position, operation in enumerate(starters):
            if operation.kind == "value":
                yield rank_cost(position) + 0.5, empty.then(Step(reference(operation), operation), 0.5)
            else:
                yield 0.85 * rank_cost(position), partial(self._calls, empty, reference(operation), operation, 0)

    def members(self, chain: Chain, reply: TrialReply) -> Iterator[NextStep]:
        """Attributes and methods of a chain's result."""
        for position, member in enumerate(self._members_of(chain.tree, reply.type)):
            target, cost = reduce(trees.get, member.path.split(".")[1:], PREVIOUS), rank_cost(position)
            if member.kind == "property":
                yield 0.7 * cost + (not chain.is_complete), chain.then(Step(target, member), 1.3)
            else:
                yield 0.8 * cost, partial(self._calls, chain, target, member, 1.3)
        if self._given(chain):  # the result may itself be callable
            yield 2, partial(self._calls, chain, PREVIOUS, None, 1)

    def operators(self, chain: Chain, reply: TrialReply) -> Iterator[NextStep]:
        """A result subscripted by the one argument that is left, or combined with it."""
        if len(left := self._given(chain)) != 1:
            return
        [(slot, value)] = left.items()
        plain = [(0.0, value.tree), *self.dialect.forms(value.tree, value.value, None)]
        for cost, tree in plain[:3] if reply.iterable else ():
            yield 1 + cost, chain.then(Step({"item": tree, "of": PREVIOUS}), 1 + cost, (slot,))
        for cost, tree in [(1.0, value.tree), *((0.0, lifted.tree) for lifted in self._lifted(chain, slot))]:
            for meaning, combined in self.dialect.combinations(PREVIOUS, tree).items() if reply.object else ():
                operator = Operation(module="", path=meaning.partition(",")[0], kind="property", doc=meaning)
                asked = bool(self.api.asked.intersection(terms(meaning)))
                yield 3 - 2 * asked + cost, chain.then(Step(combined, operator), 1.5 + cost, (slot,))

    def functions(self, chain: Chain, reply: TrialReply) -> Iterator[NextStep]:
        """The package's functions, applied to a chain's result."""
        made = reply.type.rpartition(".")[2]
        takers = [found for found in self._followers if reply.object and _takes(found, made)][:_FOLLOWERS]
        for bonus, operations in ((0.0, takers), (1.0, [f for f in self._followers[:_FOLLOWERS] if f not in takers])):
            for position, operation in enumerate(operations):
                if operation not in chain.operations:
                    yield bonus + rank_cost(position), partial(self._calls, chain, reference(operation), operation, 2)

    def items(self, chain: Chain, listed: bool) -> Iterator[NextStep]:
        """The ends of a sequence of objects; and if a list is wanted, one member of each."""
        yield 0.5, chain.then(Step(trees.item(PREVIOUS, 0)), 1)
        yield 3.0, chain.then(Step(trees.item(PREVIOUS, -1)), 2)
        if listed and not self._given(chain) and (views := self.dialect.views(chain.tree)).keys() >= {"list", "text"}:
            first = trees.item(views["list"], 0)
            yield 0, chain.then(Step({"each": self.dialect.views(trees.IT)["text"], "of": PREVIOUS}), 1.5)
            [reply] = self.tester.each([first], self.input, _ASKING_SECONDS)
            for position, member in enumerate(self._members_of(first, reply.type) if reply.object else ()):
                body = trees.get(trees.IT, member.path.rpartition(".")[2])
                if member.kind == "property" or not any(map(is_required, member.parameters or ())):
                    each = {"each": body if member.kind == "property" else trees.call(body), "of": PREVIOUS}
                    yield 0.5 * rank_cost(position), chain.then(Step(each, member), 2)

    def options(self, chain: Chain, *, only_asked: bool = False) -> Iterator[NextStep]:
        """One more constant option on any of a chain's calls."""
        for position, step in enumerate(chain.steps):
            call = step.applied(chain.before(position))
            call = call.get("await", call)
            if not step.operation or "call" not in step.template or step.operation.kind == "property":
                continue
            live = self._live_options(step.operation, call["call"])
            mined = {parameter.name: parameter for parameter in step.operation.parameters or ()}
            settings = {setting.name: setting for setting in live.parameters}
            operation = replace(step.operation, doc=max(step.operation.doc, live.doc, key=len))
            parameters = [*mined.values(), *(s.parameter for name, s in settings.items() if name not in mined)]
            filled = [p.name for p in parameters if p.kind in ("positional", "either")][: len(call.get("args", ()))]
            free = [p for p in parameters if p.name not in (*filled, *call.get("kwargs", ())) and p.name[:1] != "_"]
            padded = chain.with_arguments(position, self._padding(parameters, call))
            for place, parameter in enumerate(free):
                is_next = parameter.kind in ("positional", "varargs") and place == 0
                if parameter.kind not in ("either", "keyword") and not is_next:
                    continue
                named = bool(self.api.asked.intersection(terms(parameter.name)))
                setting = settings.get(parameter.name)
                known = setting.known if setting else []
                for cost, tree in self.constants.candidates(operation, parameter, known, live.words)[:_OPTION_VALUES]:
                    asked = self.constants.is_asked(tree)
                    if (
                        asked
                        or not only_asked
                        or (is_mentioned(self.api, operation, parameter) and tree == _flipped(parameter))
                    ):
                        complexity = 1.5 + min(cost, 3) / 2 - 0.7 * named - 0.7 * asked
                        name = None if is_next else parameter.name
                        tuned = (chain if is_next else padded).with_option(position, name, tree, complexity)
                        yield cost + (0 if named else 0.5 + 0.3 * rank_cost(place)), tuned

    def _padding(self, parameters: Sequence[Parameter], call: Tree) -> list[Tree]:
        """Where options go in an object, what stands in for the optional arguments before that object."""
        if not self.dialect.constructs or "kwargs" in call or all(p.kind != "keyword" for p in parameters):
            return []
        return [UNDEFINED] * (options_place(parameters) - len(call.get("args", ())))

    def _calls(self, chain: Chain, target: Tree, operation: Operation | None, complexity: float) -> Iterator[NextStep]:
        """Calls of one target: with all the arguments that are left, or with some and the rest left for later."""
        described = operation or Operation(module="", path="call", kind="method")
        arranger = Arranger(self.dialect, described)
        left = self._given(chain)
        first = [Given(PREVIOUS)] if chain.steps and "module" in target else []

        def move(extra: float, used: tuple[Slot, ...], arrangement: Arrangement) -> NextStep:
            call = arrangement.call(target, new=self.dialect.constructs and described.kind == "class")
            # Even a conversion that the parameter's type demands makes a longer plan.
            longer = 0.5 * any("call" in tree for tree in arrangement.args)
            contrived = complexity + max(arrangement.cost, longer)
            return extra + arrangement.cost, chain.then(Step(call, described), contrived, used)

        def varied(
            used: tuple[Slot, ...], listed: Callable[[], Iterator[Arrangement | Later]], paid: float
        ) -> Iterator[NextStep]:
            for one in listed():
                due = max(one.cost - 0.5, paid)
                yield (
                    due - paid,
                    partial(varied, used, one.listed, due) if isinstance(one, Later) else move(0, used, one)[1],
                )

        constants = partial(self.constants.candidates, described)
        for extra, used in self._selections(chain, described):
            choices = [(extra, [*first, *(left.get(slot) or Given(trees.OUT) for slot in used)])]
            if len(used) == 1:
                choices += [(extra + 0.5, [*first, lifted]) for lifted in self._lifted(chain, used[0])]
            for cost, values in choices:
                if obvious := arranger.obvious(values):
                    yield move(cost, used, obvious)
                yield cost + 0.8, partial(varied, used, partial(arranger.varied, values, constants), 0)

    def _selections(self, chain: Chain, operation: Operation) -> Iterator[tuple[float, tuple[Slot, ...]]]:
        left = tuple(self._given(chain))
        yield 0, left
        if OUT in chain.unused:
            yield 0 if _WRITERS.intersection(terms(operation.path)) else 2, (*left, OUT)
        if len(chain.operations) >= 2:
            return
        makes = operation.kind in ("class", "static") or (not chain.steps and self.api.is_entrance(operation))
        for count in range(len(left)) if len(left) <= 4 else (0, 1, len(left) - 1):
            for position, used in enumerate(combinations(left, count) if len(left) <= 3 else [left[:count]]):
                yield (0.3 if makes else 1.8 + (not count)) + min(position, 1), used

    def _given(self, chain: Chain) -> dict[Slot, Given]:
        return {slot: given(slot, self.arguments[slot]) for slot in chain.unused if slot != OUT}

    def _lifted(self, chain: Chain, slot: Slot) -> Iterator[Given]:
        """A second argument made into the same kind of object as the first."""
        used = trees.slots(chain.tree) if chain.steps else []
        if len(used) == 1 and slot != OUT and json_type(self.arguments[used[0]]) == json_type(self.arguments[slot]):
            yield Given(trees.rewritten(chain.tree, lambda node: node | {"arg": slot} if "arg" in node else node))

    def _members_of(self, tree: Tree, type_name: str) -> list[Operation]:
        if type_name not in self._members:
            owner = type_name.rpartition(".")[2]
            [reply] = self.tester.each([tree], self.input, _ASKING_SECONDS, "members")

            def promise(member: Member) -> float:
                writer = self.writes and bool(_WRITERS.intersection(terms(member.name)))
                return self.api.member_score(owner, member.name, member.doc) + writer

            ranked = sorted(reply.members, key=promise, reverse=True)
            self._members[type_name] = [self.api.member(owner, member) for member in ranked]
        return self._members[type_name]

    def _live_options(self, operation: Operation, target: Tree) -> TrialReply:
        if operation.symbol not in self._options:
            [self._options[operation.symbol]] = self.tester.each([target], self.input, _ASKING_SECONDS, "options")
        return self._options[operation.symbol]

    @cached_property
    def _followers(self) -> list[Operation]:
        return [found for found in self.api.of_kind("function", "static", "class") if found.parameters != ()]


def _flipped(parameter: Parameter) -> Tree:
    return trees.const((parameter.default or "").lower() != "true")


def _takes(operation: Operation, made: str) -> bool:
    first = operation.parameters[0] if operation.parameters else None
    return bool(first and (made in (first.annotation or "") or first.name == made.lower()))
