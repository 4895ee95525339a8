"""compile, and what a model says about itself and about mistakes."""

import collections
import types

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tilefold
from models import build, parse
from programs import python

SCORES = """
g (float[batch, 3] x, float[3, classes] w) => (float[batch, classes] y, int64[batch] best) {
  [scores] y = MatMul(x, w)
  best = ArgMax<axis = 1, keepdims = 0>(y)
}"""
X = np.float32([[1, 2, 3], [-1, 0, -4]])
W = np.float32([[1, 0], [0, 1], [1, 0]])
Y = np.float32([[4, 2], [-5, 0]])


@pytest.fixture(scope="module")
def model():
    return build(SCORES)


@pytest.mark.parametrize("form", ["path", "text", "bytes", "bytearray", "memoryview", "proto"])
def test_every_form_of_source(tmp_path, form):
    proto, path = parse(SCORES), tmp_path / "modèle 1.ONNX"
    data = proto.SerializeToString()
    path.write_bytes(data)
    sources = {"path": path, "text": str(path), "bytes": data, "proto": proto}
    sources |= {"bytearray": bytearray(data), "memoryview": memoryview(data)}
    assert_array_equal(tilefold.compile(sources[form])(X, W)[0], Y, strict=True)


def test_run_gives_a_dict_in_output_order(model):
    for mapping in (dict, collections.OrderedDict, types.MappingProxyType):
        outputs = model.run(mapping({"w": W, "x": X}))
        assert list(outputs) == ["y", "best"]
        assert_array_equal(outputs["y"], Y, strict=True)
        assert_array_equal(outputs["best"], np.int64([0, 1]), strict=True)


def test_call_by_position_and_keyword(model):
    for outputs in (model(X, W), model(X, w=W), model(w=W, x=X)):
        assert isinstance(outputs, tuple)
        assert_array_equal(outputs[0], Y)


def test_an_input_may_be_called_self():
    assert build("g (int32[1] self) => (int32[1] y) { y = Neg(self) }")(self=np.int32([2])) == -2


def test_a_model_may_have_no_inputs():
    model = build("g () => (int32[2] y) { y = Constant<value = int32[2] {4, 5}>() }")
    model()[:] = 0
    assert model().tolist() == model.run({})["y"].tolist() == [4, 5]


def test_inputs_and_outputs_have_symbolic_shapes(model):
    assert [(i.name, i.dtype, i.shape) for i in model.inputs + model.outputs] == [
        ("x", np.float32, ("batch", 3)),
        ("w", np.float32, (3, "classes")),
        ("y", np.float32, ("batch", "classes")),
        ("best", np.int64, ("batch",)),
    ]
    assert str(model.inputs[0]) == "x: float32[batch, 3]"
    assert "best: int64[batch]" in repr(model)


def test_output_shapes_are_worked_out_and_not_taken_on_trust():
    model = build("g (float[n] x) => (float[7] y) { y = Concat<axis = 0>(x, x) }")
    assert model.outputs[0].shape == ("2*n",)


def test_outputs_can_be_chosen():
    assert build(SCORES, outputs=["best"])(X, W).tolist() == [0, 1]
    assert list(build(SCORES, outputs=("best", "y")).run({"x": X, "w": W})) == ["best", "y"]


def test_explain_names_the_nodes_of_each_kernel(model):
    report = model.explain()
    assert any('"scores"' in node for kernel in report.kernels for node in kernel.nodes)
    assert str(report).startswith(f"{len(report.kernels)} kernel")
    assert all(stage in str(report) for kernel in report.kernels for stage in kernel.stages)


@pytest.mark.parametrize("level", ["graph", "structured", "kernels", "tile", "llvm"])
def test_every_level_prints_the_same_each_time(model, level):
    assert model._lower(level) == build(SCORES)._lower(level) != ""


