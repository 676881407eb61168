"""What is indexed for a tool, a package or an entry."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from capability._model.ports import Candidate
from capability._model.text import summary
from capability._ranking.text import words

_DETAIL_CHARS = 1_500


class Row(NamedTuple):
    """One document: three fields for BM25, and whether the model reads them all or only `text`."""

    name: str
    text: str
    detail: str
    phrase: bool = False

    @property
    def views(self) -> tuple[str, ...]:
        """What the model reads: everything, then all but the detail, then the first sentence alone."""
        if self.phrase:
            return (self.text,)
        name, text = spelling(self.name), self.text
        views = ((name, text, self.detail), (name, text), (summary(text) or name,))
        return tuple(". ".join(filter(None, parts)) for parts in views)


def spelling(name: str) -> str:
    """A name as plain words, so that `get_time`, `getTime` and "Get time." compare equal."""
    return " ".join(words(name))


def rows_of(candidate: Candidate) -> list[Row]:
    """A row for each phrase of a candidate, or else one for its name, description and parameters."""
    if candidate.phrases:
        return [Row("", phrase, candidate.name, phrase=True) for phrase in candidate.phrases]
    return [Row(candidate.name, description(candidate), parameters(candidate))]


def description(candidate: Candidate) -> str:
    """What a candidate says of itself."""
    return candidate.description or (candidate.contract.description if candidate.contract else "")


def parameters(candidate: Candidate) -> str:
    """The names, descriptions and choices of a tool's parameters."""
    return " ".join(_described(candidate.contract and candidate.contract.input, 3))[:_DETAIL_CHARS]


def _described(schema: Any, depth: int) -> Iterator[str]:
    if not isinstance(schema, dict) or not depth:
        return
    for parts in map(schema.get, ("allOf", "anyOf", "oneOf")):
        for part in parts[:4] if isinstance(parts, list) else ():
            yield from _described(part, depth - 1)
    properties = schema.get("properties")
    for name, field in properties.items() if isinstance(properties, dict) else ():
        yield spelling(name)
        if isinstance(field, dict):
            if isinstance(text := field.get("description"), str):
                yield text
            if isinstance(choices := field.get("enum"), list):
                yield from (choice for choice in choices[:20] if isinstance(choice, str))
            yield from _described(field, depth - 1)
