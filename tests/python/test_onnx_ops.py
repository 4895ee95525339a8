"""What the onnx package's node tests leave out: old opsets, extreme values and mistakes."""

import numpy as np
import pytest

import tilefold
from models import build
from onnx_ops import apply, arrays_among, assert_same, fixed, floats, one_node, run_peer

X = floats(2, 4, 6)
INF, NAN = np.inf, np.nan
CHANNELS = [np.abs(floats(4, seed=seed)) for seed in range(4)]
ACTIVATIONS = "Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Sigmoid Sign Softplus"
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


@pytest.mark.parametrize(
    ("op", "opset", "operands", "attributes"),
    [
        *[(op, 11, [X], {}) for op in ("Softmax", "LogSoftmax", "Hardmax")],
        *[(op, 12, [X], {"axis": 0}) for op in ("Softmax", "LogSoftmax", "Hardmax")],
        *[(f"Reduce{op}", 11, [X], {"axes": [-1, 0], "keepdims": 0}) for op in REDUCTIONS],
        ("ReduceSum", 13, [X, fixed([1])], {}),
        ("ReduceMax", 17, [X], {"axes": [1]}),
        ("ArgMin", 11, [X], {"axis": -2}),
        ("BatchNormalization", 9, [X, *CHANNELS], {"epsilon": 0.1}),
        ("BatchNormalization", 7, [X, *CHANNELS], {"spatial": 1}),
        (
            "BatchNormalization",
            7,
            [X, *(floats(4, 6, seed=k) ** 2 for k in range(4))],
            {"spatial": 0},
        ),
        ("Clip", 7, [X], {"min": -0.5}),
        ("Clip", 11, [X, None, np.float32(0.3)], {}),
        ("Dropout", 10, [X], {"ratio": 0.3}),
        ("Flatten", 11, [X], {"axis": 3}),
        ("Gemm", 9, [floats(3, 2), floats(4, 3), floats(4)], {"transA": 1, "transB": 1}),
        ("GlobalLpPool", 11, [X], {"p": 3}),
        ("LRN", 11, [floats(2, 7, 3, 2)], {"size": 5, "alpha": 0.5}),
        ("Pad", 10, [X], {"pads": [0, 1, 2, 0, 0, 1], "value": 2.0}),
        ("Pad", 11, [X, fixed([0, 1, 2, 0, 0, 1])], {"mode": "reflect"}),
        ("Scatter", 10, [floats(3, 2), np.int64([[2, 0]]), floats(1, 2)], {}),
        ("Slice", 9, [X], {"starts": [1, -3], "ends": [9, -1], "axes": [1, 2]}),
        ("Split", 11, [X], {"axis": -1, "split": [1, 5], "outputs": 2}),
        ("Split", 13, [X], {"axis": 2, "outputs": 3}),
        ("Squeeze", 11, [floats(1, 3, 1)], {"axes": [-1]}),
        ("Squeeze", 11, [floats(1, 3, 1)], {}),
        ("TopK", 9, [X], {"k": 2, "outputs": 2}),
        ("Unsqueeze", 11, [X], {"axes": [-1, 1]}),
    ],
)
def test_older_opsets(op, opset, operands, attributes):
    want = run_peer(one_node(op, *operands, opset=opset, **attributes), *arrays_among(operands))
    assert_same(apply(op, *operands, opset=opset, **attributes), want)


