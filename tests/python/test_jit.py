"""`jit`: what is traced, what is cached, and what mistakes say."""

import collections
import dataclasses
import functools
import inspect
import math
import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold


def numbers(*shape, dtype=np.float32):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


def counted(function, **options):
    """The jitted function, and a list that grows with each trace."""
    traces = []

    def traced(*args, **kwargs):
        traces.append(None)
        return function(*args, **kwargs)

    return tilefold.jit(traced, **options), traces


def this_line():
    return f"test_jit.py:{inspect.currentframe().f_back.f_lineno}"


def test_one_trace_for_each_rank_and_type():
    f, traces = counted(lambda x: (x * 2).sum(axis=-1))
    for shape in [(3, 5), (1, 1), (0, 4), (40, 100), (2, 0)]:
        assert_array_equal(f(numbers(*shape)), (numbers(*shape) * 2).sum(-1), strict=True)
    assert len(traces) == 1
    assert f(numbers(4)) == 12
    assert f(numbers(4, dtype=np.int16)).dtype == np.int64
    assert len(traces) == 3


def test_ints_and_strings_are_keys_and_floats_are_traced():
    f, traces = counted(lambda x, axis, how, scale: getattr(x * scale, how)(axis=axis))
    x = numbers(3, 4)
    for scale in [0.5, 2.0, -1.0]:
        assert_array_equal(f(x, 0, "sum", scale), (x * scale).sum(0), strict=True)
    assert len(traces) == 1
    assert_array_equal(f(x, 1, "sum", 1.0), x.sum(1))
    assert_array_equal(f(x, 1, "max", 1.0), x.max(1))
    assert_array_equal(f(x, scale=1.0, how="max", axis=0), x.max(0))
    assert len(traces) == 4


def test_keys_that_python_takes_as_equal_stay_apart():
    f = tilefold.jit(lambda x, y: x + y)
    x = np.array([True, False])
    for y in [True, 1, 1.0, np.int8(1), np.float32(1), (1,), [True]]:
        assert_array_equal(f(x, y), x + y, strict=True)


def test_nested_arguments_and_results():
    pair = collections.namedtuple("pair", "low high")

    @tilefold.jit
    def f(x, layers):
        for layer in layers:
            x = x @ layer["w"] + layer["b"]
        return {"range": pair(x.min(), x.max()), "all": [x, x, None, "text", 3], "n": x.shape[0]}

    layers = [{"w": numbers(2, 2), "b": np.float32(1)}, {"b": 2.0, "w": numbers(2, 3)}]
    y = (numbers(5, 2) @ numbers(2, 2) + 1) @ numbers(2, 3) + 2
    result = f(numbers(5, 2), layers)
    assert result["range"].low == y.min() and result["range"].high == y.max()
    assert result["all"][2:] == [None, "text", 3] and type(result["n"]) is int and result["n"] == 5
    assert_array_equal(result["all"][:2], [y, y])
    assert not np.shares_memory(*result["all"][:2])
    assert f.model(numbers(5, 2), layers).inputs[1].name == "layers[0]['w']"


def test_results_that_are_not_computed():
    x = numbers(3)
    assert tilefold.jit(lambda x: None)(x) is None
    assert tilefold.jit(lambda: ())() == ()
    same, captured = tilefold.jit(lambda y: (y, x))(x)
    assert_array_equal([same, captured], [x, x])
    assert not np.shares_memory(same, x)


def test_captured_arrays_are_copied_at_tracing():
    weights = numbers(5000)
    f = tilefold.jit(lambda x: x * weights)
    expected = f(np.float32(2))
    weights[:] = 0
    assert_array_equal(f(np.float32(2)), expected)
    assert expected[-1] == 9998


class Foreign:
    """Another library's array, as PyTorch's and JAX's are seen."""

    def __init__(self, array):
        self.array, self.shape, self.ndim = array, array.shape, array.ndim
        self.dtype = f"foreign.{array.dtype}"

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_array_is_taken():
    f = tilefold.jit(lambda x: x.sum(axis=0))
    x = numbers(4, 6)
    for given in [Foreign(x), x.astype(">f4"), np.asfortranarray(x), Foreign(x.astype(np.int32))]:
        assert_array_equal(f(given), x.sum(0))


