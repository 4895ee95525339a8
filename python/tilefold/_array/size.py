"""Symbolic sizes, which act as Python's integers do."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tilefold._tracing import Trace, Value, active, decide, emit, emit_one, fail, peek

if TYPE_CHECKING:
    from tilefold._array.array import Array

_HIGHEST_SYMBOLIC_POWER = 8
# What Python finds out about sizes holds for each call of the trace, so the compiler is told.
_AS_TRACED = "the size must be as it was when traced"


def arithmetic(op: str, a: Dim, b: Dim) -> Size:
    return (Truth if op in ("less", "equal") else Size)._of(emit_one("arithmetic", a, b, op=op))


def _compare_for(outcome: bool, a: Dim, b: Dim) -> Size:
    """Gives `outcome` where the sizes are equal."""
    equal = arithmetic("equal", a, b)
    result = equal if outcome else arithmetic("less", equal, 1)
    result._equal_if = {outcome: (a, b)}
    return result


def _power(base: Dim, exponent: Dim) -> Any:
    if isinstance(exponent, int) and 0 <= exponent <= _HIGHEST_SYMBOLIC_POWER:
        return math.prod([base] * exponent)
    if isinstance(exponent, int) and exponent < 0:
        return base ** float(exponent)
    return int(base) ** int(exponent)


def _operator(name: str, on_sizes: Callable[[Dim, Dim], Any] | None) -> Callable[[Size, Any], Any]:
    """With anything but an integer, or without `on_sizes`, a size acts as a weak array."""

    def _method(self: Size, other: Any) -> Any:
        if on_sizes and isinstance(other, int | Size):
            return on_sizes(self, other)
        if isinstance(other, tuple | list):  # which then repeats itself
            return NotImplemented
        return getattr(self._as_array(), f"__{name}__")(other)

    return _method


def _operators(
    name: str, on_sizes: Callable[[Dim, Dim], Any]
) -> tuple[Callable[[Size, Any], Any], Callable[[Size, Any], Any]]:
    return _operator(name, on_sizes), _operator(f"r{name}", lambda a, b: on_sizes(b, a))


def _decided(name: str) -> tuple[Callable[[Size, Any], Any], Callable[[Size, Any], Any]]:
    """An operator that size expressions lack, so that it needs the values."""
    function = getattr(operator, f"__{name}__")
    return _operators(name, lambda a, b: function(settled(a), settled(b)))


class Size(Value):
    """An entry of `shape` that differs from call to call, or an expression in such entries.

    Arithmetic on it stays symbolic. Where Python needs its value, as in `range(n)` or `if n > 4`,
    the function is traced again for a call in which that value is another.
    """

    def __init__(self, trace: Trace, id: int) -> None:
        super().__init__(trace, id)
        self._is_weak = True
        self._equal_if: dict[bool, tuple[Dim, Dim]] = {}  # the sizes that its truth makes equal
        self._as_key: int | None = None

    @classmethod
    def _of(cls, value: Value) -> Self:
        return cls(value._trace, value._id)

    def _as_array(self) -> Array:
        array = self._trace.wrap(self._trace.id_of(self))
        array._is_weak, array._settle = True, self.__index__
        return array

    __add__, __radd__ = _operators("add", lambda a, b: arithmetic("add", a, b))
    __sub__, __rsub__ = _operators("sub", lambda a, b: arithmetic("sub", a, b))
    __mul__, __rmul__ = _operators("mul", lambda a, b: arithmetic("mul", a, b))
    __floordiv__, __rfloordiv__ = _operators("floordiv", lambda a, b: arithmetic("floor_div", a, b))
    __mod__, __rmod__ = _operators("mod", lambda a, b: a - a // b * b)
    __divmod__, __rdivmod__ = _operators("divmod", lambda a, b: (a // b, a % b))
    __pow__, __rpow__ = _operators("pow", _power)
    __truediv__, __rtruediv__ = _operator("truediv", None), _operator("rtruediv", None)
    __and__, __rand__ = _decided("and")
    __or__, __ror__ = _decided("or")
    __xor__, __rxor__ = _decided("xor")
    __lshift__, __rlshift__ = _decided("lshift")
    __rshift__, __rrshift__ = _decided("rshift")
    __lt__ = _operator("lt", lambda a, b: arithmetic("less", a, b))
    __gt__ = _operator("gt", lambda a, b: arithmetic("less", b, a))
    __le__ = _operator("le", lambda a, b: arithmetic("less", a, b + 1))
    __ge__ = _operator("ge", lambda a, b: arithmetic("less", b, a + 1))
    _equal = _operator("eq", lambda a, b: _compare_for(True, a, b))
    __ne__ = _operator("ne", lambda a, b: _compare_for(False, a, b))

    def __neg__(self) -> Size:
        return arithmetic("sub", 0, self)

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> Size:
        return arithmetic("max", self, -self)

    def __invert__(self) -> Size:
        return arithmetic("sub", -1, self)

    __ceil__ = __floor__ = __trunc__ = __pos__

    def __round__(self, digits: int = 0) -> Dim:
        return self if digits >= 0 else round(int(self), digits)

    def __bool__(self) -> bool:
        is_zero = _compare_for(True, self, 0)
        outcome = decide(is_zero) == 0
        if outcome in self._equal_if:
            require_equal(*self._equal_if[outcome], _AS_TRACED)
        else:
            require_equal(is_zero, int(not outcome), _AS_TRACED)
        return outcome

    def __index__(self) -> int:
        value = decide(self)
        require_equal(self, value, _AS_TRACED)
        return value

    def __hash__(self) -> int:
        if self._as_key is None:
            self._as_key = int(self)
        return hash(self._as_key)

    def __eq__(self, other: object) -> Any:
        """As a key of a cache it outlives its trace, and is from then on the number that it was."""
        if self._as_key is not None and self._trace is not active.get():
            return self._as_key == other
        return self._equal(other)

    def bit_length(self) -> int:
        return int(self).bit_length()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(settled(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return self._as_array().__array_ufunc__(ufunc, method, *inputs, **kwargs)

    def __format__(self, spec: str) -> str:
        return format(settled(self), spec)

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        now = peek(self)
        return "<traced size>" if now is None else f"<traced size {now}>"


def _logical(name: str, on_truths: Callable[[Dim, Dim], Size]) -> Callable[[Size, Any], Any]:
    """Of two truths it stays symbolic, so that it serves for a loop's offset too."""

    def _method(self: Size, other: Any) -> Any:
        if isinstance(other, Truth | bool):
            return Truth._of(on_truths(self, other))
        return getattr(Size, f"__{name}__")(self, other)

    return _method


