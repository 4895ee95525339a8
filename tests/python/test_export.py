"""Models exported to ONNX: valid, and the same to an engine that is not tilefold.

`make test-export` runs all the node tests, and other files' tests with `--exported`.
"""

import itertools
import os

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import exported
import test_random_definitions
import tilefold
import tosa_functions as tosa
import traced_cases
from models import build, parse
from onnx_ops import floats
from placements import BFLOAT16
from programs import BUILD, execute
from random_graphs import generate
from random_graphs.builder import RUNS
from test_onnx_nodes import as_published, cases, check_outputs, with_symbolic_sizes  # noqa: F401
from test_random_graphs import difference

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", BFLOAT16, "float32", "float64"]


@pytest.fixture
def rerouted(monkeypatch):
    exported.reroute(monkeypatch.setattr)


def round_trip(model, feeds):
    """The export's ops, once its results have been found the same as the evaluator's."""
    data = model.to_onnx()
    wanted, got = model._evaluate(feeds), exported.run(data, feeds)
    assert list(got) == list(wanted)
    faults = {name: traced_cases.difference(got[name], wanted[name], False) for name in wanted}
    assert {name: fault for name, fault in faults.items() if fault} == {}
    return exported.ops(data)


def traced_round_trip(function, *arrays, **options):
    model = tilefold.jit(function, **options).model(*arrays)
    return round_trip(model, {info.name: array for info, array in zip(model.inputs, arrays)})


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 7, 8 * dtype.itemsize, most, most - 1, most // 2 + 2, least]
        return np.array(values + [-1, -7] * (least < 0), dtype)
    with np.errstate(over="ignore"):
        values = [0, 1, -1, 0.5, -2.5, 1e-7, 300, -300, 2**31, 2**63, -1e30, np.inf, -np.inf]
        return np.array([*values, np.nan]).astype(dtype)


def check_lines(text, dtype):
    """Each line of array code, on all pairs of edge values."""
    lines, values = traced_cases.cases(text), edge_values(dtype)
    a, b = np.meshgrid(values, values)
    traced_round_trip(
        lambda a, b: {line: traced_cases.run(line, tilefold, {"a": a, "b": b}) for line in lines},
        a,
        b,
    )


@pytest.mark.parametrize("adapt", [as_published, with_symbolic_sizes])
def test_node_tests_there_and_back(cases, adapt, pytestconfig, capsys):  # noqa: F811
    step = 1 if pytestconfig.getoption("exported") else 12
    passed, wrong = 0, []
    for case in cases[:: step * pytestconfig.getoption("one_in")]:
        proto = onnx.ModelProto()
        proto.CopyFrom(case.model)
        feeds = {value.name: array for value, array in zip(proto.graph.input, case.inputs)}
        adapt(proto, feeds)
        try:
            model = tilefold.compile(proto)
            model._lower("graph", feeds)
        except tilefold.Error:
            continue  # test_onnx_nodes.py judges the refusals
        try:
            results = exported.run(model.to_onnx(feeds), feeds)
            assert list(results) == [value.name for value in proto.graph.output]
            check_outputs(case, list(results.values()))
            passed += 1
        except Exception as error:
            wrong.append(f"{case.name}: {str(error).strip()[:400]}")
    with capsys.disabled():
        print(
            f"\n{passed} node tests exported {adapt.__name__.replace('_', ' ')}, {len(wrong)} wrong"
        )
    assert not wrong, "\n".join(wrong)
    assert passed > 1000 // (step * pytestconfig.getoption("one_in"))


@pytest.mark.parametrize("seed", range(30))
def test_a_random_graph(seed):
    graph, outputs = generate(seed)
    proto = graph.model(outputs)
    data = tilefold.compile(proto).to_onnx()
    for run in range(RUNS):
        results = exported.run(data, graph.feeds(proto, run))
        for value in outputs:
            assert difference(results[value.name], value, run) is None, (run, value.name)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_definition(rerouted, seed):
    test_random_definitions.check(seed)


