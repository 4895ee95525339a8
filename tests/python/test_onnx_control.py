"""ONNX's If, Loop and Scan, and the sequences that models use with them."""

import re

import numpy as np
import pytest

import tilefold
from models import build, parse
from onnx_ops import assert_same, floats, run_peer

YES, NO = np.array(True), np.array(False)


def int64(value):
    return np.array(value, np.int64)


def check(text, *calls, opset=21, expected=None):
    """Each call gives what ONNX Runtime or `expected` does, also in the evaluator."""
    proto = parse(text, opset)
    model = tilefold.compile(proto)
    for arrays in calls:
        want = expected(*arrays) if expected else run_peer(proto, *arrays)
        assert_same(model(*arrays), want)
        feeds = {value.name: array for value, array in zip(proto.graph.input, arrays)}
        assert_same(list(model._evaluate(feeds).values()), want)
        assert "kernel" in str(model.explain(feeds))
    return model


def flows(model, *arrays):
    """The kinds of branch and loop that a call runs."""
    feeds = {value.name: array for value, array in zip(model.inputs, arrays)}
    return set(re.findall(r"= (if|for|loop)\b", model._lower("graph", feeds)))


def assert_compiled_nothing(model, before, device):
    """A GPU has variants for aligned sizes and for others, which a later call may need."""
    assert model.compilations == before or device != "cpu"


def test_if_captures_outer_values():
    model = check(
        """g (bool c, float[N] x) => (float[] y, float[] z) {
            twice = Add(x, x)
            y, z = If(c) <
                then_branch = t () => (float[] a, float[] b) { a = Neg(twice) b = Identity(x) },
                else_branch = e () => (float[] a, float[] b) <float k = {3}> {
                    a = Mul(x, k) b = Identity(x) }>
        }""",
        *[(c, floats(n)) for c in (YES, NO) for n in (0, 1, 9)],
    )
    assert flows(model, YES, floats(3)) == {"if"}


SQUEEZE_IF_ONE = """g (float[N, M] x) => (float[] y) <int64[1] one = {1}> {
    size = Shape <start = 1> (x)
    is_one = Equal(size, one)
    c = Cast <to = 9> (is_one)
    z = If(c) <then_branch = t () => (float[] a) { a = Squeeze(x, one) },
               else_branch = e () => (float[] a) { a = Identity(x) }>
    y = Relu(z)
}"""


def test_if_on_sizes_costs_nothing_and_may_change_the_rank(device):
    def expected(x):
        return np.maximum(x[:, 0] if x.shape[1] == 1 else x, 0)

    model = check(SQUEEZE_IF_ONE, (floats(5, 4),), (floats(5, 1),), expected=expected)
    compiled = model.compilations
    for x in floats(7, 6), floats(6, 1), floats(0, 1), floats(3, 0):
        assert_same(model(x), expected(x))
        assert not flows(model, x)
    assert_compiled_nothing(model, compiled, device)


def test_ifs_on_sizes_with_every_mix_of_outcomes():
    check(
        """g (float[N] x, float[M] y) => (float[] a, float[] b) <int64 three = {3}> {
            n = Size(x)  m = Size(y)
            few = Less(n, three)  same = Equal(m, three)  other = Not(same)
            a = If(few) <then_branch = t () => (float[] r) { r = Concat <axis = 0> (x, y) },
                         else_branch = e () => (float[] r) { r = Neg(x) }>
            b = If(other) <then_branch = t () => (float[] r) { r = Abs(y) },
                           else_branch = e () => (float[] r) { r = Neg(a) }>
        }""",
        *[(floats(n), floats(m)) for n in (0, 2, 3) for m in (2, 3, 4)],
    )


