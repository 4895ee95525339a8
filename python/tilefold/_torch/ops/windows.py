"""Convolution and pooling."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from tilefold._array import Array, floats
from tilefold._array.primitives import cast, iota, reshaped, select, widen, with_axes
from tilefold._array.promotion import is_float
from tilefold._array.size import Dim, product, require_at_most, size_of
from tilefold._torch.ops.reductions import reduced
from tilefold._torch.ops.table import Result, lowers, require, require_floats, require_numbers
from tilefold._tracing import emit, emit_one


def _for_each_axis(rank: int, numbers: Any) -> list[int]:
    """One number stands for all. Dynamo guards the value of one that is symbolic."""
    given = list(numbers) if isinstance(numbers, Sequence) else [numbers]
    require(len(given) in (1, rank), "its window has another rank")
    return list(map(int, given)) * (rank // len(given))


def _window(rank: int, strides: Any, padding: Any, dilations: Any = 1) -> dict[str, Any]:
    given = {"strides": strides, "padding": padding, "dilations": dilations}
    return {name: _for_each_axis(rank, numbers) for name, numbers in given.items()}


@lowers("convolution")
def _convolve(
    result: Result, x: Array, weight: Array, bias: Array | None, *window_as_sizes: object
) -> Array:
    stride, padding, dilation, transposed, output_padding, groups = result.fake_arguments[3:]
    require_floats(x, weight, bias)
    rank = weight.ndim - 2
    window = _window(rank, stride, padding, dilation)
    [window["groups"]] = _for_each_axis(1, groups)
    if transposed:
        limits = map(max, window["strides"], window["dilations"])
        extras = _for_each_axis(rank, output_padding)
        require(all(map(operator.lt, extras, limits)), "its output's padding is too large")
        require(min(extras + window["padding"]) >= 0, "its padding is negative")
        sums = emit_one("convolve_transposed", x, weight, *result.shape[2:], **window)
    else:
        sums = emit_one("convolve", x, weight, **window)
    if bias is None:
        return sums
    require(bias.ndim == 1, "the bias is no vector")
    return widen(sums) + reshaped(widen(bias), [size_of(sums, 1), *[1] * rank])


def _max_pool(
    rank: int,
    result: Result,
    x: Array,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    dilation: Sequence[int] | int = 1,
    ceil_mode: bool = False,
) -> list[Array]:
    require_numbers(x.dtype)
    sizes, window = (
        _for_each_axis(rank, kernel_size),
        _window(rank, stride or kernel_size, padding, dilation),
    )
    maxima, places = emit("max_pool", x, *sizes, ceil_mode=ceil_mode, **window)
    plane = x.shape[-rank:]
    places = places % product(plane)
    if is_float(x.dtype):  # where the last NaN wins
        nans = select(floats.isnan(x), reshaped(iota(product(plane)), plane), -1)
        last_nan, _ = emit("max_pool", nans, *sizes, ceil_mode=ceil_mode, **window)
        places = select(last_nan >= 0, last_nan, places)
    return [maxima, places]


def _average_pool(
    rank: int,
    result: Result,
    x: Array,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array:
    require_floats(x)
    require(
        rank == 2 or x.dtype.itemsize > 2 or result.fake.is_cuda, "PyTorch lacks it for half types"
    )
    require(divisor_override != 0, "its divisor is 0")
    sizes, window = _for_each_axis(rank, kernel_size), _window(rank, stride or kernel_size, padding)
    if divisor_override is not None:
        return (
            emit_one("sum_pool", widen(x), *sizes, ceil_mode=ceil_mode, **window) / divisor_override
        )
    return emit_one(
        "average_pool", x, *sizes, ceil_mode=ceil_mode, counts_padding=count_include_pad, **window
    )


@lowers("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def _adaptive_average_pool(result: Result, x: Array, output_size: Sequence[Dim]) -> Array:
    require_floats(x)
    x = widen(x)
    for axis, count in enumerate(output_size, x.ndim - len(output_size)):
        x = _averaged_in_bins(x, axis, count)
    return x


def _averaged_in_bins(x: Array, axis: int, count: Dim) -> Array:
    """Neighbouring bins share the element that their border falls in."""
    size = size_of(x, axis)
    require_at_most(1, size * count, "neither the input nor the result may be empty")
    if isinstance(count, int) and (count == 1 or (isinstance(size, int) and size % count == 0)):
        bins = reshaped(x, [*x.shape[:axis], count, size // count, *x.shape[axis + 1 :]])
        return emit_one("mean", bins, axes=[axis + 1])
    numbers = with_axes(iota(count), 1)
    starts, ends = numbers * size // count, ((numbers + 1) * size + count - 1) // count
    places = starts + iota(size // count + 2)
    cells = emit_one("look_up", x, select(places < ends, places, starts), axis=axis)
    later = range(2, x.ndim - axis + 1)
    shares = cells / cast(with_axes(ends - starts, *later), x.dtype)
    return reduced("sum", select(with_axes(places < ends, *later), shares, 0), [axis + 1], False)


for _rank in (2, 3):
    lowers(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    lowers(f"avg_pool{_rank}d")(functools.partial(_average_pool, _rank))
