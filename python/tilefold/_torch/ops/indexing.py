"""Gathers and scatters. Only `x[indices]` counts a negative index from the back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilefold._array import Array
from tilefold._array.assignment import is_one_value_for_a_mask, replaced
from tilefold._array.keys import parse_key
from tilefold._array.primitives import (
    broadcast,
    cast,
    filled,
    flattened,
    like,
    reshaped,
    select,
    sliced,
    widen,
)
from tilefold._array.promotion import BOOL, INT64, is_float
from tilefold._array.size import require_at_most, size_of
from tilefold._torch.ops.table import (
    Operand,
    Result,
    at_least_vector,
    axis_of,
    converted,
    lowers,
    require,
    require_alike,
    require_numbers,
)
from tilefold._tracing import emit_one

_UPDATES = {"sum": "add", "mean": "add", "prod": "mul", "amin": "min", "amax": "max"}


@lowers("embedding")
def _embedding(result: Result, weight: Array, indices: Array, *for_gradients: object) -> Array:
    return emit_one("look_up", weight, indices, axis=0)


@lowers("index_select")
def _index_select(result: Result, x: Array, dim: int, index: Array) -> Array:
    require(index.ndim <= 1, "the indices are no vector")
    picked = emit_one("look_up", at_least_vector(x), at_least_vector(index), axis=axis_of(x, dim))
    return reshaped(picked, result.shape)


@lowers("take")
def _take(result: Result, x: Array, index: Array) -> Array:
    require(index.dtype == INT64, "an index has another type")
    return emit_one("take", flattened(x), index, axis=0)


def _checked(index: Array, x: Array, axis: int) -> Array:
    return emit_one("checked_indices", at_least_vector(index), size_of(at_least_vector(x), axis))


@lowers("gather")
def _gather(
    result: Result, x: Array, dim: int, index: Array, *, sparse_grad: bool = False
) -> Array:
    if 0 in index._static_shape:
        return filled(result.shape, 0, x.dtype)
    axis = axis_of(x, dim)
    picked = emit_one("take_along_axis", at_least_vector(x), _checked(index, x, axis), axis=axis)
    return reshaped(picked, result.shape)


def _key(indices: Sequence[Array | None]) -> tuple[Any, ...]:
    for index in indices:
        require(
            index is None or index.dtype in (BOOL, np.int32, INT64), "an index has another type"
        )
    return tuple(slice(None) if index is None else index for index in indices)


@lowers("index.Tensor _unsafe_index.Tensor")
def _index(result: Result, x: Array, indices: Sequence[Array | None]) -> Array:
    return x[_key(indices)]


@lowers("index_put _unsafe_index_put")
def _index_put(
    result: Result,
    x: Array,
    indices: Sequence[Array | None],
    values: Array,
    accumulate: bool = False,
) -> Array:
    require_alike(x, values)
    key = parse_key(x, _key(indices))
    if key.masks:
        require(is_one_value_for_a_mask(x, key, values), "how much it writes depends on the data")
    if accumulate:
        require_numbers(x.dtype)
        if key.masks:
            return x + replaced(filled(x.shape, 0, x.dtype), key, values)
    return replaced(x, key, values, "add" if accumulate else "replace")


@lowers("masked_scatter")
def _masked_scatter(result: Result, x: Array, mask: Array, source: Array) -> Array:
    require_alike(x, source)
    is_picked = flattened(broadcast(mask, result.shape))
    places = emit_one("scan", cast(is_picked, INT64), kind="sum", axis=0, exclusive=True)
    new = emit_one("look_up", flattened(source), select(is_picked, places, 0), axis=0)
    return select(mask, reshaped(new, result.shape), x)


def _scattered(x: Array, dim: int, index: Array, src: Operand, update: str) -> Array:
    if 0 in index._static_shape:
        return x
    if update != "replace":
        require_numbers(x.dtype)
    axis = axis_of(x, dim)
    places = _checked(index, x, axis)
    updates = converted(src, x.dtype)
    for k in range(updates.ndim):  # which may be larger than the indices
        require_at_most(size_of(places, k), size_of(updates, k), "each index needs an update")
        updates = sliced(updates, k, 0, size_of(places, k))
    operands = at_least_vector(x), places, broadcast(updates, places.shape)
    return reshaped(emit_one("put_along_axis", *operands, axis=axis, update=update), x.shape)


@lowers("scatter.src scatter.value scatter.reduce scatter.value_reduce")
def _scatter(
    result: Result, x: Array, dim: int, index: Array, src: Operand, *, reduce: str | None = None
) -> Array:
    updates = {None: "replace", "add": "add", "multiply": "mul"}
    require(reduce in updates, f"there is no reduction {reduce}")
    return _scattered(x, dim, index, src, updates[reduce])


@lowers("scatter_add")
def _scatter_add(result: Result, x: Array, dim: int, index: Array, src: Array) -> Array:
    return _scatter_reduce(result, x, dim, index, src, "sum")


@lowers("scatter_reduce.two")
def _scatter_reduce(
    result: Result,
    x: Array,
    dim: int,
    index: Array,
    src: Array,
    reduce: str,
    *,
    include_self: bool = True,
) -> Array:
    require(reduce in _UPDATES, f"there is no reduction {reduce}")
    require_alike(x, src)
    require_numbers(x.dtype)
    x, update = widen(x), _UPDATES[reduce]
    if not include_self:
        x = _scattered(x, dim, index, _identity(x, update), "replace")
    total = _scattered(x, dim, index, src, update)
    if reduce != "mean":
        return total
    count = _scattered(filled(x.shape, int(include_self), x.dtype), dim, index, 1, "add")
    count = select(count == 0, 1, count)
    return total / count if is_float(x.dtype) else total // count


def _identity(x: Array, update: str) -> Array:
    least, most = (
        (-math.inf, math.inf)
        if is_float(x.dtype)
        else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    )
    return like(x, {"add": 0, "mul": 1, "min": most, "max": least}[update])
