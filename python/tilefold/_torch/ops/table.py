"""The table of lowerings, and what they share.

A lowering takes a `Result` and the op's arguments. Tensors come as traced arrays, symbolic sizes as
`Size`s, and other symbolic numbers as arrays of rank 0. It may give float32 for a half type, and
None for one of several results that it lacks.

It refuses whatever PyTorch might refuse, which then runs there and raises PyTorch's own error.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch

from tilefold._array import Array
from tilefold._array.primitives import as_axes, as_axis, cast, reshaped, widen
from tilefold._array.promotion import BOOL, INT64, DType, computed_in, holds, is_float, limits
from tilefold._array.size import Dim
from tilefold._torch.nodes import ELEMENT_TYPES
from tilefold._tracing import constant

Operand: TypeAlias = Array | float
_Lowering = TypeVar("_Lowering", bound=Callable[..., Any])

LOWERINGS: dict[Any, Callable[..., Any]] = {}


class UnsupportedError(Exception):
    """Why a node is left to PyTorch."""


@dataclass(frozen=True)
class Result:
    """What PyTorch has worked out about a node's result, by its rules for shapes and promotion."""

    fake: Any
    fake_arguments: Sequence[Any]
    size: Callable[[Any], Dim]

    @property
    def dtype(self) -> DType:
        return ELEMENT_TYPES[self.fake.dtype]

    @property
    def shape(self) -> list[Dim]:
        return list(map(self.size, self.fake.shape))

    def __getitem__(self, position: int) -> "Result":
        return Result(self.fake[position], self.fake_arguments, self.size)


def lowers(names: str) -> Callable[[_Lowering], _Lowering]:
    """For ops such as "add.Tensor add.Scalar". A name without an overload means the default one."""

    def register(lowering: _Lowering) -> _Lowering:
        for name in names.split():
            packet, _, overload = name.partition(".")
            LOWERINGS[getattr(getattr(torch.ops.aten, packet), overload or "default")] = lowering
        return lowering

    return register


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def require_floats(*arrays: Array | None) -> None:
    for array in arrays:
        require(array is None or is_float(array.dtype), "it is compiled only for floats")
    require_alike(*arrays)


def require_numbers(dtype: DType) -> None:
    require(dtype != BOOL, "it is not compiled for bools")


def require_alike(*arrays: Array | None) -> None:
    types = {array.dtype for array in arrays if array is not None}
    require(len(types) <= 1, "its operands are of different types")


def converted(operand: Operand, dtype: DType) -> Array:
    """A number must fit the type: some of PyTorch's ops would wrap it, and others raise."""
    if isinstance(operand, Array):
        is_wrapped = is_float(operand.dtype) and dtype == np.uint8
        return cast(cast(operand, INT64) if is_wrapped else operand, dtype)
    require(isinstance(operand, int | float), "a number is complex")
    if is_float(dtype):
        fits = not math.isfinite(operand) or abs(operand) <= float(limits(dtype).max)
    else:
        fits = dtype == BOOL or (math.isfinite(operand) and holds(dtype, math.floor(operand)))
    require(fits, f"{operand} does not fit {dtype}")
    return constant(np.array(float(operand) if is_float(dtype) else operand).astype(dtype))


def computed(operand: Operand, dtype: DType) -> Array:
    """In the type that arithmetic with this result is done in. A scalar is not rounded first."""
    if isinstance(operand, Array) and operand.ndim > 0:
        return widen(converted(operand, dtype))
    return converted(operand, computed_in(dtype))


def fixed_real(number: Operand) -> float:
    require(not isinstance(number, Array), "one of its numbers differs from call to call")
    return float(number)


def at_least_vector(x: Array) -> Array:
    """A tensor of rank 0 has the axes 0 and -1 all the same."""
    return x if x.ndim else reshaped(x, [1])


def axis_of(x: Array, dim: int) -> int:
    return as_axis(dim, max(x.ndim, 1))


def axes_of(x: Array, dim: int | Sequence[int] | None) -> list[int]:
    """None and an empty list both stand for all."""
    axes = as_axes([dim] if isinstance(dim, int) else dim or None, max(x.ndim, 1))
    return sorted(axes) if x.ndim else []
