"""The one tokenizer."""

import re
import unicodedata
from functools import lru_cache

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han are written without spaces
_WORD = rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"  # slow to compile, and seldom used
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_DIGITS_OR_OTHERS = re.compile(r"[0-9]+|[^0-9 ]+")
_KEYWORD = re.compile(r"\D+|[a-z]{2,6}[0-9]{1,3}")  # md5 and base64, but no ids
_ACCENT = re.compile(r"[\u0300-\u036f]")

_FILLER = frozenset(
    """a about also am an and any are as at be been but by can could d did do does for from had has have hello help
    her here hey hi his how i if in into is it its just kindly like ll m may me might must my need of on or our please
    re s shall she should so some such t than thank thanks that the their them then there these they this those to us
    ve very want was we were what when where which while who whom why will with would you your""".split()  # noqa: SIM905
)
_ENDINGS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=..)ie[sd]$", "y"),
        (r"(?<=..[^sui])(?<!^new)s$", ""),
        (r"(?<=...)our(?=$|ed|ing|ite|ful)", "or"),
        (r"(?<=...)([iy])s(?=e$|ed$|er$|ing$|ation$)", r"\1z"),
        (r"^(?!embed$)(.*[aeiouy].*?)(?:([^aeioulsdf])\2|([^e]))(?:ing|ed)$", r"\1\2\3"),
        (r"(?<=....)ify$", ""),
        (r"(?<=...)e$", ""),
    )
)


def words(text: str) -> list[str]:
    """The lower-case words of prose or of an identifier: `getHTTPStatus_code` gives get, http, status, code."""
    if text.isascii():
        return _ASCII_WORD.findall(text if text.islower() else _HUMP.sub(" ", text).lower())
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return re.findall(_WORD, _HUMP.sub(" ", plain).casefold())


def terms(text: str) -> list[str]:
    """The words that carry meaning, reduced so that inflections and British and American spellings compare equal."""
    return [_stem(word) for word in _DIGITS_OR_OTHERS.findall(" ".join(words(text))) if word not in _FILLER]


def keywords(text: str) -> list[str]:
    """The distinct words that carry meaning, as they were written, without numbers and codes."""
    return [word for word in dict.fromkeys(words(text)) if word not in _FILLER and _KEYWORD.fullmatch(word)]


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    if len(word) < 30:
        for ending, replacement in _ENDINGS:
            word = ending.sub(replacement, word)
    return word
