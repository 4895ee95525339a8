"""Pickles of models, functions, definitions, reducers and sessions."""

import copy
import gc
import io
import os
import pickle
import random
import shutil
import sys
import weakref
from pathlib import Path

import cloudpickle
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

import tilefold
from models import parse
from programs import python
from reducers import DIGITS
from stored_pickles import FOLDER, INDICES, X, affine, make, many_ops
from tilefold import _pickles

SCALED = tilefold.define("O[i] = f(X[i])", f=lambda x: 2 * x)


@tilefold.jit
def doubled(x):
    return x * 2


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch):
    monkeypatch.setattr(_pickles, "_kept", {})


def again(value):
    return pickle.loads(cloudpickle.dumps(value))


class NotingNames(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("version", [*range(1, _pickles._VERSION + 1), "today"])
def test_the_pickles_of_each_version_open(version, tmp_path):
    if version == "today":
        data = pickle.dumps(make(tmp_path))
        shutil.rmtree(tmp_path)
    else:
        data = (FOLDER / f"{version}.pickle").read_bytes()
    reader = NotingNames(data)
    stored = reader.load()
    assert {name for name in reader.names if "tilefold" in name} == {"tilefold._pickles.restore"}

    assert_array_equal(stored["file"](X), X * X[0] + 1)
    with pytest.raises(tilefold.Error, match="n <= 3"):
        stored["file"](np.tile(X, (2, 1)))
    assert_array_equal(stored["fallback"](X), [X * X[0] + 1, X * X[0]])
    assert stored["fallback"].explain().fallbacks == [['node "z" (Mul)']]
    assert_array_equal(stored["tosa"](X), X[:, ::-1])
    assert_array_equal(stored["session"].run(["z"], {"x": X}), [X * X[0]])
    assert stored["session"].get_session_options().logid == "kept"
    assert_array_equal(stored["function"](X), -X)
    assert_array_equal(stored["definition"](X), 3 * X.sum(axis=1))
    assert_array_equal(stored["reducer"](X, axis=1), X.prod(axis=1))

    feeds = {"x": np.vstack([X, X[:1] + 1]), "indices": np.int64([1, 1, 0, 2])}
    wanted = tilefold.jit(many_ops).model(X, INDICES)._evaluate(feeds)
    np.testing.assert_equal(stored["traced"]._evaluate(feeds), wanted)


def test_a_newer_version_is_refused():
    with pytest.raises(tilefold.Error, match="version 99 of the format.*upgrade tilefold"):
        _pickles.restore(99, "a new kind", None)
    for fields in [(0, "model"), ("1", "model"), (1,), (1, "modem"), (1, [])]:
        with pytest.raises(tilefold.Error, match="damaged"):
            _pickles.restore(*fields)


@pytest.mark.parametrize("is_traced", [False, True])
def test_damage_to_a_model_is_an_error(is_traced):
    model = tilefold.jit(lambda x: x * X).model(X) if is_traced else tilefold.compile(affine(X[0]))
    restore, (version, kind, digest, text, [part]) = model.__reduce__()
    draw = random.Random(0)
    for _ in range(20):
        at, flipped = draw.randrange(len(text)), bytearray(part)
        flipped[at % len(part)] ^= 1
        for damaged in [(text[:at] + "~" + text[at + 1 :], [part]), (text, [bytes(flipped)])]:
            with pytest.raises(tilefold.Error, match="damaged"):
                restore(version, kind, digest, *damaged)


def test_a_model_goes_on_from_one_process_to_the_next(tmp_path, monkeypatch):
    weights = np.arange(2**15, dtype=np.float32)  # enough to be shared, and not copied
    (tmp_path / "from" / "data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "from")
    onnx.save(affine(weights), "m.onnx", save_as_external_data=True, location="data/w")
    model = tilefold.compile("m.onnx", outputs=["z"])
    monkeypatch.chdir(tmp_path)
    data = pickle.dumps(model)
    assert len(data) < weights.nbytes + 1000 and b'"threads":null' in data
    shutil.rmtree(tmp_path / "from")
    script = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    model = pickle.loads(python("-c", script, input=data, text=False).stdout)
    assert_array_equal(model(weights[None]), [weights**2])


def test_external_data_anywhere_in_a_model(tmp_path):
    proto = parse("""<ir_version: 10, opset_import: ["": 21, "my": 1]>
    g (bool c) => (float[2] y, float[2] z) {
      y = If(c) <
        then_branch = yes () => (float[2] a) <float[2] w = {0, 0}> { a = Neg(w) },
        else_branch = no () => (float[2] b) { b = Constant<value = float[2] {0, 0}>() }>
      z = my.Own()
    }
    <domain: "my", opset_import: ["": 21]> Own () => (r) { r = Constant<value = float {0}>() }""")
    yes, no = (attribute.g for attribute in proto.graph.node[0].attribute)
    constants = [body.node[0].attribute[0].t for body in (no, proto.functions[0])]
    for k, tensor in enumerate([yes.initializer[0], *constants]):
        tensor.CopyFrom(numpy_helper.from_array(X[k, :2], tensor.name))
        onnx.external_data_helper.set_external_data(tensor, f"part {k}")
    onnx.save(proto, tmp_path / "m.onnx")
    data = pickle.dumps(tilefold.compile(tmp_path / "m.onnx"))
    assert len(os.listdir(tmp_path)) == 4
    shutil.rmtree(tmp_path)
    model = pickle.loads(data)
    assert_array_equal(model(np.array(True)), [-X[0, :2], X[2, :2]])
    assert_array_equal(model(np.array(False)), X[1:, :2])


def test_a_pickle_takes_no_file_from_outside_the_models_folder(tmp_path):
    (tmp_path / "secret").write_text("not for the cluster")
    (tmp_path / "model").mkdir()
    proto = affine(X[0])
    for k, location in enumerate(["../secret", str(tmp_path / "secret"), "missing", "."]):
        unread = proto.graph.initializer.add(name=f"u{k}", data_type=onnx.TensorProto.STRING)
        unread.data_location = onnx.TensorProto.EXTERNAL
        unread.external_data.add(key="location", value=location)
    (tmp_path / "model" / "m.onnx").write_bytes(proto.SerializeToString())
    data = pickle.dumps(tilefold.compile(tmp_path / "model" / "m.onnx"))
    assert b"not for the cluster" not in data
    assert_array_equal(pickle.loads(data)(X)[1], X * X[0])


@pytest.mark.parametrize("name", ["m.onnx", "w"])
@pytest.mark.parametrize("change", ["written", "replaced", "removed"])
def test_a_file_that_has_changed_is_an_error(tmp_path, name, change):
    path, file = tmp_path / "m.onnx", tmp_path / name
    onnx.save(affine(X[0]), path, save_as_external_data=True, location="w", size_threshold=0)
    os.utime(file, (1, 1))
    model = tilefold.compile(path)
    if change == "written":
        file.write_bytes(file.read_bytes()[::-1])
    elif change == "replaced":
        Path(shutil.copy2(file, tmp_path / "new")).replace(file)
    else:
        file.unlink()
    cause = "No such file" if change == "removed" else "it has changed"
    with pytest.raises(
        tilefold.Error, match=f"{name}: the model's pickle needs this file: {cause}"
    ):
        pickle.dumps(model)
    assert copy.deepcopy(model) is model


def test_a_model_shares_the_bytes_that_it_is_given():
    data = affine(np.ones(2**15, np.float32)).SerializeToString()
    unused = sys.getrefcount(data)
    model = tilefold.compile(data, threads=np.int64(1), precompile=np.False_)
    assert_array_equal(again(model)(np.ones((1, 2**15), np.float32))[0], np.full((1, 2**15), 2))
    run = model._native.call
    del model
    assert sys.getrefcount(data) == unused + 1
    del run
    assert sys.getrefcount(data) == unused


def test_a_process_keeps_a_few_of_the_models_that_it_has_unpickled(monkeypatch):
    pickles = [pickle.dumps(tilefold.compile(affine(X[0] + k))) for k in range(20)]
    loaded = [weakref.ref(pickle.loads(data)) for data in pickles]
    gc.collect()
    assert [model() is not None for model in loaded] == [False] * 4 + [True] * 16
    assert pickle.loads(pickles[4]) is loaded[4]()
    assert_array_equal(pickle.loads(pickles[7])(X)[1], X * (X[0] + 7))
    monkeypatch.setattr(_pickles, "_MOST_KEPT_BYTES", 1)
    pickle.loads(pickles[9])
    assert [k for k, model in enumerate(loaded) if model()] == [9]


def test_a_traced_model_keeps_its_checks_and_lines():
    model = again(tilefold.jit(lambda a, b: a @ b).model(X, X.T))
    assert_array_equal(model(X.T, X), X.T @ X)
    with pytest.raises(tilefold.Error, match=r"test_pickles.py:\d+ \(matmul\)"):
        model(X, X)


@pytest.mark.parametrize("value", [doubled, SCALED, DIGITS], ids=lambda value: value.__name__)
def test_what_can_be_imported_goes_by_name(value):
    assert pickle.loads(pickle.dumps(value)) is value
    assert again(value) is value
    assert copy.deepcopy(value) is value


def test_closures_go_by_value():
    factor = X[0]
    norm = tilefold.Reducer(
        state={"squares": None},
        identity=(0,),
        lift=lambda x, _: (x * x,),
        combine=lambda a, b: (a.squares + b.squares,),
        finish=lambda state: state.squares,
    )
    rows = tilefold.define("O[i] = r over k of f(X[i, k])", r=norm, f=lambda x: x + 1)

    @tilefold.jit(threads=1)
    def nested(x, depth=2):
        return nested(x * factor, depth - 1) if depth else rows(x)

    wanted = nested(X)
    for copied in (again, copy.deepcopy):
        assert_array_equal(copied(nested)(X), wanted)
        assert_array_equal(copied(rows)(X), ((X + 1) ** 2).sum(axis=1))
        assert_array_equal(copied(norm)(X, axis=0), (X**2).sum(axis=0))

    # Copies share their compiled code, unless they capture other values.
    first = again(nested).model(X)
    assert again(nested).model(X) is first
    factor = -X[1]
    assert_array_equal(again(nested)(X), ((X * factor**2 + 1) ** 2).sum(axis=1))


def test_what_the_main_script_defines(tmp_path):
    (tmp_path / "main.py").write_text("""
import pickle, sys, cloudpickle, numpy as np, tilefold

total = tilefold.Reducer(identity=0, combine=lambda a, b: a + b)
squares = tilefold.define("O[i] = X[i] * X[i]")

@tilefold.jit
def energy(x):
    return total(squares(x))

assert energy(np.ones(2)) == 2
assert pickle.loads(pickle.dumps(energy)) is energy
sys.stdout.buffer.write(cloudpickle.dumps(energy))
""")
    energy = pickle.loads(python(tmp_path / "main.py", text=False).stdout)
    assert energy(X[0]) == again(energy)(X[0]) == 27


def test_a_session_with_onnx_runtimes_options():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = tilefold.InferenceSession(affine(X[0]).SerializeToString(), options)
    loaded = again(session)
    assert loaded.get_session_options().intra_op_num_threads == 1
    assert loaded.get_session_options().graph_optimization_level.name == "ORT_DISABLE_ALL"
    for ask in ("get_inputs", "get_outputs", "get_modelmeta", "get_provider_options"):
        assert getattr(loaded, ask)() == getattr(session, ask)()
    assert_array_equal(loaded.run(["z"], {"x": X.tolist()}), [X * X[0]])
    assert copy.deepcopy(session) is session
