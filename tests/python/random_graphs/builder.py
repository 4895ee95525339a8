"""An ONNX graph under construction, with each value's contents in each run."""

import functools
import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .reference import BOOL, FLOATS, INT64, INTEGERS, Data, converted, discrete, exact, need

OPSET = 22
RUNS = 4
MAX_RANK = 5
MAX_ELEMENTS = 300_000
DTYPES = [*[FLOATS[0]] * 14, *FLOATS, *FLOATS, *INTEGERS, np.dtype(np.int32), INT64, BOOL]
SMALL_SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7]
SIZES = [*SMALL_SIZES, 8, 9, 13, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65]


def fixed(size):
    return (size,) * RUNS


def is_fixed(sizes):
    return len(set(sizes)) == 1


def times(*sizes):
    return tuple(math.prod(size[run] for size in sizes) for run in range(RUNS))


def bulk(*sizes):
    """The most elements in any run. An empty axis counts as 1, as a reduction may remove it."""
    return max(times(*(np.maximum(size, 1).tolist() for size in sizes)))


@dataclass(eq=False)
class Value:
    name: str
    dtype: np.dtype
    runs: list[Data]

    @property
    def rank(self):
        return self.runs[0].value.ndim

    @property
    def shape(self):
        return list(zip(*(data.value.shape for data in self.runs), strict=True))


def shape_part(part):
    return lambda x: exact(x.value.shape[part])


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype)


