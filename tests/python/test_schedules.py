"""The ways of walking memory that a schedule picks by size, each on both sides of its edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from models import build

TYPES = {"bool": np.bool_, "uint8": np.uint8, "float16": np.float16, "float": np.float32}
TYPES |= {"int64": np.int64}


def integers(*shape, dtype=np.float32, below=100):
    return np.random.default_rng(shape).integers(0, below, shape).astype(dtype)


def first_stage(model):
    return model.explain().kernels[-1].stages[0]


@pytest.mark.parametrize("name", TYPES)
def test_a_transpose_of_any_type_moves_every_element(name):
    model = build(f"g ({name}[A,B] x) => ({name}[B,A] y) {{ y = Transpose(x) }}")
    for shape in [(1, 1), (3, 70), (70, 3), (4, 64), (15, 67), (16, 16), (131, 67), (67, 5)]:
        x = integers(*shape, dtype=TYPES[name], below=2 if name == "bool" else 100)
        assert_array_equal(model(x), x.T)


def test_short_rows_are_stored_transposed():
    model = build("""g (float[A,B] x) => (float[A,B] y, float[A,1] s) <int64[1] last = {1}> {
        y = Mul(x, x) s = ReduceSum(y, last) }""")
    assert "store transposed" in model._lower("tile")
    for rows in (1, 7, 8, 9, 1001):
        for length in (1, 3, 4, 5, 8, 15, 16, 62, 63, 64):
            x = integers(rows, length)
            y, s = model(x)
            assert_array_equal(y, x * x)
            assert_array_equal(s, (x * x).sum(1, keepdims=True))


def test_columns_in_bands_take_each_element_once_and_in_order():
    model = build("""g (float[B,M,N] x) => (float[B,N] s, int64[B,N] i) <int64[1] down = {1}> {
        s = ReduceSum<keepdims=0>(x, down) i = ArgMax<axis=1, keepdims=0>(x) }""")
    assert "in bands" in first_stage(model)
    for rows in (1, 7, 8, 9, 17, 256, 257):
        for columns in (16, 17, 39, 2047, 2048, 2049, 2057, 4100):
            x = integers(2, rows, columns, below=5)
            s, i = model(x)
            assert_array_equal(s, x.sum(1))
            assert_array_equal(i, x.argmax(1))


@pytest.mark.parametrize("name", ["int8", "uint8"])
@pytest.mark.parametrize("last", [0, 1])
def test_an_index_fits_its_key(name, last):
    model = build(f"""g ({name}[A,B] x) => (int64[A] lo, int64[A] hi) {{
        lo = ArgMin<axis=1, keepdims=0, select_last_index={last}>(x)
        hi = ArgMax<axis=1, keepdims=0, select_last_index={last}>(x) }}""")
    for length in (64, 127, 129, 255, 256, 257):
        x = integers(length, length, dtype=np.uint8, below=256).view(name)
        np.fill_diagonal(x, np.iinfo(name).max)
        x[0] = x[0, 0]
        for got, find in zip(model(x), (np.argmin, np.argmax), strict=True):
            assert_array_equal(got, length - 1 - find(x[:, ::-1], 1) if last else find(x, 1))


def test_an_operand_that_may_be_broadcast_along_the_lanes():
    model = build("g (float[A,B] x, float[A,C] z) => (float[A,?] y) { y = Sub(x, z) }")
    for length in (2, 8, 19, 100):
        for left, right in [(length, 1), (1, length), (length, length)]:
            x, z = integers(5, left), integers(5, right) * 3
            assert_array_equal(model(x, z), x - z)


def test_the_components_of_a_weighted_sum_share_one_sweep():
    model = build("""g (float[N,1,3] p, float[1,M,3] q) => (float[N,3] y)
        <int64[1] one = {1}, int64[1] two = {2}> {
        d = Sub(q, p) s = Mul(d, d) r = ReduceSum(s, two) n = Neg(r) w = Exp(n)
        f = Mul(d, w) y = ReduceSum<keepdims=0>(f, one) }""")
    (kernel,) = model.explain().kernels
    (stage,) = kernel.stages
    assert "sum, sum, sum over [M]" in stage
    for points, others in [(1, 1), (5, 0), (37, 1000)]:
        p, q = integers(points, 1, 3) / 100, integers(1, others, 3) / 100
        d = q.astype(np.float64) - p
        expected = (d * np.exp(-(d * d).sum(2, keepdims=True))).sum(1)
        assert_allclose(model(p, q), expected, rtol=1e-4, atol=1e-3)


def test_a_sum_over_several_axes_stays_accurate_where_the_last_is_short():
    model = build("""g (float[M,N,L] x) => (float[N] y) <int64[2] axes = {0, 2}> {
        y = ReduceMean<keepdims=0>(x, axes) }""")
    for shape in [(70_000, 3, 1), (16_000, 3, 1), (9000, 3, 16), (1000, 3, 70)]:
        assert_allclose(model(np.full(shape, 0.1, np.float32)), np.float32(0.1), rtol=5e-6)


def test_short_rows_go_several_at_a_time_and_each_keeps_its_bits():
    model = build("g (float[A,B] x) => (float[A,B] y) { y = Softmax(x) }")
    for length in (15, 16, 17, 24, 39, 63, 64):
        x = integers(11, length) / 10
        e = np.exp(x - x.max(1, keepdims=True), dtype=np.float64)
        y = model(x)
        assert_allclose(y, e / e.sum(1, keepdims=True), rtol=1e-5)
        for rows in (1, 2, 3, 4, 5):
            assert_array_equal(model(x[-rows:]), y[-rows:])


@pytest.mark.parametrize("name", ["float", "float16", "int64"])
def test_a_transposed_left_operand_is_packed(name):
    model = build(f"""g ({name}[K,M] a, {name}[K,N] b) => ({name}[M,N] y) {{
        t = Transpose(a) y = MatMul(t, b) }}""")
    for k, m, n in [(1, 2, 2), (3, 5, 17), (7, 13, 300), (256, 8, 33), (257, 6, 16), (515, 71, 20)]:
        a, b = integers(k, m, below=3), integers(k, n, below=2)
        assert_array_equal(model(a.astype(TYPES[name]), b.astype(TYPES[name])), a.T @ b)


@pytest.mark.parametrize("shape", [(1, 5_000_003), (100_000, 48), (1_000, 4_099), (90_000, 50)])
def test_stores_past_the_cache_reach_an_output_at_any_alignment(shape):
    model = build("g (float[A,B] x, float[A,1] z) => (float[A,B] y) { y = Add(x, z) }")
    assert "store past cache" in model._lower("tile")
    x, z = integers(*shape), integers(shape[0], 1)
    assert_array_equal(model(x, z), x + z)
    room = np.zeros(x.size + 16, np.float32)
    for start in (1, 4, 8):
        room[:] = -1
        y = room[start : start + x.size].reshape(shape)
        model(x, z, out=y)
        assert_array_equal(y, x + z)
        assert room[start - 1] == room[start + x.size] == -1


@pytest.mark.parametrize("divisor", [2, -0.25, 2.0**120, 2.0**127, 2.0**-126, 2.0**-149, 3])
def test_dividing_by_a_constant_is_exact(divisor):
    model = build(
        f"g (float[N] x) => (float[N] y) <float d = {{{divisor:.9e}}}> {{ y = Div(x, d) }}"
    )
    x = np.random.default_rng(0).integers(0, 2**32, 10_000, np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        assert_array_equal(model(x), x / np.float32(divisor))


@pytest.mark.parametrize("name", ["uint8", "float", "int64"])
def test_a_long_row_in_streams_takes_each_element_once(name):
    model = build(f"""g ({name}[A,B] x) => (double[A,1] s, {name}[A,1] top)
        <int64[1] last = {{1}}> {{
        d = Cast<to=11>(x) s = ReduceSum(d, last) top = ReduceMax(x, last) }}""")
    plain = build("g (float[B] x) => (float s) { s = ReduceSum<keepdims=0>(x) }")
    for length in (16_385, 16_384 + 31, 16_384 + 33, 3 * 8192, 50_001):
        x = integers(3, length, dtype=TYPES[name])
        x[[0, 1, 2], [0, length // 2, -1]] = 101
        s, top = model(x)
        assert_array_equal(s[:, 0], x.sum(1))
        assert_array_equal(top, 101)
        assert plain(x[0].astype(np.float32)) == x[0].sum()
