"""Ties, NaN and identities in everything that orders elements."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from placements import (
    FIXED_ROWS,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    Along,
    assert_same,
    compile_body,
    declare,
    each_way,
    exact,
    extremes,
    in_every_lane,
    marked,
)

NAN, INF = np.nan, np.inf


def first(find):
    return lambda rows: find(rows, axis=1, keepdims=True)


def last(find):
    return lambda rows: rows.shape[1] - 1 - first(find)(rows[:, ::-1])


REDUCTIONS = {
    "min": ("ReduceMin(x, axes)", first(np.min)),
    "max": ("ReduceMax(x, axes)", first(np.max)),
    "argmin": ("ArgMin<axis=$axis>(x)", first(np.argmin)),
    "argmax": ("ArgMax<axis=$axis>(x)", first(np.argmax)),
    "last_argmin": ("ArgMin<axis=$axis, select_last_index=1>(x)", last(np.argmin)),
    "last_argmax": ("ArgMax<axis=$axis, select_last_index=1>(x)", last(np.argmax)),
}


def hard_rows(dtype, length):
    """Winners, ties and NaNs at each position, and rows that hold nothing but an identity."""
    rng = np.random.default_rng(length)
    low, high = extremes(dtype)
    noise = rng.integers(2, 9, length).astype(dtype)
    groups = [marked(noise, high, low), marked(noise, high, high, low, low), [noise]]
    groups += [[np.full(length, value, dtype)] for value in (low, high)]
    if dtype in FLOATS:
        zeros = rng.choice([-0.0, 0.0], (2, length)).astype(dtype)
        groups += [marked(noise, NAN, -NAN, high, low), zeros, [np.full(length, NAN, dtype)]]
        groups += [[-noise]]
    elif dtype in INTEGERS:  # neighbours that a float cannot tell apart
        groups += [[dtype.type(high) - noise, dtype.type(low) + noise]]
    return np.concatenate(groups)


def check_reductions(layout, dtype, names):
    body = " ".join(f"{name} = {REDUCTIONS[name][0]}" for name in names)
    model = Along(layout, dtype, body, ", ".join(names))
    for length in model.lengths:
        rows = hard_rows(model.dtype, length)
        results, wide = model(rows), exact(rows)
        for name, result in zip(names, results if len(names) > 1 else [results]):
            assert result.dtype == (np.int64 if "arg" in name else dtype)
            assert_same(result, REDUCTIONS[name][1](wide), f"{name} of {length}")


@pytest.mark.parametrize("layout", ["rows", "columns", 3])
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_sibling_reductions_of_every_type(dtype, layout):
    check_reductions(layout, dtype, list(REDUCTIONS))


@pytest.mark.parametrize("layout", LAYOUTS + FIXED_ROWS)
@pytest.mark.parametrize("name", ["max", "argmin", "last_argmax"])
def test_one_reduction_in_every_layout(name, layout):
    check_reductions(layout, "float32", [name])


@pytest.mark.parametrize("layout", LAYOUTS + [19])
@pytest.mark.parametrize("name", ["argmin", "last_argmax"])
def test_an_idle_lane_never_wins_among_bytes(name, layout):
    check_reductions(layout, "uint8", [name])


@pytest.mark.parametrize("layout", LAYOUTS + [3])
def test_all_and_any(layout):
    model = Along(layout, bool, "all = ReduceMin(x, axes) any = ReduceMax(x, axes)", "all, any")
    for length in model.lengths:
        none = np.zeros(length, np.uint8)
        bytes_ = np.concatenate([marked(none, 2), marked(none + 128, 0), [none, none + 1]])
        all_, any_ = model(bytes_.view(bool))
        assert_same(all_, first(np.all)(bytes_), length)
        assert_same(any_, first(np.any)(bytes_), length)


@pytest.mark.parametrize(
    ("name", "dtype", "row", "expected"),
    [
        ("argmax", "float32", [3, 8, 1, 8], 1),
        ("last_argmax", "float32", [3, 8, 1, 8], 3),
        ("argmax", "float32", [-0.0, 0.0], 0),
        ("argmin", "float32", [4, NAN, -9, NAN], 1),
        ("last_argmin", "float32", [4, NAN, -9, NAN], 3),
        ("max", "float32", [-INF, -INF], -INF),
        ("argmin", "uint8", [255] * 19, 0),
        ("max", "uint8", [200, 7], 200),
        ("argmax", "int64", [2**60, 2**60 + 1], 1),
    ],
)
def test_examples(name, dtype, row, expected):
    body = "axes = Constant<value_ints=[0]>() y = " + REDUCTIONS[name][0].replace("$axis", "0")
    for y in each_way(body, x=np.array(row, dtype)):
        assert y.tolist() == [expected]


@pytest.mark.parametrize("layout", LAYOUTS + [3])
def test_idle_lanes_take_the_identity_after_the_fused_body(layout):
    body = "d = Abs(x) min = ReduceMin(d, axes) at = ArgMin<axis=$axis, select_last_index=1>(d)"
    model = Along(layout, "float32", body, "min, at")
    for length in model.lengths:
        rows = marked(np.full(length, -5.0), 4, -4)
        least, at = model(rows)
        assert_same(least, first(np.min)(abs(rows)), length)
        assert_same(at, last(np.argmin)(abs(rows)), length)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_elementwise_order(dtype):
    low, high = extremes(dtype)
    values = [low, high, 0, 1, 7] + ([NAN, -0.0] if dtype in FLOATS else [high - 1, low + 1])
    a = in_every_lane([a for a in values for _ in values], dtype)
    b = in_every_lane([b for _ in values for b in values], dtype)
    ops = {"Min": np.minimum, "Max": np.maximum, "Less": np.less, "Equal": np.equal}
    ops["GreaterOrEqual"] = np.greater_equal
    body = " ".join(f"y{op} = {op}(a, b)" for op in ops)
    for results in each_way(body, ", ".join(f"y{op}" for op in ops), a=a, b=b):
        for (op, reference), result in zip(ops.items(), results):
            assert_same(result, reference(exact(a), exact(b)), op)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("bound", [0.0, NAN, -INF])
def test_nan_propagates_past_a_scalar_bound(dtype, bound):
    x = in_every_lane([NAN, -INF, -1, 3, INF], dtype)
    body = 'a = Max(x, b0) b = Min(b0, x) c = Clip(x, b0) d = Clip(x, "", b0) e = Relu(x)'
    above, below = np.maximum(exact(x), bound), np.minimum(exact(x), bound)
    for results in each_way(body, "a, b, c, d, e", x=x, b0=np.array(bound, dtype)):
        for result, expected in zip(results, [above, below, above, below, np.maximum(exact(x), 0)]):
            assert_same(result, expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int8"])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("outputs", ["y", "y, at"])
def test_pooling_propagates_nan_and_padding_never_wins(dtype, stride, outputs):
    body = f"{outputs} = MaxPool<kernel_shape=[3], pads=[1, 1], strides=[{stride}]>(x)"
    model = compile_body(body, declare("x", dtype, [1, "C", "W"]), outputs)
    for width in (1, 2, 8, 17, 33, 65):
        rows = hard_rows(np.dtype(dtype), width)
        padded = np.pad(rows.astype(np.float64), [(0, 0), (1, 1)], mode="edge")
        windows = sliding_window_view(padded, 3, axis=1)[:, ::stride]
        results = model.run({"x": rows[None]})
        assert_same(results["y"][0], windows.max(axis=2), width)
        if "at" in results:
            column = windows.argmax(axis=2) + np.arange(0, width, stride) - 1
            at = column.clip(0, width - 1) + width * np.arange(len(rows))[:, None]
            assert_same(results["at"][0], at, width)


@pytest.mark.parametrize(
    ("view", "reference"),
    [
        ("t = Transpose(x) v = Reshape(t, flat)", lambda x: x.T.ravel()),
        ("f = Reshape(x, flat) v = Slice(f, flat, far, zero, flat)", lambda x: x.ravel()[::-1]),
        ("c = Concat<axis=1>(x, x) v = Reshape(c, flat)", lambda x: np.hstack([x, x]).ravel()),
        ("p = Pad(x, pads) v = Reshape(p, flat)", lambda x: np.pad(x, [(1, 0), (2, 3)]).ravel()),
    ],
    ids=["transposed", "reversed", "concatenated", "padded"],
)
def test_an_index_counts_in_the_tensor_that_the_program_sees(view, reference):
    body = view + " a = ArgMin(v) b = ArgMin<select_last_index=1>(v)"
    constants = {"flat": [-1], "far": [-(2**62)], "zero": [0], "pads": [1, 2, 0, 3]}
    model = compile_body(body, "float[R, C] x", "a, b", constants)
    rng = np.random.default_rng(0)
    for shape in [(1, 1), (3, 5), (17, 33), (2, 20000), (20000, 3), (300, 301)]:
        for mark in (-1, 0, NAN, INF):
            x = np.full(shape, INF if mark == INF else 1, np.float32)
            x.flat[rng.integers(0, x.size, 6)] = mark
            seen = reference(x)[None]
            a, b = model(x)
            assert (a.item(), b.item()) == (seen.argmin(), last(np.argmin)(seen).item()), shape


@pytest.mark.parametrize("name", ["max", "argmin", "last_argmax"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_of_a_matrix_product(name, axis):
    node, reference = REDUCTIONS[name]
    body = "x = MatMul(a, b) y = " + node.replace("$axis", str(axis))
    model = compile_body(body, "float[M, K] a, float[K, N] b", constants={"axes": [axis]})
    rng = np.random.default_rng(0)
    for m, k, n in [(1, 1, 1), (7, 2, 19), (65, 3, 7), (130, 17, 257), (3, 2, 20_001)]:
        for mark in (1, NAN, INF, -INF):
            a, b = (
                rng.integers(1, 3, (m, k)).astype(float),
                -rng.integers(1, 3, (k, n)).astype(float),
            )
            a[[m // 2, -1], 0] = b[0, [n // 2, -1]] = mark
            with np.errstate(invalid="ignore"):
                product = (a[:, :, None] * b).sum(axis=1)
            expected = reference(product) if axis else reference(product.T).T
            assert_same(model(np.float32(a), np.float32(b)), expected, (m, k, n, mark))


@pytest.mark.parametrize("layout", LAYOUTS + [3])
def test_an_arg_reduction_feeds_a_later_sweep(layout):
    model = Along(layout, "float32", "y = Hardmax<axis=$axis>(x)")
    for length in model.lengths:
        rows = hard_rows(model.dtype, length)
        assert_same(model(rows), np.arange(length) == first(np.argmax)(rows), length)


def ranked(rows, largest):
    """Each row's indices, best first. A stable sort puts NaN last and keeps ties in order."""
    if not largest:
        return np.argsort(rows, axis=1, kind="stable")
    return rows.shape[1] - 1 - np.argsort(rows[:, ::-1], axis=1, kind="stable")[:, ::-1]


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("layout", ["rows", "middle"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64"])
def test_top_k_prefers_the_lower_index_and_ranks_nan_highest(dtype, layout, largest):
    body = f"y, at = TopK<axis=$axis, largest={largest}>(x, k)"
    for k in (1, 7):
        model = Along(layout, dtype, body, "y, at", {"k": [k]})
        for length in (7, 33, 129, 4097):
            rows = hard_rows(model.dtype, length)
            y, at = model(rows)
            assert_same(at, ranked(exact(rows), largest)[:, :k], length)
            assert_same(y, np.take_along_axis(rows, at, axis=1), length)
