"""Everything that is measured of a need and a tool. What each measure is worth is fitted, not set here."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from operator import mul
from statistics import fmean
from typing import Any, NamedTuple

from capability._ranking.input_fit import Fit
from capability._ranking.intent import ParsedIntent
from capability._ranking.text import keywords, terms
from capability._ranking.tool_index import Meaning, ToolIndex
from capability._ranking.tool_text import ToolText
from capability._ranking.vocabulary import JOINTS, LIGHT, MANNERS, families, synonyms

# These only bring measures to a range of 0 to 1.
_RELATED, _SYNONYMOUS = (0.3, 0.9), (0.5, 0.85)  # cosines between single words
_TERSE, _WORDY = (16, 6), (0, 20)  # words in an intent
_COMPARED_WORDS, _MANY_WORDS, _MANY_KEYS, _MANY_TOPICS = 24, 3, 5, 6


class Evidence(NamedTuple):
    """Each measure counts for the tool, or may count either way if it is in `UNSIGNED`."""

    outline: float  # these eight are those of `Meaning`
    heading: float
    sentence: float
    bare: float
    small_talk: float
    apt_outline: float
    apt_heading: float
    apt_sentence: float
    lexical: float  # BM25's term
    gist: float  # `apt_outline` and `apt_sentence`, in a long request
    matched: float  # how many of the intent's words, or words like them, are in the tool's title; rare ones count more
    covered: float  # the share of them that is anywhere in its definition
    returned: float  # the share that only the fields of its result have
    verb: float  # the intent's first word is in the title
    summarized: float  # the share of the tool's first sentence that is in the intent
    whole: float  # no word is left over, in the intent or in the tool's name
    swapped: float  # much is shared, but each has a word of its own, as "ship an order" and `refund_order` do
    narrower: float  # a short command is all there, but the name says more: "delete a course", `delete_course_review`
    riskier: float  # the same, for a tool that may write
    general: float  # it is a built-in, and the intent has a word that it knows nothing of
    manner: float  # the intent is nearer to this tool's way of acting, such as listing or deleting, than to the others
    clash: float  # a short command's verb is of another family than the tool's
    only_reads: float  # the tool reads, and the intent opens with no word for that
    inactive: float  # the same, where that word is plainly a verb
    changes: float  # the intent is a question, and the tool changes something
    lists: float  # the intent asks which or who, and the tool lists
    destroys: float
    opposed: float
    miscounted: float
    deprecated: float
    refuses: float  # its schema does not take the input
    declared: float  # the share of the input's keys that it declares, if it refuses
    undeclared: float  # it takes the input, but would pass over a key
    strays: float  # the share of the keys in a body that it would pass over
    keys: float  # how many of the input's keys it declares, if it takes them
    filled: float  # the share of its fields that the input gives
    bodiless: float  # it has a body, and the input has none
    has_input: float
    nested: float  # how long its path is
    wordy: float


UNSIGNED = ("has_input", "nested", "wordy")


class Comparison:
    """One need with its input's keys, held against a shortlist. The tools in `read` are compared by meaning too.

    Raises NoModel if there are any.
    """

    def __init__(
        self, index: ToolIndex, request: ParsedIntent, input: Any, keys: set[str], read: Sequence[ToolText]
    ) -> None:
        self._request, self._input, self._keys, self._rarity = request, input, keys, cache(index.lexicon.rarity)
        self._asked = asked = keywords(" ".join(request.words))[:_COMPARED_WORDS] or ["it"]
        self._said = set(terms(" ".join([request.intent, *request.words])))
        self._stems = [_stems(word) for word in asked]
        # Names and values that the caller supplies say little about the operation.
        self._weights = [self._rarity(word) / (5 if word in request.arguments else 1) for word in asked]
        self._core = [at for at, word in enumerate(asked) if _is_core(word) and word not in request.arguments]
        self._near: dict[str, tuple[float, ...]] = {}
        self._manners: dict[str | None, float] = {}
        if read:
            self._near = index.nearness(asked, (word for text in read for word in text.words))
            near = index.nearness([request.intent], (phrase for phrases in MANNERS.values() for phrase in phrases))
            means = {manner: fmean(near[phrase][0] for phrase in phrases) for manner, phrases in MANNERS.items()}
            self._manners = {manner: 5 * (mean - fmean(means.values())) for manner, mean in means.items()}

    def evidence(self, text: ToolText, meaning: Meaning, lexical: float, fit: Fit | None) -> Evidence:
        """`fit` is None without an input."""
        request, action, tool, keys = self._request, text.action, text.tool, self._keys
        terse = _scaled(len(request.words), _TERSE)
        titled = self._found(text.title_terms, text.title_words, _RELATED)
        # Only leftovers are compared: with Celsius on both sides, Kelvin is not another word for it.
        left = [word for word in text.title_words if self._said.isdisjoint(_own_stems(word))]
        explained = self._found(text.terms, left, _SYNONYMOUS)
        least = min((explained[at] for at in self._core), default=0.5)
        unmatched = [at for at, stems in enumerate(self._stems) if stems.isdisjoint(text.title_terms)]
        named = min((self._is_asked(word, unmatched, _SYNONYMOUS) for word in _core(text.name)), default=0.5)
        narrower = least * terse * (1 - self._is_asked(head, unmatched, _SYNONYMOUS)) if (head := _head(text)) else 0
        summary = _core(text.summary)[:_COMPARED_WORDS]
        summarized = [self._is_asked(word, range(len(self._asked)), _RELATED) for word in summary]
        only_returned = [found * (1 - was) for found, was in zip(self._found(text.returned), titled, strict=True)]
        known, takes = len(keys & text.keys), bool(fit and not fit.faults)
        return Evidence(
            outline=meaning.outline,
            heading=meaning.heading,
            sentence=meaning.sentence,
            bare=meaning.bare,
            small_talk=-meaning.small_talk,
            apt_outline=meaning.apt_outline,
            apt_heading=meaning.apt_heading,
            apt_sentence=meaning.apt_sentence,
            lexical=lexical,
            gist=(meaning.apt_outline + meaning.apt_sentence) * (1 - terse),
            matched=min(sum(map(mul, titled, self._weights)) / _MANY_WORDS, 1),
            covered=fmean(self._found(text.terms, text.words, _RELATED), self._weights),
            returned=action.reads * fmean(only_returned, self._weights),
            verb=titled[0],
            summarized=fmean(summarized, list(map(self._rarity, summary))) if summary else 0.5,
            whole=least * named * terse,
            swapped=-(1 - least) * (1 - named) * fmean(self._found(text.title_terms), self._weights),
            narrower=-narrower,
            riskier=-narrower * text.may_write,
            general=-(1 - least) * text.is_general,
            manner=self._manners.get(action.manner, 0),
            clash=-terse * bool(request.kinds and action.kinds and not request.kinds & action.kinds),
            only_reads=-(action.reads and not request.kinds),
            inactive=-terse * action.only_reads(request),
            changes=-bool(request.question and action.changes),
            lists=request.question in ("which", "who") and action.manner == "list",
            destroys=-action.destroys_unasked(request),
            opposed=-terse * action.opposes(request),
            miscounted=-terse * action.miscounts(request),
            deprecated=-text.is_deprecated,
            refuses=-bool(fit and fit.faults),
            declared=known / len(keys) if keys and not takes else 0,
            undeclared=-(takes and bool(text.keys) and known < len(keys)),
            strays=-text.strays(self._input),
            keys=takes * min(len(keys & text.keys - {"body"}) / _MANY_KEYS, 1),
            filled=takes * (known + 1) / (len(text.keys) + 1),
            bodiless=-(takes and "body" in text.keys and "body" not in keys),
            has_input=fit is not None,
            nested=min(len(tool.topics) / _MANY_TOPICS, 1),
            wordy=_scaled(len(request.words), _WORDY),
        )

    def _found(self, stems: set[str], words: Sequence[str] = (), scale: tuple[float, float] = _RELATED) -> list[float]:
        """For each word of the intent, 1 if it is among the stems, and else how near it comes to one of the words."""
        rows = [self._near[word] for word in words if word in self._near] or [(0.0,) * len(self._asked)]
        nearest = map(max, zip(*rows, strict=True))
        return [1.0 if own & stems else _scaled(near, scale) for own, near in zip(self._stems, nearest, strict=True)]

    def _is_asked(self, word: str, among: Iterable[int], scale: tuple[float, float]) -> float:
        if _stems(word) & self._said:
            return 1.0
        return _scaled(max((self._near[word][at] for at in among), default=0), scale) if word in self._near else 0.0


@lru_cache(maxsize=20_000)
def _stems(word: str) -> frozenset[str]:
    return frozenset(terms(" ".join(synonyms(word))))


@lru_cache(maxsize=20_000)
def _own_stems(word: str) -> tuple[str, ...]:
    return tuple(terms(word))


@lru_cache(maxsize=20_000)
def _is_core(word: str) -> bool:
    return word not in LIGHT and not families(word)


@lru_cache(maxsize=2_000)
def _core(text: str) -> tuple[str, ...]:
    return tuple(filter(_is_core, keywords(text)))


def _head(text: ToolText) -> str | None:
    """The last word of the object in a tool's first sentence, if its name has that too."""
    phrase = _core(" ".join(takewhile(lambda word: word not in JOINTS, text.action.summary[1:])))
    name = {stem for word in text.name.split() for stem in _own_stems(word)}
    return next((word for word in reversed(phrase) if _stems(word) & name), None)


def _scaled(value: float, ends: tuple[float, float]) -> float:
    share = (value - ends[0]) / (ends[1] - ends[0])
    return 0 if share < 0 else 1 if share > 1 else share
