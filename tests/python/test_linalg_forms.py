"""The forms that the printed Linalg takes, pinned by FileCheck."""

import onnx
import pytest

import mlir_programs
import tilefold
from models import build, parse
from programs import ROOT, execute, python
from test_examples import blocks

pytestmark = pytest.mark.mlir


@pytest.fixture
def check(tmp_path):
    return lambda model, pattern: mlir_programs.file_check(
        model._lower("linalg"), pattern, tmp_path
    )


def tosa(op, operand, result, **options):
    text = f"""
        func.func @f(%x: tensor<{operand}>) -> tensor<{result}> {{
          %0 = tosa.{op} : (tensor<{operand}>) -> tensor<{result}>
          return %0 : tensor<{result}>
        }}"""
    return tilefold.compile(text.encode(), **options)


@pytest.mark.parametrize(
    ("op", "element", "mode", "finite", "identity", "extreme"),
    [
        ("argmin", "f32", "PROPAGATE", False, "0x7F800000", "minimumf"),
        ("argmax", "f32", "PROPAGATE", False, "0xFF800000", "maximumf"),
        ("argmin", "f32", "IGNORE", False, "0x7F800000", "minnumf"),
        ("argmax", "f16", "IGNORE", False, "0xFC00", "maxnumf"),
        ("argmin", "f32", "PROPAGATE", True, "3.40282347e+38", "minimumf"),
        ("argmax", "f16", "IGNORE", True, "-6.550400e+04", "maximumf"),
        ("argmin", "i8", "PROPAGATE", False, "127", "minsi"),
        ("argmax", "i16", "IGNORE", True, "-32768", "maxsi"),
        ("argmin", "ui8", "PROPAGATE", False, "255", "minui"),
    ],
)
def test_an_arg_reduction_is_one_generic(check, op, element, mode, finite, identity, extreme):
    operation = f"{op} %x {{axis = 0 : i32, nan_mode = {mode}}}"
    model = tosa(operation, f"3x?x{element}", "?xi32", assume_finite=finite)
    element = element.removeprefix("u")
    pattern = f"""
        CHECK-DAG: [[ZERO:%.+]] = arith.constant 0 : i32
        CHECK-DAG: [[IDENTITY:%.+]] = arith.constant {identity} : {element}
        CHECK: [[KEPT:%.+]] = tensor.dim %arg0, %c1
        CHECK: tensor.empty([[KEPT]]) : tensor<?xi32>
        CHECK-NEXT: [[INDICES:%.+]] = linalg.fill ins([[ZERO]] : i32)
        CHECK: tensor.empty([[KEPT]]) : tensor<?x{element}>
        CHECK-NEXT: [[VALUES:%.+]] = linalg.fill ins([[IDENTITY]] : {element})
        CHECK-NEXT: [[RESULT:%[0-9]+]], %{{{{.+}}}} = linalg.generic
        CHECK-NEXT: (d0, d1) -> (d1, d0)
        CHECK: iterator_types = ["parallel", "reduction"]
        CHECK-NEXT: ins(%arg0 : {{{{.+}}}}) outs([[INDICES]], [[VALUES]] :
        CHECK-NEXT: ^bb0([[NEXT:%.+]]: {element}, %{{{{.+}}}}: i32, [[BEST:%.+]]: {element}):
        CHECK-NEXT: linalg.index 1
        CHECK: [[VALUE:%.+]] = arith.{extreme} [[BEST]], [[NEXT]]
        CHECK: linalg.yield %{{{{.+}}}}, [[VALUE]] : i32, {element}
        CHECK-NOT: linalg.generic
        CHECK: return [[RESULT]]"""
    check(model, pattern)


def test_onnx_counts_in_the_index_type(check):
    pattern = """
        CHECK: linalg.generic
        CHECK: arith.index_cast {{.+}} : index to i64
        CHECK: arith.maxui
        CHECK: arith.cmpi ule
        CHECK-NOT: linalg.generic"""
    text = "g (uint32[m, n] x) => (int64[] y) { y = ArgMax<axis=1, select_last_index=1>(x) }"
    check(build(text), pattern)


@pytest.mark.parametrize(
    ("element", "least", "greatest"),
    [("float", "minimumf", "maximumf"), ("int8", "minsi", "maxsi"), ("uint8", "minui", "maxui")],
)
def test_min_and_max_are_ariths_own(check, element, least, greatest):
    model = build(f"""g ({element}[n] a, {element}[n] b) => ({element}[] y) {{
        low = Min(a, b)
        y = ReduceMax(low)
    }}""")
    pattern = f"""
        CHECK-NOT: arith.select
        CHECK: arith.{least}
        CHECK-NOT: arith.select
        CHECK: arith.{greatest}
        CHECK-NOT: arith.select"""
    check(model, pattern)


def test_ignoring_nan_a_maximum_starts_from_nan(check):
    pattern = """
        CHECK: arith.constant 0x7FC00000 : f32
        CHECK: arith.maxnumf
        CHECK-NOT: arith.select"""
    check(tosa("reduce_max %x {axis = 0 : i32, nan_mode = IGNORE}", "?xf32", "1xf32"), pattern)


