"""The names and operators that mean something in every definition."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tilefold._array import Array
from tilefold._array import namespace as xp
from tilefold._array.dispatch import UFUNCS
from tilefold._array.primitives import bitcast

CONSTANTS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}

_MOST_BITS = 128


def _bounded(grow: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Python would work out 9**9**9 to the last digit."""

    def _apply(a: Any, b: Any) -> Any:
        if isinstance(a, int) and isinstance(b, int) and max(a.bit_length(), b) > _MOST_BITS:
            raise OverflowError("this integer is too large")
        return grow(a, b)

    return _apply


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _bounded(operator.pow),
    ast.LShift: _bounded(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: xp.logical_not,
    ast.And: xp.logical_and,
    ast.Or: xp.logical_or,
}


def _with_sign(kind: str) -> Callable[[Any], Array]:
    def reinterpret(value: Any) -> Array:
        array = xp.asarray(value)
        is_integer = array.dtype.kind in "iu"
        return bitcast(array, np.dtype(f"{kind}{array.dtype.itemsize}")) if is_integer else array

    return reinterpret


CONVERSIONS: dict[str, Callable[[Array, np.dtype[Any]], Array]] = {
    "cast": xp.astype,
    "bitcast": bitcast,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: function
        for name, function in vars(xp).items()
        if any(function is each for ufunc, each in UFUNCS.items() if ufunc.signature is None)
    },
    "where": xp.where,
    "clip": xp.clip,
    "round": xp.round,
    "min": xp.minimum,
    "max": xp.maximum,
    "signed": _with_sign("i"),
    "unsigned": _with_sign("u"),
}
