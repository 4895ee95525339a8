"""Reductions of several steps. Each is spelled as its formula reads, which the fuser looks for."""

import math
from typing import Any

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, convert, promoted
from tilefold._array.elementwise import maximum
from tilefold._array.floats import sqrt
from tilefold._array.primitives import (
    along,
    as_axes,
    as_axis,
    broadcast,
    cast,
    narrow,
    select,
    widen,
)
from tilefold._array.promotion import BOOL, as_dtype, is_float, real
from tilefold._array.reductions import Axes, count_nonzero, reduce, sum
from tilefold._array.size import count_over
from tilefold._tracing import emit_one, fail


class Sample:
    """The elements that a statistic is taken over, in the type that it is computed in."""

    def __init__(
        self,
        x: object,
        axis: Axes,
        dtype: object = None,
        where: object = True,
        skip_nan: bool = False,
    ) -> None:
        array = asarray(x)
        self.dtype = real(array.dtype) if dtype is None else as_dtype(dtype)
        if not is_float(self.dtype):
            fail(f"a mean must be computed in a float type, not {self.dtype}")
        self.values, self.axes = widen(cast(array, self.dtype)), as_axes(axis, array.ndim)
        self.picked = None if where is True else broadcast(convert(where, BOOL), array.shape)
        if skip_nan and is_float(array.dtype):
            is_number = self.values == self.values
            self.picked = is_number if self.picked is None else self.picked & is_number

    def average(self, terms: Array, keepdims: bool, correction: Any = 0) -> Array:
        count: Any = count_over(terms, self.axes)
        if self.picked is not None:
            terms = select(self.picked, terms, 0)
            count = sum(self.picked, self.axes, keepdims=keepdims)
        if not (isinstance(correction, int | float) and correction == 0):
            count = maximum(count - correction, 0)
        return sum(terms, self.axes, keepdims=keepdims) / convert(count, terms.dtype)

    def mean(self, keepdims: bool) -> Array:
        return narrow(self.average(self.values, keepdims), self.dtype)

    def variance(self, keepdims: bool, correction: Any, root: bool = False) -> Array:
        deviations = self.values - self.average(self.values, keepdims=True)
        result = self.average(deviations * deviations, keepdims, correction)
        return narrow(sqrt(result) if root else result, self.dtype)


def mean(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return Sample(x, axis).mean(keepdims)


def var(x: object, /, axis: Axes = None, *, correction: Any = 0, keepdims: bool = False) -> Array:
    return Sample(x, axis).variance(keepdims, correction)


def std(x: object, /, axis: Axes = None, *, correction: Any = 0, keepdims: bool = False) -> Array:
    return Sample(x, axis).variance(keepdims, correction, root=True)


def nanmean(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return Sample(x, axis, skip_nan=True).mean(keepdims)


def nanvar(
    x: object, /, axis: Axes = None, *, correction: Any = 0, keepdims: bool = False
) -> Array:
    return Sample(x, axis, skip_nan=True).variance(keepdims, correction)


def nanstd(
    x: object, /, axis: Axes = None, *, correction: Any = 0, keepdims: bool = False
) -> Array:
    return Sample(x, axis, skip_nan=True).variance(keepdims, correction, root=True)


def softmax(x: object, /, axis: Axes = -1) -> Array:
    """exp(x) / sum(exp(x)), without overflow. Where all elements are -inf, it gives NaN."""
    return _composite("softmax", x, axis)


def log_softmax(x: object, /, axis: Axes = -1) -> Array:
    """x - logsumexp(x)."""
    return _composite("log_softmax", x, axis)


def logsumexp(x: object, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """log(sum(exp(x))), without overflow."""
    return _composite("log_sum_exp", x, axis, keepdims)


def _composite(op: str, x: object, axis: Axes, keepdims: bool = False) -> Array:
    array = asarray(x)
    axes = as_axes(axis, array.ndim)
    return emit_one(op, cast(array, real(array.dtype)), axes=axes, keepdims=bool(keepdims))


def average(
    x: object, /, axis: Axes = None, weights: object = None, keepdims: bool = False
) -> Array:
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    array, factors = asarray(x), asarray(weights)
    if factors.ndim != array.ndim:
        if factors.ndim != 1 or not isinstance(axis, int):
            fail("the weights must have the array's shape, or be a vector for one axis")
        factors = along(factors, as_axis(axis, array.ndim), array.ndim)
    if not is_float(array.dtype):
        array = cast(array, real(array.dtype))
    array, factors = promoted(array, broadcast(factors, array.shape))
    total = sum(widen(array) * widen(factors), axis, keepdims=keepdims)
    return narrow(total / sum(widen(factors), axis, keepdims=keepdims), array.dtype)


def vector_norm(x: object, /, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Array:
    sample = Sample(x, axis)
    values = sample.values
    if ord == 2:
        result = sqrt(sum(values * values, axis, keepdims=keepdims))
    elif ord == 1:
        result = sum(abs(values), axis, keepdims=keepdims)
    elif ord == 0:
        result = count_nonzero(values, axis, keepdims=keepdims)
    elif ord == math.inf:
        result = reduce("max", abs(values), axis, keepdims=keepdims, initial=0)
    elif ord == -math.inf:
        result = reduce("min", abs(values), axis, keepdims=keepdims)
    elif isinstance(ord, str):
        fail(f"vectors have no norm {ord!r}")
    else:
        result = sum(abs(values) ** float(ord), axis, keepdims=keepdims) ** (1 / float(ord))
    return narrow(result, sample.dtype)


def norm(x: object, /, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """As numpy.linalg.norm, save for the norms that need singular values."""
    array = asarray(x)
    axes = as_axes(axis, array.ndim)
    if len(axes) not in (1, 2) and not (ord is None and axis is None):
        fail(f"a norm is over one axis or two, not {len(axes)}")
    if ord is None or (len(axes) == 2 and ord == "fro"):
        return vector_norm(array, axes, keepdims)
    if len(axes) == 1:
        return vector_norm(array, axes, keepdims, ord)
    if ord not in (1, -1, math.inf, -math.inf):
        fail(f'the norms of a matrix that can be traced are "fro", ±1 and ±inf, not {ord!r}')
    lines = vector_norm(array, axes[abs(ord) != 1], keepdims=True, ord=1)
    return reduce("max" if ord > 0 else "min", lines, axes, keepdims=keepdims)
