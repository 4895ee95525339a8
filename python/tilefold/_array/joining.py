"""Functions that put arrays, or copies of one, side by side."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, promoted
from tilefold._array.indexing import element_of, take
from tilefold._array.primitives import (
    along_axis,
    as_axis,
    flattened,
    joined,
    reshaped,
    with_axes,
)
from tilefold._array.shapes import moveaxis, sliding_windows
from tilefold._array.size import as_dim, as_shape, greater, require_equal, size_of
from tilefold._array.writes import copy_of
from tilefold._tracing import emit_one, fail


def concat(arrays: Iterable[object], /, axis: int | None = 0) -> Array:
    pieces = _pieces(arrays)
    if axis is None:
        return joined(list(map(flattened, pieces)), 0)
    return joined(pieces, as_axis(axis, pieces[0].ndim))


def stack(arrays: Iterable[object], /, axis: int = 0) -> Array:
    pieces = _pieces(arrays)
    if len({piece.ndim for piece in pieces}) > 1:
        fail(f"the arrays must have one rank, but they have {[piece.ndim for piece in pieces]}")
    axis = as_axis(axis, pieces[0].ndim + 1)
    return joined([with_axes(piece, axis) for piece in pieces], axis)


def _pieces(arrays: Iterable[object]) -> list[Array]:
    pieces = list(map(asarray, arrays))
    return promoted(*pieces) if pieces else fail("there must be at least one array")


def repeat(x: object, repeats: Any, /, axis: int | None = None) -> Array:
    array, axis = along_axis(asarray(x), axis)
    if isinstance(repeats, Array) and repeats._settle is None:
        fail("traced counts would give a data-dependent shape; pass integers or a NumPy array")
    counts = as_shape(repeats)
    if len(counts) == 1:
        return emit_one("repeat", array, counts[0], axis=axis)
    if min(counts, default=0) < 0:
        fail("a count cannot be negative")
    require_equal(size_of(array, axis), len(counts), "there must be a count for each element")
    return take(array, np.arange(len(counts)).repeat(np.array(counts, int)), axis=axis)


def tile(x: object, repetitions: object, /) -> Array:
    array, counts = asarray(x), as_shape(repetitions)
    array = with_axes(array, *range(len(counts) - array.ndim))
    return emit_one("tile", array, *[1] * (array.ndim - len(counts)), *counts)


def roll(x: object, /, shift: Any, axis: Any = None) -> Array:
    array = copy_of(asarray(x))
    if axis is None:
        return reshaped(roll(flattened(array), shift, 0), array.shape)
    shifts, axes = as_shape(shift), as_shape(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        fail(f"{len(shifts)} shifts do not match {len(axes)} axes")
    for k in range(max(len(shifts), len(axes))):
        along = as_axis(axes[k % len(axes)], array.ndim)
        size = size_of(array, along)
        cut = size - shifts[k % len(shifts)] % greater(size, 1)
        # Unlike a slice, whose bounds are clamped, a window has the very size that it is given.
        windows = sliding_windows(joined([array, array], along), size, along)
        array = copy_of(moveaxis(element_of(windows, along, cut), -1, along))
    return array


def pad(x: object, widths: Any, /, mode: str = "constant", constant_values: object = 0) -> Array:
    array = asarray(x)
    table = np.broadcast_to(np.array(_boxed(widths), object), (array.ndim, 2))
    amounts = [as_dim(box(), "a width") for box in table.T.flat]
    if mode in ("edge", "reflect", "wrap"):
        return emit_one("extend", array, *amounts, border=mode)
    if mode != "constant":
        fail(f'the mode must be "constant", "edge", "reflect" or "wrap", not {mode!r}')
    return emit_one("pad", array, asarray(constant_values, array.dtype), *amounts)


def _boxed(widths: Any) -> Any:
    """Hides the sizes from NumPy, which would ask for their values."""
    if isinstance(widths, tuple | list | np.ndarray):
        return list(map(_boxed, widths))
    return lambda: widths