ORDER = """
    xp.maximum(a, b) ;; xp.minimum(a, b) ;; a < b ;; a >= b ;; a != b ;; xp.where(a < b, a, b)
    xp.where(a < b, a, b).max(axis=1) ;; xp.where(a < b, b, a).min(axis=0) ;; xp.sort(a)
    xp.where(a < b, a, b).argmax(axis=1) ;; xp.where(a < b, b, a).argmin() ;; xp.argsort(a)
    xp.top_k(a, 3) ;; a[::-2, 1:] ;; np.pad(a, 1) ;; a.any(axis=0) ;; xp.astype(a, xp.bool)
"""


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_nothing_traps(dtype):
    lines = """
        a + b ;; a * b ;; -a ;; abs(a) ;; a // b ;; a % b ;; np.fmod(a, b) ;; a ** (b & 127)
        a << b ;; a >> b ;; ~a ;; a ^ b ;; a @ b ;; a.sum(axis=1, dtype=a.dtype) ;; a.sum()
        (a | 1).prod(axis=1, dtype=a.dtype) ;; xp.cumsum(a, axis=1) ;; xp.cumprod(a | 1, axis=1)
        xp.astype(a, xp.int8) ;; xp.astype(a, xp.uint64) ;; xp.astype(a, xp.float32)
    """
    check_lines(lines.strip() + ORDER, dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_infinities_and_saturating_casts(dtype):
    lines = """
        np.fmax(a, b) ;; np.fmin(a, b) ;; np.nanmax(xp.where(a < b, a, b), axis=1)
        xp.expm1(a) ;; xp.log1p(a) ;; xp.round(a) ;; xp.signbit(a) ;; a / b
        xp.where(abs(a) < 1000, a, 3) % b ;; xp.clip(a, -1, b)
    """
    casts = " ;; ".join(f"xp.astype(a, xp.{target})" for target in INTEGERS)
    check_lines(lines + casts + ORDER, dtype)


@pytest.mark.parametrize("mode", ["PROPAGATE", "IGNORE"])
@pytest.mark.parametrize("op", ["argmax", "reduce_min", "max_pool2d"])
def test_tosas_nan_modes_and_int32_index(op, mode):
    x = np.float32(list(itertools.product([np.nan, -np.inf, 1, np.inf], repeat=3)))
    x = x.reshape(8, 8, 3, 1)
    settings = "axis = 2 : i32"
    if op == "max_pool2d":
        settings = (
            "kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>"
        )
    text = tosa.function(
        op, [x], f'{settings}, nan_mode = "{mode}"', "i32" if op == "argmax" else None
    )
    model = tosa.build(text)
    round_trip(model, {model.inputs[0].name: x})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Conv<pads = [1, 0, 1, 2], strides = [2, 1], group = 2>(x, w)", ["Conv"]),
        ("y = MaxPool<kernel_shape = [3, 2], pads = [1, 1, 1, 0]>(x)", ["MaxPool"]),
        ("y = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(x)", ["AveragePool"]),
        (
            "k = Transpose<perm = [1, 0, 2, 3]>(w) v = Concat<axis = 0>(k, k)"
            "y = ConvTranspose(x, v)",
            ["Conv"],
        ),
        ('y = Einsum<equation = "ncij,ncik->ncjk">(x, x)', ["MatMul"]),
    ],
)
def test_products_and_windows_come_back_as_themselves(body, expected):
    text = f"g (float[n, 4, 9, 8] x, float[6, 2, 3, 3] w) => (float[] y) {{ {body} }}"
    model = build(text, assume_finite=True)
    for n in (1, 3):
        ops = round_trip(model, {"x": floats(n, 4, 9, 8), "w": floats(6, 2, 3, 3)})
    heavy = {"Conv", "MaxPool", "AveragePool", "MatMul", "Range", "Pad", "ReduceSum", "ReduceMax"}
    assert [op for op in ops if op in heavy] == expected


@pytest.mark.parametrize(("dtype", "expected"), [("float32", "Conv"), ("int8", "MatMul")])
def test_a_tosa_convolution(dtype, expected):
    random, total = np.random.default_rng(0), "int32" if dtype == "int8" else dtype
    x, w = (traced_cases.random(random, shape, dtype) for shape in [(2, 7, 6, 3), (4, 3, 2, 3)])
    zero = tosa.const([3 if dtype == "int8" else 0], dtype)
    settings = (
        "pad = array<i64: 1, 1, 0, 1>, stride = array<i64: 2, 1>, dilation = array<i64: 1, 2>"
    )
    operands = [x, tosa.const(w), tosa.const([1, 2, 3, 4], total), zero, zero]
    element = tosa.element(total)
    model = tosa.build(
        tosa.function("conv2d", operands, f"{settings}, acc_type = {element}", element)
    )
    ops = round_trip(model, {model.inputs[0].name: x})
    assert expected in ops
    assert "Range" not in ops


