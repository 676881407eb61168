"""A catalogue of prepared tools, ready to be compared with intents."""

import threading
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from capability._model.ports import Candidate
from capability._ranking.columns import Column, best_of, column, each, zeros
from capability._ranking.embedding import DIMENSIONS, patiently
from capability._ranking.index_rows import spelling
from capability._ranking.intent import ParsedIntent
from capability._ranking.lexical import Lexicon
from capability._ranking.text import keywords
from capability._ranking.tool_text import ToolText
from capability._ranking.vectors import Vectors, between, cosines
from capability._ranking.vocabulary import SMALL_TALK

_READ_TOOLS = 64  # the model reads the whole of a catalogue no larger than this
_SKETCHED_TOOLS = 25_000  # among more than these, BM25 alone picks the headings
_HEADINGS = 150
_REMEMBERED_WORDS = 3_000


class Meaning(NamedTuple):
    """Cosines between an intent and what the model reads of a tool."""

    outline: float = 0
    heading: float = 0
    sentence: float = 0  # the nearest one
    bare: float = 0  # its outline's with the intent less its courtesy, names and values
    small_talk: float = 0  # its outline's with any request at all
    apt_outline: float = 0  # the first three again, with the intent as the adapter reads it
    apt_heading: float = 0
    apt_sentence: float = 0

    @property
    def overall(self) -> float:
        """One cosine that stands for them."""
        return (self.outline + max(self.heading, self.sentence)) / 2

    @property
    def apt(self) -> float:
        """The same, through the adapter."""
        return (self.apt_outline + max(self.apt_heading, self.apt_sentence)) / 2


class ToolIndex:
    """Safe to share between threads."""

    def __init__(self, tools: tuple[Candidate, ...], vectors: Vectors) -> None:
        self.tools, self.texts = tools, [ToolText(tool) for tool in tools]
        self.lexicon = Lexicon(text.row for text in self.texts)
        self.names: dict[str, set[int]] = {}
        for position, text in enumerate(self.texts):
            for name in {text.name, spelling(text.tool.id)} - {""}:
                self.names.setdefault(name, set()).add(position)
        self._vectors, self._embedding = vectors, threading.Lock()
        self._sketches: bytes | None = None
        self._words: dict[str, bytes] = {}

    def estimates(self, request: ParsedIntent, leaning: Column) -> Column:
        """About how near each tool is to an intent. `leaning` is what else speaks for each. Raises NoModel.

        The model takes about 30 ms to read a long definition. So in a large catalogue sketches find the likelier
        tools, and it reads only their headings. What is cached plays no part, so a first need is answered as any other.
        Nor do the intent's values, so a need that is repeated with others reaches tools that have been read.
        """
        size = len(self.texts)
        if size <= _READ_TOOLS:
            return [meaning.apt for meaning in self.meaning(request, range(size)).values()]
        asked = self._vectors.request(request.bare)
        estimates = self._sketched(request.bare, asked) if size <= _SKETCHED_TOOLS else zeros(size)
        likelier = best_of(each(lambda near, lean: 2 * near + lean, estimates, leaning), _HEADINGS)
        headings = [(self.texts[at].heading, *self.tools[at].phrases) for at in likelier]
        for at, near in zip(likelier, *self._nearest(headings, asked), strict=True):
            estimates[at] += max(near, 0)
        return estimates

    def meaning(self, request: ParsedIntent, positions: Collection[int]) -> dict[int, Meaning]:
        """How near some tools are to an intent. Raises NoModel."""
        texts, vectors = [self.texts[at] for at in positions], self._vectors
        said, bare, any_request = (
            vectors.matrix([views]) for views in ((request.intent,), (request.bare,), SMALL_TALK)
        )
        meant = vectors.request(request.intent)
        outline, apt_outline, *others = self._nearest([(t.outline,) for t in texts], said, meant, bare, any_request)
        heading, apt_heading = self._nearest([(text.heading,) for text in texts], said, meant)
        sentence, apt_sentence = self._nearest([text.sentences for text in texts], said, meant)
        rows = zip(outline, heading, sentence, *others, apt_outline, apt_heading, apt_sentence, strict=True)
        return dict(zip(positions, map(Meaning._make, rows), strict=True))

    def nearness(self, asked: Sequence[str], offered: Iterable[str]) -> dict[str, tuple[float, ...]]:
        """The cosines of each offered text with all that are asked. Raises NoModel."""
        offered = list(dict.fromkeys(offered))
        known = self._words if len(self._words) < _REMEMBERED_WORDS else {}  # a catalogue's words keep coming up
        missing = [text for text in dict.fromkeys([*asked, *offered]) if text not in known]
        found = self._vectors.matrix([(text,) for text in missing])
        known.update({text: found[at * DIMENSIONS : (at + 1) * DIMENSIONS] for at, text in enumerate(missing)})
        self._words, matrix = known, b"".join(map(known.__getitem__, offered))
        columns = [cosines(matrix, known[text]) for text in asked]
        return dict(zip(offered, zip(*columns, strict=True), strict=True))

    def _nearest(self, groups: Sequence[Sequence[str]], *asked: bytes) -> list[list[float]]:
        """For each vector and each group of texts, the cosine of the nearest text."""
        matrix = self._vectors.matrix([(text,) for group in groups for text in group])
        columns = (iter(cosines(matrix, vector)) for vector in asked)
        return [[max(islice(near, len(group))) for group in groups] for near in columns]

    def _sketched(self, intent: str, asked: bytes) -> Column:
        with patiently(self._embedding):
            if self._sketches is None:
                self._sketches = self._vectors.sketches(
                    [(text.title, text.outline, text.purpose) for text in self.texts]
                )
        sketch = self._vectors.sketches([(" ".join(keywords(intent)) or intent,)])
        return column(cosines(self._sketches, between(asked, sketch)))
