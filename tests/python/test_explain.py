"""What `explain` says about the bytes that kernels move, and why they are apart."""

import collections
import itertools
import json

import numpy as np
import onnx
import pytest

import minilm
import tilefold
from models import build, parse
from programs import BUILD, execute

PRODUCT = "g (float[m, k] x, float[k, n] w) => (y) { p = MatMul(x, w) y = Softmax(p) }"
M, N, K = SIZES = (7, 110, 13)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(float[m, n] x) => (y) { y = Softmax(x) }", 8 * M * N),
        ("(float[m, n] x) => (y) { y = ArgMax<axis=1>(x) }", 4 * M * N + 8 * M),
        ("(float16[m, n] x, float16[n] b) => (y) { y = Add(x, b) }", 4 * M * N + 2 * N),
        ("(float[n, n] x) => (y) { t = Transpose(x) y = Add(x, t) }", 8 * N * N),
        (PRODUCT[2:], 4 * (M * K + K * N + M * N)),
        ("(float[m, n] x, float[k, n] z) => (y) { y = Concat<axis=0>(x, z) }", 8 * (M + K) * N),
        ("(float[n, k] x, int64[m] i) => (y) { y = Gather(x, i) }", 8 * M * K + 8 * M),
        ("(float[m, k] x, int64[n] i) => (y) { y = Gather(x, i) }", 4 * (M + N) * K + 8 * N),
        ("(float[m, 9] x) => (y) <int64 i = {2}> { y = Gather<axis=1>(x, i) }", 8 * M),
        ("(float[m, k, n] x) => (y) { y = MaxPool<kernel_shape=[3]>(x) }", 4 * M * K * (2 * N - 2)),
        (
            "(float[m, n] x) => (y, i) <int64[1] c = {5}> { y, i = TopK(x, c) }",
            4 * M * N + 12 * M * 5,
        ),
        (
            """(float[m, k] q, float[k, n] kt, float[n, k] v) => (y)
               { s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, v) }""",
            8 * (M + N) * K,
        ),
    ],
)
def test_bytes_count_each_element_once_and_no_scratch(text, expected):
    model, sizes = build("g " + text), dict(zip("mnk", SIZES))
    feeds = {i.name: np.zeros([sizes.get(s, s) for s in i.shape], i.dtype) for i in model.inputs}
    sizes = {size: sizes[size] for i in model.inputs for size in i.shape if size in sizes}
    (kernel,) = model.explain(feeds).kernels
    assert kernel.bytes_moved == expected
    assert model.explain(sizes=sizes).kernels == [kernel]

    (symbolic,) = model.explain().kernels
    assert symbolic.bytes_moved is None
    assert eval(symbolic.bytes_formula, sizes) == expected


def test_only_unknown_sizes_need_variants():
    assert build("g (float[9, 100] x) => (y) { y = Softmax(x) }").explain().kernels[0].variants == 1
    report = build("g (float[m, n] x) => (y) { y = Softmax(x) }").explain()
    assert report.kernels[0].variants > 1
    assert f"variants  {report.kernels[0].variants}" in str(report)


def test_the_report_prints_the_bytes():
    model = build("g (float[n] x) => (y) { y = Neg(x) }")
    assert "moves     8*n bytes" in str(model.explain())
    assert "moves     8*n = 2.4 MB" in str(model.explain(sizes={"n": np.int64(300_000)}))
    fixed = build("g (float[10] x) => (y) { y = Neg(x) }").explain()
    assert fixed.kernels[0].bytes_moved == 80
    assert "moves     80 bytes" in str(fixed)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"m": 1, "n": 1}, 'size "k" is missing; the model\'s sizes are k, m, n'),
        ({"m": 1, "n": 1, "k": 1, "j": 1}, 'there is no size "j"'),
        ({"m": 1, "n": 1, "k": -1}, 'size "k" must not be negative'),
        ({"m": 1, "n": 2, "k": 3}, "the inner sizes must be equal"),
        ({"m": 2**62, "n": 2**62, "k": 2**62}, "64 bits"),
        ({"m": 2**64}, "sizes must be a dict of 64-bit integers"),
        ({"m": 1.0}, "sizes must be a dict of 64-bit integers"),
        ([3], "sizes must be a dict of 64-bit integers"),
    ],
)
def test_wrong_sizes_are_an_error(sizes, message):
    model = build("g (float[m, k] x, float[n, 2] w) => (y) { y = MatMul(x, w) }")
    with pytest.raises(tilefold.Error, match=message):
        model.explain(sizes=sizes)


def test_sizes_cannot_always_stand_for_inputs():
    model = build("g (float[m] x, float[n] z) => (y) { y = Add(x, z) }")
    feeds = {"x": np.zeros(5, np.float32), "z": np.zeros(1, np.float32)}
    assert model.explain(feeds).kernels[0].bytes_moved == 44
    with pytest.raises(tilefold.Error, match="give the inputs of a call"):
        model.explain(sizes={"m": 5, "n": 1})
    with pytest.raises(tilefold.Error, match="not both"):
        model.explain(feeds, sizes={"m": 5, "n": 1})


