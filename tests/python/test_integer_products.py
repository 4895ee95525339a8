"""Products of narrow integers."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

import tilefold
from models import build, parse
from placements import each_way


@pytest.mark.parametrize(
    ("rows", "columns"), [((), ()), ((5,), (5,)), ((2, 5, 1), (2, 1, 5))], ids=str
)
def test_zero_points_are_for_a_tensor_or_its_rows_and_columns(rows, columns):
    random = np.random.default_rng(0).integers
    a, za = (random(0, 256, shape, np.uint8) for shape in [(2, 5, 70), rows])
    b, zb = (random(-128, 128, shape, np.int8) for shape in [(2, 70, 5), columns])
    expected = (a.astype(np.int32) - (za[:, None] if za.ndim == 1 else za)) @ (np.int32(b) - zb)
    for y in each_way("y = MatMulInteger(a, b, za, zb)", a=a, b=b, za=za, zb=zb):
        assert_array_equal(y, expected, strict=True)


def test_the_operands_must_be_bytes():
    wide = np.ones((2, 2), np.int32)
    with pytest.raises(tilefold.Error, match="must be int8 or uint8, not int32"):
        next(each_way("y = MatMulInteger(a, b)", a=wide, b=wide))


@pytest.mark.parametrize("isa", [None, pytest.param("avx2", marks=pytest.mark.cpu_only)])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("uint8", "int8"),
        ("int8", "uint8"),
        ("int8", "int8"),
        ("uint8", "uint8"),
        ("int16", "int16"),
    ],
)
def test_narrow_products_are_exact_at_any_depth(left, right, is_constant, isa):
    """Several elements go in a word, and what is left of a row goes by itself."""
    generator = np.random.default_rng(0)

    def extremes(dtype, *shape):
        limits = np.iinfo(dtype)
        some = generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return np.choose(generator.integers(0, 3, shape), [some, limits.min, limits.max]).astype(
            dtype
        )

    proto = parse(
        f"""g ({left}[M, K] a, {right}[K, N] b) => (y) {{
          wide_a = Cast <to = 6> (a)
          wide_b = Cast <to = 6> (b)
          y = MatMul(wide_a, wide_b)
        }}"""
    )
    b = extremes(right, 71, 80)
    if is_constant:
        del proto.graph.input[1]
        proto.graph.initializer.append(numpy_helper.from_array(b, "b"))
    model = tilefold.compile(proto, isa=isa)
    for rows, depth, columns in [(1, 64, 70), (7, 3, 1), (13, 0, 5), (9, 130, 65), (2, 17001, 17)]:
        b = b if is_constant else extremes(right, depth, columns)
        a = extremes(left, rows, len(b))
        got = model(a) if is_constant else model(a, b)
        assert_array_equal(got, (np.int64(a) @ np.int64(b)).astype(np.int32), strict=True)


@pytest.mark.cpu_only
def test_bytes_are_multiplied_by_dot_products():
    model = build("g (uint8[M, 64] a, int8[64, N] b) => (y) { y = MatMulInteger(a, b) }")
    assert re.search("dot_(bytes|pairs)", model._lower("kernels"))


@pytest.mark.cpu_only
@pytest.mark.parametrize("left", ["uint8", "int8"])
@pytest.mark.parametrize("right", ["uint8", "int8"])
def test_lanes_lie_along_the_weights_whatever_the_signs(left, right):
    """Along the batch, most of them would often be idle."""
    proto = parse(f"g ({left}[M, 256] a) => (y) {{ y = MatMulInteger(a, b) }}")
    weights = np.random.default_rng(0).integers(0, 100, (256, 256), right)
    proto.graph.initializer.append(numpy_helper.from_array(weights, "b"))
    assert re.search(
        r"outer, tiles of \d+ x \d+ on i0 x i1", str(tilefold.compile(proto).explain())
    )
