"""Elementwise functions of floats, with the C library's results for zeros, infinities and NaN."""

import math
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, promoted
from tilefold._array.elementwise import maximum
from tilefold._array.primitives import apply, bitcast, cast, filled, like, select
from tilefold._array.promotion import INTEGERS, is_float, limits, real
from tilefold._array.size import as_int
from tilefold._array.ufuncs import binary, scalar_op, unary, widened
from tilefold._array.writes import copy_of

sqrt = unary(np.sqrt)(scalar_op("sqrt"))
exp = unary(np.exp)(scalar_op("exp"))
expm1 = unary(np.expm1)(scalar_op("expm1"))
log = unary(np.log)(scalar_op("log"))
log1p = unary(np.log1p)(scalar_op("log1p"))
sin = unary(np.sin)(scalar_op("sin"))
cos = unary(np.cos)(scalar_op("cos"))
tan = unary(np.tan)(scalar_op("tan"))
asin = unary(np.arcsin)(scalar_op("asin"))
acos = unary(np.arccos)(scalar_op("acos"))
atan = unary(np.arctan)(scalar_op("atan"))
sinh = unary(np.sinh)(scalar_op("sinh"))
cosh = unary(np.cosh)(scalar_op("cosh"))
tanh = unary(np.tanh)(scalar_op("tanh"))
asinh = unary(np.arcsinh)(scalar_op("asinh"))
acosh = unary(np.arccosh)(scalar_op("acosh"))
atanh = unary(np.arctanh)(scalar_op("atanh"))
rint = unary(np.rint)(scalar_op("roundeven", "rint"))


def _bits(x: Array) -> Array:
    return bitcast(x, np.dtype(f"i{x.itemsize}"))


# Rounding


@unary(np.floor)
def floor(x: Array) -> Array:
    return apply("floor", x) if is_float(x.dtype) else copy_of(x)


@unary(np.ceil)
def ceil(x: Array) -> Array:
    return apply("ceil", x) if is_float(x.dtype) else copy_of(x)


@unary(np.trunc)
def trunc(x: Array) -> Array:
    return select(x < 0, ceil(x), floor(x)) if is_float(x.dtype) else copy_of(x)


def round(x: object, /, decimals: int = 0) -> Array:
    """To the nearest multiple of 10 ** -decimals, and a tie to the even one."""
    array, decimals = asarray(x), as_int(decimals, "decimals")
    if array.dtype in INTEGERS:
        return copy_of(array) if decimals >= 0 else cast(round(array / 1, decimals), array.dtype)
    if decimals == 0:
        return rint(x)
    scale = float(f"1e{abs(decimals)}")
    return rint(array * scale) / scale if decimals > 0 else rint(array / scale) * scale


# Classes and signs


@unary(np.isnan)
def isnan(x: Array) -> Array:
    return x != x


@unary(np.isinf)
def isinf(x: Array) -> Array:
    return abs(x) == math.inf if is_float(x.dtype) else filled(x.shape, False)


@unary(np.isfinite)
def isfinite(x: Array) -> Array:
    return abs(x) < math.inf if is_float(x.dtype) else filled(x.shape, True)


@unary(np.signbit)
def signbit(x: Array) -> Array:
    return _bits(x) < 0


@binary(np.copysign)
def copysign(a: Array, b: Array) -> Array:
    return select(signbit(b), -abs(a), abs(a))


@binary(np.nextafter)
def nextafter(a: Array, b: Array) -> Array:
    bits = _bits(a)
    stepped = bitcast(select((a < b) == (a > 0), bits + 1, bits - 1), a.dtype)
    from_zero = copysign(like(a, limits(a.dtype).smallest_subnormal), b)
    return select(
        isnan(a) | isnan(b), math.nan, select(a == b, b, select(a == 0, from_zero, stepped))
    )


def nan_to_num(
    x: object, /, nan: object = 0.0, posinf: object = None, neginf: object = None
) -> Array:
    array = asarray(x, copy=True)
    if not is_float(array.dtype):
        return array
    most = float(limits(array.dtype).max)
    result = array
    for is_met, replacement in (
        (isnan(array), nan),
        (array == math.inf, most if posinf is None else posinf),
        (array == -math.inf, -most if neginf is None else neginf),
    ):
        result = select(is_met, asarray(replacement, array.dtype), result)
    return result


def isclose(
    a: object, b: object, /, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Array:
    x, y = (cast(each, real(each.dtype)) for each in promoted(a, b))
    result: Array = (abs(x - y) <= abs(y) * rtol + atol) & isfinite(y) | (x == y)
    return result | (isnan(x) & isnan(y)) if equal_nan else result


# Logarithms and angles


@unary(np.exp2)
def exp2(x: Array) -> Array:
    return apply("pow", like(x, 2), x)


@unary(np.log2)
@widened
def log2(x: Array) -> Array:
    """The exponent is taken out of the bits first, so that a power of 2 gives a whole number."""
    digits = limits(x.dtype).nmant
    is_tiny = x < 2.0**-digits  # as all subnormals are, which have no exponent to take
    normal = select(is_tiny, x * 2.0**digits, x)
    exponent = (_bits(normal) - _bits(like(x, math.sqrt(0.5)))) >> digits
    exponent = select((x > 0) & (x < math.inf), exponent, 0)
    near_one = bitcast(_bits(normal) - (exponent << digits), x.dtype)
    whole = select(is_tiny, exponent - digits, exponent)
    return log(near_one) * (1 / math.log(2)) + cast(whole, x.dtype)


@unary(np.log10)
@widened
def log10(x: Array) -> Array:
    estimate = log(x) / math.log(10)
    whole = rint(estimate)
    is_normal = x >= float(limits(x.dtype).tiny)
    return select((10**whole == x) & is_normal, whole, estimate)


@binary(np.logaddexp)
@widened
def logaddexp(a: Array, b: Array) -> Array:
    # Equal infinities have no difference.
    return maximum(a, b) + select(a == b, math.log(2), log1p(exp(-abs(a - b))))


@binary(np.hypot)
@widened
def hypot(a: Array, b: Array) -> Array:
    # Scaling by a power of 2 is exact, and keeps the squares in range.
    span = limits(a.dtype).maxexp
    bound, factor = 2.0 ** (span * 3 // 10), 2.0 ** (span * 7 // 10)
    larger = maximum(abs(a), abs(b))
    scale = select(larger > bound, 1 / factor, select(larger < 1 / bound, factor, like(a, 1)))
    length = sqrt((a * scale) ** 2 + (b * scale) ** 2) / scale
    return select(isinf(a) | isinf(b), math.inf, length)


@binary(np.arctan2)
@widened
def atan2(y: Array, x: Array) -> Array:
    # Two zeros or two infinities have no quotient.
    slope = select(abs(y) == abs(x), cast(y != 0, y.dtype), abs(y / x))
    return copysign(select(signbit(x), math.pi - atan(slope), atan(slope)), y)


@unary(np.deg2rad)
@widened
def deg2rad(x: Array) -> Array:
    return x * (math.pi / 180)


@unary(np.rad2deg)
@widened
def rad2deg(x: Array) -> Array:
    return x * (180 / math.pi)