def test_group_normalization_had_parameters_for_each_group():
    scale, bias = floats(2), floats(2, seed=1)
    assert_same(
        apply("GroupNormalization", X, scale, bias, num_groups=2, opset=18),
        apply("GroupNormalization", X, scale.repeat(2), bias.repeat(2), num_groups=2),
    )


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((3,), (3,)),
        ((3,), (2, 3, 4)),
        ((2, 5, 3), (3,)),
        ((2, 1, 5, 3), (4, 3, 2)),
        ((2, 0), (0, 3)),
    ],
)
def test_matmul(a, b):
    assert_same(apply("MatMul", floats(*a), floats(*b)), np.asarray(floats(*a) @ floats(*b)))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bA, Ac", [(2, 3), (3, 4)]),
        ("ba", [(2, 3)]),
        ("iij->ji", [(3, 3, 2)]),
        ("i...j,...j->...i", [(2, 4, 1, 3), (5, 3)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [floats(*shape) for shape in shapes]
    assert_same(apply("Einsum", *operands, equation=equation), np.einsum(equation, *operands))


def test_log_sum_exp_with_infinities():
    x = np.float32([[-INF, -INF], [INF, 1], [INF, INF], [-INF, 2], [NAN, INF], [1e30, 1e30]])
    y = apply("ReduceLogSumExp", x, fixed([1]), keepdims=0)
    assert_same(y, np.float32([-INF, INF, INF, 2, NAN, 1e30]))


def test_log_softmax_near_zero_and_without_a_maximum():
    y = apply("LogSoftmax", np.float32([[0, -18], [3, 3], [-INF, -INF], [NAN, 0], [-INF, 7]]))
    want = [[-np.exp(-18), -18], [-np.log(2)] * 2, [NAN] * 2, [NAN] * 2, [-INF, 0]]
    np.testing.assert_allclose(y, want, rtol=1e-5)


def test_the_log_of_a_sum_shifted_by_another_maximum():
    model = build("""g (float[A, B] x) => (float[A, 1] y) <int64[1] a = {0}, int64[1] b = {1}>
        { m = ReduceMax(x, a)  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e, b)  y = Log(s) }""")
    assert_same(model(np.float32([[0], [-50]])), np.float32([[0], [-50]]))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"])
def test_normalising_an_empty_axis(op):
    assert apply(op, floats(3, 0)).shape == (3, 0)


@pytest.mark.parametrize("op", ACTIVATIONS.split())
def test_activations_pass_nan_and_survive_large_inputs(op):
    y = apply(op, np.float32([NAN, -1e30, -200, 200, 1e30]))
    assert np.isnan(y[0])
    assert np.isfinite(y[1:]).all()


def test_softplus_keeps_small_results():
    np.testing.assert_allclose(apply("Softplus", np.float32([-50, 90])), [np.exp(-50), 90], 1e-5)


def test_integer_means_truncate_and_do_not_overflow():
    x = np.int32([[2**31 - 1, 2**31 - 3], [-3, -4]])
    assert_same(apply("ReduceMean", x, fixed([1]), keepdims=0), np.int32([2**31 - 2, -3]))


def test_64_bit_integers_stay_exact():
    big = 2**53 + 1
    assert apply("ReduceMean", np.int64([big, big])).tolist() == [big]
    assert apply("Pow", np.int64([3, big, 16]), np.float32([39, 1, 0.5])).tolist() == [
        3**39,
        big,
        4,
    ]
    assert apply("Pow", np.float32([-1]), np.int64([2**24 + 1])).tolist() == [-1]
    assert apply("Shrink", np.int64([big, 0, -big]), bias=2.0).tolist() == [big - 2, 0, 2 - big]
    assert apply("Gemm", np.int64([[big]]), np.int64([[1]]), alpha=-3.0).tolist() == [[-3 * big]]
    assert apply("Range", fixed(big), fixed(big + 2), fixed(1)).tolist() == [big, big + 1]


def test_half_types_do_not_overflow_inside_an_op():
    x = np.full((1, 300), 300, np.float16)
    assert apply("ReduceMean", x).item() == 300
    assert apply("Sum", *np.float16([6e4, 6e4, -6e4])).item() == 6e4
    assert apply("ReduceL2", x).item() == np.float16(300**1.5)
    assert apply("Gemm", x, x, transB=1, alpha=2.0**-10).item() == np.float16(300**3 / 1024)
    assert_same(apply("RMSNormalization", x, np.ones(300, np.float16), opset=23), np.ones_like(x))


def test_gemm_ignores_c_where_beta_is_zero():
    assert apply("Gemm", *np.float32([[[2]], [[3]], [[NAN]]]), beta=0.0).item() == 6


def test_data_like_inputs_do_not_compile_again():
    model = build("""g (float[N, M] x, float low, float p, int64 k) => (float[N, M] y)
        { c = Clip(x, low)  q = Pow(c, p)  y = Trilu(q, k) }""")
    x, counts = floats(4, 5), set()
    for k in (-1, 0, 2):
        low, p = np.float32(0.3 + k / 8), np.float32(k)
        assert_same(model(x, low, p, np.int64(k)), np.triu(np.maximum(x, low) ** p, k))
        counts.add(model.compilations)
    assert len(counts) == 1


def test_structure_given_at_run_time():
    model = build("""g (float[N] x, int64[?] shape, int64[?] repeats, int64 axis) => (float[] y)
        { r = Reshape(x, shape)  t = Tile(r, repeats)  y = CumSum(t, axis) }""")
    x = floats(12)
    for shape, repeats, axis in [([3, -1], [2, 1], 0), ([2, 3, 2], [1, 0, 2], -1), ([12], [2], 0)]:
        y = model(x, np.int64(shape), np.int64(repeats), np.int64(axis))
        assert_same(y, np.tile(x.reshape(shape), repeats).cumsum(axis))


@pytest.mark.parametrize("as_operand", [np.int64, fixed])
@pytest.mark.parametrize("index", [3, -4, 2**40, -(2**63), 2**63 - 1])
@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND", "ScatterElements"])
def test_an_index_out_of_range(op, index, as_operand):
    updates = [floats(1)] if op == "ScatterElements" else []
    with pytest.raises(tilefold.Error, match=rf'node "it" \({op}\).*{index}'):
        apply(op, floats(3), as_operand([index]), *updates)


def test_each_coordinate_of_a_point_is_checked():
    with pytest.raises(tilefold.Error, match="ScatterND.*index 3"):
        apply("ScatterND", floats(3, 3), np.int64([[0, 3]]), floats(1))


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "message"),
    [
        ("Relu", [X], {"slope": 1.0}, 'attribute "slope" is unsupported'),
        ("Relu", [X, X], {}, "takes no input 1"),
        ("Relu", [X], {"outputs": 2}, "output 1 is unsupported"),
        ("Add", [X], {}, "input 1 is missing"),
        ("Add", [X, np.int32(1)], {}, "float32.*int32"),
        ("Cast", [X], {}, 'attribute "to" is missing'),
        ("Cast", [X], {"to": 8}, "element type STRING is unsupported"),
        ("Constant", [], {"value_string": "a"}, '"value_string" is unsupported'),
        ("Elu", [X], {"alpha": 1}, '"alpha" must be a float, but is an integer'),
        ("Elu", [np.int32([1])], {}, "expected a float tensor, but got int32"),
        ("Gelu", [X], {"approximate": "fast"}, 'one of "none", "tanh", but is "fast"'),
        ("Mod", [X, X], {"fmod": 2}, '"fmod" must be 0 or 1, but is 2'),
        ("ReduceMax", [X], {"axes": [0]}, '"axes" is unsupported at opset 21'),
        ("Softmax", [X], {"axis": 2**32}, "axis 4294967296"),
        ("Transpose", [X], {"perm": [0, 0, 1]}, "axis 0 is given twice"),
        ("Reshape", [X, fixed([-1, -1])], {}, "only one -1"),
        ("Reshape", [X, fixed([5, 5])], {}, "number of elements"),
        ("Reshape", [X, fixed([2**62, 2**62, -1])], {}, "64 bits|overflow|too large"),
        ("Squeeze", [X, fixed([1])], {}, 'size 1, but axis 1 of input "x0" is 4'),
        ("Unsqueeze", [X, fixed(range(40))], {}, "32"),
        ("Slice", [X, fixed([0]), fixed([1]), None, fixed([0])], {}, "step may not be 0"),
        ("Split", [X, fixed([1, 2])], {"outputs": 2}, "must add up"),
        ("Pad", [floats(0), fixed([1, 0])], {"mode": "edge"}, "empty axis"),
        ("Pad", [floats(2), fixed([-2, -1])], {}, "cropping may not exceed"),
        ("Einsum", [X], {"equation": "ij->i"}, "rank 3, but the equation gives it 2"),
        ("Einsum", [X], {"equation": "ijk->z"}, "subscript z"),
        ("Conv", [X, floats(2, 3, 1)], {}, "channels must match"),
        ("MaxPool", [X], {"kernel_shape": [2, 2]}, '"kernel_shape" must have 1 values'),
        ("MaxPool", [X], {"kernel_shape": [2], "strides": [0]}, "must be positive"),
        ("Range", [fixed(0), fixed(1), fixed(0)], {}, "delta may not be 0"),
        ("Dropout", [X, np.float32(0.5), np.True_], {}, "training_mode is unsupported"),
        (
            "MatMul",
            [floats(2, 384), floats(512, 3)],
            {},
            'the inner sizes must be equal, but axis 1 of input "x0" is 384 '
            'and axis 0 of input "x1" is 512',
        ),
    ],
)
def test_mistakes_name_the_node_and_the_cause(op, operands, attributes, message):
    with pytest.raises(tilefold.Error, match=rf'node "it" \({op}\): .*(?:{message})'):
        apply(op, *operands, **attributes)


