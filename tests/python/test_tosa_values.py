"""TOSA's results at the edges: NaN, rounding, and sizes that only a call knows."""

import re

import numpy as np
import pytest

import tilefold
from programs import BUILD, execute
from tosa_functions import assert_same, build, const, function, run, shape

NAN, INF = np.nan, np.inf
RANDOM = np.random.default_rng(4)


def rows_with_nan(length, dtype):
    """Random rows in which NaN, infinities and ties are common, and rows of one value."""
    choices = [NAN, INF, -INF, 1, 2]
    mixed = RANDOM.choice(choices, (40, length), p=[0.9, 0.04, 0.04, 0.01, 0.01])
    plain = RANDOM.choice(choices[1:], (5, length))
    return np.vstack([mixed, plain, np.outer(choices, np.ones(length))]).astype(dtype)


@pytest.mark.parametrize("mode", ["PROPAGATE", "IGNORE"])
@pytest.mark.parametrize("side", ["min", "max"])
@pytest.mark.parametrize(("axis", "dtype", "index"), [(1, np.float32, 32), (0, np.float16, 64)])
def test_nan_modes_of_reductions(side, mode, axis, dtype, index):
    attributes = f"axis = {axis} : i32, nan_mode = {mode}"
    combine = getattr(np, f"f{side}" if mode == "IGNORE" else f"{side}imum")
    samples = [rows_with_nan(length, dtype) for length in (2, 37)]
    samples = [x if axis else x.T for x in samples]
    values = build(function(f"reduce_{side}", samples[:1], attributes))
    places = build(function(f"arg{side}", samples[:1], attributes, f"i{index}"))
    for x in samples:
        best = combine.reduce(x, axis, keepdims=True)
        assert_same(values(x), best)
        wins = (x == best) | (np.isnan(x) & np.isnan(best))
        assert_same(places(x), wins.argmax(axis).astype(f"int{index}"))


@pytest.mark.parametrize(
    ("mode", "least", "most"),
    [("", np.minimum, np.maximum), ("nan_mode = IGNORE", np.fmin, np.fmax)],
)
def test_nan_modes_of_elementwise_ops(mode, least, most):
    x = np.float32([[NAN, -INF, -3, 0.5, 7, INF]])
    assert_same(run("minimum", [x, x.T], mode), least(x, x.T))
    assert_same(run("maximum", [x, x.T], mode), most(x, x.T))
    for low, high in [("-1.0", "2.0"), ("0xFF800000", "0x7F800000")]:
        attributes = f"min_val = {low} : f32, max_val = {high} : f32{mode and ', '}{mode}"
        bounds = (-1, 2) if low == "-1.0" else (-INF, INF)
        assert_same(run("clamp", [x], attributes), least(most(x, bounds[0]), bounds[1]))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("IGNORE", [NAN, NAN, -INF, 3, 3]), ("PROPAGATE", [NAN, NAN, NAN, 3, 3])],
)
def test_padding_never_wins_a_pooling_window(mode, expected):
    x = np.float32([NAN, NAN, -INF, 3]).reshape(1, 1, 4, 1).repeat(19, 3)
    attributes = f"kernel = [1, 2], stride = [1, 1], pad = [0, 0, 1, 1], nan_mode = {mode}"
    assert_same(
        run("max_pool2d", [x], attributes), np.float32([[expected]])[..., None].repeat(19, 3)
    )


@pytest.mark.parametrize(
    ("x", "result", "expected"),
    [
        (np.float32([0.5, 1.5, -2.5, 300, -INF, NAN]), "i8", np.int8([0, 2, -2, 127, -128, 0])),
        (np.float32([2**31, -3e9, 2.5]), "i32", np.int32([2**31 - 1, -(2**31), 2])),
        (np.float16([-1, 254.5, 999]), "ui8", np.uint8([0, 254, 255])),
        (np.float32([9, -9, 2.5]), "i4", np.int8([7, -8, 2])),
        (np.int32([9, -9, 7]), "i4", np.int8([-7, 7, 7])),
        (np.int32([256, 0, -1]), "i1", np.array([True, False, True])),
        (np.int32([384, -129]), "i8", np.int8([-128, 127])),
        (np.uint8([200]), "i32", np.int32([200])),
    ],
)
def test_casts(x, result, expected):
    assert_same(run("cast", [x], "", result), expected)
    assert_same(run("cast", [const(x)], "", result), expected)