def test_jitted_functions_nest_and_bind_as_methods():
    square = tilefold.jit(lambda x: x * x)

    class Scaler:
        def __init__(self, scale):
            self.scale = scale

        @tilefold.jit
        def energy(self, x):
            """Its text."""
            return square(x).sum() * self.scale

    assert [Scaler(scale).energy(numbers(3)) for scale in (1, 2)] == [5, 10]
    assert Scaler.energy.__doc__ == "Its text."
    assert len(Scaler.energy.explain(Scaler(1), numbers(3)).kernels) == 1


def test_an_inlined_function_gets_a_captured_array_as_a_traced_one():
    table = numbers(4)

    @tilefold.jit
    def look_up(table, places):
        table += 1
        return table[places]

    f = tilefold.jit(lambda places: look_up(table, places))
    assert_array_equal(f(np.array([3, 0])), [4, 1])
    assert_array_equal(table, numbers(4))


def test_comparisons_of_sizes_act_as_numpys_bools():
    def logic(n, m):
        a, b = n > 1, m == 2
        return a, a & b, a | b, a ^ b, ~a, True & b, ~a | False

    f, traces = counted(lambda x: logic(*x.shape))
    for shape in [(1, 1), (1, 2), (3, 1), (3, 2)]:
        assert_array_equal(f(numbers(*shape)), logic(*np.array(shape)), strict=True)
    assert len(traces) == 1

    def count_inner(k, total):
        return total + tilefold.where((k > 0) & ~(k >= 3), 1, 0)

    assert tilefold.jit(lambda x: tilefold.loop(x.nbytes, count_inner, 0))(numbers(2)) == 2


def test_a_shape_shows_its_sizes_without_a_guard():
    shown = []
    f = tilefold.jit(lambda x: shown.append(f"{x} {x.shape}") or x)
    f(numbers(2))
    f(numbers(3))
    assert shown == ["<traced float32[?]> (<traced size 2>,)"]


def test_a_size_that_python_looks_at_is_guarded():
    f, traces = counted(lambda x: x / math.sqrt(x.shape[1]) if x.shape[0] > 2 else -x)
    for shape, count in [((3, 4), 1), ((9, 4), 1), ((3, 9), 2), ((1, 4), 3), ((2, 7), 3)]:
        x = numbers(*shape)
        assert_allclose(f(x), x / math.sqrt(shape[1]) if shape[0] > 2 else -x, 1e-6)
        assert len(traces) == count


def test_a_size_that_python_has_seen_is_fixed_in_the_code():
    def by_value(x):
        return x.sum(axis=1) / int(x.shape[1])

    def by_assertion(x):
        assert x.shape[1] == 3
        return x.sum(axis=1) / 3

    for function in by_value, by_assertion:
        f = tilefold.jit(function)
        assert_allclose(f(numbers(5, 3)), numbers(5, 3).mean(1))
        assert "reduced" not in f.model(numbers(5, 3))._lower("kernels")
    with pytest.raises(AssertionError):
        f(numbers(5, 4))


def test_a_model_refuses_sizes_that_take_another_branch():
    f = tilefold.jit(lambda x: x * 2 if x.shape[0] > 2 else x)
    assert_array_equal(f.model(numbers(3))(numbers(4)), numbers(4) * 2)
    with pytest.raises(tilefold.Error, match="as it was when traced"):
        f.model(numbers(3))(numbers(2))


def test_a_size_serves_as_the_key_of_a_cache():
    window = functools.cache(np.hanning)
    f = tilefold.jit(lambda x: x * window(x.shape[-1]))
    for x in [numbers(5), numbers(2, 5), numbers(2, 4)]:
        assert_allclose(f(x), x * np.hanning(x.shape[-1]))
    assert window.cache_info().hits == 1


