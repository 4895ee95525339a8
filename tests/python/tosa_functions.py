"""Writes TOSA functions of one op."""

from typing import NamedTuple

import numpy as np

import tilefold


class Made(NamedTuple):
    """An operand that an op of the function makes."""

    op: str
    type: str


def element(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return "i1"
    return {"i": "i", "u": "ui", "f": "f"}[dtype.kind] + str(8 * dtype.itemsize)


def tensor(sizes, dtype):
    return "tensor<" + "".join(f"{size}x" for size in sizes) + element(dtype) + ">"


def const(values, dtype=None, attribute="values"):
    array = np.asarray(values, dtype)
    kind = tensor(array.shape, array.dtype)
    return Made(
        f'"tosa.const"() {{{attribute} = dense<"0x{array.tobytes().hex()}"> : {kind}}}', kind
    )


def shape(*sizes):
    entries = f"dense<{list(sizes) or ''}> : tensor<{len(sizes)}xindex>"
    return Made(f'"tosa.const_shape"() {{values = {entries}}}', f"!tosa.shape<{len(sizes)}>")


def function(op, operands, attributes="", result=None, dynamic=True):
    """Arrays among `operands` become inputs. `result` is an element type, or a whole type."""
    inputs, lines, types = [], [], []
    for k, operand in enumerate(operands):
        if isinstance(operand, Made):
            types.append(operand.type)
            lines.append(f"%{k} = {operand.op} : () -> {operand.type}")
        else:
            types.append(tensor("?" * operand.ndim if dynamic else operand.shape, operand.dtype))
            inputs.append(f"%{k}: {types[-1]}")
    result = result or element(operands[0].dtype)
    if not result.startswith("tensor"):
        result = f"tensor<*x{result}>"
    names = ", ".join(f"%{k}" for k in range(len(operands)))
    lines.append(f'%y = "tosa.{op}"({names}) {{{attributes}}} : ({", ".join(types)}) -> {result}')
    lines.append(f"return %y : {result}")
    return f"func.func @main({', '.join(inputs)}) -> {result} {{\n  " + "\n  ".join(lines) + "\n}"


def build(text, **options):
    return tilefold.compile(text.encode(), **options)


def run(op, operands, attributes="", result=None, dynamic=True):
    model = build(function(op, operands, attributes, result, dynamic))
    return model(*(operand for operand in operands if not isinstance(operand, Made)))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