@functools.cache
def takes(op, position, dtype):
    schema = onnx.defs.get_schema(op, OPSET)
    formal = schema.inputs[min(position, len(schema.inputs) - 1)]
    return f"tensor({onnx.TensorProto.DataType.Name(onnx_type(dtype)).lower()})" in formal.types


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.has_specials = self.chance(0.2)
        self.symbols = self.draw_symbols()
        self.dim_names = {}
        self.values = []
        self.pool = []  # what later steps start from
        self.nodes, self.constants, self.inputs = [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def draw_symbols(self):
        """Three sizes. In some graphs one run has a long axis, and in some an empty one."""
        runs = [[self.random.choice(SIZES) for _ in range(3)] for _ in range(RUNS)]
        for run in runs:
            while math.prod(run) > 12_000:
                run[self.random.randrange(3)] = self.random.choice(SIZES)
        if self.chance(0.3):
            runs[1] = [self.random.randint(100, 1100), *self.random.choices(SIZES[:15], k=2)]
        if self.chance(0.15):
            runs[2] = [self.random.randint(20_000, 70_000), self.random.randint(1, 3), 1]
        if self.chance(0.25):
            runs[3][0] = 0
        for run in runs:
            self.random.shuffle(run)
        self.random.shuffle(runs)
        return list(zip(*runs, strict=True))

    def size(self):
        if self.chance(0.6):
            return self.random.choice(self.symbols)
        return fixed(self.random.choice(SIZES if self.chance(0.5) else SMALL_SIZES))

    def first_input(self):
        while True:
            shape = [self.size() for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 3, 4]))]
            if shape[1:] and self.chance(0.1):
                shape[:2] = [times(*shape[:2])]
            if bulk(*shape) <= MAX_ELEMENTS:
                dtype = self.random.choice(DTYPES)
                self.pool.append(self.input(dtype, self.draw_runs(dtype, shape)))
                return

    def pick(self):
        return self.pool[-1] if self.chance(0.65) else self.random.choice(self.pool)

    def axis(self, value):
        need(value.rank > 0)
        return self.random.randrange(-value.rank, value.rank)

    def draw(self, dtype, shape):
        """Small integers, so that arithmetic is exact and ties are common."""
        if dtype == BOOL:
            return self.numbers.random(shape) < self.random.choice([0.02, 0.5, 0.98])
        reach = self.random.choice([1, 3, 3, 9, 40])
        array = np.asarray(self.numbers.integers(-reach, reach + 1, shape))
        if dtype not in FLOATS:
            return array.astype(dtype)
        array = array.astype(np.float64)
        if self.has_specials and array.size:
            for special in self.random.choices([np.nan, np.inf, -np.inf], k=3):
                if self.chance(0.5):
                    array.flat[self.random.randrange(array.size)] = special
        return array

    def draw_runs(self, dtype, shape):
        need(len(shape) <= MAX_RANK and bulk(*shape) <= MAX_ELEMENTS)
        return [self.draw(dtype, [size[run] for size in shape]) for run in range(RUNS)]

    def add_value(self, dtype, runs):
        self.values.append(Value(f"v{len(self.values)}", np.dtype(dtype), runs))
        return self.values[-1]

    def input(self, dtype, arrays):
        value = self.add_value(dtype, [exact(array) for array in arrays])
        dims = [
            size[0]
            if is_fixed(size) and self.chance(0.9)
            else self.dim_names.setdefault(size, f"n{len(self.dim_names)}")
            for size in value.shape
        ]
        self.inputs.append(helper.make_tensor_value_info(value.name, onnx_type(value.dtype), dims))
        return value

    def constant(self, array, dtype=INT64):
        array = np.asarray(array).astype(dtype)
        held = array.astype(np.float64) if dtype in FLOATS else array
        value = self.add_value(dtype, [exact(held)] * RUNS)
        self.constants.append(numpy_helper.from_array(array, value.name))
        return value

    def fresh(self, dtype, shape):
        """A new input, or a constant."""
        arrays = self.draw_runs(dtype, shape)
        if all(map(is_fixed, shape)) and self.chance(0.6):
            return self.constant(arrays[0], dtype)
        return self.input(dtype, arrays)

    def operand(self, dtype, shape):
        """Any value of this shape."""
        known = [value for value in self.pool if value.shape == shape]
        if known and self.chance(0.6):
            return self.cast(self.random.choice(known), dtype)
        return self.fresh(dtype, shape)

    def multi_node(self, op, operands, results, **attributes):
        """Adds a node. Each result is a type and a function from one run's operands to its Data."""
        need(all(takes(op, k, operand.dtype) for k, operand in enumerate(operands)))
        computed = []
        for dtype, compute in results:
            runs = [compute(*(operand.runs[run] for operand in operands)) for run in range(RUNS)]
            need(all(run.value.size <= MAX_ELEMENTS and run.value.ndim <= MAX_RANK for run in runs))
            computed.append((dtype, runs))
        values = [self.add_value(dtype, runs) for dtype, runs in computed]
        names = [[value.name for value in group] for group in (operands, values)]
        self.nodes.append(helper.make_node(op, *names, **attributes))
        return values

    def node(self, op, operands, compute, dtype=None, **attributes):
        dtype = operands[0].dtype if dtype is None else dtype
        return self.multi_node(op, operands, [(dtype, compute)], **attributes)[0]

    def cast(self, value, dtype):
        if value.dtype == dtype:
            return value
        return self.node("Cast", [value], converted(value.dtype, dtype), dtype, to=onnx_type(dtype))

    def known_sizes(self):
        """Each size that some value has, with one such value and its axis."""
        return {size: (value, k) for value in self.pool for k, size in enumerate(value.shape)}

    def size_tensor(self, size):
        """A tensor of one element that holds `size`, spelled as exporters do."""
        if is_fixed(size):
            return self.constant(size[:1])
        need(size in self.known_sizes())
        value, axis = self.known_sizes()[size]
        if self.chance(0.5):
            part = shape_part(slice(axis, axis + 1))
            return self.node("Shape", [value], part, INT64, start=axis, end=axis + 1)
        shape = self.node("Shape", [value], shape_part(slice(None)), INT64)
        return self.node("Gather", [shape, self.constant([axis])], discrete(np.take))

    def shape_tensor(self, shape):
        if all(map(is_fixed, shape)):
            return self.constant([size[0] for size in shape])
        join = discrete(lambda *parts: np.concatenate(parts))
        return self.node("Concat", [self.size_tensor(size) for size in shape], join, axis=0)

    def choose_outputs(self):
        used = {name for node in self.needed_nodes(self.pool) for name in node.input}
        results = dict.fromkeys(self.pool[1:] or self.pool)
        return [value for value in results if value.name not in used or self.chance(0.1)]

    def needed_nodes(self, outputs):
        names = {value.name for value in outputs}
        needed = []
        for node in reversed(self.nodes):
            if names.intersection(node.output):
                names.update(node.input)
                needed.append(node)
        return needed[::-1]

    def model(self, outputs):
        nodes = self.needed_nodes(outputs)
        used = {name for node in nodes for name in node.input} | {value.name for value in outputs}
        graph = helper.make_graph(
            nodes,
            "random",
            [port for port in self.inputs if port.name in used],
            [
                helper.make_tensor_value_info(
                    value.name, onnx_type(value.dtype), [None] * value.rank
                )
                for value in outputs
            ],
            [tensor for tensor in self.constants if tensor.name in used],
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10
        )

    def feeds(self, model, run):
        names = {port.name for port in model.graph.input}
        return {
            value.name: value.runs[run].value.astype(value.dtype)
            for value in self.values
            if value.name in names
        }
