"""What shares a kernel, what is never stored, and how much is compiled."""

import re

import numpy as np
import pytest

from models import build, count_stages

SOFTMAX = "m = ReduceMax(x, last) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, last) y = Div(e, s)"
LAYER_NORM = """m = ReduceMean(x, last) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, last)
                r = Sqrt(v) y = Div(d, r)"""


def stages(model):
    return [count_stages(kernel) for kernel in model.explain().kernels]


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def test_an_arg_reduction_takes_in_its_producers():
    model = build("""g (float[M,N] x, float[1] t) => (int64 y) <int64[1] flat = {-1}>
        { d = Sub(x, t) a = Abs(d) f = Reshape(a, flat) y = ArgMin<keepdims=0>(f) }""")
    assert stages(model) == [1]
    assert "scratch" not in model._lower("kernels")
    x, t = random(301, 77), np.float32([0.25])
    assert model(x, t) == np.abs(x - t).argmin()


@pytest.mark.parametrize("shape", [(1000,), (5, 37), (3, 2, 40000)])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (SOFTMAX, softmax),
        (LAYER_NORM, lambda x: (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)),
    ],
)
def test_a_spelled_out_normalisation_is_one_kernel(body, expected, shape):
    dims = ",".join("ABC"[: len(shape)])
    model = build(f"g (float[{dims}] x) => (float[{dims}] y) <int64[1] last = {{-1}}> {{ {body} }}")
    assert stages(model) == [3]
    assert model._lower("kernels").count("kernel over") == 1
    x = random(*shape)
    np.testing.assert_allclose(model(x), expected(x.astype(np.float64)), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("producer", "count", "expected"), [("Exp(f)", 1, np.exp), ("Softmax(f)", 3, softmax)]
)
def test_fusion_crosses_a_reshape_that_splits_an_axis(producer, count, expected):
    model = build(f"""g (float[A,B,C] x) => (float[A,B] y) <int64[1] last = {{2}}> {{
        f = Flatten<axis=2>(x) p = {producer} s = Shape(x) r = Reshape(p, s)
        y = ReduceMax<keepdims=0>(r, last) }}""")
    assert stages(model) == [count]
    x = random(5, 7, 33)
    np.testing.assert_allclose(model(x), expected(x).max(2), rtol=1e-5)


def test_sibling_reductions_share_a_sweep_even_if_one_feeds_the_others_epilogue():
    model = build("""g (float[M,N] x) => (float[M,1] y, int64[M,1] i) <int64[1] last = {1}> {
        e = Abs(x) lo = ReduceMin(e, last) hi = ReduceMax(e, last) y = Sub(hi, lo)
        i = ArgMax<axis=1>(e) }""")
    assert stages(model) == [1]
    x = random(9, 101)
    y, i = model(x)
    np.testing.assert_array_equal(y[:, 0], np.ptp(np.abs(x), axis=1))
    np.testing.assert_array_equal(i[:, 0], np.abs(x).argmax(1))


def test_views_fuse_into_a_reduction():
    model = build("""g (float[M,N] x, float[K,N] z) => (float[?] y)
        <int64[4] pads = {1,0,0,2}, int64[1] last = {1}> {
        c = Concat<axis=0>(x, z) t = Transpose(c) p = Pad(t, pads)
        y = ReduceMax<keepdims=0>(p, last)
        }""")
    assert stages(model) == [1]
    x, z = random(19, 21), random(4, 21) - 1
    np.testing.assert_array_equal(model(x, z), np.pad(np.vstack([x, z]).T, [(1, 0), (0, 2)]).max(1))


def test_a_product_has_its_epilogue_and_the_outer_placement():
    model = build("""g (float[M,K] x, float[K,N] w, float[N] b) => (float[M,N] y)
        { p = MatMul(x, w) q = Add(p, b) y = Relu(q) }""")
    (kernel,) = model.explain().kernels
    (stage,) = kernel.stages
    assert "outer" in stage


@pytest.mark.parametrize(("axis", "placement"), [(0, "across"), (1, "along")])
def test_lanes_follow_memory(axis, placement):
    model = build(f"g (float[M,N] x) => (int64[?,?] y) {{ y = ArgMax<axis={axis}>(x) }}")
    assert placement in model.explain().kernels[0].stages[0]


def test_equal_layers_are_compiled_once():
    def compilations(layers):
        body = " ".join(f"p{i} = MatMul(x{i}, w) x{i + 1} = Tanh(p{i})" for i in range(layers))
        model = build(f"""g (float[M,32] x0, float[32,32] w) => (float[M,32] y)
            {{ {body} y = Identity(x{layers}) }}""")
        model(random(7, 32), random(32, 32))
        return model.compilations

    assert compilations(8) == compilations(4)


def test_compiling_stops_however_many_shapes_arrive():
    model = build(f"g (float[M,N] x) => (float[M,N] y) <int64[1] last = {{-1}}> {{ {SOFTMAX} }}")
    for columns in (1, 3, 9, 100, 40000):
        model(random(2, columns))
    compiled = model.compilations
    for rows, columns in np.random.default_rng(1).integers(1, 300, (100, 2)):
        model(random(rows, columns))
    assert model.compilations == compiled


def test_code_does_not_grow_with_the_tensors():
    def lines(n):
        model = build(f"g (float[{n},{n}] x) => (float[{n},{n}] y) {{ y = Softmax(x) }}")
        return len(re.findall("\n", model._lower("llvm")))

    assert lines(8192) <= 1.1 * lines(512)
