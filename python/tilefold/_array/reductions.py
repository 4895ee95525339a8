"""Reductions by one reducer, arg-reductions and running totals."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, convert, promoted
from tilefold._array.elementwise import add, fmax, fmin, maximum, minimum, multiply
from tilefold._array.primitives import (
    along_axis,
    as_axes,
    as_axis,
    broadcast,
    cast,
    joined,
    padded,
    select,
    sliced,
)
from tilefold._array.promotion import BOOL, INT64, DType, as_dtype, is_float, summed_in
from tilefold._array.size import as_int, require_at_most, size_of
from tilefold._tracing import emit_one, fail

Axes: TypeAlias = int | Sequence[int] | None

_COMBINE = {"sum": add, "product": multiply, "min": minimum, "max": maximum}
_COMBINE_NUMBERS = _COMBINE | {"min": fmin, "max": fmax}


def reduce(
    kind: str,
    x: object,
    /,
    axis: Axes = None,
    dtype: object = None,
    keepdims: bool = False,
    initial: object = None,
    where: object = True,
    ignore_nan: bool = False,
) -> Array:
    """As NumPy's `ufunc.reduce`."""
    array, is_extreme = asarray(x), kind in ("min", "max")
    axes = as_axes(axis, array.ndim)
    if dtype is None:
        dtype = array.dtype if is_extreme else summed_in(array.dtype)
    if ignore_nan and not is_extreme:
        array = _without_nan(array, _identity(kind))
    array = convert(array, as_dtype(dtype))
    if is_extreme and initial is None:
        if where is not True:
            fail(f"a {kind}imum with `where` needs `initial`, since no element may be left")
        for k in axes:
            require_at_most(1, size_of(array, k), f"an empty axis has no {kind}imum")
    if where is not True:
        picked = broadcast(convert(where, BOOL), array.shape)
        fill = convert(initial, array.dtype) if is_extreme else _identity(kind)
        array = select(picked, array, fill)
    if array.dtype == BOOL:
        kind = {"sum": "max", "product": "min"}.get(kind, kind)
    ignore_nan = ignore_nan and is_extreme and is_float(array.dtype)
    result = emit_one(
        "reduce", array, kind=kind, axes=axes, keepdims=bool(keepdims), ignore_nan=ignore_nan
    )
    if initial is None:
        return result
    return (_COMBINE_NUMBERS if ignore_nan else _COMBINE)[kind](
        result, convert(initial, result.dtype)
    )


def _identity(kind: str) -> float:
    return 1 if kind == "product" else 0


def _without_nan(x: Array, fill: float) -> Array:
    return select(x != x, fill, x) if is_float(x.dtype) else x


def sum(x: object, /, axis: Axes = None, *, dtype: object = None, keepdims: bool = False) -> Array:
    return reduce("sum", x, axis, dtype, keepdims)


def prod(x: object, /, axis: Axes = None, *, dtype: object = None, keepdims: bool = False) -> Array:
    return reduce("product", x, axis, dtype, keepdims)


