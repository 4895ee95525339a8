"""mlir-runner computes tilefold's results from the Linalg that it prints."""

import itertools
import signal

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

import mlir_programs
import tilefold
from models import build, parse

pytestmark = pytest.mark.mlir

NAN, INF = np.nan, np.inf
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = {"float16": "float16", "bfloat16": "bfloat16", "float": "float32", "double": "float64"}
TYPES = {name: np.dtype(FLOATS.get(name, name)) for name in ["bool", *INTEGERS, *FLOATS]}


def assert_agrees(model, *calls, tolerance=0.0):
    """Returns what MLIR computed."""
    results = mlir_programs.run(model, calls)
    for feeds, result in zip(calls, results):
        for name, expected in model.run(feeds).items():
            actual = result[name]
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected, name)
            else:
                wide = [array.astype(np.float64) for array in (actual, expected)]
                np.testing.assert_allclose(*wide, tolerance, tolerance, err_msg=name)
    return results


def onnx_model(inputs, nodes, opset=21, **options):
    """Each node whose result's name starts with y gives an output."""
    names = [node.split(" =")[0] for node in nodes if node.startswith("y")]
    outputs = ", ".join(f"float[] {name}" for name in names)
    proto = parse(f"g ({inputs}) => ({outputs}) {{ {' '.join(nodes)} }}", opset)
    for output in proto.graph.output:
        output.ClearField("type")
    return tilefold.compile(proto, **options)


def tosa_model(text, **options):
    return tilefold.compile(text.encode(), **options)


def draw(shape, dtype="float32"):
    random = np.random.default_rng(shape)
    return (random.standard_normal(shape) * (1 if "float" in str(dtype) else 50)).astype(dtype)


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        width = 8 * dtype.itemsize
        values = [least, least + 1, -3, -1, 0, 1, 2, 7, width - 1, width, most // 2 + 1, most]
        return np.array([value for value in values if value >= least], dtype)
    largest = float(ml_dtypes.finfo(dtype).max)
    limits = [2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64) if 2.0**bits < largest]
    magnitudes = [0.0, 0.5, 1.0, 2.5, 126.75, *limits, largest, INF]
    return np.array([NAN, *magnitudes, *(-value for value in magnitudes)]).astype(dtype)


def all_rows(values, length, dtype):
    return np.array(list(itertools.product(values, repeat=length)), dtype)


@pytest.fixture(params=["static", "dynamic"])
def sizes(request):
    """Spells some sizes as numbers, or else as ONNX's names or MLIR's question marks."""

    def spell(*numbers, unknown="s{}"):
        return [str(n) if request.param == "static" else unknown.format(n) for n in numbers]

    return spell


@pytest.mark.parametrize("element", ["float", "float16", "int32", "uint64"])
def test_onnx_reductions(sizes, element):
    nodes = ["a = Constant<value_ints=[0, 2]>()"]
    nodes += [f"y{op} = Reduce{op}<keepdims=0>(x, a)" for op in ("Sum", "Min", "Max", "Mean")]
    nodes += ["b = Constant<value_ints=[0]>()", "yProd = ReduceProd(x, b)", "yAll = ReduceMax(x)"]
    model = onnx_model(f"{element}[{','.join(sizes(3, 5, 70))}] x", nodes)
    x = draw((3, 5, 70), "int32" if "int" in element else element).astype(TYPES[element])
    assert_agrees(model, {"x": x}, tolerance=2e-3 if element == "float16" else 1e-5)


def test_empty_axes_give_identities(sizes):
    nodes = ["a = Constant<value_ints=[1]>()", "b = Constant<value_ints=[0]>()"]
    nodes += [f"y{op} = Reduce{op}(x, a)" for op in ("Sum", "Prod", "Max", "Mean")]
    nodes += ["yEmpty = ReduceSum(x, b)", "t = Transpose(x)", "yProduct = MatMul(x, t)"]
    nodes += ["yJoined = Concat<axis=0>(x, x, x, x)"]
    model = onnx_model(f"float[{','.join(sizes(2, 0))}] x", nodes)
    [result] = assert_agrees(model, {"x": draw((2, 0))})
    assert result["yMax"].tolist() == [[-INF], [-INF]]


def test_long_sums_stay_accurate():
    nodes = ["wide = Expand(x, shape)", "y = ReduceSum(wide)"]
    for element, count in [("float", 2**25), ("float16", 40000), ("bfloat16", 4096)]:
        shape = f"shape = Constant<value_ints=[{count}]>()"
        model = onnx_model(f"{element}[1] x", [shape, *nodes])
        [result] = mlir_programs.run(model, [{"x": np.ones(1, TYPES[element])}])
        assert result["y"].tolist() == [count]


