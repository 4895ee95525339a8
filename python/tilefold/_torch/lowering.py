"""Applies one of ATen's ops to traced arrays: by its lowering, or by PyTorch's decomposition.

An op is decomposed only here, and stays whole in the graph. So it keeps its own strides, aliases
and errors, and if a part of it is missing, PyTorch runs the op and not the parts.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx.experimental.symbolic_shapes import guard_or_true
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from tilefold import _native
from tilefold._array import Array
from tilefold._array.primitives import narrow
from tilefold._array.promotion import computed_in
from tilefold._torch.inputs import Inputs
from tilefold._torch.nodes import ELEMENT_TYPES, SYMBOLIC, tensors_of
from tilefold._torch.ops import LOWERINGS, decompositions
from tilefold._torch.ops.table import Result, UnsupportedError, require
from tilefold._torch.probing import require_types_accepted
from tilefold._torch.symbols import expression_of
from tilefold._tracing import constant

# What these say shows in the result's fake tensor.
_PLACEMENT = ("dtype", "layout", "device", "memory_format", "non_blocking", "pin_memory")
_NARROW_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32)

_signature = functools.cache(inspect.signature)


class Lowerer(TorchDispatchMode):  # type: ignore[misc]
    """Arguments are fake tensors, for each of which it has an array."""

    def __init__(self, inputs: Inputs, operands: Iterable[tuple[torch.Tensor, Array]]) -> None:
        super().__init__()
        self._inputs = inputs
        # With the tensor, so that no other gets its id.
        self._arrays: dict[int, tuple[torch.Tensor, Array | None]] = {
            id(fake): (fake, array) for fake, array in operands
        }

    def apply(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any], fake: Any) -> Any:
        """An array for `fake`, or a list with an array or None for each of its tensors."""
        if op in LOWERINGS:
            value = self._lower(op, args, kwargs, fake)
        else:
            require_types_accepted(op, args, kwargs)
            with detect_fake_mode(tensors_of(fake)), enable_python_dispatcher():
                parts = self._decompose(decompositions()[op], args, kwargs)
            value = [self._arrays.get(id(part), (part, None))[1] for part in tensors_of(parts)]
            value = self._array(parts) if isinstance(fake, torch.Tensor) else value
        if isinstance(value, Array):
            return self._checked(value, fake)
        require(len(value) == len(fake), "it would not have PyTorch's results")
        return [None if x is None else self._checked(x, fake[k]) for k, x in enumerate(value)]

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        """Meets the ops of a decomposition."""
        kwargs = kwargs or {}
        if op.namespace == "prim":  # which asks for a tensor's device
            return op(*args, **kwargs)
        if op not in LOWERINGS:
            is_composite = op.has_kernel_for_dispatch_key(
                torch._C.DispatchKey.CompositeImplicitAutograd
            )
            require(is_composite or op in decompositions(), f"it needs {op}")
            return self._decompose(decompositions().get(op, op.decompose), args, kwargs)
        fake = op(*args, **kwargs)
        results = tensors_of(fake)
        require(all(each.dtype in ELEMENT_TYPES for each in results), "it needs another type")
        value = self.apply(op, args, kwargs, fake)
        for result, array in zip(
            results, [value] if isinstance(value, Array) else value, strict=True
        ):
            self._arrays[id(result)] = result, array
        return fake

    def _decompose(
        self, decomposition: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        # Some write to a list that they are given.
        args = [list(each) if isinstance(each, list) else each for each in args]
        try:
            with self:
                parts = decomposition(*args, **kwargs)
        except (UnsupportedError, _native.Error):
            raise
        except Exception as error:  # by which PyTorch may say that the arguments are wrong
            raise UnsupportedError(f"its decomposition raises {error!r}") from error
        require(parts is not NotImplemented, "it has no decomposition for these arguments")
        return parts

    def _lower(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any], fake: Any) -> Any:
        require(not kwargs.get("pin_memory"), "it pins memory")
        types = {parameter.name: parameter.type for parameter in op._schema.arguments}
        argument = functools.partial(self._argument, result=fake)
        positional = list(map(argument, args, types.values()))
        named = {
            name: argument(given, types[name])
            for name, given in kwargs.items()
            if name not in _PLACEMENT
        }
        lowering, result = LOWERINGS[op], Result(fake, args, self._inputs.size)
        try:
            _signature(lowering).bind(result, *positional, **named)
        except TypeError as error:
            raise UnsupportedError(f"it has an argument that is not understood: {error}") from None
        return lowering(result, *positional, **named)

    def _argument(self, given: Any, declared: object, result: Any) -> Any:
        if isinstance(given, list | tuple):
            return [self._argument(each, declared, result) for each in given]
        if isinstance(given, SYMBOLIC):
            if "int" in str(declared):
                return self._inputs.size(given)
            _require_fit(given, result)
            return self._inputs.number(given)
        return self._array(given) if isinstance(given, torch.Tensor) else given

    def _array(self, tensor: torch.Tensor) -> Array:
        if type(tensor) is torch.Tensor:  # which a decomposition has made of Python's numbers
            with _disable_current_modes():
                return constant(tensor)
        _, array = self._arrays.get(id(tensor), (tensor, None))
        if array is None:
            raise UnsupportedError("it needs a result that is not computed")
        return array

    def _checked(self, array: Array, fake: torch.Tensor) -> Array:
        dtype, shape = ELEMENT_TYPES[fake.dtype], list(map(expression_of, fake.shape))
        if array.dtype != dtype and array.dtype == computed_in(dtype):
            array = narrow(array, dtype)
        is_expected = array.dtype == dtype and array.ndim == len(shape)
        for axis, size in enumerate(array._static_shape if is_expected else ()):
            if not isinstance(shape[axis], int):
                self._inputs.note_axis(array, axis, shape[axis])
            elif size not in (None, shape[axis]):
                is_expected = False
        require(is_expected, "its result would not have PyTorch's type and shape")
        return array


def _require_fit(number: Any, result: Any) -> None:
    """What `converted` asks of a fixed number. Here Dynamo guards it, where the data allows."""
    dtype = getattr(result, "dtype", None)
    if isinstance(number, torch.SymInt) and dtype in _NARROW_INTEGERS:
        limits = torch.iinfo(dtype)
        fits = guard_or_true(number >= limits.min) and guard_or_true(number <= limits.max)
        require(fits, f"a number does not fit {ELEMENT_TYPES[dtype]}")
