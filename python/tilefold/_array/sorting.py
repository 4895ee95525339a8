"""Sorting, selecting and searching. NaN is the greatest value, and ties keep their order."""

import math
from typing import Literal

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, promoted
from tilefold._array.elementwise import maximum
from tilefold._array.indexing import take, take_along_axis
from tilefold._array.primitives import (
    along_axis,
    as_axes,
    cast,
    flattened,
    narrow,
    padded,
    permuted,
    require_rank,
    reshaped,
    select,
    widen,
    with_axes,
)
from tilefold._array.promotion import BOOL, INT64, real
from tilefold._array.reductions import Axes, as_index_dtype, sum
from tilefold._array.size import Dim, as_dim, count_over, require_at_most, size_of
from tilefold._tracing import emit, emit_one, fail


def top_k(
    x: object,
    k: Dim,
    /,
    axis: int | None = -1,
    *,
    largest: bool = True,
    index_dtype: object = INT64,
) -> tuple[Array, Array]:
    """The `k` largest or smallest elements, best first, and their positions."""
    array, axis = along_axis(asarray(x), axis)
    dtype = as_index_dtype(index_dtype)
    if dtype != INT64:
        require_at_most(size_of(array, axis), 2**31, f"the positions must fit {dtype}")
    numbers = cast(array, np.dtype(np.uint8)) if array.dtype == BOOL else array
    values, positions = emit("top_k", numbers, as_dim(k, "k"), axis=axis, largest=bool(largest))
    return cast(values, array.dtype), cast(positions, dtype)


def sort(
    x: object, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    array, axis = along_axis(asarray(x), axis)
    return top_k(array, size_of(array, axis), axis, largest=descending)[0]


def argsort(
    x: object, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    array, axis = along_axis(asarray(x), axis)
    return top_k(array, size_of(array, axis), axis, largest=descending)[1]


def searchsorted(
    x1: object, x2: object, /, side: Literal["left", "right"] = "left", sorter: object = None
) -> Array:
    if side not in ("left", "right"):
        fail(f'the side must be "left" or "right", not {side!r}')
    table, values = promoted(asarray(x1), asarray(x2))
    require_rank(table, 1, 1, "the sorted array")
    if sorter is not None:
        table = take(table, sorter)
    return emit_one("search_sorted", table, values, right=side == "right")


def isin(x1: object, x2: object, /, *, invert: bool = False) -> Array:
    values, candidates = promoted(asarray(x1), asarray(x2))
    table = sort(flattened(candidates))
    places = searchsorted(table, values)
    is_found = (places < table.size) & (take(padded(table, 0, 0, 1), places) == values)
    return ~is_found if invert else is_found


def median(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _median(asarray(x), axis, keepdims, skip_nan=False)


def nanmedian(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _median(asarray(x), axis, keepdims, skip_nan=True)


def _median(x: Array, axis: Axes, keepdims: bool, skip_nan: bool) -> Array:
    axes = as_axes(axis, x.ndim)
    kept = [k for k in range(x.ndim) if k not in axes]
    length = count_over(x, axes)
    rows = reshaped(permuted(x, kept + axes), [*(size_of(x, k) for k in kept), length])
    # NaN comes last. A row without numbers finds the one that is added.
    ordered = padded(widen(cast(sort(rows), real(x.dtype))), len(kept), 0, 1, math.nan)
    count = sum(rows == rows, -1, keepdims=True)
    if not skip_nan:
        count = select(count == length, count, 2 * asarray(length) + 1)
    low, high = (take_along_axis(ordered, maximum(k // 2, 0)) for k in (count - 1, count))
    middle = narrow(select(count % 2 == 1, low, (low + high) / 2), real(x.dtype))[..., 0]
    return with_axes(middle, *axes if keepdims else ())
