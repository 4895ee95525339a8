"""The element types, and NumPy's rules for mixing them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tilefold._tracing import Value, fail

DType: TypeAlias = np.dtype[Any]
Scalar: TypeAlias = bool | int | float
# `int` and `float` stand for Python's numbers, which are weak: they take an array's precision.
Kind: TypeAlias = DType | type[int] | type[float]

BOOL, INT64, UINT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMPY_TYPES: dict[str, DType] = {
    dtype.name: dtype for dtype in (BOOL, *INTEGERS, FLOAT16, FLOAT32, FLOAT64)
}
TYPE_NAMES = (*NUMPY_TYPES, "bfloat16")


def named_type(name: str) -> DType:
    if name != "bfloat16":
        return NUMPY_TYPES[name]
    import ml_dtypes  # which takes a second, so only those wait who use it

    bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def is_bfloat16(kind: Kind | None) -> bool:
    return isinstance(kind, np.dtype) and kind.type.__name__ == "bfloat16"


def is_float(kind: Kind) -> bool:
    return kind.kind == "f" or is_bfloat16(kind) if isinstance(kind, np.dtype) else kind is float


def as_dtype(given: Any) -> DType:
    try:
        name = given if isinstance(given, str) and given in TYPE_NAMES else np.dtype(given).name
    except (TypeError, ValueError):
        fail(f"{given!r} is not an element type")
    if name not in TYPE_NAMES:
        fail(f"elements must be bools, integers or real floats of up to 64 bits, not {name}")
    return named_type(name)


def computed_in(dtype: DType) -> DType:
    """The type that arithmetic on such elements is done in."""
    return FLOAT32 if dtype == FLOAT16 or is_bfloat16(dtype) else dtype


def summed_in(dtype: DType) -> DType:
    return dtype if is_float(dtype) else UINT64 if dtype.kind == "u" else INT64


def real(dtype: DType) -> DType:
    return dtype if is_float(dtype) else FLOAT64


def limits(dtype: DType) -> Any:
    """As numpy.finfo, for bfloat16 too."""
    if not is_bfloat16(dtype):
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def holds(dtype: DType, integer: int) -> bool:
    return dtype not in INTEGERS or np.iinfo(dtype).min <= integer <= np.iinfo(dtype).max


def kind_of(operand: Value | Scalar) -> Kind:
    if not isinstance(operand, Value):
        return BOOL if isinstance(operand, bool) else int if isinstance(operand, int) else float
    if not operand._is_weak or operand.dtype == BOOL:
        return operand.dtype
    return float if is_float(operand.dtype) else int


def common_type(kinds: Sequence[Kind]) -> DType:
    def promote(known: list[Kind]) -> list[DType]:
        return [np.result_type(*[kind() if isinstance(kind, type) else kind for kind in known])]

    return _with_bfloat16(promote, kinds)[0]


def loop_types(ufunc: np.ufunc, kinds: Sequence[Kind]) -> list[DType]:
    """The types that NumPy converts the operands to."""

    def resolve(known: list[Kind]) -> list[DType]:
        return list(ufunc.resolve_dtypes((*known, None))[:-1])

    try:
        return _with_bfloat16(resolve, kinds)
    except TypeError:
        names = " and ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
        fail(f"{ufunc.__name__} does not take {names}; convert with astype")


def _with_bfloat16(rule: Callable[[list[Kind]], list[DType]], kinds: Sequence[Kind]) -> list[DType]:
    """bfloat16 follows float16's rules, and the two together give float32."""
    if not any(map(is_bfloat16, kinds)):
        return rule(list(kinds))
    stand_in = FLOAT32 if FLOAT16 in kinds else FLOAT16
    results = rule([stand_in if is_bfloat16(kind) else kind for kind in kinds])
    return [named_type("bfloat16") if dtype == FLOAT16 else dtype for dtype in results]
