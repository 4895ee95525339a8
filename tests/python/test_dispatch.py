"""Each call finds a compilation that is right for it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
from models import build, parse

SUM_OVER = """g (float[a, b, c] x, int64[k] axes) => (float[] y) {
  y = ReduceSum<keepdims = 0>(x, axes)
}"""
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize("precompile", [False, True])
@pytest.mark.parametrize("name", ["n", "m"])
def test_sizes_that_were_guessed_equal_may_broadcast(name, precompile):
    text = f"g (float[n] a, float[{name}] b) => (float[n] y) {{ y = Sub(a, b) }}"
    model = build(text, precompile=precompile)
    before = model.compilations
    for m, n in [(5, 5), (5, 1), (1, 5), (1, 0), (4, 4)]:
        assert_array_equal(model(numbers(m), -numbers(n)), numbers(m) + numbers(n))
    with pytest.raises(tilefold.Error, match=r"Sub.* is 2 .* is 3"):
        model(numbers(2), numbers(3))
    assert (model.compilations == before) == precompile


def test_axes_with_one_name_may_differ():
    model = build("g (float[n] a, float[n] b) => (float[n] y) { y = Concat<axis = 0>(a, b) }")
    assert model(numbers(2), numbers(2)).tolist() == [0, 1, 0, 1]
    assert model(numbers(1), numbers(3)).tolist() == [0, 0, 1, 2]


def test_a_guess_that_contradicts_the_model_is_dropped():
    model = build("""g (float[n] a, float[n] b) => (float[n, 1] y) <float[1] one = {1}> {
      longer = Concat<axis = 0>(a, one)
      y = MatMul(longer, b)
    }""")
    assert model(numbers(2), numbers(3)) == 3


def test_axes_given_at_run_time():
    model = build(SUM_OVER)
    assert [(info.name, info.shape) for info in model.outputs] == [("y", None)]
    for axes in [(0,), (1, 2), (-1,), (0,)]:
        assert_array_equal(model(CUBE, np.int64(axes)), CUBE.sum(axes), strict=True)
    count = model.compilations
    assert_array_equal(model(CUBE + 1, np.int64([1, 2])), (CUBE + 1).sum((1, 2)))
    assert model.compilations == count


def test_contents_that_are_compiled_in_are_copied():
    model, axes = build(SUM_OVER), np.int64([0])
    for axis in (0, 1, 0, 2):
        axes[0] = axis
        assert_array_equal(model(CUBE, axes), CUBE.sum(axis))


def test_inputs_that_are_compiled_in_are_checked():
    model = build(SUM_OVER)
    for axes, message in [
        (np.int32([0]), '"axes" must be int64, but is int32'),
        (np.int64([[0]]), '"axes" must have rank 1, but has rank 2'),
        (np.int64([3]), "ReduceSum"),
    ]:
        for _ in range(2):
            with pytest.raises(tilefold.Error, match=message):
                model(CUBE, axes)
    assert_array_equal(model(CUBE, np.int64([0])), CUBE.sum(0))


def test_more_values_than_the_cache_holds():
    model = build("g (float[n] x, int64[1] to) => (float[] y) { y = Expand(x, to) }")
    for size in [*range(80), 0, 1]:
        assert model(np.float32([7]), np.int64([size])).tolist() == [7] * size


def test_explaining_such_a_model_takes_a_call():
    model = build(SUM_OVER)
    with pytest.raises(tilefold.Error, match='depend on what a call passes for "axes"'):
        model.explain()
    assert len(model.explain({"x": CUBE, "axes": np.int64([1])}).kernels) == 1


def test_unsupported_ops_are_refused_before_any_call():
    with pytest.raises(tilefold.Error, match="Unheard"):
        build(SUM_OVER.replace("y = ", "s = ").replace("}", "y = Unheard(s) }"))


def test_an_input_of_undeclared_rank():
    proto = parse("g (float x) => (float y) { y = Neg(x) }")
    proto.graph.input[0].type.tensor_type.ClearField("shape")
    model = tilefold.compile(proto)
    assert model.inputs[0].shape is None
    for x in (CUBE, CUBE[0], CUBE[0, 0, 1], CUBE[:, 1]):
        assert_array_equal(model(x), -x, strict=True)


def test_an_input_with_a_default_is_optional():
    model = build("""g (float[2] bias, float[2] x) => (float[2] y) <float[2] bias = {10, 20}> {
      y = Add(x, bias)
    }""")
    assert [[info.name for info in infos] for infos in (model.inputs, model.optional_inputs)] == [
        ["x"],
        ["bias"],
    ]
    x = np.float32([1, 2])
    for _ in range(2):
        assert model(x).tolist() == [11, 22]
        assert model(x, bias=x).tolist() == [2, 4]
        assert model.run({"bias": -x, "x": x})["y"].tolist() == [0, 0]
    with pytest.raises(tilefold.Error, match='"x" is missing'):
        model.run({"bias": x})


def test_an_optional_input_may_decide_the_structure():
    model = build(SUM_OVER.replace("(float[] y)", "(float[] y) <int64[1] axes = {2}>"))
    assert model.outputs[0].shape == ("a", "b")
    assert_array_equal(model(CUBE), CUBE.sum(2))
    assert_array_equal(model(CUBE, axes=np.int64([0, 1])), CUBE.sum((0, 1)))
