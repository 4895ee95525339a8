"""Random work on blocks, against the same code run with Python's loops and NumPy's slices.

TILEFOLD_SEEDS=1000:3000 runs those seeds in place of the usual ones.
"""

import os

import numpy as np
import pytest

import tilefold

SEEDS = range(*map(int, os.environ.get("TILEFOLD_SEEDS", "14:24").split(":")))
WEIGHTS = np.random.default_rng(0).integers(-3, 4, (70, 70)).astype(np.float32)


class Eager:
    def __getattr__(self, name):
        return getattr(np, name)

    def view(self, x, offset, size, axis=0, extent=None):
        stop = offset + (size if extent is None else min(size, max(extent, 0)))
        return x[(slice(None),) * axis + (slice(offset, stop),)]

    def loop(self, stop, body, carry, step):
        for offset in range(0, stop, step):
            carry = body(offset, carry)
        return carry

    def assemble(self, stop, body, step, axis):
        return np.concatenate([body(offset) for offset in range(0, max(stop, 1), step)], axis)


def inner_loop(xp, a, b, _):
    def add(j, total):
        return total + xp.view(b, j, 3, axis=1).sum(axis=1, keepdims=True)

    return xp.loop(a.shape[1], add, a, step=3)


def inner_assembly(xp, a, b, _):
    def one(j):
        return xp.view(a, j, 5, axis=1)[:, ::-1] + xp.view(b, j, 5, axis=1)

    return xp.assemble(a.shape[1], one, step=5, axis=1)


def window_from_data(xp, a, b, _):
    offset, extent = xp.astype(abs(a.sum()), np.int64) % 4, xp.astype(b.sum(), np.int32)
    return a + xp.view(b, offset, 6, axis=1, extent=extent).sum(axis=1, keepdims=True)


# Each takes two blocks of one shape and their offset, and gives that shape. All results are exact.
STEPS = [
    lambda xp, a, b, i: a * b,
    lambda xp, a, b, i: a[::-1] + b[:, ::-1],
    lambda xp, a, b, i: xp.reshape(a.T, a.shape),
    lambda xp, a, b, i: a - a.max(axis=0, keepdims=True, initial=-5),
    lambda xp, a, b, i: a - b.sum(axis=1, keepdims=True),
    lambda xp, a, b, i: xp.cumsum(a, axis=0) + xp.sort(b, axis=1),
    lambda xp, a, b, i: a @ b.T @ b,
    lambda xp, a, b, i: b @ (b.T @ a),
    lambda xp, a, b, i: xp.concatenate([a[1:], b[:1]], axis=0),
    lambda xp, a, b, i: np.pad(a, ((1, 0), (0, 2)))[:-1, 2:],
    lambda xp, a, b, i: xp.where((xp.arange(a.shape[0])[:, None] + i) % 3 == 0, a, b),
    lambda xp, a, b, i: xp.tril(a, i % 4),
    lambda xp, a, b, i: xp.take(a, xp.arange(a.shape[0]) // 2, axis=0),
    lambda xp, a, b, i: a + (xp.view(WEIGHTS, i % 7, 16) @ WEIGHTS).max() % 5,
    lambda xp, a, b, i: a + b[:, i % 3 : i % 3 + 4].sum(),
    inner_loop,
    inner_assembly,
    window_from_data,
]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_work_on_blocks(seed):
    random = np.random.default_rng(seed)
    steps = random.choice(STEPS, random.integers(1, 4))
    axis, size = int(random.integers(2)), int(random.choice([1, 3, 8, 32]))
    form = random.choice(["assembled", "summed", "cut short"])

    def function(xp, x, y, length):
        def block(offset):
            extent = length - offset if form == "cut short" else None
            a, b = (xp.view(whole, offset, size, axis=axis, extent=extent) for whole in (x, y))
            for step in steps:
                a = xp.clip(step(xp, a, b, offset), -50, 50)
            return a

        if form == "assembled":
            return xp.assemble(x.shape[axis], block, step=size, axis=axis)
        zeros = xp.zeros(x.shape[1 - axis], x.dtype)
        return xp.loop(x.shape[axis], lambda i, total: total + block(i).sum(axis), zeros, step=size)

    jitted = tilefold.jit(lambda *arrays: function(tilefold, *arrays))
    for shape in [(37, 45), (1, 1), (32, 16), (65, 2)]:
        x, y = random.integers(-3, 4, (2, *shape)).astype(np.float32)
        length = np.array(random.integers(50))
        np.testing.assert_array_equal(jitted(x, y, length), function(Eager(), x, y, length))