@pytest.mark.parametrize("element", ["float", "float16", "bfloat16", "int8", "uint8", "uint64"])
def test_onnx_arg_reductions(sizes, element):
    dtype = TYPES[element]
    limits = np.iinfo(dtype) if element in INTEGERS else None
    x = all_rows([limits.min, 1, 2, limits.max] if limits else [NAN, -INF, 1, INF], 4, dtype)
    nodes = [
        f"y{op}{last} = Arg{op}<axis=1, select_last_index={last}>(x)"
        for op, last in itertools.product(["Min", "Max"], [0, 1])
    ]
    [result] = assert_agrees(onnx_model(f"{element}[{','.join(sizes(256, 4))}] x", nodes), {"x": x})
    if dtype.kind != "V":
        np.testing.assert_array_equal(result["yMin0"][:, 0], x.argmin(1))


def tosa_extremes(rows, columns, element, mode):
    """Arg-minimum, arg-maximum, minimum and maximum of each row."""
    x = f"tensor<{rows}x{columns}x{element}>"
    results = [f"tensor<{rows}xi64>", f"tensor<{rows}xi32>", *[f"tensor<{rows}x1x{element}>"] * 2]
    ops = "".join(
        f"%{k} = tosa.{op} %x {{axis = 1 : i32, nan_mode = {mode}}} : ({x}) -> {results[k]}\n"
        for k, op in enumerate(["argmin", "argmax", "reduce_min", "reduce_max"])
    )
    types = ", ".join(results)
    return f"func.func @f(%x: {x}) -> ({types}) {{\n{ops}return %0, %1, %2, %3 : {types}\n}}"


def first_best(row, mode, best):
    numbers = [value for value in row if not np.isnan(value)]
    if mode == "PROPAGATE" and len(numbers) < len(row):
        return np.isnan(row).tolist().index(True)
    return row.index(best(numbers)) if numbers else 0


@pytest.mark.parametrize("mode", ["PROPAGATE", "IGNORE"])
@pytest.mark.parametrize(("element", "dtype"), [("f32", "float32"), ("f16", "float16")])
def test_tosa_extremes_in_both_nan_modes(sizes, element, dtype, mode):
    x = all_rows([NAN, -INF, -0.0, 0.0, INF], 4, dtype)
    model = tosa_model(tosa_extremes(*sizes(625, 4, unknown="?"), element, mode))
    [result] = assert_agrees(model, {"x": x})
    for indices, best in zip(result.values(), [min, max]):
        assert indices.tolist() == [first_best(row, mode, best) for row in x.tolist()]


def test_ignoring_nan_an_infinity_wins():
    model = tosa_model(tosa_extremes("?", "?", "f32", "IGNORE"))
    calls = [{"x": np.array([row], np.float32)} for row in ([NAN, INF], [NAN], [NAN, NAN, NAN])]
    argmins = [next(iter(result.values())).item() for result in assert_agrees(model, *calls)]
    assert argmins == [1, 0, 0]


@pytest.mark.parametrize(("element", "dtype"), [("f32", "float32"), ("f16", "float16")])
def test_elements_may_equal_a_finite_identity(element, dtype):
    largest = np.finfo(dtype).max
    model = tosa_model(tosa_extremes("?", "?", element, "IGNORE"), assume_finite=True)
    assert_agrees(model, {"x": all_rows([-largest, 1, largest], 3, dtype)})


def test_onnx_pooling_and_convolution(sizes):
    window = "kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1]"
    nodes = [
        f"yMax = MaxPool<{window}, dilations=[1, 2]>(x)",
        f"yCeil, places = MaxPool<{window}, ceil_mode=1>(x)",
        "yPlaces = Identity(places)",
        f"yAverage = AveragePool<{window}>(x)",
        'ySame = AveragePool<kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER">(x)',
        f"yConv = Conv<{window}, group=2>(x, w, b)",
        "yPoints = Conv<strides=[2, 3]>(x, p)",
    ]
    shapes = {"x": (2, 4, 9, 8), "w": (6, 2, 3, 2), "b": (6,), "p": (3, 4, 1, 1)}
    batch, height, width = sizes(2, 9, 8)
    inputs = f"float[{batch},4,{height},{width}] x, float[6,2,3,2] w, float[6] b, float[3,4,1,1] p"
    feeds = {name: draw(shape) for name, shape in shapes.items()}
    assert_agrees(onnx_model(inputs, nodes), feeds, tolerance=1e-5)


