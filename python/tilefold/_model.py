"""A compiled model, and what it says about itself."""

import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from tilefold import _native
from tilefold._options import encoded_path, refuse
from tilefold._report import KernelInfo, Report

if TYPE_CHECKING:
    from tilefold._fallback.pieces import Pieces
    from tilefold._sources import Source

# As in C++'s enum Level.
_LEVELS = ("graph", "structured", "kernels", "tile", "llvm", "linalg", "cuda", "opencl", "onnx")


@dataclass(frozen=True)
class TensorInfo:
    """An input or output, as far as it is known before a call.

    Attributes:
        name: Its name in the model.
        dtype: The element type. An input has one, unless it is a sequence or a map.
        shape: For each axis a fixed size, or an expression in named sizes such as "batch*heads".
            None if even the rank depends on the call.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None

    def __str__(self) -> str:
        sizes = "..." if self.shape is None else ", ".join(map(str, self.shape))
        return f"{self.name}: {'?' if self.dtype is None else self.dtype}[{sizes}]"


class Model:
    """What `compile` and `load` give. Any number of threads may call it at once.

    An input is a NumPy array or scalar, or anything in host memory that offers DLPack or the buffer
    protocol. It is never written, and is not copied if it is contiguous. Outputs are new NumPy
    arrays, unless `out` has arrays to write them into. Those must be writable, C-contiguous NumPy
    arrays of the right type and shape that overlap no input and no other output. A mistake raises
    `Error` and leaves the model usable.

    A model on a CUDA device also takes arrays that are there, through DLPack. With one of those it
    runs on the caller's stream, and its outputs are `DeviceArray`s.
    """

    __slots__ = (
        "__weakref__",
        "_input_names",
        "_native",
        "_output_names",
        "_required_names",
        "_source",
    )

    def __init__(self, native: "_native.Model | Pieces", source: "Source | None" = None) -> None:
        self._native = native
        self._source = source
        self._required_names = [info[0] for info in native.inputs()]
        self._input_names = {*self._required_names, *(info[0] for info in native.optional_inputs())}
        self._output_names = [info[0] for info in native.outputs()]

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

    def run(
        self, feeds: Mapping[str, object], out: Mapping[str, NDArray[Any]] | None = None
    ) -> dict[str, NDArray[Any]]:
        """The outputs by name, for the inputs by name. `out` has arrays for any of the outputs."""
        if out is None:
            return self._native.run(feeds if type(feeds) is dict else _as_dict(feeds))
        return self._native.run_into(_as_dict(feeds), _as_dict(out, "the arrays in out"))

    def __call__(self, /, *arrays: object, **named: object) -> Any:
        """The output, or a tuple of several, for the inputs by position or keyword.

        The keyword `out` takes an array for the output, or a tuple with an array or None for each.
        If the model has an input named "out", the keyword means that input.
        """
        outputs = self._call_with_keywords(arrays, named) if named else self._native.call(arrays)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def explain(
        self,
        feeds: Mapping[str, object] | None = None,
        *,
        sizes: Mapping[str, int] | None = None,
        profile: bool = False,
    ) -> Report:
        """The kernels that a call with `feeds` would run.

        `feeds` may be left out, unless the model's structure depends on them. In their place,
        `sizes` may give each named size of `inputs`. With `profile`, a few calls are made, and the
        report sets each kernel's time against the machine's floor.
        """
        arrays = {} if feeds is None else _as_dict(feeds)
        if not profile:
            parts = self._native.explain(arrays, {} if sizes is None else _as_sizes(sizes))
        elif sizes is not None or (feeds is None and self._required_names):
            raise _native.Error("a profile runs the model, so it takes feeds, and no sizes")
        else:
            parts = self._native.profile(arrays)
        if isinstance(parts, Report):
            return parts
        kernels, transfers, text, make_html = parts
        infos = [KernelInfo(*kernel) for kernel in kernels]
        return Report(infos, transfers, text.rstrip("\n"), make_html)

    def to_onnx(self, feeds: Mapping[str, object] | None = None) -> bytes:
        """The bytes of an ONNX model that computes the same, at all sizes.

        `feeds` may be left out, unless the model's structure depends on them.
        """
        return self._native.lower(_LEVELS.index("onnx"), _as_dict(feeds or {}))

    def save_onnx(
        self, path: str | os.PathLike[str], feeds: Mapping[str, object] | None = None
    ) -> None:
        """Writes `to_onnx` to a file. Weights too large for it go beside it, with ".data"."""
        self._native.save_onnx(encoded_path(path, "the path"), _as_dict(feeds or {}))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        target: Literal["avx2", "avx512", "neon"] | None = None,
        weights_beside: bool = False,
    ) -> list[Path]:
        """Writes a library that runs the model at any size without the compiler, and a C header.

        Args:
            path: A ".so" file, which takes a C compiler to link, or a ".o" file.
            target: The processor; by default, this one. "neon" always gives a ".o" file.
            weights_beside: Give the weights a file of their own, as they get anyway above 1 GiB.

        Returns:
            The files that were written, the library first.
        """
        if target not in (None, "avx2", "avx512", "neon"):
            refuse("target", 'None, "avx2", "avx512" or "neon"', target)
        if weights_beside not in (False, True):
            refuse("weights_beside", "True or False", weights_beside)
        file = encoded_path(path, "the path")
        written = self._native.save(file, target or "", bool(weights_beside))
        return [Path(os.fsdecode(name)) for name in written]

    def __reduce__(self) -> tuple[Any, ...]:
        from tilefold._pickles import reduce_model  # which is built on this module

        assert self._source is not None, "only a piece of a model has none"
        return reduce_model(self._source)

    def __copy__(self) -> "Model":
        return self

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, infos)) for infos in (self.inputs, self.outputs))
        return f"<tilefold.Model ({inputs}) -> ({outputs})>"

    def _evaluate(self, feeds: Mapping[str, object]) -> dict[str, NDArray[Any]]:
        """What `run` should give, computed by plain loops and no generated code."""
        return self._native.evaluate(_as_dict(feeds))

    def _lower(self, level: str, feeds: Mapping[str, object] | None = None) -> str:
        """The model's text at one of `_LEVELS`."""
        text = self._native.lower(_LEVELS.index(level), _as_dict(feeds or {}))
        return text.decode(errors="backslashreplace")

    def _call_with_keywords(
        self, arrays: tuple[object, ...], named: dict[str, object]
    ) -> list[NDArray[Any]]:
        out = None if "out" in self._input_names else named.pop("out", None)
        if out is None:
            return list(self._native.run(self._merge(arrays, named)).values())
        targets = self._one_for_each_output(out)
        if not named:
            return self._native.call_into(arrays, targets)
        pairs = zip(self._output_names, targets, strict=True)
        by_name = {name: array for name, array in pairs if array is not None}
        return list(self._native.run_into(self._merge(arrays, named), by_name).values())

    def _merge(self, arrays: tuple[object, ...], named: dict[str, object]) -> dict[str, object]:
        if not arrays:
            return named
        names = self._required_names
        if len(arrays) > len(names):
            self._native.call(arrays)  # raises, and says what the model takes
        for name in names[: len(arrays)]:
            if name in named:
                raise _native.Error(f'input "{name}" is given both by position and by keyword')
        return dict(zip(names, arrays, strict=False)) | named

    def _one_for_each_output(self, out: object) -> tuple[object, ...]:
        names, arrays = self._output_names, out if isinstance(out, tuple) else (out,)
        if len(arrays) != len(names):
            came = f"has {len(arrays)}" if arrays is out else f"is of type {type(out).__name__}"
            listed = ", ".join(f'"{name}"' for name in names)
            raise _native.Error(
                f"out must have an array or None for each of {listed} in a tuple, but {came}"
            )
        return arrays


def _as_dict(arrays: object, what: str = "the inputs") -> dict[str, object]:
    if not isinstance(arrays, Mapping):
        came = type(arrays).__name__
        raise _native.Error(f"{what} must be a dict of arrays by name, but are of type {came}")
    return dict(arrays)


def _as_sizes(sizes: object) -> dict[str, int]:
    if isinstance(sizes, Mapping) and all(
        isinstance(name, str) and isinstance(size, numbers.Integral) and int(size).bit_length() < 64
        for name, size in sizes.items()
    ):
        return {name: int(size) for name, size in sizes.items()}
    raise _native.Error(f"sizes must be a dict of 64-bit integers by name, but is {sizes!r}")
