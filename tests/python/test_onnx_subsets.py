"""The ONNX ops whose results have sizes that depend on data."""

import numpy as np
import pytest

import tilefold
from models import build, parse
from onnx_ops import assert_same, fixed, floats, one_node, run_peer


def integers(*shape, below=3, dtype=np.int64):
    return np.random.default_rng(shape).integers(below, size=shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float32])
@pytest.mark.parametrize("shapes", [[(0,), (1,), (999,)], [(2, 0, 3), (1, 1, 1), (4, 5, 37)]])
def test_non_zero(dtype, shapes):
    model = tilefold.compile(one_node("NonZero", np.zeros(shapes[0], dtype)))
    for shape in shapes:
        for x in np.zeros(shape, dtype), np.ones(shape, dtype), integers(*shape, dtype=dtype):
            assert_same(model(x), np.array(np.nonzero(x)))


def test_non_zero_of_special_values_and_scalars():
    x = np.float32([-0.0, np.nan, 0, 1e-45])
    assert tilefold.compile(one_node("NonZero", x))(x).tolist() == [[1, 3]]
    model = tilefold.compile(one_node("NonZero", np.float32(0)))
    assert [model(np.float32(x)).shape for x in (0, 5)] == [(0, 0), (0, 1)]


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_compress(axis):
    x = floats(6, 5)
    model = tilefold.compile(one_node("Compress", x, np.zeros(1, bool), axis=axis))
    for mask in [], [0, 0], [1], [0, 1, 1, 0, 1], [1, 0, 0, 0, 1] + [0] * 40:
        mask = np.array(mask, bool)
        assert_same(model(x, mask), np.compress(mask, x, axis))
    with pytest.raises(tilefold.Error, match="out of range"):
        model(x, np.ones(31, bool))


@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize(("axis", "dtype"), [(None, np.float32), (0, np.int8), (-2, np.int64)])
def test_unique(axis, dtype, is_sorted):
    proto = one_node("Unique", np.zeros((1, 1, 1), dtype), outputs=4, axis=axis, sorted=is_sorted)
    model = tilefold.compile(proto)
    for shape, below in ((1, 1, 1), 2), ((30, 2, 1), 3), ((1, 40, 2), 4), ((9, 9, 9), 100):
        x = integers(*shape, below=below, dtype=dtype) - 1
        assert_same(model(x), run_peer(proto, x))
    values, *rest = model(np.zeros((0, 0, 2), dtype))
    assert [values.shape, *(part.shape for part in rest)] == [
        (0,) if axis is None else (0, 0, 2),
        *[(0,)] * 3,
    ]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_unique_takes_nans_as_one_value_and_both_zeros_too(dtype):
    x = np.array([np.nan, 0, -np.inf, -0.0, np.nan, np.inf], dtype)
    want = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
    assert_same(tilefold.compile(one_node("Unique", x, outputs=4))(x), want)


@pytest.mark.parametrize("center", [0, 1])
@pytest.mark.parametrize("most", [np.array([4]), fixed([4]), fixed([2**63 - 1])])
def test_non_max_suppression(center, most):
    limits = [np.float32([0.1]), np.float32([-0.5])]
    proto = one_node(
        "NonMaxSuppression",
        floats(1, 1, 4),
        floats(1, 1, 1),
        most,
        *limits,
        center_point_box=center,
    )
    if isinstance(most, np.ndarray):
        limits.insert(0, most)
    model = tilefold.compile(proto)
    for batch, classes, count in (1, 1, 1), (2, 3, 50), (1, 2, 0):
        boxes = floats(batch, count, 4) + center  # Some sides are negative.
        # Rounded scores have ties.
        arrays = boxes, floats(batch, classes, count).round(1), *limits
        assert_same(model(*arrays), run_peer(proto, *arrays))
    with pytest.raises(tilefold.Error, match=r"must be in \[0, 1\], but is 2"):
        model(floats(1, 1, 4), floats(1, 1, 1), *limits[:-2], np.float32([2]), limits[-1])


SELECTION = """g (float[N] x, float[M] y) => (float[] sum, float[] best, int64[] ramp, float total)
    <float zero = {0}, int64[1] two = {2}, int64 start = {0}, int64 step = {1}> {
    p = Greater(x, zero)  q = Greater(y, zero)
    a = Compress(x, p)  b = Compress(y, q)
    sum = Add(a, b)
    count = Shape(sum)  k = Min(count, two)
    best, places = TopK(sum, k)
    n = Size(a)  ramp = Range(start, n, step)
    total = ReduceSum <keepdims = 0> (sum)
}"""


def test_sizes_from_data_serve_later_ops_and_their_rules():
    proto = parse(SELECTION)
    model = tilefold.compile(proto)
    assert all(isinstance(output.shape[0], str) for output in model.outputs[:3])
    for x, y in ([1, -1, 2, 3], [4, 5, -1, -1, 6]), ([-1], [-2]), ([1, 2, 3], [7]), ([5], [-1]):
        arrays = np.float32(x), np.float32(y)
        assert_same(model(*arrays), run_peer(proto, *arrays))
        assert_same(list(model._evaluate(dict(zip("xy", arrays))).values()), model(*arrays))
    with pytest.raises(tilefold.Error, match="equal or 1, but .* is 2 and .* is 3"):
        model(np.float32([1, 2]), np.float32([1, 2, 3]))


def test_no_count_compiles_again():
    model = tilefold.compile(parse(SELECTION), precompile=True)
    compiled = model.compilations
    for count in range(40):
        x = np.where(np.arange(50) < count, 1, -1).astype(np.float32)
        assert model(x, x)[0].tolist() == [2] * count
    assert model.compilations == compiled


def test_many_sizes_from_data_in_one_model():
    steps = "".join(
        f"v{k + 1} = Compress(w{k}, m{k})  w{k} = Sub(v{k}, one)  m{k} = Greater(w{k}, one)\n"
        for k in range(100)
    )
    model = build(f"g (float[N] v0) => (float[] v100) <float one = {{1}}> {{ {steps} }}")
    assert model(np.arange(104, dtype=np.float32)).tolist() == [2, 3]


def test_what_an_output_from_data_cannot_do():
    model = tilefold.compile(one_node("NonZero", floats(3)))
    with pytest.raises(tilefold.Error, match="its shape depends on data"):
        model(floats(3), out=np.zeros((1, 3), np.int64))
    with pytest.raises(tilefold.Error, match=r'size depends on data.*node "it" \(NonZero\)'):
        model._lower("linalg")


def test_it_can_be_profiled_and_drawn():
    model = tilefold.compile(parse(SELECTION))
    x = np.abs(floats(9))
    report = model.explain({"x": x, "y": x}, profile=True)
    assert "non_zero" in str(report)
    assert "non_zero" in report.html()
