"""How likely it is that an intent means a tool, whatever else is on offer."""

from collections.abc import Iterable
from itertools import takewhile
from operator import mul
from statistics import fmean
from typing import NamedTuple

from capability._model.ports import Candidate
from capability._ranking.action import Action
from capability._ranking.conversions import conversions
from capability._ranking.index_rows import description, parameters
from capability._ranking.intent import ParsedIntent
from capability._ranking.ranker import Ranker
from capability._ranking.text import keywords, terms
from capability._ranking.vocabulary import JOINTS, LIGHT, families, read_differently, synonyms

_COMPARED_WORDS = 24
_ABOUT = frozenset({"info", "information", "details"})  # `get_file_info` does not get a file
_UNRELATED, _SYNONYM = 0.5, 0.85  # cosines between single words

# Log-odds: a constant, then a weight for each field of Evidence. docs/ranking.md says how they were fitted.
_COMMAND = (-7.0, 7.5, 0.0, 0.0, 0.8, 3.6, 0.3, 2.2, 0.0)
_PROSE = (-6.3, 10.1, 0.1, 0.4, 2.3, 0.3, 0.4, 0.3, 1.3)
_COMMAND_TOPICS, _PROSE_TOPICS = 3, 8


class Evidence(NamedTuple):
    """Each but `score` is a share from 0 to 1."""

    score: float
    verb: float  # the tool does what the intent's first word says
    subject: float  # the thing acted on is in the tool's name or first sentence
    covered: float  # the intent's words are somewhere in the tool's definition
    whole: float  # verb, subject and every other word are accounted for at once
    named: float  # the words of the tool's name are in the intent
    nothing_more: float  # `whole`, if the name adds nothing, as `read_media_file` does to "read a file"
    summarized: float  # the words of its first sentence are

    def odds(self, request: ParsedIntent) -> float:
        """Log-odds that the tool is meant. Every word counts in a short command, and the gist in a long request."""
        command, prose = (sum(map(mul, weights, (1, *self))) for weights in (_COMMAND, _PROSE))
        return float(command + wordiness(request) * (prose - command))


def wordiness(request: ParsedIntent) -> float:
    """0 for a short command, 1 for a long request."""
    return min(max((len(request.topics) - _COMMAND_TOPICS) / (_PROSE_TOPICS - _COMMAND_TOPICS), 0), 1)


def weigh(ranker: Ranker, request: ParsedIntent, tool: Candidate, action: Action) -> Evidence:
    """Compare an intent and a tool word by word, counting near synonyms."""
    return _Comparison(ranker, request, tool, action).evidence()


class _Comparison:
    def __init__(self, ranker: Ranker, request: ParsedIntent, tool: Candidate, action: Action) -> None:
        self._request, self._score, self._action = request, tool.score, action
        summary = " ".join(action.summary)
        self._name, self._summary = _significant(" ".join(action.name), LIGHT - _ABOUT), _significant(summary, LIGHT)
        self._said = set(terms(" ".join(request.words)))
        self._title = set(terms(f"{tool.name} {summary} {tool.source}"))
        opening = takewhile(lambda word: word not in JOINTS - {"and", "or", "about"}, action.summary)
        self._opening = set(terms(f"{tool.name} {' '.join(opening)}"))
        self._prose = self._title.union(terms(description(tool)))
        self._everything = self._prose.union(terms(parameters(tool)))
        self._topics = request.topics[:_COMPARED_WORDS]
        # Only leftovers are compared: with Celsius on both sides, Kelvin is not another word for it.
        left = [word for word in dict.fromkeys(self._name + self._summary) if not _among(word, self._said)]
        self._near = {
            word: dict(zip(left, map(_closeness, ranker.similarity(word, left)), strict=True))
            for word in self._topics
            if not _among(word, self._title)
        }

    def evidence(self) -> Evidence:
        request = self._request
        topics = [word for word in self._topics if word not in request.arguments or _among(word, self._everything)]
        covered = [self._found(word, self._everything) for word in topics]
        coverage = _mean(covered, 0.5)
        named = _mean(map(self._asked, self._name), 0.5)
        summarized = _mean(map(self._asked, self._summary), 0.5)
        verb = self._verb(max(named, summarized))
        subject = self._subject(named, coverage)
        whole = verb * subject * (coverage + min(covered, default=0.5)) / 2
        return Evidence(min(self._score, 1.2), verb, subject, coverage, whole, named, whole * (named == 1), summarized)

    def _subject(self, named: float, default: float) -> float:
        request, action = self._request, self._action
        placed = [self._placed(word) for word in request.subject]
        ends = [word for pair in conversions(action.name) for word in pair if word in self._name]
        if conversions(request.words) and any(self._asked(word) < 0.9 for word in ends):
            return 0.4  # Celsius to Kelvin is not `celsius_to_fahrenheit`
        if not placed:
            return default
        # One noun must be what the tool is about. Others may be parameters: the customer in "invoices of a customer",
        # the title in "change the title of an issue", and the message for a tool named `echo`.
        main = -1 if "update" in request.kinds and placed[-1] > placed[0] else 0
        if not action.reads and request.kinds and action.only_qualifies(request.subject[main], request.words):
            return 0.4
        others = min(share and max(share, 0.8) for share in placed)
        return others if named == 1 and request.verb in self._name else min(placed[main], others)

    def _verb(self, explained: float) -> float:
        request, action = self._request, self._action
        verb, kinds = request.verb, request.kinds
        if _among(verb, self._title):
            # In "get a refund" the word is a noun, and the tool does not refund.
            as_noun = request.acts and not kinds and action.reads and not (action.computes or action.does(verb))
            return 0.4 if as_noun and verb not in LIGHT else 1.0
        if kinds & action.offers:
            return 0.88 if kinds == action.kinds and not read_differently(verb, action.verbs) else 0.7
        if not kinds and verb in self._topics:
            return self._placed(verb)
        # The intent's verb says little, so the tool's own must not add an action such as refunding.
        own = [word for word in action.verbs if families(word) != {"read"}]
        if own and not any(_among(word, self._said) for word in own):
            return 0.1 if kinds else 0.5
        if kinds - {"read"}:
            return 0.7 if explained >= 0.5 and kinds == {"create"} and not action.kinds else 0.2
        return 0.9 if explained > 0.7 or action.reads or action.computes else 0.65

    def _placed(self, word: str) -> float:
        """A word counts for less the further it is from the tool's name; least as a parameter."""
        places = ((1.0, self._opening), (0.7, self._title), (0.5, self._prose), (0.2, self._everything))
        return max(self._found(word, set()), *(share * _among(word, stems) for share, stems in places))

    def _found(self, word: str, among: set[str]) -> float:
        return 1.0 if _among(word, among) else max(self._near.get(word, {}).values(), default=0.0)

    def _asked(self, word: str) -> float:
        return 1.0 if _among(word, self._said) else max((near[word] for near in self._near.values()), default=0.0)


def _among(word: str, stems: set[str]) -> bool:
    return not stems.isdisjoint(terms(" ".join(synonyms(word))))


def _significant(text: str, light: frozenset[str]) -> list[str]:
    return [word for word in keywords(text) if word not in light and not families(word)][:_COMPARED_WORDS]


def _closeness(cosine: float) -> float:
    return min(max((cosine - _UNRELATED) / (_SYNONYM - _UNRELATED), 0), 1)


def _mean(shares: Iterable[float], default: float) -> float:
    return fmean(list(shares) or [default])
