"""`assume_finite` changes identities, and no result of finite input."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import tilefold
from models import build, parse
from placements import FLOATS, Along, assert_same, compile_body, declare, marked
from programs import BUILD, execute

ORDERINGS = """
    least = ReduceMin(x, axes)
    most = ReduceMax(x, axes)
    first = ArgMin<axis=$axis>(x)
    last = ArgMax<axis=$axis, select_last_index=1>(x)"""


def largest(dtype):
    return float(ml_dtypes.finfo(dtype).max)


def assert_unchanged(text, *inputs):
    """Generated code and the evaluator both give what they give without the promise."""
    usual, promised = build(text), build(text, assume_finite=True)
    feeds = {info.name: array for info, array in zip(usual.inputs, inputs, strict=True)}
    for run in (tilefold.Model.run, tilefold.Model._evaluate):
        expected = run(usual, feeds)
        for name, actual in run(promised, feeds).items():
            assert_same(actual, expected[name], name)


@pytest.mark.parametrize(
    ("layout", "dtype"),
    [(layout, dtype) for layout in ("rows", "columns") for dtype in FLOATS]
    + [(layout, "float32") for layout in ("middle", "vector", 3, 19)],
    ids=str,
)
def test_elements_may_equal_the_identity(layout, dtype):
    along = Along(layout, dtype, ORDERINGS, "least, most, first, last", assume_finite=True)
    high = largest(dtype)
    for length in along.lengths[::3]:
        noise = np.random.default_rng(length).integers(2, 9, length).astype(np.float64)
        plain = np.outer([high, -high], np.ones(length))
        rows = np.concatenate([marked(noise, high, high, -high, -high), plain])
        last = length - 1 - rows[:, ::-1].argmax(1)
        expected = rows.min(1), rows.max(1), rows.argmin(1), last
        for actual, column in zip(along(rows), expected, strict=True):
            assert_same(actual, column[:, None], length)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_empty_axis_shows_the_identity(dtype):
    for size in ("n", 0):
        body = "least = ReduceMin(x) most = ReduceMax(x)"
        model = compile_body(body, declare("x", dtype, [size]), "least, most", assume_finite=True)
        for run in (model.run, model._evaluate):
            outputs = run({"x": np.zeros(0, dtype)})
            assert_same(outputs["least"], [largest(dtype)])
            assert_same(outputs["most"], [-largest(dtype)])


def test_generated_code_does_not_look_for_nan():
    text = """g (float[m, n] x, float[m, n] y) => (a, b, c) {
      a = Min(x, y)
      b = ReduceMax(x)
      c = ArgMax<axis = 1>(y) }"""
    for promise in (False, True):
        code = build(text, assume_finite=promise)._lower("llvm")
        assert ("fcmp uno" in code) != promise
        assert ("fcmp oeq" in code) != promise


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_pools_padding_never_wins(dtype):
    x = np.full((1, 2, 5, 21), -largest(dtype), dtype)
    x[0, 1, ::2, ::3] = -7
    assert_unchanged(
        f"""g ({declare("x", dtype, "NCHW")}) => (y, at) {{
          y, at = MaxPool<kernel_shape = [3, 3], pads = [2, 1, 1, 2]>(x) }}""",
        x,
    )


def test_a_pool_that_ignores_nan():
    source = b"""func.func @f(%x: tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32> {
      %0 = tosa.max_pool2d %x kernel([2, 2]) stride([1, 1]) pad([1, 1, 1, 1]) nan_mode<IGNORE>
          : (tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32>
      return %0 : tensor<1x3x3x1xf32> }"""
    y = tilefold.compile(source, assume_finite=True)(-np.float32([1, 2, 3, 4]).reshape(1, 2, 2, 1))
    assert_same(y[0, :, :, 0], -np.float32([[1, 1, 2], [1, 1, 2], [3, 3, 4]]))


@pytest.mark.parametrize("length", [70, 300_000])
def test_a_masked_softmax(length):
    """The mask's infinities are the model's own, and fill the first chunks of a long row."""
    x = np.random.default_rng(0).standard_normal((1, length), np.float32)
    assert_unchanged(
        """g (float[m, n] x, bool[n] seen) => (p, total) {
          hidden = Constant<value = float {-inf}>()
          scores = Where(seen, x, hidden)
          p = Softmax(scores)
          total = ReduceLogSumExp(scores) }""",
        x,
        np.arange(length) > 0.6 * length,
    )


def test_integers_keep_their_extremes():
    text = "g (int8[n] x) => (least, most) { least = ReduceMin(x) most = ReduceMax(x) }"
    assert_unchanged(text, np.int8([]))


def test_the_flag(tmp_path):
    onnx.save(parse("g (float16[n] x) => (y) { y = ReduceMin(x) }"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.float16([]))
    command = BUILD / "tilefold", "run", "m.onnx", "x.npy"
    assert "[inf]" in execute(*command, cwd=tmp_path).stdout
    assert "[65504]" in execute(*command, "--assume-finite", cwd=tmp_path).stdout
