"""Telling whether an intent asks something of the documents."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from capability._model.need import Need
from capability._ranking import terms, words
from capability._ranking.intent import ParsedIntent

_LOOKING = r"search|look(?: something)?(?: up| in| through)?|find|consult|query"
_QUESTION = re.compile(
    rf"(?i)\W*(?:please )?(?:{_LOOKING}|what|which|who|whose|when|where|why|how)\b"
    r"|\W*(?:is|are|am|was|were|does|did|must|should)\b"
    r"|\W*(?:do|can|may|could|will) (?:i|we)\b"
    r"|(?!\W*(?:can|could|would|will) you\b).*\?$"
    r"|.*\b(?:tell me|explain|find out|to know)\b"
)
_TEXTS = r"documents?|docs|documentation|notes|knowledge base"
_ANSWERING_SCORE = 0.5
_TOPIC_SCORE = 0.75


class Question(NamedTuple):
    """The search's input. It is worth running if some passage scores `bar` against `gist`."""

    input: dict[str, Any]
    gist: str
    bar: float
    by_name: bool = False


def question_in(need: Need, names: Iterable[str]) -> Question | None:
    """The search that a need stands for: a question, a bare topic, or an order to look in these documents."""
    intent, given = " ".join(need.intent.split()), need.input if need.has_input else {}
    asks = bool(_QUESTION.match(intent))
    called = "|".join(r"[\W_]*".join(map(re.escape, words(name))) for name in names if words(name)) or "(?!)"
    for place, by_name in ((called, True), (_TEXTS, False)):
        if (topic := _beside(place, intent, asks=asks)) is not None:
            asked = {"query": given} if isinstance(given, str) else given
            if not isinstance(asked, dict) or not terms(query := str(asked.get("query", topic))):
                return None
            is_meant = by_name or "query" in asked
            return Question({"query": query} | asked, query, 0 if is_meant else _ANSWERING_SCORE, by_name)
    # Any other input, even a path, is something that the question is about, as in "what is in this file?".
    if asks and isinstance(given, dict) and given.keys() <= {"query", "limit"} and terms(intent):
        return Question({"query": intent} | given, intent, _ANSWERING_SCORE)
    request = ParsedIntent(intent)
    is_topic = not (need.has_input or request.kinds or request.acts or "to" in request.words)
    return Question({"query": intent}, intent, _TOPIC_SCORE) if is_topic else None


def _beside(place: str, intent: str, *, asks: bool) -> str | None:
    """What is left of an intent that says to look in a place; None if it doesn't."""
    named = rf"(?:(?:the|our|my) )?(?:(?:local|company|team|project) )?(?:{place})\b(?: (?:{_TEXTS}|folder|files)\b)*"
    told = rf"\b(?:{_LOOKING}|according to|what (?:do|does)) {named}(?: says?\b)?(?: (?:for|about|on)\b)?[,:]?"
    rest, count = re.subn(rf"(?i){told}|\b(?:in|from) {named}" if asks else f"(?i){told}", " ", intent)
    return " ".join(re.sub(rf"(?i)^\s*(?:{_LOOKING})\b(?: for\b)?", "", rest).split()) if count else None