def test_rolling_keeps_a_size_as_it_is():
    def diffuse(x):
        for _ in range(4):
            x = np.roll(x, 1, 0) + np.roll(x, -2, 1)
        return x

    f, traces = counted(diffuse)
    for x in [numbers(5, 7), numbers(1, 2), numbers(0, 3)]:
        assert_array_equal(f(x), diffuse(x))
    assert len(traces) == 1


def test_sizes_whose_expressions_grow_too_long_are_fixed():
    def shuffle(x):
        for _ in range(8):
            x = np.concatenate([x[1::2], x[::2]])
        return x

    f = tilefold.jit(shuffle)
    for x in [numbers(9), numbers(4)]:
        assert_array_equal(f(x), shuffle(x))


def test_tracing_for_each_size_warns():
    f = tilefold.jit(lambda x: x * len(x))
    with warnings.catch_warnings(action="error"):
        for size in range(7):
            f.model(numbers(size))
    with pytest.warns(RuntimeWarning, match=r"again for each size.*test_jit.py:\d+ \(len\)"):
        f.model(numbers(7))


def test_the_cache_is_bounded():
    f, traces = counted(lambda n: n)
    assert [f(n) for n in [*range(300), 299, 0]] == [*range(300), 299, 0]
    assert len(traces) == 301


def test_threads_share_a_trace():
    f, traces = counted(lambda x: x.sum())
    sums = {}
    threads = [
        threading.Thread(target=lambda n=n: sums.update({n: f(numbers(n))})) for n in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == {n: sum(range(n)) for n in range(8)} and len(traces) == 1


def test_options_reach_the_compiler():
    f = tilefold.jit(assume_finite=True, isa="avx2", threads=1)(lambda x: x.max())
    assert "finite" in f.model(numbers(3))._lower("structured")
    with pytest.raises(tilefold.Error, match="threads must be"):
        tilefold.jit(threads=0)
    with pytest.raises(tilefold.Error, match="must be a function, but is 3"):
        tilefold.jit(3)


def test_errors_show_the_users_line():
    lines = []

    @tilefold.jit
    def f(x, y, axis):
        total = lines.append(this_line()) or x.sum(axis=axis)
        return lines.append(this_line()) or total + y

    with pytest.raises(tilefold.Error) as caught:
        f(numbers(2, 3), numbers(3), 2)
    assert str(caught.value).startswith(f"{lines[0]} (sum): ")
    assert str(caught.value).endswith("or x.sum(axis=axis)")

    f(numbers(2, 3), numbers(3), 0)
    with pytest.raises(tilefold.Error) as caught:
        f(numbers(2, 3), numbers(4), 0)
    first, source = str(caught.value).splitlines()
    assert first.startswith(f"{lines[-1]} (add): ") and 'axis 0 of input "y" is 4' in first
    assert source.endswith("total + y")


@dataclasses.dataclass(frozen=True)
class Layer:
    weights: np.ndarray


def leak(x):
    kept = []
    tilefold.jit(kept.append)(x)
    return kept[0]


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, numbers(3), "where"),
        (lambda n: tilefold.zeros(n), np.int64(3), '"n"|traced'),
        (lambda x: x, {1}, "one is of type set"),
        (lambda x: x, Layer(numbers(3)), "one is of type Layer"),
        (lambda x: x.sum(dim=0), numbers(3), r"\(sum\): numpy.sum does not take dim"),
        (lambda x: f"{x.sum():.2f}", numbers(3), "cannot become a Python number"),
        (lambda x: x, np.ones(2, complex), 'input "x".*complex128'),
        (lambda x: x, np.ma.masked_less(numbers(3), 1), "has a mask"),
        (lambda x: [range(2)], numbers(3), r"result\[0\] is of type range"),
    ],
)
def test_mistakes(function, argument, message):
    with pytest.raises(tilefold.Error, match=message):
        tilefold.jit(function)(argument)


def test_a_traced_array_does_not_outlive_its_call():
    leaked = leak(numbers(3))
    with pytest.raises(tilefold.Error, match="another call"):
        tilefold.jit(lambda x: x + leaked)(numbers(3))
    with pytest.raises(tilefold.Error, match="a call that has ended"):
        tilefold.jit(lambda x: x)(leaked)
