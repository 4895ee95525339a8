"""Makes an elementwise function of a formula, with the promotion of a NumPy ufunc."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import converted
from tilefold._array.primitives import apply, narrow, widen
from tilefold._array.promotion import loop_types
from tilefold._array.size import Size
from tilefold._tracing import named

Unary = Callable[[object], Array]
Binary = Callable[[object, object], Array]
Formula = Callable[..., Array]
Prepare = Callable[[Sequence[object]], list[Array]]  # converts the operands for a formula

UFUNCS: dict[np.ufunc, Callable[..., Array]] = {}


def unary(ufunc: np.ufunc, prepare: Prepare | None = None) -> Callable[[Formula], Unary]:
    def lift(formula: Formula) -> Unary:
        return _register(ufunc, formula, lambda x, /: _call(ufunc, formula, prepare, [x]))

    return lift


def binary(ufunc: np.ufunc, prepare: Prepare | None = None) -> Callable[[Formula], Binary]:
    def lift(formula: Formula) -> Binary:
        return _register(ufunc, formula, lambda x1, x2, /: _call(ufunc, formula, prepare, [x1, x2]))

    return lift


def scalar_op(op: str, name: str = "") -> Formula:
    """The formula that is one op of the graph."""

    def formula(*operands: Array) -> Array:
        return apply(op, *operands)

    formula.__name__ = name or op
    return formula


def widened(formula: Formula) -> Formula:
    """Runs a formula of several steps in float32, if its operands are of a half type."""

    @functools.wraps(formula)
    def wide(*operands: Array) -> Array:
        return narrow(formula(*map(widen, operands)), operands[0].dtype)

    return wide


def _register(ufunc: np.ufunc, formula: Formula, function: Formula) -> Formula:
    function.__doc__ = f"As numpy.{ufunc.__name__}."
    UFUNCS[ufunc] = named(formula.__name__, function)
    return function


def _call(ufunc: np.ufunc, formula: Formula, prepare: Prepare | None, given: list[Any]) -> Array:
    if prepare is None:
        result = formula(*converted(given, functools.partial(loop_types, ufunc)))
    else:
        result = formula(*prepare(given))
    # What is made of Python's numbers and sizes alone is still such a number.
    result._is_weak = all(map(_is_weak, given))
    sources = list(map(_source, given))
    if None not in sources:
        result._settle = lambda: _settle(ufunc, sources, result._is_weak)
    return result


def _is_weak(value: object) -> bool:
    return value._is_weak if isinstance(value, Array | Size) else type(value) in (bool, int, float)


def _source(value: object) -> Callable[[], Any] | None:
    """What gives the operand's value while tracing, if anything can."""
    if isinstance(value, Array | Size):
        return (value._as_array() if isinstance(value, Size) else value)._settle
    return (lambda: value) if isinstance(value, int | float | np.generic) else None


def _settle(ufunc: np.ufunc, sources: list[Any], is_weak: bool) -> Any:
    value = ufunc(*[source() for source in sources])
    return value.item() if is_weak else value
