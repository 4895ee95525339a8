"""TOSA programs that are refused, and calls between functions."""

import re
from random import Random

import numpy as np
import pytest

import tilefold
from test_tosa_versions import FORMS
from tosa_functions import assert_same, build, const, function, shape

X = np.zeros((2, 3), np.float32)
INTS = np.zeros((2, 3), np.int32)
BYTES = np.zeros((2, 3), np.int8)
IMAGE = np.zeros((1, 4, 4, 2), np.float32)
LAYER = [IMAGE, np.zeros((3, 1, 1, 2), np.float32), np.zeros(3, np.float32)]
WINDOW = "pad = [0, 0, 0, 0], stride = [1, 1], dilation = [1, 1]"
RESCALE = "input_zp = 0, output_zp = 0, multiplier = [9], shift = [9], "
RESCALE += "scale32 = true, per_channel = false, double_round = true"
TRANSPOSED = "out_pad = [0, 0, 0, 0], stride = [1, 1], out_shape = [1, 3, 4, 3]"
POOLING = "kernel = [2, 2], stride = [1, 1], pad = [2, 0, 0, 0]"
MISTAKES = [
    ("abs", [X], "saturate = true", 'attribute "saturate" is unknown'),
    ("abs", [X], "tosa.saturate = true", 'attribute "tosa.saturate" is unknown'),
    ("abs", [X, X], "", "operand 1 is one too many"),
    ("add", [X], "", "operand 1 is missing"),
    ("add", [X, X.T], "", "sizes that line up must be equal or 1"),
    ("add", [X, INTS], "", "they have float32 and int32"),
    ("equal", [X, X], "", "result 0 is bool [2, 3], but is declared as tensor<*xf32>"),
    ("logical_and", [INTS, INTS], "", "must be bool, not int32"),
    ("intdiv", [X, X], "", "must hold integers"),
    ("reciprocal", [INTS], "", "expected a float tensor"),
    ("reduce_sum", [X], "", 'attribute "axis" is missing'),
    ("reduce_sum", [X], "axis = -1", "a tensor of rank 2 has no such axis"),
    ("reduce_sum", [X], "axis = [1]", 'attribute "axis" must be an integer'),
    ("reduce_sum", [X], "axis = 1, nan_mode = IGNORE", 'attribute "nan_mode" is unknown'),
    ("reduce_max", [X], "axis = 1, nan_mode = QUIET", "must be PROPAGATE or IGNORE"),
    ("clamp", [X], "min_val = 2.0, max_val = 1.0", "the bounds must be in order"),
    ("clamp", [X], "min_val = 0x7FC00000 : f32, max_val = 1.0", "the bounds must be in order"),
    ("clamp", [BYTES], "min_val = 0, max_val = 300", "is 300, which int8 cannot hold"),
    ("mul", [X, X], "shift = 1", "a product of float32 takes no shift"),
    ("mul", [INTS, INTS, const([1], "i1")], "shift = 2", 'attribute "shift" is unknown'),
    ("negate", [X, const([1], "f4"), const([0], "f4")], "", "must be 0 for float32 elements"),
    ("negate", [BYTES], "quantization_info = {input_zp = 128}", "which int8 cannot hold"),
    ("negate", [BYTES], "quantization_info = {scale = 2}", 'attribute "scale" is unknown'),
    ("table", [BYTES, np.zeros(255, np.int8)], "", "the table must have shape [256]"),
    ("rescale", [INTS], RESCALE.replace("input_zp = 0", "input_zp = 1"), "input_zp must be 0"),
    ("rescale", [INTS], RESCALE.replace("shift = [9]", "shift = [64]"), "a shift must be 0 to 63"),
    ("rescale", [INTS], RESCALE.replace("32 = true", "32 = false"), "needs scale32"),
    ("rescale", [INTS], RESCALE.replace("l = false", "l = true"), "must have shape [3]"),
    ("reshape", [X, shape(-1, -1)], "", "only one size of the new shape may be -1"),
    ("reshape", [X, shape(4)], "", "must keep the number of elements"),
    ("slice", [X, shape(-1, 0), shape(1, 1)], "", "may not start before the input"),
    ("slice", [X, shape(0, 2), shape(1, 2)], "", "may not end after the input"),
    ("slice", [X, shape(0, 4), shape(1, -1)], "", "a size cannot be negative"),
    ("slice", [X, shape(0), shape(1)], "", '"start" must have 2 entries, but has 1'),
    ("pad", [X, shape(0, -1, 0, 0)], "", "a size cannot be negative"),
    ("tile", [X, shape(1, -1)], "", "a size cannot be negative"),
    ("transpose", [X], "perms = [0, 0]", "axis 0 is given twice"),
    ("transpose", [X], "perms = [-1, 0]", "an axis may not be negative"),
    ("conv2d", [IMAGE[..., :1], *LAYER[1:]], WINDOW, "the same number of channels"),
    ("conv2d", [*LAYER[:2], X[:, 0]], WINDOW, "must be 1 or equal"),
    ("conv2d", LAYER, WINDOW.replace("stride = [1", "stride = [0"), "must be positive"),
    ("conv2d", LAYER, WINDOW + ", acc_type = i32", "does not suit a sum in float32"),
    ("conv2d", LAYER, WINDOW + ", group = 2", 'attribute "group" is unknown'),
    ("transpose_conv2d", LAYER, TRANSPOSED, "out_shape may not be smaller"),
    ("max_pool2d", [IMAGE], POOLING, "larger than its padding"),
    ("resize", [IMAGE, shape(1, 0, 1, 1), shape(0, 0), shape(0, 0)], "", "must be positive"),
    ("gather", [IMAGE[0], INTS], "", "the batch sizes must be equal"),
]  # fmt: skip


