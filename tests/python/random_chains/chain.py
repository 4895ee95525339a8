"""A chain under construction: its model, its inputs and its reference."""

import math
import random

import numpy as np
from onnx import helper, numpy_helper

from .bounded import Arithmetic, Bounded, exact

# The axes of a chain's values, and the long ones among them.
LAYOUTS = [("NL", "L")] * 3 + [("BNL", "L"), ("LN", "L"), ("BLN", "L"), ("BLN", "L")]
LAYOUTS += [("NML", "ML"), ("MNL", "ML"), ("MLN", "ML")]

# Lengths around those at which rows, columns and products are streamed, and their chunks end.
SHORT = [0, 1, 2, 33, 64, 256]
MIDDLING = [257, 320, 1024, 1025, 1536, 1537, 2111]
LONG = [65_536, 65_537, 73_727, 73_728, 73_729]


class Chain:
    """Every value has the rank of the layout, with 1 for the axes that it lacks."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.layout, self.long = self.random.choice(LAYOUTS)
        self.dtype = np.dtype(self.random.choice(["float32"] * 5 + ["float64", "float16"]))
        self.arithmetic = Arithmetic(self.dtype)
        self.runs = [self.draw_sizes(lengths) for lengths in (LONG, MIDDLING, SHORT)]
        if self.chance(0.4):
            # Another axis is long, or there are rows enough to go block by block.
            tall = {"B": 1, "N": self.random.choice([257, 1100]), "M": 2}
            self.runs.insert(1, self.runs[0] | tall | {"L": self.random.choice([40, 300])})
        self.fixed = {}
        if self.chance(0.3):
            names = "BNMLDE" if self.chance(0.5) else self.random.sample("BNMLDE", 3)
            sizes = self.random.choice(self.runs[:2])
            self.fixed = {name: sizes[name] for name in names}
            self.runs = [run | self.fixed for run in self.runs]
            self.runs = [run for run in self.runs if self.volume(run) <= self.volume(sizes)]
            self.runs = [sizes] + [run for run in self.runs if run != sizes]
        self.inputs, self.constants, self.nodes = {}, {}, []
        self.formulas = {}  # by value: its function of Bounded operands, and their names
        self.axes = {}  # of the values that later steps can use
        self.outputs = []
        self.rankings = []  # an output of indices, what it ranks, and how

    def chance(self, probability):
        return self.random.random() < probability

    def volume(self, sizes):
        return math.prod(sizes[name] for name in self.layout)

    def draw_sizes(self, lengths):
        length, choice = self.random.choice(lengths), self.random.choice
        few = [1, 2, 3] if lengths is LONG else [1, 3, 17, 40, 70] + [0] * (lengths is SHORT)
        sizes = {"B": choice([1, 2]), "N": choice(few), "M": 1, "L": length}
        if "M" in self.layout:
            sizes["M"] = choice([1, 3, 50, max(1, length // 3)])
            sizes["L"] = -(-length // sizes["M"])
        return sizes | {"D": choice([1, 5, 8]), "E": choice([1, 6, 19])}

    # Building

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def data(self, shape, sizes, salt):
        """Small integers, so that products are exact and ties are common."""
        shape = [sizes.get(name, 1) for name in shape]
        return np.random.default_rng([self.seed, salt]).integers(-2, 3, shape).astype(self.dtype)

    def operand(self, shape):
        """An input, or perhaps a constant if its sizes are fixed."""
        if set(shape) <= {"1", *self.fixed} and self.inputs and self.chance(0.6):
            return self.constant(self.data(shape, self.fixed, 99 + len(self.constants)), self.dtype)
        name = f"x{len(self.inputs)}"
        self.inputs[name] = shape
        return name

    def fresh(self, axes):
        name = self.operand([name if name in axes else "1" for name in self.layout])
        self.axes[name] = set(axes)
        return name

    def node(self, op, *operands, count=1, **attributes):
        results = [f"v{len(self.nodes)}" + "i" * k for k in range(count)]
        self.nodes.append(helper.make_node(op, operands, results, **attributes))
        return results if count > 1 else results[0]

    def define(self, name, formula, operands, axes):
        self.formulas[name] = (formula, operands)
        if axes is not None:
            self.axes[name] = axes
        return name

    def apply(self, op, *operands):
        axes = set().union(*(self.axes[operand] for operand in operands))
        return self.define(self.node(op, *operands), self.arithmetic.of(op), operands, axes)

    def reduce(self, op, x, names=None, axes=None):
        names = names or self.long
        places = tuple(self.layout.index(name) for name in names)
        return self.define(
            self.node(op, x, self.constant(places)),
            lambda x: self.arithmetic.of(op)(x, places),
            [x],
            (axes or self.axes[x]) - set(names),
        )

    def slice(self, x, axis, *bounds):
        start, end, step = (self.constant([bound]) for bound in bounds)
        return self.node("Slice", x, start, end, self.constant([axis]), step)

    def moved(self, name, x, move, axes):
        return self.define(name, lambda x: Bounded(*map(move, x)), [x], axes)

    # Using

    def model(self):
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        sizes = self.fixed | {"1": 1}
        inputs = [
            helper.make_tensor_value_info(name, element, [sizes.get(axis, axis) for axis in shape])
            for name, shape in self.inputs.items()
        ]
        names = self.outputs + [name for name, *_ in self.rankings]
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(self.nodes, "chain", inputs, outputs, constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])

    def feeds(self, sizes, spoiled):
        """If `spoiled`, the first row of the main input has something that is not finite."""
        feeds = {
            name: self.data(shape, sizes, salt)
            for salt, (name, shape) in enumerate(self.inputs.items())
        }
        rng = np.random.default_rng([self.seed, sizes["L"]])
        for name, shape in self.inputs.items():
            if "L" not in shape or "E" in shape or not feeds[name].size:
                continue
            rows = np.moveaxis(feeds[name], shape.index("L"), -1)
            # Chunks then differ in their maxima and means.
            rows[..., slice(*sorted(rng.integers(0, sizes["L"], 2)))] += 2
            if spoiled and "D" not in shape:
                row, spoiled = rows[(0,) * (rows.ndim - 1)], False
                begin, end = sorted(rng.integers(0, len(row), 2))
                row[begin : end + 1] = rng.choice([-np.inf, -np.inf, np.inf, np.nan])
        return feeds

    def reference(self, feeds):
        values = {name: exact(array) for name, array in (feeds | self.constants).items()}
        with np.errstate(all="ignore"):
            for name, (formula, operands) in self.formulas.items():
                values[name] = formula(*(values[operand] for operand in operands))
        return values

    def pick(self, *, long=True):
        """A value, most likely a recent one. If `long`, it has the long axes."""
        names = [name for name, axes in self.axes.items() if not long or set(self.long) <= axes]
        return names[-1 - min(int(self.random.expovariate(0.6)), len(names) - 1)]
