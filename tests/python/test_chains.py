"""Chains of dependent reductions are one kernel, and right wherever a row is cut into chunks."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from placements import Along, compile_body

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about inf - inf

EPS = float(np.finfo(np.float32).eps)
LENGTHS = [2**power + step for power in range(8, 18) for step in (-1, 0, 1)] + [1, 777, 100_003]


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


def assert_one_kernel(model):
    """Nodes named "side" work on a small operand, and may be kernels of their own."""
    report = model.explain()
    main = [k for k in report.kernels if not all('"side' in node for node in k.nodes)]
    assert len(main) == 1, report


def assert_within(actual, expected, tolerance, note):
    """Equal where `expected` is not finite. `tolerance` is absolute, and broadcasts."""
    assert actual.shape == expected.shape, note
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    wrong = ~(same | (np.isfinite(expected) & (np.abs(actual - expected) <= tolerance)))
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0].tolist())
        pytest.fail(f"{note}: {actual[at]} at {at} should be {expected[at]}; {wrong.sum()} differ")


# Rows


@functools.cache
def hard_rows(length):
    """Rows by name, each with what might upset a pass that has seen only a part of it."""
    rows, third = {}, length // 3

    def add(name, where, value):
        rows[name] = noise(length, seed=len(rows))
        rows[name][where] = value

    add("leading -inf", slice(2 * third), -np.inf)
    add("middle -inf", slice(3, -3), -np.inf)
    add("trailing -inf", slice(third, None), -np.inf)
    add("all -inf but the last", slice(-1), -np.inf)
    add("all -inf", slice(None), -np.inf)
    add("+inf and -inf", [1, -2], [np.inf, -np.inf])
    for name, place in {"first": 0, "middle": length // 2, "last": -1}.items():
        add(f"+inf {name}", place, np.inf)
        add(f"NaN {name}", place, np.nan)
        add(f"outlier {name}", place, 1e5)
    add("NaN among -inf", slice(2 * third), -np.inf)
    rows["NaN among -inf"][third] = np.nan
    add("far below 0 after -inf", slice(2 * third), -np.inf)
    rows["far below 0 after -inf"] -= 1000
    rows["huge mean"] = noise(length) + 40000
    rows["huge negative mean"] = noise(length) - 40000
    rows["rising"] = np.linspace(-300, 300, length, dtype=np.float32)
    rows["falling"] = rows["rising"][::-1]
    rows["equal"] = np.full(length, 3, np.float32)
    return rows


# Each reference gives a pair for each output: the values, and how far from them a result may be.


def shifted(x, axis):
    d = x - x.max(axis, keepdims=True)
    return d, np.log(np.exp(d).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    d, log_sum = shifted(x, axis)
    y = np.exp(d - log_sum)
    return [(y, y * EPS * (100 - np.maximum(d, -200)) + 1e-37)]


def log_softmax(x, axis=-1):
    d, log_sum = shifted(x, axis)
    return [(d - log_sum, 2e-5 + 4 * EPS * np.abs(d))]


def log_sum_exp(x, axis=-1):
    y = x.max(axis, keepdims=True) + shifted(x, axis)[1]
    return [(y, 2e-5 + 4 * EPS * np.abs(y))]


def log_sum_exp_op(x):
    """The op, unlike the formula, is defined where the maximum is infinite."""
    ((y, tolerance),) = log_sum_exp(x)
    top = x.max(-1, keepdims=True)
    return [(np.where(np.isinf(top), top, y), tolerance)]


def moments(x, axis=-1):
    mean, variance = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
    drift = 8 * EPS * (np.abs(mean) + np.sqrt(variance))
    return [(mean, drift), (variance, 1e-4 * variance + drift * np.sqrt(variance) / 8)]


def standardize(x, axis=-1):
    (mean, drift), (variance, spread) = moments(x, axis)
    y = (x - mean) / np.sqrt(variance + 1e-5)
    return [(y, drift / np.sqrt(variance + 1e-5) + np.abs(y) * (spread / (variance + 1e-5) + EPS))]


SHIFTED = "m = ReduceMax(x, axes) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, axes) "
MOMENTS = "m = ReduceMean(x, axes) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, axes) "
POWER = "m = ReduceMean(x, axes) d = Sub(x, m) q = Pow(d, two) v = ReduceMean(q, axes) "
NORMALIZE = "t = Add(v, tiny) r = Sqrt(t) y = Div(d, r)"
NUMBERS = {"tiny": np.float32(1e-5), "two": np.float32(2)}

CHAINS = {
    "Softmax": ("y = Softmax<axis=$axis>(x)", "y", softmax),
    "softmax": (SHIFTED + "y = Div(e, s)", "y", softmax),
    "LogSoftmax": ("y = LogSoftmax<axis=$axis>(x)", "y", log_softmax),
    "ReduceLogSumExp": ("y = ReduceLogSumExp(x, axes)", "y", log_sum_exp_op),
    "log-sum-exp": (SHIFTED + "l = Log(s) y = Add(l, m)", "y", log_sum_exp),
    "moments": (MOMENTS, "m, v", moments),
    "norm": (POWER + NORMALIZE, "y", standardize),
}


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def assert_matches(results, reference, note):
    for result, (expected, tolerance) in zip(as_list(results), reference, strict=True):
        assert_within(result, expected, tolerance, note)


def assert_rows_match(run, reference, lengths=(301, 33_001)):
    """`run` and `reference` work on a matrix of rows."""
    for length in lengths:
        rows = hard_rows(length)
        x = np.stack(list(rows.values()))
        results, expected = as_list(run(x)), reference(*wide(x))
        for i, name in enumerate(rows):
            pairs = [(values[i], tolerance[i]) for values, tolerance in expected]
            assert_matches([result[i] for result in results], pairs, f"{name}, length {length}")


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_along_one_axis(name, layout):
    body, outputs, reference = CHAINS[name]
    along = Along(layout, "float32", body, outputs, NUMBERS)
    assert_one_kernel(along.model)
    for length in LENGTHS:
        x = 3 * noise(2 if length < 10_000 else 1, length) + 1
        assert_matches(along(x), reference(*wide(x)), f"length {length}")
    assert_rows_match(along, reference)


@pytest.mark.parametrize("name", ["Softmax", "ReduceLogSumExp", "moments"])
def test_hard_rows_that_outgrow_the_cache(name):
    body, outputs, reference = CHAINS[name]
    assert_rows_match(Along("rows", "float32", body, outputs), reference, [2**17 + 9])


@pytest.mark.parametrize("axes", [(1, 2), (0, 2), (0, 1), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("name", ["softmax", "moments"])
def test_a_chain_along_several_axes(name, axes):
    body, outputs, reference = CHAINS[name]
    model = compile_body(body, "float[A, B, C] x", outputs, {"axes": axes})
    assert_one_kernel(model)
    for shape in [(3, 5, 7), (2, 3, 20_001), (3, 20_001, 2), (9001, 3, 5), (41, 43, 47)]:
        x = noise(*shape) + 1000
        assert_matches(model(x), reference(*wide(x), axes), shape)
        x[: shape[0] // 2 + 1, : shape[1] // 2 + 1] = -np.inf
        assert_matches(model(x), reference(*wide(x), axes), (shape, "-inf"))


def test_cross_entropy():
    body = 'y = SoftmaxCrossEntropyLoss<reduction="none">(x, labels)'
    model = compile_body(body, "float[N, C] x, int64[N] labels")

    def labels(x):
        return np.arange(len(x)) * 7919 % x.shape[1]

    def run(x):
        return model(x, labels(x))

    def reference(x):
        ((y, tolerance),), picked = log_softmax(x), (np.arange(len(x)), labels(x))
        return [(-y[picked], tolerance[picked])]

    for length in LENGTHS:
        assert_matches(run(x := noise(2, length)), reference(*wide(x)), length)
    assert_rows_match(run, reference)


@pytest.mark.parametrize(
    ("body", "groups", "scale_shape"),
    [
        ("y = LayerNormalization<axis=1>(x, scale, bias)", 1, (6, 1)),
        ("y = GroupNormalization<num_groups=2>(x, scale, bias)", 2, (6,)),
        ("y = InstanceNormalization(x, scale, bias)", 6, (6,)),
    ],
    ids=["layer", "group", "instance"],
)
def test_a_normalisation_op(body, groups, scale_shape):
    scale, bias = noise(2, 6, 1)
    constants = {"scale": scale.reshape(scale_shape), "bias": bias.reshape(scale_shape)}
    model = compile_body(body, "float[N, 6, L] x", constants=constants)

    def run(rows):
        return model(rows.reshape(len(rows), 6, -1))

    def reference(rows):
        ((y, tolerance),) = standardize(rows.reshape(len(rows), groups, -1))
        y, tolerance = (array.reshape(len(rows), 6, -1) for array in (y, tolerance))
        return [(y * scale + bias, tolerance * np.abs(scale) + 1e-6)]

    assert_one_kernel(model)
    for length in (1, 43, 255, 1366, 4097, 10_923, 32_769):
        assert_matches(run(x := noise(2, 6 * length) + 5), reference(*wide(x)), length)
    assert_rows_match(run, reference, [6 * 51, 6 * 5501])


# Attention

HEADS, DEPTH = 4, 16
QKV = "float[B, H, Q, 16] q, float[B, H, S, 16] k, float[B, H, S, 16] v"
KT = "kt = Transpose<perm=[0, 1, 3, 2]>(k) "
SCORES = KT + "raw = MatMul(q, kt) s = Mul(raw, scale) "
ATTEND = "p = Softmax(s) y = MatMul(p, v)"
ATTEND_MASKED = "p = Softmax(masked) y = MatMul(p, v)"
SPELLED = "m = ReduceMax(s, last) d = Sub(s, m) e = Exp(d) total = ReduceSum(e, last) "
LENGTHS_OF = """qs = Shape<start=2, end=3>(q) ks = Shape<start=2, end=3>(k)
                queries = Squeeze(qs) keys = Squeeze(ks) """
ATTENTION_CONSTANTS = {
    "scale": np.float32(DEPTH**-0.5),
    "root_scale": np.float32(DEPTH**-0.25),
    "divisor": np.float32(DEPTH**0.5),
    "half_scale": np.float16(DEPTH**-0.5),
    "never": np.float32(-np.inf),
    "least": np.finfo(np.float32).min,
    "nothing": np.float32(0),
    "zero": 0,
    "one": 1,
    "last": [-1],
    "third": [2],
    "heads": [0, 0, HEADS, DEPTH],
    "joined": [0, 0, HEADS * DEPTH],
    "pairs": [1, 1, 2, 1, 1],
    "head_count": [HEADS],
    "depth": [DEPTH],
}


def attention(q, k, v, keep=True):
    q, k, v = wide(q, k, v)
    scores = np.where(keep, q @ k.swapaxes(-1, -2) * DEPTH**-0.5, -np.inf)
    return softmax(scores)[0][0] @ v


def operands():
    for batch, queries, keys in [(2, 37, 301), (1, 1, 9), (1, 19, 2111)]:
        yield 2 * noise(batch, HEADS, queries, DEPTH), *noise(2, batch, HEADS, keys, DEPTH)


def compile_attention(body, inputs=QKV):
    model = compile_body(body, inputs, constants=ATTENTION_CONSTANTS)
    assert_one_kernel(model)
    return model


def assert_attends(actual, expected, tolerance=2e-5):
    assert_within(actual, expected, tolerance, actual.shape)


PLAIN = {
    "Softmax": SCORES + ATTEND,
    "spelled out": SCORES + SPELLED + "p = Div(e, total) y = MatMul(p, v)",
    "reciprocal": SCORES + SPELLED + "r = Reciprocal(total) p = Mul(e, r) y = MatMul(p, v)",
    "divided last": SCORES + SPELLED + "u = MatMul(e, v) y = Div(u, total)",
    "scores divided": KT + "raw = MatMul(q, kt) s = Div(raw, divisor) " + ATTEND,
    "q scaled": KT + "a = Mul(q, scale) s = MatMul(a, kt) " + ATTEND,
    "both scaled": KT + "a = Mul(q, root_scale) b = Mul(kt, root_scale) s = MatMul(a, b) " + ATTEND,
    "Einsum": """raw = Einsum<equation="bhqd,bhsd->bhqs">(q, k) s = Mul(raw, scale) p = Softmax(s)
                 y = Einsum<equation="bhqs,bhsd->bhqd">(p, v)""",
    "heads in the batch": """
        q2 = Shape<start=2>(q) q_to = Concat<axis=0>(last, q2) q3 = Reshape(q, q_to)
        k2 = Shape<start=2>(k) k_to = Concat<axis=0>(last, k2) k3 = Reshape(k, k_to)
        v3 = Reshape(v, k_to) kt = Transpose<perm=[0, 2, 1]>(k3) raw = MatMul(q3, kt)
        s = Mul(raw, scale) p = Softmax(s) y3 = MatMul(p, v3) to = Shape(q) y = Reshape(y3, to)""",
}


@pytest.mark.parametrize("name", PLAIN)
def test_attention(name):
    model = compile_attention(PLAIN[name])
    for q, k, v in operands():
        assert_attends(model(q, k, v), attention(q, k, v))


def test_attention_whose_scores_are_far_apart_or_not_finite():
    model = compile_attention(PLAIN["Softmax"])
    for length in (301, 9001):
        scores = np.stack(list(hard_rows(length).values()))
        k, v = np.zeros((len(scores), 1, length, DEPTH), np.float32), noise(length, DEPTH)
        k[:, 0, :, 0] = scores
        q = np.full((len(scores), 1, 19, DEPTH), DEPTH**0.5, np.float32)
        y = model(q, k, np.broadcast_to(v, k.shape))
        expected = softmax(*wide(scores))[0][0] @ v
        for name, result, row in zip(hard_rows(length), y, expected):
            assert_within(result[0], np.tile(row, (19, 1)), 2e-5, f"{name}, length {length}")


def padding(q, k):
    """Each query keeps a leading, middle or trailing run of the keys, or all, or none."""
    keys = np.arange(k.shape[2]) / k.shape[2]
    runs = [
        keys > 0.85,
        keys < 0.1,
        abs(keys - 0.5) < 0.1,
        abs(keys - 0.5) > 0.4,
        keys < 1,
        keys < 0,
    ]
    return np.array(runs)[np.arange(q.shape[2]) % len(runs)][None, None].repeat(len(q), 0)


def test_attention_with_an_additive_mask():
    body = SCORES + "masked = Add(s, mask) " + ATTEND_MASKED
    model = compile_attention(body, QKV + ", float[B, 1, Q, S] mask")
    for q, k, v in operands():
        keep = padding(q, k)
        mask = np.where(keep, 0, -np.inf).astype(np.float32)
        assert_attends(model(q, k, v, mask), attention(q, k, v, keep))


def test_attention_with_a_mask_of_the_least_float_for_each_key():
    body = SCORES + "[side] mask = Where(keep, nothing, least) masked = Add(s, mask) "
    body += ATTEND_MASKED
    model = compile_attention(body, QKV + ", bool[B, 1, 1, S] keep")
    for q, k, v in operands():
        keep = padding(q, k)[:, :, :1]
        assert_attends(model(q, k, v, keep), attention(q, k, v, keep))
        assert_attends(model(q, k, v, keep & False), attention(0 * q, k, v))


@pytest.mark.parametrize("guarded", [False, True], ids=["NaN", "zeros"])
def test_attention_with_a_boolean_mask(guarded):
    guard = "p = Softmax(masked) bad = IsNaN(p) safe = Where(bad, nothing, p) y = MatMul(safe, v)"
    body = SCORES + "masked = Where(keep, s, never) " + (guard if guarded else ATTEND_MASKED)
    model = compile_attention(body, QKV + ", bool[B, 1, Q, S] keep")
    for q, k, v in operands():
        expected = attention(q, k, v, keep := padding(q, k))
        assert_attends(model(q, k, v, keep), np.nan_to_num(expected) if guarded else expected)


CAUSAL = {
    "Trilu": """square = Concat<axis=0>(qs, ks) all = Expand(never, square)
                mask = Trilu<upper=1>(all, one) masked = Add(s, mask) """,
    "Range": """i = Range(zero, queries, one) j = Range(zero, keys, one) row = Unsqueeze(i, last)
                keep = LessOrEqual(j, row) masked = Where(keep, s, never) """,
}


@pytest.mark.parametrize("name", CAUSAL)
def test_causal_attention(name):
    model = compile_attention(SCORES + LENGTHS_OF + CAUSAL[name] + ATTEND_MASKED)
    for q, k, v in [*operands(), noise(3, 1, 1, 600, DEPTH)]:
        keep = np.tri(q.shape[2], k.shape[2], dtype=bool)
        assert_attends(model(q, k, v), attention(q, k, v, keep))


def test_attention_whose_heads_are_split_from_the_features():
    body = """q4 = Reshape(q, heads) qh = Transpose<perm=[0, 2, 1, 3]>(q4)
              k4 = Reshape(k, heads) kt = Transpose<perm=[0, 2, 3, 1]>(k4)
              v4 = Reshape(v, heads) vh = Transpose<perm=[0, 2, 1, 3]>(v4)
              raw = MatMul(qh, kt) s = Div(raw, divisor) p = Softmax(s) yh = MatMul(p, vh)
              y4 = Transpose<perm=[0, 2, 1, 3]>(yh) y = Reshape(y4, joined)"""
    model = compile_attention(body, "float[B, Q, 64] q, float[B, S, 64] k, float[B, S, 64] v")

    def joined(x):
        return x.swapaxes(1, 2).reshape(len(x), -1, HEADS * DEPTH)

    for arrays in operands():
        assert_attends(model(*map(joined, arrays)), joined(attention(*arrays)))


def test_grouped_query_attention():
    repeat = """{0}5 = Unsqueeze({0}_shared, third) {0}2 = Expand({0}5, pairs)
                {0} = Reshape({0}2, to) """
    body = """batch = Shape<end=1>(q) keys = Shape<start=2, end=3>(k_shared)
              to = Concat<axis=0>(batch, head_count, keys, depth) """
    body += repeat.format("k") + repeat.format("v") + SCORES + ATTEND
    inputs = "float[B, 4, Q, 16] q, float[B, 2, S, 16] k_shared, float[B, 2, S, 16] v_shared"
    model = compile_attention(body, inputs)
    for q, k, v in operands():
        k, v = k[:, :2], v[:, :2]
        assert_attends(model(q, k, v), attention(q, k.repeat(2, 1), v.repeat(2, 1)))


def test_float16_attention_with_a_float32_softmax():
    body = """raw = MatMul(q, kt) s = Mul(raw, half_scale) s32 = Cast<to=1>(s) p32 = Softmax(s32)
              p = Cast<to=10>(p32) y = MatMul(p, v)"""
    model = compile_attention(KT + body, QKV.replace("float", "float16"))
    for arrays in operands():
        arrays = [array.astype(np.float16) for array in arrays]
        assert_attends(model(*arrays), attention(*arrays), 1e-2)


# A product, an epilogue and a reduction. Small integers make the arithmetic exact and ties common.

POINTS = "float[N, D] x, float[K, D] c"
PAIRS = "xs = Unsqueeze(x, second) d = Sub(xs, c) "
SEARCH_CONSTANTS = {"second": [1], "last": [-1], "two": np.float32(2), "five": [5]}
SEARCH_SIZES = [(1, 5, 1), (67, 19, 3), (300, 260, 8), (3, 20_001, 5), (5003, 7, 33)]


def small_integers(*shape):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(np.float32)


def searches():
    for points, candidates, depth in SEARCH_SIZES:
        yield small_integers(points, depth), small_integers(candidates, depth)


DISTANCES = {
    "L2": (
        PAIRS + "q = Mul(d, d) far = ReduceSum<keepdims=0>(q, last) ",
        lambda d: (d * d).sum(-1),
    ),
    "L2 by a product": (
        """ct = Transpose(c) dot = MatMul(x, ct) twice = Mul(dot, two)
           [side_x] xx = ReduceSumSquare(x, last) [side_c] cc = ReduceSumSquare<keepdims=0>(c, last)
           part = Sub(xx, twice) far = Add(part, cc) """,
        lambda d: (d * d).sum(-1),
    ),
    "L1": (PAIRS + "far = ReduceL1<keepdims=0>(d, last) ", lambda d: np.abs(d).sum(-1)),
    "Chebyshev": (
        PAIRS + "a = Abs(d) far = ReduceMax<keepdims=0>(a, last) ",
        lambda d: np.abs(d).max(-1),
    ),
}


@pytest.mark.parametrize("name", DISTANCES)
def test_the_nearest_neighbour_is_the_first_of_equals(name):
    body, distance = DISTANCES[name]
    body += "i = ArgMin<axis=1, keepdims=0>(far) y = ReduceMin<keepdims=0>(far, last)"
    model = compile_body(body, POINTS, "i, y", SEARCH_CONSTANTS)
    assert_one_kernel(model)
    assert_one_kernel(model)
    for x, c in searches():
        for spoiled in ([], [len(c) // 2, -1]):
            c[spoiled, 0] = np.nan
            far, (i, y) = distance(x[:, None] - c), model(x, c)
            assert_array_equal(i, far.argmin(1))
            assert_array_equal(y, far.min(1))


@pytest.mark.parametrize("name", DISTANCES)
def test_the_nearest_neighbours_are_in_order_of_distance_and_then_of_index(name):
    body, distance = DISTANCES[name]
    body += "y, i = TopK<largest=0>(far, five)"
    model = compile_body(body, POINTS, "i, y", SEARCH_CONSTANTS)
    for x, c in searches():
        far, (i, y) = distance(x[:, None] - c), model(x, c)
        assert_array_equal(i, far.argsort(1, kind="stable")[:, :5])
        assert_array_equal(y, np.take_along_axis(far, i, 1))


def test_the_nearest_neighbour_by_cosine():
    body = """[side_x] xn = ReduceL2(x, last) [side_c] cn = ReduceL2<keepdims=0>(c, last)
              dot = Gemm<transB=1>(x, c) norms = Mul(xn, cn) cosine = Div(dot, norms)
              y = ArgMax<axis=1, keepdims=0>(cosine)"""
    model = compile_body(body, POINTS, constants=SEARCH_CONSTANTS)
    assert_one_kernel(model)
    for points, candidates, depth in SEARCH_SIZES:
        x, c = noise(points, depth), noise(candidates, depth)
        y = model(x, np.concatenate([c, 2 * c]))  # each candidate ties with a later one
        x, c = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in wide(x, c))
        assert (y < candidates).all()
        assert_allclose((x * c[y]).sum(1), (x @ c.T).max(1), 0, 1e-6)


def test_maximum_similarity():
    body = """dots = Einsum<equation="qd,ntd->nqt">(q, documents)
              best = ReduceMax<keepdims=0>(dots, last) y = ReduceSum<keepdims=0>(best, last)"""
    model = compile_body(body, "float[Q, D] q, float[N, T, D] documents", "y", SEARCH_CONSTANTS)
    assert_one_kernel(model)
    for queries, count, tokens, depth in [(1, 1, 1, 1), (32, 9, 70, 24), (5, 2, 9001, 7)]:
        q, documents = small_integers(queries, depth), small_integers(count, tokens, depth)
        assert_array_equal(model(q, documents), (documents @ q.T).max(1).sum(1))


@pytest.mark.parametrize("last", [0, 1], ids=["first", "last"])
@pytest.mark.parametrize("classes", [10, 9001])
def test_logits_then_argmax_with_constant_weights(classes, last):
    w, b = small_integers(24, classes), small_integers(classes)
    body = (
        f"logits = Gemm(x, w, b) y = ArgMax<axis=1, keepdims=0, select_last_index={last}>(logits)"
    )
    model = compile_body(body, "float[N, 24] x", constants={"w": w, "b": b})
    assert_one_kernel(model)
    for rows in (1, 7, 130):
        logits = (x := small_integers(rows, 24)) @ w + b
        expected = classes - 1 - logits[:, ::-1].argmax(1) if last else logits.argmax(1)
        assert_array_equal(model(x), expected)
