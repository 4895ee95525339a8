"""The race's graphs as Python functions, on the same inputs. Assertions state their fixed sizes."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tilefold

FUNCTIONS: dict[str, Callable[..., Any]] = {}


def workload(function: Callable[..., Any]) -> Callable[..., Any]:
    FUNCTIONS[function.__name__] = function
    return function


@workload
def add_layer_norm(x: Any, r: Any, g: Any, b: Any) -> Any:
    h = x + r
    spread = np.sqrt(h.var(axis=-1, keepdims=True) + 1e-5)
    return (h - h.mean(axis=-1, keepdims=True)) / spread * g + b


FUNCTIONS |= dict.fromkeys(
    ["argmax_channels", "argmax_short_rows", "argmax_vocab", "argmax_vocab_f16"],
    lambda x: x.argmax(axis=1),
)


@workload
def argmin_flat(x: Any, t: Any) -> Any:
    return abs(x - t[0]).argmin()


@workload
def argmin_u8_disparity(x: Any) -> Any:
    return x.argmin(axis=2)


@workload
def attention(q: Any, k: Any, v: Any) -> Any:
    return tilefold.softmax(q @ k.mT * 0.125, axis=-1) @ v


@workload
def column_moments(x: Any) -> Any:
    return x.mean(axis=0, keepdims=True), x.var(axis=0, keepdims=True)


@workload
def cross_entropy(x: Any, label: Any) -> Any:
    assert label.shape[1] == 1
    return -tilefold.take_along_axis(tilefold.log_softmax(x, axis=-1), label, axis=1)


@workload
def gated_rms_norm(x: Any, z: Any, g: Any) -> Any:
    h = x * (z / (1 + np.exp(-z)))
    return h / np.sqrt((h * h).mean(axis=-1, keepdims=True) + 1e-6) * g


@workload
def masked_softmax(x: Any, keep: Any) -> Any:
    assert keep.shape[1:3] == (1, 1)
    return tilefold.softmax(np.where(keep, x * 0.125, -10000), axis=-1)


POOL = tilefold.define(
    "O[n, c, h, w] = max over i, j of I[n, c, 2*h + i, 2*w + j] for i, j in size"
)


@workload
def max_pool(x: Any) -> Any:
    border = [(0, 0), (0, 0), (1, 1), (1, 1)]
    return POOL(np.pad(np.maximum(x, 0), border, constant_values=-np.inf), (3, 3))


@workload
def nearest_centroid(x: Any, c: Any) -> Any:
    return ((c * c).sum(axis=1) - 2 * (x @ c.T)).argmin(axis=1)


@workload
def nearest_point(p: Any, q: Any) -> Any:
    assert p.shape[1:] == (1, 3) and q.shape[::2] == (1, 3)
    return ((p - q) ** 2).sum(axis=2).argmin(axis=1)


@workload
def quantize_rows(x: Any) -> Any:
    scale = abs(x).max(axis=-1, keepdims=True) / 127
    return np.round(x / scale).astype(np.int8), scale


@workload
def row_extremes(x: Any) -> Any:
    return x.min(axis=1), x.max(axis=1), x.argmin(axis=1), x.argmax(axis=1)


@workload
def sentence_pooling(x: Any, keep: Any) -> Any:
    assert keep.shape[2] == 1
    weights = keep.astype(x.dtype)
    mean = (x * weights).sum(axis=1) / weights.sum(axis=1)
    return mean / np.linalg.norm(mean, axis=1, keepdims=True)


@workload
def tiny_head(x: Any) -> Any:
    p = tilefold.softmax(x, axis=-1)
    return p, p.argmax(axis=1)


@workload
def top_k(x: Any) -> Any:
    return tilefold.top_k(x, 50, axis=-1)
