"""A compiled model, and what it says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilefold import _native

_LEVELS = ("graph", "structured", "kernels", "tile", "llvm")  # as in C++'s enum Level


@dataclass(frozen=True)
class TensorInfo:
    """An input or output, as far as it is known before a call.

    Attributes:
        name: Its name in the model.
        dtype: The element type. An input always has one.
        shape: For each axis a fixed size, or an expression in named sizes such as "batch*heads".
            None if even the rank depends on the call.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None

    def __str__(self) -> str:
        sizes = "..." if self.shape is None else ", ".join(map(str, self.shape))
        return f"{self.name}: {'?' if self.dtype is None else self.dtype}[{sizes}]"


@dataclass(frozen=True)
class KernelInfo:
    """One kernel, in words that are meant for people and may change.

    Attributes:
        nodes: The model's nodes that it computes.
        stages: Each loop nest, with its axes and its schedule.
        reasons: Why it is not part of the kernels that feed it.
    """

    nodes: list[str]
    stages: list[str]
    reasons: list[str]


@dataclass(frozen=True, repr=False)
class Report:
    """The kernels that a call runs, in order. It prints well."""

    kernels: list[KernelInfo]
    _text: str = field(compare=False)

    def __repr__(self) -> str:
        return self._text


class Model:
    """What `compile` gives. Any number of threads may call it at once.

    An input is a NumPy array or scalar, or anything in host memory that offers DLPack or the buffer
    protocol. It is never written, and is not copied if it is contiguous. Outputs are new NumPy
    arrays. A mistake raises `Error` and leaves the model usable.
    """

    __slots__ = ("__weakref__", "_native")

    def __init__(self, native: _native.Model) -> None:
        self._native = native

    @property
    def inputs(self) -> list[TensorInfo]:
        """The inputs that every call must pass."""
        return [TensorInfo(*info) for info in self._native.inputs()]

    @property
    def optional_inputs(self) -> list[TensorInfo]:
        """The inputs that have a default, which a call may replace by name."""
        return [TensorInfo(*info) for info in self._native.optional_inputs()]

    @property
    def outputs(self) -> list[TensorInfo]:
        """The outputs, in the order that a call gives them."""
        return [TensorInfo(*info) for info in self._native.outputs()]

    @property
    def compilations(self) -> int:
        """How many kernel variants have been compiled so far."""
        return self._native.compilations()

    def run(self, feeds: Mapping[str, object]) -> dict[str, NDArray[Any]]:
        """The outputs by name, for the inputs by name."""
        return self._native.run(feeds if type(feeds) is dict else _as_dict(feeds))

    def __call__(self, /, *arrays: object, **named: object) -> Any:
        """The output, or a tuple of several, for the inputs by position or keyword."""
        if named:
            outputs = list(self._native.run(self._merge(arrays, named)).values())
        else:
            outputs = self._native.call(arrays)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def explain(self, feeds: Mapping[str, object] | None = None) -> Report:
        """The kernels that a call with `feeds` would run.

        `feeds` may be left out, unless the model's structure depends on them.
        """
        kernels, text = self._native.explain({} if feeds is None else _as_dict(feeds))
        return Report([KernelInfo(*kernel) for kernel in kernels], text.rstrip("\n"))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, infos)) for infos in (self.inputs, self.outputs))
        return f"<tilefold.Model ({inputs}) -> ({outputs})>"

    def _evaluate(self, feeds: Mapping[str, object]) -> dict[str, NDArray[Any]]:
        """What `run` should give, computed by plain loops and no generated code."""
        return self._native.evaluate(_as_dict(feeds))

    def _lower(self, level: str, feeds: Mapping[str, object] | None = None) -> str:
        """The model's text at one of `_LEVELS`."""
        return self._native.lower(_LEVELS.index(level), _as_dict(feeds or {}))

    def _merge(self, arrays: tuple[object, ...], named: dict[str, object]) -> dict[str, object]:
        if not arrays:
            return named
        names = [info[0] for info in self._native.inputs()]
        if len(arrays) > len(names):
            self._native.call(arrays)  # raises, and says what the model takes
        for name in names[: len(arrays)]:
            if name in named:
                raise _native.Error(f'input "{name}" is given both by position and by keyword')
        return dict(zip(names, arrays, strict=False)) | named


def _as_dict(feeds: object) -> dict[str, object]:
    if not isinstance(feeds, Mapping):
        came = type(feeds).__name__
        raise _native.Error(f"the inputs must be a dict of arrays by name, but are of type {came}")
    return dict(feeds)
