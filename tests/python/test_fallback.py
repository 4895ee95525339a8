"""Models that run partly in ONNX Runtime, against running all of them there."""

import pickle
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

import tilefold
from models import parse
from onnx_ops import floats
from placements import BFLOAT16
from programs import python
from random_graphs import generate
from random_graphs.builder import RUNS
from test_random_graphs import difference

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "com.microsoft": 1, "my": 1]>'
# tilefold has neither Binarizer nor Inverse.
MIDDLE = """g (float[n, 3] x, float[3] bias = {1, 2, 3}) => (float[n, 3] y, float[n, 1] total) {
  shifted = Add(x, bias)
  [step] steps = ai.onnx.ml.Binarizer<threshold = 2.0>(shifted)
  y = Mul(steps, x)
  one = Constant<value = int64[1] {1}>()
  total = ReduceSum(shifted, one)
}"""


def model_of(text):
    return parse(text if text.lstrip().startswith("<") else HEADER + text)


def peer(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def check(text, *calls, **options):
    """The compiled model, once it has agreed with ONNX Runtime on each call."""
    proto = model_of(text)
    model = tilefold.compile(proto, **(options or {"fallback": True}))
    for feeds in calls:
        for got, want in zip(model.run(feeds).values(), peer(proto, feeds), strict=True):
            if isinstance(want, np.ndarray) and want.dtype.kind == "f":
                assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)
            else:
                np.testing.assert_equal(got, want)
    return model


def foreign_ops(model, feeds=None):
    pieces = model.explain(feeds).fallbacks
    return [[node[node.rindex("(") + 1 : -1] for node in piece] for piece in pieces]


@pytest.fixture(scope="module")
def middle():
    return check(MIDDLE, *({"x": floats(n, 3)} for n in (0, 1, 9)))


def test_nothing_falls_back_unasked():
    proto = model_of(MIDDLE)
    for make in (tilefold.compile, lambda p: tilefold.InferenceSession(p.SerializeToString())):
        with pytest.raises(tilefold.Error, match=r"ai.onnx.ml.Binarizer \(1\).*fallback=True"):
            make(proto)
    with pytest.raises(tilefold.Error, match="Binarizer"):
        tilefold.compile(proto, fallback_ops=["Mul"])
    assert tilefold.compile(proto, outputs=["total"], fallback=True).explain().fallbacks == []


def test_it_behaves_as_a_model(middle):
    x, bias = floats(4, 3), floats(3)
    assert repr(middle) == (
        "<tilefold.Model (x: float32[n, 3]) -> (y: float32[n, 3], total: float32[n, 1])>"
    )
    assert [str(info) for info in middle.optional_inputs] == ["bias: float32[3]"]
    y, total = middle(x, bias=bias)
    assert_array_equal(y, (x + bias > 2) * x)
    out = np.empty_like(total)
    assert middle(x[::-1].astype(">f4"), out=(None, out))[1] is out
    assert_allclose(out, middle._evaluate({"x": x})["total"][::-1], rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m(), r'takes 1 input \("x"\), but the call passes 0'),
        (lambda m: m.run({}), 'input "x" is missing'),
        (lambda m: m.run({"x": floats(1, 3), "steps": floats(1, 3)}), 'no input "steps"'),
        (lambda m: m(floats(2, 4)), 'axis 1 of input "x" must be 3'),
        (lambda m: m(floats(2, 3), out=(floats(1, 3), None)), r"must be float32\[2, 3\]"),
        (lambda m: m(x := floats(2, 3), out=(x, None)), "overlaps"),
        (lambda m: m.explain(sizes={"k": 1}), 'no size "k"'),
        (lambda m: m.to_onnx(), "runs partly in ONNX Runtime"),
    ],
)
def test_a_mistake(middle, call, message):
    with pytest.raises(tilefold.Error, match=message):
        call(middle)


def test_the_report_lists_the_pieces(middle):
    feeds = {"x": floats(8, 3)}
    for report in (middle.explain(), middle.explain(sizes={"n": 8}), middle.explain(feeds)):
        assert report.fallbacks == [['node "step" (Binarizer)']]
        assert str(report).startswith("3 pieces, 1 in ONNX Runtime\n")
        assert 'piece 1, in ONNX Runtime\n  computes  node "step" (Binarizer)' in str(report)
        assert 'node "y" (Mul)' in report.kernels[-1].nodes
    assert "&quot;step&quot; (Binarizer)" in report.html()
    assert pickle.loads(pickle.dumps(report)) == report
    assert all(kernel.seconds > 0 for kernel in middle.explain(feeds, profile=True).kernels)


