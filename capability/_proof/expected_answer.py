"""What the wording of an intent says about its answer."""

import re
from typing import Any

from capability._model.shapes import json_type
from capability._ranking import words

_KINDS = {
    "truth": r"^(?:is|are|was|does|do|did|has|have|can|will)\b(?! (?:you|i|we)\b)|\bwhether\b|^(?:validate|verify)\b"
    r"|\b(?:check|test|tell|see|decide|determine)(?: me)? (?:if|that)\b"
    r"|\b(?:y/n|yes(?:/| or )no|true(?:/| or )false|or not)\b|\b(?:valid|correct|right|ok|legit|match(?:es)?)\?",
    "count": r"\bhow many\b|^count\b|^(?:the )?(?:total )?number of\b",
    "number": r"\bhow (?:much|far)\b|\bas an? (?:integer|number|float)\b|\b(?:what|which) (?:integer|number)\b"
    r"|\bnumeric\b",
    "list": r"^(?:list|enumerate|split)\b|\b(?:as|into) an? (?:list|pair|array|tuple)\b",
    "bytes": r"\b(?:as|to|into|raw) (?:\w+ ){0,2}bytes\b",
}
_READS = re.compile(r"\b(?:read|load|pars|recover|from\b)|deco[dm]|unpack|deseriali|unescape|unquote|decrypt|\bback\b")
_WRITES = re.compile(r"\b(?:writ|dump|pack|seriali|compress|escape|quote|encrypt|render|emit)|encode")
_COUNTS = ("two", "three", "four", "five", "six")
# Words for how text is written, and what text so written looks like.
_SPELLINGS = {
    r"\blower[ -]?case\b": r"\A[^A-Z]*\Z",
    r"\bupper[ _-]?(?:case|snake)\b|\ball caps\b": r"\A[^a-z]*\Z",
    r"\bascii\b": r"\A[\x00-\x7f]*\Z",
    r"\bhex(?:adecimal)?\b": r"\A(?:#|0x)?[0-9a-fA-F]+\Z",
    r"snake[ _-]?case|\bunderscores\b": r"\A[^\W_]+(?:_[^\W_]+)+\Z",
    r"kebab|\b(?:hyphens|dashes)\b": r"\A[^\W_]+(?:-[^\W_]+)+\Z",
    r"(?-i:camelCase)": r"\A[a-z][^\W_]*\Z",
    r"pascal ?case|(?-i:CamelCase)": r"\A[A-Z][^\W_]*\Z",
}
_TYPES = {
    "truth": ("boolean",),
    "count": ("integer", "number"),
    "number": ("integer", "number"),
    "list": ("array",),
    "bytes": ("bytes", "integer"),
}


def answer_kind(intent: str) -> str | None:
    """`truth`, `count`, `number`, `list` or `bytes`, where the wording settles it."""
    text = " ".join(intent.lower().split())
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, text)), None)


def answers(intent: str, value: Any) -> bool | None:
    """Whether a value is of the kind that the intent asks for; None if it asks for none."""
    if kind := answer_kind(intent):
        return json_type(value) in _TYPES[kind]
    return False if isinstance(value, bool) else None


def side(intent: str, name: str) -> int:
    """1 if an intent and a name both read a format or both write one, -1 if they differ, and else 0."""
    return _side(words(intent)[:5]) * _side(words(name))


def _side(spoken: list[str]) -> int:
    sides = (bool(_READS.search(word)) - bool(_WRITES.search(word)) for word in spoken)
    return next(filter(None, sides), 0)


def described(intent: str, text: str) -> list[bool]:
    """For each thing that an intent says of how its answer is written, whether a text is written so."""
    before, joint, wanted = [*re.split(r"\b(to|into|as|in)\b|:", intent, maxsplit=1), "", ""][:3]
    wanted = wanted or before
    checks = [
        bool(re.search(sign, text)) for word, sign in _SPELLINGS.items() if re.search(word, wanted, re.IGNORECASE)
    ]
    if count := re.search(rf"\b({'|'.join(_COUNTS)}|\d+)-(letter|digit)\b", wanted if joint else intent):
        length = _COUNTS.index(count[1]) + 2 if count[1] in _COUNTS else int(count[1])
        checks.append(len(re.findall(r"[^\W\d]" if count[2] == "letter" else r"\d", text)) == length)
    if shown := re.findall(r"(?:\blike|such as|e\.g\.|\bor) ['\"]?(\S*\d[^\s'\",]*)", intent):
        checks.append(pattern(text) in map(pattern, shown))
    return checks


def pattern(text: str) -> str:
    """Text with each run of small letters, capitals or digits reduced to one sign."""
    return re.sub(r"\d+", "0", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", text)))
