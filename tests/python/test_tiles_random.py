"""Reductions and products in random tile shapes, at ragged sizes, against NumPy.

The elements are small integers, so that a sum is exact in any order and an element that is missed
or taken twice shows. TILEFOLD_SEEDS=1000:3000 runs those seeds in place of the usual ones.
"""

import math
import os
import warnings

import numpy as np
import pytest

import tilefold
from placements import BFLOAT16, FLOATS, assert_close, assert_same

SEEDS = os.environ.get("TILEFOLD_SEEDS")
TYPES = [np.dtype("float32"), np.dtype("float16"), BFLOAT16, np.dtype("int16"), np.dtype("int32")]
SIZES = [1, 1, 1, 2, 3, 4, 4, 5, 8, 8, 16, 17, 24, 32, 48, 64, 100, 128, 512]


def logsumexp(x, axis):
    top = np.max(x, axis, keepdims=True)
    sums = np.log(np.sum(np.exp(x - top), axis, keepdims=True)) + top
    return np.where(np.isinf(top), top, sums).squeeze(axis)


def softmax(x, axis):
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def arg_ignoring_nan(find_value):
    """NumPy's own lets NaN tie with an infinity, and refuses a row of nothing else."""
    return lambda x, axis: np.argmax(x == find_value(x, axis, keepdims=True), axis)


EXACT = {
    f.__name__: f for f in (np.sum, np.prod, np.min, np.max, np.all, np.any, np.argmin, np.argmax)
}
ROUNDED = {"mean": np.mean, "var": np.var}
OF_FLOATS = {name: getattr(np, name) for name in ["nansum", "nanprod", "nanmin", "nanmax"]}
OF_FLOATS |= {"nanargmin": arg_ignoring_nan(np.nanmin), "nanargmax": arg_ignoring_nan(np.nanmax)}
ROUNDED_OF_FLOATS = {"nanmean": np.nanmean, "nanvar": np.nanvar}
ROUNDED_OF_FLOATS |= {"softmax": softmax, "logsumexp": logsumexp}
REFERENCES = EXACT | ROUNDED | OF_FLOATS | ROUNDED_OF_FLOATS
CASES = [(name, dtype) for name in EXACT | ROUNDED for dtype in TYPES]
CASES += [(name, dtype) for name in OF_FLOATS | ROUNDED_OF_FLOATS for dtype in TYPES[:3]]


def seeds(usual):
    return range(*map(int, SEEDS.split(":"))) if SEEDS else range(usual)


def options(rng):
    return {"isa": [None, "avx2"][rng.integers(2)], "threads": int(rng.integers(1, 4))}


def ragged(rng, size):
    """A length that is short of a tile, or near to a few whole ones."""
    near = size * int(rng.integers(1, 4)) + int(rng.choice([-1, 0, 1, 7, 21]))
    return max(1, near if rng.random() < 0.75 else int(rng.integers(size + 1)))


def shrunk(shape, most, spared=None):
    shape = list(shape)
    while math.prod(shape) > most:
        axis = max((k for k in range(len(shape)) if k != spared), key=shape.__getitem__)
        shape[axis] = shape[axis] * 2 // 3
    return shape


def elements(rng, name, dtype, shape, axis):
    """A background with many ties, and about two marks in each row."""
    length = math.prod(shape) if axis is None else math.prod(np.take(shape, axis).flat)
    background, marks = [-1, 0, 1, 2], [-9, 9]
    if name.endswith("prod"):
        background, marks = [-1, 1], [2]
    elif name in ("all", "any"):
        background, marks = ([1, -2], [0]) if name == "all" else ([0], [3])
    x = rng.choice(background, shape).astype(np.float64)

    def scatter(values, per_row):
        np.copyto(x, rng.choice(values, shape), where=rng.random(shape) < per_row / length)

    scatter(marks, 0.7 if name in ("all", "any") else 2)
    if dtype in FLOATS:
        scatter([np.nan], 3 if name.startswith("nan") else 0.3)
        if not name.endswith("prod"):
            scatter([np.inf, -np.inf], 0.2)
    elif name.endswith(("min", "max")):
        scatter([np.iinfo(dtype).min, np.iinfo(dtype).max], 0.5)
    return x.astype(dtype)