def test_the_command_takes_sizes(tmp_path):
    onnx.save(parse(PRODUCT), path := tmp_path / "model.onnx")
    report = tilefold.compile(path).explain(sizes={"m": M, "n": N, "k": K})
    command = [BUILD / "tilefold", "explain", path, f"--size=m={M}", "--size", f"n={N}"]
    assert 'size "k" is missing' in execute(*command, status=1).stderr
    command += ["--size", f"k={K}"]
    assert str(report) in execute(*command).stdout
    kernels = json.loads(execute(*command, "--json").stdout)["kernels"]
    assert kernels == [vars(kernel) for kernel in report.kernels]


def boundaries(graph, report):
    """The pairs of kernels of which, by the graph's edges, the first feeds the second."""
    homes = collections.defaultdict(set)
    for index, kernel in enumerate(report.kernels):
        for label in kernel.nodes:
            homes[label].add(index)
    makers, pairs = collections.defaultdict(set), set()  # the kernels that compute each value
    for node in graph.node:
        here = homes[f'node "{node.name or node.output[0]}" ({node.op_type})']
        if node.op_type == "ScatterElements":  # a kernel works out the places for a routine
            pairs.add((min(here), max(here)))
            here = {max(here)}
        sources = [makers[name] for name in node.input if node.op_type != "Shape"]
        for consumer, source in itertools.product(here, sources):
            if consumer not in source and (earlier := [k for k in source if k < consumer]):
                pairs.add((max(earlier), consumer))
        if node.op_type in ("Softmax", "LayerNormalization"):  # its last step may join its readers
            pairs |= {(min(here), reader) for reader in sorted(here)[1:]}
        for name in node.output:
            makers[name] = here or set().union(*sources)  # a reshape is in no kernel
    return pairs


def assert_each_boundary_has_a_reason(proto):
    report = tilefold.compile(proto).explain()
    pairs = boundaries(proto.graph, report)
    assert len(pairs) >= len(report.kernels) - 1 > 0, report
    for producer, consumer in pairs:
        named = {reason.split(" stays apart: ")[0] for reason in report.kernels[consumer].reasons}
        assert named & set(report.kernels[producer].nodes), (producer, consumer, report)
    for index, kernel in enumerate(report.kernels):
        earlier = {node for other in report.kernels[:index] for node in other.nodes}
        assert {reason.split(" stays apart: ")[0] for reason in kernel.reasons} <= earlier, report


APART = {
    "layer": """(int64[b, s] ids) => (y) {
        e = Gather(w, ids) x = LayerNormalization(e, g) q = MatMul(x, w) q2 = Tanh(q)
        k = MatMul(q2, w) kt = Transpose<perm=[0, 2, 1]>(k) scores = MatMul(q2, kt)
        p = Softmax(scores) a = MatMul(p, x) o = MatMul(a, w) r = Add(o, x)
        n = LayerNormalization(r, g2) u = MatMul(n, w) h = Gelu(u) d = MatMul(h, w) r2 = Add(d, n)
        y = LayerNormalization(r2, g3) }""",
    "gather": """(float[m, n] x, float[k, m] z) => (y) {
        p = Softmax(x) i = ArgMax<axis=1, keepdims=0>(z) rows = Gather(p, i) y = Exp(rows) }""",
    "scan": """(float[m, n] x) => (y) {
        e = Exp(x) c = CumSum(e, one) d = CumSum(c, one) y = Log(d) }""",
    "top-k": """(float[m, n] x) => (y) {
        p = Softmax<axis=0>(x) v, i = TopK(p, five) y = GatherElements<axis=1>(x, i) }""",
    "scatter": """(float[m, n] x, int64[m, n] i) => (y) {
        e = Exp(x) s = ScatterElements(e, i, x) y = Softmax(s) }""",
    "computed indices": "(float[m, n] x, int64[k] i) => (y) { j = Abs(i) y = Gather(x, j) }",
    "two readers": """(float[m, n] x) => (y, z) {
        p = Softmax<axis=0>(x) y = ReduceMax(p, last) z = CumSum(p, one) }""",
    "concatenation": """(float[m, n] x) => (y) {
        a = Softmax<axis=0>(x) b = Softmax(x) c = Concat<axis=0>(a, b) y = Softmax(c) }""",
}


@pytest.mark.parametrize("name", APART)
def test_each_boundary_has_a_reason(name):
    proto, w = parse("g " + APART[name]), np.random.default_rng(0).random((64, 64), np.float32)
    weights = {"w": w, "g": w[0], "g2": w[1], "g3": w[2]}
    for label, value in (weights | {"one": 1, "five": [5], "last": [-1]}).items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), label))
    assert_each_boundary_has_a_reason(proto)


@pytest.mark.slow
def test_each_boundary_in_minilm_has_a_reason():
    assert_each_boundary_has_a_reason(onnx.load(minilm.download()))