@pytest.mark.parametrize(
    ("formula", "shapes", "expected"),
    [
        ("C[m, n] = sum over k of A[m, k] * B[n, k]", [(3, 5), (4, 5)], "MatMul"),
        ("C[f, i] = sum over c, k of A[c, 2*i + k] * B[f, c, k]", [(3, 11), (4, 3, 3)], "Conv"),
        ("C[m, n] = min over k of A[m, k] + B[k, n]", [(3, 5), (5, 4)], "ReduceMin"),
    ],
)
def test_a_defined_op(formula, shapes, expected):
    op = tilefold.define(formula)
    assert expected in traced_round_trip(lambda a, b: op(a, b), *(floats(*s) for s in shapes))


def test_the_librarys_convolution_and_pool():
    def layer(x, w):
        return tilefold.ops.pool(tilefold.ops.conv(x, w, dilations=2), 2, strides=2)

    ops = traced_round_trip(layer, floats(2, 9, 10, 3), floats(3, 2, 3, 4))
    assert [op for op in ops if op in ("Conv", "MaxPool", "Range")] == ["Conv", *["MaxPool"] * 2]


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_a_pool_over_less_than_one_window(op):
    model = build(
        f"g (float[n, c, w] x) => (float[] y) {{ y = {op}<kernel_shape = [3], strides = [2]>(x) }}"
    )
    for shape in [(1, 1, 2), (2, 0, 5), (0, 2, 3), (2, 3, 4)]:
        round_trip(model, {"x": floats(*shape)})


def test_a_ranking_of_nothing():
    text = "g (float[0] x) => (y, at) { y, at = Unique<sorted = 0>(x) }"
    round_trip(build(text), {"x": floats(0)})


def test_names_and_symbolic_sizes_are_kept():
    model = build("""g (float[batch, n] t_1, int8 unused)
        => (float[] t_0, float[] t_1, float[] t_2) {
      wide = Concat<axis = 1>(t_1, t_1)
      t_0 = Flatten<axis = 0>(wide)
      t_2 = Identity(t_0)
    }""")
    graph = onnx.load_model_from_string(model.to_onnx()).graph
    assert [onnx.printer.to_text(graph).splitlines()[0]] == [
        "main (float[batch,n] t_1, int8 unused) => "
        '(float[1,"2*batch*n"] t_0, float[batch,n] t_1, float[1,"2*batch*n"] t_2) '
    ]
    for shape in [(0, 3), (1, 1), (4, 5)]:
        round_trip(model, {"t_1": floats(*shape), "unused": np.int8(0)})
    again = tilefold.compile(model.to_onnx())
    assert again.outputs == model.outputs


def test_the_export_makes_no_guess_about_broadcasting():
    model = build("g (float[a] x, float[b] y) => (float[] z) { z = Add(x, y) }")
    for a, b in [(3, 3), (1, 3), (3, 1)]:
        assert round_trip(model, {"x": floats(a), "y": floats(b)}) == ["Add"]


def test_an_export_compiles_again_for_all_sizes():
    model = build("""g (float[a, 6] x, float[b, 6] y) => (float[] z) {
      sum = Add(x, y)
      sizes = Shape(sum)
      ones = ConstantOfShape<value = float[1] {1}>(sizes)
      z = Concat<axis = 0>(sum, ones)
    }""")
    again = tilefold.compile(model.to_onnx())
    assert again.outputs == model.outputs


def test_what_was_compiled_in_is_checked():
    model = build("g (float[m, n] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }")
    with pytest.raises(tilefold.Error, match='"axes", so give the inputs'):
        model.to_onnx()
    x = floats(2, 2)
    data = model.to_onnx({"x": floats(5, 3), "axes": np.int64([1])})
    assert_array_equal(exported.run(data, {"x": x})["y"], x.sum(1, keepdims=True))
    with pytest.raises(Exception, match="suit the exported model"):
        exported.run(data, {"x": x, "axes": np.int64([0])})

    data = tilefold.jit(lambda x: -x if x.shape[0] > 2 else x + 1).model(x).to_onnx()
    assert_array_equal(exported.run(data, {"x": x[:1]})["result"], x[:1] + 1)
    with pytest.raises(Exception, match="suit the exported model"):
        exported.run(data, {"x": floats(3, 2)})


def test_an_index_out_of_range_is_still_an_error():
    data = tilefold.jit(lambda x, i: x[i, i]).model(floats(3, 3), np.int32([0])).to_onnx()
    x = floats(3, 3)
    assert_array_equal(exported.run(data, {"x": x, "i": np.int32([-1])})["result"], [x[2, 2]])
    with pytest.raises(Exception, match="out of"):
        exported.run(data, {"x": x, "i": np.int32([-4])})