def test_independent_nodes_share_a_piece():
    text = """g (float[n, 2] x) => (float[n, 2] y) {
      a = ai.onnx.ml.Binarizer(x)
      b = Neg(a)
      negated = Neg(x)
      c = ai.onnx.ml.Binarizer(negated)
      d = ai.onnx.ml.Binarizer<threshold = -1.0>(c)
      y = Sum(b, d, x)
    }"""
    assert foreign_ops(check(text, {"x": floats(5, 2)})) == [["Binarizer"] * 3]


RESHAPED = """g (float[n, m] x) => (float[?, ?] y) {
  shape = Shape(x)
  order = Constant<value = int64[2] {1, 0}>()
  swapped = Gather(shape, order)
  text = Cast<to = 8>(swapped)
  parsed = Cast<to = 7>(text)
  scaled = Exp(x)
  steps = ai.onnx.ml.Binarizer<threshold = 1.0>(scaled)
  turned = Reshape(steps, %s)
  y = Softmax(turned)
}"""


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ("swapped", {"fallback": True}, [["Binarizer"]]),
        ("swapped", {"fallback_ops": ["Binarizer", "Gather"]}, [["Binarizer"]]),
        ("parsed", {"fallback": True}, [["Cast", "Cast", "Binarizer", "Reshape"]]),
    ],
)
def test_new_sizes_compile_nothing(shape, options, expected):
    calls = [{"x": floats(n, m)} for n, m in [(1, 1), (2, 3), (7, 5), (40, 33)]]
    model = tilefold.compile(proto := model_of(RESHAPED % shape), precompile=True, **options)
    compiled = model.compilations
    for feeds in calls:
        assert_allclose(model(**feeds), peer(proto, feeds)[0], rtol=1e-5, strict=True)
    assert model.compilations == compiled
    assert foreign_ops(model) == expected


def test_a_named_op_on_sizes_runs_in_onnx_runtime_if_that_needs_it():
    text = RESHAPED.replace("float[?, ?] y", "float[?, ?] y, int64[2] swapped") % "swapped"
    model = check(text, {"x": floats(2, 3)}, fallback_ops=["Binarizer", "Gather"])
    assert foreign_ops(model) == [["Gather", "Binarizer"]]


def test_ranks_are_known_behind_a_computed_shape_and_no_guess_is_trusted():
    text = """g (float[n, 6] x) => (float[?, 3, 2] y) <int64[1] zero = {0}, int64[1] four = {4}> {
      rows = Shape<end = 1>(x)
      rest = Constant<value_ints = [3, 2]>()
      shape = Concat<axis = 0>(rows, rest)
      heads = Reshape(x, shape)
      first = Slice(heads, zero, four)
      p = Softmax(first)
      y = Neg(p)
    }"""
    calls = [{"x": floats(n, 6)} for n in (2, 9)]
    model = check(text, *calls, fallback_ops=["Softmax"])
    assert model.outputs[0].shape == ("?", 3, 2)
    assert foreign_ops(model) == [["Softmax"]]


def test_named_ops_and_the_types_of_another_domain():
    text = """g (float[n, 2, 2] x) => (float[n, 2, 2] y) {
      e = Exp(x)
      inverse = com.microsoft.Inverse(e)
      r = Relu(inverse)
      y = Tanh(r)
    }"""
    feeds = {"x": floats(3, 2, 2)}
    assert foreign_ops(check(text, feeds)) == [["Inverse"]]
    named = ["com.microsoft.Inverse", "ai.onnx.Relu", "Conv"]
    assert foreign_ops(check(text, feeds, fallback_ops=named)) == [["Inverse", "Relu"]]


def test_a_rank_that_only_a_call_shows():
    text = "g (float[] x) => (float[] y) { steps = ai.onnx.ml.Binarizer(x) y = Neg(steps) }"
    with pytest.warns(RuntimeWarning, match="cannot be compiled before a call"):
        model = check(text, {"x": floats(3)}, {"x": floats(2, 2)}, fallback=True, precompile=True)
    assert foreign_ops(model) == [["Binarizer"]]


