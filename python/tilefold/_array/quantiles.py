"""Medians and quantiles, by sorting."""

import math

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray
from tilefold._array.datatypes import result_type
from tilefold._array.elementwise import maximum
from tilefold._array.floats import ceil, floor
from tilefold._array.indexing import take_along_axis
from tilefold._array.primitives import (
    as_axes,
    cast,
    narrow,
    padded,
    permuted,
    reshaped,
    select,
    widen,
)
from tilefold._array.promotion import FLOAT64, INT64, real
from tilefold._array.reductions import Axes, sum
from tilefold._array.size import count_over, size_of
from tilefold._array.sorting import sort
from tilefold._tracing import fail


class _Ranking:
    """The elements of each reduction in order, as the rows of one array."""

    def __init__(self, x: object, axis: Axes, keepdims: bool, skip_nan: bool) -> None:
        array = asarray(x)
        axes = as_axes(axis, array.ndim)
        kept = [k for k in range(array.ndim) if k not in axes]
        length = count_over(array, axes)
        rows = reshaped(permuted(array, kept + axes), [*(size_of(array, k) for k in kept), length])
        self.dtype = real(array.dtype)
        self.shape = [
            1 if k in axes else size
            for k, size in enumerate(array.shape)
            if keepdims or k not in axes
        ]
        # NaN sorts last, and a row without numbers finds the one that is added.
        self.rows = padded(widen(cast(sort(rows), self.dtype)), len(kept), 0, 1, math.nan)
        count = sum(rows == rows, -1, keepdims=True)
        self.last = maximum(count - 1, 0)
        if not skip_nan:
            self.rows = select(count == length, self.rows, math.nan)

    def at(self, ranks: Array) -> Array:
        return take_along_axis(self.rows, cast(ranks, INT64))


def median(
    x: object, /, axis: Axes = None, keepdims: bool = False, skip_nan: bool = False
) -> Array:
    ranking = _Ranking(x, axis, keepdims, skip_nan)
    low, high = ranking.at(ranking.last // 2), ranking.at((ranking.last + 1) // 2)
    middle = select(ranking.last % 2 == 0, low, (low + high) / 2)
    return reshaped(narrow(middle, ranking.dtype), ranking.shape)


def quantile(
    x: object,
    q: object,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    skip_nan: bool = False,
    whole: int = 1,
) -> Array:
    """Interpolates linearly. `q` counts in parts of `whole`."""
    ranking, shares = _Ranking(x, axis, keepdims, skip_nan), asarray(q)
    if not isinstance(q, Array) and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= whole)):
        fail(f"q must be between 0 and {whole}, but is {q}")
    is_weak = q._is_weak if isinstance(q, Array) else type(q) in (int, float)
    dtype = ranking.dtype if is_weak else real(result_type(asarray(x), shares))
    fractions = cast(shares.flatten(), FLOAT64) / whole
    is_valid = (fractions >= 0) & (fractions <= 1)
    ranks = select(is_valid, fractions, 0) * ranking.last
    low, high = (widen(cast(ranking.at(end(ranks)), dtype)) for end in (floor, ceil))
    weight = cast(ranks - floor(ranks), low.dtype)
    result = narrow(select(is_valid, low + (high - low) * weight, math.nan), dtype)
    by_share = permuted(result, [result.ndim - 1, *range(result.ndim - 1)])
    return reshaped(by_share, [*shares.shape, *ranking.shape])
