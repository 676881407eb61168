"""The fitted model: weights from benchmarks/needs/fit.py, and the chances that they give."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

Signs = Mapping[str, float]

WEIGHTS = Path(__file__).with_name("weights.json")


@cache
def fitted() -> dict[str, dict[str, float]]:
    """A table of weights for `packages` and for each way of putting a need, and one of `thresholds`."""
    return dict(json.loads(WEIGHTS.read_text("utf-8")))


def score(table: str, signs: Signs) -> float:
    """The log of the odds of one choice against none of them."""
    weights = fitted()[table]
    return sum(weights.get(name, 0) * value for name, value in signs.items())


def chances(scores: Sequence[float]) -> list[float]:
    """How likely each choice is to be the right one. What is left of 1 goes to none of them."""
    top = max([0, *scores])
    total = math.exp(-top) + sum(math.exp(one - top) for one in scores)
    return [math.exp(one - top) / total for one in scores]