@pytest.mark.parametrize(("op", "operands", "attributes", "message"), MISTAKES)
def test_a_mistake_is_named_and_its_line_shown(op, operands, attributes, message):
    text = function(op, operands, attributes, dynamic=False)
    with pytest.raises(tilefold.Error) as caught:
        build(text)
    first, shown, _ = str(caught.value).splitlines()
    line = len(text.splitlines()) - 2
    assert re.search(rf":{line}:\d+: tosa.{op}: .*{re.escape(message)}", first)
    assert shown.strip(" .") in text.splitlines()[-3]


def test_an_error_gives_the_file_and_points_at_the_attribute(tmp_path):
    path = tmp_path / "f.mlir"
    path.write_text(function("abs", [X], "odd = 1"))
    with pytest.raises(tilefold.Error) as caught:
        tilefold.compile(path)
    first, shown, caret = str(caught.value).splitlines()
    assert first.startswith(f"{path}:2:24: ")
    assert shown[caret.index("^") :].startswith("odd")


@pytest.mark.parametrize("declared", ["tensor<2x4xf32>", "tensor<?xf32>"])
def test_a_declared_shape_that_no_call_can_give(declared):
    with pytest.raises(tilefold.Error, match=r"result 0 is float32 \[2, 3\], but is declared as"):
        build(function("abs", [X], "", declared, dynamic=False))


def test_all_unsupported_ops_are_listed_unless_no_output_needs_them():
    kind = "tensor<2xf32>"
    text = f"""
      func.func private @inner(%x: {kind}) -> {kind} {{
        %0 = "tosa.custom"(%x) {{operator_name = "a"}} : ({kind}) -> {kind}
        return %0 : {kind}
      }}
      func.func @main(%x: {kind}) -> ({kind}, {kind}) {{
        %0 = tosa.cast %x : ({kind}) -> tensor<2xf8E5M2>
        %1 = "tosa.custom"(%0) {{operator_name = "b"}} : (tensor<2xf8E5M2>) -> {kind}
        %2 = call @inner(%1) : ({kind}) -> {kind}
        %3 = tosa.abs %x : ({kind}) -> {kind}
        return %2, %3 : {kind}, {kind}
      }}"""
    listed = ":3:14: unsupported ops: tosa.cast on f8E5M2 (1), tosa.custom (2)"
    with pytest.raises(tilefold.Error, match=re.escape(listed)):
        build(text)
    assert_same(build(text, outputs=["output1"])(np.float32([-1, 2])), np.float32([1, 2]))


