"""Attention a block at a time, with explicit loops and views. The scores are never stored whole.

Each block of queries walks over the blocks of keys, and keeps a running maximum, a sum of weights
and a weighted sum of values. No length need be a multiple of its block.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilefold

QUERY_BLOCK, KEY_BLOCK = 256, 512


@tilefold.jit
def attention(q: Any, k: Any, v: Any) -> Any:
    """softmax(q kᵀ / √d) v, for arrays of shape [heads, length, d]."""

    def attend(row: int) -> Any:
        queries = tilefold.view(q, row, QUERY_BLOCK, axis=1) * q.shape[2] ** -0.5

        def absorb(column: int, state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
            peak, total, weighted = state
            keys = tilefold.view(k, column, KEY_BLOCK, axis=1)
            values = tilefold.view(v, column, KEY_BLOCK, axis=1)
            scores = queries @ keys.mT
            new_peak = tilefold.maximum(peak, scores.max(axis=2, keepdims=True))
            weights = tilefold.exp(scores - new_peak)  # each row's maximum expands over the tile
            decay = tilefold.exp(peak - new_peak)
            return (
                new_peak,
                total * decay + weights.sum(axis=2, keepdims=True),
                weighted * decay + weights @ values,
            )

        rows = queries.shape[:2]
        start = (
            tilefold.full((*rows, 1), -np.inf, q.dtype),
            tilefold.zeros((*rows, 1), q.dtype),
            tilefold.zeros((*rows, v.shape[2]), q.dtype),
        )
        _, total, weighted = tilefold.loop(k.shape[1], absorb, start, step=KEY_BLOCK)
        return weighted / total

    return tilefold.assemble(q.shape[1], attend, step=QUERY_BLOCK, axis=1)


def numpy_attention(q: NDArray[Any], k: NDArray[Any], v: NDArray[Any]) -> Any:
    scores = q @ k.swapaxes(1, 2) * q.shape[2] ** -0.5
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return weights @ v / weights.sum(axis=2, keepdims=True)


def main() -> None:
    random = np.random.default_rng(0)
    for queries, keys in [(512, 512), (300, 1000), (1, 7)]:
        q, k, v = (random.standard_normal((4, n, 64), np.float32) for n in (queries, keys, keys))
        np.testing.assert_allclose(attention(q, k, v), numpy_attention(q, k, v), atol=1e-5)
    print("The results agree with NumPy.")


if __name__ == "__main__":
    main()
