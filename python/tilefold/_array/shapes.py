"""Functions that give an array's own elements in another shape. As in NumPy, they give views."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from tilefold._array.array import Array
from tilefold._array.conversion import asarray
from tilefold._array.primitives import (
    as_axes,
    as_axis,
    broadcast,
    permuted,
    require_rank,
    reshaped,
    reversed_along,
    unpermuted,
    with_axes,
    without_axes,
)
from tilefold._array.size import (
    Dim,
    Size,
    as_dim,
    as_int,
    as_shape,
    require_at_most,
    require_equal,
    size_of,
)
from tilefold._array.writes import view
from tilefold._tracing import emit_one, fail


def reshape(x: object, /, shape: object, *, copy: bool | None = None) -> Array:
    array, sizes = asarray(x), as_shape(shape)
    inferred = [axis for axis, size in enumerate(sizes) if isinstance(size, int) and size == -1]
    if len(inferred) > 1:
        fail("only one size can be -1")
    attributes: dict[str, Any] = {"inferred": inferred[0]} if inferred else {}
    result = emit_one("reshape", array, *sizes, **attributes)
    return result if copy else result._sharing(array)


def ravel(x: object, /) -> Array:
    array = asarray(x)
    return reshape(array, array.size)


def expand_dims(x: object, /, axis: int | Sequence[int] = 0) -> Array:
    array = asarray(x)
    given = axis if isinstance(axis, Sequence) else [axis]
    axes = as_axes(given, array.ndim + len(given))
    return view(array, lambda base: with_axes(base, *axes), _reshaped_back)


def squeeze(x: object, /, axis: int | Sequence[int] | None = None) -> Array:
    array = asarray(x)
    if axis is None:
        axis = [k for k, size in enumerate(array.shape) if size == 1]
    axes = as_axes(axis, array.ndim)
    for k in axes:
        require_equal(size_of(array, k), 1, "a squeezed axis must have size 1")
    return view(array, lambda base: without_axes(base, *axes), _reshaped_back)


def _reshaped_back(base: Array, value: Array) -> Array:
    return reshaped(value, base.shape)


def permute_dims(x: object, /, axes: Sequence[int] | None = None) -> Array:
    """Without `axes`, it reverses their order."""
    array = asarray(x)
    order = list(range(array.ndim))[::-1] if axes is None else as_axes(axes, array.ndim)
    return view(array, lambda base: permuted(base, order), lambda _, new: unpermuted(new, order))


def moveaxis(x: object, source: object, destination: object, /) -> Array:
    array = asarray(x)
    sources, destinations = as_axes(source, array.ndim), as_axes(destination, array.ndim)
    if len(sources) != len(destinations):
        fail(f"{len(sources)} axes cannot move to {len(destinations)} places")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(array.ndim) if axis not in sources)
    return permute_dims(
        array, [moved[k] if k in moved else next(others) for k in range(array.ndim)]
    )


def swapaxes(x: object, axis1: int, axis2: int, /) -> Array:
    array = asarray(x)
    a, b = as_axis(axis1, array.ndim), as_axis(axis2, array.ndim)
    return permute_dims(array, [{a: b, b: a}.get(axis, axis) for axis in range(array.ndim)])


def matrix_transpose(x: object, /) -> Array:
    array = asarray(x)
    require_rank(array, 2)
    return swapaxes(array, -1, -2)


def flip(x: object, /, axis: int | Sequence[int] | None = None) -> Array:
    array = asarray(x)
    axes = as_axes(axis, array.ndim)
    return view(
        array, lambda base: reversed_along(base, *axes), lambda _, new: reversed_along(new, *axes)
    )


def broadcast_to(x: object, /, shape: object) -> Array:
    sizes = as_shape(shape)
    return view(asarray(x), lambda base: broadcast(base, sizes), None)


def broadcast_shapes(*shapes: object) -> tuple[Dim, ...]:
    columns = itertools.zip_longest(*[as_shape(shape)[::-1] for shape in shapes], fillvalue=1)
    return tuple(functools.reduce(_broadcast_sizes, column) for column in columns)[::-1]


def _broadcast_sizes(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        if a != b and 1 not in (a, b):
            fail(f"sizes that line up must be equal or 1, but they are {a} and {b}")
        return b if a == 1 else a
    return Size._of(emit_one("broadcast_sizes", a, b))


def broadcast_arrays(*arrays: object) -> tuple[Array, ...]:
    traced = list(map(asarray, arrays))
    shape = broadcast_shapes(*[array.shape for array in traced])
    return tuple(broadcast_to(array, shape) for array in traced)


def sliding_windows(x: object, window_shape: object, /, axis: object = None) -> Array:
    """As NumPy's sliding_window_view."""
    array, sizes = asarray(x), as_shape(window_shape)
    axes = [as_axis(k, array.ndim) for k in as_shape(range(array.ndim) if axis is None else axis)]
    if len(sizes) != len(axes):
        fail(f"a window of {len(sizes)} sizes does not fit {len(axes)} axes")

    def read(base: Array) -> Array:
        for k, size in zip(axes, sizes, strict=True):
            order = [*(other for other in range(base.ndim) if other != k), k]
            base = unpermuted(emit_one("windows", permuted(base, order), size), [*order, base.ndim])
        return base

    return view(array, read, None)


def unstack(x: object, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Python needs the axis's size, so the function is traced for each value of that."""
    array = moveaxis(x, axis, 0)
    return tuple(array[k] for k in range(len(array)))


def array_split(x: object, parts: Any, /, axis: int = 0) -> list[Array]:
    """`parts` is their number, or the places at which to cut."""
    array = asarray(x)
    axis = as_axis(axis, array.ndim)
    if _is_count(parts):
        count, size = as_int(parts, "the number of parts"), size_of(array, axis)
        require_at_most(1, count, "there must be at least one part")
        sizes = [(size + count - 1 - k) // count for k in range(count - 1)]
        parts = itertools.accumulate(sizes)
    cuts = itertools.pairwise([0, *map(as_dim, parts), None])
    return [array[(slice(None),) * axis + (slice(*cut),)] for cut in cuts]


def split(x: object, parts: Any, /, axis: int = 0) -> list[Array]:
    array = asarray(x)
    if _is_count(parts):
        count, size = (
            as_int(parts, "the number of parts"),
            size_of(array, as_axis(axis, array.ndim)),
        )
        require_at_most(1, count, "there must be at least one part")
        require_equal(size % count, 0, "the axis must split into equal parts, with no remainder")
        parts = [size // count * k for k in range(1, count)]
    return array_split(array, parts, axis)


def _is_count(parts: object) -> bool:
    return not isinstance(parts, Sequence) and getattr(parts, "ndim", 0) == 0
