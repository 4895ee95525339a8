"""Rounding, accuracy and the edges of each number type."""

import ctypes
import ctypes.util
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from placements import (
    FIXED_ROWS,
    FLOATS,
    HALVES,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    SIGNED,
    UNSIGNED,
    Along,
    assert_close,
    assert_same,
    compile_body,
    declare,
    each_way,
    exact,
    extremes,
    in_every_lane,
    marked,
    onnx_type,
    positions,
)

NAN, INF = np.nan, np.inf
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on NaN and overflow


def floats(values):
    return np.array(values, np.float32)


def wrapped(numbers, dtype):
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


# Sums


@pytest.mark.parametrize("layout", ["rows", "columns", 3])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_reductions_take_each_element_once_and_wrap(dtype, layout):
    model = Along(layout, dtype, "s = ReduceSum(x, axes) p = ReduceProd(x, axes)", "s, p")
    rng = np.random.default_rng(0)
    for length in model.lengths:
        rows = rng.integers(*extremes(dtype), (19, length), dtype) | 1
        total, product = model(rows)
        assert_same(total, rows.sum(axis=1, keepdims=True, dtype=dtype), length)
        assert_same(product, rows.prod(axis=1, keepdims=True, dtype=dtype), length)


@pytest.mark.parametrize("layout", LAYOUTS + FIXED_ROWS)
def test_a_sum_does_not_count_idle_lanes(layout):
    model = Along(layout, "float32", "e = Exp(x) y = ReduceSum(e, axes)")
    for length in model.lengths:
        rows = np.random.default_rng(length).choice([0, -INF], (19, length))
        assert_same(model(rows), (rows == 0).sum(axis=1, keepdims=True), length)


@pytest.mark.parametrize("length", [4096 + tail for tail in (0, 7, 8, 16, 32)])
def test_a_sum_of_a_broadcast_constant_takes_its_tail(length):
    body = "ones = Expand(one, shape) y = ReduceSum(ones, axes)"
    constants = {"one": floats(1), "shape": [9, length], "axes": [1]}
    assert_same(compile_body(body, "", "y", constants)(), [[length]] * 9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_halves_accumulate_in_float32(dtype, layout):
    model = Along(layout, dtype, "s = ReduceSum(x, axes) m = ReduceMean(x, axes)", "s, m")
    for length in model.lengths:
        total, mean = model(np.stack([np.ones(length), np.full(length, 1024)]))
        assert_same(total, floats([[length], [1024 * length]]).astype(dtype), length)
        assert_same(mean, [[1], [1024]], length)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_products_and_running_sums_of_halves_accumulate_in_float32(dtype):
    ones = np.ones((3, 8200), dtype)
    body = "y = MatMul(a, b) axis = Constant<value_int=1>() running = CumSum(a, axis)"
    for y, running in each_way(body, "y, running", a=ones, b=ones.T):
        assert_same(y, np.full((3, 3), 8200.0).astype(dtype))
        assert_same(running, np.cumsum(exact(ones), axis=1).astype(dtype))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [([2**25], [0]), ([2**25, 2], [0]), ([2, 2**25], [1]), ([2**12, 2, 2**13], [0, 2])],
)
def test_the_error_of_a_sum_does_not_grow_with_its_length(shape, axes):
    body = f"wide = Cast<to={onnx_type('float32')}>(x) z = Mul(wide, unit) y = ReduceSum(z, axes)"
    inputs = declare("x", "uint8", "?" * len(shape)) + ", float unit"
    model = compile_body(body, inputs, constants={"axes": axes})
    ones = np.ones(shape, np.uint8)
    assert set(model(ones, floats(1)).flat) == {33554432}
    np.testing.assert_allclose(model(ones, floats(0.1)), 2**25 * exact(floats(0.1)), rtol=1e-5)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_long_product_is_a_long_sum(columns):
    model = compile_body("y = MatMul(a, b)", "float[M, K] a, float[K, N] b")
    y = model(np.full((1, 2**22), 0.1, np.float32), np.ones((2**22, columns), np.float32))
    np.testing.assert_allclose(y, 2**22 * exact(floats(0.1)), rtol=1e-4)


# Normalising


SPELLED_OUT_NORM = """
    mean = ReduceMean(x, axes)  d = Sub(x, mean)  squares = Mul(d, d)
    variance = ReduceMean(squares, axes)  deviation = Sqrt(variance)  y = Div(d, deviation)
"""


