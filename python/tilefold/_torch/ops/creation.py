"""Ops that make a tensor from numbers."""

from tilefold._array import Array
from tilefold._array.primitives import broadcast, cast, iota
from tilefold._array.promotion import FLOAT64, INT64, is_float
from tilefold._torch.ops.table import Operand, Result, converted, lowers, require, require_numbers


@lowers("full full_like fill.Scalar")
def _full(result: Result, shape_or_tensor: object, fill_value: Operand) -> Array:
    return broadcast(converted(fill_value, result.dtype), result.shape)


@lowers("scalar_tensor")
def _scalar(result: Result, value: Operand) -> Array:
    return converted(value, result.dtype)


@lowers("zeros zeros_like new_zeros empty.memory_format empty_like new_empty empty_permuted")
def _zeros(result: Result, *shape_or_tensor: object) -> Array:
    return _full(result, None, 0)


@lowers("ones ones_like new_ones")
def _ones(result: Result, *shape_or_tensor: object) -> Array:
    return _full(result, None, 1)


@lowers("arange.start arange.start_step")
def _range(result: Result, start: Operand, end: Operand, step: Operand = 1) -> Array:
    require_numbers(result.dtype)
    dtype = FLOAT64 if is_float(result.dtype) else INT64
    for number in (start, end, step):
        has_float = (
            is_float(number.dtype) if isinstance(number, Array) else isinstance(number, float)
        )
        require(dtype == FLOAT64 or not has_float, "it makes integers of floats")
    steps = cast(iota(result.shape[0]), dtype)
    if isinstance(step, Array) or step != 1:
        steps = steps * converted(step, dtype)
    if isinstance(start, Array) or start != 0:
        steps = steps + converted(start, dtype)
    return cast(steps, result.dtype)


@lowers("arange")
def _range_from_zero(result: Result, end: Operand) -> Array:
    return _range(result, 0, end)
