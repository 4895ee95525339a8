"""Arrays made of sizes and numbers."""

import math
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, check_device, promoted
from tilefold._array.primitives import (
    along,
    broadcast,
    cast,
    iota,
    require_rank,
    select,
    with_axes,
)
from tilefold._array.promotion import FLOAT64, INT64, INTEGERS, as_dtype, is_float, real
from tilefold._array.size import Dim, Size, as_dim, as_shape, greater
from tilefold._tracing import fail


def full(
    shape: object, fill_value: object, dtype: object = None, *, device: object = None
) -> Array:
    return broadcast(asarray(fill_value, dtype, device=device), as_shape(shape))


def zeros(shape: object, dtype: object = None, *, device: object = None) -> Array:
    return full(shape, 0.0, dtype, device=device)


def ones(shape: object, dtype: object = None, *, device: object = None) -> Array:
    return full(shape, 1.0, dtype, device=device)


def full_like(
    x: object, /, fill_value: object, dtype: object = None, *, device: object = None
) -> Array:
    array = asarray(x)
    return full(array.shape, fill_value, array.dtype if dtype is None else dtype, device=device)


def zeros_like(x: object, /, dtype: object = None, *, device: object = None) -> Array:
    return full_like(x, 0, dtype, device=device)


def ones_like(x: object, /, dtype: object = None, *, device: object = None) -> Array:
    return full_like(x, 1, dtype, device=device)


empty, empty_like = zeros, zeros_like


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: object = None, *, device: object = None
) -> Array:
    check_device(device)
    bounds = (0, start, step) if stop is None else (start, stop, step)
    if step == 0:
        fail("the step cannot be 0")
    is_integer = [isinstance(x, int | np.integer | Size) for x in bounds]
    if dtype is None:
        dtype = INT64 if all(is_integer) else FLOAT64
    first, end, stride = [
        as_dim(x) if whole else _as_whole(x) for x, whole in zip(bounds, is_integer, strict=True)
    ]
    if any(isinstance(x, float) for x in (first, end, stride)):
        return asarray(np.arange(float(first), float(end), float(stride), dtype=as_dtype(dtype)))
    positions = iota(greater(-((first - end) // stride), 0))
    # Left bare, positions are known to be in range where they serve as indices.
    if not (isinstance(stride, int) and stride == 1):
        positions = positions * stride
    if not (isinstance(first, int) and first == 0):
        positions = positions + first
    return cast(positions, as_dtype(dtype))


def _as_whole(bound: Any) -> Any:
    """An int if the number is one, so that the length can stay symbolic."""
    number = float(bound)
    if not math.isfinite(number):
        fail(f"the bounds and the step must be finite, but one is {number}")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def linspace(
    start: object,
    stop: object,
    /,
    num: Dim = 50,
    *,
    dtype: object = None,
    device: object = None,
    endpoint: bool = True,
) -> Array:
    check_device(device)
    first, last = (cast(x, real(x.dtype)) for x in promoted(start, stop))
    count = as_dim(num, "num")
    positions = along(iota(count), 0, max(first.ndim, last.ndim) + 1)
    step = (last - first) / greater(count - 1 if endpoint else count, 1)
    points = cast(positions, first.dtype) * step + first
    if endpoint:
        points = select(positions == greater(count - 1, 1), last, points)
    wanted = first.dtype if dtype is None else as_dtype(dtype)
    return cast(points // 1 if wanted in INTEGERS and is_float(first.dtype) else points, wanted)


def eye(
    n_rows: Dim,
    n_cols: Dim | None = None,
    /,
    k: Dim = 0,
    dtype: object = None,
    *,
    device: object = None,
) -> Array:
    check_device(device)
    diagonals = _diagonals(as_dim(n_rows), as_dim(n_rows if n_cols is None else n_cols))
    return cast(diagonals == as_dim(k, "k"), as_dtype(dtype))


def tril(x: object, /, k: Dim = 0) -> Array:
    array = asarray(x)
    require_rank(array, 2)
    return select(_diagonals(*array.shape[-2:]) <= as_dim(k, "k"), array, 0)


def triu(x: object, /, k: Dim = 0) -> Array:
    array = asarray(x)
    require_rank(array, 2)
    return select(_diagonals(*array.shape[-2:]) >= as_dim(k, "k"), array, 0)


def _diagonals(rows: Dim, columns: Dim) -> Array:
    return iota(columns) - with_axes(iota(rows), 1)


def meshgrid(*arrays: object, indexing: str = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        fail(f'indexing must be "xy" or "ij", not {indexing!r}')
    vectors = [asarray(x).flatten() for x in arrays]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = [vectors[axis].size for axis in axes]
    pairs = zip(vectors, axes, strict=True)
    return tuple(broadcast(along(vector, axis, len(axes)), shape) for vector, axis in pairs)
