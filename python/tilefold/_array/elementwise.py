"""Arithmetic, comparisons and logic, element by element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, convert, converted, operand, promoted
from tilefold._array.primitives import apply, cast, filled, like, select
from tilefold._array.promotion import (
    BOOL,
    INT64,
    INTEGERS,
    UINT64,
    DType,
    holds,
    is_float,
    kind_of,
    loop_types,
)
from tilefold._array.ufuncs import binary, scalar_op, unary, widened
from tilefold._array.writes import copy_of
from tilefold._tracing import fail

# Arithmetic

subtract = binary(np.subtract)(scalar_op("sub", "subtract"))
divide = binary(np.divide)(scalar_op("div", "divide"))
remainder = binary(np.remainder)(scalar_op("mod", "remainder"))
fmod = binary(np.fmod)(scalar_op("rem", "fmod"))
minimum = binary(np.minimum)(scalar_op("min", "minimum"))
maximum = binary(np.maximum)(scalar_op("max", "maximum"))
fmin = binary(np.fmin)(scalar_op("min_number", "fmin"))
fmax = binary(np.fmax)(scalar_op("max_number", "fmax"))
negative = unary(np.negative)(scalar_op("neg", "negative"))
fabs = unary(np.fabs)(scalar_op("abs", "fabs"))
float_power = binary(np.float_power)(scalar_op("pow", "float_power"))


@binary(np.add)
def add(a: Array, b: Array) -> Array:
    return apply("or" if a.dtype == BOOL else "add", a, b)


@binary(np.multiply)
def multiply(a: Array, b: Array) -> Array:
    return apply("and" if a.dtype == BOOL else "mul", a, b)


@unary(np.positive)
def positive(x: Array) -> Array:
    return copy_of(x)


@unary(np.conjugate)
def conj(x: Array) -> Array:
    return copy_of(x)


@unary(np.absolute)
def abs(x: Array) -> Array:
    return copy_of(x) if x.dtype == BOOL else apply("abs", x)


@unary(np.square)
def square(x: Array) -> Array:
    return x * x


@unary(np.reciprocal)
def reciprocal(x: Array) -> Array:
    return apply("div", like(x, 1), x)


@unary(np.sign)
def sign(x: Array) -> Array:
    unsigned = select(x > 0, 1, abs(x))
    return unsigned if x.dtype.kind == "u" else select(x < 0, -1, unsigned)


def _base_and_exponent(given: Sequence[Any]) -> list[Array]:
    base, exponent = converted(given, lambda kinds: loop_types(np.power, kinds))
    is_known = isinstance(given[1], int | np.generic | np.ndarray | list | tuple)
    if base.dtype in INTEGERS and is_known and np.any(np.less(given[1], 0)):
        fail("integers cannot be raised to a negative power; convert them with astype")
    return [base, exponent]


pow = binary(np.power, _base_and_exponent)(scalar_op("pow"))


@binary(np.floor_divide)
@widened
def floor_divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "u":
        return apply("div", a, b)
    rest = fmod(a, b)
    was_rounded_up = cast((rest != 0) & ((rest < 0) != (b < 0)), a.dtype)
    if not is_float(a.dtype):
        return apply("div", a, b) - was_rounded_up
    # floor(a / b) would be wrong where the division rounds up to a whole number, as for 1 // 0.1.
    nearly_whole = (a - rest) / b - was_rounded_up
    below = apply("floor", nearly_whole)
    whole = select(nearly_whole - below > 0.5, below + 1, below)
    return select(b == 0, a / b, select(nearly_whole == 0, a / b * 0, whole))


# Comparisons


def _comparable(given: Sequence[object]) -> list[Array]:
    """Two arrays of one type that compare as the operands do. Integers are compared exactly."""
    a, b = operands = list(map(operand, given))
    if any(is_float(kind_of(x)) for x in operands):
        return promoted(a, b)
    if not isinstance(a, Array):
        return _comparable([b, a] if isinstance(b, Array) else [asarray(b), a])[::-1]
    a = asarray(a)
    if not isinstance(b, Array):
        if holds(INT64 if a.dtype == BOOL else a.dtype, int(b)):
            return promoted(a, b)
        return [filled(a.shape, 0, INT64), asarray(1 if b > 0 else -1)]
    b = asarray(b)
    if a.dtype == UINT64 and b.dtype.kind == "i":
        return [select(b < 0, 1, a), select(b < 0, 0, cast(b, UINT64))]
    if b.dtype == UINT64 and a.dtype.kind == "i":
        return _comparable([b, a])[::-1]
    return promoted(a, b)


equal = binary(np.equal, _comparable)(scalar_op("equal"))
not_equal = binary(np.not_equal, _comparable)(scalar_op("not_equal"))
less = binary(np.less, _comparable)(scalar_op("less"))
less_equal = binary(np.less_equal, _comparable)(scalar_op("less_equal"))


@binary(np.greater, _comparable)
def greater(a: Array, b: Array) -> Array:
    return apply("less", b, a)


@binary(np.greater_equal, _comparable)
def greater_equal(a: Array, b: Array) -> Array:
    return apply("less_equal", b, a)


# Logic and bits


def _truths(given: Sequence[object]) -> list[Array]:
    return [asarray(x, BOOL) for x in given]


logical_and = binary(np.logical_and, _truths)(scalar_op("and", "logical_and"))
logical_or = binary(np.logical_or, _truths)(scalar_op("or", "logical_or"))
logical_xor = binary(np.logical_xor, _truths)(scalar_op("xor", "logical_xor"))
logical_not = unary(np.logical_not, _truths)(scalar_op("not", "logical_not"))
bitwise_and = binary(np.bitwise_and)(scalar_op("and", "bitwise_and"))
bitwise_or = binary(np.bitwise_or)(scalar_op("or", "bitwise_or"))
bitwise_xor = binary(np.bitwise_xor)(scalar_op("xor", "bitwise_xor"))
bitwise_invert = unary(np.invert)(scalar_op("not", "bitwise_invert"))
bitwise_left_shift = binary(np.left_shift)(scalar_op("shift_left", "bitwise_left_shift"))
bitwise_right_shift = binary(np.right_shift)(scalar_op("shift_right", "bitwise_right_shift"))

# Choosing


def where(condition: object, x1: object = None, x2: object = None, /) -> Array:
    """`x1` where the condition holds, and `x2` elsewhere. Both are computed."""
    if x1 is None or x2 is None:
        fail(
            "where needs both choices, since the positions alone would have a data-dependent shape"
        )
    return select(convert(condition, BOOL), *promoted(x1, x2))


def clip(x: object, /, min: object = None, max: object = None) -> Array:
    result = asarray(x, copy=True)
    for limit, bound, end in ((maximum, min, -1), (minimum, max, 1)):
        if bound is not None and not _is_past(bound, end, result.dtype):
            result = limit(result, bound)
    return result


def _is_past(bound: object, end: int, dtype: DType) -> bool:
    """Whether it is a Python integer past that end of the type, and so binds nothing."""
    return isinstance(bound, int) and bound * end > 0 and not holds(dtype, bound)


def real(x: object, /) -> Array:
    return asarray(x)


def imag(x: object, /) -> Array:
    array = asarray(x)
    return filled(array.shape, 0, array.dtype)
