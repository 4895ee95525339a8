"""Facts about sizes: assumptions, what they buy, and calls that never compile."""

import itertools
import re

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from models import build, count_stages, parse
from placements import compile_body
from programs import execute
from test_semantics_sizes import PROGRAMS

THREE = """g (float[a] x, float[b] y, float[c] z) => (float[] out) {
  out = Concat<axis = 0>(x, y, z)
}"""
ROW_SUMS = """g (float[m, n] x) => (float[m] y) <int64[1] last = {-1}> {
  y = ReduceSum<keepdims = 0>(x, last)
}"""


def numbers(*shape):
    """Small enough that sums and products of them are exact in any order."""
    return np.random.default_rng(sum(shape)).integers(-4, 5, shape).astype(np.float32)


def checks(model):
    return re.findall(r"^(?:check|guess) .*", model._lower("structured"), re.MULTILINE)


def stages(model):
    return [count_stages(kernel) for kernel in model.explain().kernels]


@pytest.mark.parametrize(
    "text",
    [
        "a <= 2",
        "1 <= a < b",
        "a > b >= 1",
        "a == 3",
        "a + b == c",
        "a * b == c",
        "2*a == 3*b",
        "a % 2 == 0",
        "1 == a % 3",
        "(a + b) % 4 == 0",
        "a * b % 4 == 2",
        "a % b == 0",
        "a % 3 == b",
        "a // 2 == b",
        "a // b <= 1",
        "a - b - c == -1",
        "min(a, 2) + max(b, c) <= 3",
        "\t-(a - 3)*2 >= c\r\n",
    ],
)
def test_an_assumption_admits_the_calls_for_which_python_finds_it_true(text):
    model = build(THREE, assume=[text])
    for a, b, c in itertools.product(range(5), repeat=3):
        arrays = numbers(a), numbers(b), numbers(c)
        try:
            is_true = eval(text.strip(), {"a": a, "b": b, "c": c})
        except ZeroDivisionError:
            is_true = False
        if is_true:
            assert_array_equal(model(*arrays), np.concatenate(arrays))
        else:
            with pytest.raises(tilefold.Error, match="the assumption .* must hold"):
                model(*arrays)


def test_the_error_quotes_the_assumption_and_the_sizes_and_nothing_is_compiled():
    model = build(THREE, assume=["a <= 64", "a + b == c"])
    with pytest.raises(tilefold.Error) as caught:
        model(numbers(3), numbers(4), numbers(8))
    assert (
        str(caught.value) == 'the assumption "a + b == c" must hold, but a is 3, b is 4 and c is 8'
    )
    assert model.compilations == 0


