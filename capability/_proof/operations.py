"""A package's operations, ordered by how likely each is to serve an intent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from capability._model.ports import Candidate, Operation, Parameter
from capability._model.text import summary
from capability._plans import tree as trees
from capability._plans.tree import Tree
from capability._proof.trial_protocol import Member
from capability._ranking import Entry, Ranker, terms, words

# What libraries call the function that makes their central object, whatever its methods go on to do.
_ENTRANCES = frozenset(terms("open load loads parse read fromstring get lookup compile create make new"))
# Words that names are built with, and that say nothing about what is done.
_IDLE = frozenset(terms("get default make create calc calculate compute do run call obj object"))
_PHRASE_MATCH = 0.4
_HINTS = 10


def reference(operation: Operation) -> Tree:
    """The tree that imports an operation."""
    return trees.ref(operation.module, operation.path)


def last_name(operation: Operation) -> str:
    """An operation's own name; for a default export, its package's."""
    if operation.path == "default":
        return operation.module.rpartition("/")[2].removesuffix(".js")
    return operation.symbol.rpartition(".")[2]


def depth(operation: Operation) -> int:
    """How many modules below the package's top an operation is."""
    return operation.module.count(".") + max(operation.module.count("/") - operation.module.startswith("@"), 0)


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    """The terms of a name or sentence."""
    return frozenset(terms(text))


def share(name: str, said: frozenset[str]) -> float:
    """How much of a name some terms account for. Names run words together, as `isprime` does, so a part counts too."""
    parts = stems(name) - _IDLE
    return sum(_share(part, said) for part in parts) / len(parts) if parts else 0.0


@lru_cache(maxsize=4096)
def _share(part: str, said: frozenset[str]) -> float:
    if part in said:
        return 1.0
    inside = {word for word in said if len(word) >= 3 and (part.startswith(word) or part.endswith(word))}
    if inside:
        return min(0.3 + sum(map(len, inside)) / len(part), 1.0) * (1 if max(map(len, inside)) > 3 else 0.7)
    return 0.7 if len(part) >= 3 and any(word.startswith(part) for word in said) else 0.0  # an abbreviation