@pytest.mark.parametrize(
    ("source", "target", "op"),
    [
        ("int8", "INT32", "extsi"),
        ("uint8", "INT32", "extui"),
        ("bool", "INT32", "extui"),
        ("int32", "FLOAT", "sitofp"),
        ("uint32", "FLOAT", "uitofp"),
        ("float", "INT8", "fptosi"),
        ("float", "UINT8", "fptoui"),
    ],
)
def test_casts_respect_signedness(check, source, target, op):
    cast = f"Cast<to={getattr(onnx.TensorProto, target)}>"
    model = build(f"g ({source}[n] x) => ({target.lower()}[n] y) {{ y = {cast}(x) }}")
    check(model, f"CHECK: arith.{op}")


def test_a_pool_has_window_maps_and_an_operand_for_its_shape(check):
    model = build("""g (float[n, c, w] x) => (float[] y) {
        y = MaxPool<kernel_shape=[3], strides=[2], pads=[1, 1]>(x)
    }""")
    pattern = """
        CHECK: [[PADDED:%.+]] = tensor.pad %arg0 low[0, 0, 1] high[0, 0, 1]
        CHECK-NOT: linalg.generic
        CHECK: [[WINDOW:%.+]] = tensor.empty() : tensor<3xf32>
        CHECK-NEXT: linalg.generic
        CHECK-NEXT: (d0, d1, d2, d3) -> (d0, d1, d2 * 2 + d3)
        CHECK-NEXT: (d0, d1, d2, d3) -> (d3)
        CHECK: ins([[PADDED]], [[WINDOW]] :
        CHECK-NOT: linalg.generic"""
    check(model, pattern)


def test_mlir_recognises_a_matmul_with_a_transposed_operand(tmp_path):
    model = build("""g (float[m, k] a, float[n, k] b) => (float[] y) {
        t = Transpose(b)
        y = MatMul(a, t)
    }""")
    command = [mlir_programs.program("mlir-opt"), "--linalg-specialize-generic-ops"]
    named = execute(*command, input=model._lower("linalg")).stdout
    pattern = """
        CHECK: cf.assert
        CHECK: linalg.fill
        CHECK-NEXT: linalg.matmul {{.*}}ins(%arg0, %arg1 :
        CHECK-NEXT: return"""
    mlir_programs.file_check(named, pattern, tmp_path)


def test_half_types_accumulate_in_float32(check):
    pattern = """
        CHECK: linalg.fill {{.+}} -> tensor<f32>
        CHECK: arith.extf
        CHECK-NEXT: arith.addf {{.+}} : f32
        CHECK: arith.truncf {{.+}} : f32 to f16"""
    check(build("g (float16[n] x) => (float16 y) { y = ReduceSum<keepdims=0>(x) }"), pattern)


def test_moving_elements_takes_tensor_ops(check):
    model = build("""g (float[n, 6] x, int64[k] i) => (float[] y)
        <int64[3] split = {0, 2, 3}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {9}> {
        groups = Reshape(x, split)
        tails = Slice(groups, one, end, two)
        joined = Concat<axis=2>(groups, tails)
        flat = Flatten(joined)
        y = Gather(flat, i)
    }""")
    pattern = """
        CHECK-NOT: linalg.generic
        CHECK: [[GROUPS:%.+]] = tensor.expand_shape %arg0
        CHECK: [[TAILS:%.+]] = tensor.extract_slice [[GROUPS]][0, 0, 1]
        CHECK: [[JOINED:%.+]] = tensor.concat dim(2) [[GROUPS]], [[TAILS]]
        CHECK: cf.assert {{.+}} an index is out of range
        CHECK: [[FLAT:%.+]] = tensor.collapse_shape [[JOINED]]
        CHECK: tensor.extract [[FLAT]]["""
    check(model, pattern)


def test_names_stay_text(check):
    name = 'a"\\\n}é'
    proto = parse("g (float[n] x, int64[1] i) => (float[] y) { y = Gather(x, i) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = proto.graph.node[0].name = name
    check(tilefold.compile(proto), r'CHECK: {tilefold.name = "a\22\5C\0A}\C3\A9"}')


def test_all_that_is_not_structured_is_named_at_once():
    model = build("""g (float[n] x, int64[2] i) => (float[] y)
        <int64[1] k = {2}, int64 axis = {0}> {
        sums = CumSum(x, axis)
        best, places = TopK(sums, k)
        smooth = Tanh(x)
        y = ScatterElements(smooth, i, best)
    }""")
    names = r'node "sums" \(CumSum\), node "best" \(TopK\), node "y" \(ScatterElements\)$'
    with pytest.raises(tilefold.Error, match=names):
        model._lower("linalg")


def test_the_manual_shows_what_is_printed(tmp_path):
    page = ROOT / "docs" / "linalg.md"
    python("-c", *blocks(page, "python"), cwd=tmp_path)
    execute("bash", "-c", *blocks(page, "sh"), cwd=tmp_path)
    assert [(tmp_path / "pool.mlir").read_text()] == blocks(page, "mlir")
    assert "\n".join(mlir_programs.TO_LLVM) in page.read_text()
