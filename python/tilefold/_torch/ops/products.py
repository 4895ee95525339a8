"""Matrix products and distances."""

import math

from tilefold._array import Array, floats
from tilefold._array.primitives import apply, broadcast, cast, widen, with_axes
from tilefold._array.promotion import is_float
from tilefold._array.size import require_equal, size_of
from tilefold._torch.ops.reductions import reduced
from tilefold._torch.ops.table import (
    Operand,
    Result,
    computed,
    lowers,
    require,
    require_alike,
    require_floats,
    require_numbers,
)
from tilefold._tracing import emit_one


@lowers("mm bmm mv dot")
def _product(result: Result, a: Array, b: Array) -> Array:
    require_alike(a, b)
    require_numbers(a.dtype)
    return emit_one("matmul", a, b)


@lowers("addmm baddbmm")
def _add_product(
    result: Result, x: Array, a: Array, b: Array, *, beta: Operand = 1, alpha: Operand = 1
) -> Array:
    require_alike(x, a)
    require(not isinstance(beta, Array), "beta differs from call to call")

    def times(term: Array, factor: Operand) -> Array:
        require(is_float(x.dtype) or not isinstance(factor, float), "a factor is no integer")
        is_one = not isinstance(factor, Array) and factor == 1
        return widen(term) if is_one else widen(term) * computed(factor, x.dtype)

    product = times(_product(result, a, b), alpha)
    addend = broadcast(x, product.shape)
    return product if beta == 0 else product + times(addend, beta)  # where a NaN does not count


@lowers("_cdist_forward")
def _distances(result: Result, a: Array, b: Array, p: float, compute_mode: int | None) -> Array:
    require_floats(a, b)
    require(a.dtype.itemsize >= 4, "it is not compiled for the half types")
    require_equal(size_of(a, a.ndim - 1), size_of(b, b.ndim - 1), "the points must have one length")
    gaps = with_axes(a, a.ndim - 1) - with_axes(b, b.ndim - 2)

    def total(terms: Array, kind: str = "sum") -> Array:
        return reduced(kind, terms, [terms.ndim - 1], False)

    if p == 0:
        return total(apply("min", floats.ceil(abs(gaps)), computed(1, a.dtype)))
    if p == math.inf:
        return apply("max", total(abs(gaps), "max"), computed(0, a.dtype))
    powers = gaps * gaps if p == 2 else abs(gaps) ** p
    return cast(total(powers) ** (1 / p), result.dtype)
