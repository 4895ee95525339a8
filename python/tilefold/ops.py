"""Common ops, written in the language of `define`.

Images have their channels last, and are not padded. `dtype` is the type that elements are cast to
before any arithmetic, and so the result's; it defaults to that of `initial`, or else to what the
operands promote to. `initial` is an earlier result to accumulate into; it is not written.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tilefold._array.promotion import as_dtype, computed_in, is_float, limits
from tilefold._definitions.definition import Definition, define
from tilefold._definitions.reducer import Reducer
from tilefold._tracing import fail

__all__ = [
    "batch_matmul",
    "conv",
    "copy",
    "depthwise_conv",
    "dot",
    "fill",
    "matmul",
    "matvec",
    "pool",
    "quantized_matmul",
    "random_fill",
]

_FILL = define("O[...] = cast(U, value) for ... in shape")
_COPY = define("O[...] = cast(U, X[...])")
_RANDOM_FILL = define("""
    z = cast(uint64, seed) + cast(uint64, index(...) + 1) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    O[...] = cast(U, cast(Wide, (z ^ z >> 31) >> 64 - bits) * 0.5**bits) for ... in shape
""")

_DOT = define("C = sum over k of cast(U, A[k]) * cast(U, B[k])")
_MATVEC = define("C[m] = sum over k of cast(U, A[m, k]) * cast(U, B[k])")
_MATMUL = define("C[m, n] = sum over k of cast(U, A[m, k]) * cast(U, B[k, n])")
_BATCH_MATMUL = define("""
    C[..., m, n] = sum over k of cast(U, A[..., m, k]) * cast(U, B[..., k, n])
""")
_QUANTIZED_MATMUL = define("""
    C[..., m, n] = sum over k of
        (cast(U, A[..., m, k]) - cast(U, a_zero)) * (cast(U, B[..., k, n]) - cast(U, b_zero))
""")


def _for_each_rank(template: str) -> dict[int, Definition]:
    """For one, two and three spatial axes, by the rank of the images."""
    definitions = {}
    for axes in ("w", "hw", "dhw"):
        outputs, cells, inputs = (
            ", ".join(pattern.replace("x", axis) for axis in axes)
            for pattern in ("ox", "kx", "ox*sx + kx*dx")
        )
        definitions[len(axes) + 2] = define(template.format(o=outputs, k=cells, i=inputs))
    return definitions


_CONV = _for_each_rank("""
    O[n, {o}, f] = sum over {k}, c of cast(U, I[n, {i}, c]) * cast(U, K[{k}, c, f])
""")
_DEPTHWISE_CONV = _for_each_rank("""
    O[n, {o}, c] = sum over {k} of cast(U, I[n, {i}, c]) * cast(U, K[{k}, c])
""")
_POOL = _for_each_rank("""
    O[n, {o}, c] = reducer over {k} of cast(U, I[n, {i}, c]) for {k} in window
""")

_Steps = int | Sequence[int]


def fill(shape: Any, value: Any, dtype: DTypeLike = np.float32) -> Any:
    """An array of this shape, or of this array's shape, with `value` everywhere."""
    return _FILL(shape, value, U=dtype)


def copy(x: Any, *, dtype: DTypeLike | None = None) -> Any:
    """The elements of `x`, cast."""
    return _COPY(x, U=dtype)


def random_fill(shape: Any, seed: Any, dtype: DTypeLike = np.float32) -> Any:
    """Floats that are uniform in [0, 1), each made of the seed and its flat position alone.

    They are the high bits of SplitMix64's outputs. The seed is an integer, or an array of one.
    """
    dtype = as_dtype(dtype)
    if not is_float(dtype):
        fail(f"random_fill gives floats, not {dtype}")
    if isinstance(seed, int):
        seed = np.uint64(seed % 2**64)  # As an int it would compile for each value.
    bits = limits(dtype).nmant + 1
    return _RANDOM_FILL(shape, seed=seed, bits=bits, U=dtype, Wide=computed_in(dtype))


def dot(a: Any, b: Any, *, dtype: DTypeLike | None = None, initial: Any = None) -> Any:
    """[k] by [k]."""
    return _DOT(a, b, U=dtype, initial=initial)


def matvec(a: Any, b: Any, *, dtype: DTypeLike | None = None, initial: Any = None) -> Any:
    """[m, k] by [k]."""
    return _MATVEC(a, b, U=dtype, initial=initial)


def matmul(a: Any, b: Any, *, dtype: DTypeLike | None = None, initial: Any = None) -> Any:
    """[m, k] by [k, n]."""
    return _MATMUL(a, b, U=dtype, initial=initial)


def batch_matmul(a: Any, b: Any, *, dtype: DTypeLike | None = None, initial: Any = None) -> Any:
    """[..., m, k] by [..., k, n], with equal sizes in front."""
    return _BATCH_MATMUL(a, b, U=dtype, initial=initial)


def quantized_matmul(
    a: Any, b: Any, a_zero: Any, b_zero: Any, *, dtype: DTypeLike = np.int32, initial: Any = None
) -> Any:
    """`batch_matmul` of the operands less their zero points, which are scalars."""
    return _QUANTIZED_MATMUL(a, b, a_zero, b_zero, U=dtype, initial=initial)


def conv(
    x: Any,
    kernel: Any,
    *,
    strides: _Steps = 1,
    dilations: _Steps = 1,
    dtype: DTypeLike | None = None,
    initial: Any = None,
) -> Any:
    """[batch, sizes..., channels] by [window..., channels, filters]. The kernel is not flipped."""
    return _slide(_CONV, x, kernel, strides, dilations, U=dtype, initial=initial)


def depthwise_conv(
    x: Any,
    kernel: Any,
    *,
    strides: _Steps = 1,
    dilations: _Steps = 1,
    dtype: DTypeLike | None = None,
    initial: Any = None,
) -> Any:
    """[batch, sizes..., channels] by [window..., channels]."""
    return _slide(_DEPTHWISE_CONV, x, kernel, strides, dilations, U=dtype, initial=initial)


def pool(
    x: Any,
    window: Any,
    reducer: str | Reducer = "max",
    *,
    strides: _Steps = 1,
    dilations: _Steps = 1,
    dtype: DTypeLike | None = None,
    initial: Any = None,
) -> Any:
    """Reduces each window of [batch, sizes..., channels].

    `window` is its shape, one size for all axes, or an array of that shape.
    """
    if isinstance(window, Integral):
        window = (window,) * (np.ndim(x) - 2)
    return _slide(_POOL, x, window, strides, dilations, reducer=reducer, U=dtype, initial=initial)


def _slide(
    definitions: dict[int, Definition],
    x: Any,
    window: Any,
    strides: _Steps,
    dilations: _Steps,
    **arguments: Any,
) -> Any:
    rank = np.ndim(x)
    if rank not in definitions:
        fail(f"an image has a batch, one to three axes and channels, but this has rank {rank}")
    axes = "dhw"[5 - rank :]
    for name, given in {"strides": strides, "dilations": dilations}.items():
        steps = given if isinstance(given, Sequence) else [given] * len(axes)
        if len(steps) != len(axes) or not all(
            isinstance(step, Integral) and step > 0 for step in steps
        ):
            fail(f"{name} must be a positive integer, or {len(axes)} of them, but are {given!r}")
        arguments |= {name[0] + axis: int(step) for axis, step in zip(axes, steps, strict=True)}
    return definitions[rank](x, window, **arguments)
