"""Sums of products."""

import string
from typing import Any

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, promoted
from tilefold._array.creation import eye
from tilefold._array.primitives import (
    as_axes,
    cast,
    flattened,
    iota,
    padded,
    require_rank,
    select,
    with_axes,
)
from tilefold._array.promotion import BOOL, FLOAT32
from tilefold._array.reductions import sum
from tilefold._array.shapes import moveaxis
from tilefold._array.size import as_int, lesser, require_equal, size_of
from tilefold._array.writes import view
from tilefold._tracing import emit_one, fail


def _contracted(op: str, *operands: object, **attributes: Any) -> Array:
    arrays = promoted(*map(asarray, operands))
    if arrays[0].dtype != BOOL:
        return emit_one(op, *arrays, **attributes)
    # Unlike an integer's, a float's count of the true products cannot wrap to 0.
    return emit_one(op, *[cast(array, FLOAT32) for array in arrays], **attributes) > 0


def matmul(x1: object, x2: object, /) -> Array:
    return _contracted("matmul", x1, x2)


def einsum(subscripts: str, /, *operands: object) -> Array:
    """As numpy.einsum. Three or more operands are contracted from left to right."""
    if not isinstance(subscripts, str) or not operands:
        fail('einsum takes an equation such as "ij,jk->ik", and then its operands')
    result = _contracted("einsum", *operands, equation=subscripts)
    given, arrow, kept = subscripts.partition("->")
    letters = list(filter(str.isalpha, given))
    sums = set(letters) - set(kept) if arrow else len(set(letters)) < len(letters)
    # NumPy gives a view where there is nothing to multiply or add.
    if isinstance(operands[0], Array) and len(operands) == 1 and not sums:
        return result._sharing(operands[0])
    return result


def tensordot(x1: object, x2: object, /, axes: Any = 2) -> Array:
    a, b = asarray(x1), asarray(x2)
    if not isinstance(axes, tuple | list):
        count = as_int(axes, "axes")
        if count < 0:
            fail(f"the number of axes cannot be negative, but is {count}")
        axes = range(-count, 0), range(count)
    if len(axes) != 2:
        fail("axes must be a number, or a pair with the axes of each array")
    left, right = as_axes(axes[0], a.ndim), as_axes(axes[1], b.ndim)
    if len(left) != len(right):
        fail(f"{len(left)} axes cannot be contracted with {len(right)}")
    first = list(string.ascii_letters[: a.ndim])
    second = list(string.ascii_letters[a.ndim : a.ndim + b.ndim])
    for i, j in zip(left, right, strict=True):
        require_equal(size_of(a, i), size_of(b, j), "contracted axes must have equal sizes")
        second[j] = first[i]
    kept = [letter for letter in first + second if (letter in first) != (letter in second)]
    return einsum(f"{''.join(first)},{''.join(second)}->{''.join(kept)}", a, b)


def vecdot(x1: object, x2: object, /, *, axis: int = -1) -> Array:
    a, b = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    require_equal(a.shape[-1], b.shape[-1], "contracted axes must have equal sizes")
    return einsum("...i,...i->...", a, b)


def dot(x1: object, x2: object, /) -> Array:
    a, b = asarray(x1), asarray(x2)
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


def inner(x1: object, x2: object, /) -> Array:
    a, b = asarray(x1), asarray(x2)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def vdot(x1: object, x2: object, /) -> Array:
    return matmul(flattened(asarray(x1)), flattened(asarray(x2)))


def outer(x1: object, x2: object, /) -> Array:
    return with_axes(flattened(asarray(x1)), 1) * flattened(asarray(x2))


def diagonal(x: object, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    array, offset = asarray(x), as_int(offset, "the offset")
    require_rank(array, 2)
    matrices = moveaxis(array, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]

    def read(base: Array) -> Array:
        positions = iota(lesser(*base.shape[-2:]))
        return base[..., positions, positions]

    return view(matrices, read, None)


def trace(
    x: object, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: object = None
) -> Array:
    return sum(diagonal(x, offset, axis1, axis2), -1, dtype=dtype)


def diag(x: object, /, k: int = 0) -> Array:
    array, k = asarray(x), as_int(k, "k")
    require_rank(array, 1, 2)
    if array.ndim == 2:
        return diagonal(array, k)
    columns = padded(array, 0, max(k, 0), max(-k, 0))
    return select(eye(columns.size, k=k, dtype=BOOL), columns, 0)
