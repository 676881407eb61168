"""A small layer on top of the embedding model, which moves a request's vector towards those of what would serve it.

The model alone puts "will I need an umbrella?" near other talk of umbrellas, and not near a weather forecast.
`python -m benchmarks.tools.adapt` fits the layer (docs/ranking.md).
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

PATH = Path(__file__).with_name("adapter.npz")


class Weights(NamedTuple):
    """Arrays. Each token's state gives some features, which say how much the token counts and what it implies."""

    features: Any
    bias: Any
    attention: Any
    implied: Any


def adapted(states: Any, weights: Weights) -> Any:
    """The direction of a request, from the model's state for each of its tokens."""
    import numpy as np

    # einsum does not wake the BLAS threads, which spin.
    features = np.maximum(np.einsum("ts,sf->tf", states, weights.features) + weights.bias, 0)
    heed = np.einsum("tf,f->t", features, weights.attention)
    heed = np.exp(heed - heed.max())
    said, implied = (np.einsum("t,tx->x", heed / heed.sum(), rows) for rows in (states, features))
    return said + np.einsum("f,fs->s", implied, weights.implied)


@cache
def fitted() -> Weights:
    """The weights that ship."""
    import numpy as np

    arrays = dict(np.load(PATH))
    return Weights(*(arrays[name].astype(np.float32) for name in Weights._fields))


@cache
def version() -> bytes:
    """What tells vectors that other weights gave from those of these."""
    return hashlib.sha256(PATH.read_bytes()).digest()[:8]
