"""Fit the adapter on the requests in `pairs/` (docs/ranking.md). It takes about ten minutes.

python -m benchmarks.tools.adapt
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from benchmarks.tools.catalogues import HERE, stated_tool
from capability._ranking import adapter
from capability._ranking.adapter import Weights
from capability._ranking.embedding import DIMENSIONS
from capability._ranking.tool_text import ToolText
from capability._ranking.vectors import Vectors
from capability._system.settings import Settings

FEATURES, EPOCHS, BATCH = 1024, 7, 128
RATES = Weights(features=4e-3, bias=2e-3, attention=2e-3, implied=6e-4)
DECAY, DROPOUT = 1e-4, 0.1
SHARPNESS = 20  # cosines times this are log odds
TWIN = 0.62  # a tool of another catalogue that is this near may do the same job, so it is no wrong answer

Array = Any
_TOOL = re.compile(r"(?P<name>[^(:]+)(?:\((?P<fields>.*?)\))?: (?P<description>.+)")


class Pairs(NamedTuple):
    """Tools, the catalogue of each, and requests with the position of the tool that serves each."""

    tools: list[ToolText]
    catalogues: Array
    requests: list[tuple[str, int]]


def read_pairs() -> Pairs:
    """Every file in `pairs/`, as SOURCES.md describes them."""
    tools, catalogues, requests, catalogue = list[ToolText](), [], [], 0
    for line in (line for path in sorted(HERE.glob("pairs/*.txt")) for line in path.read_text("utf-8").splitlines()):
        if line.startswith("#"):
            catalogue += 1
        elif line.startswith("- "):
            requests.append((line[2:], len(tools) - 1))
        elif line:
            found = _TOOL.fullmatch(line)
            assert found, line
            fields: dict[str, Any] = {name: {} for name in re.findall(r"[^,\s]+", found["fields"] or "")}
            row = {"name": re.sub(r"[^\w.-]", "_", found["name"]), "description": found["description"]}
            tools.append(ToolText(stated_tool(row | {"input": {"type": "object", "properties": fields}})))
            catalogues.append(catalogue)
    return Pairs(tools, np.array(catalogues), requests)


def unit(rows: Array) -> Array:
    """Each row, scaled to a length of 1."""
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def softmax(odds: Array) -> Array:
    """Of each row."""
    scaled = np.exp(odds - odds.max(1, keepdims=True))
    return scaled / scaled.sum(1, keepdims=True)


def targets(vectors: Vectors, tools: Sequence[ToolText]) -> Array:
    """For each tool, the mean of the vectors that choosing compares an intent with."""
    texts = [(text,) for tool in tools for text in (tool.outline, tool.heading, tool.sentences[0])]
    table = np.frombuffer(vectors.matrix(texts), np.int8).reshape(len(tools), -1, DIMENSIONS)
    return unit(table.astype(np.float32).sum(1))


def slopes(weights: Weights, batch: list[Array], right: Array, pairs: Pairs, tools: Array, rng: Any) -> Weights:
    """Of the loss in picking each request's tool: once among all tools, and once among those of its catalogue."""

    def kept(shape: tuple[int, ...]) -> Array:
        return (rng.random(shape, np.float32) > DROPOUT) / np.float32(1 - DROPOUT)

    states, lengths = np.concatenate(batch).astype(np.float32), list(map(len, batch))
    owner, starts = np.repeat(np.arange(len(batch)), lengths), np.cumsum([0, *lengths[:-1]])
    read = states * kept(states.shape)
    raw = read @ weights.features + weights.bias
    gate = (raw > 0) * kept(raw.shape)
    features = raw * gate
    heed = np.exp((features @ weights.attention).clip(-20, 20)) * (kept((len(states),)) + 1e-6)
    heed /= np.add.reduceat(heed, starts)[owner]
    said, implied = (np.add.reduceat(rows * heed[:, None], starts) for rows in (states, features))
    direction = said + implied @ weights.implied
    asked = unit(direction)

    odds, siblings = SHARPNESS * asked @ tools.T, pairs.catalogues[right][:, None] == pairs.catalogues
    rivals = siblings | (tools[right] @ tools.T < TWIN)
    chances = softmax(np.where(rivals, odds, -np.inf)) + softmax(np.where(siblings, odds, -np.inf))
    pull = chances @ tools - 2 * tools[right]
    pull = (pull - asked * (pull * asked).sum(1, keepdims=True)) / np.linalg.norm(direction, axis=1, keepdims=True)

    on_implied = (pull @ weights.implied.T)[owner]
    on_heed = heed * (((states - said[owner]) * pull[owner]).sum(1) + ((features - implied[owner]) * on_implied).sum(1))
    on_raw = gate * (heed[:, None] * on_implied + on_heed[:, None] * weights.attention)
    return Weights(read.T @ on_raw, on_raw.sum(0), on_heed @ features, implied.T @ pull)


def fit(pairs: Pairs, states: list[Array], tools: Array) -> Weights:
    """Adam, from weights that leave every vector as it is."""
    rng = np.random.default_rng(0)
    shapes = (DIMENSIONS, FEATURES), FEATURES, FEATURES, (FEATURES, DIMENSIONS)
    weights, pace, spread = (Weights(*(np.zeros(shape, np.float32) for shape in shapes)) for _ in range(3))
    weights.features[:] = rng.uniform(-0.1, 0.1, weights.features.shape)
    right = np.array([tool for _, tool in pairs.requests])
    batches = [one for _ in range(EPOCHS) for one in np.array_split(rng.permutation(len(right)), len(right) // BATCH)]
    for step, batch in enumerate(batches, 1):
        speed = min(10 * step / len(batches), (1 - step / len(batches)) / 0.9)
        found = slopes(weights, [states[at] for at in batch], right[batch], pairs, tools, rng)
        for array, slope, mean, square, rate in zip(weights, found, pace, spread, RATES, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            array -= speed * (rate * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8) + DECAY * array)
    return weights


def main() -> None:
    """Write the weights where the product reads them."""
    vectors, pairs = Vectors(Settings.from_environment()), read_pairs()
    states = [vectors.model.states(request).astype(np.float16) for request, _ in pairs.requests]
    weights = fit(pairs, states, targets(vectors, pairs.tools))
    np.savez(adapter.PATH, **{name: array.astype(np.float16) for name, array in weights._asdict().items()})
    print(f"Fitted on {len(states):,} requests for {len(pairs.tools):,} tools.")


if __name__ == "__main__":
    main()