@pytest.mark.parametrize("element", ["float", "float16", "int32"])
def test_onnx_matmul(sizes, element):
    batch, rows, inner, columns = sizes(2, 5, 300, 7)
    inputs = f"{element}[{batch},{rows},{inner}] a, {element}[{columns},{inner}] b"
    model = onnx_model(inputs, ["t = Transpose(b)", "y = MatMul(a, t)"])
    feeds = {"a": draw((2, 5, 300), TYPES[element]), "b": draw((7, 300), TYPES[element])}
    assert_agrees(model, feeds, tolerance=1e-3 if element == "float16" else 1e-4)


@pytest.mark.parametrize(("element", "total"), [("f32", "f32"), ("i8", "i32")])
def test_tosa_sums_windows_and_products(sizes, element, total):
    n, h, w, rows, inner = sizes(2, 9, 8, 5, 6, unknown="?")
    x, weights = f"tensor<{n}x{h}x{w}x3x{element}>", f"tensor<4x3x2x3x{element}>"
    a, b = f"tensor<{n}x{rows}x{inner}x{element}>", f"tensor<{n}x{inner}x7x{element}>"
    bias, zero = f"tensor<4x{total}>", f"tensor<1x{element}>"
    pooled, convolved = f"tensor<?x?x?x3x{element}>", f"tensor<?x?x?x4x{total}>"
    product, sums = f"tensor<?x?x7x{total}>", f"tensor<?x1x7x{total}>"
    results = f"{pooled}, {pooled}, {convolved}, {product}, {sums}"
    window = "stride = array<i64: 2, 1>, pad = array<i64: 1, 1, 1, 0>"
    kernel = f"kernel = array<i64: 3, 2>, {window}"
    model = tosa_model(f"""
        func.func @f(%x: {x}, %w: {weights}, %bias: {bias}, %a: {a}, %b: {b}) -> ({results}) {{
          %z = "tosa.const"() <{{values = dense<{"-3" if element == "i8" else "0.0"}> : {zero}}}>
              : () -> {zero}
          %0 = tosa.max_pool2d %x {{{kernel}, nan_mode = IGNORE}} : ({x}) -> {pooled}
          %1 = tosa.avg_pool2d %x, %z, %z {{{kernel}, acc_type = {total}}}
              : ({x}, {zero}, {zero}) -> {pooled}
          %2 = tosa.conv2d %x, %w, %bias, %z, %z
              {{{window}, dilation = array<i64: 1, 2>, acc_type = {total}}}
              : ({x}, {weights}, {bias}, {zero}, {zero}) -> {convolved}
          %3 = tosa.matmul %a, %b, %z, %z : ({a}, {b}, {zero}, {zero}) -> {product}
          %4 = tosa.reduce_sum %3 {{axis = 1 : i32}} : ({product}) -> {sums}
          return %0, %1, %2, %3, %4 : {results}
        }}""")
    shapes = {"x": (2, 9, 8, 3), "w": (4, 3, 2, 3), "bias": (4,), "a": (2, 5, 6), "b": (2, 6, 7)}
    feeds = {info.name: draw(shapes[info.name], info.dtype) for info in model.inputs}
    assert_agrees(model, feeds, tolerance=1e-5)


@pytest.mark.parametrize("element", ["int8", "uint8", "int32", "int64", "uint64", "float"])
def test_arithmetic_on_edge_values(element):
    ops = ["Add", "Sub", "Mul", "Div", "Mod", "Mod<fmod=1>", "Min", "Max", "Less", "Equal"]
    if element.startswith("uint"):
        ops += ['BitShift<direction="LEFT">', 'BitShift<direction="RIGHT">']
    ops += ["BitwiseXor", "Pow"] if element in INTEGERS else []
    nodes = [f"y{k} = {op}(a, b)" for k, op in enumerate(ops)] + ["yAbs = Abs(a)"]
    pairs = all_rows(edge_values(TYPES[element]), 2, TYPES[element])
    model = onnx_model(f"{element}[n] a, {element}[n] b", nodes)
    assert_agrees(model, {"a": pairs[:, 0], "b": pairs[:, 1]})