def test_a_flag_picks_between_shapes_as_in_a_merged_decoder():
    model = check(
        """g (bool[1] use_cache, float[B, P] past, float[B, S] x) => (float[] present) {
            present = If(use_cache) <
                then_branch = t () => (float[] a) { a = Concat <axis = 1> (past, x) },
                else_branch = e () => (float[] a) { a = Neg(x) }>
        }""",
        *[(np.array([c]), floats(2, p), floats(2, 3)) for c in (False, True) for p in (0, 1, 5)],
    )
    assert not flows(model, np.array([True]), floats(2, 4), floats(2, 1))


def test_data_picks_between_shapes_without_compiling_again(device):
    model = check(
        """g (float[N] x, float[M] y) => (float[] z, float[] total) <float zero = {0}> {
            sum = ReduceSum <keepdims = 0> (x)
            c = Greater(sum, zero)
            picked, both = If(c) <
                then_branch = t () => (float[] a, float[] b) { a = Neg(y) b = Abs(y) },
                else_branch = e () => (float[] a, float[] b) {
                    positive = Greater(y, zero)  a = Compress(y, positive)  b = Neg(a) }>
            z = Mul(picked, both)
            total = ReduceSum(z)
        }""",
        *[(np.float32([sign]), floats(m)) for sign in (1, -1) for m in (0, 1, 40)],
    )
    compiled = model.compilations
    model(np.float32([-3]), floats(50))
    assert_compiled_nothing(model, compiled, device)


def test_a_branch_that_cannot_run_is_an_error_only_if_taken():
    model = build(
        """g (float[N] x, float[3] y) => (float[] z) <float zero = {0}, int64[1] four = {4}> {
            sum = ReduceSum <keepdims = 0> (x)
            c = Greater(sum, zero)
            z = If(c) <then_branch = t () => (float[] a) { a = Neg(x) },
                       else_branch = e () => (float[] a) {
                           places = NonZero(x)  a = Reshape(y, four) }>
        }"""
    )
    assert_same(model(np.float32([1, 2]), floats(3)), np.float32([-1, -2]))
    with pytest.raises(tilefold.Error, match="must keep the number of elements"):
        model(np.float32([-1]), floats(3))


def test_unsupported_ops_in_subgraphs_are_listed_with_the_rest():
    with pytest.raises(tilefold.Error, match=r"unsupported ops: Bar \(1\), Foo \(2\)"):
        build("""g (bool c, float x) => (float y) {
            w = Foo(x)
            y = If(c) <then_branch = t () => (float a) { a = Foo(w) },
                       else_branch = e () => (float a) { a = Bar(x) }>
        }""")


def test_functions_and_subgraphs_nest_in_each_other():
    check(
        """<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (bool c, float[N] x) => (float[] y) {
            y = If(c) <then_branch = t () => (float[] a) { a = my.Leak <slope = 0.5> (c, x) },
                       else_branch = e () => (float[] a) { a = Abs(x) }>
        }
        <domain: "my", opset_import: ["": 21]>
        Leak <slope> (flag, v) => (w) {
            w = If(flag) <
                then_branch = t () => (float[] r) { r = LeakyRelu <alpha: float = @slope> (v) },
                else_branch = e () => (float[] r) { r = Neg(v) }>
        }""",
        (YES, floats(9)),
        (NO, floats(9)),
    )


def test_counted_loop_takes_its_count_from_data(device):
    def expected(count, starts, x):
        sums = np.cumsum(x[: max(count, 0) * starts], axis=0)
        return [sums[-1] if len(sums) else np.zeros(3, np.float32), -sums]

    model = check(
        """g (int64 count, bool starts, float[N, 3] x) => (float[] last, float[] all)
            <float[3] zeros = {0, 0, 0}> {
            last, all = Loop(count, starts, zeros) <body = b (int64 i, bool c, float[3] sum)
                => (bool goes_on, float[3] next, float[3] out) {
                    goes_on = Identity(c)  row = Gather(x, i)  next = Add(sum, row)  out = Neg(next)
                }>
        }""",
        *[(int64(n), c, floats(6, 3)) for n in (-1, 0, 1, 4) for c in (YES, NO)],
        expected=expected,
    )
    compiled = model.compilations
    model(int64(5), YES, floats(6, 3))
    assert_compiled_nothing(model, compiled, device)
    assert flows(model, int64(5), YES, floats(6, 3)) == {"for"}
    with pytest.raises(tilefold.Error, match="out of range"):
        model(int64(7), YES, floats(6, 3))


