"""Random TOSA programs of nested branches and loops, each with its meaning in NumPy.

Every value is an int32 matrix of the input's shape, a column of it, or 1x1, so results are exact.
"""

import itertools
import random
from typing import NamedTuple

import numpy as np

TYPES = {
    "matrix": "tensor<?x?xi32>",
    "column": "tensor<?x1xi32>",
    "one": "tensor<1x1xi32>",
    "flag": "tensor<1x1xi1>",
}
KINDS = ["matrix", "column", "one"]
BINARY = {"add": np.add, "sub": np.subtract, "maximum": np.maximum, "bitwise_xor": np.bitwise_xor}


class Value(NamedTuple):
    name: str
    kind: str


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(TYPES[value.kind] for value in values)


class Block:
    """Lines of text, and the steps that do the same to a dict of arrays."""

    def __init__(self, rng, counter, visible, depth):
        self.rng, self.counter, self.visible, self.depth = rng, counter, list(visible), depth
        self.lines, self.steps, self.arguments, self.results = [], [], [], []

    def fresh(self, kinds):
        return [Value(f"%v{next(self.counter)}", kind) for kind in kinds]

    def inner(self, kinds):
        block = Block(self.rng, self.counter, self.visible, self.depth + 1)
        block.arguments = self.fresh(kinds)
        block.visible += block.arguments
        return block

    def pick(self, kind):
        candidates = [value for value in self.visible if value.kind == kind]
        return self.rng.choice(candidates[-3:] if self.rng.random() < 0.7 else candidates)

    def add(self, op, operands, kinds, meaning, extra=""):
        """`meaning` takes the dict and the operands' arrays, and gives a list."""
        results = self.fresh(kinds)
        signature = f"({types(operands)}) -> ({types(results)})"
        self.lines.append(f'{names(results)} = "tosa.{op}"({names(operands)}) {extra}: {signature}')
        self.steps.append((results, operands, meaning))
        self.visible += results
        return results

    def apply(self, op, function, operands, kind, extra=""):
        return self.add(op, operands, [kind], lambda _, *arrays: [function(*arrays)], extra)[0]

    def constant(self, number):
        values = f"{{values = dense<{number}> : {TYPES['one']}}}"
        return self.apply("const", lambda: np.int32([[number]]), [], "one", values)

    def sum(self, value, axis):
        def total(array):
            return array.sum(axis, np.int32, keepdims=True)

        kind = "column" if axis == 1 else "one"
        return self.apply("reduce_sum", total, [value], kind, f"{{axis = {axis} : i32}}")

    def greater(self, a, b):
        return self.apply("greater", np.greater, [a, b], "flag")

    def low_bits(self, mask):
        operands = [self.pick("one"), self.constant(mask)]
        return self.apply("bitwise_and", np.bitwise_and, operands, "one")

    def add_arithmetic(self):
        op, kind = self.rng.choice(list(BINARY)), self.rng.choice(KINDS)
        other = self.pick(self.rng.choice(KINDS[KINDS.index(kind) :]))
        self.apply(op, BINARY[op], [self.pick(kind), other], kind)

    def add_sum(self):
        column = self.sum(self.pick("matrix"), 1)
        if self.rng.random() < 0.5:
            self.sum(column, 0)

    def add_reverse(self):
        kind = self.rng.choice(KINDS)
        self.apply("reverse", np.flipud, [self.pick(kind)], kind, "{axis = 0 : i32}")

    def add_risk(self):
        """Calls may give %z a shape that does not fit."""
        self.apply("add", np.add, [self.pick("matrix"), Value("%z", "matrix")], "matrix")

    def add_branch(self):
        condition = self.greater(self.low_bits(1), self.constant(0))
        operands = [self.pick(self.rng.choice(KINDS)) for _ in range(self.rng.randrange(3))]
        kinds = self.rng.choices(KINDS, k=self.rng.randint(1, 3))
        then, otherwise = (self.inner(value.kind for value in operands) for _ in range(2))
        then.fill(kinds)
        otherwise.fill(kinds)

        def meaning(env, flag, *arrays):
            return (then if flag.item() else otherwise).run(env, arrays)

        self.add("cond_if", [condition, *operands], kinds, meaning, f"({then}, {otherwise})")

    def add_loop(self):
        kinds = ["one", *self.rng.choices(KINDS, k=self.rng.randint(1, 4))]
        initial = [self.low_bits(3), *map(self.pick, kinds[1:])]
        test, body = self.inner(kinds), self.inner(kinds)
        test.results = [test.greater(test.arguments[0], test.constant(0))]
        body.fill(kinds[1:])
        for k, argument in enumerate(body.arguments[1:]):
            if self.rng.random() < 0.2:
                body.results[k] = argument
        left = body.apply("sub", np.subtract, [body.arguments[0], body.constant(1)], "one")
        body.results.insert(0, left)

        def meaning(env, *arrays):
            while test.run(env, arrays)[0].item():
                arrays = body.run(env, arrays)
            return arrays

        self.add("while_loop", initial, kinds, meaning, f"({test}, {body})")

    def fill(self, kinds):
        choices = [self.add_arithmetic] * 3 + [self.add_sum, self.add_reverse]
        if self.depth < 3:
            choices += [self.add_branch, self.add_loop] * (3 if self.depth == 0 else 1)
        if self.depth > 0:
            choices.append(self.add_risk)
        for _ in range(4 if self.depth == 0 else self.rng.randrange(5)):
            self.rng.choice(choices)()
        self.results = [self.pick(kind) for kind in kinds]

    def run(self, env, arrays):
        env = env | dict(zip(self.arguments, arrays, strict=True))
        for results, operands, meaning in self.steps:
            env.update(zip(results, meaning(env, *map(env.get, operands)), strict=True))
        return [env[result] for result in self.results]

    def parameters(self):
        return ", ".join(f"{value.name}: {TYPES[value.kind]}" for value in self.arguments)

    def text(self, terminator):
        return "\n".join(
            [*self.lines, f"{terminator} {names(self.results)} : {types(self.results)}"]
        )

    def __str__(self):
        return f"{{\n^bb0({self.parameters()}):\n{self.text('tosa.yield')}\n}}"


def generate(seed):
    """The text of a function of (x, y, column, one, z), and the same function in Python."""
    inputs = [Value("%x", "matrix"), Value("%y", "matrix")]
    inputs += [Value("%column", "column"), Value("%one", "one")]
    main = Block(random.Random(seed), itertools.count(), inputs, 0)
    main.arguments = [*inputs, Value("%z", "matrix")]
    main.fill(KINDS)
    main.results += main.visible[-2:]
    head = f"func.func @main({main.parameters()}) -> ({types(main.results)})"
    return f"{head} {{\n{main.text('return')}\n}}", lambda *arrays: main.run({}, arrays)
