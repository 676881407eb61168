"""Fit the two regressions that tell whether a function could meet an intent, on `outside/` (docs/accuracy.md).

python -m benchmarks.needs.fit_outside
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from capability._proof.outside import WEIGHTS
from capability._ranking import words
from capability._ranking.embedding import DIMENSIONS, SCALE
from capability._ranking.vectors import Vectors
from capability._system.settings import Settings

_LEAST_USES = 4  # of a word that gets a weight
_WORD_PENALTY, _MEANING_PENALTY = 1.0, 0.3


def regression(table: Any, outcomes: Any, penalty: float) -> tuple[Any, float]:
    """The weights and the constant of a logistic regression, by Newton's method."""
    table = np.hstack([table, np.ones((len(table), 1))])
    weights = np.zeros(table.shape[1])
    for _ in range(8):
        chance = 1 / (1 + np.exp(-table @ weights))
        curvature = (table.T * chance * (1 - chance)) @ table + penalty * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, table.T @ (chance - outcomes) + penalty * weights)
    return weights[:-1], round(float(weights[-1]), 2)


def main() -> None:
    """A line is `+ INTENT` if a function could meet it, and else `- INTENT`."""
    files = sorted(Path(__file__).parent.glob("outside/*.txt"))
    lines = [line for path in files for line in path.read_text("utf-8").splitlines() if line]
    intents, outside = [line[2:] for line in lines], np.array([line[0] == "-" for line in lines], float)
    said = [set(words(intent)) for intent in intents]
    known = sorted(word for word, uses in Counter(word for one in said for word in one).items() if uses >= _LEAST_USES)
    weights, constant = regression(np.array([[word in one for word in known] for one in said]), outside, _WORD_PENALTY)
    by_words = {"constant": constant, "weights": dict(zip(known, weights.round(2).tolist(), strict=True))}

    matrix = Vectors(Settings.from_environment()).matrix([(intent,) for intent in intents])
    table = np.frombuffer(matrix, np.int8).reshape(-1, DIMENSIONS) / SCALE
    weights, constant = regression(table, outside, _MEANING_PENALTY)
    length = float(np.linalg.norm(weights))
    direction = np.rint(weights * SCALE / length).clip(-127, 127).astype(np.int8).tobytes()
    by_meaning = {"constant": constant, "weight": round(length, 2), "direction": direction.hex()}
    WEIGHTS.write_text(json.dumps({"meaning": by_meaning, "words": by_words}, indent=0) + "\n", "utf-8")


if __name__ == "__main__":
    main()
