"""The smallest forms of faults that random graphs have found."""

import numpy as np
import onnx
import pytest

import tilefold


@pytest.mark.parametrize("columns", [1, 8, 37])
def test_a_reduction_that_is_the_same_in_every_lane_can_index_a_gather(columns):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 22]>
        peak (float[14, 1] x, float[14, n] like) => (float[1, n] y) {
            shape = Shape(like)
            wide = Expand(x, shape)
            best = ArgMax <axis = 0> (wide)
            y = GatherElements <axis = 0> (wide, best)
        }
    """)
    x = np.roll(np.arange(14, dtype=np.float32), 5)[:, None]
    y = tilefold.compile(model)(x, np.zeros((14, columns), np.float32))
    np.testing.assert_array_equal(y, np.full((1, columns), 13))
