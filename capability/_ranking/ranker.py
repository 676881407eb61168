"""Scores from words and meaning together, and the reuse of indexes."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import add
from typing import Any, NamedTuple

from capability._model.need import Need
from capability._model.ports import Candidate
from capability._ranking.columns import best_of, listed
from capability._ranking.embedding import NoModel, patiently
from capability._ranking.index_rows import Row, rows_of, spelling
from capability._ranking.lexical import Lexicon
from capability._ranking.text import keywords, terms
from capability._ranking.tool_index import ToolIndex
from capability._ranking.tool_odds import NAMED_SCORE, WORDS_ALONE, Shortlist
from capability._ranking.vectors import Vectors, cosines
from capability._system.settings import Settings

_WHOLE_LIST_ROWS = 150  # a longer list is used too seldom to repay embedding all of it
_WHOLE_CATALOGUE_ROWS = 25_000
_SHORTLIST_ROWS = 80
_KEPT_INDEXES = 12
_KEPT_TOOL_INDEXES = 3
_KEPT_OTHER_ROWS = 25_000
_UNRANKED = 15_001


class Entry(NamedTuple):
    """Something to rank. Words count most in `name` and least in `detail`."""

    name: str
    text: str = ""
    detail: str = ""


class Hit(NamedTuple):
    """An entry's position in the list that was ranked, and its score."""

    position: int
    score: float


class _Index:
    def __init__(self, items: tuple[Any, ...], describe: Callable[[Any], list[Row]]) -> None:
        self.items = items
        self.rows: list[Row] = []
        self.starts = [0]  # where each item's rows begin
        self.names: dict[str, list[int]] = {}
        self.priors: list[tuple[int, float]] = []
        for position, item in enumerate(items):
            self.rows += describe(item)
            self.starts.append(len(self.rows))
            if isinstance(item, Candidate):
                for name in {spelling(item.name), spelling(item.id)} - {""}:
                    self.names.setdefault(name, []).append(position)
                if item.popularity:
                    self.priors.append((position, _prior(item.popularity)))
        self.lexicon = Lexicon((row.name, row.text, row.detail) for row in self.rows)
        self.embedding = threading.Lock()
        self.matrix: bytes | None = None