class Truth(Size):
    """A comparison of sizes: 0 or 1 in arithmetic, and otherwise like a bool of NumPy's."""

    __and__ = __rand__ = _logical("and", lambda a, b: arithmetic("min", a, b))
    __or__ = __ror__ = _logical("or", lambda a, b: arithmetic("max", a, b))
    __xor__ = __rxor__ = _logical("xor", lambda a, b: _compare_for(False, a, b))

    def __invert__(self) -> Size:
        return arithmetic("less", self, 1)

    def _as_array(self) -> Array:
        array = emit_one("cast", self, dtype=np.dtype(bool))
        array._is_weak, array._settle = True, self.__bool__
        return array


numbers.Integral.register(Size)

Dim: TypeAlias = int | Size


def settled(size: Dim) -> int:
    return bool(size) if isinstance(size, Truth | bool) else int(size)


def as_dim(given: Any, what: str = "a size") -> Dim:
    return given if isinstance(given, Size) else as_int(given, what)


def as_int(given: Any, what: str) -> int:
    try:
        return operator.index(given)
    except TypeError:
        fail(f"{what} must be an integer, but is of type {type(given).__name__}")


def as_shape(given: Any) -> tuple[Dim, ...]:
    is_sequence = isinstance(given, tuple | list | range) or getattr(given, "ndim", 0) > 0
    return tuple(map(as_dim, given if is_sequence else [given]))


def size_of(array: Value, axis: int) -> Dim:
    fixed = array._static_shape[axis]
    if fixed is not None:
        return fixed
    # Only the shape is read, and no write changes that.
    return Size._of(emit_one("size", Value(array._trace, array._id), axis=axis))


def count_over(array: Value, axes: list[int]) -> Dim:
    return product([size_of(array, axis) for axis in axes])


def product(sizes: list[Dim] | tuple[Dim, ...]) -> Dim:
    total: Dim = 1
    for size in sizes:
        total = total * size
    return total


def greater(a: Dim, b: Dim) -> Dim:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else arithmetic("max", a, b)


def lesser(a: Dim, b: Dim) -> Dim:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else arithmetic("min", a, b)


def require_equal(a: Dim, b: Dim, rule: str) -> None:
    """Each call checks it, unless it can be proved."""
    emit("require", a, b, relation="equal", rule=rule)


def require_at_most(a: Dim, b: Dim, rule: str) -> None:
    emit("require", a, b, relation="at_most", rule=rule)
