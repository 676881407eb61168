"""A need that nothing met, and how each source answered."""

import re
import unicodedata
from typing import Any, Literal

from pydantic import ConfigDict, Field

from capability._model.base import Model
from capability._model.binding import Schema
from capability._model.need import Example
from capability._model.text import timestamp


class Required(Model):
    """What would fill a gap. Examples sit in the `examples` of the two schemas, pair by pair."""

    input: Schema | None = None
    output: Schema | None = None
    effects_ceiling: tuple[str, ...] = ()
    verification: tuple[str, ...] = Field(min_length=1)


class GapEvidence(Model):
    """The nearest candidates, each with why it was rejected."""

    native_candidates: tuple[Any, ...] = ()
    external_candidates: tuple[Any, ...] = ()
    composition_attempts: tuple[Any, ...] = ()


class Gap(Model):
    """A need that nothing met, in a form that someone can build from."""

    model_config = ConfigDict(extra="forbid")

    gap_version: Literal["0.1"] = "0.1"
    id: str
    intent: str
    created_at: str = Field(default_factory=timestamp)
    required: Required
    searched: tuple[str, ...]
    evidence: GapEvidence
    status: Literal["unresolved"] = "unresolved"


class Considered(Model):
    """How one source answered."""

    provider: str
    kind: str
    state: Literal["searched", "unreachable", "unavailable"]
    candidates: int = 0
    detail: str | None = None


def examples_of(gap: Gap) -> list[Example]:
    """The pairs that a gap's two schemas hold."""
    inputs, outputs = ((schema or {}).get("examples", []) for schema in (gap.required.input, gap.required.output))
    return [Example(input=given, output=wanted) for given, wanted in zip(inputs, outputs, strict=False)]


def spelling_of(intent: str) -> str:
    """What the spellings of one need share: its words and signs, without case, Latin accents or punctuation."""
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", intent)).casefold()
    return " ".join(re.sub(r"""[-_.,;:!?'"`()]""", " ", plain).split())
