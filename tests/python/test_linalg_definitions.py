"""Defined ops and users' reducers as Linalg, run by MLIR."""

import numpy as np
import pytest

import tilefold
from reducers import DIGITS, LAST_MAX, MOMENTS
from test_linalg_results import assert_agrees, draw
from tilefold import define, ops

pytestmark = pytest.mark.mlir

HALVES = np.float16([[np.nan, -3, -2], [1.5, 70, -1]])


@pytest.mark.parametrize(
    ("function", "arrays", "generics"),
    [
        (define("C[m, n] = min over k of A[m, k] + B[k, n]"), [draw((3, 4)), draw((4, 5))], 1),
        (define("O[i] = sum over k of V[i + size(k) - 1 - k] * W[k]"), [draw(9), draw(3)], 1),
        (define("O[i] = max over k of cast(int32, X[i, k])"), [HALVES], 1),
        (define("O[i] = argmin over k of X[i, k] * k"), [draw((4, 6))], 1),
        (lambda x: ops.pool(x, (3, 2), strides=(2, 4), dtype="int32"), [draw((1, 7, 9, 2))], 1),
        (lambda x, w: ops.conv(x, w, dilations=2), [draw((1, 7, 8, 2)), draw((2, 3, 2, 4))], 1),
        (
            lambda a, b: ops.quantized_matmul(a, b, 3, -2),
            [draw((3, 4), "uint8"), draw((4, 2), "int8")],
            1,
        ),
        (lambda x: ops.random_fill(x, 7), [draw((3, 4))], 1),
        (lambda x: DIGITS(x, (0, 2)), [draw((3, 4, 5), "uint8")], 1),
        (lambda x: LAST_MAX(x, 1), [draw((3, 9), "int16") // 30], 1),
        (lambda x: LAST_MAX(x, ()), [draw(3)], 0),
        (lambda x: MOMENTS(x, 0), [draw((9, 3))], 2),
    ],
)
def test_mlir_computes_the_same(function, arrays, generics):
    model = tilefold.jit(function).model(*arrays)
    feeds = {info.name: array for info, array in zip(model.inputs, arrays)}
    assert model._lower("linalg", feeds).count("linalg.generic") == generics
    assert_agrees(model, feeds, tolerance=1e-5)
