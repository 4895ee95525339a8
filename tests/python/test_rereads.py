"""Graphs that summarise their input and then read it again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from placements import compile_body

GATE = """m = ReduceMean<keepdims=0>(x, pixels) h = MatMul(m, w) s = Tanh(h)
          g = Unsqueeze(s, pixels) y = Mul(x, g)"""
GRADIENT = """z = MatMul(x, w) top = ReduceMax<keepdims=0>(z) e = Tanh(z) y = MatMul(e, x)"""


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_gate_made_of_means_is_one_kernel(threads):
    inputs = "float[B, C, L, P] x, float[C, C] w"
    model = compile_body(GATE, inputs, constants={"pixels": [2, 3]}, threads=threads)
    assert len(model.explain().kernels) == 1
    for shape in [(1, 1, 1, 1), (0, 3, 2, 2), (1, 40, 30, 31), (13, 17, 50, 9), (3, 1030, 2, 3)]:
        x, w = noise(*shape), noise(shape[1], shape[1]) / 30
        gate = np.tanh(x.mean((2, 3), np.float64) @ w)
        assert_allclose(model(x, w), x * gate[..., None, None], atol=1e-5)


def test_rows_and_then_columns_are_one_kernel_with_the_same_bits_on_any_threads():
    inputs = "float[N, D] x, float[D] w"
    one, three = (compile_body(GRADIENT, inputs, "y, top", threads=n) for n in (1, 3))
    assert len(one.explain().kernels) == 1
    assert " in chunks " in one._lower("kernels")
    for rows, columns in [(1, 1), (1024, 5), (1025, 37), (20_000, 3), (1537, 200), (1030, 8200)]:
        x, w = noise(rows, columns), noise(columns) / columns
        z = x.astype(np.float64) @ w
        y, top = one(x, w)
        assert_allclose(y, np.tanh(z) @ x, rtol=1e-4, atol=1e-4)
        assert_allclose(top, z.max(), rtol=1e-4)
        assert_array_equal(three(x, w)[0], y)


def test_a_residual_around_products_stays_apart():
    body = "n = Softmax(x) h = MatMul(n, w) r = Relu(h) o = MatMul(r, w) y = Add(o, x)"
    model = compile_body(body, "float[N, 64] x", constants={"w": noise(64, 64)})
    assert len(model.explain().kernels) > 1
