"""Questions about element types and devices. They need no trace."""

import dataclasses
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import check_device
from tilefold._array.promotion import (
    BFLOAT16,
    BOOL,
    DTYPES,
    FLOAT16,
    FLOAT64,
    FLOATS,
    INT64,
    INTEGERS,
    DType,
    Kind,
    as_dtype,
    common_type,
    kind_of,
    limits,
)
from tilefold._tracing import Value, fail

_KINDS: dict[str, list[DType]] = {
    "bool": [BOOL],
    "signed integer": [dtype for dtype in INTEGERS if dtype.kind == "i"],
    "unsigned integer": [dtype for dtype in INTEGERS if dtype.kind == "u"],
    "integral": INTEGERS,
    "real floating": FLOATS,
    "complex floating": [],
    "numeric": [*INTEGERS, *FLOATS],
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
    return as_dtype(dtype) in _KINDS[kind]


def finfo(type: object, /) -> FloatInfo:
    dtype = _dtype_of(type)
    if dtype not in FLOATS:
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
            for name, dtype in DTYPES.items()
            if dtype not in (FLOAT16, BFLOAT16) and (kind is None or isdtype(dtype, kind))
        }
