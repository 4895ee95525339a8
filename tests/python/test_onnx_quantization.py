"""Quantisation, and the ops on quantised tensors."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from onnx_ops import apply, compare, fixed, floats, integers, run_reference
from test_onnx_geometry import random_window

pytestmark = pytest.mark.mostly_slow


@pytest.mark.parametrize(
    ("left", "right", "rows", "columns"),
    [
        ((70,), (2, 70, 5), (), (5,)),
        ((70,), (2, 70, 5), (1,), (2, 1, 5)),
        ((2, 4, 70), (70,), (4,), (1,)),
        ((70,), (70,), (), ()),
        ((4, 0), (0, 5), (4,), (5,)),
    ],
    ids=str,
)
def test_vectors_and_empty_sums(left, right, rows, columns):
    a, za = integers(np.int8, *left), integers(np.int8, *rows)
    b, zb = integers(np.uint8, *right), integers(np.uint8, *columns)
    expected = (np.int32(a) - (za[:, None] if a.ndim > 1 else za)) @ (np.int32(b) - zb)
    assert_array_equal(apply("MatMulInteger", a, b, za, zb), expected, strict=True)


@pytest.mark.parametrize(
    ("left", "right", "rows", "columns"),
    [
        ((4, 7), (7,), (4,), (1,)),
        ((7,), (2, 7, 5), (1,), (2, 1, 5)),
        ((7,), (7,), (1,), (1,)),
    ],
    ids=str,
)
def test_scales_of_a_product_with_a_vector(left, right, rows, columns):
    a, b = integers(np.int8, *left) // 16, integers(np.int8, *right) // 16
    sa, sb = (np.float32(2.0 ** (integers(np.uint8, *shape) % 3)) for shape in (rows, columns))
    za, zb = np.zeros(rows, np.int8), np.zeros(columns, np.int8)
    y = apply("QLinearMatMul", a, sa, za, b, sb, zb, np.float32(32), np.int8(0))
    expected = (a * (sa[:, None] if a.ndim > 1 else sa)) @ (b * sb) / 32
    assert_array_equal(y, np.int8(expected.round()), strict=True)


@pytest.mark.parametrize("seed", range(6))
def test_integer_convolution(seed):
    rng = random.Random(seed)
    rank, group = seed % 3 + 1, [1, 2, 4][seed // 2]
    window = random_window(rng, rank, ceil_mode=False)
    weights = integers(np.int8, 8, 4 // group, *window["kernel_shape"])
    zero, weight_zero = np.uint8(rng.randrange(256)), integers(np.int8, *[8] * (seed % 2))
    centered = np.float32(weights) - weight_zero.reshape(-1, *[1] * (rank + 1))
    x = integers(np.uint8, 2, 4, *(rng.randint(7, 10) for _ in range(rank)))
    y = apply("ConvInteger", x, fixed(weights, np.int8), zero, weight_zero, group=group, **window)
    expected = apply("Conv", np.float32(x) - zero, centered, group=group, **window)
    assert_array_equal(y, np.int32(expected), strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_products(dtype):
    # Small weights, since ONNX Runtime's pairs of products can saturate on AVX2.
    w, scales = integers(np.int8, 6, 4, 3, 3) // 2, np.float32(2.0 ** -np.arange(6))
    zero, result = dtype(3), [np.float32(32), dtype(7)]
    weights = [fixed(w, np.int8), fixed(scales, np.float32), fixed([0] * 6, np.int8)]
    bias = fixed(np.arange(6) * 100, np.int32)
    compare(
        "QLinearConv",
        *(
            [integers(dtype, 2, 4, size, 5), np.float32(0.25), zero, *weights, *result, bias]
            for size in (1, 9)
        ),
        pads=[1, 1, 1, 1],
    )
    weights[0] = fixed(w.reshape(36, 6), np.int8)
    compare(
        "QLinearMatMul",
        *([integers(dtype, 2, n, 36), np.float32(0.25), zero, *weights, *result] for n in (1, 9)),
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((), {}), ((1,), {}), ((3,), {"axis": 0}), ((3, 4, 5), {"axis": -2, "block_size": 3})],
    ids=str,
)
def test_each_granularity(dtype, shape, layout):
    scale, zero = np.abs(floats(*shape)) / np.iinfo(dtype).max * 4, integers(dtype, *shape)
    compare("QuantizeLinear", [floats(3, 11, 5), scale, zero], **layout)
    compare("DequantizeLinear", [integers(dtype, 3, 11, 5), scale, zero], **layout)


def test_quantizing_rounds_to_even_before_the_zero_point_and_saturates():
    x = np.float32([0.5, 1.5, 2.5, -0.5, 1e20, -np.inf, np.nan])
    y = apply("QuantizeLinear", x, np.float32(1), np.int8(1))
    assert y.tolist() == [1, 3, 3, 1, 127, -128, 0]


def test_dynamic_quantization():
    x = floats(5, 300)
    calls = [x], [np.abs(x)], [-np.abs(x)], [x * 0], [x[:1, :1]]
    compare("DynamicQuantizeLinear", *calls, outputs=3, judge=run_reference, tolerance=0)
    y, scale, zero = apply("DynamicQuantizeLinear", x[:0], outputs=3)
    assert (y.shape, scale, zero) == ((0, 300), 1, 0)


@pytest.mark.parametrize(
    "packing", [{"bits": 3}, {"bits": 8}, {"radix": 3, "group_size": 39}], ids=str
)
def test_packed_codes_come_back(packing):
    codes = integers(np.uint8, 50, 3) % packing.get("radix", 8)
    options = {"opset": 29, "axis": 0, **packing}
    calls = [codes], [codes[:1]], [codes[:0]]
    words = compare("Pack", *calls, judge=run_reference, output_type=12, **options)(codes)
    assert_array_equal(apply("Unpack", words, fixed(50), **options), codes, strict=True)
