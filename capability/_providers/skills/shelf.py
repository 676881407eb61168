"""What a skills source asks of the place where its skills are, and which of them it offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from capability._providers.health import Skipped
from capability._providers.skills.copies import Contents, Copy, Skill
from capability._ranking.text import words


@dataclass(frozen=True)
class Stock:
    """Copies in order of precedence, each with its contents. `facts` say where they are from, as JSON fields."""

    parts: Sequence[tuple[Copy, Contents]]
    facts: dict[str, Any]


class Shelf(Protocol):
    """Folders or a repository. Its source calls it under a lock."""

    def in_use(self) -> Stock:
        """What needs are served from."""

    def compare(self) -> tuple[Stock, Stock]:
        """The copy and the original. Nothing is applied."""

    def refresh(self) -> None:
        """Take in the original."""

    def repair(self, copy: Copy) -> None:
        """Make a damaged copy again."""


class Held(NamedTuple):
    """A skill, and the copy that holds it."""

    skill: Skill
    copy: Copy

    @property
    def location(self) -> str:
        """Where people would look for its skill file."""
        return _joined(self.copy.label, self.skill.path)


def select(stock: Stock) -> tuple[dict[str, Held], list[Skipped]]:
    """One skill for each name, whatever its case, and all that is left out.

    A foreign skill can't have the name of one of the user's in any spelling, for it could get that one's id.
    """
    own: dict[str, Held] = {}
    chosen: dict[str, Held] = {}
    skipped: list[Skipped] = []
    for copy, contents in stock.parts:
        skipped += [Skipped(_joined(copy.label, path), reason) for path, reason in contents.skipped]
        for skill in sorted(contents.skills, key=_precedence):
            held = Held(skill, copy)
            mine = own.get(key_of(skill.name)) if copy.is_foreign else None
            first = mine or chosen.setdefault(skill.name.casefold(), held)
            if not copy.is_foreign:
                own.setdefault(key_of(skill.name), first)
            if first is not held and first.skill.stamp != skill.stamp:  # equal stamps are the very same files
                why = "is identical" if first.skill.digest == skill.digest else f"has the same name, {skill.name}"
                skipped.append(Skipped(held.location, f"it is a duplicate: {first.location} comes first and {why}"))
    return {held.skill.name: held for held in chosen.values()}, skipped


def key_of(name: str) -> str:
    """A name in the form in which it is matched, so that `PDF Forms` finds `pdf-forms`."""
    return "".join(words(name)) or name


def _precedence(skill: Skill) -> tuple[bool, int, int, str]:
    # `pdf` goes before `pdf copy` and `old-pdf`, and a bundle before a link to its skill file alone.
    is_misplaced = skill.path.split("/")[-2:-1] != [skill.name]
    return is_misplaced, len(skill.files) == 1, skill.path.count("/"), skill.path


def _joined(label: str, path: str) -> str:
    return "/".join(filter(None, (label, path.removesuffix("/")))) or "."
