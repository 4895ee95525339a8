"""NumPy results with a bound on each element's error.

Floats are computed in float64. The bound is 0 where every right implementation gives the same
number, as for sums of small integers. Only such data may reach a comparison or an arg-reduction, so
ties are frequent and the tests are never flaky.
"""

from typing import NamedTuple

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
HALVES = [np.dtype(np.float16), BFLOAT16]
FLOATS = [np.dtype(np.float32), np.dtype(np.float64), *HALVES]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
BOOL = np.dtype(bool)
INT64 = np.dtype(np.int64)

# Exact floats are multiples of this, so that float64 arithmetic on them is exact too.
FINEST_STEP = 2.0**-10
# Running totals of a few hundred like terms are allowed, and all their roundings may lean one way.
SUM_ULPS = 256
FUNCTION_ULPS = 8


class UnsuitableError(Exception):
    """The op does not fit these operands, or its result on them would prove little."""


def need(condition):
    if not condition:
        raise UnsuitableError


class Data(NamedTuple):
    value: np.ndarray
    error: np.ndarray


def exact(value):
    value = np.asarray(value)
    return Data(value, np.zeros(value.shape))


def is_exact(*operands):
    return not any(operand.error.any() for operand in operands)


def epsilon(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def compute_epsilon(dtype):
    return epsilon(np.float32 if dtype in HALVES else dtype)


def sum_error(dtype):
    """Relative to the sum of magnitudes. In float64, NumPy's own running totals set it."""
    return max(SUM_ULPS * compute_epsilon(dtype), 1e-10)


def magnitude(value):
    return np.where(np.isfinite(value), np.abs(value), 0)


def need_determined(*operands):
    """Infinity times a number that is about 0 could be anything."""
    need(is_exact(*operands) or all(np.isfinite(operand.value).all() for operand in operands))


def rounded(dtype, value, error):
    """The result of arithmetic in `dtype` whose true value is within `error` of `value`."""
    if dtype not in FLOATS:
        return exact(value)
    value = np.asarray(value)
    size = magnitude(value)
    error = np.where(np.isfinite(value), error, 0)
    largest = size.max(initial=0)
    need(largest <= (2**14 if dtype in HALVES else 2**30))
    need((error <= 0.1 * (1 + largest)).all())
    rounds = (
        (error > 0) | (size.astype(dtype).astype(np.float64) != size) | (size % FINEST_STEP > 0)
    )
    slack = epsilon(dtype) * (size + error) + float(ml_dtypes.finfo(dtype).smallest_normal)
    return Data(value, error + np.where(rounds, slack, 0))


def moved(function):
    """For ops that only move elements."""
    return lambda *operands: Data(
        np.asarray(function(*(operand.value for operand in operands))),
        np.asarray(function(*(operand.error for operand in operands))),
    )


def discrete(function):
    """For ops whose result jumps."""

    def compute(*operands):
        need(is_exact(*operands))
        return exact(function(*(operand.value for operand in operands)))

    return compute


def chosen(function, largest_error):
    """For ops that give one of their operands' elements, such as a maximum."""
    return lambda *operands: Data(
        np.asarray(function(*(operand.value for operand in operands))),
        np.asarray(largest_error(*(operand.error for operand in operands))),
    )


def added(dtype, function):
    return lambda a, b: rounded(dtype, function(a.value, b.value), a.error + b.error)


def multiplied(dtype):
    def compute(a, b):
        need_determined(a, b)
        error = magnitude(a.value) * b.error + magnitude(b.value) * a.error + a.error * b.error
        return rounded(dtype, a.value * b.value, error)

    return compute


def divided(dtype):
    def compute(a, b):
        # The sign of a zero divisor is open.
        need_determined(a, b)
        need(not (np.abs(b.value) <= 2 * b.error).any())
        quotient = a.value / b.value
        error = (a.error + magnitude(quotient) * b.error) / (np.abs(b.value) - b.error)
        return rounded(dtype, quotient, error)

    return compute


def monotonic(dtype, function, floor=0):
    """For a math function. Its error is relative to the result, or to `floor` if that is more."""

    def compute(x):
        value = function(x.value)
        spread = np.abs(function(x.value + x.error) - function(x.value - x.error))
        need(np.isfinite(spread[x.error > 0]).all())
        need(np.isfinite(value[np.isfinite(x.value)]).all())
        own = FUNCTION_ULPS * compute_epsilon(dtype) * np.maximum(magnitude(value), floor)
        return rounded(dtype, value, np.where(x.error > 0, spread, 0) + own)

    return compute


def step_of(data):
    """The coarsest power of two, up to 1, that all of exact `data` are multiples of."""
    multiples = (magnitude(data.value) / FINEST_STEP).astype(np.int64)
    bits = int(np.bitwise_or.reduce(multiples, axis=None)) | int(1 / FINEST_STEP)
    return (bits & -bits) * FINEST_STEP


def summed(dtype, function, is_scaled=False):
    """For a sum of products, linear in each operand, in any order."""

    def compute(*operands):
        value = function(*(operand.value for operand in operands))
        if dtype not in FLOATS:
            return exact(np.asarray(value).astype(dtype))
        if len(operands) > 1:
            need_determined(*operands)
        total = function(*(magnitude(operand.value) for operand in operands))
        if is_exact(*operands) and not is_scaled:
            step = np.prod([step_of(operand) for operand in operands])
            if np.max(total, initial=0) < step * 2**23:
                return rounded(dtype, value, 0)
        most = function(*(magnitude(operand.value) + operand.error for operand in operands))
        return rounded(dtype, value, most - total + sum_error(dtype) * most)

    return compute


def product(dtype, axes, keepdims):
    def compute(x):
        if dtype not in FLOATS:
            return exact(np.prod(x.value, axes, dtype, keepdims=keepdims))
        need(is_exact(x) and step_of(x) == 1)
        need((np.prod(np.maximum(magnitude(x.value), 1), axes) < 2**23).all())
        return rounded(dtype, np.prod(x.value, axes, keepdims=keepdims), 0)

    return compute


def softmax(dtype, axis, is_log):
    def compute(x):
        need_determined(x)
        shifted = x.value - x.value.max(axis, keepdims=True, initial=-np.inf)
        logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
        own = sum_error(dtype) * (1 + magnitude(logs))
        error = own + 2 * x.error.max(axis, keepdims=True, initial=0)
        if is_log:
            return rounded(dtype, logs, error)
        underflow = float(ml_dtypes.finfo(dtype).smallest_normal)
        return rounded(dtype, np.exp(logs), np.exp(logs) * np.expm1(error) + underflow)

    return compute


def saturated(value, dtype):
    limits = np.iinfo(dtype)
    finite = np.clip(np.trunc(np.nan_to_num(value, nan=0, posinf=0, neginf=0)), limits.min, None)
    result = np.minimum(finite, limits.max).astype(dtype)
    result = np.where(value == np.inf, dtype.type(limits.max), result)
    return np.where(value == -np.inf, dtype.type(limits.min), result)


def converted(source, target):
    def compute(x):
        if target in FLOATS:
            result = rounded(target, x.value.astype(np.float64), x.error)
            # An explicit cast always rounds.
            return exact(result.value.astype(target).astype(np.float64)) if is_exact(x) else result
        need(is_exact(x))
        if source in FLOATS and target != BOOL:
            return exact(saturated(x.value, target))
        return exact(x.value.astype(target))

    return compute


def truncating_quotient(a, b):
    return (a - np.fmod(a, b)) // b


def arg_extreme(value, axis, keepdims, is_max, is_last):
    need(value.shape[axis] > 0)
    find = np.argmax if is_max else np.argmin
    if not is_last:
        return find(value, axis, keepdims=keepdims)
    need(not np.isnan(value).any())
    return value.shape[axis] - 1 - find(np.flip(value, axis), axis, keepdims=keepdims)


def best_indices(value, k, axis, largest):
    ranks = np.unique(value, return_inverse=True)[1].reshape(value.shape)
    return np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)


def windows(value, fill, kernel_shape, pads, strides, dilations):
    """[n, c, sizes...] as [n, c, counts..., kernel_shape...]."""
    rank = len(kernel_shape)
    amounts = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(value, amounts, constant_values=fill)
    spans = [(size - 1) * step + 1 for size, step in zip(kernel_shape, dilations, strict=True)]
    need(0 not in value.shape[2:] and (np.array(padded.shape[2:]) >= spans).all())
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, 2 + rank)))
    return view[(..., *(slice(None, None, step) for step in strides + dilations))]