class Ranker:
    """Ranks by cosine plus a BM25 term: about 0.3 is unrelated, 0.6 on topic, 0.9 a close match.

    Without the model, BM25 is mapped to the same scale and `note` says so. Safe to share between threads.
    """

    def __init__(self, settings: Settings) -> None:
        self.note: str | None = None
        self._vectors = Vectors(settings)
        self._indexes: list[_Index] = []
        self._tools: list[ToolIndex] = []
        self._lock = threading.Lock()

    def rank(self, query: str, entries: Sequence[Entry], limit: int) -> list[Hit]:
        """The best `limit` entries, ties in list order. In a long list only BM25's best are judged by meaning too."""
        if not entries or limit <= 0:
            return []
        index = self._index(tuple(entries), lambda entry: [Row(*entry)])
        scores = self._scores(query, index, _WHOLE_LIST_ROWS)
        return [Hit(position, scores[position]) for position in best_of(scores, limit)]

    def candidates(self, intent: str, groups: Sequence[Sequence[Candidate]], limit: int) -> list[Candidate]:
        """The best `limit` of several catalogues, scored, ties in the order given."""
        items = tuple(chain.from_iterable(groups))
        if not items or limit <= 0:
            return []
        index = self._index(items, rows_of)
        scores = self._scores(intent, index, _WHOLE_CATALOGUE_ROWS)
        if len(index.rows) > len(items):
            scores = [max(scores[start:end]) for start, end in pairwise(index.starts)]
        for position in index.names.get(spelling(intent), ()):
            scores[position] = max(scores[position], NAMED_SCORE)
        for position, prior in index.priors:
            scores[position] += prior
        return [replace(items[position], score=scores[position]) for position in best_of(scores, limit)]

    def shortlist(self, need: Need, tools: Sequence[Candidate]) -> Shortlist:
        """The prepared tools that a need most likely means, of one or more."""
        offered = tuple(tools)
        with patiently(self._lock):
            index = next((one for one in self._tools if one.tools is offered or one.tools == offered), None)
            index = index or ToolIndex(offered, self._vectors)
            index.tools = offered  # next time the comparison is by identity
            self._tools = [index, *[other for other in self._tools if other is not index][:_KEPT_TOOL_INDEXES]]
        try:
            found = Shortlist(index, need, by_meaning=True)
        except NoModel as error:
            self._explain(error)
            return Shortlist(index, need, by_meaning=False)
        if self._vectors.model.loaded:
            self.note = None
        return found

    def similarity(self, query: str, texts: Sequence[str]) -> list[float]:
        """How near each text is to the query in meaning, up to 1; by shared words if there is no model."""
        return self._nearness(query, texts, lambda query: self._vectors.matrix([(query,)]))

    def aptness(self, intent: str, texts: Sequence[str]) -> list[float]:
        """The same, for how well what each text describes would serve an intent."""
        return self._nearness(intent, texts, self._vectors.request)

    def along(self, text: str, direction: bytes) -> float | None:
        """The cosine of a text's vector with another, if there is a model."""
        try:
            return cosines(self._vectors.matrix([(text,)]), direction)[0]
        except NoModel as error:
            self._explain(error)
            return None

    def unload_model(self) -> None:
        """Free the model's 40 MB. A new text loads it again, and a thread that is using it keeps it meanwhile."""
        self._vectors.model.close()

    def close(self) -> None:
        """Release the model, the cache and the indexes."""
        self._indexes, self._tools = [], []
        self._vectors.close()

    def _nearness(self, query: str, texts: Sequence[str], vector: Callable[[str], bytes]) -> list[float]:
        if not texts:
            return []
        try:
            return cosines(self._vectors.matrix([(text,) for text in texts]), vector(query))
        except NoModel as error:
            self._explain(error)
        asked, offered = set(terms(query)), [set(terms(text)) for text in texts]
        return [len(asked & found) / (math.sqrt(len(asked) * len(found)) or 1) for found in offered]

    def _scores(self, query: str, index: _Index, whole_rows: int) -> list[float]:
        lexical = listed(index.lexicon.scores(query))
        try:
            # The second view drops the politeness and the numbers, which draw a request towards chatty descriptions.
            vector = self._vectors.matrix([(query, " ".join(keywords(query)) or query)])
            if len(index.rows) <= whole_rows:
                meaning = cosines(self._matrix(index), vector)
            else:
                meaning, chosen = [0.0] * len(lexical), best_of(lexical, _SHORTLIST_ROWS)
                matrix = self._vectors.matrix([index.rows[row].views for row in chosen])
                for row, cosine in zip(chosen, cosines(matrix, vector), strict=True):
                    meaning[row] = max(cosine, 0.0)
        except NoModel as error:
            self._explain(error)
            return [WORDS_ALONE * math.sqrt(score) for score in lexical]
        if self._vectors.model.loaded:
            self.note = None
        return list(map(add, meaning, lexical))

    def _matrix(self, index: _Index) -> bytes:
        with patiently(index.embedding):
            if index.matrix is None:
                index.matrix = self._vectors.matrix([row.views for row in index.rows])
            return index.matrix

    def _index(self, items: tuple[Any, ...], describe: Callable[[Any], list[Row]]) -> _Index:
        with patiently(self._lock):
            index = next((index for index in self._indexes if index.items == items), None) or _Index(items, describe)
            index.items = items  # next time the comparison is by identity
            others = [other for other in self._indexes if other is not index][:_KEPT_INDEXES]
            while sum(len(other.rows) for other in others) > _KEPT_OTHER_ROWS and len(others) > 1:
                others.pop()
            self._indexes = [index, *others]
            return index

    def _explain(self, error: NoModel) -> None:
        self.note = f"Ranked by words alone (BM25), because {error}."


def _prior(popularity: int) -> float:
    return 0.015 * math.log(_UNRANKED / min(max(popularity, 1), _UNRANKED))
