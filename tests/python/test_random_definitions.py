"""Random definitions against NumPy's indexing, at ragged sizes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
from reducers import DIGITS, LAST_MAX, digits


def flat(values, count):
    return values.reshape(*values.shape[:-count], -1)


REDUCERS = [
    ("sum", lambda values, count: flat(values, count).sum(-1, values.dtype)),
    ("max", lambda values, count: flat(values, count).max(-1)),
    ("argmin", lambda values, count: flat(values, count).argmin(-1)),
    (DIGITS, lambda values, count: digits(values, tuple(range(-count, 0)))),
    (
        LAST_MAX,
        lambda values, count: (
            (rows := flat(values, count)).max(-1),
            rows.shape[-1] - 1 - rows[..., ::-1].argmax(-1),
        ),
    ),
]


def random_read(random, name, extents, dtype):
    """Its text, an array that is just large enough or a little larger, and what it reads."""
    grid = dict(zip(extents, np.indices(tuple(extents.values()), sparse=True)))
    subscripts, indices = [], []
    for _ in range(random.integers(1, 4)):
        loops = random.choice(list(extents), random.choice([1, 1, 1, 2]))
        strides = [(loop, random.choice([1, 1, 1, 2, 3, -1])) for loop in loops]
        index = sum(grid[loop] * stride for loop, stride in strides)
        offset = random.choice([0, 0, 2]) - index.min()
        subscripts.append(" + ".join([*(f"{s}*{loop}" for loop, s in strides), str(offset)]))
        indices.append(index + offset)
    shape = [index.max() + random.integers(1, 3) for index in indices]
    array = random.integers(0, 9, shape, np.uint8).astype(dtype)
    return f"{name}[{', '.join(subscripts)}]", array, array[tuple(indices)]


def check(seed):
    random = np.random.default_rng(seed)
    reducer, reference = REDUCERS[seed % len(REDUCERS)]
    dtype = "uint32" if reducer is DIGITS else random.choice(["float32", "int16", "float64"])
    source = random.choice([dtype, "uint8"])
    kept, reduced = "ijk"[: random.integers(4)], "pq"[: random.integers(1, 3)]
    extents = {loop: int(random.choice([1, 2, 3, 7, 19, 35])) for loop in kept + reduced}
    a_text, a, a_values = random_read(random, "A", extents, source)
    b_text, b, b_values = random_read(random, "B", extents, source)
    op = tilefold.define(f"""
        O{f"[{', '.join(kept)}]" if kept else ""} = f over {", ".join(reduced)} of
            (cast(U, {a_text}) + 1) * cast(U, {b_text}) for {", ".join(extents)} in shape
    """)
    values = (a_values.astype(dtype) + 1) * b_values.astype(dtype)
    expected = reference(np.broadcast_to(values, tuple(extents.values())), len(reduced))
    # The extents are symbolic where an array gives them.
    shape = tuple(extents.values()) if seed % 2 else np.zeros(tuple(extents.values()), bool)
    assert_array_equal(op(a, b, shape, f=reducer, U=str(dtype)), expected, repr(op))


@pytest.mark.parametrize("seed", range(30))
def test_a_random_definition(seed):
    check(seed)
