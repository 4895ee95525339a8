"""Single ops of the graph. Operands are already of one type, and each result is a new array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.promotion import BOOL, DType, computed_in
from tilefold._array.size import Dim, as_int
from tilefold._tracing import constant, emit_one, fail

END = 2**62  # a slice's bound that is past any axis


def apply(op: str, *operands: Array) -> Array:
    return emit_one("elementwise", *operands, op=op)


def like(x: Array, value: float) -> Array:
    """A constant of rank 0 with the type of `x`."""
    return constant(np.array(value, x.dtype))


def select(condition: Array, then: Array | float, otherwise: Array | float) -> Array:
    """A number takes the type of the other choice."""
    model = then if isinstance(then, Array) else otherwise
    assert isinstance(model, Array)
    choices = [x if isinstance(x, Array) else like(model, x) for x in (then, otherwise)]
    return apply("select", condition, *choices)


def cast(x: Array, dtype: DType) -> Array:
    return emit_one("cast", x, dtype=dtype)


def bitcast(x: Array, dtype: DType) -> Array:
    return emit_one("bitcast", x, dtype=dtype)


def widen(x: Array) -> Array:
    return cast(x, computed_in(x.dtype))


def narrow(x: Array, dtype: DType) -> Array:
    """Undoes `widen`. Unlike a cast, it need not round inside a kernel."""
    return emit_one("narrow", x, dtype=dtype)


def iota(count: Dim) -> Array:
    return emit_one("iota", count)


def reshaped(x: Array, shape: Sequence[Dim]) -> Array:
    return emit_one("reshape", x, *shape)


def flattened(x: Array) -> Array:
    return reshaped(x, [x.size])


def with_axes(x: Array, *axes: int) -> Array:
    """With new axes of size 1, at these places in the result."""
    sizes = iter(x.shape)
    return reshaped(x, [1 if k in axes else next(sizes) for k in range(x.ndim + len(axes))])


def without_axes(x: Array, *axes: int) -> Array:
    return reshaped(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def along(vector: Array, axis: int, rank: int) -> Array:
    """The vector, shaped to broadcast along one axis of an array of that rank."""
    return with_axes(vector, *range(1, rank - axis))


def permuted(x: Array, axes: Sequence[int]) -> Array:
    return emit_one("transpose", x, axes=list(axes))


def unpermuted(x: Array, axes: Sequence[int]) -> Array:
    return permuted(x, sorted(range(x.ndim), key=axes.__getitem__))


def broadcast(x: Array, shape: Sequence[Dim]) -> Array:
    return emit_one("broadcast_to", x, *shape)


def filled(shape: Sequence[Dim], value: float, dtype: DType = BOOL) -> Array:
    return broadcast(constant(np.array(value, dtype)), shape)


def sliced(x: Array, axis: int, start: Dim, stop: Dim = END, step: int = 1) -> Array:
    """Forwards, with Python's meaning of bounds that are negative or out of range."""
    return emit_one("slice", x, start, stop, axis=axis, step=step)


def reversed_along(x: Array, *axes: int) -> Array:
    return emit_one("reverse", x, axes=list(axes))


def padded(x: Array, axis: int, before: Dim, after: Dim, fill: float = 0) -> Array:
    amounts = [size if k == axis else 0 for size in (before, after) for k in range(x.ndim)]
    return emit_one("pad", x, like(x, fill), *amounts)


def joined(pieces: Sequence[Array], axis: int) -> Array:
    return emit_one("concat", *pieces, axis=axis)


def as_axis(given: Any, rank: int) -> int:
    """Counted from the front."""
    axis = as_int(given, "an axis")
    if not -rank <= axis < rank:
        fail(f"an array of rank {rank} has no axis {axis}")
    return axis % rank


def as_axes(given: Any, rank: int) -> list[int]:
    """None stands for all."""
    if given is None:
        return list(range(rank))
    is_sequence = isinstance(given, tuple | list | range) or getattr(given, "ndim", 0) > 0
    axes = [as_axis(axis, rank) for axis in (given if is_sequence else [given])]
    if len(set(axes)) < len(axes):
        fail(f"the axes {given} have one axis twice")
    return axes


def along_axis(x: Array, axis: object) -> tuple[Array, int]:
    """NumPy's convention that no axis means the only axis of the flattened array."""
    return (flattened(x), 0) if axis is None else (x, as_axis(axis, x.ndim))


def require_rank(x: Array, least: int, most: int | None = None, what: str = "the array") -> None:
    if x.ndim < least or (most is not None and x.ndim > most):
        wanted = least if least == most else f"{least} or {'more' if most is None else most}"
        fail(f"{what} must have rank {wanted}, but has rank {x.ndim}")
