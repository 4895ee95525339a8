"""The public names: the array API standard's, NumPy's usual ones for the same, and a few more."""

# mypy: implicit-reexport
# ruff: noqa: F401, I001
# fmt: off
from math import e, inf, nan, pi

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, astype, from_dlpack
from tilefold._array.creation import (
    arange, empty, empty_like, eye, full, full_like, linspace, meshgrid, ones, ones_like, tril,
    triu, zeros, zeros_like,
)
from tilefold._array.datatypes import can_cast, finfo, iinfo, isdtype, result_type
from tilefold._array.elementwise import (
    abs, add, bitwise_and, bitwise_invert, bitwise_left_shift, bitwise_or, bitwise_right_shift,
    bitwise_xor, clip, conj, divide, equal, floor_divide, greater, greater_equal, imag, less,
    less_equal, logical_and, logical_not, logical_or, logical_xor, maximum, minimum, multiply,
    negative, not_equal, positive, pow, real, reciprocal, remainder, sign, square, subtract, where,
)
from tilefold._array.floats import (
    acos, acosh, asin, asinh, atan, atan2, atanh, ceil, copysign, cos, cosh, exp, expm1, floor,
    hypot, isfinite, isinf, isnan, log, log1p, log2, log10, logaddexp, nextafter, round, signbit,
    sin, sinh, sqrt, tan, tanh, trunc,
)
from tilefold._array.indexing import take, take_along_axis
from tilefold._array.joining import concat, repeat, roll, stack, tile
from tilefold._array.products import dot, einsum, matmul, outer, tensordot, vecdot
from tilefold._array.promotion import NUMPY_TYPES as _DTYPES
from tilefold._array.reductions import (
    all, any, argmax, argmin, count_nonzero, cumprod, cumsum, cumulative_prod, cumulative_sum, diff,
    max, min, nanargmax, nanargmin, nanmax, nanmin, nanprod, nansum, prod, sum,
)
from tilefold._array.segments import bincount, segment_sum
from tilefold._array.shapes import (
    broadcast_arrays, broadcast_shapes, broadcast_to, expand_dims, flip, matrix_transpose, moveaxis,
    permute_dims, reshape, split, squeeze, swapaxes, unstack,
)
from tilefold._array.size import Size
from tilefold._array.sorting import argsort, isin, searchsorted, sort, top_k
from tilefold._array.statistics import (
    log_softmax, logsumexp, mean, nanmean, nanstd, nanvar, softmax, std, var,
)
# fmt: on

newaxis = None

bool = _DTYPES["bool"]
int8, int16, int32, int64 = (_DTYPES[f"int{bits}"] for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (_DTYPES[f"uint{bits}"] for bits in (8, 16, 32, 64))
float16, float32, float64 = (_DTYPES[f"float{bits}"] for bits in (16, 32, 64))

arccos, arcsin, arctan, arctan2 = acos, asin, atan, atan2
arccosh, arcsinh, arctanh = acosh, asinh, atanh
amin, amax = min, max
concatenate, power, transpose = concat, pow, permute_dims
