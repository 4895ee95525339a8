"""Recording the ops that a Python function applies to traced values."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from tilefold import _native

if TYPE_CHECKING:
    from tilefold._array import Array

Body = Callable[[list["Array"]], Sequence["Value"]]
_Result = TypeVar("_Result")

_LIBRARIES = ("tilefold", "numpy", "contextlib", "functools")
# Functions that only pass a call on. An origin names the outermost that does more.
_PLUMBING = re.compile(r"_[a-z]|<|call_|__array_(ufunc|function)__")


@dataclass(frozen=True)
class Guard:
    """A size that Python looked at while tracing. The trace serves the calls that agree in it."""

    size: _native.Size
    value: int
    origin: str


class Trace:
    """One run of a function on traced values."""

    def __init__(self) -> None:
        self.recording = _native.Recording()
        self.dims: list[int] = []  # the sizes of all inputs' axes in the call being traced
        self.guards: list[Guard] = []
        self.lines: dict[str, str] = {}  # the user's source, by origin
        self.body = object()  # stands for the body that is being traced, or the function's own

    def add_input(self, name: str, array: object) -> Array:
        value, shape = self.recording.add_input(name, array)
        self.dims += shape
        argument = self.wrap(value)
        argument._is_argument = True
        return argument

    def wrap(self, value: int) -> Array:
        from tilefold._array import Array  # which is built on this module

        return Array(self, value)

    def id_of(self, operand: Value | int) -> int:
        if not isinstance(operand, Value):
            if not -(2**63) <= operand < 2**63:
                fail(f"the size {operand} does not fit 64 bits")
            return constant(np.array(operand, np.int64))._id
        if operand._trace is not self:
            fail("this array was traced in another call; pass it as an argument or a result")
        return operand._current_id()

    def origin(self) -> str:
        origin, line = self.place()
        self.lines[origin] = line
        return origin

    def place(self) -> tuple[str, str]:
        """Where the next op comes from, and the source there."""
        return _users_line()


class Value:
    """What an op of a trace gives."""

    def __init__(self, trace: Trace, id: int) -> None:
        self._trace = trace
        self._id = id
        self._is_weak = False  # whether it promotes as a Python scalar does
        self._is_argument = False  # whether its elements are those of an array of the caller's

    def _current_id(self) -> int:
        """Its id after all writes so far."""
        return self._id

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._trace.recording.dtype(self._id)

    @property
    def ndim(self) -> int:
        return len(self._static_shape)

    @property
    def _static_shape(self) -> tuple[int | None, ...]:
        """None for each size that differs from call to call."""
        return tuple(self._trace.recording.shape(self._id))


active: ContextVar[Trace | None] = ContextVar("trace", default=None)


@contextmanager
def tracing() -> Iterator[Trace]:
    trace = Trace()
    token = active.set(trace)
    try:
        yield trace
    except _native.Error as error:
        show_line(error, trace.lines)
        raise
    finally:
        active.reset(token)


def is_tracing() -> bool:
    return active.get() is not None


def current() -> Trace:
    return active.get() or fail("this works only inside a function that has @tilefold.jit")


def emit(
    op: str, /, *operands: Value | int, bodies: Sequence[Body] = (), **attributes: object
) -> list[Array]:
    """Records an op of src/formats/traced/ops. An int among the operands is a size."""
    trace = current()

    def on_ids(body: Body) -> Callable[[list[int]], list[int]]:
        def run(ids: list[int]) -> list[int]:
            outer, trace.body = trace.body, object()
            try:
                return [trace.id_of(value) for value in body(list(map(trace.wrap, ids)))]
            finally:
                trace.body = outer

        return run

    ids = [trace.id_of(operand) for operand in operands]
    results = trace.recording.add(op, ids, attributes, trace.origin(), list(map(on_ids, bodies)))
    return list(map(trace.wrap, results))


def emit_one(
    op: str, /, *operands: Value | int, bodies: Sequence[Body] = (), **attributes: object
) -> Array:
    [result] = emit(op, *operands, bodies=bodies, **attributes)
    return result


def constant(array: NDArray[Any]) -> Array:
    """A copy of the array, or of anything else that offers DLPack."""
    return emit_one("constant", tensor=array)


def decide(size: Value) -> int:
    """What the size is in the call being traced. A call in which it differs is traced again."""
    trace = current()
    origin = trace.origin()
    expression = trace.recording.size_of_inputs(trace.id_of(size), trace.dims, origin)
    value = expression.at(trace.dims)
    if expression.constant() is None:
        trace.guards.append(Guard(expression, value, origin))
    return value


def peek(size: Value) -> int | None:
    """What the size is in the call being traced, if that is known. No guard comes of it."""
    trace = size._trace
    if trace is active.get():
        with suppress(_native.Error):
            expression = trace.recording.size_of_inputs(size._id, trace.dims, trace.origin())
            return expression.at(trace.dims)
    return None


def fail(message: str) -> NoReturn:
    trace = active.get()
    origin, line = trace.place() if trace else _users_line()
    error = _native.Error(f"{origin}: {message}")
    show_line(error, {origin: line})
    raise error


def show_line(error: _native.Error, lines: dict[str, str]) -> None:
    """Adds to the message the source line that it starts by naming."""
    message = str(error)
    for origin, line in lines.items():
        if line and message.startswith(f"{origin}: ") and not message.endswith(f"\n    {line}"):
            error.args = (f"{message}\n    {line}",)


def named(name: str, function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Gives a function that was made on the fly the name that origins call it by."""
    function.__name__ = function.__qualname__ = name
    function.__code__ = function.__code__.replace(co_name=name)
    return function


def _users_line() -> tuple[str, str]:
    """The innermost call from outside the libraries, as in "kmeans.py:12 (sum)", and its text."""
    frame: FrameType = sys._getframe()
    called = ""
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        if not called or not _PLUMBING.match(frame.f_code.co_name):
            called = frame.f_code.co_name
            if called == "__call__":
                called = getattr(frame.f_locals["self"], "__name__", called)
        frame = frame.f_back
    path, number = frame.f_code.co_filename, frame.f_lineno
    name = os.fsencode(os.path.basename(path)).decode(errors="backslashreplace")
    return f"{name}:{number} ({called.strip('_')})", linecache.getline(path, number).strip()