def test_a_cast_can_take_its_input_as_unsigned():
    assert_same(run("cast", [np.int8([-1])], "input_unsigned = true", "f32"), np.float32([255]))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_bit_counts_and_shifts(dtype):
    bits, limits = np.iinfo(dtype).bits, np.iinfo(dtype)
    numbers = [0, -1, -3, limits.min, limits.max, *(1 << k for k in range(bits - 1))]
    x, counts = np.array(numbers, dtype)[:, None], np.arange(bits, dtype=dtype)[None]
    exact, by = x.astype(object), counts.astype(object)
    zeros = [[0 if n < 0 else bits - n.bit_length()] for n in numbers]
    assert_same(run("clz", [x]), np.array(zeros, dtype))
    rounded = ((exact + (2**by >> 1)) >> by).astype(dtype)
    assert_same(run("arithmetic_right_shift", [x, counts], "round = true"), rounded)
    logical = ((exact % 2**bits) >> by).astype(f"uint{bits}").view(dtype)
    assert_same(run("logical_right_shift", [x, counts]), logical)


def test_every_entry_of_a_table_without_a_check():
    x, table = np.arange(-128, 128, dtype=np.int8), RANDOM.integers(-128, 128, 256, np.int8)
    model = build(function("table", [x, const(table)]))
    assert_same(model(x), table)
    assert len(model.explain().kernels) == 1

    x, table = np.arange(-32768, 32768, dtype=np.int16), RANDOM.integers(-9999, 9999, 513, np.int16)
    expected = 128 * np.interp(x, np.arange(-256, 257) * 128, table)
    assert_same(run("table", [x, table], "", "i32"), expected.astype(np.int32))


@pytest.mark.parametrize(("zero_point", "subtractions"), [(0, 0), (1, 1)])
def test_a_zero_point_of_0_leaves_nothing_in_the_graph(zero_point, subtractions, tmp_path):
    x, path = np.zeros((1, 2, 2), np.int8), tmp_path / "f.mlir"
    zero_points = const([zero_point], np.int8), const([0], np.int8)
    path.write_text(function("matmul", [x, x, *zero_points], "", "i32"))
    graph = execute(BUILD / "tilefold", "lower", path, "--to", "graph").stdout
    assert len(re.findall(r"\bsub\b", graph)) == subtractions


def test_zero_weights_are_never_invented_to_meet_an_infinity():
    x, weights = np.float32([INF, 1]).reshape(1, 1, 2, 1), np.ones((1, 1, 3, 1), np.float32)
    actual = run(
        "transpose_conv2d", [x, weights, np.float32([0])], "out_pad = [0, 0, 0, 0], stride = [1, 2]"
    )
    assert_same(actual.ravel(), np.float32([INF, INF, INF, 1, 1]))


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_gather_and_scatter(index):
    values, rows = RANDOM.random((2, 5, 3), np.float32), np.array([[4, 0], [1, 3]], index)
    batches = np.arange(2)[:, None]
    gather = build(function("gather", [values, rows]))
    scatter = build(function("scatter", [values, rows, values]))
    assert_same(gather(values, rows), values[batches, rows])
    updates, expected = -values[:, :2], values.copy()
    expected[batches, rows] = updates
    assert_same(scatter(values, rows, updates), expected)
    for rows[0, 1] in (-1, 5):
        message = rf"line 2:\d+ \(tosa.\w+\): index {rows[0, 1]} is out of range"
        with pytest.raises(tilefold.Error, match=message):
            gather(values, rows)
        with pytest.raises(tilefold.Error, match=message):
            scatter(values, rows, updates)


def test_fourier_transforms_of_any_size():
    kind = "tensor<?x?x?xf32>"
    model = build(f"""
      func.func @main(%x: {kind}, %y: {kind}) -> ({kind}, {kind}, {kind}, {kind}) {{
        %a, %b = tosa.fft2d %x, %y {{inverse = true}} : ({kind}, {kind}) -> ({kind}, {kind})
        %c, %d = tosa.rfft2d %x : ({kind}) -> ({kind}, {kind})
        return %a, %b, %c, %d : {kind}, {kind}, {kind}, {kind}
      }}""")
    x, y = RANDOM.random((2, 2, 6, 8), np.float32)
    a, b, c, d = model(x, y)
    np.testing.assert_allclose(a + 1j * b, np.fft.ifft2(x + 1j * y, norm="forward"), atol=2e-5)
    np.testing.assert_allclose(c + 1j * d, np.fft.rfft2(x), atol=2e-5)
    assert not d[:, ::3, ::4].any()


