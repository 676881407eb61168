"""Which way an "X to Y" goes, in an intent, a name or a phrase."""

import re
from functools import lru_cache

from capability._ranking.text import terms, words
from capability._ranking.vocabulary import ARTICLES

_RESTATING = ("write", "rewrite", "express", "show", "give", "put", "format", "render", "spell", "encode")
_CONVERTING = frozenset(terms("convert turn transform change get make string text value"))


def conversions(found: list[str]) -> set[tuple[str, str]]:
    """The words on either side of each "to" and "into"."""
    plain = [word for word in found if word not in ARTICLES]
    return {(a, b) for a, joint, b in zip(plain, plain[1:], plain[2:], strict=False) if joint in ("to", "into")}


def direction(intent: str, text: str) -> int:
    """1 if a name or phrase converts the way that the intent does, -1 if the opposite way, and else 0."""
    (source, target), (takes, gives) = _ends(intent), _ends(text)
    along = bool(source & takes) + bool(target & gives)
    against = bool(source & gives) + bool(target & takes)
    return (along > against) - (against > along)


@lru_cache(maxsize=1024)
def _ends(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """The terms for what goes in and for what comes out, as `X to Y` and `Y from X` tell them."""
    spoken = words(re.sub(r"(?<=[a-zA-Z]{2})2(?=[a-zA-Z]{2})", " to ", text))
    joint = next((at for at, word in enumerate(spoken) if word in ("to", "into", "as", "from")), None)
    if joint is None and "in" in spoken and spoken[0] in _RESTATING:
        joint = spoken.index("in")
    if joint is None:
        return frozenset(), frozenset()
    before, after = (frozenset(terms(" ".join(part))) - _CONVERTING for part in (spoken[:joint], spoken[joint + 1 :]))
    before, after = before - after, after - before
    return (after, before) if spoken[joint] == "from" else (before, after)
