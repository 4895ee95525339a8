"""Reading model files: every way to store a tensor, external data, functions, and damage."""

import os
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tilefold
from models import build, parse
from onnx_ops import assert_same, floats

HEADER = '<ir_version: 10, opset_import: ["": 21, "my": 1]>'
FUNCTION = '<domain: "my", opset_import: ["": 21, "my": 1]>'
TYPE_NAMES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"


def giving(tensor):
    """A model whose output is the initialiser "w"."""
    model = parse("g () => (float[] y) { y = Identity(w) }")
    sparse = isinstance(tensor, onnx.SparseTensorProto)
    (model.graph.sparse_initializer if sparse else model.graph.initializer).append(tensor)
    return model


def refuses(source, message):
    with pytest.raises(tilefold.Error, match=message):
        tilefold.compile(source)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", TYPE_NAMES.split())
def test_each_element_type(name, raw):
    code = getattr(TensorProto, name)
    w = np.int64([[0, 1, -1], [100, -128, 7]]).astype(helper.tensor_dtype_to_np_dtype(code))
    tensor = helper.make_tensor("w", code, w.shape, w.tobytes() if raw else w, raw=raw)
    assert_same(tilefold.compile(giving(tensor))(), w, 0)


def field(number, payload):
    """A length-delimited protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(payload)]) + payload


def test_repeated_fields_may_be_packed_or_not():
    packed_dims = field(1, bytes([1, 2]))
    loose_floats = b"".join(b"\x25" + np.float32(value).tobytes() for value in (1.5, -2))
    tensor = TensorProto(name="w", data_type=1).SerializeToString() + packed_dims + loose_floats
    model = parse("g () => (float[] y) { y = Identity(w) }")
    graph = model.graph.SerializeToString() + field(5, tensor)
    model.ClearField("graph")
    assert tilefold.compile(model.SerializeToString() + field(7, graph))().tolist() == [[1.5, -2]]


@pytest.mark.parametrize("shift", range(4))
def test_large_weights_at_any_alignment_outlive_their_file(tmp_path, shift):
    w = floats(200, 100)
    proto = giving(numpy_helper.from_array(w, "w"))
    proto.producer_name = "p" * (shift + 1)
    onnx.save(proto, tmp_path / "m.onnx")
    model = tilefold.compile(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert_same(model(), w, 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "needs 12 bytes, but it has 8"),
        ({"dims": [1], "float_data": [1, 2]}, "needs 4 bytes, but it has 8"),
        ({"dims": [2], "data_type": 7, "int64_data": [1]}, "needs 2 elements, but it has 1"),
        ({"dims": [-1]}, "negative size"),
        ({"dims": [2**40, 2**40]}, "too many elements"),
        ({"dims": [1] * 33}, "limit is 32"),
        ({"data_type": TensorProto.INT4}, "element type INT4 is unsupported"),
    ],
)
def test_bad_tensors(fields, message):
    refuses(giving(TensorProto(**{"name": "w", "data_type": 1} | fields)), f'"w".*{message}')


def sparse(indices):
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


def test_sparse_initialisers():
    for indices in ([1, 5], [[0, 1], [1, 2]]):
        assert tilefold.compile(giving(sparse(indices)))().tolist() == [[0, 7, 0], [0, 0, 8]]
    refuses(giving(sparse([[0, 3], [1, 2]])), r"index 3 is not in \[0, 3\)")
    refuses(giving(sparse([1])), "for each value")


def external(folder, **entries):
    """Saves a model of four floats that lie elsewhere, and gives its path."""
    tensor = TensorProto(name="w", data_type=1, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(giving(tensor).SerializeToString())
    return folder / "m.onnx"


def test_external_data_as_the_onnx_package_saves_it(tmp_path, monkeypatch):
    w = floats(300, 100)
    proto = giving(numpy_helper.from_array(w, "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    assert_same(tilefold.compile(tmp_path / "m.onnx")(), w, 0)
    refuses((tmp_path / "m.onnx").read_bytes(), "only if the model is given by its path")
    monkeypatch.chdir(tmp_path)
    assert_same(tilefold.compile("m.onnx")(), w, 0)


def test_external_data_in_a_cache_made_of_links(tmp_path):
    blob = external(tmp_path / "blobs", location="data/w.bin", offset=3)
    (tmp_path / "blobs" / "weights").write_bytes(b"abc" + floats(4).tobytes() + b"more")
    (tmp_path / "snapshot" / "data").mkdir(parents=True)
    (tmp_path / "snapshot" / "model.onnx").symlink_to(blob)
    (tmp_path / "snapshot" / "data" / "w.bin").symlink_to("../../blobs/weights")
    assert_same(tilefold.compile(tmp_path / "snapshot" / "model.onnx")(), floats(4), 0)


def test_bad_external_data(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for place in (tmp_path, folder):
        (place / "w.bin").write_bytes(bytes(16))
    os.mkfifo(folder / "pipe")
    for entries, message in [
        ({"location": "../w.bin"}, "relative path"),
        ({"location": tmp_path / "w.bin"}, "relative path"),
        ({"location": "w.bin\0"}, "w.bin"),
        ({"location": "gone.bin"}, '"gone.bin".*No such file'),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "w.bin", "offset": 4}, "16 bytes at offset 4"),
        ({"location": "w.bin", "offset": 2**64 - 1}, "at offset"),
        ({"location": "w.bin", "offset": -1}, "must be a number of bytes"),
        ({"location": "w.bin", "length": 8}, "needs 16 bytes, but it has 8"),
        ({}, "no location"),
    ]:
        refuses(external(folder, **entries), f'tensor "w".*{message}')


def test_declared_shapes_bind_inputs_only():
    proto = parse("g (float[1, 2] x) => (int64[7] y) <float[9, 9, 9] t> { t = Neg(x)  y = Abs(t) }")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert_same(tilefold.compile(proto)(floats(5, 2)), np.abs(floats(5, 2)))


def test_an_initialiser_that_is_an_input_may_be_overridden():
    model = build("g (float[N] x, float[M] w) => (float[N] y) <float[1] w = {2}> { y = Mul(x, w) }")
    x = floats(3)
    assert_same([model(x), model(x, w=x), model(x)], [2 * x, x * x, 2 * x])


def test_nodes_in_any_order():
    model = build("g (float[N] x) => (float[N] y) { y = Add(a, b)  b = Neg(a)  a = Abs(x) }")
    assert model(floats(2)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Neg(y)  y = Neg(a)", "cycle"),
        ("y = Neg(y)", "cycle"),
        ("y = Neg(q)", '"q", which nothing defines'),
        ("a = Neg(x)", 'nothing defines the output "y"'),
        ("y = Neg(x)  y = Abs(x)", '"y" is defined twice'),
        ("y = Elu<alpha: float = @a>(x)", "outside any function"),
    ],
)
def test_malformed_graphs(body, message):
    refuses(parse(f"g (float[N] x) => (float[N] y) {{ {body} }}"), message)


def test_inputs_of_other_types():
    refuses(parse("g (string[N] x) => (string[N] y) { y = Identity(x) }"), '"x".*STRING')
    refuses(parse("g (seq(float[N]) x) => (float[N] y) { y = Identity(x) }"), '"x".*sequence')


def test_functions_pass_attributes_and_have_defaults():
    model = build(f"""{HEADER} g (float[N] x) => (float[N] a, float[N] b, float[N] c) {{
            a = my.Outer<s = 0.5>(x)  b = my.Outer(x)  c = my.Bare(x) }}
        {FUNCTION} Outer <s> (x) => (y) {{ y = my.Inner<slope: float = @s>(x) }}
        {FUNCTION} Inner <slope: float = 0.25> (x) => (y) {{
            y = LeakyRelu<alpha: float = @slope>(x) }}
        {FUNCTION} Bare <slope> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}""")
    assert_same(np.concatenate(model(np.float32([-100]))), np.float32([-50, -25, -1]))


def test_functions_have_their_own_opset_and_optional_inputs():
    model = build(f"""{HEADER} g (float[A, B] x, float top) => (float[A] a, float[A] b) {{
            a = my.F(x, top)  b = my.F(x) }}
        <domain: "my", opset_import: ["": 11]> F (x, top) => (y, spare) {{
            spare = Clip(x, , top)  y = ReduceSum<axes = [1], keepdims = 0>(spare) }}""")
    assert [y.item() for y in model(np.float32([[1, 5]]), np.float32(2))] == [3, 6]


def test_function_overloads():
    model = build(f"""{HEADER} g (float x) => (float a, float b) {{ a = my.F:n(x)  b = my.F(x) }}
        <domain: "my", overload: "n", opset_import: ["": 21]> F (x) => (y) {{ y = Neg(x) }}
        {FUNCTION} F (x) => (y) {{ y = Add(x, x) }}""")
    assert model(np.float32(3)) == (-3, 6)


def chain(depth, body):
    """A model of `depth` functions, in whose `body` NEXT stands for the next one."""
    functions = [
        f"{FUNCTION} F{k} (x) => (y) {{ {body.replace('NEXT', f'my.F{k + 1}')} }}"
        for k in range(depth)
    ]
    last = f"{FUNCTION} F{depth} (x) => (y) {{ y = Neg(x) }}"
    return parse(
        f"{HEADER} g (float x) => (float y) {{ y = my.F0(x) }} {' '.join(functions)} {last}"
    )


def test_limits_on_functions():
    assert tilefold.compile(chain(60, "y = NEXT(x)"))(np.float32(1)) == -1
    refuses(chain(70, "y = NEXT(x)"), "nested deeper than the limit of 64")
    refuses(chain(50, "t = NEXT(x)  y = NEXT(t)"), "limit of 1000000 nodes")
    wide = f"t = NEXT(x)  u = NEXT(t)  y = Sum({', '.join('u' * 10000)})"
    refuses(chain(16, wide), "limit of 1000000 nodes")
    refuses(chain(1, "y = my.F0(x)"), 'function "F0" calls itself')


def test_an_error_in_a_function_names_the_call():
    refuses(chain(1, "y = Softmax(x)"), r'node "y" \(Softmax\) within node "y" \(F0\)')


def test_limit_on_nested_graphs():
    model = parse("g (bool c) => (bool y) { y = Not(c) }")
    graph = model.graph
    for _ in range(70):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    refuses(model, "nested deeper than the limit of 64")


SMALL_MODEL = f"""{HEADER} g (float[N, 2, H, 4] x, int64[K] i) => (float[] y, int64[] z)
    <float[2, 2, 1, 2] w = {{1, 2, 3, 4, 5, 6, 7, 8}}, int64[2] shape = {{0, -1}},
     int64[1] one = {{1}}, int64[1] end = {{9}}, int64[4] pads = {{0, 1, 0, 2}}> {{
        c = Conv<pads = [0, 1, 0, 0], group = 1>(x, w)
        p, z = MaxPool<kernel_shape = [2, 2], strides = [1, 2], ceil_mode = 1>(c)
        r = Reshape(p, shape)  s = Slice(r, one, end, one)  q = Pad<mode = "reflect">(s, pads)
        t = Gather<axis = 1>(q, i)  e = Einsum<equation = "ij,kj">(t, t)  y = my.F<a = 1>(e) }}
    {FUNCTION} F <a> (x) => (y) {{ y = Softmax<axis: int = @a>(x) }}"""


def test_files_that_are_not_models():
    text = onnx.printer.to_text(parse(SMALL_MODEL))
    for contents in (b"", text.encode(), str(parse(SMALL_MODEL)).encode(), b'{"irVersion": "10"}'):
        refuses(contents, "not an ONNX model")
    refuses(b"version https://git-lfs.example/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer")


def test_every_truncation_is_an_error():
    whole = parse(SMALL_MODEL).SerializeToString()
    assert tilefold.compile(whole)(floats(2, 2, 3, 4), np.int64([0, 1]))[0].shape == (2, 2)
    for size in range(len(whole)):
        with pytest.raises(tilefold.Error) as caught:
            tilefold.compile(whole[:size])
        assert "internal" not in str(caught.value)


def test_damage_is_an_error_or_another_model():
    whole = parse(SMALL_MODEL).SerializeToString()
    feeds = {"x": floats(2, 2, 3, 4), "i": np.int64([0, 1])}
    rng, messages = random.Random(0), []
    for _ in range(2000):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.choice([0, 1, 2, 3, 127, 255, rng.randrange(256)])
        try:
            tilefold.compile(damaged)._evaluate(feeds)
        except tilefold.Error as error:
            messages.append(str(error))
    assert 1000 < len(messages) < 2000
    assert not [message for message in messages if "internal" in message]
