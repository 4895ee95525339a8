"""`jit`: which trace serves a call, and the call itself."""

import functools
import threading
import types
import warnings
from collections.abc import Callable
from typing import Any, Literal, overload

import numpy as np

from tilefold import _native
from tilefold._model import Model
from tilefold._options import checked_options, refuse
from tilefold._report import Report
from tilefold._traced import Traced, call_inline, compile_trace, is_array, trace_function
from tilefold._tracing import active, show_line

_MOST_TRACES = 256  # of one function; the oldest makes room
_TRACES_BEFORE_WARNING = 8


class Function:
    """What `jit` gives. Any number of threads may call it at once."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._options = options
        self._compile = compile_trace
        self._traces: dict[object, list[Traced]] = {}
        self._tracing = threading.RLock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if active.get() is not None:
            return call_inline(self._function, args, kwargs)
        traced, arrays = self._find(args, kwargs)
        try:
            return traced.finish(traced.call(arrays))
        except _native.Error as error:
            show_line(error, traced.lines)
            raise

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def model(self, /, *args: Any, **kwargs: Any) -> Model:
        """The model that a call with these arguments runs, on their arrays and floats."""
        return self._find(args, kwargs)[0].model

    def explain(self, /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
        """The kernels that a call with these arguments runs, and with `profile` their times."""
        traced, arrays = self._find(args, kwargs)
        names = [info.name for info in traced.model.inputs]
        return traced.model.explain(dict(zip(names, arrays, strict=True)), profile=profile)

    def __reduce__(self) -> str | tuple[Any, ...]:
        from tilefold._pickles import reduce_function  # which is built on this module

        return reduce_function(self)

    def __repr__(self) -> str:
        return f"<tilefold.jit of {self._function!r}>"

    def _find(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Traced, tuple[Any, ...]]:
        # The usual call, on nothing but arrays, has its key made without a walk.
        key: object = None if kwargs else _native.signature(args)
        arrays = args
        if key is None:
            found: list[Any] = []
            key = tuple([_key(arg, found) for arg in args]), _key(kwargs, found) if kwargs else None
            arrays = tuple(found)
        while True:
            for traced in self._traces.get(key, ()):
                if not traced.guards or traced.admits(arrays):
                    return traced, arrays
            with self._tracing:
                # Another thread may have done it meanwhile.
                if not any(traced.admits(arrays) for traced in self._traces.get(key, ())):
                    return self._trace(key, args, kwargs), arrays

    def _trace(self, key: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
        traced = trace_function(
            self._function, args, kwargs, lambda recording: self._compile(recording, self._options)
        )
        if sum(map(len, self._traces.values())) == _MOST_TRACES:
            del self._traces[next(iter(self._traces))]
        alike = self._traces[key] = [traced, *self._traces.get(key, ())]
        if len(alike) == _TRACES_BEFORE_WARNING:
            places = ", ".join(dict.fromkeys(guard.origin for guard in traced.guards))
            warnings.warn(
                f"this function is traced and compiled again for each size, since Python needs a "
                f"size's value at {places}; use tilefold's functions on it there",
                RuntimeWarning,
                stacklevel=4,
            )
        return traced


def _key(argument: Any, arrays: list[Any]) -> object:
    """All that a trace may depend on. What the model gets instead is added to `arrays`."""
    kind = type(argument)
    if kind is np.ndarray:
        arrays.append(argument)
        return argument.dtype, argument.ndim
    if kind is int or kind is str:
        return kind, argument
    if kind is float:
        arrays.append(np.float64(argument))
        return kind
    if isinstance(argument, tuple | list):
        return kind, *[_key(item, arrays) for item in argument]
    if isinstance(argument, dict):
        return kind, *[(name, _key(item, arrays)) for name, item in argument.items()]
    if is_array(argument):
        arrays.append(argument)
        return kind, argument.dtype, argument.ndim
    try:
        hash(argument)
    except TypeError:
        raise _native.Error(
            "an argument must be an array, a float or hashable, or a tuple, list or dict of those, "
            f"but one is of type {kind.__name__}"
        ) from None
    return kind, argument


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    device: str = "cpu",
    threads: int | None = None,
    assume_finite: bool = False,
    precompile: bool = False,
    isa: Literal["avx2", "avx512"] | None = None,
) -> Function: ...
@overload
def jit(
    *,
    device: str = "cpu",
    threads: int | None = None,
    assume_finite: bool = False,
    precompile: bool = False,
    isa: Literal["avx2", "avx512"] | None = None,
) -> Callable[[Callable[..., Any]], Function]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    device: str = "cpu",
    threads: int | None = None,
    assume_finite: bool = False,
    precompile: bool = False,
    isa: Literal["avx2", "avx512"] | None = None,
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Compiles a function of arrays, once for each rank and element type and for all sizes.

    NumPy, PyTorch and JAX arrays and Python floats are traced. Any other argument is part of the
    cache key, and arrays that the function captures are copied when it is traced. Arguments and
    results may be nested in tuples, lists and dicts. Results are new NumPy arrays, or
    `DeviceArray`s if an argument is on a CUDA device.

    The options are those of `compile`.
    """
    options: dict[str, Any] = {
        "device": device,
        "threads": threads,
        "assume_finite": assume_finite,
        "precompile": precompile,
        "isa": isa,
    }
    checked_options(**options)

    def decorate(function: Callable[..., Any]) -> Function:
        if not callable(function):
            refuse("what jit is applied to", "a function", function)
        return Function(function, options)

    return decorate if function is None else decorate(function)