def test_a_body_may_declare_its_number_and_condition_as_vectors():
    check(
        """g (int64 count, bool[1] starts, float[N, 3] x) => (float[] rows, bool[] truths) {
            rows, truths = Loop(count, starts) <body = b (int64[1] i, bool[1] c)
                => (bool[1] goes_on, float[] row, bool[] truth) {
                    goes_on = Identity(c)  row = Gather(x, i)  truth = Identity(c)
                }>
        }""",
        (int64(2), YES[None], floats(4, 3)),
    )


def test_a_condition_that_is_never_computed_cannot_fail():
    text = """g (int64 count, bool starts, int64 at, float[N] x, float[M] w) => (float[] y) {
        y = Loop(count, starts, x) <body = b (int64 i, bool c, float[] sum)
            => (bool goes_on, float[] next) {
                places = NonZero(x)  last = Gather<axis = 1>(places, at)
                level = Cast<to = 1>(last)  dot = MatMul(x, w)
                goes_on = Less(dot, level)  next = Add(sum, dot)
            }>
    }"""
    x = floats(3)
    calls = [(2, 1, floats(3)), (0, 9, floats(3)), (0, 1, floats(2))]
    check(text, *[(int64(count), YES, int64(at), x, w) for count, at, w in calls])


@pytest.mark.parametrize("most", ["", "most"])
def test_loop_with_a_condition_stacks_its_outputs(most):
    model = check(
        f"""g (int64 most, float limit, float[N] x)
            => (float[] last, float[] all, int64[] numbers) {{
            size = ReduceL1 <keepdims = 0> (x)
            starts = Less(size, limit)
            last, all, numbers = Loop({most or '""'}, starts, x)
                <body = b (int64 i, bool c, float[N] v)
                => (bool goes_on, float[N] next, float[N] out, int64 number) {{
                    next = Add(v, v)  total = ReduceL1 <keepdims = 0> (next)
                    goes_on = Less(total, limit)  out = Neg(v)  number = Identity(i)
                }}>
        }}""",
        *[(int64(m), np.float32(limit), floats(5)) for m in (1, 3, 99) for limit in (10, 1e9)],
    )
    last, stacked, numbers = model(int64(9), np.float32(0), floats(5))
    assert_same([last, stacked, numbers], [floats(5), floats(0, 5), int64([])])


DECODER = """g (int64 most, float[B, P] prompt) => (float[] tokens, float[] keys)
    <bool yes = {1}, int64[1] axes = {1}, float limit = {50}> {
    tokens, keys = Loop(most, yes, prompt, prompt) <body = b (int64 i, bool c, float[] t, float[] k)
        => (bool goes_on, float[] more, float[] longer) {
            weighted = Mul(t, k)  mean = ReduceMean(weighted, axes)  token = Cos(mean)
            more = Concat <axis = 1> (t, token)  key = Neg(token)
            longer = Concat <axis = 1> (k, key)
            total = ReduceL1 <keepdims = 0> (more)
            goes_on = CONDITION
        }>
}"""


@pytest.mark.parametrize("condition", ["Identity(c)", "Less(total, limit)"])
def test_carried_values_grow_without_compiling_again(condition, device):
    model = check(
        DECODER.replace("CONDITION", condition),
        *[(int64(most), floats(2, p)) for most in (0, 1, 70) for p in (1, 4)],
    )
    compiled = model.compilations
    model(int64(33), floats(2, 7))
    assert_compiled_nothing(model, compiled, device)
    tokens, keys = model.outputs
    assert tokens.shape == keys.shape