def test_strings_sequences_and_maps():
    text = """g (string[n] words, float[n, 2] x)
        => (seq(map(int64, float)) scores, string[n] text, seq(float[?, 2]) rows, string[n] words) {
      numbers = Cast<to = 1>(words)
      axes = Constant<value = int64[1] {1}>()
      column = Unsqueeze(numbers, axes)
      logits = Mul(x, column)
      p = Softmax(logits)
      scores = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 9]>(x)
      best = ArgMax<axis = 1, keepdims = 0>(p)
      text = Cast<to = 8>(best)
      rows = SplitToSequence(x)
    }"""
    feeds = {"words": np.array(["1.5", "-2"], object), "x": floats(2, 2)}
    model = check(text, feeds)
    assert foreign_ops(model) == [["Cast", "ZipMap", "SplitToSequence"], ["Cast"], []]
    data = model_of(text).SerializeToString()
    ours, theirs = (
        tilefold.InferenceSession(data, fallback=True),
        onnxruntime.InferenceSession(data),
    )
    for getter in ("get_inputs", "get_outputs"):
        mine, wanted = (
            [(a.name, a.type, a.shape) for a in getattr(s, getter)()] for s in (ours, theirs)
        )
        assert mine == wanted
    listed = {"words": ["1.5", "-2"], "x": [[1, 2], [3, 4]]}
    assert ours.run(["text"], listed)[0].tolist() == ["1", "0"]


def test_an_old_opset():
    text = """<ir_version: 3, opset_import: ["": 7]>
    g (float[n, 2] x, float[2] w = {1, 2}) => (float[n, 2] y) {
      scaled = Mul(x, w)
      y = Affine<alpha = 2.0, beta = 1.0>(scaled)
    }"""
    assert foreign_ops(check(text, {"x": floats(3, 2)})) == [["Affine"]]


def test_an_old_files_initialisers_are_constants():
    text = """<ir_version: 3, opset_import: ["": 9, "ai.onnx.ml": 1]>
    g (float[n, 4] x, int64[3] shape = {-1, 2, 2}) => (float[n, 2, 2] y) {
      cube = Reshape(x, shape)
      steps = ai.onnx.ml.Binarizer(cube)
      y = Neg(steps)
    }"""
    compiled = tilefold.compile(model_of(text), fallback=True, precompile=True).compilations
    model = check(text, {"x": floats(3, 4)}, fallback=True, precompile=True)
    assert model.compilations == compiled


def test_a_refused_setting():
    text = """g (float[n] x) => (float[n] y) <float ratio = {0.5}, bool training = {1}> {
      kept = Dropout(x, ratio, training)
      y = Neg(kept)
    }"""
    model = check(text)
    assert foreign_ops(model) == [["Dropout"]]
    assert set(model(np.ones(200, np.float32))) == {0, -2}


def test_functions_are_cut_and_branches_are_not():
    text = """g (float[n, 2] x, bool flag) => (float[n, 2] y) {
      a = my.Layer<bar = 0.5>(x)
      y = If(flag) <
        then_branch = yes () => (float[n, 2] b) { b = ai.onnx.ml.Binarizer(a) },
        else_branch = no () => (float[n, 2] c) { c = Add(a, x) }>
    }
    <domain: "my", opset_import: ["": 21, "ai.onnx.ml": 3]>
    Layer <bar> (in) => (out) {
      t = Tanh(in)
      steps = ai.onnx.ml.Binarizer<threshold: float = @bar>(t)
      out = Sub(steps, t)
    }"""
    calls = [{"x": floats(4, 2), "flag": np.array(flag)} for flag in (False, True)]
    assert foreign_ops(check(text, *calls)) == [["Binarizer"], ["If"]]
    whole = check(text, *calls, fallback=True, fallback_ops=["my.Layer"])
    assert foreign_ops(whole) == [["Layer", "If"]]


def test_bfloat16_crosses_between_the_engines():
    text = """g (bfloat16[n, 2] x) => (bfloat16[2, n] y) {
      negated = Neg(x)
      turned = Transpose(negated)
      y = Abs(turned)
    }"""
    x = floats(3, 2).astype(BFLOAT16)
    model = tilefold.compile(model_of(text), fallback_ops=["Transpose"])
    assert_array_equal(model(x), abs(x.T), strict=True)


def test_assumptions_are_checked():
    model = check(MIDDLE, {"x": floats(4, 3)}, fallback=True, assume=["n <= 4"])
    with pytest.raises(tilefold.Error, match="n <= 4"):
        model(floats(5, 3))
    with pytest.raises(tilefold.Error, match='"k"'):
        check(MIDDLE, fallback=True, assume=["k <= 4"])


def two_layers(size):
    model = model_of(f"""g (float[n, {size}] x) => (float[n, {size}] y) {{
      h = MatMul(x, first)
      y = Gemm(h, second)
    }}""")
    weights = [np.full((size, size), scale / size, np.float32) for scale in (2, 3)]
    model.graph.initializer.extend(map(numpy_helper.from_array, weights, ["first", "second"]))
    return model


