"""MatMulInteger, with each shape of zero point."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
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