def test_compiling_stops_however_many_sizes_arrive():
    eager = build(SCORES, precompile=True)
    count = eager.compilations
    lazy = build(SCORES)
    for rows, classes in [(1, 1), (0, 5), (3, 17), (500, 2), (40, 300), (5000, 64)]:
        x, w = np.ones((rows, 3), np.float32), np.ones((3, classes), np.float32)
        assert (eager(x, w)[0] == 3).all()
        assert (lazy(x, w)[0] == 3).all()
    assert 0 < lazy.compilations <= count == eager.compilations


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.run({"x": X}), 'input "w" is missing; the model\'s inputs are "x", "w"'),
        (lambda m: m.run({"x": X, "v": W}), 'no input "v"; the model\'s inputs are "x", "w"'),
        (lambda m: m.run({"x": X, "w": W, "z": None}), 'no input "z"'),
        (lambda m: m.run({"x": X, 1: W}), "name must be a str, but is 1"),
        (lambda m: m.run([X, W]), "must be a dict .* but are of type list"),
        (lambda m: m(X), 'takes 2 inputs \\("x", "w"\\), but the call passes 1'),
        (lambda m: m(X, W, W), "takes 2 inputs .* passes 3"),
        (lambda m: m(X, W, W, w=W), "takes 2 inputs .* passes 3"),
        (lambda m: m(X, W, x=X), '"x" is given both by position and by keyword'),
        (lambda m: m(X.astype(np.float64), W), '"x" must be float32, but is float64'),
        (lambda m: m(X.astype(np.complex64), W), '"x" must be .* float32, but .* complex64'),
        (lambda m: m(X.astype(object), W), '"x" must be .* float32, but .* object'),
        (lambda m: m(X.tolist(), W), '"x" must be an array of float32, but is of type list'),
        (lambda m: m(None, W), '"x" must be an array of float32, but is of type NoneType'),
        (lambda m: m(X[0], W), '"x" must have rank 2, but has rank 1'),
        (lambda m: m(X[:, :2], W), 'axis 1 of input "x" must be 3, but is 2'),
    ],
)
def test_a_mistake_is_named_and_leaves_the_model_usable(model, call, message):
    with pytest.raises(tilefold.Error, match=message):
        call(model)
    assert_array_equal(model(X, W)[0], Y)


def test_a_broken_rule_names_the_file_the_node_and_the_sizes(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(parse(SCORES.replace("3", "inner")), path)
    with pytest.raises(tilefold.Error) as raised:
        tilefold.compile(path)(X, W[:2])
    assert str(raised.value).startswith(f'{path}: node "scores" (MatMul): ')
    assert 'axis 1 of input "x" is 3' in str(raised.value)
    assert 'axis 0 of input "w" is 2' in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be .* at least 1, but is 0"),
        ({"threads": "2"}, "threads must be .* but is '2'"),
        ({"threads": 1.5}, "threads must be .* but is 1.5"),
        ({"isa": "sse"}, "isa must be .*avx2.* but is 'sse'"),
        ({"precompile": "no"}, "precompile must be True or False, but is 'no'"),
        ({"outputs": "y"}, "outputs must be .* list .* but is 'y'"),
        ({"outputs": []}, "outputs must be .* one name or more"),
        ({"outputs": [0]}, "outputs must be .* but is \\[0\\]"),
        ({"outputs": ["z"]}, '"z"'),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(tilefold.Error, match=message):
        build(SCORES, **options)


def test_threads_is_a_cap_of_any_size():
    assert_array_equal(build(SCORES, threads=10**30)(X, W)[0], Y)
    assert_array_equal(build(SCORES, threads=np.int64(1))(X, W)[0], Y)


def test_a_bad_source_is_named(tmp_path):
    for source, message in [
        (tmp_path / "absent.onnx", "absent.onnx: .*No such file"),
        (tmp_path, tmp_path.name),
        ("", "path must be the name of a file"),
        ("a\0b", "path must be the name of a file"),
        (7, "must be a path, bytes or an onnx.ModelProto, but is of type int"),
        (b"", "."),
    ]:
        with pytest.raises(tilefold.Error, match=message):
            tilefold.compile(source)


@pytest.mark.parametrize(
    "use",
    [
        "assert tilefold.bfloat16.name == 'bfloat16'",
        "assert tilefold.jit(lambda a: a.astype('bfloat16'))(x).dtype.name == 'bfloat16'",
        "import ml_dtypes; assert double(x.astype(ml_dtypes.bfloat16)).dtype == tilefold.bfloat16",
    ],
)
def test_bfloat16_is_loaded_only_by_its_use(use):
    script = """
import sys, numpy as np, tilefold
x, double = np.ones(2, np.float16), tilefold.jit(lambda a: a + a)
assert double(x).tolist() == [2, 2] and "ml_dtypes" not in sys.modules
"""
    python("-c", script + use)
