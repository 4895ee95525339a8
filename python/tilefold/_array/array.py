"""The traced array. Its operators and methods are NumPy's functions, as `dispatch` has them."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

import tilefold
from tilefold import _array
from tilefold._array.promotion import as_dtype
from tilefold._array.size import Dim, count_over, size_of
from tilefold._array.writes import Writable, copy_of
from tilefold._tracing import emit_one, fail, named

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

_Unary = Callable[["Array"], "Array"]
_Binary = Callable[["Array", object], "Array"]

_NO_ELEMENTS = "a traced array has no elements until the function runs"
_NO_TRUTH = (
    f"{_NO_ELEMENTS}, so Python cannot branch on it. Write tilefold.where(condition, a, b) in "
    "place of `if`, tilefold.loop in place of `while`, & | ~ in place of `and`, `or` and `not`, "
    "and tilefold.minimum or maximum in place of min() or max()"
)
_NO_NUMBER = (
    f"{_NO_ELEMENTS}, so it cannot become a Python number. Keep it an array: convert it with "
    "astype, use tilefold's functions in place of math's, and return it for the caller to read"
)
_NO_INDEX = (
    f"{_NO_ELEMENTS}, so it cannot be a size, a slice's bound or an index into a list. Pass a "
    "Python int, or use tilefold.view in place of a slice and tilefold.loop in place of range()"
)
_NO_NDARRAY = (
    f"{_NO_ELEMENTS}, so it cannot become a NumPy array, index one or be stored in one. Use "
    "tilefold.asarray in place of np.asarray and np.array, tilefold.asarray(table)[indices] to "
    "look up, and tilefold.zeros for an array to fill"
)


def _unary(ufunc: np.ufunc) -> _Unary:
    return lambda self: _array.dispatch.UFUNCS[ufunc](self)


def _binary(ufunc: np.ufunc, is_reflected: bool = False) -> _Binary:
    def _apply(self: Array, other: object) -> Any:
        if not _array.dispatch.is_operand(other):
            return NotImplemented
        return _array.dispatch.UFUNCS[ufunc](*((other, self) if is_reflected else (self, other)))

    return _apply


def _operators(ufunc: np.ufunc) -> tuple[_Binary, _Binary, _Binary]:
    def _in_place(self: Array, other: object) -> Array:
        result = _binary(ufunc)(self, other)
        # NumPy's scalars cannot change, so `total += x` only gives the name a new value.
        if result is NotImplemented or (self.ndim == 0 and self._view is None):
            return result
        return _array.assignment.write_result(self, result)

    return _binary(ufunc), _binary(ufunc, is_reflected=True), _in_place


def _method(function: Callable[..., Any]) -> Callable[..., Array]:
    def _apply(*args: Any, **kwargs: Any) -> Any:
        return _array.dispatch.call_function(function, args, kwargs)

    _apply.__doc__ = f"As numpy.{function.__name__}."
    return _apply


def _settled(convert: Callable[..., Any], refusal: str = _NO_NUMBER) -> Callable[..., Any]:
    """A conversion that needs the value, which only arithmetic on sizes has while tracing."""

    def _apply(self: Array, *args: Any) -> Any:
        if self._settle is None:
            fail(refusal + (". A Python float argument is traced too" if self._is_weak else ""))
        return convert(self._settle(), *args)

    return named(convert.__name__, _apply)


class Array(Writable):
    """What a jitted function has in place of an array. It acts as NumPy's, without elements."""

    device = "cpu"

    @property
    def shape(self) -> tuple[Dim, ...]:
        """An int for each size that is fixed, and a `Size` for each other."""
        return tuple(size_of(self, axis) for axis in range(self.ndim))

    @property
    def size(self) -> Dim:
        return count_over(self, list(range(self.ndim)))

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Dim:
        return self.size * self.itemsize

    @property
    def T(self) -> Array:  # noqa: N802
        return tilefold.transpose(self)

    @property
    def mT(self) -> Array:  # noqa: N802
        return tilefold.matrix_transpose(self)

    @property
    def real(self) -> Array:
        return self

    @property
    def imag(self) -> Array:
        return tilefold.imag(self)

    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __eq__, __ne__ = _binary(np.equal), _binary(np.not_equal)  # type: ignore[assignment]

    def __divmod__(self, other: object) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: object) -> tuple[Array, Array]:
        return other // self, other % self

    def __getitem__(self, key: object) -> Array:
        return _array.indexing.index(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        _array.assignment.assign(self, key, value)

    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    min, max, std, var = _method(np.min), _method(np.max), _method(np.std), _method(np.var)
    all, any = _method(np.all), _method(np.any)
    argmin, argmax, argsort = _method(np.argmin), _method(np.argmax), _method(np.argsort)
    cumsum, cumprod, dot = _method(np.cumsum), _method(np.cumprod), _method(np.dot)
    clip, round, nonzero = _method(np.clip), _method(np.round), _method(np.nonzero)
    ravel, squeeze, swapaxes = _method(np.ravel), _method(np.squeeze), _method(np.swapaxes)
    take, repeat, searchsorted = _method(np.take), _method(np.repeat), _method(np.searchsorted)
    diagonal, argpartition = _method(np.diagonal), _method(np.argpartition)
    trace = _method(np.trace)
    copy = __copy__ = _method(np.copy)
    conj = conjugate = _unary(np.conjugate)

    def __deepcopy__(self, memo: object) -> Array:
        return copy_of(self)

    def astype(self, dtype: object, order: str = "K", *, copy: bool = True) -> Array:
        """`order` is without effect, since the compiler chooses the layout."""
        return tilefold.astype(self, dtype, copy=copy)

    def view(self, dtype: object) -> Array:
        """The same bits as elements of another type, which must be as wide."""
        return emit_one("bitcast", self, dtype=as_dtype(dtype))._sharing(self)

    def reshape(self, *shape: object, **options: object) -> Array:
        return _method(np.reshape)(self, shape[0] if len(shape) == 1 else shape, **options)

    def flatten(self, order: str = "C") -> Array:
        return copy_of(self.ravel(order))

    def transpose(self, *axes: Any) -> Array:
        return tilefold.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def fill(self, value: object) -> None:
        self[...] = value

    def sort(self, *args: object, **kwargs: object) -> None:
        """In place, as NumPy's."""
        self[...] = _method(np.sort)(self, *args, **kwargs)

    def to_device(self, device: object, /, *, stream: None = None) -> Array:
        return tilefold.asarray(self, device=device)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array of rank 0 has no length")
        return int(size_of(self, 0))

    def __iter__(self) -> Iterator[Array]:
        if self.ndim == 0:
            raise TypeError("an array of rank 0 cannot be iterated over")
        if self._static_shape[0] is None:
            fail(
                "Python cannot iterate over an axis whose size differs from call to call. Work on "
                "the whole array, or use tilefold.loop; tilefold.unstack splits a short axis"
            )
        return map(self.__getitem__, range(len(self)))

    __bool__ = _settled(bool, _NO_TRUTH)
    __index__ = _settled(operator.index, _NO_INDEX)
    __int__, __float__, __complex__ = _settled(int), _settled(float), _settled(complex)
    __floor__, __ceil__, __trunc__ = _settled(math.floor), _settled(math.ceil), _settled(math.trunc)
    __round__ = _settled(builtins.round)
    item = tolist = _settled(named("item", lambda value: np.asarray(value).item()))

    def __contains__(self, item: object) -> NoReturn:
        fail(f"{_NO_ELEMENTS}, so `in` cannot be decided; write (x == item).any()")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._settle() if self._settle else fail(_NO_NDARRAY), dtype)

    def __dlpack__(self, **options: object) -> NoReturn:
        fail(f"{_NO_ELEMENTS}, so another library cannot take it; return it first")

    def __dlpack_device__(self) -> NoReturn:
        self.__dlpack__()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            fail(f"the array API's version must be one of {API_VERSIONS}, not {api_version!r}")
        return tilefold

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _array.dispatch.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        return _array.dispatch.call_function(function, args, kwargs)

    def __format__(self, spec: str) -> str:
        return _settled(format)(self, spec) if spec else str(self)

    def __repr__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self._static_shape)
        return f"<traced {self.dtype}[{sizes}]>"