def test_carried_values_that_start_alike_may_part():
    check(
        """g (int64 n, float[N] x) => (float[] a, float[] b, float[] c) <float zero = {0}> {
            a, b, c = Loop(n, "", x, x, x)
                <body = l (int64 i, bool k, float[] p, float[] q, float[] r)
                => (bool goes_on, float[] longer, float[] old, float[] kept) {
                    goes_on = Identity(k)  longer = Concat <axis = 0> (p, q)  old = Identity(p)
                    less = Sub(r, mean)  positive = Greater(less, zero)
                    kept = Compress(less, positive)
                }>
            mean = ReduceMean <keepdims = 0> (x)
        }""",
        *[(int64(n), np.abs(floats(size))) for n in (0, 1, 2, 5) for size in (1, 20)],
    )


@pytest.mark.parametrize("condition", ["Identity(c)", "Less(i, two)"])
def test_the_trip_number_may_be_a_size(condition):
    check(
        f"""g (int64 n, float[N] x) => (float[] sums)
            <bool yes = {{1}}, int64 two = {{2}}, int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
            sums = Loop(n, yes) <body = b (int64 i, bool c) => (bool goes_on, float[] sum) {{
                goes_on = {condition}
                at = Unsqueeze(i, zero)  from = Sub(at, one)  to = Add(at, one)
                part = Slice(x, from, to)  sum = ReduceSum(part)
            }}>
        }}""",
        (int64(6), floats(4)),
        (int64(2), floats(1)),
    )


def test_stacked_outputs_must_keep_one_shape():
    model = build("""g (int64 n) => (int64[] all) <int64 zero = {0}, int64 one = {1}> {
        all = Loop(n, "") <body = b (int64 i, bool c) => (bool goes_on, int64[] some) {
            goes_on = Identity(c)  some = Range(zero, i, one) }>
    }""")
    assert model(int64(1)).shape == (1, 0)
    with pytest.raises(tilefold.Error, match=r"one shape .* they give \[0\] and \[1\]"):
        model(int64(2))


def test_loops_nest_and_see_each_others_values():
    check(
        """g (int64 n, float[N] x) => (float[] y) {
            y = Loop(n, "", x) <body = b (int64 i, bool c, float[] v) => (bool go, float[] w) {
                go = Identity(c)
                w = Loop(i, "", v) <body = d (int64 j, bool e, float[] u) => (bool on, float[] t) {
                    on = Identity(e)  s = Sin(u)  m = ReduceMax(v)  t = Concat <axis = 0> (s, m) }>
            }>
        }""",
        *[(int64(n), floats(3)) for n in (0, 1, 4)],
    )


@pytest.mark.parametrize(
    ("input_axis", "output_axis", "input_direction", "output_direction"),
    [(0, 0, 0, 0), (1, -1, 1, 0), (-1, 1, 0, 1), (2, 2, 1, 1)],
)
@pytest.mark.parametrize("update", ["Add(s, row)", "Identity(s)"])
def test_scan_axes_and_directions(
    input_axis, output_axis, input_direction, output_direction, update
):
    def expected(state, x):
        rows = np.moveaxis(x, input_axis, 0)[:: -1 if input_direction else 1]
        states = state + np.cumsum(rows, axis=0) * update.startswith("Add")
        stacked = (states * rows)[:: -1 if output_direction else 1]
        return [states[-1] if len(rows) else state, np.moveaxis(stacked, 0, output_axis)]

    model = check(
        f"""g (float[A, B] state, float[X, Y, Z] x) => (float[] last, float[] all) {{
            last, all = Scan(state, x) <num_scan_inputs = 1,
                scan_input_axes = [{input_axis}], scan_output_axes = [{output_axis}],
                scan_input_directions = [{input_direction}],
                scan_output_directions = [{output_direction}],
                body = b (float[] s, float[] row) => (float[] next, float[] out) {{
                    next = {update}  out = Mul(next, row) }}>
        }}""",
        *[(floats(2, 3), np.moveaxis(floats(n, 2, 3), 0, input_axis)) for n in (0, 1, 5)],
        expected=expected,
    )
    x = np.moveaxis(floats(4, 2, 3), 0, input_axis)
    assert flows(model, floats(2, 3), x) == ({"for"} if update.startswith("Add") else set())


