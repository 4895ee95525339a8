"""The forms that TOSA's ops have had, which its reference model cannot read."""

import numpy as np
import pytest

from tosa_functions import assert_same, build, const, element, run, shape

RANDOM = np.random.default_rng(4)
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
IMAGE = RANDOM.integers(-128, 128, (2, 5, 6, 3), np.int8)
WEIGHTS = RANDOM.integers(-128, 128, (4, 2, 3, 3), np.int8)
BIAS = np.int32([7, -9, 1000, 0])
WINDOW = "pad = array<i64: 1, 0, 1, 1>, stride = array<i64: 1, 1>"


def zero(value, dtype=np.int8):
    return const([value], dtype)


def forms(op, x, expected, *spellings, result=None):
    return [
        pytest.param(op, [x, *operands], attributes, result, expected, id=f"{op}-{k}")
        for k, (operands, attributes) in enumerate(spellings)
    ]


def windows(image, sizes):
    padded = np.pad(image, [(0, 0), (1, 0), (1, 1), (0, 0)])
    return np.lib.stride_tricks.sliding_window_view(padded, sizes, (1, 2))


def centered(array, zero_point):
    return array.astype(np.int32) - zero_point


def averages():
    totals = windows(centered(IMAGE, 3), (3, 3)).sum((-1, -2))
    counts = windows(np.ones(IMAGE.shape, int), (3, 3)).sum((-1, -2))
    rounded = np.sign(totals) * ((2 * abs(totals) + counts) // (2 * counts))
    return (rounded - 5).clip(-128, 127).astype(np.int8)


CONVOLUTION = WINDOW + ", dilation = array<i64: 1, 1>"
POOLING = WINDOW + ", kernel = array<i64: 3, 3>"
FORMS = [
    *forms(
        "reshape", X, X.reshape(4, 6),
        ([shape(4, -1)], ""),
        ([], "new_shape = array<i64: -1, 6>"),
        ([], "new_shape = [4, 6]"),
    ),
    *forms("reshape", X[:1, :1, :1], X[0, 0, 0], ([shape()], ""), ([], "new_shape = array<i64>")),
    *forms(
        "slice", X, X[1:, :2, 1:],
        ([shape(1, 0, 1), shape(1, 2, -1)], ""),
        ([], "start = array<i64: 1, 0, 1>, size = array<i64: -1, 2, 3>"),
    ),
    *forms(
        "tile", X, np.tile(X, (2, 1, 3)),
        ([shape(2, 1, 3)], ""),
        ([], "multiples = array<i64: 2, 1, 3>"),
    ),
    *forms(
        "transpose", X, X.transpose(2, 0, 1),
        ([], "perms = array<i32: 2, 0, 1>"),
        ([const([2, 0, 1], np.int32, "value")], ""),
        ([np.int64([2, 0, 1])], ""),
    ),
    *forms(
        "pad", IMAGE[0, 0], np.pad(IMAGE[0, 0], [(1, 2), (0, 3)], constant_values=-7),
        ([shape(1, 2, 0, 3), zero(-7)], ""),
        ([shape(1, 2, 0, 3), np.int8([-7])], ""),
        ([const([[1, 2], [0, 3]], np.int32), const(-7, np.int8)], ""),
        ([const([[1, 2], [0, 3]], np.int64)], "quantization_info = #tosa.pad_quant<input_zp = -7>"),
    ),
    *forms("pad", X[0, 0], np.pad(X[0, 0], (1, 2)), ([const([[1, 2]], np.int32)], "")),
    *forms(
        "mul", np.int32([5, -5, 2**30]), np.int32([8, -7, 3 * 2**29]),
        ([const([6], np.int32), zero(2)], ""),
        ([const([6], np.int32), np.int8([2])], ""),
        ([const([6], np.int32)], "shift = 2 : i8"),
    ),
    *forms("mul", X, X * X, ([X, zero(0)], ""), ([X], "shift = 0 : i32"), ([X], "")),
    *forms(
        "clamp", X, X.clip(2.5, 6),
        ([], "min_val = 2.5 : f32, max_val = 6.0 : f32"),
        ([], "min_fp = 2.5 : f32, max_fp = 6.0 : f32, min_int = 0 : i64, max_int = 1 : i64"),
    ),
    *forms(
        "clamp", IMAGE, IMAGE.clip(-3),
        ([], "min_val = -3 : i8, max_val = 127 : i8"),
        ([], "min_fp = 0.0 : f32, max_fp = 0.0 : f32, min_int = -3, max_int = 2147483647"),
    ),
    *forms(
        "clamp", IMAGE.view(np.uint8), IMAGE.view(np.uint8).clip(9, 200),
        ([], "min_val = 9 : ui8, max_val = 200 : ui8"),
        ([], "min_val = 9 : i8, max_val = -56 : i8"),
    ),
    *forms(
        "negate", IMAGE, (4 - centered(IMAGE, 30)).clip(-128, 127).astype(np.int8),
        ([zero(30), zero(4)], ""),
        ([np.int8([30]), np.int8([4])], ""),
        ([], "input1_zp = 30 : i32, output_zp = 4 : i32"),
        ([], "quantization_info = #tosa.unary_quant<input_zp = 30, output_zp = 4>"),
        ([], "quantization_info = {input_zp = 30 : i32, output_zp = 4 : i32}"),
    ),
    *forms(
        "matmul", IMAGE[0], centered(IMAGE[0], -2) @ centered(IMAGE[1].mT, 9),
        ([IMAGE[1].mT, zero(-2), zero(9)], ""),
        ([IMAGE[1].mT], "quantization_info = #tosa.matmul_quant<a_zp = -2, b_zp = 9>"),
        result="i32",
    ),
    *forms(
        "fully_connected", IMAGE[0, 0],
        centered(IMAGE[0, 0], 1) @ centered(WEIGHTS[:, 0, 0], 2).T + BIAS,
        ([WEIGHTS[:, 0, 0], BIAS], "quantization_info = {input_zp = 1, weight_zp = 2}"),
        result="i32",
    ),
    *forms(
        "conv2d", IMAGE,
        np.einsum("nyxcij,oijc->nyxo", windows(centered(IMAGE, -128), (2, 3)), centered(WEIGHTS, 3))
        + BIAS,
        ([WEIGHTS, BIAS, zero(-128), zero(3)], CONVOLUTION + ", acc_type = i32"),
        ([WEIGHTS, BIAS], CONVOLUTION + ", input_zp = -128, weight_zp = 3, local_bound = true"),
        (
            [const(WEIGHTS), const(BIAS)],
            CONVOLUTION + ", quantization_info = #tosa.conv_quant<input_zp = -128, weight_zp = 3>",
        ),
        result="i32",
    ),
    *forms(
        "avg_pool2d", IMAGE, averages(),
        ([zero(3), zero(-5)], POOLING + ", acc_type = i32"),
        ([], POOLING + ", quantization_info = #tosa.unary_quant<input_zp = 3, output_zp = -5>"),
    ),
    *forms(
        "avg_pool2d_adaptive", IMAGE, averages(),
        ([zero(3), zero(-5), shape(3, 3), shape(1, 1), shape(1, 0, 1, 1)], "acc_type = i32"),
    ),
    *forms(
        "resize", IMAGE, IMAGE.repeat(2, 1).repeat(2, 2),
        ([shape(4, 2, 4, 2), shape(-1, -1), shape(1, 1)], "mode = NEAREST_NEIGHBOR"),
        ([], 'scale = [4, 2, 4, 2], offset = [-1, -1], border = [1, 1], mode = "NEAREST_NEIGHBOR"'),
    ),
    *forms("reduce_prod", X[:1] + 1, (X[:1] + 1).prod(1, keepdims=True), ([], "axis = 1 : i64")),
    *forms("int_div", BIAS, np.int32([3, -4, 500, 0]), ([const([2], np.int32)], "")),
    *forms("div", BIAS, np.int32([-3, 4, -500, 0]), ([const([-2], np.int32)], "")),
]  # fmt: skip


@pytest.mark.parametrize(("op", "operands", "attributes", "result", "expected"), FORMS)
def test_each_form_gives_the_same_result(op, operands, attributes, result, expected):
    assert_same(run(op, operands, attributes, result), expected)


def scaled(values, multipliers, shifts, double_round):
    """In Python's unbounded integers."""
    values, shifts = values.astype(object), np.array(shifts, object)
    nudge = np.where(values < 0, -(2**30), 2**30) * (shifts > 31) * double_round
    return (values * np.array(multipliers, object) + 2 ** (shifts - 1) + nudge) >> shifts


@pytest.mark.parametrize("double_round", [False, True])
def test_rescale_by_attributes_and_by_operands(double_round):
    x = RANDOM.integers(-700, 700, (200, 3), np.int32)
    multipliers, shifts = [2**30, 1518500250, 2**31 - 1], [31, 32, 34]
    expected = (scaled(x, multipliers, shifts, double_round) - 9).clip(-128, 127).astype(np.int8)
    flags = "scale32 = true, per_channel = true, "
    old = f"multiplier = {multipliers}, shift = {shifts}, input_zp = 0, output_zp = -9, "
    old += f"double_round = {str(double_round).lower()}"
    assert_same(run("rescale", [x], flags + old, "i8"), expected)
    new = "input_unsigned = false, output_unsigned = false, rounding_mode = "
    new += "DOUBLE_ROUND" if double_round else "SINGLE_ROUND"
    operands = [x, np.int32(multipliers), np.int8(shifts), zero(0, np.int32), np.int8([-9])]
    assert_same(run("rescale", operands, flags + new, "i8"), expected)


UNIT_SCALE = "scale32 = true, per_channel = false, double_round = false"
UNIT_SCALE += ", multiplier = [1073741824], shift = [30]"
BYTES = np.arange(256, dtype=np.uint8)
SIGNED = (BYTES ^ 128).view(np.int8)


@pytest.mark.parametrize(
    ("x", "attributes", "result", "expected"),
    [
        (BYTES, "input_zp = 128, output_zp = 0", "i8", SIGNED),
        (BYTES.view(np.int8), "input_zp = 128, output_zp = 0, input_unsigned = true", "i8", SIGNED),
        (SIGNED, "input_zp = 0, output_zp = 128", "ui8", BYTES),
        (SIGNED, "input_zp = 0, output_zp = 128", "!quant.uniform<u8:f32, 0.5:128>", BYTES),
        (SIGNED, "input_zp = 0, output_zp = 128, output_unsigned = true", "i8", BYTES.view("i1")),
        (
            np.uint16([0, 65535]),
            "input_zp = 32768, output_zp = 0",
            "i16",
            np.int16([-32768, 32767]),
        ),
    ],
)
def test_rescale_is_unsigned_by_its_flag_or_else_by_its_type(x, attributes, result, expected):
    assert_same(run("rescale", [x], f"{UNIT_SCALE}, {attributes}", result), expected)


@pytest.mark.parametrize(
    ("shift", "zero_points", "result"),
    [
        (30, (-3, -3), "i1"),
        (30, (-3, 0), "i1"),
        (30, (3, 0), "i1"),
        (10, (-128, 0), "i4"),
        (22, (5, 0), "i2"),
    ],
)
def test_rescale_by_a_whole_factor_saturates_where_it_must(shift, zero_points, result):
    attributes = UNIT_SCALE.replace("[30]", f"[{shift}]")
    attributes += ", input_zp = {}, output_zp = {}".format(*zero_points)
    exact = centered(SIGNED, zero_points[0]) * 2 ** (30 - shift) + zero_points[1]
    expected = exact.clip(np.iinfo(result).min, np.iinfo(result).max).astype(result)
    assert_same(run("rescale", [SIGNED], attributes, element(result)), expected)


def test_apply_scale():
    x = RANDOM.integers(-(2**31), 2**31, 50, np.int32)
    multipliers, shifts = (
        RANDOM.integers(0, 2**31, 50, np.int32),
        RANDOM.integers(31, 63, 50, np.int8),
    )
    expected = scaled(x, multipliers.tolist(), shifts.tolist(), True).astype(np.int32)
    assert_same(run("apply_scale", [x, multipliers, shifts], "double_round = true"), expected)


@pytest.mark.parametrize(
    ("pads", "height", "rows"),
    [
        ("-1, -1", -1, slice(1, 9)),
        ("-1, -1", 8, slice(1, 9)),
        ("1, 1", 8, slice(1, 9)),
        ("0, 0", 11, slice(0, 11)),
    ],
)
def test_transposed_convolution_with_a_stated_shape(pads, height, rows):
    full = np.zeros((2, 11, 13, 4), np.int32)
    for i, j in np.ndindex(2, 3):
        full[:, i : i + 9 : 2, j : j + 11 : 2] += centered(IMAGE, 0) @ WEIGHTS[:, i, j].T
    attributes = f"out_pad = [{pads}, 0, 0], stride = [2, 2], out_shape = [-1, {height}, 13, 4]"
    actual = run("transpose_conv2d", [IMAGE, WEIGHTS, BIAS], attributes, "i32", dynamic=False)
    assert_same(actual, full[:, rows] + BIAS)


def test_ops_of_other_dialects_and_quantised_types():
    stored = "tensor<2x!quant.uniform<u8:f32, 0.1:3>>"
    model = build(f"""
      func.func @main(%x: tensor<?xf32>) -> (tensor<2xf32>, tensor<2xi8>) {{
        %0 = "tosa.const"() {{value = dense<[-1, 2]> : tensor<2xi8>}} : () -> {stored}
        %1 = tosa.cast %0 {{torch.name = "ignored"}} : ({stored}) -> tensor<2xf32>
        %2 = arith.constant dense<0.5> : tensor<2xf32>
        %3 = tensor.cast %x : tensor<?xf32> to tensor<2xf32>
        %4 = tosa.add %1, %2 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        %5 = tosa.sub %4, %3 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
        %6 = "quant.scast"(%0) : ({stored}) -> tensor<2xi8>
        return %5, %6 : tensor<2xf32>, tensor<2xi8>
      }}""")
    difference, bits = model(np.float32([1, 2]))
    assert_same(difference, np.float32([254.5, 0.5]))
    assert_same(bits, np.int8([-1, 2]))
