"""Chains that streaming must leave alone, or treat with care."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from placements import compile_body

LONG = 70_001
ROWS = "float[N, L] x"
LAST = {"last": [-1]}


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def is_streamed(model):
    return " in chunks " in model._lower("kernels")


@pytest.mark.parametrize("threads", [1, 3])
def test_top_k_of_rows_whose_columns_are_reduced(threads):
    body = """t = Tanh(x) y = Add(t, x) s = ReduceSum(y, columns) v, i = TopK(y, three)"""
    constants = {"columns": [1], "three": [3]}
    model = compile_body(body, "float[B, N, L] x", "s, i", constants, threads=threads)
    x = np.random.default_rng(0).permuted(np.tile(np.arange(40, dtype="f"), (2, 1100, 1)), axis=2)
    s, i = model(x)
    assert_allclose(s, (np.tanh(x) + x).sum(1, np.float64, keepdims=True), 1e-5)
    assert_array_equal(i, np.argsort(-x)[..., :3])


def test_the_expected_score_where_whole_chunks_are_masked_with_the_least_float():
    body = "p = Softmax(x) w = Mul(p, x) y = ReduceSum(w, last)"
    model = compile_body(body, ROWS, constants=LAST)
    assert is_streamed(model)
    x = noise(2, LONG)
    x[:, 100:] = np.finfo(np.float32).min
    e = np.exp(kept := x[:, :100].astype(np.float64))
    assert_allclose(model(x)[:, 0], (e * kept).sum(1) / e.sum(1), 1e-5)


def test_squares_about_the_least_element_beside_a_mean():
    body = """mean = ReduceMean(x, last) m = ReduceMin(x, last) d = Sub(x, m) q = Mul(d, d)
              y = ReduceSum(q, last)"""
    x = noise(2, LONG)
    x[0, 9000] = np.inf
    _, y = compile_body(body, ROWS, "mean, y", LAST)(x)
    assert_allclose(y[:, 0], [np.inf, np.square(x[1] - x[1].min(), dtype=np.float64).sum()], 1e-5)


def test_exponentials_about_the_least_element_beside_a_maximum():
    body = """top = ReduceMax(x, last) m = ReduceMin(x, last) d = Sub(x, m) e = Exp(d)
              y = ReduceSum(e, last)"""
    x = noise(2, LONG)
    x[0, 9000] = -np.inf
    _, y = compile_body(body, ROWS, "top, y", LAST)(x)
    assert_allclose(y[:, 0], [np.nan, np.exp(x[1] - x[1].min(), dtype=np.float64).sum()], 1e-5)


@pytest.mark.parametrize(
    ("sizes", "axes", "shape"), [("L, N", [0], (LONG, 20)), ("L, N, 2", [0, 2], (LONG, 5, 2))]
)
def test_the_mean_of_long_columns_is_accurate_though_they_end_as_rows(sizes, axes, shape):
    body = """m = ReduceMean(x, axes) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, axes)
              z = Div(d, v) y = Transpose(z)"""
    model = compile_body(body, f"float[{sizes}] x", "m, y", {"axes": axes})
    assert is_streamed(model)
    assert_allclose(model(np.full(shape, 0.1, np.float32))[0], 0.1, 2e-6)


def test_a_packed_operand_beside_one_that_is_loaded_transposed():
    body = "m = ReduceMean(x, one) d = Sub(x, m) e = Add(d, z) y = ReduceMean(e, last)"
    inputs = "float[B, L, D] a, float[D, N] w, float[1, L, N] z"
    model = compile_body("x = MatMul(a, w) " + body, inputs, constants=LAST | {"one": [1]})
    x = (a := noise(3, 300, 4)) @ (w := noise(4, 21))
    expected = (x - x.mean(1, keepdims=True) + (z := noise(1, 300, 21))).mean(2, keepdims=True)
    assert_allclose(model(a, w, z), expected, atol=1e-5)
