"""`InferenceSession`, side by side with ONNX Runtime's."""

import concurrent.futures

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import tilefold
from models import parse
from onnx_ops import floats

TEXT = """
<ir_version: 10, opset_import: ["": 21], producer_name: "me", domain: "org.example",
 model_version: 7, doc_string: "what it does", metadata_props: ["labels": "a,b", "é": "ü"]>
classify (float[batch, ?, 3] x, float[3, 2] w = {1, 2, 3, 4, 5, 6}, int64[batch] shift, bool flag)
    => (float[rows, ?, k] p, int64[?, ?] best, float[] swapped, float[] twice, bool negated) {
  s = MatMul(x, w)
  p = Softmax(s)
  at = ArgMax<axis = 2, keepdims = 0>(s)
  one = Constant<value = int64[1] {1}>()
  column = Unsqueeze(shift, one)
  best = Add(at, column)
  swapped = Transpose(x)
  twice = Concat<axis = 0>(x, x)
  negated = Not(flag)
}"""
DATA = parse(TEXT).SerializeToString()
CPU = "CPUExecutionProvider"


def feeds(batch=2, length=5):
    return {"x": floats(batch, length, 3), "shift": np.arange(batch), "flag": np.array(True)}


def assert_same(got, want):
    assert type(got) is list
    assert len(got) == len(want)
    for mine, theirs in zip(got, want):
        assert_allclose(mine, theirs, rtol=1e-5, atol=1e-6, strict=True)


def described(args):
    return [(arg.name, arg.type, arg.shape) for arg in args]


@pytest.fixture(scope="module")
def both():
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return tilefold.InferenceSession(DATA), onnxruntime.InferenceSession(DATA, options)


@pytest.mark.parametrize("names", [None, [], ["best"], ("twice", "p"), ["p", "p"]])
def test_any_outputs_at_any_size_agree_and_compile_nothing(both, names):
    ours, theirs = both
    compiled = ours.model.compilations
    for batch, length in [(1, 1), (2, 5), (3, 0), (70, 33)]:
        assert_same(ours.run(names, feeds(batch, length)), theirs.run(names, feeds(batch, length)))
    overriding = feeds() | {"w": floats(3, 2)}
    assert_same(ours.run(names, overriding), theirs.run(names, overriding))
    assert ours.model.compilations == compiled > 0


def test_lists_take_the_inputs_types(both):
    ours, theirs = both
    fed = {"x": [[[1, 2, 3.5]]], "shift": [4], "flag": np.array(False)}
    assert_same(ours.run(output_names=None, input_feed=fed), theirs.run(None, fed))


def test_none_leaves_an_input_out(both):
    ours, theirs = (session.run(None, feeds() | {"w": None, "other": None}) for session in both)
    assert_same(ours, theirs)


def test_an_input_of_an_optional_type():
    data = parse("""g (optional(float[2]) extra, float[2] x) => (float[2] y) {
      is_there = OptionalHasElement(extra)
      count = Cast<to = 1>(is_there)
      y = Add(x, count)
    }""").SerializeToString()
    ours = tilefold.InferenceSession(data, fallback=True)
    theirs = onnxruntime.InferenceSession(data)
    assert described(ours.get_inputs()) == described(theirs.get_inputs())
    for extra in ({}, {"extra": None}, {"extra": floats(2)}):
        fed = {"x": floats(2)} | extra
        assert_same(ours.run(None, fed), theirs.run(None, fed))


@pytest.mark.parametrize("getter", ["get_inputs", "get_outputs", "get_overridable_initializers"])
def test_the_interface_is_described_alike(both, getter):
    ours, theirs = (described(getattr(session, getter)()) for session in both)
    assert ours == theirs != []


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "g (float16[] x, double[0] y, uint8 z) => (float16[] a) { a = Identity(x) }",
        '<ir_version: 3, opset_import: ["": 13]> g (float w = {1}) => (float y) { y = Neg(w) }',
    ],
)
@pytest.mark.filterwarnings("ignore:the model's structure")
def test_metadata_and_odd_declarations(text):
    model = parse(text)
    model.graph.doc_string = "the graph's"
    ours, theirs = (m.InferenceSession(model.SerializeToString()) for m in (tilefold, onnxruntime))
    meta = theirs.get_modelmeta()
    assert vars(ours.get_modelmeta()) == {k: getattr(meta, k) for k in dir(meta) if k[0] != "_"}
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        assert described(getattr(ours, getter)()) == described(getattr(theirs, getter)())


