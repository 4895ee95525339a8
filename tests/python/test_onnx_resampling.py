"""Resizing, sampling and transposed convolution: one compilation, run at several sizes."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
from models import build
from onnx_ops import apply, compare, fixed, floats, integers, run_peer, run_reference

pytestmark = pytest.mark.mostly_slow

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
COORDINATES += ["asymmetric", "tf_crop_and_resize"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
LIKE_SECOND_INPUT = """g (float[N, 5, H, W] x, float[Y, X] like) => (y) {{
    front = Shape<end = 2>(x)  back = Shape(like)  sizes = Concat<axis = 0>(front, back)
    resized = Resize<{}>(x, , , sizes)  y = {}(resized) }}"""


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("given", ["scales", "sizes"])
def test_resize(given, mode, coordinates):
    rng = random.Random(f"{given} {mode} {coordinates}")
    options = {"mode": mode, "coordinate_transformation_mode": coordinates}
    options |= {"axes": rng.sample([0, 1, -1], 2), "extrapolation_value": 7.0}
    if mode == "nearest":
        options["nearest_mode"] = rng.choice(ROUNDINGS)
    else:
        options |= {"antialias": rng.randint(0, 1), "exclude_outside": rng.randint(0, 1)}
        options["cubic_coeff_a"] = rng.choice([-0.5, -0.75])
    # The reference's rounding decides ties for the nearest element, unless the scale is exact.
    if given == "scales":
        target = [fixed(rng.sample([0.25, 0.375, 0.5, 1.5, 2, 2.5], 2), np.float32)]
        shapes = [[rng.randint(4, 20) for _ in range(3)] for _ in range(3)]
    else:
        target = [None, fixed([rng.choice([1, 3, 6, 21]) for _ in range(2)])]
        shapes = [[rng.choice([4, 8, 16]) for _ in range(3)] for _ in range(3)]
        options["keep_aspect_ratio_policy"] = rng.choice(["stretch", "not_larger", "not_smaller"])
    region = np.float32([0.125, -0.25, 0.875, 0.75])
    calls = ([floats(*shape), region, *target] for shape in shapes)
    # The reference takes the wrong neighbours where rounding puts a place just below an element.
    is_misjudged = (given, mode, coordinates) == ("scales", "linear", "half_pixel_symmetric")
    compare("Resize", *calls, judge=run_peer if is_misjudged else run_reference, **options)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("op", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_old_versions(op, opset, mode):
    scales = [1.0, 1.0, 2.5, 0.75 if op == "Resize" else 3.0]
    operands, options = ([], {"scales": scales}) if opset < 9 else ([fixed(scales, np.float32)], {})
    calls = ([floats(2, 3, *size), *operands] for size in [(1, 2), (7, 9)])
    compare(op, *calls, opset=opset, mode=mode, **options)


def test_an_axis_that_keeps_its_size_is_not_shifted():
    empty = fixed([], np.float32)
    calls = ([floats(2, 3, h, 4), empty, empty, fixed([2, 3, 4, 8])] for h in (4, 2))
    options = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
    compare("Resize", *calls, opset=11, **options)


def test_a_scale_is_the_fraction_that_it_was_rounded_from():
    calls = (
        [floats(1, 1, size, 3), None, fixed([1, 1, 0.7, 1 / 3], np.float32)] for size in (10, 30)
    )
    model = compare("Resize", *calls, mode="linear")
    assert model(floats(1, 1, 10, 3)).shape == (1, 1, 7, 1)
    assert model(floats(1, 1, 0, 3)).shape == (1, 1, 0, 1)


def test_the_nearest_element_is_found_exactly():
    options = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
    model = build(LIKE_SECOND_INPUT.format(options, "Identity"))
    for size in range(1, 30):
        x = np.tile(np.arange(size, dtype=np.float32), (1, 5, 1, 1))
        for count in range(60):
            y = model(x, np.empty((1, count), np.float32))
            assert_array_equal(y[0, 0, 0], np.arange(count) * size // max(count, 1))
    with pytest.raises(tilefold.Error, match="an empty axis cannot be enlarged"):
        model(floats(1, 5, 1, 0), floats(1, 3))


def test_an_infinity_does_not_spread_to_where_it_has_no_weight():
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    y = apply("Resize", np.float32([1, -np.inf, 3]), None, None, fixed([5]), **options)
    assert y.tolist() == [1, -np.inf, -np.inf, -np.inf, 3]


def test_integers_round_and_saturate():
    call = [integers(np.uint8, 9, 11), None, None, fixed([13, 7])]
    compare("Resize", call, judge=run_reference, mode="cubic")


def test_enlarged_scores_are_not_stored_for_an_argmax():
    text = LIKE_SECOND_INPUT.format('mode = "linear"', "ArgMax<axis = 1>")
    model, scores = build(text), build(text.replace("ArgMax<axis = 1>", "Identity"))
    x, like = floats(2, 5, 6, 7), floats(48, 50)
    assert_array_equal(model(x, like)[:, 0], scores(x, like).argmax(1))
    compiled = model.compilations
    model(floats(2, 5, 9, 8), floats(70, 66))
    assert model.compilations == compiled
    assert "Resize" in str(model.explain().kernels[-1])


@pytest.mark.parametrize("seed", range(18))
def test_transposed_convolution(seed):
    rng = random.Random(seed)
    rank, group = seed % 3 + 1, rng.choice([1, 1, 2, 4])
    strides = [rng.randint(1, 3) for _ in range(rank)]
    kernel = [s * rng.randint(1, 2) if seed % 2 else rng.randint(1, 4) for s in strides]
    options = {"strides": strides, "group": group}
    if seed % 6 == 5:
        options["auto_pad"] = rng.choice(["SAME_UPPER", "SAME_LOWER"])
    else:
        options["pads"] = [rng.randrange(size) // 2 + (size > 2) for size in kernel * 2]
        options["output_padding"] = [rng.randrange(stride) for stride in strides]
        options["dilations"] = [rng.choice([1, 1, 2]) for _ in range(rank)]
    parameters = [fixed(floats(4, 3, *kernel), np.float32), floats(3 * group)]
    sizes = [[rng.randint(3, 6) for _ in range(rank)] for _ in range(2)]
    calls = ([floats(n + 1, 4, *size), *parameters] for n, size in enumerate(sizes))
    compare("ConvTranspose", *calls, tolerance=1e-4, **options)


def test_an_infinity_stays_within_its_transposed_window():
    x, weights = np.float32([[[1, np.inf, 1, 1]]]), np.ones((1, 1, 3), np.float32)
    y = apply("ConvTranspose", x, weights, strides=[2])
    assert y.tolist() == [[[1, 1, np.inf, np.inf, np.inf, 1, 2, 1, 1]]]


@pytest.mark.parametrize("seed", range(3))
def test_col2im(seed):
    rng = random.Random(seed)
    sizes, block, strides, dilations, before, after = (
        np.array([rng.randint(low, high) for _ in range(seed + 1)])
        for low, high in [(6, 9), (1, 3), (1, 3), (1, 2), (0, 2), (0, 2)]
    )
    counts = (sizes + before + after - (block - 1) * dilations - 1) // strides + 1
    calls = (
        [floats(n, n * block.prod(), counts.prod()), fixed(sizes), fixed(block)] for n in (1, 3)
    )
    window = {"strides": strides, "dilations": dilations, "pads": np.r_[before, after]}
    window = {name: values.tolist() for name, values in window.items()}
    # ONNX Runtime is wrong for one axis and several images.
    compare("Col2Im", *calls, judge=run_reference, **window)


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "rank"), [("nearest", 2), ("linear", 3), ("cubic", 2)])
def test_grid_sample(mode, rank, padding, aligned):
    calls = (
        [floats(n, 3, *size[:rank]), 2 * floats(n, *size[-rank:], rank)]
        for n, size in [(2, (5, 7, 4)), (1, (2, 19, 3))]
    )
    compare(
        "GridSample", *calls, mode=mode, padding_mode=padding, align_corners=aligned, tolerance=1e-4
    )


@pytest.mark.parametrize(
    ("padding", "expected"), [("zeros", [0, 0, 0]), ("border", [4, 1, np.nan])]
)
def test_a_grid_may_point_anywhere(padding, expected):
    x, grid = np.float32([[[1, 2, 4]]]), np.float32([[[np.inf], [-1e30], [np.nan]]])
    assert_array_equal(apply("GridSample", x, grid, padding_mode=padding), [[expected]])


@pytest.mark.parametrize("aligned", [0, 1])
def test_affine_grid(aligned):
    compare("AffineGrid", [floats(2, 2, 3), fixed([2, 1, 5, 19])], align_corners=aligned)


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(opset, mode, samples):
    def call(count):
        corners = 8 * floats(count, 2) + 6
        regions = np.hstack([corners, corners + 12 * np.abs(floats(count, 2, seed=1))])
        regions[:1, 2:] = regions[:1, :2]
        return [floats(2, 3, 9, 12), regions, np.arange(count) % 2]

    options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    model = compare("RoiAlign", call(9), call(1), opset=opset, sampling_ratio=samples, **options)
    assert model(*call(0)).shape == (0, 3, 2, 3)
    with pytest.raises(tilefold.Error, match="index 2"):
        model(*call(1)[:2], np.array([2]))


@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (2, 3)])
def test_deformed_convolution(group, offset_group):
    def call(height, width):
        counts = (height // 2 + 1, width - 1)
        offsets, mask = (floats(2, offset_group * 6 * n, *counts) for n in (2, 1))
        return [floats(2, 6, height, width), floats(4, 6 // group, 3, 2), offsets, floats(4), mask]

    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    groups = {"group": group, "offset_group": offset_group}
    compare("DeformConv", call(5, 6), call(2, 19), tolerance=1e-4, **window, **groups)