@pytest.mark.parametrize("layout", LAYOUTS + [4])
def test_a_variance_survives_a_large_mean(layout):
    model = Along(layout, "float32", SPELLED_OUT_NORM)
    for length in [4] if layout == 4 else [4, 20, 132, 4100, 33000]:
        rows = np.tile([40000, 40001, 40002, 40003], (5, length // 4))
        expected = np.tile([-1.3416, -0.4472, 0.4472, 1.3416], (5, length // 4))
        # A long row's mean is only as exact as float32 is near 40000.
        np.testing.assert_allclose(model(rows), expected, atol=1e-4 if length <= 132 else 0.01)


@pytest.mark.parametrize(
    "node",
    [
        "LayerNormalization(x, one)",
        "InstanceNormalization(x, one, zero)",
        "GroupNormalization<num_groups=1>(x, one, zero)",
        "MeanVarianceNormalization<axes=[2]>(x)",
    ],
)
def test_the_normalisations_survive_a_large_mean(node):
    constants = "one = Constant<value_floats=[1.0]>() zero = Constant<value_floats=[0.0]>()"
    for y in each_way(f"{constants} y = {node}", x=floats([[[40000, 40001, 40002, 40003]]])):
        np.testing.assert_allclose(y, [[[-1.3416, -0.4472, 0.4472, 1.3416]]], atol=1e-4)


SOFTMAXES = {
    "op": "y = Softmax<axis=$axis>(x)",
    "log": "l = LogSoftmax<axis=$axis>(x) y = Exp(l)",
    "spelled out": """top = ReduceMax(x, axes)  d = Sub(x, top)  e = Exp(d)
                      total = ReduceSum(e, axes)  y = Div(e, total)""",
}


@pytest.mark.parametrize("layout", LAYOUTS + [3, 16])
@pytest.mark.parametrize("form", SOFTMAXES)
def test_softmax_with_masked_blocks(form, layout):
    model = Along(layout, "float32", SOFTMAXES[form])
    for length in model.lengths:
        masked = np.full(length, -INF)
        noise = exact(np.random.default_rng(length).standard_normal(length, np.float32))
        late = np.where(np.arange(length) < length * 3 // 4, -INF, noise)
        poisoned = marked(noise, NAN)[-1], marked(noise, INF)[0]
        rows = np.concatenate([marked(masked, -1e30), [masked, late, noise, *poisoned]])
        e = np.exp(rows - rows.max(axis=1, keepdims=True))
        assert_close(model(rows), e / e.sum(axis=1, keepdims=True), ulps=64, note=length)


def test_attention_with_masked_blocks():
    body = """kt = Transpose(k)  scores = MatMul(q, kt)  masked = Add(scores, mask)
              weights = Softmax(masked)  y = MatMul(weights, v)"""
    model = compile_body(body, "float[Q, 8] q, float[S, 8] k, float[S, 8] v, float[Q, S] mask")
    rng = np.random.default_rng(0)
    for length in (1, 19, 129, 1000, 16385):
        starts = np.append(positions(length), length)
        mask = floats(np.where(np.arange(length) < starts[:, None], -INF, 0))
        q = rng.standard_normal((len(mask), 8), np.float32)
        k, v = rng.standard_normal((2, length, 8), np.float32)
        e = np.exp(exact(q) @ k.T + mask)
        expected = e / e.sum(axis=1, keepdims=True) @ v
        assert_close(model(q, k, v, mask), expected, ulps=64, scale=1, note=length)


# What the compiler may not rearrange


@pytest.mark.parametrize("layout", LAYOUTS + [2])
def test_a_multiply_does_not_fuse_into_a_subtraction(layout):
    body = "z = Mul(x, scale) y = Softmax<axis=$axis>(z)"
    model = Along(layout, "float32", body, constants={"scale": floats(0.3)})
    for length in model.lengths:
        rows = marked(np.zeros(length), 1e11)
        assert_same(model(rows), rows > 0, length)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_elementwise_op_rounds_as_written(dtype):
    a, b = np.random.default_rng(0).standard_normal((2, 1003)).astype(dtype)
    k = np.array(1e4 / 3, dtype)
    body = """p = Mul(a, b)  unfused = Add(p, a)  s = Add(a, k)  ordered = Sub(s, k)
              quotient = Div(a, b)  scaled = Div(a, k)  m = Abs(a)  root = Sqrt(m)"""
    for results in each_way(body, "unfused, ordered, quotient, scaled, root", a=a, b=b, k=k):
        for result, expected in zip(results, [a * b + a, a + k - k, a / b, a / k, np.sqrt(abs(a))]):
            assert_same(result, expected)


def test_algebra_does_not_hide_nan_or_the_sign_of_zero():
    x = in_every_lane([NAN, INF, -0.0, 0.0, -2], "float32")
    body = "a = Mul(x, zero) b = Sub(x, x) c = Div(x, x) d = Add(x, zero) e = Neg(x)"
    for results in each_way(body, "a, b, c, d, e", x=x, zero=floats(0)):
        for result, expected in zip(results, [x * 0, x - x, x / x, x + 0, -x]):
            assert_same(result, expected)
            assert_same(np.signbit(result[expected == 0]), np.signbit(expected[expected == 0]))


# Floating-point state


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_subnormals_are_kept(dtype):
    tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    x = in_every_lane([tiny, -tiny, 3 * tiny], dtype)
    body = "twice = Add(x, x) total = ReduceSum(x) at = ArgMax(x) kept = Relu(x)"
    for twice, total, at, kept in each_way(body, "twice, total, at, kept", x=x):
        assert_same(twice, 2 * exact(x))
        assert_same(total, np.array([201 * tiny]).astype(dtype))
        assert_same(at, [2])
        assert_same(kept, np.maximum(exact(x), 0))


@pytest.mark.parametrize("threads", [1, 3])
def test_the_callers_rounding_mode_is_neither_used_nor_changed(threads):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    toward_zero = 0xC00 if libm.fesetround(0xC00) == 0 else 0xC00000  # x86-64, or AArch64
    libm.fesetround(0)
    x = np.random.default_rng(0).standard_normal(300_000, np.float32)
    constants = {"one": floats(1), "three": floats(3)}
    expected = x * (constants["one"] / constants["three"])
    assert libm.fesetround(toward_zero) == 0
    try:
        body = "third = Div(one, three) y = Mul(x, third)"
        y = compile_body(body, "float[N] x", constants=constants, threads=threads)(x)
        one, tiny = 1.0, 2.0**-60
        still_toward_zero = one - tiny < one
    finally:
        libm.fesetround(0)
    assert still_toward_zero
    assert_same(y, expected)


# Math functions


@pytest.mark.parametrize(
    ("op", "reference", "ulps"),
    [
        ("Exp", np.exp, 3),
        ("Log", np.log, 2),
        ("Tanh", np.tanh, 6),
        ("Erf", np.vectorize(math.erf), 6),
    ],
)
def test_math_functions_keep_their_stated_error(op, reference, ulps):
    every_binade = np.arange(0, 2**32, 50021).astype(np.uint32).view(np.float32)
    edges = floats([NAN, INF, -INF, 0, -0.0, 1, 88.72283, 88.72284, -87.33654])
    x = np.concatenate([every_binade, np.linspace(-10, 10, 50001, dtype=np.float32), edges])
    y, expected = compile_body(f"y = {op}(x)", "float[N] x")(x), reference(exact(x))
    rounded = expected.astype(np.float32)
    special = ~np.isfinite(rounded) | (expected == 0)
    assert_same(y[special], rounded[special])
    flushed = (op == "Exp") & (y == 0) & (expected < np.finfo(np.float32).tiny)
    error = abs(y - expected) / exact(np.spacing(abs(rounded)))
    assert error[~special & ~flushed].max() <= ulps


# Integers


def truncating(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_OPS = {
    "Add(a, b)": lambda a, b: a + b,
    "Sub(a, b)": lambda a, b: a - b,
    "Mul(a, b)": lambda a, b: a * b,
    "Div(a, b)": truncating,
    "Mod(a, b)": lambda a, b: a % b if b else 0,
    "Mod<fmod=1>(a, b)": lambda a, b: a - b * truncating(a, b) if b else 0,
    "Abs(a)": lambda a, _: abs(a),
}


def check_integer_ops(ops, dtype, a, b):
    body = " ".join(f"y{i} = {node}" for i, node in enumerate(ops))
    pairs = list(zip(*(array.tolist() for array in np.broadcast_arrays(a, b))))
    expected = [wrapped([op(*pair) for pair in pairs], dtype) for op in ops.values()]
    for results in each_way(body, ", ".join(f"y{i}" for i in range(len(ops))), a=a, b=b):
        for node, result, wanted in zip(ops, results, expected):
            assert_same(result, wanted, node)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_wrap_and_never_trap(dtype):
    values = wrapped([*extremes(dtype), 0, -1, 2, 7, -7], dtype).tolist()
    a = in_every_lane([a for a in values for _ in values], dtype)
    b = in_every_lane([b for _ in values for b in values], dtype)
    check_integer_ops(INTEGER_OPS, dtype, a, b)


@pytest.mark.parametrize("dtype", [SIGNED[0], SIGNED[3]], ids=str)
@pytest.mark.parametrize("divisor", [0, -1, 4])
def test_integer_division_by_a_scalar(dtype, divisor):
    a = in_every_lane([*extremes(dtype), 0, -7, 7], dtype)
    ops = {node: op for node, op in INTEGER_OPS.items() if node.startswith(("Div", "Mod"))}
    check_integer_ops(ops, dtype, a, np.array(divisor, dtype))


@pytest.mark.parametrize("dtype", UNSIGNED, ids=str)
def test_a_long_shift_leaves_nothing(dtype):
    width = 8 * dtype.itemsize
    counts = in_every_lane([0, 1, width - 1, width, 255], dtype)
    ops = {
        'BitShift<direction="LEFT">(a, b)': lambda a, b: a << b,
        'BitShift<direction="RIGHT">(a, b)': lambda a, b: a >> b,
    }
    check_integer_ops(ops, dtype, np.full_like(counts, extremes(dtype)[1]), counts)


def test_integer_powers_are_exact():
    a = in_every_lane([3, -3, 0, 2, 2**31 + 1], "int64")
    b = in_every_lane([39, 41, 0, 64, 2], "int64")
    for y in each_way("y = Pow(a, b)", a=a, b=b):
        assert_same(y, wrapped(map(pow, a.tolist(), b.tolist()), "int64"))


# Casts


def rounded_once(number, dtype):
    """An int or float as the nearest value of a float type, by exact arithmetic."""
    if number == 0 or not math.isfinite(number):
        return number
    info = ml_dtypes.finfo(dtype)
    exponent = abs(number).bit_length() if isinstance(number, int) else math.frexp(number)[1]
    ulp = Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    nearest = round(Fraction(number) / ulp) * ulp
    return float(nearest) if abs(nearest) <= float(info.max) else math.copysign(INF, number)


def cast(numbers, dtype):
    if dtype == np.bool_:
        return np.array([number != 0 for number in numbers])
    if dtype in FLOATS:
        return np.array([rounded_once(number, dtype) for number in numbers], np.float64)
    if isinstance(numbers[0], int):
        return wrapped(numbers, dtype)
    low, high = extremes(dtype)
    return np.array([0 if math.isnan(x) else int(min(max(x, low), high)) for x in numbers], dtype)


@pytest.mark.parametrize("source", NUMBERS, ids=str)
def test_casts_round_once_truncate_and_saturate(source):
    if source in FLOATS:
        sizes = [0, 0.5, 2.9, 127.9, 128, 256, 65519, 65520, 2**31, 2**32, 2**63, 2**64, INF, NAN]
        sizes += [3e-8, 1e-40, 1 + 2**-8, 1 + 2**-11, 1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40]
        values = np.array(sizes + [-size for size in sizes]).astype(source)
    else:  # the long ones are just above a midpoint of bfloat16 or float32
        sizes = [0, 1, 200, 256, 2049, 2**30 + 2**22 + 1, 2**60 + 2**52 + 1, 2**60 + 2**36 + 1]
        values = wrapped([*extremes(source), *sizes, *(-size for size in sizes)], source)
    targets = NUMBERS + [np.dtype(bool)]
    body = " ".join(f"to_{to} = Cast<to={onnx_type(to)}>(x)" for to in targets)
    order = in_every_lane(range(len(values)), int)
    for results in each_way(body, ", ".join(f"to_{to}" for to in targets), x=values[order]):
        for to, result in zip(targets, results):
            assert result.dtype == to
            assert_same(result, cast(exact(values).tolist(), to)[order], to)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_an_explicit_cast_rounds_inside_a_kernel(dtype):
    x = np.random.default_rng(0).standard_normal(1003, np.float32)
    body = f"""half = Cast<to={onnx_type(dtype)}>(x)  back = Cast<to={onnx_type("float32")}>(half)
               lost = Sub(x, back)  top = ReduceMax(back)"""
    for lost, top in each_way(body, "lost, top", x=x):
        assert_same(lost, x - x.astype(dtype).astype(np.float32))
        assert_same(top, [x.astype(dtype).max()])