def program(ort, path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert CPU in ort.get_available_providers()
    session = ort.InferenceSession(path, sess_options=options, providers=[(CPU, {})])
    assert session.get_providers() == [CPU]
    assert session.get_provider_options() == {CPU: {}}
    assert session.get_session_options().intra_op_num_threads == 1
    name = session.get_inputs()[0].name
    return session.run([session.get_outputs()[0].name], {name: floats(4, 9)}, ort.RunOptions())


@pytest.mark.parametrize("kind", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_program_runs_with_either_module(tmp_path, kind):
    path = tmp_path / "model.onnx"
    onnx.save(parse("g (float[m, n] x) => (float[m, n] y) { y = Softmax(x) }"), path)
    assert_same(program(tilefold, kind(path)), program(onnxruntime, kind(path)))


def test_options_have_onnx_runtimes_names_and_defaults():
    for name in ("GraphOptimizationLevel", "ExecutionMode"):
        members = getattr(onnxruntime, name).__members__
        assert getattr(tilefold, name).__members__ == {k: int(v) for k, v in members.items()}
    for name in ("SessionOptions", "RunOptions"):
        ours, theirs = getattr(tilefold, name)(), getattr(onnxruntime, name)()
        for field in (field for field in ours.__slots__ if field[0] != "_"):
            value = getattr(theirs, field)
            assert getattr(ours, field) == getattr(value, "value", value), field
        with pytest.raises(AttributeError):
            ours.intra_op_threads = 1


@pytest.mark.parametrize("module", [tilefold, onnxruntime])
def test_either_modules_options_cap_the_threads(module, monkeypatch):
    caps, make = [], tilefold._native.Options
    monkeypatch.setattr(tilefold._native, "Options", lambda *a: caps.append(a[0]) or make(*a))
    options = module.SessionOptions()
    options.intra_op_num_threads = 3
    data = parse("g (float x) => (float y) { y = Neg(x) }").SerializeToString()
    assert tilefold.InferenceSession(data, options).get_session_options() is options
    assert caps == [3]


def test_a_provider_that_is_not_there_is_passed_over():
    data = parse("g (float x) => (float y) { y = Neg(x) }").SerializeToString()
    providers = ["TensorrtExecutionProvider", "CUDAExecutionProvider"]
    with pytest.warns(UserWarning, match="is passed over") as caught:
        session = tilefold.InferenceSession(data, None, providers, [{}, {"device_id": 99}])
    assert [str(each.message).split()[0] for each in caught] == providers
    assert session.get_providers() == [CPU]
    assert session.run(None, {"x": np.float32(2)}) == [-2]
    has_gpu = "CUDAExecutionProvider" in tilefold.get_available_providers()
    assert tilefold.get_device() == ("GPU" if has_gpu else "CPU")


def test_the_cuda_provider_picks_its_device(monkeypatch):
    devices, make = [], tilefold._native.Options
    monkeypatch.setattr("tilefold._session.providers._why_missing", lambda device: "")
    monkeypatch.setattr(
        tilefold._native, "Options", lambda *a: devices.append(a[-1]) or make(*a[:-1], "cpu")
    )
    data = parse("g (float x) => (float y) { y = Neg(x) }").SerializeToString()
    cuda = ("CUDAExecutionProvider", {"device_id": 1})
    assert tilefold.InferenceSession(data, providers=[cuda]).get_providers() == [cuda[0], CPU]
    assert tilefold.InferenceSession(data, providers=[CPU, cuda]).get_providers() == [CPU]
    assert devices == ["cuda:1", "cpu"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3,), "must be a path or bytes"),
        (("missing.onnx",), "missing.onnx: cannot read"),
        ((DATA[:-40],), "cut short"),
        ((b"func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }",), "ONNX"),
        ((DATA, [CPU]), "sess_options must be"),
        ((DATA, None, CPU), "providers must be a list"),
        ((DATA, None, [(CPU, 1)]), "each provider must be"),
        ((DATA, None, [CPU], [{}, {}]), "a dict for each provider"),
    ],
)
def test_a_wrong_session(arguments, message):
    with pytest.raises(tilefold.Error, match=message):
        tilefold.InferenceSession(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["q"], feeds()), 'no output "q"; the model\'s outputs are "p", '),
        (("p", feeds()), "output_names must be a list of strings"),
        (([["p"]], feeds()), "output_names must be a list of strings"),
        ((None, feeds(), {}), "run_options must be"),
        ((None, [1]), "must be a dict"),
        ((None, feeds() | {"x": None}), 'input "x" is missing'),
        ((None, {"x": floats(1, 1, 3)}), 'input "shift" is missing'),
        ((None, feeds() | {"y": [1]}), 'no input "y"'),
        ((None, feeds() | {"x": np.zeros((2, 5, 3))}), "must be float32, but is float64"),
        ((None, feeds() | {"x": [[1], [1, 2]]}), "no array of float32"),
        ((None, feeds(), tilefold.RunOptions(terminate=True)), "terminate"),
    ],
)
def test_a_wrong_call(both, arguments, message):
    with pytest.raises(tilefold.Error, match=message):
        both[0].run(*arguments)


def test_threads_share_a_session(both):
    ours, theirs = both
    calls = [feeds(batch) for batch in range(1, 9)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for fed, got in zip(calls, pool.map(lambda fed: ours.run(None, fed), calls)):
            assert_same(got, theirs.run(None, fed))
