"""Reducers for tests, with NumPy's answers."""

import numpy as np

import tilefold

BASE = 1_000_003

# The digits of a number in this base, modulo 2**32: any two elements that swap places change it.
DIGITS = tilefold.Reducer(
    name="digits",
    state={"value": np.uint32, "scale": np.uint32},
    identity=(0, 1),
    lift=lambda x, _: (x, BASE),
    combine=lambda a, b: (a.value * b.scale + b.value, a.scale * b.scale),
    finish=lambda state: state.value,
)


def digits(x, axes):
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    count = int(np.prod([x.shape[axis] for axis in axes]))
    powers = np.cumprod([1] + [BASE] * count, dtype=np.uint32)[:count][::-1]
    rows = moved.reshape(*moved.shape[: -len(axes)], count)
    return (rows * powers).sum(axis=-1, dtype=np.uint32)


def _merge_moments(a, b):
    count = a.count + b.count
    gap, share = b.mean - a.mean, b.count / tilefold.maximum(count, 1)
    return count, a.mean + gap * share, a.squares + b.squares + gap * gap * a.count * share


MOMENTS = tilefold.Reducer(
    name="moments",
    state={"count": None, "mean": None, "squares": None},
    identity=(0, 0, 0),
    lift=lambda x, _: (1, x, 0),
    combine=_merge_moments,
    finish=lambda state: (state.mean, state.squares / state.count),
    commutative=True,
)


def _last_greatest(a, b):
    takes_b = (b.value > a.value) | ((b.value == a.value) & (b.at > a.at))
    return tuple(tilefold.where(takes_b, new, old) for old, new in zip(a, b))


LAST_MAX = tilefold.Reducer(
    state={"value": None, "at": np.int64},
    identity=(-np.inf, -1),
    lift=lambda x, index: (x, index),
    combine=_last_greatest,
    commutative=True,
)
