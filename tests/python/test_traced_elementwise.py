"""Elementwise functions and promotion on traced arrays, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tilefold
from placements import BFLOAT16, FLOATS, INTEGERS
from traced_cases import cases, check, expected, random, refused

UNARY = """abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor
imag isfinite isinf isnan log log1p log2 log10 logical_not negative positive real reciprocal round
sign signbit sin sinh sqrt square tan tanh trunc""".split()  # noqa: SIM905
BINARY = """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
copysign divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder
subtract""".split()  # noqa: SIM905
NUMPYS = [np.dtype(bool), *INTEGERS, *(dtype for dtype in FLOATS if dtype != BFLOAT16)]


def special(dtype):
    if dtype == np.bool_:
        return np.array([False, True])
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, 70, -1, -2, -7, info.min, info.min + 1, info.max, info.max - 1]
        return np.array([value for value in values if value >= info.min], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 5, 12, 1000, info.max, info.tiny, np.inf]
    sizes.append(info.smallest_subnormal)
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], float).astype(dtype)


def accepted(all_cases, arrays):
    """The cases that NumPy takes. The others must be refused."""
    kept = []
    for case in all_cases:
        try:
            expected(case, arrays)
            kept.append(case)
        except (TypeError, OverflowError):
            refused(case, "does not (take|fit)", arrays)
    return kept


@pytest.mark.parametrize("dtype", NUMPYS, ids=str)
def test_special_values(dtype):
    values = special(dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    is_float = dtype in FLOATS
    # An integer's reciprocal of 0 and negative powers are open, as is the sign of min(0, -0).
    unary = [f"xp.{name}(x)" for name in UNARY if is_float or name != "reciprocal"]
    binary = {name: f"xp.{name}(x, y)" for name in BINARY}
    binary |= {name: f"xp.{name}(x, y) + 0" for name in ("minimum", "maximum")}
    if not is_float:
        binary["pow"] = "xp.pow(x, y & 63)"
    if dtype == np.float32:  # its exp may give 0 for a subnormal
        binary["logaddexp"] = "xp.logaddexp(x, y) + 1"
    if dtype == np.float16:  # NumPy's own gives x for two zeros
        binary["nextafter"] = "xp.nextafter(x, y) + 0"
    others = ["np.fmod(x, y)", "np.rint(x)", "np.fabs(x)", "np.exp2(x)", "np.nan_to_num(x)"]
    arrays = {"x": x, "y": y}
    lines = accepted([*unary, *binary.values(), *others], arrays)
    check(lines, arrays, exact=True, compiled=dtype in (np.float32, np.int32))


def test_results_that_must_be_exact():
    for dtype, powers in ((np.float32, range(-149, 128)), (np.float64, range(-1074, 1024))):
        got = tilefold.jit(tilefold.log2)(np.ldexp(dtype(1), powers))
        assert got.tolist() == list(powers)
        got = tilefold.jit(tilefold.log10)(np.array([f"1e{k}" for k in range(-9, 11)], dtype))
        assert got.tolist() == list(range(-9, 11))
        got = tilefold.jit(tilefold.hypot)(dtype([3, 5, 20]), dtype([4, 12, 21]))
        assert got.tolist() == [5, 13, 29]
    for dtype in FLOATS:
        x, y = np.meshgrid(special(dtype), special(dtype))
        with np.errstate(all="ignore"):
            wanted = np.nextafter(x, y).astype(float)
        np.testing.assert_array_equal(tilefold.jit(tilefold.nextafter)(x, y).astype(float), wanted)


def test_promotion_of_all_pairs():
    rng = np.random.default_rng(0)
    arrays = {f"a_{dtype}": random(rng, 5, dtype) for dtype in NUMPYS}
    others = [*arrays, "True", "3", "-3", "300", "2.5", "np.float32(2)", "np.int8(2)", "[1] * 5"]
    forms = ["{1} - {0}", "{} / {}"]
    lines = [form.format(*pair) for form in forms for pair in itertools.product(arrays, others)]
    lines += [f"xp.where(a_bool, {a}, {b})" for a in arrays for b in ("a_uint8", "3", "2.5")]
    check(accepted(lines, arrays), arrays, compiled=False)


def test_bfloat16_promotes_as_float16_does():
    wanted = {
        "x * 2.5": BFLOAT16,
        "x + 1": BFLOAT16,
        "x / x.shape[0]": BFLOAT16,
        "tilefold.hypot(x, np.int8(3))": BFLOAT16,
        "x + np.int16(3)": np.float32,
        "x + np.float16(3)": np.float32,
        "x + np.float64(3)": np.float64,
        "x.sum()": BFLOAT16,
        "x.var()": BFLOAT16,
        "x @ x": BFLOAT16,
        "x > 1": bool,
    }
    x = np.array([1, 2, 4], BFLOAT16)
    results = tilefold.jit(lambda x: [eval(line, globals(), {"x": x}) for line in wanted])(x)
    for (line, dtype), got in zip(wanted.items(), results):
        assert got.dtype == dtype, line
        reference = eval(line, {"x": x.astype(float), "np": np, "tilefold": np})
        np.testing.assert_allclose(got.astype(float), reference, rtol=1e-2)


def test_integers_are_compared_exactly():
    arrays = {
        "i": np.int64([-1, 2**63 - 1, 2**53 + 1, 0]),
        "u": np.uint64([2**64 - 1, 2**63, 2**53, 0]),
        "b": np.uint8([0, 255, 44, 1]),
    }
    pairs = [("i", "u"), ("u", "i"), ("b", 300), ("b", -1), (2**70, "i"), ("u", "-u.shape[0]")]
    check([f"{a} {op} {b}" for a, b in pairs for op in ("<", "==", ">=")], arrays, compiled=False)


def test_operators_and_choices():
    rng = np.random.default_rng(1)
    lines = cases("""
        -x, +x, abs(x), ~i ;; 2 ** x, x ** 2, x ** -1, i ** 3 ;; 7 // i, 7 % i, divmod(x, 0.3)
        1 << (i & 7), i >> 1, 5 | i, 5 ^ i ;; np.arange(5) + x, np.float32(2) * x, np.ones(5) < x
        xp.clip(x, -0.5, 0.5), xp.clip(i, min=0), xp.clip(i, max=0.5), xp.clip(x, x[0], None)
        xp.clip(i.astype(np.uint8), -5, 300) ;; xp.where(x > 0, 1, 0.5), xp.where(i, x, 0)
        np.round(x, 1), np.round(i * 7, -1) ;; np.isclose(x, x + 1e-5), np.allclose(x, x)
        xp.astype(x * 9, xp.int8), x.astype(bool), x.astype(float), x.view(np.int32)
        np.fmin(x, np.nan), np.fmax(np.nan, x), np.deg2rad(x), np.degrees(x), np.float_power(i, 2)
    """)
    check(lines, {"x": random(rng, (3, 5)), "i": random(rng, (3, 5), "int32")}, compiled=False)


def test_sizes_are_weak_and_stay_symbolic():
    lines = cases("""
        x / n, x * n ** -0.5, x * (1 / n), x / (n - 1.5), x * n ** -1, x * n ** 2, i + n, i % n
        n + 1, 2 * n - m, n // 2, -n // 3, n % 3, n % -3, n // m, abs(m - n), divmod(n, 2)
        (x > 0) & (n > 3), xp.where(n >= m, x, 0), (n != m) + (n == 3), i < n
        x / np.sqrt(n), np.float32(2) * n, np.arange(3) * n, math.prod(x.shape), x.size
    """)
    lines = [f"n, m = x.shape; {line}" for line in lines]
    rng = np.random.default_rng(2)
    calls = [{"x": random(rng, s), "i": random(rng, s, "int8")} for s in ((3, 5), (8, 2))]
    function = check(lines, *calls, compiled=False)
    assert function.model(calls[0]) is function.model(calls[1])
    scaled = tilefold.jit(lambda x: x / tilefold.sqrt(x.shape[0]))(np.ones(4, np.float32))
    assert (scaled.dtype, scaled[0]) == (np.float32, 0.5)


def test_sizes_give_their_values_where_python_needs_them():
    lines = cases("""
        x / math.sqrt(n), x / len(x), int(n * 0.5), math.ceil(n / 2), round(n / 3), 2 ** n, n & 1
        x[: int(np.sqrt(n))], x[: n * np.int64(1) - 1], x[: min(n, 4)], x * np.prod(x.shape)
        np.arange(n), np.zeros(x.shape) + x, [1] * n, {3: 1, 8: 2}[n], sum(x[k] for k in range(n))
        1 if n / 2 > 3 else 2, 1 if x.shape == (3, 5) else 2, len(f"{n:{n}d}"), 1 if n else 2
    """)
    lines = [f"n, m = x.shape; {line}" for line in lines]
    rng = np.random.default_rng(3)
    check(lines, *({"x": random(rng, shape)} for shape in ((3, 5), (8, 2))), compiled=False)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("i + x.shape[0]", "the size must fit int8"),
        ("i ** -1", "negative power"),
        ("x + 1j", "not complex128"),
        ("x.astype('U3')", "not str"),
        ("x + x[:2]", "equal or 1"),
        ("x.shape[0] // (x.shape[0] - 200)", "divided by 0"),
        ("xp.where(x > 0)", "data-dependent"),
    ],
)
def test_mistakes(case, message):
    refused(case, message, {"x": np.ones(200, np.float32), "i": np.ones(200, np.int8)})