def test_results_of_rank_0():
    x = np.int32([3, 9, 9, 1])
    assert_same(run("argmax", [x], "axis = 0 : i32", "tensor<i32>"), np.int32(1))
    assert_same(run("abs", [np.array(-2, np.int32)], "", "tensor<i32>"), np.int32(2))


def test_a_declared_size_does_not_restrict_calls():
    x = np.ones((3, 5), np.int32)
    model = build(function("reduce_sum", [x], "axis = 1 : i32", "tensor<3x1xi32>"))
    for rows in (3, 0, 7):
        assert_same(model(np.ones((rows, 5), np.int32)), np.full((rows, 1), 5, np.int32))


def with_shape_op(line):
    """Gives the result of an op on %n and %m, the input's sizes, and %both."""
    return build(f"""
      func.func @main(%x: tensor<?x?xi8>) -> !tosa.shape<1> {{
        %n = tosa.dim %x {{axis = 0 : i32}} : (tensor<?x?xi8>) -> !tosa.shape<1>
        %m = tosa.dim %x {{axis = 1 : i32}} : (tensor<?x?xi8>) -> !tosa.shape<1>
        %both = tosa.concat_shape %n, %m : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
        %one = "tosa.const"() {{values = dense<1> : tensor<1xi32>}} : () -> tensor<1xi32>
        %y = {line} -> !tosa.shape<1>
        return %y : !tosa.shape<1>
      }}""")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *(
            (f"tosa.{op}_shape %n, %m : (!tosa.shape<1>, !tosa.shape<1>)", expected)
            for op, expected in {
                "add": [14, 12], "sub": [8, -4], "mul": [33, 32], "div_floor": [3, 0],
                "div_ceil": [4, 1], "mod": [2, 4], "min": [3, 4], "max": [11, 8],
            }.items()
        ),
        ("tosa.exp2_shape %m : (!tosa.shape<1>)", [8, 256]),
        ("tosa.log2_ceil_shape %n : (!tosa.shape<1>)", [4, 2]),
        ("tosa.log2_floor_shape %n : (!tosa.shape<1>)", [3, 2]),
        (
            "tosa.slice_shape %both, %one, %one : (!tosa.shape<2>, tensor<1xi32>, tensor<1xi32>)",
            [3, 8],
        ),
    ],
)  # fmt: skip
def test_shape_arithmetic(line, expected):
    model = with_shape_op(line)
    assert [model(np.zeros(sizes, np.int8)).item() for sizes in [(11, 3), (4, 8)]] == expected


def test_computed_shapes_stay_symbolic_and_assertions_hold():
    model = build("""
      func.func @main(%x: tensor<?x?xf32>, %z: tensor<?xf32>) -> tensor<?x?xf32> {
        %n = tosa.dim %x {axis = 0 : i32} : (tensor<?x?xf32>) -> !tosa.shape<1>
        %m = tosa.dim %x {axis = 1 : i32} : (tensor<?x?xf32>) -> !tosa.shape<1>
        %k = tosa.dim %z {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
        tosa.assert_equal_shape %n, %k {allow_broadcast = false}
            : (!tosa.shape<1>, !tosa.shape<1>) -> ()
        %s = tosa.concat_shape %m, %n : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
        %y = tosa.reshape %x, %s : (tensor<?x?xf32>, !tosa.shape<2>) -> tensor<?x?xf32>
        return %y : tensor<?x?xf32>
      }""")
    assert model.outputs[0].shape == model.inputs[0].shape[::-1]
    x = RANDOM.random((3, 5), np.float32)
    assert_same(model(x, x[:, 0]), x.reshape(5, 3))
    with pytest.raises(tilefold.Error, match="the shapes must be equal"):
        model(x, x[0])


def test_a_slice_is_checked_against_each_calls_size():
    x = np.arange(5, dtype=np.int32)
    model = build(function("slice", [x, shape(2), shape(3)]))
    assert_same(model(x), x[2:])
    with pytest.raises(
        tilefold.Error, match=r"\(tosa.slice\): a slice may not end after the input"
    ):
        model(x[:4])
