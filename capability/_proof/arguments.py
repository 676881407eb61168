"""The ways in which some values can be handed to an operation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations, takewhile
from typing import Any, NamedTuple

from capability._model import json_values
from capability._model.ports import Operation, Parameter
from capability._model.shapes import json_type
from capability._plans import Dialect
from capability._plans import tree as trees
from capability._plans.arguments import is_required
from capability._plans.tree import Slot, Tree
from capability._ranking import terms

Constants = Callable[[Parameter], Sequence[tuple[float, Tree]]]

OPAQUE: Any = object()
UNDEFINED = trees.ref("globalThis", "undefined")
_UNKNOWN = (Parameter("args", "varargs"), Parameter("kwargs", "varkeywords"))
_FILLS = 24
_FILLING = 2.0
_MISFIT = 2.0


class Given(NamedTuple):
    """A value at hand: a caller's argument, or a result. `value` is OPAQUE where it must be passed as it is."""

    tree: Tree
    value: Any = OPAQUE
    name: str | None = None


class Arrangement(NamedTuple):
    """A call's arguments, and how far they are from the obvious ones."""

    cost: float
    args: tuple[Tree, ...]
    kwargs: dict[str, Tree]
    named: Tree | None = None

    def call(self, target: Tree, *, new: bool = False) -> Tree:
        """The call of a target with these arguments."""
        extra = ({"named": self.named} if self.named else {}) | ({"new": True} if new else {})
        return trees.call(target, self.args, self.kwargs) | extra


class Later(NamedTuple):
    """Arrangements that cost at least so much. Most are never reached, so they are listed only on demand."""

    cost: float
    listed: Callable[[], Iterator["Arrangement | Later"]]


def given(slot: Slot, value: Any) -> Given:
    """One of the caller's arguments. Binary content keeps its proven form, whichever way it comes later."""
    form = {"as": "file" if "$file" in value else "bytes"} if json_values.is_tagged(value) and "$bytes" in value else {}
    return Given(trees.arg(slot) | form, value, slot if isinstance(slot, str) else None)


def options_place(parameters: Sequence[Parameter]) -> int:
    """Where options go in an object, that object's position: just before its fields, which are listed as keywords."""
    return len(list(takewhile(lambda parameter: parameter.kind != "keyword", parameters))) - 1


