"""What differs between the languages that plans are written in. Everything else about plans and proof is shared."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple, Protocol, cast

from capability._model.binding import Binding, Plan
from capability._model.errors import CapabilityError
from capability._model.ports import Parameter
from capability._plans.tree import Tree, validate

_LANGUAGES = ("python", "javascript")


class Form(NamedTuple):
    """A way to hand over a value, and what it adds to a plan's cost. At zero or less, the parameter demands it."""

    cost: float
    tree: Tree


def priced(
    conversions: Iterable[tuple[float, str, Tree]], types: set[str], hints: set[str], *, takes_as_is: bool
) -> Iterator[Form]:
    """Each conversion comes with the words that ask for it. It is free if a type demands it, and cheap if hinted at."""
    for cost, wanted, tree in conversions:
        names = set(wanted.split())
        if types & names and not takes_as_is:
            yield Form(0, tree)
        else:
            yield Form(cost / 2 if hints & names else cost + 2 * takes_as_is, tree)


class Dialect(Protocol):
    """A language's spelling and idioms. A module `capability._plans.<language>.dialect` has one as `DIALECT`."""

    constructs: bool  # whether calling a class takes `new`
    types: Sequence[Tree]  # the language's own classes, for a parameter that takes one

    def show(self, tree: Tree, /) -> str:
        """The plan as one expression."""

    def parse(self, source: str, modules: Collection[str], named: Collection[str], /) -> Tree:
        """A caller's expression over a library's modules and the named arguments. Raises INVALID_CALL."""

    def program(self, binding: Binding, /) -> str:
        """The binding as a source file that needs nothing of this product, with its requirements pinned."""

    def forms(self, node: Tree, value: Any, parameter: Parameter | None, /) -> Iterator[Form]:
        """Conversions of an argument that a parameter might want. `value` is boundary data."""

    def views(self, node: Tree, /) -> Mapping[str, Tree]:
        """Conversions of a result, by name. The search asks for those below, and does without any that are missing.

        `text`, `length`, `truth`, `integer`, `number`, `list`, `sorted`, `fields` (an object's data), `decoded` and
        `hex` (of bytes), `encoded`, `lower`, `upper` and `trimmed` (of text).
        """

    def rounded(self, node: Tree, digits: int, /) -> Tree | None:
        """A number rounded to some decimal places."""

    def combinations(self, left: Tree, right: Tree, /) -> Mapping[str, Tree]:
        """Operators that objects can define, by the words for what each does."""


def dialect(language: str) -> Dialect:
    """The dialect of a language. Raises INVALID_PLAN for one that this release doesn't know."""
    if language not in _LANGUAGES:
        raise CapabilityError("INVALID_PLAN", f"This release has no call plans in {language!r}.")
    return cast(Dialect, import_module(f"capability._plans.{language}.dialect").DIALECT)


def plan(language: str, tree: Tree) -> Plan:
    """A checked tree with its printed form."""
    validate(tree)
    return Plan(language=language, call=dialect(language).show(tree), tree=tree)
