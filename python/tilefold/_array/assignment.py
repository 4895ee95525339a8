"""Writing by index, and writing a result into an array."""

from collections.abc import Callable, Sequence

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import convert
from tilefold._array.indexing import basic_part, element_of, range_of, with_first
from tilefold._array.keys import Key, Range, parse_key
from tilefold._array.primitives import (
    along,
    broadcast,
    cast,
    iota,
    permuted,
    reversed_along,
    select,
    unpermuted,
    with_axes,
    without_axes,
)
from tilefold._array.promotion import BOOL, is_float
from tilefold._array.shapes import broadcast_shapes, squeeze
from tilefold._array.size import Dim, size_of
from tilefold._tracing import emit_one, fail


def assign(x: Array, key: object, value: object) -> None:
    view = value._view if isinstance(value, Array) else None
    if view and view.base is x and view.key is key and key is not None:
        return  # `x[key] += y` has already written through the view
    x._assign(replaced(x, parse_key(x, key), convert(value, x.dtype)))


def write_result(out: object, result: Array, where: object = True) -> Array:
    """As NumPy's `out` argument and in-place operators do."""
    if not isinstance(out, Array):
        fail(
            "a traced result cannot be written into a NumPy array. Write `a = a + x` in place of "
            "`a += x`, or make the array with tilefold.zeros"
        )
    if not is_float(out.dtype) and not np.can_cast(result.dtype, out.dtype, "same_kind"):
        fail(f"a result of type {result.dtype} cannot be written into an array of {out.dtype}")
    new = cast(result, out.dtype)
    if where is not True:
        new = select(convert(where, BOOL), new, out)
    out._assign(broadcast(new, out.shape))
    return out


def replaced(x: Array, key: Key, value: Array, update: str = "replace") -> Array:
    """`x` with `value` at the key's places. `update` says how it meets what arrays pick."""

    def changed(part: Array) -> Array:
        if key.masks:
            return _masked(part, key, value)
        return _scattered(part, key, value, update) if key.arrays else _fitted(value, part.shape)

    # The way down to the part, and each step's way back.
    steps: list[tuple[Callable[..., Array], Array, int, Range | Dim]] = []
    for axis, part in key.ranges.items():
        steps.append((_with_range, x, axis, part))
        x = range_of(x, axis, part)
    for axis, position in reversed(key.positions.items()):
        steps.append((_with_element, x, axis, position))
        x = element_of(x, axis, position)
    result = without_axes(changed(basic_part(x, Key(new_axes=key.new_axes))), *key.new_axes)
    for put, whole, axis, place in reversed(steps):
        result = put(whole, axis, place, result)
    return result


def _fitted(value: Array, shape: Sequence[Dim]) -> Array:
    """NumPy lets a value have more axes than its place, if they have size 1."""
    return broadcast(squeeze(value, range(value.ndim - len(shape))), shape)


def _with_element(x: Array, axis: int, position: Dim, value: Array) -> Array:
    size = size_of(x, axis)
    is_there = iota(size) == position + size * (position < 0)
    return select(along(is_there, axis, x.ndim), with_axes(value, axis), x)


def _with_range(x: Array, axis: int, part: Range, value: Array) -> Array:
    flipped = [axis] if part.is_reversed else []
    forwards = reversed_along(x, *flipped)
    result = emit_one("with_slice", forwards, value, part.start, axis=axis, step=part.step)
    return reversed_along(result, *flipped)


def is_one_value_for_a_mask(x: Array, key: Key, value: Array) -> bool:
    [(first, mask), *others] = key.masks.items()
    is_one = value.ndim <= x.ndim - first - mask.ndim or value._static_shape == (1,)
    return is_one and not others and not key.arrays


def _masked(x: Array, key: Key, value: Array) -> Array:
    if not is_one_value_for_a_mask(x, key, value):
        fail(
            "how many elements a traced mask picks depends on the data, so it can only assign "
            "the same value to all; write x = tilefold.where(mask, new, x)"
        )
    [(first, mask)] = key.masks.items()
    later = x.shape[first + mask.ndim :]
    is_picked = with_axes(mask, *range(mask.ndim, mask.ndim + len(later)))
    return select(is_picked, _fitted(value, later), x)


def _scattered(x: Array, key: Key, value: Array, update: str) -> Array:
    axes = list(key.arrays)
    order = with_first(axes, x.ndim)
    points = broadcast_shapes(*[indices.shape for indices in key.arrays.values()])
    others = [size_of(x, axis) for axis in order[len(axes) :]]
    at = 0 if key.arrays_go_first else axes[0]
    updates = _fitted(value, [*others[:at], *points, *others[at:]])
    updates = permuted(updates, with_first(list(range(at, at + len(points))), updates.ndim))
    result = emit_one("put_at", permuted(x, order), updates, *key.arrays.values(), update=update)
    return unpermuted(result, order)
