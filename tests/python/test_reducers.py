"""Reducers that users define, under each schedule, and `check`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from reducers import DIGITS, LAST_MAX, MOMENTS, digits
from tilefold import Reducer

# Short rows, tails, bands of columns, and rows and columns that are split into chunks.
SHAPES = [(1, 1), (3, 0), (37, 5), (5, 67), (300, 150), (2, 40_001)]


def words(*shape):
    return np.random.default_rng(shape).integers(0, 2**32, shape, np.uint32)


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
def test_elements_stay_in_order(axes):
    for shape in SHAPES:
        x = words(*shape)
        assert_array_equal(DIGITS(x, axes), digits(x, axes), strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.transpose(2, 1, 0),
        lambda x: x.transpose(1, 0, 2),
        lambda x: x.transpose(0, 2, 1).reshape(-1, 1, 1),
        lambda x: x[::-1, :, 1:],
        lambda x: x[:2, :1, :2],
    ],
)
def test_the_order_is_that_of_the_view(view):
    function = tilefold.jit(lambda x: DIGITS(view(x)))
    for x in (words(3, 4, 5), words(9, 50, 3), words(2, 3, 400)):
        assert function(x) == digits(view(x), (0, 1, 2))


def test_order_is_kept_beside_other_reductions_and_in_a_stream():
    def chain(reduce, x):
        first = reduce(x) + x.max(axis=1)
        return first, reduce(x * x), x - first[:, None]

    function = tilefold.jit(lambda x: chain(lambda y: DIGITS(y, 1), x))
    for x in (words(20, 70), words(2, 70_001)):
        for actual, expected in zip(function(x), chain(lambda y: digits(y, (1,)), x)):
            assert_array_equal(actual, expected)


def test_order_is_kept_in_a_product():
    op = tilefold.define("C[m, n] = f over k of A[m, k] * B[k, n]", f=DIGITS)
    for k in (3, 50, 4100):
        a, b = words(7, k), words(k, 40)
        assert_array_equal(op(a, b), digits(a[:, :, None] * b, (1,)))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int16", "uint8"])
def test_ties_and_indices(dtype):
    for shape in [shape for shape in SHAPES if all(shape)]:
        x = (words(*shape) % 7).astype(dtype)
        x[0] = -np.inf if "float" in dtype else np.iinfo(dtype).min
        value, at = LAST_MAX(x, axis=-1)
        assert_array_equal(value, x.max(axis=-1), strict=True)
        assert_array_equal(at, shape[1] - 1 - x[:, ::-1].argmax(axis=-1), strict=True)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_float_state_is_right_and_the_same_for_any_thread_count(axis):
    one, two = (tilefold.jit(lambda x: MOMENTS(x, axis), threads=count) for count in (1, 2))
    for shape in [(5, 67), (300, 150), (3, 100_001)]:
        x = np.random.default_rng(0).normal(100, 3, shape).astype(np.float32)
        x[0, 0] = np.nan
        assert_array_equal(one(x), two(x))
        assert_allclose(one(x), [x.mean(axis, float), x.var(axis, float)], rtol=1e-4, atol=1e-4)


def test_several_results_feed_later_work_or_nothing():
    def normalized(x):
        mean, variance = MOMENTS(x, axis=-1, keepdims=True)
        return (x - mean) / np.sqrt(variance)

    x = np.random.default_rng(0).standard_normal((9, 200), np.float32)
    function = tilefold.jit(normalized)
    assert_allclose(function(x), (x - x.mean(1)[:, None]) / x.std(1)[:, None], atol=1e-5)
    assert len(function.explain(x).kernels) == 1

    function = tilefold.jit(lambda y: MOMENTS(y, -1)[1] + MOMENTS(x, -1)[1] - MOMENTS(x, -1)[0])
    assert_allclose(function(2 * x), 5 * x.var(1) - x.mean(1), rtol=1e-5)


def test_tuples_of_elements_and_values_from_outside():
    def weighted(x, w, bias):
        return Reducer(
            state={"total": None, "weight": None},
            identity=(0, 0),
            lift=lambda pair, _: ((pair[0] + bias) * pair[1], pair[1]),
            combine=lambda a, b: (a.total + b.total, a.weight + b.weight),
            finish=lambda state: {"mean": state.total / state.weight - bias, "count": x.shape[1]},
        )((x, w), axis=1)

    x, w = np.float32(words(4, 30) % 9), np.float32(words(30) % 5)
    result = tilefold.jit(weighted)(x, w, 2.0)
    assert_allclose(result["mean"], np.average(x, 1, w), rtol=1e-6)
    assert_array_equal(result["count"], [30] * 4)


def test_no_axes_and_initial():
    x = np.float32([[1, 5, 2], [7, 0, 7]])
    assert_array_equal(LAST_MAX(x, ()), (x, 0 * x))
    earlier = np.float32([6, 6]), np.int64([10, 10])
    assert_array_equal(LAST_MAX(x, 1, initial=earlier), ([6, 7], [10, 2]))


def test_in_a_loop_over_views():
    peaks = tilefold.define("O[i] = f over j of X[i, j]", f=LAST_MAX)

    def blocked(x):
        def absorb(offset, best):
            value, at = best
            value, at = peaks(tilefold.view(x, offset, 32, axis=1), initial=(value, at - offset))
            return value, at + offset

        first = x[:, 0]
        return tilefold.loop(x.shape[1], absorb, (first, 0 * first.astype(np.int64)), step=32)

    x = np.float32(words(5, 107) % 50)
    assert_array_equal(tilefold.jit(blocked)(x), (x.max(1), 106 - x[:, ::-1].argmax(1)))


def test_assume_finite_reaches_combine_unless_it_spells_nan():
    greatest = Reducer(identity=-np.inf, combine=tilefold.maximum)
    first = Reducer(identity=np.nan, combine=np.fmin)
    x = np.float32(words(3, 50) % 1000)
    function = tilefold.jit(lambda x: (greatest(x, 1), first(x, 1)), assume_finite=True)
    assert_array_equal(function(x), (x.max(axis=1), x.min(axis=1)))
    tile = function.model(x)._lower("tile")
    assert "max_finite" in tile
    assert "min_finite" not in tile


def test_check_accepts_lawful_reducers():
    DIGITS.check(np.uint32)
    MOMENTS.check()
    LAST_MAX.check(np.int8)


def counterexample(reducer, *elements):
    with pytest.raises(tilefold.Error) as error:
        reducer.check(*elements)
    fault, *lines = str(error.value).splitlines()
    return fault, {name.strip(): value for name, value in (line.split(" = ") for line in lines)}


def test_check_shows_a_counterexample():
    fault, shown = counterexample(Reducer(identity=-100, combine=tilefold.maximum))
    assert fault == "reducer has the wrong identity:"
    assert float(shown["a"]) < float(shown["combine(identity, a)"]) == -100

    fault, shown = counterexample(
        Reducer(identity=0, combine=lambda a, b: abs(a - b)), np.int8([0, 1, 3])
    )
    a, b, c = (int(shown[name]) for name in "abc")
    assert fault == "reducer is not associative:"
    assert int(shown["combine(combine(a, b), c)"]) == abs(abs(a - b) - c) != abs(a - abs(b - c))

    def last(a, b):
        return tilefold.where(b == 0, a, b)

    Reducer(identity=0, combine=last).check()
    fault, shown = counterexample(Reducer(identity=0, combine=last, commutative=True))
    assert fault == "reducer is not commutative:"
    assert shown["combine(a, b)"] == shown["b"] != shown["a"]

    assert "identity" in counterexample(LAST_MAX, np.float32([1, np.nan]))[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"combine": 3}, "combine must be a function"),
        ({"name": "a b"}, "name must be an identifier"),
        ({"identity": "zero"}, "identity must be a number"),
        ({"identity": 0.5}, "the identity is 0.5, which int32 cannot hold"),
        ({"state": {"a b": None}}, "no attribute can have"),
        ({"state": {"a": None, "b": None}}, "what lift gives must be a tuple .* a, b"),
        ({"combine": lambda a, b: a / b}, "what combine gives is float64"),
        ({"combine": lambda a, b: None}, "must be one value"),
        ({"combine": lambda a, b: b}, "ignores one of the states"),
        ({"combine": lambda a, b: max(a, b)}, "cannot branch"),
        ({"lift": lambda x, _: tilefold.arange(5)[x]}, "only elementwise"),
        ({"finish": lambda state: ()}, "one or more values"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(tilefold.Error, match=message):
        Reducer(**{"identity": 0, "combine": tilefold.add} | changes)(np.int32([1, 2]))


def test_combine_cannot_use_a_traced_value():
    function = tilefold.jit(lambda x: Reducer(identity=0, combine=lambda a, b: a + b * x[0])(x))
    with pytest.raises(tilefold.Error, match="only its two states and constants"):
        function(np.int32([1, 2]))