class Arranger:
    """Fits values to one operation's parameters."""

    def __init__(self, dialect: Dialect, operation: Operation) -> None:
        self._dialect = dialect
        self._parameters = _UNKNOWN if operation.parameters is None else operation.parameters
        self._ordered = [p for p in self._parameters if p.kind in ("positional", "either")]
        self._rest = next((p for p in self._parameters if p.kind == "varargs"), None)
        self._open = any(p.kind == "varkeywords" for p in self._parameters)

    def obvious(self, values: Sequence[Given]) -> Arrangement | None:
        """The values in order, converted only where a parameter's type demands it; None if they don't fit."""
        for cost, placed in self._in_order(values):
            if not self._missing(placed):
                chosen = [(parameter, self._forms(value, parameter)[0]) for parameter, value in placed]
                return self._arranged(cost + sum(form[0] for _, form in chosen), [(p, form[1]) for p, form in chosen])
        return None

    def varied(self, values: Sequence[Given], constants: Constants) -> Iterator["Arrangement | Later"]:
        """The values reordered, named, converted, packed or spread, with a constant for one parameter that is left."""
        for cost, placed in self._placements(values):
            if len(missing := self._missing(placed)) <= 1:
                yield Later(cost + _FILLING * len(missing), partial(self._converted, cost, placed, missing, constants))
        yield from self._spreads(values)

    def _converted(
        self, cost: float, placed: list[tuple[Parameter, Given]], missing: list[Parameter], constants: Constants
    ) -> Iterator["Arrangement | Later"]:
        def filled(cost: float, chosen: list[tuple[Parameter, Tree]], empty: Parameter) -> Iterator[Arrangement]:
            for extra, tree in constants(empty)[:_FILLS]:
                yield self._arranged(cost + extra, [*chosen, (empty, tree)])

        for converting, chosen in self._conversions(placed):
            if not missing:
                yield self._arranged(cost + converting, chosen)
            if empty := missing[0] if missing else None if placed else self._rest:
                least = cost + converting + _FILLING + (not missing)
                yield Later(least, partial(filled, least, chosen, empty))

    def _in_order(self, values: Sequence[Given]) -> Iterator[tuple[float, list[tuple[Parameter, Given]]]]:
        """Named values go to the parameters of their names. The others fill those that are left, in order."""
        by_name = {p.name: p for p in self._parameters if p.kind in ("positional", "either", "keyword")}
        known = [(by_name[value.name], value) for value in values if value.name in by_name]
        others = [value for value in values if value.name not in by_name]
        strangers = [(Parameter(value.name, "keyword"), value) for value in others if value.name]
        free = [p for p in self._ordered if all(p is not taken for taken, _ in known)]
        free += [self._rest] * len(others) if self._rest else []
        if strangers and self._open and len(unnamed := [value for value in others if not value.name]) <= len(free):
            yield 0, [*zip(free, unnamed, strict=False), *known, *strangers]
        if len(others) <= len(free):
            yield 0.3 * len(strangers), [*zip(free, others, strict=False), *known]

    def _placements(self, values: Sequence[Given]) -> Iterator[tuple[float, list[tuple[Parameter, Given]]]]:
        orders = permutations(values) if len(values) <= 3 else (values, values[::-1])
        for position, order in enumerate(orders):
            for cost, placed in self._in_order(order):
                yield cost + (position > 0) * 0.6 * len(values), placed
        required = [p for p in self._ordered if is_required(p)]
        if len(required) == len(values) + 1:  # a constant may come first
            for skipped in range(len(values)):
                yield 0.7, list(zip(required[:skipped] + required[skipped + 1 :], values, strict=True))
        for count in range(1, min(len(values), 2) + 1):
            for _, placed in self._in_order(values[:-count]):
                taken = {parameter.name for parameter, _ in placed}
                free = [p for p in self._parameters if p.kind in ("either", "keyword") and p.name not in taken]
                for chosen in permutations(free[: 12 if count == 1 else 6], count):
                    pairs = list(zip(chosen, values[-count:], strict=True))
                    yield sum(_naming(*pair) for pair in pairs) + (not placed), [*placed, *pairs]
        for start in range(min(len(values) - 1, 2)):
            packed = Given({"tuple" if start else "list": [value.tree for value in values[start:]]})
            yield from ((2 + cost, placed) for cost, placed in self._in_order([*values[:start], packed]))
        if len(values) == 4:
            points = [Given({"tuple": [value.tree for value in values[at : at + 2]]}) for at in (0, 2)]
            yield from ((2 + cost, placed) for cost, placed in self._in_order(points))
        if len(values) == 1 and isinstance(values[0].value, str):
            yield from ((4 + cost, placed) for cost, placed in self._in_order([Given({"list": [values[0].tree]})]))

    def _spreads(self, values: Sequence[Given]) -> Iterator[Arrangement]:
        flat = [isinstance(value.value, list) for value in values]
        count = sum(len(value.value) if spread else 1 for value, spread in zip(values, flat, strict=True))
        if any(flat) and sum(map(is_required, self._ordered)) <= count and (self._rest or count <= len(self._ordered)):
            args = (
                {"spread": value.tree} if spread else value.tree for value, spread in zip(values, flat, strict=True)
            )
            yield Arrangement(1.2, tuple(args), {})
        fields = values[-1].value if values and json_type(values[-1].value) == "object" else None
        if fields and (self._open or fields.keys() <= {parameter.name for parameter in self._parameters}):
            yield Arrangement(1.5, tuple(value.tree for value in values[:-1]), {}, values[-1].tree)

    def _missing(self, placed: list[tuple[Parameter, Given]]) -> list[Parameter]:
        taken = {parameter.name for parameter, _ in placed}
        return [parameter for parameter in self._parameters if is_required(parameter) and parameter.name not in taken]

    def _forms(self, value: Given, parameter: Parameter) -> list[tuple[float, Tree]]:
        """The value as it is and converted, cheapest first."""
        if value.value is OPAQUE:
            return [(0, value.tree)]
        converted = list(self._dialect.forms(value.tree, value.value, parameter))
        unwanted = any(form.cost <= 0 for form in converted) or not _suits(parameter, value.value)
        return sorted([(_MISFIT * unwanted, value.tree), *converted], key=lambda form: form[0])

    def _conversions(
        self, placed: list[tuple[Parameter, Given]]
    ) -> Iterator[tuple[float, list[tuple[Parameter, Tree]]]]:
        """The cheapest forms; then one value in another form; then all values in the same other form."""
        forms = [self._forms(value, parameter) for parameter, value in placed]
        picks = [[0] * len(forms)]
        picks += [
            [n * (at == one) for at in range(len(forms))] for one, f in enumerate(forms) for n in range(1, len(f))
        ]
        if len(varying := [len(f) for f in forms if len(f) > 1]) > 1:
            picks += [[n if n < len(f) else 0 for f in forms] for n in range(1, max(varying))]
        for pick in picks:
            chosen = [options[n] for options, n in zip(forms, pick, strict=True)]
            costs = [cost for cost, _ in chosen]
            cost = max(costs, default=0) * 0.7 + sum(costs) * 0.3
            yield cost, [(parameter, form[1]) for (parameter, _), form in zip(placed, chosen, strict=True)]

    def _arranged(self, cost: float, chosen: list[tuple[Parameter, Tree]]) -> Arrangement:
        """Pass by position as far as there is no gap, and from there by name."""
        kwargs = {parameter.name: tree for parameter, tree in chosen if parameter.kind != "varargs"}
        if self._dialect.constructs and kwargs:  # there are no named arguments, so `undefined` fills the gaps
            names = [parameter.name for parameter in self._ordered]
            count = max((at + 1 for at, name in enumerate(names) if name in kwargs), default=0)
            if kwargs.keys() - set(names):
                count = max(count, options_place(self._parameters))
            kwargs = dict.fromkeys(names[:count], UNDEFINED) | kwargs
        args: list[Tree] = []
        for parameter in self._ordered:
            if parameter.name not in kwargs:
                break
            args.append(kwargs.pop(parameter.name))
        args += [tree for parameter, tree in chosen if parameter.kind == "varargs"]
        return Arrangement(cost, tuple(args), kwargs)


def _naming(parameter: Parameter, value: Given) -> float:
    """The cost of passing a value to an optional parameter that is not next in order."""
    if is_required(parameter) or (value.name and set(terms(value.name)) & set(terms(parameter.name))):
        return 0.5
    return 2 if value.value is OPAQUE or _suits(parameter, value.value) else 4


def _suits(parameter: Parameter, value: Any) -> bool:
    declared = (parameter.schema or {}).get("type")
    if parameter.default in ("True", "False"):
        declared = declared or "boolean"
    kind = json_type(value)
    if not declared or kind == "bytes":
        return True
    accepted = [declared] if isinstance(declared, str) else declared
    return kind in accepted or (kind in ("integer", "number") and ("number" in accepted or "integer" in accepted))