def test_external_data(tmp_path, monkeypatch):
    onnx.save(two_layers(200), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    monkeypatch.chdir(tmp_path)
    model = tilefold.compile("m.onnx", fallback_ops=["Gemm"])
    assert_allclose(model(np.ones((2, 200), np.float32)), 6, rtol=1e-5)
    with pytest.raises(tilefold.Error, match='^m.onnx: input "x"'):
        model(np.ones(3))


def test_external_data_behind_links(tmp_path):
    """As in a model cache, and with a weight in a node too."""
    model = two_layers(40)
    second = model.graph.initializer.pop()
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["second"], value=second))
    (snapshot := tmp_path / "snapshot").mkdir()
    apart = {"all_tensors_to_one_file": False, "convert_attribute": True}
    onnx.save(model, snapshot / "m.onnx", save_as_external_data=True, **apart)
    for name in ("first", "second", "m.onnx"):
        (tmp_path / name).mkdir()
        (snapshot / name).rename(tmp_path / name / "blob")
        (snapshot / name).symlink_to(f"../{name}/blob")
    for op in ("MatMul", "Gemm"):
        model = tilefold.compile(snapshot / "m.onnx", fallback_ops=[op])
        assert_allclose(model(np.ones((2, 40), np.float32)), 6, rtol=1e-5)


@pytest.mark.parametrize("location", ["../weights", "{folder}/weights", ""])
def test_external_data_is_named_from_the_models_folder(tmp_path, location):
    model = two_layers(40)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location.format(folder=tmp_path)
    (tmp_path / "inner").mkdir()
    (path := tmp_path / "inner" / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(tilefold.Error, match='relative path without ".."'):
        tilefold.compile(path, fallback_ops=["MatMul", "Gemm"])


@pytest.mark.cpu_only
def test_weights_are_not_held_twice(tmp_path):
    onnx.save(two_layers(2048), tmp_path / "m.onnx")
    script = """
import ctypes, sys, numpy as np, onnx, onnxruntime, tilefold
def held(**options):
    def megabytes():
        ctypes.CDLL(None).malloc_trim(0)
        return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) / 1024
    before = megabytes()
    model = tilefold.compile(sys.argv[1], **options)
    model(np.ones((8, 2048), np.float32))
    return megabytes() - before
held(fallback_ops=["Gemm"])
print(held(fallback_ops=["Gemm"]), held())
"""
    apart, whole = map(float, python("-c", script, tmp_path / "m.onnx").stdout.split())
    assert apart < max(whole, 32) + 8  # each weight is 16 MiB


def test_what_neither_engine_takes():
    with pytest.raises(tilefold.Error, match="ONNX Runtime refuses.*Nothing"):
        check("g (float x) => (float y) { a = my.Nothing(x) y = Neg(a) }")
    model = check("g (string[n] x) => (float[n] y) { y = Cast<to = 1>(x) }")
    with pytest.raises(tilefold.Error, match="in ONNX Runtime: "):
        model(np.array(["no number"], object))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (b"", {"fallback": "yes"}, "fallback must be True or False"),
        (b"", {"fallback_ops": "Conv"}, "fallback_ops must be a list"),
        ("missing.onnx", {"fallback": True}, "missing.onnx: cannot read"),
        (b"\x08\x07\x3a\x40", {"fallback": True}, "cut short"),
        (
            model_of("g (float x) => (float y) { y = my.A(z) }"),
            {"fallback": True},
            "nothing defines",
        ),
        (model_of("g (float x) => (float y) { y = my.A(y) }"), {"fallback": True}, "cycle"),
        (model_of(MIDDLE), {"fallback": True, "outputs": ["z"]}, 'no output "z"'),
        (model_of(MIDDLE), {"fallback": True, "device": "tpu"}, "device must be"),
    ],
)
def test_a_wrong_request(source, options, message):
    with pytest.raises(tilefold.Error, match=message):
        tilefold.compile(source, **options)


def test_without_onnx_runtime(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("tilefold._fallback.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(tilefold.Error, match=r"(?s)Binarizer.*pip install 'tilefold\[fallback\]'"):
        tilefold.compile(model_of(MIDDLE), fallback=True)
    assert tilefold.compile(model_of(MIDDLE), fallback=True, outputs=["total"])(floats(1, 3)).size


@pytest.mark.parametrize("seed", range(20))
def test_a_random_graph_cut_at_its_views(seed):
    graph, outputs = generate(seed)
    proto = graph.model(outputs)
    model = tilefold.compile(proto, fallback_ops=["Transpose", "Concat", "Unsqueeze", "Squeeze"])
    for run in range(RUNS):
        results = model._evaluate(graph.feeds(proto, run))
        for value in outputs:
            assert difference(results[value.name], value, run) is None, (run, value.name)
