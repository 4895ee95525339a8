"""`tilefold.ops` against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import tilefold
from tilefold import ops

TYPE_PAIRS = [
    ("float32", "float32"),
    ("float16", "float16"),
    ("bfloat16", "float32"),
    ("int32", "int32"),
    ("uint8", "uint8"),
    ("float32", "int32"),
    ("int8", "int32"),
]


def draw(shape, dtype):
    """Floats are quarters, so that sums are exact and a cast to an integer shows."""
    random = np.random.default_rng(shape)
    if "int8" in dtype:
        return random.integers(0, 256, shape).astype(dtype)
    return (random.integers(-12, 13, shape) / (4 if "float" in dtype else 1)).astype(dtype)


def wide(x, dtype):
    return x.astype(dtype).astype("float64" if "float" in dtype else "int64")


def same(actual, expected, dtype):
    assert_array_equal(actual, np.asarray(expected).astype(dtype), strict=True)


def windows(x, window, strides, dilations):
    """[batch, counts..., channels, window...]"""
    spans = [(size - 1) * step + 1 for size, step in zip(window, dilations)]
    view = sliding_window_view(x, spans, axis=tuple(range(1, x.ndim - 1)))
    return view[:, *(slice(None, None, step) for step in (*strides, 1, *dilations))]


@pytest.mark.parametrize(("source", "target"), TYPE_PAIRS)
def test_one_definition_serves_all_types(source, target):
    a, b, x = draw((13, 37), source), draw((37, 70), source), draw((2, 9, 21, 19), source)
    same(ops.matmul(a, b, dtype=target), wide(a, target) @ wide(b, target), target)
    cells = windows(wide(x, target), (3, 2), (2, 4), (1, 2))
    for reducer in ("max", "sum"):
        pooled = ops.pool(x, (3, 2), reducer, strides=(2, 4), dilations=(1, 2), dtype=target)
        same(pooled, getattr(cells, reducer)(axis=(-2, -1)), target)


def test_products():
    a, b = draw((2, 3, 5, 37), "float32"), draw((2, 3, 37, 18), "float32")
    row, matrix = a[0, 0, 0], a[0, 0]
    same(ops.dot(row, row), row @ row, "float32")
    same(ops.matvec(matrix, row, initial=row[:5]), matrix @ row + row[:5], "float32")
    same(ops.batch_matmul(a, b), a @ b, "float32")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_defined_product_compiles_to_the_same_loops_as_the_built_in_one(dtype):
    a, b = draw((13, 37), dtype), draw((37, 70), dtype)
    defined, built_in = (
        [kernel.stages for kernel in tilefold.jit(function).explain(a, b).kernels]
        for function in (lambda a, b: ops.matmul(a, b), lambda a, b: a @ b)
    )
    assert defined == built_in


def test_quantized_matmul():
    a, b = draw((7, 45), "uint8"), draw((45, 33), "int8")
    expected = (a.astype(int) - 130) @ (b.astype(int) + 3)
    same(ops.quantized_matmul(a, b, 130, np.int8(-3)), expected, "int32")


@pytest.mark.parametrize(
    ("sizes", "window", "strides", "dilations"),
    [
        ((23,), (4,), (3,), (2,)),
        ((9, 14), (3, 2), (2, 1), (1, 3)),
        ((4, 6, 7), (2, 3, 1), (1, 2, 3), (2, 1, 1)),
    ],
)
def test_convolutions(sizes, window, strides, dilations):
    x, kernel = draw((2, *sizes, 5), "float32"), draw((*window, 5, 18), "float32")
    cells = windows(x, window, strides, dilations)
    steps = {"strides": strides, "dilations": dilations}
    expected = np.tensordot(cells, np.moveaxis(kernel, -2, 0), len(window) + 1)
    same(ops.conv(x, kernel, **steps), expected, "float32")
    expected = (cells * np.moveaxis(kernel[..., 0], -1, 0)).sum(axis=tuple(range(-len(window), 0)))
    same(ops.depthwise_conv(x, kernel[..., 0], **steps), expected, "float32")


def test_padding_and_what_follows_fuse_with_a_pool():
    def padded(x):
        return np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=np.inf)

    function = tilefold.jit(lambda x: -ops.pool(padded(x), 3, "min", strides=2))
    x = draw((2, 8, 9, 20), "float32")
    x[0, 3, 3, 3] = np.nan
    same(function(x), -windows(padded(x), (3, 3), (2, 2), (1, 1)).min(axis=(-2, -1)), "float32")
    assert [len(kernel.stages) for kernel in function.explain(x).kernels] == [1]


def test_a_window_and_its_strides_may_be_sizes():
    halves = tilefold.jit(lambda x: ops.pool(x, x.shape[1] // 2, strides=x.shape[1] // 2))
    for size in (4, 10):
        x = draw((2, size, 3), "float32")
        same(halves(x), x.reshape(2, 2, -1, 3).max(axis=2), "float32")


def test_fill_and_copy():
    x = draw((3, 0, 2), "float32")
    same(ops.fill((2, 3), 7, "int16"), np.full((2, 3), 7), "int16")
    same(ops.fill(x, 0.5), x, "float32")
    same(ops.fill((), 0.5, "float16"), 0.5, "float16")
    same(ops.copy(np.float32([[-1.75], [2.5]]), dtype="int8"), [[-1], [2]], "int8")


def split_mix(seed):
    """The generator in its usual, sequential form."""
    while True:
        z = seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_random_fill(dtype):
    bits = ml_dtypes.finfo(dtype).nmant + 1
    for seed in (0, -5):
        expected = [(z >> 64 - bits) / 2**bits for z, _ in zip(split_mix(seed), range(3 * 41))]
        same(ops.random_fill((3, 41), seed, dtype), np.reshape(expected, (3, 41)), dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ops.pool(x[0, 0], 2), "has rank 2"),
        (lambda x: ops.pool(x, (2, 2), strides=0), "strides must be a positive integer, or 2"),
        (lambda x: ops.pool(x, (2, 2), dilations=[1]), "dilations must be"),
        (lambda x: ops.conv(x, x), "axis 3 of I and axis 2 of K"),
        (lambda x: ops.random_fill(3, 0, "int32"), "gives floats"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(tilefold.Error, match=message):
        call(draw((1, 4, 4, 3), "float32"))