def test_signed_shifts_past_the_width():
    kind = "tensor<?xi32>"
    model = tosa_model(f"""
        func.func @f(%a: {kind}, %b: {kind}) -> ({kind}, {kind}, {kind}) {{
          %0 = tosa.arithmetic_right_shift %a, %b {{round = false}} : ({kind}, {kind}) -> {kind}
          %1 = tosa.logical_right_shift %a, %b : ({kind}, {kind}) -> {kind}
          %2 = tosa.logical_left_shift %a, %b : ({kind}, {kind}) -> {kind}
          return %0, %1, %2 : {kind}, {kind}, {kind}
        }}""")
    pairs = all_rows(edge_values(TYPES["int32"]), 2, np.int32)
    assert_agrees(model, {"a": pairs[:, 0], "b": pairs[:, 1]})


def test_casts_between_all_types():
    nodes = [
        f"y_{source}_{target} = Cast<to={helper.np_dtype_to_tensor_dtype(dtype)}>(x_{source})"
        for source in TYPES
        for target, dtype in TYPES.items()
    ]
    feeds = {f"x_{name}": edge_values(dtype) for name, dtype in TYPES.items()}
    inputs = ", ".join(f"{name}[{feeds[f'x_{name}'].size}] x_{name}" for name in TYPES)
    assert_agrees(onnx_model(inputs, nodes), feeds)


def test_math_functions():
    ops = "Exp Log Sqrt Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Floor Ceil"
    more = ["Round", "Softplus", "Elu", "LogSoftmax"]
    model = onnx_model("float[n] x", [f"y{op} = {op}(x)" for op in ops.split() + more])
    assert_agrees(model, {"x": np.linspace(-3, 3, 25, dtype=np.float32)}, tolerance=1e-5)


@pytest.mark.parametrize("count", [30, 300], ids=["listed", "hexadecimal"])
def test_constants_keep_their_bits(count):
    random = np.random.default_rng(count)
    arrays = {}
    for name, dtype in TYPES.items():
        noise = random.integers(0, 2 if name == "bool" else 256, count * dtype.itemsize, np.uint8)
        arrays[name] = np.concatenate([edge_values(dtype), noise.view(dtype)])[:count].reshape(
            3, -1
        )
    outputs = [helper.make_empty_tensor_value_info(name) for name in arrays]
    constants = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    model = tilefold.compile(helper.make_model(helper.make_graph([], "g", [], outputs, constants)))
    [result] = mlir_programs.run(model, [{}])
    for name, array in arrays.items():
        assert result[name].tobytes() == array.tobytes(), name


def test_views_padding_and_concatenation(sizes):
    constants = {"zero": [0], "one": [1], "two": [2], "back": [-1], "far": [-99], "end": [99]}
    constants |= {"pads": [1, 0, 2, 3], "flat": [-1, 2]}
    nodes = [f"{name} = Constant<value_ints={values}>()" for name, values in constants.items()]
    nodes += [
        "yStrided = Slice(x, one, end, one, two)",
        "yReversed = Slice(x, back, far, zero, back)",
        "yPadded = Pad(x, pads, fill)",
        'yMirrored = Pad<mode="reflect">(x, pads)',
        "yTwo = Concat<axis=1>(x, yStrided)",
        "yFive = Concat<axis=0>(x, yReversed, x, x, yReversed)",
        "t = Transpose(x)",
        "yReshaped = Reshape(t, flat)",
        "yGathered = Gather<axis=1>(x, i)",
    ]
    model = onnx_model(f"float[{','.join(sizes(4, 6))}] x, float fill, int32[3] i", nodes)
    i = np.array([-6, 5, 0], np.int32)
    assert_agrees(model, {"x": draw((4, 6)), "fill": np.array(7, np.float32), "i": i})


def test_a_call_that_broadcasts_gets_a_function_of_its_own():
    model = build("g (float[a, b] x, float[c, d] z) => (float[] y) { y = Add(x, z) }")
    shapes = [((3, 4), (3, 4)), ((3, 1), (1, 4)), ((3, 4), (1, 1))]
    assert_agrees(model, *({"x": draw(x), "z": draw(z)} for x, z in shapes))


@pytest.mark.parametrize(
    ("inner", "index", "message"),
    [
        (3, 0, 'node "p" (MatMul): the inner sizes must be equal'),
        (4, 2, 'node "y" (Gather): an index is out of range'),
        (4, -3, 'node "y" (Gather): an index is out of range'),
    ],
)
def test_a_mistake_fails_an_assertion(inner, index, message):
    nodes = ["p = MatMul(x, w)", "y = Gather(p, i)"]
    text = onnx_model("float[m, k] x, float[4, 5] w, int64[1] i", nodes)._lower("linalg")
    feeds = {"x": draw((2, inner)), "w": draw((4, 5)), "i": np.array([index])}
    assert message in mlir_programs.run_driver(text, [feeds], status=-signal.SIGABRT).decode()