PARALLEL_BODIES = {
    "product": "t = Transpose(s)  p = MatMul(row, t)  out = Softmax(p)",
    "both vary": "t = Transpose(row)  out = MatMul(row, t)",
    "views": "c = Concat <axis = 0> (row, s)  p = Pad(c, pads)  out = Slice(p, one, three, one)",
    "gather": "i = ArgMax <axis = 1, keepdims = 0> (row)  out = Gather <axis = 1> (s, i)",
    "gather from it": "i = ArgMin <axis = 1, keepdims = 0> (s)  out = Gather <axis = 1> (row, i)",
    "routines": "v, i = TopK(row, three)  g = GatherElements <axis = 1> (row, i)"
    "  out = CumSum(g, axis)",
    "windows": "u = Unsqueeze(row, one)  out = MaxPool <kernel_shape = [2]> (u)",
    "broadcast": "m = ReduceMax <keepdims = 0> (row)  shape = Shape(s)  out = Expand(m, shape)",
    "unused": "out = Neg(s)",
    "scatter": "i = ArgMax <axis = 1> (row)  m = ReduceMin(row, one)"
    "  out = ScatterElements <axis = 1> (row, i, m)",
}


@pytest.mark.parametrize("name", PARALLEL_BODIES)
def test_scan_with_unchanged_state_is_a_parallel_axis(name):
    model = check(
        f"""g (float[A, K] state, float[T, B, K] x) => (float[] all)
            <int64[1] one = {{1}}, int64[1] three = {{3}}, int64[4] pads = {{1, 1, 0, 2}},
             int64 axis = {{1}}> {{
            same, all = Scan(state, x) <num_scan_inputs = 1,
                body = b (float[] s, float[] row) => (float[] next, float[] out) {{
                    next = Identity(s)  {PARALLEL_BODIES[name]} }}>
        }}""",
        (floats(3, 5), floats(6, 2, 5)),
        (floats(1, 4), floats(1, 1, 4)),
    )
    assert flows(model, floats(3, 5), floats(6, 2, 5)) == ({"for"} if name == "scatter" else set())


def test_distances_by_scan_compile_like_the_broadcast_spelling():
    ending = "root = Sqrt(d)  nearest, index = TopK <largest = 0> (root, k) }"
    start = """g (float[N, D] x, float[M, D] points) => (float[] nearest, int64[] index)
        <int64[1] k = {3}, int64[1] one = {1}, int64[1] two = {2}> {"""
    arrays = floats(20, 7), floats(300, 7)
    scanned = check(
        start
        + """same, all = Scan(x, points) <num_scan_inputs = 1,
                body = b (float[] s, float[] point) => (float[] next, float[] out) {
                    next = Identity(s)  gap = Sub(s, point)
                    out = ReduceSumSquare <keepdims = 0> (gap, one) }>
            d = Transpose(all)"""
        + ending,
        arrays,
    )
    spelled = build(
        start
        + """rows = Unsqueeze(x, one)  gap = Sub(rows, points)
            d = ReduceSumSquare <keepdims = 0> (gap, two)"""
        + ending
    )
    assert len(scanned.explain().kernels) == len(spelled.explain().kernels)
    assert scanned._lower("tile") == spelled._lower("tile")


@pytest.mark.parametrize("lengths", ["", "lengths"])
@pytest.mark.parametrize("direction", [0, 1])
def test_scan_of_opset_8(lengths, direction):
    check(
        f"""g (int64[B] lengths, float[B, 2] state, float[B, T, 2] x)
            => (float[] last, float[] all) {{
            last, all = Scan({lengths or '""'}, state, x) <num_scan_inputs = 1,
                directions = [{direction}],
                body = b (float[2] s, float[2] row) => (float[2] next, float[2] out) {{
                    next = Add(s, row)  out = Mul(next, row) }}>
        }}""",
        (int64([4, 1, 2]), floats(3, 2), floats(3, 4, 2)),
        (int64([1]), floats(1, 2), floats(1, 1, 2)),
        opset=8,
    )