def chain_of_calls(depth, calls, last="tosa.add %x, %x : (T, T) -> T"):
    """Each function calls the next one `calls` times in a row."""
    text = f"func.func private @f{depth}(%x: T) -> T {{ %y = {last} return %y : T }}\n"
    for k in range(depth):
        body = " ".join(f"%{i + 1} = call @f{k + 1}(%{i}) : (T) -> T" for i in range(calls))
        text += f"func.func {'private' if k else ''} @f{k}(%0: T) -> T"
        text += f" {{ {body} return %{calls} : T }}\n"
    return text.replace("T", "tensor<?xi32>")


def test_calls_are_inlined():
    model = build(chain_of_calls(3, 2))
    assert_same(model(np.int32([1, -3])), np.int32([256, -768]))
    assert len(model.explain().kernels) == 1
    assert_same(build(chain_of_calls(64, 1))(np.int32([4])), np.int32([8]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chain_of_calls(65, 1), "nest deeper than the limit of 64"),
        (chain_of_calls(60, 2), "larger than the limit of 1000000 nodes"),
        (chain_of_calls(2, 1, "call @f1(%x) : (T) -> T"), 'function "f1" is recursive'),
        (chain_of_calls(1, 1, "call @g(%x) : (T) -> T"), '"g" is not defined'),
        (
            chain_of_calls(1, 1).replace("@f1(%0) : (", "@f1(%0, %0) : (tensor<?xi32>, "),
            "the number of arguments is 2, but is declared as 1",
        ),
    ],
    ids=["deep", "large", "recursive", "undefined", "arguments"],
)
def test_calls_that_cannot_be_inlined(text, message):
    with pytest.raises(tilefold.Error, match=message):
        build(text)


def test_explain_names_the_source_of_each_kernel():
    text = function("abs", [X]).replace("\n  return", ' loc("magnitude")\n  return')
    (kernel,) = build(text).explain().kernels
    assert list(kernel.nodes) == ['line 2:8 "magnitude" (tosa.abs)']


NUMBERS = [0, 1, 2, 3, 64, 2**31, 2**62, 2**63 - 1, -1, -2, -(2**63)]
ELEMENTS = ["i1", "i4", "i8", "ui8", "i16", "i32", "i48", "i64", "ui64", "f16", "f32", "index"]


def mutated(text, random):
    """Changes one number, every use of one element type, or the op."""
    kind = random.randrange(4)
    if kind == 0:
        return text.replace(
            random.choice(re.findall(r"x\w+?>", text)), f"x{random.choice(ELEMENTS)}>"
        )
    if kind == 1:
        return re.sub(r'(?<=%y = "tosa\.)\w+', random.choice(FORMS).values[0], text)
    numbers = list(re.finditer(r"(?<=[ \[])-?\d+\b", text))
    if not numbers:
        return text
    start, end = random.choice(numbers).span()
    return f"{text[:start]}{random.choice(NUMBERS)}{text[end:]}"


def test_a_damaged_op_compiles_or_is_refused_by_its_line():
    random, refusals = Random(4), []
    for _ in range(300):
        op, operands, attributes, result, _ = random.choice(FORMS).values
        text = mutated(function(op, operands, attributes, result, random.random() < 0.5), random)
        try:
            build(text)
        except tilefold.Error as error:
            refusals.append(str(error))
    assert [e for e in refusals if not re.search(r":\d+:\d+: |does not fit in 64 bits", e)] == []
    assert 100 < len(refusals) < 270
