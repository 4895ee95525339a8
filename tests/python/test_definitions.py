"""The language of `define`: what it derives, what it computes and what it refuses."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from tilefold import define

TROPICAL = define("C[m, n] = min over k of A[m, k] + B[k, n]")


def integers(*shape, dtype="float32"):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def test_a_product_under_another_reducer_at_ragged_sizes():
    for m, k, n in [(1, 1, 1), (7, 33, 65), (13, 0, 5), (0, 3, 2), (9, 4200, 17)]:
        a, b = integers(m, k), integers(k, n)
        a[:1, -1:] = np.nan
        same(TROPICAL(a, b), (a[:, :, None] + b).min(axis=1, initial=np.inf))


def test_it_gets_the_schedule_of_a_product_and_fuses():
    function = tilefold.jit(lambda a, b: TROPICAL(a.T, b) * 2 + 1, assume_finite=True)
    a, b = integers(40, 30), integers(40, 50)
    same(function(a, b), (a.T[:, :, None] + b).min(axis=1) * 2 + 1)
    [kernel] = function.explain(a, b).kernels
    [stage] = kernel.stages
    assert "outer" in stage


def test_finite_elements_may_outgrow_their_operands_half_type():
    widened = define("O[i] = min over k of cast(float32, X[i, k]) * 4")
    x = np.full((3, 9), 60000, np.float16)
    same(tilefold.jit(widened, assume_finite=True)(x), np.full(3, 240000, np.float32))


X, V, W = integers(5, 19), integers(19), integers(4)
I8 = np.array([-128, -1, 0, 127], np.int8)
ROWS, COLUMNS = np.indices(X.shape)


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("O[j, i] = X[i, j]", [X], X.T),
        ("O = sum over i of X[i, i]", [X[:, :5]], X.trace()),
        ("O[i] = sum over k of V[i + k] * W[k]", [V, W], np.correlate(V, W)),
        ("O[i] = sum over k of V[i + size(k) - 1 - k] * W[k]", [V, W], np.convolve(V, W, "valid")),
        ("O[i] = sum over k of V[i + k] * W[k]", [W, V], V[:0]),
        ("O[i] = V[size(i) - 1 - i] for i in V", [V], V[::-1]),
        ("O[i] = V[9 - 2*i]", [V], V[9::-2]),
        ("O[i] = V[i + 1] - V[i + 3]", [V], V[1:-2] - V[3:]),
        ("O[i, j] = V[i*size(j) + j] for j in 4", [V], V[:16].reshape(4, 4)),
        ("O[i] = V[i] for i in n", [V, np.int64(3)], V[:3]),
        ("O[i] = max over k of V[i + k] for k in K", [V[:5], W], [V[:4].max(), V[1:5].max()]),
        ("O[i, j] = X[i, j] if j <= i else -inf", [X], np.where(COLUMNS <= ROWS, X, -np.inf)),
        ("O[...] = index(...) for ... in shape", [(2, 3)], np.arange(6).reshape(2, 3)),
        ("O[i] = sum over j of cast(int8, i + j) for i, j in 200, 1", [], np.int8(np.arange(200))),
        ("O[i] = sum over ... of X[i, ...] / size(...)", [X[:, :16]], X[:, :16].mean(axis=1)),
        ("O[i] = a * V[i] + b", [V, 2.0, 3], 2 * V + 3),
        ("d = X[i, j] - V[j]  # gap\nO[i] = sum over j of\n  d*d", [X, V], ((X - V) ** 2).sum(1)),
        ("O[i] = argmin over j of abs(X[i, j])", [X], abs(X).argmin(axis=1)),
        ("O = argmax over j, i of X[i, j]", [X], X.T.argmax()),
        ("O[j] = any over i of X[i, j] > 7 or not X[i, j]", [X], ((X > 7) | (X == 0)).any(0)),
        ("O[j] = all over i of X[i, j]", [X], X.all(axis=0)),
        ("O[j] = prod over i of max(X[i, j], 1)", [X], np.maximum(X, 1).prod(axis=0)),
        ("O[i] = cast(int32, unsigned(X[i]))", [I8], np.int32([128, 255, 0, 127])),
        ("O = min over i of signed(X[i])", [I8.view(np.uint8)], np.int8(-128)),
        ("O[i] = bitcast(int32, V[i])", [V], V.view(np.int32)),
    ],
)
def test_formula(text, arguments, expected):
    same(define(text)(*arguments), np.asarray(expected))


def test_functions_and_types_are_parameters():
    op = define("O[j] = f over i of g(cast(U, X[i, j]))", f="sum", g="abs")
    same(op(X), abs(X).sum(axis=0))
    same(op(X, f="min", g=lambda x: x * x + 1, U="int16"), np.int16(X * X + 1).min(axis=0))


def test_scalars_and_sizes_may_be_traced():
    op = define("O[i] = sum over k of scale * X[i*step + k] for k in step")
    function = tilefold.jit(lambda x, w: op(x, step=w.shape[0], scale=w.sum()))
    same(function(V, W), V[:16].reshape(4, 4).sum(axis=1) * W.sum())


def test_initial_is_accumulated_into_and_gives_the_type():
    op = define("O[j] = f over i of cast(U, X[i, j])")
    x, initial = integers(40, 19, dtype="int8") * 14, integers(19, dtype="int32") * 30
    same(op(x, f="sum", initial=initial), x.sum(axis=0, dtype=np.int32) + initial)
    same(op(x, f="max", initial=initial), np.maximum(x.max(axis=0), initial))


def test_work_on_one_operand_of_a_product_is_done_once_for_each_element():
    op = define("C[m, n] = sum over k of exp(A[m, k] / 8) * (B[k, n] - shift)")
    function, a, b = tilefold.jit(op), integers(9, 20), integers(20, 35)
    assert_allclose(function(a, b, 1.0), np.exp(a / 8) @ (b - 1), atol=1e-4)
    nests = function.model(a, b, 1.0)._lower("kernels").split("nest")
    assert {" reduce " in nest for nest in nests if "= exp" in nest} == {False}


def assert_points_at(error, message, marked):
    *_, first, line, marks = str(error.value).splitlines()[:3]
    assert re.match(r"test_definitions.py:\d+ \(\w+\): ", first)
    assert message in first
    assert "".join(letter for letter, mark in zip(line, marks) if mark == "^") == marked


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("X[i] + 1", "starts with its result", "X"),
        ("O[i] = X[i] +* 2", "invalid syntax", "*"),
        ("O[i] = X[i]) + (1", "never opened", ")"),
        ("O[i] = (X[i] + 1", "never closed", "("),
        ("O[i] = X[i], 1", "kind of expression", "X[i]"),
        ("O[i] = é[i] + X[i].real", "kind of expression", "X[i].real"),
        ("O[i] = __import__('os')", "kind of expression", "'os'"),
        ("O[i, i] = X[i]", "listed twice", "i"),
        ("O[i + 1] = X[i]", "name of an index", "i + 1"),
        ("O[i] = sum over j X[i, j]", "sum over k of", "sum"),
        ("O[i] = sum over j of\n    X[i*j]", "multiplied together", "i*j"),
        ("O[i] = X[i] / sum over k of X[k]", "has one reduction", "o"),
        ("O[i] = X[Y[i]]", "a subscript is made of", "Y[i]"),
        ("O[i, j] = X[i]", "how far j runs", "j"),
        ("O[i] = X[i] + X", "as an array and as a scalar", "X"),
        ("O[i] = X[i, ...]", "must also stand", "..."),
        ("O[i] = cast(X[i])", "a type and a value", "cast(X[i])"),
        ("O[i, j] = X[i] for j in i + 1", "cannot depend on an index", "i + 1"),
        ("O[i] = X[i] for k in n", "name of an index", "k"),
        ("O[i] = " + "-" * 101 + "X[i]", "deeper than the limit", "X[i]"),
    ],
)
def test_a_mistake_in_the_text(text, message, marked):
    with pytest.raises(tilefold.Error) as error:
        define(text)
    assert_points_at(error, message, marked)


@pytest.mark.parametrize(
    ("text", "named", "message", "marked"),
    [
        ("O[i] = X[i]", {}, "X has rank 2", "X[i]"),
        ("O[i] = X[i, k]", {}, 'after "over"', "k"),
        ("O[i] = X[i, k]", {"k": 1.5}, "k must be an integer", "k"),
        ("O[i] = sum over k of X[i + k, 0]", {}, "cannot derive how far k runs", "k"),
        ("O[i] = sum(X[i, 0])", {}, "sum over k of", "sum"),
        ("O[i] = f over k of X[i, k]", {"f": "mean"}, "must be a reducer", "f"),
        ("O[i, j] = X[i, j] * s", {"s": V}, "must be a scalar", "s"),
        ("O[i, j] = X[i, j] for i, j in s", {"s": 3}, "do not fit the indices", "s"),
        ("O[i, j] = 1 + (X[i, j] & 1)", {}, "does not take float32", "X[i, j] & 1"),
        ("O[i, j] = X[i, j] + 9**9**9", {}, "too large", "9**9**9"),
    ],
)
def test_a_mistake_in_a_call(text, named, message, marked):
    with pytest.raises(tilefold.Error) as error:
        define(text)(X, **named)
    assert_points_at(error, message, marked)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TROPICAL(X, X), "axis 1 of A and axis 0 of B .* 19 and .* 5"),
        (lambda: TROPICAL(X, X.T, X), "takes A, B by position"),
        (lambda: TROPICAL(X, A=X), "both by position and by name"),
        (lambda: TROPICAL(X, X.T, stride=2), "no parameter stride"),
        (lambda: TROPICAL(X, X.T, initial=X), "the result's shape"),
        (lambda: TROPICAL(X, X.T, initial=V), "float32 of rank 2"),
        (lambda: define("O[i] = V[i] + V[i + 1]")(V), "the greatest is 19 and .* size is 19"),
        (lambda: define("O[i] = V[i - 1]")(V), "the least index is -1"),
        (lambda: define("O = V[k]")(V, k=19), "inside its axis"),
        (lambda: define("O[i] = V[i] for i in n")(V, -1), "cannot be negative"),
        (lambda: define("O = argmax over i of V[i]")(V[:0]), "empty axis"),
        (lambda: define("O = sum over i of V[i] > 0")(V), "must be numbers"),
        (lambda: define("O[i] = f(V[i])")(V, f=lambda x: x + W), "array of rank 1"),
    ],
)
def test_a_call_that_cannot_work(call, message):
    with pytest.raises(tilefold.Error, match=message):
        call()