def min(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("min", x, axis, keepdims=keepdims)


def max(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("max", x, axis, keepdims=keepdims)


def all(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("product", x, axis, BOOL, keepdims)


def any(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("sum", x, axis, BOOL, keepdims)


def count_nonzero(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("sum", asarray(x, BOOL), axis, keepdims=keepdims)


def nansum(
    x: object, /, axis: Axes = None, *, dtype: object = None, keepdims: bool = False
) -> Array:
    return reduce("sum", x, axis, dtype, keepdims, ignore_nan=True)


def nanprod(
    x: object, /, axis: Axes = None, *, dtype: object = None, keepdims: bool = False
) -> Array:
    return reduce("product", x, axis, dtype, keepdims, ignore_nan=True)


def nanmin(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("min", x, axis, keepdims=keepdims, ignore_nan=True)


def nanmax(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return reduce("max", x, axis, keepdims=keepdims, ignore_nan=True)


# Positions


def as_index_dtype(given: object) -> DType:
    dtype = as_dtype(given)
    if dtype not in (np.int32, INT64):
        fail(f"index_dtype must be int32 or int64, not {dtype}")
    return dtype


def _position(
    kind: str, x: object, axis: Axes, keepdims: bool, index_dtype: object, ignore_nan: bool = False
) -> Array:
    array = asarray(x)
    return emit_one(
        "arg_reduce",
        array,
        kind=kind,
        axes=as_axes(axis, array.ndim),
        keepdims=bool(keepdims),
        ignore_nan=ignore_nan and is_float(array.dtype),
        dtype=as_index_dtype(index_dtype),
    )


def argmin(
    x: object, /, axis: Axes = None, *, keepdims: bool = False, index_dtype: object = INT64
) -> Array:
    """The first position of the least element, or of NaN. Over several axes it is flat."""
    return _position("min", x, axis, keepdims, index_dtype)


def argmax(
    x: object, /, axis: Axes = None, *, keepdims: bool = False, index_dtype: object = INT64
) -> Array:
    """The first position of the greatest element, or of NaN. Over several axes it is flat."""
    return _position("max", x, axis, keepdims, index_dtype)


def nanargmin(
    x: object, /, axis: Axes = None, *, keepdims: bool = False, index_dtype: object = INT64
) -> Array:
    """Where all elements are NaN, it gives 0."""
    return _position("min", x, axis, keepdims, index_dtype, ignore_nan=True)


def nanargmax(
    x: object, /, axis: Axes = None, *, keepdims: bool = False, index_dtype: object = INT64
) -> Array:
    """Where all elements are NaN, it gives 0."""
    return _position("max", x, axis, keepdims, index_dtype, ignore_nan=True)


# Running totals and differences


def _scan(kind: str, x: Array, axis: int | None, dtype: object, include_initial: bool) -> Array:
    array, axis = along_axis(x, axis)
    wanted = summed_in(array.dtype) if dtype is None else as_dtype(dtype)
    array = cast(array, wanted)
    totals = emit_one("scan", cast(array, INT64) if wanted == BOOL else array, kind=kind, axis=axis)
    totals = cast(totals, wanted)
    return padded(totals, axis, 1, 0, _identity(kind)) if include_initial else totals


def _with_axis(x: object, axis: int | None) -> Array:
    array = asarray(x)
    if axis is None and array.ndim > 1:
        fail(f"an array of rank {array.ndim} needs an axis")
    return array


def cumulative_sum(
    x: object, /, *, axis: int | None = None, dtype: object = None, include_initial: bool = False
) -> Array:
    return _scan("sum", _with_axis(x, axis), axis, dtype, include_initial)


def cumulative_prod(
    x: object, /, *, axis: int | None = None, dtype: object = None, include_initial: bool = False
) -> Array:
    return _scan("product", _with_axis(x, axis), axis, dtype, include_initial)


def cumsum(x: object, /, axis: int | None = None, dtype: object = None) -> Array:
    return _scan("sum", asarray(x), axis, dtype, include_initial=False)


def cumprod(x: object, /, axis: int | None = None, dtype: object = None) -> Array:
    return _scan("product", asarray(x), axis, dtype, include_initial=False)


def nancumsum(x: object, /, axis: int | None = None, dtype: object = None) -> Array:
    return cumsum(_without_nan(asarray(x), 0), axis, dtype)


def nancumprod(x: object, /, axis: int | None = None, dtype: object = None) -> Array:
    return cumprod(_without_nan(asarray(x), 1), axis, dtype)


def diff(
    x: object, /, n: int = 1, axis: int = -1, prepend: object = None, append: object = None
) -> Array:
    array, n = asarray(x), as_int(n, "n")
    axis = as_axis(axis, array.ndim)
    if n < 0:
        fail(f"n cannot be negative, but is {n}")
    if n == 0:
        return array
    edge = [1 if k == axis else size for k, size in enumerate(array.shape)]
    pieces = [asarray(piece) for piece in (prepend, array, append) if piece is not None]
    array = joined(promoted(*[p if p.ndim else broadcast(p, edge) for p in pieces]), axis)
    for _ in range(n):
        later, earlier = sliced(array, axis, 1), sliced(array, axis, 0, -1)
        array = later != earlier if array.dtype == BOOL else later - earlier
    return array
