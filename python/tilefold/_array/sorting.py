"""Sorting, selecting and searching. NaN is the greatest value, and ties keep their order."""

from typing import Literal

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, promoted
from tilefold._array.indexing import take
from tilefold._array.primitives import (
    along_axis,
    cast,
    flattened,
    padded,
    require_rank,
)
from tilefold._array.promotion import BOOL, INT64, INTEGERS, common_type
from tilefold._array.reductions import as_index_dtype
from tilefold._array.size import Dim, as_dim, require_at_most, size_of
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
    values, candidates = asarray(x1), asarray(x2)
    kinds = [values.dtype, candidates.dtype]
    if all(kind in INTEGERS for kind in kinds) and common_type(kinds) not in INTEGERS:
        # No type holds both int64 and uint64, but `==` is exact for them.
        is_found = (values[..., None] == flattened(candidates)).any(-1)
        return ~is_found if invert else is_found
    values, candidates = promoted(values, candidates)
    table = sort(flattened(candidates))
    places = searchsorted(table, values)
    is_found = (places < table.size) & (take(padded(table, 0, 0, 1), places) == values)
    return ~is_found if invert else is_found
