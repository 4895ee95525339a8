"""Puts one computation at each position that a schedule treats differently."""

import ml_dtypes
import numpy as np
import onnx

import tilefold
from models import parse

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
SIGNED = [np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)]
UNSIGNED = [np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)]
INTEGERS = SIGNED + UNSIGNED
HALVES = [np.dtype("float16"), BFLOAT16]
FLOATS = HALVES + [np.dtype("float32"), np.dtype("float64")]
NUMBERS = INTEGERS + FLOATS

# Around one vector, several vectors, and the lengths at which columns and rows are split.
LENGTHS = [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 19, 32, 33, 63, 64, 65, 128, 129, 257, 1000]
LENGTHS += [4097, 8192, 8193, 16385, 33001]

# Where the reduced axis is. A number stands for rows whose length is fixed in the model.
LAYOUTS = ["rows", "columns", "middle", "vector"]
FIXED_ROWS = [1, 2, 3, 4, 7, 8, 16, 19, 40, 80]


def onnx_type(dtype):
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declare(name, dtype, shape):
    """An input as ONNX's text syntax has it, such as `float[N, 3] x`."""
    sizes = f"[{', '.join(map(str, shape))}]" if len(shape) else ""
    return f"{onnx.TensorProto.DataType.Name(onnx_type(dtype)).lower()}{sizes} {name}"


def compile_body(body, inputs, outputs="y", constants=None, opset=21, **options):
    """A model of the nodes in `body`; `constants` maps names to arrays."""
    proto = parse(f"g ({inputs}) => ({outputs}) {{ {body} }}", opset)
    for name, array in (constants or {}).items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return tilefold.compile(proto, **options)


def each_way(body, outputs="y", opset=21, **arrays):
    """The results with no operand constant, with each one constant, and with all of them so."""
    for fixed in sorted({(), *((name,) for name in arrays), tuple(arrays)}):
        given = {name: array for name, array in arrays.items() if name not in fixed}
        inputs = ", ".join(declare(name, a.dtype, "?" * a.ndim) for name, a in given.items())
        constants = {name: arrays[name] for name in fixed}
        yield compile_body(body, inputs, outputs, constants, opset)(**given)


def in_every_lane(values, dtype):
    """The values repeated so that each meets every lane of a vector, and a tail."""
    values = list(values)
    odd = values if len(values) % 2 else values + values[:1]
    return np.array(odd * 67, dtype)


class Along:
    """A model whose `body` works along one axis of x, called with a matrix of rows.

    The body names that axis as `$axis` in attributes, and as `axes` in operands. Reductions keep
    it. Each output comes back with a row for each row that went in.
    """

    def __init__(self, layout, dtype, body, outputs="y", constants=None, **options):
        shapes = {"rows": "RL", "columns": "LR", "middle": "ALB", "vector": "L"}
        shape = shapes.get(layout, ["R", layout])
        self.layout = layout
        self.dtype = np.dtype(dtype)
        self.lengths = LENGTHS if layout in shapes else [layout]
        axis = 0 if shape[0] == "L" else 1
        self.model = compile_body(
            body.replace("$axis", str(axis)),
            declare("x", dtype, shape),
            outputs,
            {"axes": np.array([axis]), **(constants or {})},
            **options,
        )

    def __call__(self, rows):
        results = self._run(np.asarray(rows, self.dtype))
        return results[0] if len(results) == 1 else results

    def _outputs(self, x):
        return list(self.model.run({"x": np.ascontiguousarray(x)}).values())

    def _run(self, rows):
        count, length = rows.shape
        if self.layout == "columns":
            return [y.T for y in self._outputs(rows.T)]
        if self.layout == "vector":
            return [np.stack(ys) for ys in zip(*map(self._outputs, rows))]
        if self.layout == "middle":
            width = (count + 1) // 2
            even = np.concatenate([rows, rows[: count % 2]])
            outputs = self._outputs(even.reshape(2, width, length).transpose(0, 2, 1))
            return [y.transpose(0, 2, 1).reshape(2 * width, y.shape[1])[:count] for y in outputs]
        return self._outputs(rows)


def positions(length):
    """The first and last lanes, the tail, and both sides of the likely ends of chunks."""
    if length <= 65:
        return np.arange(length)
    ends = [0, 8, 64, 128, 4096, 8192, 16384, length // 2, length // 64 * 64, length]
    return np.array(sorted({p for end in ends for p in (end - 1, end) if 0 <= p < length}))


def marked(background, *marks):
    """A row for each of `positions`, with the first mark there and the others at other ones."""
    places = positions(len(background))
    rows = np.tile(background, (len(places), 1))
    for turn, mark in reversed(list(enumerate(marks))):
        rows[np.arange(len(places)), np.roll(places, 3 * turn)] = mark
    return rows


def extremes(dtype):
    """The least and the greatest value."""
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (False, True) if dtype == np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def exact(array):
    """The same values, with floats as float64."""
    array = np.asarray(array)
    return array.astype(np.float64) if array.dtype in FLOATS else array


def assert_same(actual, expected, note=""):
    """One shape and equal values, where NaN equals NaN and the two zeros are equal."""
    assert actual.shape == np.shape(expected), note
    np.testing.assert_array_equal(exact(actual), exact(expected), err_msg=str(note))


def assert_close(actual, expected, ulps, scale=0.0, note=""):
    """Within `ulps` of the result's type, at the size of the result plus `scale`."""
    assert actual.shape == np.shape(expected), note
    tolerance = ulps * float(ml_dtypes.finfo(actual.dtype).eps)
    np.testing.assert_allclose(
        exact(actual), expected, rtol=tolerance, atol=tolerance * scale, err_msg=str(note)
    )