class RankedOperations:
    """Scores are the ranker's: about 0.3 is unrelated and 0.9 a close match."""

    def __init__(self, ranker: Ranker, intent: str, candidate: Candidate, operations: Sequence[Operation]) -> None:
        self.ranker, self.intent, self.candidate = ranker, intent, candidate
        self.about = {operation.module: summary(operation.doc) for operation in operations if not operation.path}
        self.operations = _distinct(operations)
        self.asked = frozenset(terms(intent))
        self._scores: dict[str, float] = {}
        self._members: dict[tuple[str, str], float] = defaultdict(float)
        self._by_path = {operation.path: operation for operation in reversed(self.operations)}
        self._by_path |= {f".{last_name(o)}": o for o in reversed(self.operations) if o.kind == "method" and o.doc}
        self._rank()

    @cached_property
    def phrases(self) -> list[tuple[str, float]]:
        """What the atlas says the package does, nearest the intent first. It is often in the package's own terms."""
        phrases = self.candidate.phrases
        return sorted(zip(phrases, self.ranker.similarity(self.intent, phrases), strict=True), key=lambda p: -p[1])

    @property
    def phrase(self) -> tuple[str, float]:
        """The nearest phrase and how near it is, if it is near at all."""
        return self.phrases[0] if self.phrases and self.phrases[0][1] >= _PHRASE_MATCH else ("", 0.0)

    def advertised(self, name: str) -> float:
        """How near the intent is to an atlas phrase that says a name."""
        return max((share(name, said) * (0.4 + 0.5 * near) for said, near in self._hints), default=0.0)

    @cached_property
    def _hints(self) -> list[tuple[frozenset[str], float]]:
        return [(stems(text), near) for text, near in self.phrases[:_HINTS]]

    def _rank(self) -> None:
        operations = self.operations
        entries = [self._entry(operation) for operation in operations]
        scores = self._ranked(self.intent, entries)
        if phrase := self.phrase[0]:
            pairs = zip(scores, self._ranked(phrase, entries), strict=True)
            scores = [max(direct, 0.5 * direct + 0.5 * hinted, 0.75 * hinted) for direct, hinted in pairs]
        named: dict[str, tuple[float, float]] = {}
        for position, operation in enumerate(operations):
            if (name := last_name(operation)) not in named:
                named[name] = share(name, self.asked), self.advertised(name)
            asked, hinted = named[name]
            scores[position] = max(scores[position], 0.5 * asked, hinted) + 0.06 * asked + 0.05 * hinted
        for operation, score in zip(operations, scores, strict=True):
            self._scores[operation.symbol] = score
            owner, _, name = operation.path.rpartition(".")
            if owner:
                for key in ((owner.rpartition(".")[2], name), (owner.rpartition(".")[2], ""), ("", name)):
                    self._members[key] = max(self._members[key], score)

    def score(self, operation: Operation) -> float:
        """How well an operation matches the intent."""
        return self._scores.get(operation.symbol, 0.0)

    def member_score(self, owner: str, name: str, doc: str) -> float:
        """How well a live object's member matches, by the score of its mined twin and by shared words."""
        mined = self._members.get((owner, name)) or 0.8 * self._members.get(("", name), 0.0)
        return max(mined, 0.2) + 0.3 * share(name, self.asked) + 0.03 * len(self.asked & stems(summary(doc)))

    def member(self, owner: str, member: Member) -> Operation:
        """A live object's member as an operation, with the signature and documentation that were mined for it."""
        live = member.operation("", f"{owner}.{member.name}")
        # Bundlers rename classes, and then a method's name is all that ties it to what was mined.
        mined = (
            self._by_path.get(live.path)
            or (None if live.doc or len(owner) > 2 else self._by_path.get(f".{member.name}"))
            or live
        )
        return replace(live, parameters=mined.parameters or live.parameters, doc=mined.doc or live.doc)

    def is_entrance(self, operation: Operation) -> bool:
        """Whether a function's name says that it makes an object to work on."""
        return operation.kind != "value" and _begins_an_object(last_name(operation))

    def starters(self) -> list[Operation]:
        """What a plan can begin with, likeliest first. A maker of objects is as likely as their best member."""

        def promise(operation: Operation) -> float:
            name = last_name(operation)
            made = [name] if operation.kind == "class" else re.findall(r"\w+", operation.returns or "")
            made += operation.path.split(".")[-2:-1] if operation.kind == "static" else []
            score = max([self.score(operation), *(self._members.get((owner, ""), 0) - 0.08 for owner in made)])
            if self.is_entrance(operation):
                score = max(score + 0.03, 0.6 if len(stems(name)) == 1 else 0.35)
            return score - 0.03 * depth(operation) - 0.15 * name.isupper()

        return sorted(self.of_kind("function", "class", "static", "value"), key=promise, reverse=True)

    def of_kind(self, *kinds: str) -> list[Operation]:
        """Operations of some kinds, best match first."""
        found = (operation for operation in self.operations if operation.kind in kinds)
        return sorted(found, key=lambda operation: 0.03 * depth(operation) - self.score(operation))

    def _entry(self, operation: Operation) -> Entry:
        parameters = " ".join(parameter.name for parameter in operation.parameters or ())
        detail = f"{self.about.get(operation.module, '')} {parameters} {operation.doc[:300]}"
        return Entry(" ".join(dict.fromkeys(words(operation.symbol))), summary(operation.doc)[:140], detail)

    def _ranked(self, query: str, entries: list[Entry]) -> list[float]:
        scores = [0.0] * len(entries)
        for hit in self.ranker.rank(query, entries, len(entries)):
            scores[hit.position] = hit.score
        return scores


def is_mentioned(api: RankedOperations, operation: Operation, parameter: Parameter) -> bool:
    """Whether the intent speaks of a parameter, in words that the operation's own name does not account for."""
    return share(parameter.name, api.asked - stems(operation.symbol)) >= 0.5


@lru_cache(maxsize=4096)
def _begins_an_object(name: str) -> bool:
    return words(name)[:1] == ["from"] or not _ENTRANCES.isdisjoint(terms(name)[:1])


def _distinct(operations: Iterable[Operation]) -> list[Operation]:
    """One operation for each definition, under its shortest name."""
    kept: dict[object, Operation] = {}
    for operation in sorted(operations, key=lambda operation: (operation.symbol.count("."), not operation.doc)):
        place = (operation.file, operation.line, operation.path) if operation.line else operation.symbol
        kept.setdefault((place, operation.kind == "script"), operation)
    return list(kept.values())
