"""Whether an intent asks for what no function of its input can give: live or private data, an action, or judgement.

`python -m benchmarks.needs.fit_outside` writes the weights. The answer counts against every plan, and helps to decide
whether packages are fetched at all, and whether any is searched at length.
"""

import json
import math
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from capability._ranking import Ranker, words

WEIGHTS = Path(__file__).with_name("outside.json")


def outwardness(ranker: Ranker, intent: str) -> float:
    """How surprising it would be if a function could meet an intent: 0 if not at all, 0.7 at even odds, and upwards."""
    by_words, by_meaning = _fitted()["words"], _fitted()["meaning"]
    odds = [by_words["constant"] + sum(by_words["weights"].get(word, 0) for word in dict.fromkeys(words(intent)))]
    if (along := ranker.along(intent, bytes.fromhex(by_meaning["direction"]))) is not None:
        odds.append(by_meaning["constant"] + by_meaning["weight"] * along)
    return math.log1p(math.exp(min(fmean(odds), 10)))


def is_outward(ranker: Ranker, intent: str) -> bool:
    """Whether it is likelier than not that no function can meet an intent."""
    return outwardness(ranker, intent) > math.log(2)


@cache
def _fitted() -> dict[str, Any]:
    return dict(json.loads(WEIGHTS.read_text("utf-8")))
