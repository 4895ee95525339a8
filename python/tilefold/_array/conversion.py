"""From what users pass to traced arrays, and from one element type to another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.primitives import cast, joined, with_axes
from tilefold._array.promotion import (
    INT64,
    INTEGERS,
    DType,
    Scalar,
    as_dtype,
    common_type,
    holds,
    is_bfloat16,
    kind_of,
)
from tilefold._array.size import Size, require_at_most
from tilefold._array.writes import copy_of
from tilefold._tracing import Value, constant, fail
from tilefold._trees import leaves


def asarray(
    obj: object, /, dtype: object = None, *, device: object = None, copy: bool | None = None
) -> Array:
    """A traced array. An array of NumPy's, PyTorch's or JAX's is copied, and becomes a constant."""
    check_device(device)
    wanted = None if dtype is None else as_dtype(dtype)
    is_traced = isinstance(obj, Array) and not obj._is_weak
    if isinstance(obj, Array) and is_traced and (wanted is None or wanted == obj.dtype):
        return copy_of(obj) if copy else obj
    if copy is False:
        fail("this needs a copy, but copy is False")
    if isinstance(obj, tuple | list) and any(isinstance(leaf, Value) for leaf in leaves(obj)):
        items = [asarray(item, wanted) for item in obj]
        return joined([with_axes(item, 0) for item in promoted(*items)], 0)
    if isinstance(obj, Value) or _is_foreign(obj):
        array = _traced(obj)
        return cast(array, array.dtype if wanted is None else wanted)
    return _constant(obj, wanted)


def from_dlpack(x: object, /, *, device: object = None, copy: bool | None = None) -> Array:
    return asarray(x, device=device, copy=copy)


def astype(x: object, dtype: object, /, *, copy: bool = True, device: object = None) -> Array:
    """Floats become integers by truncating, and saturate. NaN gives 0."""
    return asarray(asarray(x), as_dtype(dtype), device=device, copy=copy or None)


def check_device(device: object) -> None:
    if device not in (None, Array.device):
        fail(f'the device must be "{Array.device}", not {device!r}')


def is_operand(value: object) -> bool:
    known = Value, int, float, complex, np.generic, tuple, list, range
    return isinstance(value, known) or hasattr(type(value), "__dlpack__")


def operand(value: object) -> Array | Scalar:
    """Like `asarray`, but a Python number or a size stays weak."""
    if isinstance(value, Array | Size):
        return _traced(value)
    if isinstance(value, int | float) and not isinstance(value, np.generic):
        return value
    return asarray(value)


def convert(value: object, dtype: DType) -> Array:
    """An operand in the type that promotion chose. A weak integer must fit it."""
    if isinstance(value, Size) and dtype in INTEGERS and dtype != INT64:
        least, most = np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(INT64).max)
        require_at_most(least, value, f"the size must fit {dtype}")
        if dtype.itemsize < INT64.itemsize:
            require_at_most(value, most, f"the size must fit {dtype}")
    if isinstance(value, Array) and not value._is_weak and value.dtype == dtype:
        return value
    return asarray(value, dtype)


def converted(values: Sequence[object], choose: Any) -> list[Array]:
    """The values in the types that `choose` gives for their kinds."""
    operands = list(map(operand, values))
    dtypes = choose(list(map(kind_of, operands)))
    return [
        convert(value if isinstance(value, Size) else each, dtype)
        for value, each, dtype in zip(values, operands, dtypes, strict=True)
    ]


def promoted(*values: object) -> list[Array]:
    return converted(values, lambda kinds: [common_type(kinds)] * len(kinds))


def _is_foreign(value: object) -> bool:
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray | np.generic)


def _traced(value: Any) -> Array:
    if isinstance(value, Size):
        return value._as_array()
    return value if isinstance(value, Array) else constant(value)


def _constant(value: Any, dtype: DType | None) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        fail("a masked array cannot be traced; use its data and its mask apart")
    if dtype is not None and isinstance(value, int) and not holds(dtype, value):
        fail(f"the integer {value} does not fit {dtype}")
    if value is None or isinstance(value, str | bytes | dict):
        fail(f"expected an array or a number, but got {value!r}")
    # A NumPy array is cast in the graph, so that it gives what an argument would.
    is_typed = isinstance(value, np.ndarray | np.generic) or dtype is None
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(value, None if is_typed else float if is_bfloat16(dtype) else dtype)
    except (TypeError, ValueError, OverflowError) as error:
        fail(f"this cannot be made an array: {error}")
    own = as_dtype(array.dtype)
    return constant(array) if dtype is None or dtype == own else cast(constant(array), dtype)