def test_sequences_within_a_model():
    check(
        """g (float[N, 4] x, int64 at)
            => (float[] joined, float[] picked, int64 count, float[] mapped)
            <int64 three = {3}, int64 first = {0}> {
            parts = SplitToSequence <axis = 1> (x, three)
            more = SequenceInsert(parts, x, first)
            fewer = SequenceErase(more)
            joined = ConcatFromSequence <axis = -1> (fewer)
            columns = SplitToSequence <axis = 1, keepdims = 0> (x)
            picked = SequenceAt(columns, at)
            count = SequenceLength(columns)
            shifted = SequenceMap(columns, picked) <body = b (float[] a, float[] b) => (float[] c) {
                c = Sub(a, b) }>
            mapped = ConcatFromSequence <axis = 0, new_axis = 1> (shifted)
        }""",
        *[(floats(n, 4), int64(at)) for n in (1, 5) for at in (-1, 2)],
    )


def test_sequences_pass_through_branches_and_unrolled_loops():
    check(
        """g (bool flag, float[N] x) => (float[] y) <bool yes = {1}> {
            one = SequenceConstruct(x)
            start = If(flag) <
                then_branch = t () => (seq(float[]) s) { s = SequenceInsert(one, x) },
                else_branch = e () => (seq(float[]) s) { s = SequenceEmpty() }>
            n = Size(x)
            list = Loop(n, yes, start) <body = b (int64 i, bool c, seq(float[]) s)
                => (bool goes_on, seq(float[]) longer) {
                    goes_on = Identity(c)  v = Gather(x, i)  w = Mul(x, v)
                    longer = SequenceInsert(s, w) }>
            y = ConcatFromSequence <axis = 0> (list)
        }""",
        *[(flag, floats(n)) for flag in (YES, NO) for n in (1, 3)],
    )


def test_optionals_within_a_model():
    check(
        """g (float[N] x) => (float[] y, bool has) {
            some = Optional(x)  y = OptionalGetElement(some)
            none = Optional <type = float[N]> ()  has = OptionalHasElement(none)
        }""",
        (floats(3),),
    )


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SequenceConstruct(x)", 'output "y": a sequence is unsupported'),
        ("s = SequenceConstruct(x)  y = Neg(s)", "expected a tensor, but got a sequence"),
        ("s = SequenceConstruct(x)  y = SequenceAt(s, two)", "position 2 is out of range"),
        (
            """y = If(c) <then_branch = t () => (a) { a = Neg(x) },
                          else_branch = e () => (a) { a = Neg(two) }>""",
            "equal types, but value 0 is float32 and int64",
        ),
        (
            'y = Loop(two, "", x) <body = b (i, k) => (l, v) { l = Not(k)  v = Neg(x) }>',
            "must take 3 inputs, but takes 2",
        ),
        (
            'y = Loop(two, "", x) <body = b (i, k, u) => (l, v) { l = Not(k)  v = Flatten(u) }>',
            r"keep their types and ranks, but float32\[N\] becomes float32\[N, 1\]",
        ),
        (
            "y = Scan(x) <num_scan_inputs = 2, body = b (u) => (v) { v = Neg(u) }>",
            "2 inputs to scan, but only 1",
        ),
        (
            "y = Scan(x) <num_scan_inputs = 1, body = b (u) => (v) { v = Neg(w) }>",
            'uses "w", which nothing defines',
        ),
    ],
)
def test_mistakes_are_named(nodes, message):
    with pytest.raises(tilefold.Error, match=message):
        build(f"g (bool c, float[N] x) => (y) <int64 two = {{2}}> {{ {nodes} }}")