@pytest.mark.parametrize(
    ("assume", "message"),
    [
        (["d <= 4"], 'there is no size "d"; the model\'s sizes are a, b, c'),
        ([""], "expected a name or a number at the end"),
        (["a"], "one of ==, <=, <, >= and > at the end"),
        (["a = 4"], 'before "= 4"'),
        (["a != 4"], 'before "!= 4"'),
        (["a <= 4 and b <= 4"], 'before "and b <= 4"'),
        (["a / 2 == b"], "division is written //"),
        (["(a <= 4"], 'expected ")" before "<= 4"'),
        (["'a <= 4"], 'expected "\'" at the end'),
        (["min(a) <= 4"], 'expected ","'),
        (["a <= 1.5"], '"1.5" is not a 64-bit integer'),
        (["a <= 9223372036854775808"], "is not a 64-bit integer"),
        (["a <= 9223372036854775807 + 1"], "does not fit in 64 bits"),
        (["1 <= 2"], "it names no size"),
        (["(" * 10000 + "a"], "deeper than the limit of 64"),
        (["-" * 10000 + "a"], "deeper than the limit of 64"),
        (["*".join(["(a + b + c)"] * 50) + " >= 1"], "more factors than the limit of 200"),
        (["a < 0"], "no sizes can meet that"),
        (["a % 0 == 0"], "no sizes can meet that"),
        (["a <= 4", "a >= 5"], '"a >= 5" must hold, but no sizes can meet that'),
        ("a <= 4", "assume must be a list of strings"),
        ([4], "assume must be a list of strings"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_assumption_is_refused_at_once(assume, message):
    with pytest.raises(tilefold.Error, match=re.escape(message)):
        build(THREE, assume=assume)


def test_the_greatest_numbers_are_sound():
    most = 2**63 - 1
    model = build(ROW_SUMS, assume=[f"m <= {most}", f"n < {most}", f"m % {2**40} == 0"])
    assert model(numbers(0, 3)).shape == (0,)
    with pytest.raises(tilefold.Error, match="m is 2$"):
        model(numbers(2, 3))


def test_an_assumption_may_contradict_the_model():
    with pytest.raises(tilefold.Error, match="MatMul.*under the assumptions the sizes are 5 and 4"):
        compile_body("y = MatMul(x, w)", "float[m, n] x, float[4, 2] w", assume=["n == 5"])


def test_any_open_axis_can_be_named():
    proto = parse("g (float[n, ?] x) => (float[] y) { y = Neg(x) }")
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    model = tilefold.compile(proto, assume=["'past + 1' == 2", "x.1 == 3"])
    assert model.outputs[0].shape == (2, 3)
    with pytest.raises(tilefold.Error, match=re.escape("sizes are 'past + 1', x.1")):
        tilefold.compile(proto, assume=["past == 1"])


def test_an_assumed_name_stands_for_one_size():
    model = compile_body("y = Add(a, b)", "float[n] a, float[n] b", assume=["n <= 8"])
    assert_array_equal(model(numbers(3), numbers(3)), 2 * numbers(3))
    with pytest.raises(tilefold.Error, match='named "n" to be equal.*"a" is 3 .*"b" is 1'):
        model(numbers(3), numbers(1))


def test_assumptions_hold_for_inputs_that_are_compiled_in():
    arguments = "y = ReduceSum<keepdims = 0>(x, axes)", "float[a, b] x, int64[k] axes"
    model = compile_body(*arguments, assume=["k == 1", "a <= 2"])
    assert_array_equal(model(numbers(2, 3), np.int64([0])), numbers(2, 3).sum(0))
    with pytest.raises(tilefold.Error, match='"k == 1" must hold, but k is 2'):
        model(numbers(2, 3), np.int64([0, 1]))
    with pytest.raises(tilefold.Error, match='"a <= 2" must hold, but a is 3'):
        model(numbers(3, 3), np.int64([0]))
    with pytest.raises(tilefold.Error, match='no size "n"'):
        compile_body(*arguments, assume=["n == 1"])


def test_the_command_takes_assumptions(tmp_path):
    onnx.save(parse(ROW_SUMS), tmp_path / "sums.onnx")
    command = "tilefold", "check", "--assume", "n % 8 == 0", "--assume", "m <= 8", "sums.onnx"
    execute(*command, cwd=tmp_path)
    refused = execute(*command, "--size", "n=9", cwd=tmp_path, status=1)
    assert '"n % 8 == 0" must hold, but n is 9' in refused.stderr


# What facts buy.


@pytest.mark.parametrize(
    ("assume", "shapes"),
    [
        (["A <= 2", "1 <= B <= 3", "C <= 7"], [(2, 3, 7), (1, 1, 0), (0, 2, 1), (2, 1, 5)]),
        (["A % 2 == 0", "B % 6 == 0", "C % 32 == 0"], [(2, 6, 32), (4, 12, 160), (2, 0, 0)]),
        (["(A + B) % 4 == 0", "C % 16 == 3", "40 <= C"], [(1, 3, 51), (5, 7, 67), (4, 0, 51)]),
    ],
    ids=["short", "whole", "remainders"],
)
def test_assumptions_change_no_result(assume, shapes):
    constants = {"zero": [0], "one": [1], "two": [2], "far": [2**62], "pads": [0, 1, 2, 0, 0, 3]}
    for name, (body, reference) in PROGRAMS.items():
        model = compile_body(body, "float[A, B, C] x", constants=constants, assume=assume)
        for x in itertools.starmap(numbers, shapes):
            assert_allclose(model(x), reference(x), rtol=1e-6, err_msg=name)


def test_facts_remove_checks():
    arguments = "v, i = TopK(x, k) y = ArgMax<axis = 1>(x)", "float[m, n] x", "v, y", {"k": [5]}
    assert checks(compile_body(*arguments)) == ["check 5 <= n", "guess n <= 2147483647"]
    assumed = compile_body(*arguments, assume=["8 <= n <= 1000"])
    assert checks(assumed) == ["check 8 <= n", "check n <= 1000"]


def test_a_range_removes_the_check_of_indices():
    body = "s = Shape(x) n = Squeeze(s) i = Range(zero, n, one) y = Gather(table, i)"
    arguments = body, "float[n] x, float[64] table", "y", {"zero": 0, "one": 1}
    assert "check_indices" in compile_body(*arguments)._lower("structured")
    assumed = compile_body(*arguments, assume=["n <= 64"])
    assert "check_indices" not in assumed._lower("structured")
    assert_array_equal(assumed(numbers(9), numbers(64)), numbers(64)[:9])


def test_a_kernel_over_a_product_of_sizes_loses_its_tail():
    def has_tail(**options):
        model = compile_body("y = Neg(x)", "float[batch, heads] x", **options)
        assert "[batch*heads]" in str(model.explain())
        assert_array_equal(model(numbers(3, 16)), -numbers(3, 16))
        return "masked" in model._lower("llvm")

    assert has_tail()
    assert not has_tail(assume=["heads % 16 == 0"])


def test_a_kernel_over_a_product_of_sizes_loses_its_variant_for_long_sums():
    def variants(**options):
        model = compile_body(
            "y = ReduceSum(x)", "float[batch, heads] x", precompile=True, **options
        )
        assert model(numbers(5, 12)) == numbers(5, 12).sum()
        return model.compilations

    assert variants(assume=["batch <= 64", "heads <= 16"]) < variants()


def test_twelve_layers_compile_once_with_facts_too():
    def compilations(layers):
        body = " ".join(f"p{i} = MatMul(x{i}, w) x{i + 1} = Tanh(p{i})" for i in range(layers))
        inputs = "float[batch, heads, d] x0, float[d, d] w"
        facts = ["batch <= 64", "heads % 8 == 0", "d % 16 == 0"]
        model = compile_body(f"{body} y = Identity(x{layers})", inputs, assume=facts)
        model(numbers(3, 8, 32), numbers(32, 32))
        return model.compilations

    assert compilations(12) == compilations(4)


@pytest.mark.parametrize(
    "shape",
    [
        "shape = Constant<value_ints = [0, -1, 16]>()",
        """m = Shape<end = 1>(x) n = Shape<start = 1>(x) groups = Div(n, sixteen)
           shape = Concat<axis = 0>(m, groups, sixteen)""",
    ],
    ids=["inferred", "divided"],
)
def test_a_reshape_that_needs_divisibility_fuses(shape):
    body = f"""s = Sub(x, bias) {shape} [split] g = Reshape(s, shape)
               y = ReduceMax<keepdims = 0>(g, last)"""
    constants = {"last": [-1], "sixteen": [16]}
    model = compile_body(body, "float[m, n] x, float[n] bias", constants=constants)
    assert stages(model) == [1]
    assert model.outputs[0].shape == ("m", "floordiv(n, 16)")
    for m, n in [(3, 48), (1, 16), (0, 32), (2, 0)]:
        x, bias = numbers(m, n), numbers(n)
        assert_array_equal(model(x, bias), (x - bias).reshape(m, n // 16, 16).max(-1))
    with pytest.raises(tilefold.Error, match='"split".* is (40|120)'):
        model(numbers(3, 40), numbers(40))


def test_a_short_range_lets_cheap_work_be_repeated():
    arguments = "s = Neg(x) y = Mul(s, w)", "float[m, 1] x, float[1, k] w"
    assert sum(stages(compile_body(*arguments))) == 2
    assert stages(compile_body(*arguments, assume=["k <= 3"])) == [1]


def test_equal_sums_of_sizes_fuse():
    body = """p = Concat<axis = 0>(w, x) q = Concat<axis = 0>(y, z) s = Add(p, q)
              total = ReduceSum<keepdims = 0>(s)"""
    model = compile_body(body, "float[a] w, float[b] x, float[c] y, float[d] z", "total")
    assert stages(model) == [1]
    for sizes in [(30, 7, 2, 35), (0, 5, 5, 0), (3, 4, 0, 7), (3, 4, 1, 0), (0, 1, 20, 20)]:
        w, x, y, z = map(numbers, sizes)
        assert model(w, x, y, z) == (np.concatenate([w, x]) + np.concatenate([y, z])).sum()
    with pytest.raises(tilefold.Error, match=r"Add.*a \+ b is 3 and c \+ d is 7"):
        model(*map(numbers, (1, 2, 3, 4)))


def test_a_guessed_range_leaves_the_rounding_alone():
    body = """n = Shape<end = 1>(x) head = Slice(table, zero, n)
              y = ReduceSum<keepdims = 0>(x, last)"""
    constants = {"zero": [0], "last": [-1], "table": np.float32([1, 2])}
    model = compile_body(body, "float[m, 8] x", "y, head", constants)
    assert "guess m <= 2" in checks(model)
    x = np.random.default_rng(0).standard_normal((100, 8), np.float32)
    assert_array_equal([model(row[None])[0][0] for row in x], model(x)[0])


def test_sizes_divide_by_zero_as_tensors_do():
    body = "m = Shape<end = 1>(x) count = Size(x) y = Div(count, m)"
    model = compile_body(body, "float[m, n] x")
    assert [model(numbers(m, 3)).item() for m in (2, 0)] == [3, 0]


# Broadcasts.


def sum_of(count, **options):
    names = [f"x{i}" for i in range(count)]
    inputs = ", ".join(f"float[n{name}] {name}" for name in names)
    return compile_body(f"y = Sum({', '.join(names)})", inputs, **options)


def test_unknown_broadcasts_have_two_variants():
    model, pair = sum_of(8), sum_of(2)
    pair(numbers(19), numbers(19))
    pair(numbers(19), numbers(1))
    for sizes in itertools.product([19, 1], repeat=8):
        arrays = [numbers(size) * 2**i for i, size in enumerate(sizes)]
        assert_array_equal(model(*arrays), sum(arrays), strict=True)
    assert model.compilations == pair.compilations == 2


def test_a_hundred_operands_need_no_particular_shapes():
    model = sum_of(104)
    arrays = [numbers(1 if i % 3 == 0 else 19) + i for i in range(104)]
    assert_array_equal(model(*arrays), sum(arrays))
    assert "broadcast(" in model._lower("structured", {f"x{i}": a for i, a in enumerate(arrays)})


def test_a_long_chain_of_broadcasts_needs_no_particular_shapes():
    body = " ".join(f"s{i + 1} = Add(s{i}, {'abc'[i % 3]})" for i in range(150))
    model = compile_body(body, "float[m] s0, float[p] a, float[q] b, float[r] c", "s150")
    model(*map(numbers, (19, 1, 19, 19)))
    compiled = model.compilations
    for sizes in itertools.product([23, 1], [1], [23, 1], [23]):
        s, a, b, c = map(numbers, sizes)
        assert_array_equal(model(s, a, b, c), s + 50 * (a + b + c))
    assert model.compilations == compiled


# Precompiling.


def test_no_call_compiles_whichever_guess_it_breaks():
    # Sizes pass through int32, as some exporters have them.
    body = """s = Add(a, b) shape = Shape(s) short = Cast<to = 6>(shape) wide = Cast<to = 7>(short)
              ones = Expand(one, wide) t = Mul(s, ones) y = Softmax(t)
              rest = Slice(c, first, far) marks = Hardmax(rest)
              head = Slice(table, zero, shape, both)"""
    table = numbers(4, 4)
    constants = {"one": np.float32(1), "first": [1], "far": [2**31 - 1], "table": table}
    constants |= {"zero": [0, 0], "both": [0, 1]}
    inputs = "float[m, n] a, float[m, k] b, float[m] c"
    model = compile_body(body, inputs, "y, marks, head", constants, precompile=True)
    compiled = model.compilations
    for m, n, length in itertools.product([3, 0, 1, 40], [19, 0, 1, 3, 20000], [3, 0, 1]):
        for other in [(m, n), (1, n), (m, 1)]:
            a, b, c = numbers(m, n), numbers(*other), numbers(length)
            y, marks, head = model(a, b, c)
            assert_allclose(y, np.exp(a + b) / np.exp(a + b).sum(-1, keepdims=True), rtol=1e-4)
            assert marks.tolist() == [i == c[1:].argmax() for i in range(length - 1)]
            assert_array_equal(head, table[:m, :n])
    assert model.compilations == compiled


def test_no_call_compiles_whichever_optional_inputs_it_passes():
    text = """g (float[2] scale, float[n, 2] x, float[2] bias, int64[1] axes) => (float[] y)
        <float[2] scale = {2, 3}, float[2] bias = {10, 20}, int64[1] axes = {0}> {
      p = Mul(x, scale) s = Add(p, bias) y = ReduceSum<keepdims = 0>(s, axes)
    }"""
    model = build(text, precompile=True)
    compiled = model.compilations
    x, other = numbers(5, 2), np.float32([-1, 7])
    for given in [{}, {"scale": other}, {"bias": other}, {"scale": other, "bias": other}]:
        expected = x * given.get("scale", [2, 3]) + given.get("bias", [10, 20])
        assert_array_equal(model(x, **given), expected.sum(0))
    assert model.compilations == compiled
    assert_array_equal(model(x, axes=np.int64([1])), (x * [2, 3] + [10, 20]).sum(1))


def test_where_a_value_fixes_the_structure_only_its_first_call_compiles():
    body = "s = Add(a, b) y = ReduceSum<keepdims = 0>(s, axes)"
    with pytest.warns(RuntimeWarning, match="cannot be compiled before a call"):
        model = compile_body(body, "float[m, n] a, float[p, q] b, int64[1] axes", precompile=True)
    axes = np.int64([1])
    model(numbers(2, 2), numbers(2, 2), axes)
    compiled = model.compilations
    for first, second in [((3, 50), (3, 50)), ((1, 40000), (2, 1)), ((0, 1), (1, 3))]:
        a, b = numbers(*first), numbers(*second)
        assert_array_equal(model(a, b, axes), (a + b).sum(1))
    assert model.compilations == compiled
