"""NumPy's protocols, by which its own functions hand a call with traced arrays over."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from tilefold._array import floats, products, reductions, statistics
from tilefold._array.array import Array
from tilefold._array.assignment import replaced, write_result
from tilefold._array.conversion import asarray, convert, is_operand
from tilefold._array.keys import parse_key
from tilefold._array.missing import DATA_DEPENDENT, REASONS
from tilefold._array.numpy_functions import FUNCTIONS
from tilefold._array.primitives import with_axes
from tilefold._array.promotion import BOOL, as_dtype
from tilefold._array.reductions import reduce
from tilefold._array.ufuncs import UFUNCS
from tilefold._array.writes import copy_of
from tilefold._tracing import fail, named

__all__ = ["UFUNCS", "call_function", "call_ufunc", "is_operand"]

UFUNCS[np.matmul] = products.matmul
UFUNCS[np.radians], UFUNCS[np.degrees] = floats.deg2rad, floats.rad2deg

# The ufuncs that are not elementwise with one result, and the methods of all, by name.
_METHODS: dict[str, Callable[..., Any]] = {
    "vecdot": products.vecdot,
    "divmod": lambda a, b: (UFUNCS[np.floor_divide](a, b), UFUNCS[np.remainder](a, b)),
    "add.reduce": partial(reduce, "sum", axis=0),
    "multiply.reduce": partial(reduce, "product", axis=0),
    "minimum.reduce": partial(reduce, "min", axis=0),
    "maximum.reduce": partial(reduce, "max", axis=0),
    "fmin.reduce": partial(reduce, "min", axis=0, ignore_nan=True),
    "fmax.reduce": partial(reduce, "max", axis=0, ignore_nan=True),
    "logical_or.reduce": partial(reduce, "sum", axis=0, dtype=BOOL),
    "logical_and.reduce": partial(reduce, "product", axis=0, dtype=BOOL),
    "logaddexp.reduce": partial(statistics.logsumexp, axis=0),
    "add.accumulate": partial(reductions.cumsum, axis=0),
    "multiply.accumulate": partial(reductions.cumprod, axis=0),
}
_UPDATES = {"add": "add", "multiply": "mul", "minimum": "min", "maximum": "max"}

# An argument that our function lacks is no obstacle while it has NumPy's default.
_DEFAULTS = {
    "casting": "same_kind",
    "copy": True,
    "equal_nan": False,
    "method": "linear",
    "mode": "raise",
    "order": "C",
    "retstep": False,
    "returned": False,
    "sparse": False,
    "subok": True,
    "where": True,
    "writeable": False,
}


def call_function(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if name not in FUNCTIONS:
        _refuse(name)
    ours, spelled = FUNCTIONS[name]
    words = spelled.split()
    if words[0] == "*":
        positional, keywords = list(args), dict(kwargs)
    else:
        theirs = [word.lstrip("-").partition("=")[0] for word in words if word != "/"]
        if len(args) > len(theirs):
            fail(f"{name} takes at most {len(theirs)} arguments by position on traced arrays")
        keywords = dict(zip(theirs, args, strict=False)) | kwargs
        positional = [keywords.pop(key) for key in theirs[: words.index("/")] if key in keywords]
    renamed = dict(word.split("=") for word in words if "=" in word)
    keywords = {
        renamed.get(key, key): value for key, value in keywords.items() if f"-{key}" not in words
    }
    out = keywords.pop("out", None)
    result = _call(name, ours, positional, keywords)
    return result if out is None else write_result(out, result)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    short = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
    is_numpys = getattr(np, ufunc.__name__, None) is ufunc
    name = f"numpy.{short}" if is_numpys else f"the ufunc {short}"
    if not is_numpys:
        _refuse(name)
    if method == "at" and ufunc.__name__ in _UPDATES:
        return _update_at(ufunc, *inputs)
    out, *more_outs = kwargs.pop("out", [None])
    if more_outs:
        fail(f"{name} does not take out on traced arrays")
    where = kwargs.pop("where", True) if method == "__call__" and out is not None else True
    if short in _METHODS:
        result = _call(name, _METHODS[short], inputs, kwargs)
    elif ufunc in UFUNCS and method in ("__call__", "outer"):
        if method == "outer":
            a, b = map(asarray, inputs)
            inputs = with_axes(a, *range(a.ndim, a.ndim + b.ndim)), b
        dtype = kwargs.pop("dtype", None)
        if dtype is not None and as_dtype(dtype) != BOOL:
            inputs = [convert(x, as_dtype(dtype)) for x in inputs]
        result = _call(name, UFUNCS[ufunc], inputs, kwargs)
        result._is_weak = False  # NumPy gives a scalar of its own, even for Python's numbers
    else:
        _refuse(name)
    return result if out is None else write_result(out, result, where)


def _update_at(ufunc: np.ufunc, x: Any, key: object, value: object) -> None:
    parsed = parse_key(x, key) if isinstance(x, Array) else None
    if parsed is None:
        write_result(x, asarray(value))
    elif parsed.masks:
        fail(f"numpy.{ufunc.__name__}.at does not take a traced mask; use tilefold.where")
    elif parsed.arrays:
        x._assign(replaced(x, parsed, convert(value, x.dtype), _UPDATES[ufunc.__name__]))
    else:
        x[key] = UFUNCS[ufunc](copy_of(x[key]), value)


def _call(name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    return named(name.removeprefix("numpy."), lambda: _checked_call(name, function, args, kwargs))()


def _checked_call(
    name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> Any:
    signature = inspect.signature(function)
    taken = {key: value for key, value in kwargs.items() if key in signature.parameters}
    for key, value in kwargs.items():
        default = _DEFAULTS.get(key)
        is_default = value is None or (type(value) is type(default) and value == default)
        if key not in taken and not is_default:
            fail(f"{name} does not take {key}={value!r} on traced arrays")
    try:
        signature.bind(*args, **taken)
    except TypeError as error:
        fail(f"{name} on traced arrays: {error}")
    return function(*args, **taken)


def _refuse(name: str) -> NoReturn:
    last = name.replace(" ", ".").rpartition(".")[2]
    advice = "compute it outside the function, or from functions that can"
    message = f"{name} cannot be traced: {REASONS[last] if last in DATA_DEPENDENT else advice}"
    raise named(last, lambda: fail(message))()
