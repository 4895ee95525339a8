"""One trace of a function: its arguments become a model's inputs, and its results the outputs."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilefold import _native
from tilefold._array import Array
from tilefold._array.conversion import asarray
from tilefold._array.size import Size, Truth
from tilefold._model import Model
from tilefold._options import checked_options
from tilefold._sources import TraceSource
from tilefold._tracing import Guard, Trace, Value, constant, fail, tracing
from tilefold._trees import leaves, map_leaves


@dataclass(frozen=True, slots=True)
class Traced:
    model: Model
    call: Callable[[tuple[Any, ...]], list[Any]]
    finish: Callable[[list[Any]], Any]  # from the model's outputs to the function's result
    guards: list[Guard]
    lines: dict[str, str]

    def admits(self, arrays: tuple[Any, ...]) -> bool:
        dims = [size for array in arrays for size in array.shape]
        return all(guard.size.at(dims) == guard.value for guard in self.guards)


def is_array(value: object) -> bool:
    """Whether it is an array or scalar of NumPy's, or another library's array."""
    if isinstance(value, Value):
        fail("this array was traced in a call that has ended; return it from that function")
    return isinstance(value, np.generic) or hasattr(type(value), "__dlpack__")


def trace_function(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    compile: Callable[[_native.Recording], Model],
) -> Traced:
    try:
        return _trace(function, args, kwargs, compile, fixes_sizes=False)
    except _native.Error as error:
        if "the expression for a size has grown too long" not in str(error):
            raise
    return _trace(function, args, kwargs, compile, fixes_sizes=True)


def _trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    compile: Callable[[_native.Recording], Model],
    *,
    fixes_sizes: bool,
) -> Traced:
    with tracing() as trace:
        names = _parameter_names(function, len(args))
        positional = [_inputs(trace, name, arg) for name, arg in zip(names, args, strict=True)]
        named = {name: _inputs(trace, name, arg) for name, arg in kwargs.items()}
        for leaf in leaves([positional, named]) if fixes_sizes else ():
            for size in leaf.shape if isinstance(leaf, Array) else ():
                operator.index(size)  # which guards it, and tells the compiler
        finish = _outputs(trace, function(*positional, **named))
        model = compile(trace.recording)
    return Traced(model, model._native.call, finish, trace.guards, trace.lines)


def compile_trace(recording: _native.Recording, options: dict[str, Any]) -> Model:
    native = _native.compile_recording(recording, checked_options(**options))
    return Model(native, TraceSource(_native.Script(recording), options))


def call_inline(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Within another trace too, the function gets traced arrays in place of its caller's."""

    def traced(leaf: Any, _: str) -> Any:
        is_captured = not isinstance(leaf, Value | np.generic) and is_array(leaf)
        return asarray(leaf) if is_captured else leaf

    return function(*map_leaves(traced, args), **map_leaves(traced, kwargs))


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    names = code.co_varnames[inspect.ismethod(function) : code.co_argcount] if code else ()
    return [names[k] if k < len(names) else f"args[{k}]" for k in range(count)]


def _inputs(trace: Trace, name: str, argument: Any) -> Any:
    def traced(leaf: Any, path: str) -> Any:
        if type(leaf) is float:
            scalar = trace.add_input(path, np.float64(leaf))
            scalar._is_weak = True
            return scalar
        if isinstance(leaf, np.ma.MaskedArray):
            raise _native.Error(f'input "{path}" has a mask; pass its data and its mask apart')
        return trace.add_input(path, leaf) if is_array(leaf) else leaf

    return map_leaves(traced, argument, name)


@dataclass(frozen=True)
class _Output:
    position: int
    as_python: type[int] | None  # for a size, which is no array to the caller


def _outputs(trace: Trace, result: Any) -> Callable[[list[Any]], Any]:
    """Adds the arrays in the result as outputs, and gives what puts them back in their places."""
    count = 0

    def output(leaf: Any, path: str) -> Any:
        nonlocal count
        if not isinstance(leaf, Value):
            if not is_array(leaf):
                return _unchanging(leaf, path)
            leaf = constant(np.asarray(leaf) if isinstance(leaf, np.generic) else leaf)
        trace.recording.add_output(path, trace.id_of(leaf))
        count += 1
        as_python = bool if isinstance(leaf, Truth) else int if isinstance(leaf, Size) else None
        return _Output(count - 1, as_python)

    places = map_leaves(output, result, "result")

    def fill(outputs: list[Any]) -> Any:
        def value(leaf: Any, _: str) -> Any:
            if not isinstance(leaf, _Output):
                return leaf
            array = outputs[leaf.position]
            return leaf.as_python(array) if leaf.as_python else array

        return map_leaves(value, places)

    # The usual results are put together without a walk.
    arrays = tuple(_Output(position, None) for position in range(len(leaves(places))))
    if places == _Output(0, None):
        return operator.itemgetter(0)
    return tuple if type(places) is tuple and places == arrays else fill


def _unchanging(leaf: Any, path: str) -> Any:
    """Any other object could hide traced arrays, which would never get their values."""
    if leaf is not None and not isinstance(leaf, int | float | str | np.dtype):
        raise _native.Error(
            f"{path} is of type {type(leaf).__name__}; a jitted function returns arrays, numbers "
            "and strings, in tuples, lists and dicts"
        )
    return leaf