def test_blocks_at_any_size():
    def blocked(x, start):
        total = tilefold.loop(
            x.shape[0], lambda i, s: s + tilefold.view(x, i, 4).sum(axis=0), x.sum(axis=0), step=4
        )
        flipped = tilefold.assemble(
            x.shape[1], lambda j: tilefold.view(x, j, 3, axis=1)[:, ::-1], step=3, axis=1
        )
        return total, flipped, tilefold.view(x, start, 2).sum()

    for shape in [(0, 0), (1, 1), (9, 7), (8, 6)]:
        assert traced_round_trip(blocked, floats(*shape), np.int64(1)).count("Loop") == 2


def test_branches_and_loops():
    model = tosa.build("""
func.func @main(%x: tensor<?xi32>, %limit: tensor<1xi32>) -> tensor<?xi32> {
  %0:2 = "tosa.while_loop"(%x, %limit) ({
  ^bb0(%a: tensor<?xi32>, %l: tensor<1xi32>):
    %sum = "tosa.reduce_sum"(%a) {axis = 0 : i32} : (tensor<?xi32>) -> tensor<1xi32>
    %goes = "tosa.greater"(%l, %sum) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    "tosa.yield"(%goes) : (tensor<1xi1>) -> ()
  }, {
  ^bb0(%a: tensor<?xi32>, %l: tensor<1xi32>):
    %top = "tosa.reduce_max"(%a) {axis = 0 : i32} : (tensor<?xi32>) -> tensor<1xi32>
    %ten = "tosa.const"() {values = dense<10> : tensor<1xi32>} : () -> tensor<1xi32>
    %big = "tosa.greater"(%top, %ten) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    %next = "tosa.cond_if"(%big) ({
      %b = "tosa.add"(%a, %ten) : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
      "tosa.yield"(%b) : (tensor<?xi32>) -> ()
    }, {
      %c = "tosa.add"(%a, %a) : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
      "tosa.yield"(%c) : (tensor<?xi32>) -> ()
    }) : (tensor<1xi1>) -> tensor<?xi32>
    "tosa.yield"(%next, %l) : (tensor<?xi32>, tensor<1xi32>) -> ()
  }) : (tensor<?xi32>, tensor<1xi32>) -> (tensor<?xi32>, tensor<1xi32>)
  return %0#0 : tensor<?xi32>
}""")
    for limit in (0, 100):
        assert "Loop" in round_trip(model, {"x": np.int32([1, 2, 3]), "limit": np.int32([limit])})


def test_files_and_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (float[m, n] x) => (float[m, n] y) { y = Softmax(x) }"), "m.onnx")
    model = tilefold.compile("m.onnx")
    model.save_onnx(tmp_path / "python.onnx")
    execute(BUILD / "tilefold", "lower", "m.onnx", "--to", "onnx", "-o", "command.onnx")
    execute("bash", "-c", "tilefold lower m.onnx --to onnx > piped.onnx")
    for name in ("python", "command", "piped"):
        assert (tmp_path / f"{name}.onnx").read_bytes() == model.to_onnx()
    os.mkdir("folder")
    before = sorted(os.listdir())
    for path in ("missing/out.onnx", "folder"):
        with pytest.raises(tilefold.Error, match=f"cannot write {path}"):
            model.save_onnx(path)
    with pytest.raises(tilefold.Error, match="must be the name of a file"):
        model.save_onnx("")
    assert sorted(os.listdir()) == before


@pytest.mark.slow
def test_a_model_over_two_gigabytes(tmp_path):
    rows, width = 2**19 + 1, 1024
    with open(tmp_path / "table", "wb") as file:
        file.seek(4 * width * (rows - 1))
        file.write(floats(width).tobytes())
    proto = parse("g (int64[n] i) => (float[] y) { y = Gather(table, i) }")
    table = proto.graph.initializer.add(
        name="table", data_type=1, dims=[rows, width], data_location=1
    )
    table.external_data.add(key="location", value="table")
    onnx.save(proto, tmp_path / "m.onnx")
    model = tilefold.compile(tmp_path / "m.onnx")
    with pytest.raises(tilefold.Error, match="save the model to a file"):
        model.to_onnx()
    model.save_onnx(tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    session = exported.onnxruntime.InferenceSession(tmp_path / "out.onnx")
    assert_array_equal(session.run(None, {"i": np.int64([-1])}), [[floats(width)]])
    (tmp_path / "out.onnx.data").unlink()
