"""Sizes of 0, 1 and more than 2^31, and what the names of sizes mean."""

import itertools

import numpy as np
import pytest

import tilefold
from models import build
from placements import Along, assert_same, compile_body, declare, each_way, extremes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty means


def whole_numbers(*shape):
    """Small enough that sums and products of them are exact in any order."""
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(np.float32)


PROGRAMS = {
    "elementwise": ("t = Transpose<perm=[2, 0, 1]>(x) y = Neg(t)", lambda x: -x.transpose(2, 0, 1)),
    "last axis": ("y = ReduceSum(x, two)", lambda x: x.sum(axis=2, keepdims=True)),
    "first axis": ("y = ReduceSum<keepdims=0>(x, zero)", lambda x: x.sum(axis=0)),
    "all axes": ("y = ReduceSum<keepdims=0>(x)", np.sum),
    "consumer": ("s = ReduceSum(x, one) y = Sub(x, s)", lambda x: x - x.sum(axis=1, keepdims=True)),
    "two reductions": (
        "s = ReduceSum(x, two) y = ReduceMax(s, one)",
        lambda x: x.sum(axis=2, keepdims=True).max(axis=1, keepdims=True, initial=-np.inf),
    ),
    "product": (
        "t = Transpose<perm=[0, 2, 1]>(x) y = MatMul(x, t)",
        lambda x: x @ x.transpose(0, 2, 1),
    ),
    "concat": ("n = Neg(x) y = Concat<axis=1>(x, n)", lambda x: np.concatenate([x, -x], axis=1)),
    "pad": ("y = Pad(x, pads)", lambda x: np.pad(x, [(0, 0), (1, 0), (2, 3)])),
    "slice": ("y = Slice(x, one, far, two, two)", lambda x: x[:, :, 1::2]),
    "flatten": (
        "f = Flatten(x) y = ReduceSum<keepdims=0>(f, one)",
        lambda x: x.sum(axis=(1, 2)),
    ),
    "scan": ("axis = Squeeze(one) y = CumSum(x, axis)", lambda x: x.cumsum(axis=1)),
    "softmax": (
        "z = Sub(x, x) y = Softmax(z)",
        lambda x: np.ones_like(x) / np.float32(x.shape[2]),
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_any_size_may_be_0_or_1(name):
    body, reference = PROGRAMS[name]
    constants = {"zero": [0], "one": [1], "two": [2], "far": [2**62], "pads": [0, 1, 2, 0, 0, 3]}
    model = compile_body(body, "float[A, B, C] x", constants=constants)
    for shape in itertools.product([19, 0, 1, 2], repeat=3):
        x = whole_numbers(*shape)
        assert_same(model(x), reference(x), shape)
    for shape in [(0, 2, 3), (2, 0, 3), (2, 3, 0), (1, 1, 1)]:
        x = whole_numbers(*shape)
        fixed = compile_body(body, declare("x", x.dtype, shape), constants=constants)
        assert_same(fixed(x), reference(x), shape)


def test_a_size_of_1_broadcasts_whenever_it_comes():
    model = compile_body("s = Add(a, b) y = ReduceSum(s)", "float[A, B] a, float[C, D] b", "s, y")
    for m, n in [(5, 19), (0, 3), (3, 0)]:
        for first, second in itertools.product([(m, n), (1, n), (m, 1), (1, 1)], repeat=2):
            a, b = whole_numbers(*first), whole_numbers(*second)
            s, y = model(a, b)
            assert_same(s, a + b, (first, second))
            assert y.item() == (a + b).sum()


def test_rank_0():
    body = "s = Add(a, b) y = ReduceMax(s)"
    for y in each_way(body, a=np.array(2, np.float32), b=np.array(3, np.float32)):
        assert_same(y, 5)


@pytest.mark.parametrize("layout", ["rows", "columns", "middle", "vector", 0])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "uint64"])
def test_an_empty_axis_gives_the_identity(dtype, layout):
    low, high = extremes(np.dtype(dtype))
    expected = {"Sum": 0, "Prod": 1, "Max": low, "Min": high}
    if "float" in dtype:
        expected |= {"Mean": np.nan, "LogSumExp": -np.inf, "L2": 0}
    body = " ".join(f"y{op} = Reduce{op}(x, axes)" for op in expected)
    model = Along(layout, dtype, body, ", ".join(f"y{op}" for op in expected))
    for (op, value), result in zip(expected.items(), model(np.zeros((19, 0)))):
        assert_same(result, np.full((19, 1), value, dtype), op)


def test_an_arg_reduction_of_an_empty_axis_is_an_error():
    model = compile_body("[best] y = ArgMax<axis=1>(x)", "float[R, C] x")
    with pytest.raises(tilefold.Error, match='"best".*empty'):
        model(whole_numbers(3, 0))
    assert model(whole_numbers(0, 3)).shape == (0, 1)
    with pytest.raises(tilefold.Error, match='"best".*empty'):
        compile_body("[best] y = ArgMax<axis=1>(x)", "float[3, 0] x")(whole_numbers(3, 0))


def test_more_than_2_to_the_31_elements():
    # Pages of zeros that are only read take no memory.
    x = np.zeros(2**31 + 2**17, np.uint8)
    x[[2**31 + 70001, -1]] = 200, 7
    body = "y = ArgMax(x) top = ReduceMax(x) end = Gather(x, last)"
    results = compile_body(body, "uint8[N] x", "y, top, end", {"last": [-1]})(x)
    assert [result.item() for result in results] == [2**31 + 70001, 200, 7]

    matrix = x.reshape(-1, 2**16)
    rows = compile_body("y = ReduceMax(x, axes)", "uint8[R, C] x", constants={"axes": [1]})(matrix)
    assert (np.flatnonzero(rows).tolist(), rows[-1].item()) == ([len(matrix) - 1], 200)
    columns = compile_body("y = ArgMax<axis=0, keepdims=0>(x)", "uint8[R, C] x")(matrix)
    assert np.flatnonzero(columns).tolist() == [70001 % 2**16, 2**16 - 1]
    assert columns[-1] == len(matrix) - 1


def test_axes_with_one_name_may_turn_out_to_differ():
    body = "s = ReduceSum(a) t = ReduceSum(b) y = Concat<axis=0>(a, b)"
    model = compile_body(body, "float[N] a, float[N] b", "s, t, y")
    for m, n in [(4, 4), (3, 50), (50, 3), (1, 0), (4, 4)]:
        a, b = whole_numbers(m), whole_numbers(n)
        s, t, y = model(a, b)
        assert (s.item(), t.item()) == (a.sum(), b.sum())
        assert_same(y, np.concatenate([a, b]))


def test_axes_of_one_input_may_share_a_name_and_differ():
    model = compile_body("y = Transpose(x)", "float[N, N] x")
    for shape in [(3, 3), (2, 5)]:
        assert_same(model(whole_numbers(*shape)), whole_numbers(*shape).T)


def test_declared_shapes_of_results_are_not_trusted():
    model = build("""g (float[N] x) => (float[N] y, float[3, 3] z) <float[7] twice> {
        twice = Concat<axis=0>(x, x)  y = Neg(twice)  z = Abs(x)
    }""")
    x = whole_numbers(5)
    y, z = model(x)
    assert_same(y, -np.tile(x, 2))
    assert_same(z, abs(x))
