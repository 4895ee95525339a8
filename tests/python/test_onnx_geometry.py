"""Windows, slices and pads: one compilation for symbolic sizes, run at many."""

import itertools
import random

import numpy as np
import pytest

import tilefold
from models import build
from onnx_ops import apply, assert_same, fixed, floats, one_node, run_peer

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)


def random_window(rng, rank, *, ceil_mode):
    kernel = [rng.randint(1, 4) for _ in range(rank)]
    window = {"kernel_shape": kernel, "strides": [rng.randint(1, 3) for _ in range(rank)]}
    if rng.random() < 0.3:
        # ONNX Runtime shifts windows where a stride exceeds the kernel, and has no dilation here.
        window["strides"] = [min(s, k) for s, k in zip(window["strides"], kernel)]
        return window | {"auto_pad": rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    window["dilations"] = [rng.randint(1, 2) for _ in range(rank)]
    window["pads"] = [rng.randrange(size) for size in kernel * 2]
    return window | ({"ceil_mode": rng.randint(0, 1)} if ceil_mode else {})


def random_images(rng, channels, rank):
    for _ in range(4):
        yield floats(rng.randint(1, 2), channels, *(rng.randint(7, 12) for _ in range(rank)))


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(
    ("op", "outputs", "choices"),
    [
        ("MaxPool", 2, {"storage_order": [0, 1]}),
        ("AveragePool", 1, {"count_include_pad": [0, 1]}),
        ("LpPool", 1, {"p": [1, 2, 3]}),
    ],
)
def test_pooling(op, outputs, choices, seed):
    rng = random.Random(f"{op} {seed}")
    rank = seed % 3 + 1
    attributes = random_window(rng, rank, ceil_mode=True)
    attributes |= {name: rng.choice(values) for name, values in choices.items()}
    images = list(random_images(rng, 3, rank))
    proto = one_node(op, images[0], outputs=outputs, **attributes)
    model = tilefold.compile(proto)
    for x in images:
        assert_same(model(x), run_peer(proto, x))


@pytest.mark.parametrize("seed", range(18))
def test_convolution(seed):
    rng = random.Random(seed)
    rank, group = seed % 3 + 1, rng.choice([1, 1, 2, 6])
    attributes = random_window(rng, rank, ceil_mode=False)
    weights, bias = floats(12, 6 // group, *attributes["kernel_shape"]), floats(12)
    images = list(random_images(rng, 6, rank))
    if seed % 2:
        del attributes["kernel_shape"]
        parameters = passed = [weights, bias]
    else:
        parameters, passed = [fixed(weights, np.float32), fixed(bias, np.float32)], []
    proto = one_node("Conv", images[0], *parameters, group=group, **attributes)
    model = tilefold.compile(proto)
    for x in images:
        assert_same(model(x, *passed), run_peer(proto, x, *passed), 1e-4)


def test_same_padding_is_never_negative():
    x = np.arange(8, dtype=np.float32).reshape(1, 1, 8)
    y = apply("MaxPool", x, kernel_shape=[1], strides=[4], auto_pad="SAME_LOWER")
    assert y.tolist() == [[[0, 4]]]


@pytest.mark.parametrize("least", [np.float32("-inf"), np.int8(-128), np.uint8(0)])
def test_padding_never_wins_max_pool(least):
    x = np.full((1, 2, 3, 3), least)
    y, index = apply("MaxPool", x, outputs=2, kernel_shape=[3, 3], pads=[1] * 4)
    assert_same(y, x)
    first_real_cell = np.array([[0, 0, 1], [0, 0, 1], [3, 3, 4]])
    assert_same(index, np.stack([first_real_cell, first_real_cell + 9])[None])


def test_a_window_of_only_padding_has_no_index():
    x = np.float32([[[5]]])
    y, index = apply("MaxPool", x, outputs=2, kernel_shape=[2], dilations=[2], pads=[1, 2])
    assert (y.tolist(), index.tolist()) == ([[[-np.inf, 5]]], [[[-1, 0]]])


def test_the_first_nan_wins_max_pool():
    x = np.float32([[[1, np.nan, np.nan, 9, 3, 2]]])
    y, index = apply("MaxPool", x, outputs=2, kernel_shape=[3], strides=[3])
    assert_same((y, index), (np.float32([[[np.nan, 9]]]), np.int64([[[1, 3]]])))


def test_an_image_smaller_than_the_window():
    model = tilefold.compile(one_node("MaxPool", floats(1, 1, 1), kernel_shape=[4]))
    assert model(floats(1, 2, 3)).shape == (1, 2, 0)
    assert model(floats(0, 2, 9)).shape == (0, 2, 6)
    with pytest.raises(tilefold.Error, match="MaxPool.*the window is too large"):
        model(floats(1, 2, 2))


def sliced(x, start, end, step):
    """As in Python, save that ONNX clamps a backward slice's start to the first element."""
    return x[max(start, -len(x)) if step < 0 else start : end : step]


@pytest.mark.parametrize("step", [1, 2, -1, -3, INT64_MAX, INT64_MIN])
def test_slice_with_constant_bounds(step):
    bounds = [INT64_MIN, -(2**31), -4, -1, 0, 1, 3, 2**31 - 1, INT64_MAX]
    for start, end in itertools.product(bounds, bounds):
        limits = map(fixed, ([start], [end], [0], [step]))
        model = tilefold.compile(one_node("Slice", floats(1), *limits))
        for size in (7, 4, 2, 1, 0):
            x = floats(size)
            assert_same(model._evaluate({"x0": x})["y0"], sliced(x, start, end, step))


@pytest.mark.parametrize("step", [1, 2, -1, -2])
@pytest.mark.parametrize("declared", ["N", "5"])
def test_slice_with_bounds_from_sizes(declared, step):
    model = build(f"""g (float[{declared}] x, float[A] a, float[B] b) => (float[?] y)
        <int64[1] seven = {{7}}, int64[1] axis = {{0}}, int64[1] step = {{{step}}}> {{
            m = Shape(a)  n = Shape(b)  start = Sub(m, seven)  end = Sub(n, seven)
            y = Slice(x, start, end, axis, step) }}""")
    assert model.outputs[0].shape is not None  # it needs no call to fix its structure
    for size in (5, 1, 0) if declared == "N" else (5,):
        x = floats(size)
        for start, end in itertools.product(range(-7, 8), repeat=2):
            y = model(x, np.zeros(start + 7, np.float32), np.zeros(end + 7, np.float32))
            assert_same(y, sliced(x, start, end, step))


def test_a_chain_of_crops_stays_symbolic():
    crops = " ".join(f"v{k + 1} = Slice(v{k}, start, end)" for k in range(20))
    model = build(f"""g (float[N] v0) => (float[?] v20)
        <int64[1] start = {{2}}, int64[1] end = {{-3}}> {{ {crops} }}""")
    assert model.outputs[0].shape is not None
    for size in (120, 100, 7, 0):
        assert_same(model(floats(size)), floats(size)[40:-60])


def test_a_table_may_be_sliced_beyond_its_end():
    model = build("""g (float[N] x) => (int64[?] y) <int64[3] t = {4, 5, 6}, int64[1] zero = {0}>
        { n = Shape(x)  y = Slice(t, zero, n) }""")
    assert [model(floats(n)).tolist() for n in (2, 9, 0)] == [[4, 5], [4, 5, 6], []]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("pads", [(1, 2, 0, 3), (9, 0, 7, 11), (-1, 2, 2, -1), (0, -1, -1, 0)])
def test_pad(mode, pads):
    model = tilefold.compile(one_node("Pad", floats(1, 1), fixed(pads), mode=mode))
    sides = np.reshape(pads, (2, 2)).T
    for shape in [(2, 2), (3, 5), (6, 19)]:
        x = floats(*shape)
        kept = x[tuple(slice(max(-a, 0), n - max(-b, 0)) for (a, b), n in zip(sides, shape))]
        assert_same(model(x), np.pad(kept, np.maximum(sides, 0), mode))


def test_pad_to_a_multiple_with_a_value_given_at_run_time():
    model = build("""g (float[N] x, float v) => (float[?] y) <int64[1] zero = {0}, int64[1] k = {4}>
        { n = Shape(x)  r = Mod(n, k)  m = Sub(k, r)  p = Concat<axis=0>(zero, m)
          y = Pad(x, p, v) }""")
    assert model.outputs[0].shape is not None
    for size in range(9):
        x = floats(size)
        assert_same(model(x, np.float32(size)), np.pad(x, (0, 4 - size % 4), constant_values=size))


def test_center_crop_pad():
    proto = one_node("CenterCropPad", floats(1, 1), fixed([4, 5]))
    model = tilefold.compile(proto)
    for shape in itertools.product((1, 4, 7), (2, 5, 8)):
        assert_same(model(floats(*shape)), run_peer(proto, floats(*shape)))


def test_reshape_infers_and_copies_sizes():
    model = tilefold.compile(one_node("Reshape", floats(1, 1, 1), fixed([0, -1, 4])))
    for shape, want in [((2, 3, 8), (2, 6, 4)), ((5, 2, 2), (5, 1, 4)), ((3, 0, 7), (3, 0, 4))]:
        assert_same(model(floats(*shape)), floats(*shape).reshape(want))
    with pytest.raises(tilefold.Error, match="Reshape.*must divide the number of elements"):
        model(floats(2, 3, 3))


def test_a_computed_reshape_entry_may_turn_out_to_be_zero_or_minus_one():
    model = build("""g (float[6] x, float[N] a) => (float[?] y) <int64[1] one = {1}>
        { n = Shape(a)  s = Sub(n, one)  y = Reshape(x, s) }""")
    for size in (7, 1, 0):
        assert_same(model(floats(6), floats(size)), floats(6))


def test_uneven_split():
    model = tilefold.compile(one_node("Split", floats(1), outputs=3, num_outputs=3))
    for size, cuts in [(9, [3, 6]), (7, [3, 6]), (4, [2, 4]), (0, [0, 0])]:
        assert_same(model(floats(size)), np.split(floats(size), cuts))


@pytest.mark.parametrize(("element", "code"), [("int64", 7), ("int32", 6), ("float", 1)])
@pytest.mark.parametrize(("start", "delta"), [(0, 1), (2, 3), (9, -2)])
def test_range_up_to_a_size(element, code, start, delta):
    model = build(f"""g (float[N] x) => ({element}[?] y)
        <{element} start = {{{start}}}, {element} delta = {{{delta}}}>
        {{ n = Size(x)  limit = Cast<to={code}>(n)  y = Range(start, limit, delta) }}""")
    assert model.outputs[0].shape is not None
    for size in (0, 1, 6, 40):
        assert model(floats(size)).tolist() == list(range(start, size, delta))