@pytest.mark.parametrize("seed", seeds(len(CASES)))
def test_a_reduction_is_right_in_any_tiles(seed):
    rng = np.random.default_rng(seed)
    name, dtype = CASES[seed % len(CASES)]
    rank = int(rng.choice([1, 2, 2, 2, 3]))
    tile = shrunk(map(int, rng.choice(SIZES, rank)), 2**14)
    axes = sorted(map(int, rng.choice(rank, rng.integers(1, rank + 1), replace=False)))
    axis = tuple(axes)
    if "arg" in name or name == "softmax":
        axis = None if len(axes) == rank and name != "softmax" else axes[0]
    how = options(rng)

    @tilefold.jit(**how)
    def reduce(x):
        with tilefold.tiles(*tile):
            return getattr(tilefold, name)(x, axis=axis)

    shapes = [shrunk([ragged(rng, size) for size in tile], 10**5) for _ in range(4)]
    # Long enough to be split or streamed.
    shapes[0][axes[0]] = int(rng.choice([1100, 20_000, 140_000])) + ragged(rng, tile[axes[0]])
    shapes[0] = shrunk(shapes[0], 3 * 10**5, spared=axes[0])
    for shape in shapes:
        x = elements(rng, name, dtype, shape, axis)
        note = f"{name} over {axis} of {dtype}{shape} in tiles of {tile} with {how}"
        actual = reduce(x)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            # Down a column NumPy keeps a running total, too coarse for a result in float64.
            wide = x.astype(np.float64 if dtype in FLOATS else np.longdouble)
            expected = np.asarray(REFERENCES[name](wide, axis))
            rounded = expected.astype(actual.dtype)
        if name in EXACT | OF_FLOATS:
            assert_same(actual, rounded, note)
        else:
            ulps = 1 if actual.itemsize == 2 else 200
            floor = 1e-4 if name == "softmax" else 0.01  # float16 is coarse below it
            assert_close(actual, rounded.astype(np.float64), ulps, floor, note)
    assert f"tiles of {' x '.join(map(str, tile))} in " in str(reduce.explain(x))


# Each is a function of an array namespace and two operands, and the axes of those.
PRODUCTS = [
    (lambda xp, a, b: a @ b, "mk", "kn"),
    (lambda xp, a, b: a @ b.T, "mk", "nk"),
    (lambda xp, a, b: a.T @ b, "km", "kn"),
    (lambda xp, a, b: a @ b, "bmk", "bkn"),
    (lambda xp, a, b: a @ b, "bmk", "kn"),
    (lambda xp, a, b: a @ b, "mk", "k"),
    (lambda xp, a, b: a @ b, "k", "kn"),
    (lambda xp, a, b: xp.einsum("mbk,nkb->nm", a, b), "mbk", "nkb"),
    (lambda xp, a, b: xp.argmax(a @ b, axis=1), "mk", "kn"),
]


@pytest.mark.parametrize("seed", seeds(2 * len(PRODUCTS)))
def test_a_product_is_right_in_any_tiles(seed):
    rng = np.random.default_rng(seed)
    product, left, right = PRODUCTS[seed % len(PRODUCTS)]
    dtype = TYPES[seed % len(TYPES)]
    tile = dict(zip("mnk", map(int, rng.choice(SIZES, 3)), strict=True))
    how = options(rng)

    @tilefold.jit(**how)
    def multiply(a, b):
        with tilefold.product_tiles(*tile.values()):
            return product(tilefold, a, b)

    for is_long in (False, False, True):
        sizes = {label: min(ragged(rng, size), 150) for label, size in tile.items()}
        sizes["b"] = int(rng.integers(1, 4))
        if is_long:
            sizes |= {"k": 4200 + sizes["k"], "m": min(sizes["m"], 20)}
        a, b = (rng.integers(-1, 2, [sizes[label] for label in own]) for own in (left, right))
        actual = multiply(a.astype(dtype), b.astype(dtype))
        expected = product(np, a.astype(np.float64), b.astype(np.float64)).astype(actual.dtype)
        assert_same(actual, expected, f"{left} by {right} in {dtype}, {sizes}, {tile}, {how}")
    assert "product tiles of" in str(multiply.explain(a.astype(dtype), b.astype(dtype)))


@pytest.mark.parametrize("seed", seeds(5))
def test_a_product_that_is_spelled_out_is_right_in_any_tiles(seed):
    rng = np.random.default_rng(seed)
    dtype = TYPES[seed % len(TYPES)]
    tile = shrunk(map(int, rng.choice(SIZES, 3)), 2**16)
    name = ["min", "sum", "argmax"][seed % 3]

    @tilefold.jit(**options(rng))
    def reduce(a, b):
        with tilefold.tiles(*tile):
            return getattr(tilefold, name)(a[:, None] + b[None], axis=2)

    for depth in (ragged(rng, tile[2]), 4200):
        m, n = shrunk([ragged(rng, size) for size in tile[:2]], 10**6 // depth)
        a, b = rng.integers(-20, 20, (m, depth)), rng.integers(-20, 20, (n, depth))
        actual = reduce(a.astype(dtype), b.astype(dtype))
        expected = getattr(np, name)(a[:, None] + b[None], axis=2).astype(actual.dtype)
        assert_same(actual, expected, f"{name} of {dtype}{[m, n, depth]} in tiles of {tile}")
