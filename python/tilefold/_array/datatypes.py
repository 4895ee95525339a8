"""Questions about element types and devices. They need no trace."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import check_device
from tilefold._array.promotion import (
    BOOL,
    FLOAT16,
    FLOAT64,
    INT64,
    INTEGERS,
    NUMPY_TYPES,
    DType,
    Kind,
    as_dtype,
    common_type,
    is_float,
    kind_of,
    limits,
)
from tilefold._tracing import Value, fail

_KINDS: dict[str, Callable[[DType], bool]] = {
    "bool": lambda dtype: dtype == BOOL,
    "signed integer": lambda dtype: dtype.kind == "i",
    "unsigned integer": lambda dtype: dtype.kind == "u",
    "integral": lambda dtype: dtype in INTEGERS,
    "real floating": is_float,
    "complex floating": lambda dtype: False,
    "numeric": lambda dtype: dtype != BOOL,
}


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


def _dtype_of(given: Any) -> DType:
    return as_dtype(given if isinstance(given, type) else getattr(given, "dtype", given))


def result_type(*arrays_and_dtypes: object) -> DType:
    def kind(given: Any) -> Kind:
        is_operand = isinstance(given, Value) or type(given) in (bool, int, float)
        return kind_of(given) if is_operand else _dtype_of(given)

    if not arrays_and_dtypes:
        fail("there must be at least one array or element type")
    return common_type(list(map(kind, arrays_and_dtypes)))


def can_cast(from_: object, to: object, /) -> bool:
    return common_type([_dtype_of(from_), _dtype_of(to)]) == _dtype_of(to)


def isdtype(dtype: object, kind: object) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KINDS:
        fail(f"the kind must be one of {list(_KINDS)}, not {kind!r}")
    return _KINDS[kind](as_dtype(dtype))


def finfo(type: object, /) -> FloatInfo:
    dtype = _dtype_of(type)
    if not is_float(dtype):
        fail(f"{dtype} is not a float type")
    info = limits(dtype)
    eps, most, tiny = float(info.eps), float(info.max), float(info.smallest_normal)
    return FloatInfo(info.bits, eps, most, -most, tiny, dtype)


def iinfo(type: object, /) -> "np.iinfo[Any]":
    dtype = _dtype_of(type)
    return np.iinfo(dtype) if dtype in INTEGERS else fail(f"{dtype} is not an integer type")


class NamespaceInfo:
    """The array API standard's inspection namespace."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": False, "data-dependent shapes": False, "max dimensions": 32}

    def default_device(self) -> str:
        return Array.device

    def devices(self) -> tuple[str, ...]:
        return (Array.device,)

    def default_dtypes(self, *, device: object = None) -> dict[str, DType]:
        check_device(device)
        return {"real floating": FLOAT64, "integral": INT64, "indexing": INT64}

    def dtypes(self, *, device: object = None, kind: object = None) -> dict[str, DType]:
        """Only the standard's own, so without the half types."""
        check_device(device)
        return {
            name: dtype
            for name, dtype in NUMPY_TYPES.items()
            if dtype != FLOAT16 and (kind is None or isdtype(dtype, kind))
        }
