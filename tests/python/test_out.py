"""Outputs that are written into the caller's arrays."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
from models import build
from placements import compile_body

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def model():
    return build("g (float[m, n] x) => (float[m, n] y, float[m, n] z) { y = Neg(x) z = Mul(x, x) }")


def blank(shape=X.shape, dtype=np.float32):
    return np.full(shape, 7, dtype)


def test_the_given_arrays_are_filled_and_returned(model):
    y, z = blank(), blank()
    outputs = model.run({"x": X}, out={"z": z, "y": y})
    assert list(outputs) == ["y", "z"]
    assert outputs["y"] is y and outputs["z"] is z
    assert_array_equal([y, z], [-X, X * X])

    first, second = model(x=X + 1, out=(z, y))
    assert first is z and second is y
    assert_array_equal([z, y], [-X - 1, (X + 1) ** 2])


def test_some_outputs_may_be_left_out(model):
    z = blank()
    for outputs in (model(X, out=(None, z)), list(model.run({"x": X}, out={"z": z}).values())):
        assert outputs[1] is z
        assert_array_equal(outputs, [-X, X * X])
    assert_array_equal(model(X, out=None), [-X, X * X])


@pytest.mark.parametrize("shape", [(), (0,), (3,)])
def test_a_single_output_needs_no_tuple(shape):
    model, x = build("g (float[] x) => (float[] y) { y = Neg(x) }"), np.ones(shape, np.float32)
    y = blank(shape)
    assert model(x, out=y) is y
    assert_array_equal(y, -x)


@pytest.mark.parametrize("default", ["", "<float[1] out = {5}>"], ids=["required", "optional"])
def test_the_keyword_means_an_input_of_that_name(default):
    model = build(f"g (float[1] x, float[1] out) => (float[1] y) {default} {{ y = Add(x, out) }}")
    x, other, y = np.float32([1]), np.float32([2]), blank(1)
    assert model(x, out=other) == 3
    assert other == 2
    assert model.run({"x": x, "out": other}, out={"y": y})["y"] is y
    assert y == 3


def read_only():
    array = blank()
    array.flags.writeable = False
    return array


def unaligned():
    return np.zeros(X.nbytes + 1, np.uint8)[1:].view(np.float32).reshape(X.shape)


@pytest.mark.parametrize(
    ("z", "message"),
    [
        (blank(dtype=np.float64), "must be float32, but is float64"),
        (blank(dtype=np.complex64), "must be of the output's type, but is complex64"),
        (blank((3, 2)), "must have shape [2, 3], but has shape [3, 2]"),
        (blank((1, 2, 3)), "must have shape [2, 3], but has shape [1, 2, 3]"),
        (read_only(), "must be writable, but is read-only"),
        (blank((3, 2)).T, "must be C-contiguous, but is strided"),
        (blank()[::-1], "must be C-contiguous, but is strided"),
        (blank(dtype=">f4"), "must be in native byte order, but is byte-swapped"),
        (unaligned(), "must be aligned to 4 bytes"),
        (blank().tolist(), "must be a NumPy array, but is of type list"),
    ],
)
def test_an_unfit_array_is_refused_and_none_is_written(model, z, message):
    y, before = blank(), np.array(z)
    with pytest.raises(tilefold.Error, match=re.escape(f'the array for output "z" {message}')):
        model(X, out=(y, z))
    assert_array_equal(y, blank())
    assert_array_equal(z, before)


def test_other_mistakes_are_refused_and_nothing_is_written(model):
    y = blank()
    for call, message in [
        (lambda: model.run({"x": X}, out={"y": y, "w": y}), 'no output "w"; .* are "y", "z"'),
        (lambda: model.run({"x": X}, out={0: y}), "an output's name must be a str, but is 0"),
        (lambda: model.run({"x": X}, out=y), "in out must be a dict of arrays by name"),
        (lambda: model(X, out=y), 'each of "y", "z" in a tuple, but is of type ndarray'),
        (lambda: model(X, out=(y,)), 'each of "y", "z" in a tuple, but has 1'),
        (lambda: model(X[0], out=(y, None)), 'input "x" must have rank 2'),
        (lambda: model(out=(y, None)), "the model takes 1 input"),
    ]:
        with pytest.raises(tilefold.Error, match=message):
            call()
    assert_array_equal(y, blank())


def test_arrays_may_touch_but_not_overlap(model):
    memory = np.arange(18, dtype=np.float32)

    def at(start):
        return memory[start : start + 6].reshape(2, 3)

    for x, y, z, message in [
        (0, 0, 12, 'output "y" overlaps input "x"'),
        (6, 0, 11, 'output "z" overlaps input "x"'),
        (6, 1, 12, 'output "y" overlaps input "x"'),
        (0, 6, 6, 'outputs "y" and "z" overlap'),
        (0, 12, 7, 'outputs "y" and "z" overlap'),
    ]:
        with pytest.raises(tilefold.Error, match=message):
            model(at(x), out=(at(y), at(z)))
    assert_array_equal(memory, np.arange(18))
    model(at(6), out=(at(0), at(12)))
    assert_array_equal([at(0), at(12)], [-at(6), at(6) ** 2])


def test_a_strided_input_is_read_before_anything_is_written(model):
    y = X.copy()
    model(y[::-1], out=(y, None))
    assert_array_equal(y, -X[::-1])


@pytest.mark.parametrize(
    "body",
    [
        "y = Relu(x)",
        "y = Softmax(x)",
        "y = LayerNormalization(x, row)",
        "y = MatMul(x, w)",
        "y = Transpose(x)",
        "y = Concat<axis=1>(x, x)",
        "y = CumSum(x, one)",
        "y = Cast<to=10>(x)",
        "y = Identity(x)",
        "y = Identity(w)",
    ],
)
def test_an_array_at_any_offset_gets_the_same_bits_and_its_neighbours_none(body):
    rng = np.random.default_rng(0)
    w = rng.random((128, 70), np.float32)
    constants = {"w": w, "row": w[:, 0], "one": 1}
    model = compile_body(body, "float[m, 128] x", constants=constants)
    for rows, offset in [(3, 1), (67, 4), (40_001, 3)]:  # the last is far larger than the cache
        x = np.resize(w, (rows, 128))
        expected = model(x)
        memory = np.full(offset + expected.size + 64, np.nan, expected.dtype)
        y = model(x, out=memory[offset:-64].reshape(expected.shape))
        assert np.array_equal(y, expected)
        assert np.isnan(memory[:offset]).all() and np.isnan(memory[-64:]).all()