def test_all_unsupported_ops_that_are_needed_are_listed():
    text = """<ir_version: 10, opset_import: ["": 21, "my": 1]>
        g (float[N] x, bool c) => (float[N] y, float[N] z) {
            a = Bernoulli(x)  b = Bernoulli(a)  d = my.Relu(b)  unused = Multinomial(x)
            y = If(c) <then_branch = t () => (float[N] u) { u = RandomUniformLike(d) },
                       else_branch = e () => (float[N] v) { v = Neg(x) }>
            z = Relu(x) }"""
    with pytest.raises(tilefold.Error) as caught:
        build(text)
    assert "unsupported ops: Bernoulli (2), RandomUniformLike (1), my.Relu (1);" in str(
        caught.value
    )
    assert build(text, outputs=["z"])(np.float32([-1, 2]), np.True_).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("opset", "message"), [(6, r"Add before opset 7 \(1\)"), (999, "opset 999 is unsupported")]
)
def test_opsets_out_of_reach(opset, message):
    with pytest.raises(tilefold.Error, match=message):
        apply("Add", X, X, opset=opset)


@pytest.mark.parametrize(("opset", "last"), [(9, [0, 0, 0]), (11, [0, 0, 1])])
def test_one_hot_counts_from_the_back_since_opset_11(opset, last):
    y = apply("OneHot", np.array([1, -1]), fixed(3), fixed([0, 1]), opset=opset)
    assert y.tolist() == [[0, 1, 0], last]
