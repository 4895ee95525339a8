"""Tile shapes: which ops take one, what it does to their code, and what it may not change."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from tilefold import product_tiles, tiles

MATRIX = np.arange(35 * 70, dtype=np.float32).reshape(35, 70) % 11


def in_tiles(function, *sizes, scope=tiles, isa="avx2", threads=None):
    @tilefold.jit(isa=isa, threads=threads)
    def tiled(*arrays):
        with scope(*sizes):
            return function(*arrays)

    return tiled


def stages(function, *arrays):
    return [stage for kernel in function.explain(*arrays).kernels for stage in kernel.stages]


def row_sums(x):
    return tilefold.sum(x, axis=1)


def matmul(a, b):
    return a @ b


@pytest.mark.parametrize(
    ("sizes", "words", "code"),
    [
        ((1, 64), "tiles of 1 x 64 in registers, along i1, 8 x 8 lanes", "float32[1x64]"),
        ((4, 24), "tiles of 4 x 24 in registers, along i1, 4 rows of 24 lanes", "float32[4x24]"),
        ((8, 512), "tiles of 8 x 512 in pieces, along i1", "loop by 512"),
    ],
)
def test_the_shape_is_in_the_code_and_in_explain(sizes, words, code):
    function = in_tiles(row_sums, *sizes)
    [stage] = stages(function, MATRIX)
    assert words in stage
    assert "badly" not in stage
    assert code in function.model(MATRIX)._lower("tile")
    assert_array_equal(function(MATRIX), MATRIX.sum(1))


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ((4, 24, 512), "product tiles of 4 x 24 x 512 in registers, outer, tiles of 4 x 24"),
        ((64, 64, 32), "product tiles of 64 x 64 x 32 in pieces, outer, tiles of 6 x 16"),
    ],
)
def test_a_products_shape_is_its_tile_of_registers_or_is_made_of_those(sizes, words):
    function = in_tiles(matmul, *sizes, scope=product_tiles)
    [stage] = stages(function, MATRIX, MATRIX.T)
    assert words in stage
    assert_array_equal(function(MATRIX, MATRIX.T), MATRIX @ MATRIX.T)


@pytest.mark.parametrize("shape", [(2, 64), (4, 16), (8, 512)])
def test_tiles_are_combined_first_and_folded_once(shape):
    """A huge element and its negative have one place in their tiles, and so one state."""
    rows, columns = shape
    x = np.ones((3 * rows, 3 * columns), np.float32)
    x[0, 0], x[2 * rows, 0] = 2.0**40, -(2.0**40)
    # Only the five ones that come to that state between them are lost.
    assert in_tiles(tilefold.sum, *shape)(x) == x.size - 2 - 5


def test_a_products_depth_is_summed_by_itself():
    a = np.float32([[2.0**40] + [0] * 15 + [2.0**16] * 16] * 2)
    b = np.ones((32, 8), np.float32)
    assert_array_equal(in_tiles(matmul, 2, 8, 16, scope=product_tiles)(a, b), 2.0**40 + 2.0**20)
    assert_array_equal(in_tiles(matmul, 2, 8, 32, scope=product_tiles)(a, b), 2.0**40)


@pytest.mark.parametrize("sizes", [(4, 24, 16), (7, 100, 300), (40, 3, 8)])
def test_fixed_weights_are_packed_for_the_shape(sizes):
    weights = np.tile(MATRIX.T, (9, 7))
    function = in_tiles(lambda x: x @ weights, *sizes, scope=product_tiles, threads=3)
    x = np.tile(MATRIX, (3, 9))
    assert_array_equal(function(x), x @ weights)


@pytest.mark.parametrize("sizes", [(1, 24), (3, 20), (8, 100)])
def test_a_fixed_length_of_whole_vectors_may_still_end_in_a_short_tile(sizes):
    def work(x):
        assert x.shape[1] == 208
        return x.sum(axis=0), x.argmax(axis=1), x + 1

    x = np.random.default_rng(0).integers(0, 99, (35, 208)).astype(np.float32)
    for actual, expected in zip(in_tiles(work, *sizes)(x), work(x), strict=True):
        assert_array_equal(actual, expected)


def test_the_code_does_not_grow_with_the_tile():
    def lines(*sizes):
        function = in_tiles(lambda x: tilefold.argmax(tilefold.exp(x), axis=1), *sizes)
        return function.model(MATRIX)._lower("llvm").count("\n")

    assert lines(1024, 1024) < 1.5 * lines(8, 512)


@pytest.mark.parametrize("width", [1, 3, 100])
def test_a_width_that_fits_vectors_badly_works_and_explain_says_so(width):
    remark = f"fit the vector width badly, as {width} is no multiple of 8 lanes"
    sums = in_tiles(row_sums, 8, width)
    assert remark in stages(sums, MATRIX)[0]
    assert_array_equal(sums(MATRIX), MATRIX.sum(1))
    product = in_tiles(matmul, 3, width, 7, scope=product_tiles)
    assert "fit the vector width badly" in stages(product, MATRIX.T, MATRIX)[0]
    assert_array_equal(product(MATRIX.T, MATRIX), MATRIX.T @ MATRIX)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 32), (3, 5), (32, 32), (8, 512)])
def test_elementwise_work_and_views_go_tile_by_tile(sizes):
    def work(xp, x):
        return x.T * 2, xp.concat([x, x[::-2] + 1]), x[1:, ::3] - x[0, ::3]

    function = in_tiles(lambda x: work(tilefold, x), *sizes)
    assert all("tiles of" in stage for stage in stages(function, MATRIX)[:1])
    for x in (MATRIX, MATRIX[:1, :1], MATRIX[:, :0], np.tile(MATRIX, (2, 9))):
        for actual, expected in zip(function(x), work(np, x), strict=True):
            assert_array_equal(actual, expected)


@pytest.mark.parametrize("sizes", [(2, 16), (8, 512)])
@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 0)])
def test_an_empty_axis_gives_the_identity(sizes, shape):
    function = in_tiles(lambda x: (x.sum(axis=0), x.sum(axis=1), x.prod()), *sizes)
    x = np.zeros(shape, np.float32)
    for actual, expected in zip(function(x), (x.sum(0), x.sum(1), 1), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 16), (64, 1), (3, 3), (8, 512), (1024, 1024)])
def test_a_long_sum_stays_accurate(sizes):
    def statistics(x):
        return x.mean(), tilefold.var(x, axis=1)

    function = in_tiles(statistics, *sizes)
    x = np.tile(np.float32([0.1, 0.3]), 2**19)
    for shape in [(1, -1), (-1, 2), (1024, -1)]:
        for result, expected in zip(function(x.reshape(shape)), (0.2, 0.01), strict=True):
            assert_allclose(result, expected, rtol=1e-5)


@pytest.mark.parametrize("sizes", [(4, 16), (5, 100)])
def test_neither_the_thread_count_nor_the_batch_changes_a_bit(sizes):
    def work(x):
        return x.sum(axis=1), tilefold.softmax(x, axis=1), x.sum(axis=0), x.sum()

    one, three = (in_tiles(work, *sizes, isa=None, threads=threads) for threads in (1, 3))
    for shape in [(301, 1003), (7, 70_001)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        results = one(x)
        for alone, shared in zip(results, three(x), strict=True):
            assert_array_equal(alone, shared)
        for of_all, of_some in zip(results[:2], three(x[3:6])[:2], strict=True):
            assert_array_equal(of_all[3:6], of_some)


def test_attention_is_right_with_both_kinds_of_shape():
    @tilefold.jit
    def attention(q, k, v):
        with product_tiles(5, 32, 24), tiles(4, 100):
            return tilefold.softmax(q @ k.T, axis=1) @ v

    rng = np.random.default_rng(0)
    for keys in (77, 1500):
        q, k, v = (rng.standard_normal((n, 40), np.float32) / 2 for n in (19, keys, keys))
        weights = np.exp(q.astype(np.float64) @ k.T)
        assert_allclose(attention(q, k, v), weights / weights.sum(1)[:, None] @ v, atol=1e-5)


def test_a_scope_ends_and_the_innermost_shape_of_an_ops_rank_applies():
    @tilefold.jit
    def function(x):
        with tiles(2, 16), tiles(64):
            with tiles(4, 32):
                inner = x.sum(axis=1)
            outer = x.sum(axis=1)
            total = x[0].max()
        return inner, outer, total, x.min(axis=0)

    lines = stages(function, MATRIX)
    shapes = [line.partition("tiles of ")[2].partition(" in")[0] for line in lines]
    assert shapes == ["4 x 32", "2 x 16", "64", ""]


def test_a_shape_reaches_a_jitted_function_that_is_called_inside_it():
    assert "tiles of 2 x 16" in stages(in_tiles(tilefold.jit(row_sums), 2, 16), MATRIX)[0]


def test_a_loops_body_takes_shapes_from_inside_and_outside_it():
    @tilefold.jit
    def function(x):
        def absorb(offset, state):
            block = tilefold.view(x, offset, 32, axis=1)
            with tiles(3, 20):
                total = state[0] + block.sum(axis=1)
            return total, tilefold.maximum(state[1], block.max(axis=1))

        zeros = tilefold.zeros(x.shape[0], x.dtype)
        with tiles(2, 16):
            return tilefold.loop(x.shape[1], absorb, (zeros, zeros), step=32)

    report = str(function.explain(MATRIX))
    assert "tiles of 3 x 20 in" in report
    assert "tiles of 2 x 16 in" in report
    assert_array_equal(function(MATRIX), (MATRIX.sum(1), MATRIX.max(1)))


@pytest.mark.parametrize(
    ("scope", "sizes"), [(product_tiles, (3, 16, 5)), (tiles, (3, 16, 5)), (tiles, (20, 20))]
)
def test_a_defined_product_takes_either_kind_of_shape(scope, sizes):
    tropical = tilefold.define("C[m, n] = min over k of A[m, k] + B[k, n]")
    function = in_tiles(tropical, *sizes, scope=scope)
    assert f"tiles of {' x '.join(map(str, sizes))} in" in stages(function, MATRIX, MATRIX.T)[0]
    assert_array_equal(function(MATRIX, MATRIX.T), (MATRIX[:, None] + MATRIX).min(2))


@pytest.mark.parametrize("sizes", [(4, 12), (4, 12, 2)])
def test_a_defined_op_takes_sizes_for_its_result_or_for_all_its_indices(sizes):
    pool = tilefold.define("O[n, o] = max over k of I[n, 2*o + k] for k in window")
    function = in_tiles(lambda x: pool(np.pad(x, ((0, 0), (2, 2))), 5), *sizes)
    assert "in pieces" in stages(function, MATRIX)[0]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(MATRIX, ((0, 0), (2, 2))), 5, 1)
    assert_array_equal(function(MATRIX), windows[:, ::2].max(2))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_reducer_that_does_not_commute_keeps_its_order(axis):
    last_positive = tilefold.Reducer(identity=0, combine=lambda a, b: tilefold.where(b > 0, b, a))
    function = in_tiles(lambda x: last_positive(x, axis=axis), 8, 24)
    x = np.maximum(np.random.default_rng(0).integers(-500, 100, (300, 301), np.int32), 0)
    assert "the reducer takes its elements in order" in stages(function, x)[0]
    rows = x.reshape(1, -1) if axis is None else np.moveaxis(x, axis, 1)
    assert_array_equal(function(x).ravel(), [row[row > 0][-1] for row in rows])


@pytest.mark.parametrize("sizes", [(2, 8), (8, 512), (5, 3)])
def test_a_reducer_that_commutes_has_a_tile_of_states(sizes):
    best_two = tilefold.Reducer(
        state={"best": None, "second": None},
        identity=(-np.inf, -np.inf),
        lift=lambda x, index: (x, -np.inf),
        combine=lambda a, b: (
            tilefold.maximum(a.best, b.best),
            tilefold.maximum(
                tilefold.minimum(a.best, b.best), tilefold.maximum(a.second, b.second)
            ),
        ),
        finish=lambda state: state.second,
        commutative=True,
    )
    function = in_tiles(lambda x: best_two(x, axis=1), *sizes)
    x = np.random.default_rng(0).standard_normal((11, 1203), np.float32)
    assert "in order" not in stages(function, x)[0]
    assert_array_equal(function(x), np.sort(x)[:, -2])


def test_tiles_pass_from_elementwise_work_to_the_reduction_that_takes_it_in():
    @tilefold.jit(isa="avx2")
    def function(x):
        with tiles(16, 2):
            doubled = x * 2
        return doubled.T.sum(axis=1)

    assert "tile 2, reduce i1 < x.0 tile 16" in function.model(MATRIX)._lower("kernels")
    assert_array_equal(function(MATRIX), 2 * MATRIX.sum(0))


def test_a_reduction_keeps_its_own_loops_and_explain_says_what_gave_way():
    @tilefold.jit
    def function(x):
        with tiles(2, 16):
            squares = x * x
            product = (x @ x.T) + 1
        with tiles(4, 32):
            return product, squares.sum(axis=1)

    product, sums = stages(function, MATRIX)
    assert ": outer" in product
    assert ": tiles of 4 x 32" in sums
    assert all("tiles of 2 x 16 are not used" in stage for stage in (product, sums))


@pytest.mark.parametrize("sizes", [(2, 16), (3, 100)])
def test_tiles_survive_a_reshape_that_splits_their_axis(sizes):
    @tilefold.jit
    def function(x, y):
        flat = tilefold.reshape(x + y, (x.shape[0], -1))
        with tiles(*sizes):
            return tilefold.argmax(flat, axis=1)

    x, y = MATRIX.reshape(35, 10, 7), np.float32([3, 0, 9, 1, 9, 2, 4])
    assert "tiles of" in stages(function, x, y)[0]
    assert_array_equal(function(x, y), (x + y).reshape(35, -1).argmax(1))


@pytest.mark.parametrize(
    ("scope", "sizes", "message"),
    [
        (tiles, (), "has from 1 to 8 sizes, but this has 0"),
        (tiles, (2,) * 9, "has from 1 to 8 sizes, but this has 9"),
        (tiles, (8, 0), "at least 1, but one is 0"),
        (tiles, (-8, 8), "at least 1, but one is -8"),
        (tiles, (8, 2.0), "must be integers, one to an argument, but one is 2.0"),
        (tiles, (8, True), "must be integers"),
        (tiles, ((8, 8),), r"one to an argument, but one is \(8, 8\)"),
        (tiles, (8, 2**64), "must fit 64 bits"),
        (tiles, (2048, 1024), "tiles of 2048 x 1024 are too large to hold; .* 1048576 elements"),
        (tiles, (2**62, 2**62), "too large to hold"),
        (tiles, (8, 8, 8), "no reduction or elementwise op in their scope has rank 3"),
        (product_tiles, (8, 8, 0), "at least 1, but one is 0"),
        (product_tiles, (8, 512, 4096), "tiles of 4096 x 512 are too large to hold"),
        (product_tiles, (8, 8, 8), "no product is in their scope"),
    ],
)
def test_a_shape_that_cannot_work_is_an_error_at_its_line(scope, sizes, message):
    with pytest.raises(tilefold.Error, match=message) as caught:
        in_tiles(row_sums, *sizes, scope=scope)(MATRIX)
    assert str(caught.value).startswith("test_tiles.py:")
    assert str(caught.value).endswith("with scope(*sizes):")


def test_too_few_sizes_are_an_error_at_the_reduction():
    line = inspect.getsourcelines(row_sums)[1] + 1
    with pytest.raises(tilefold.Error, match=f"py:{line} .*tiles of 8 do not suit .* of rank 2"):
        in_tiles(row_sums, 8)(MATRIX)


def test_a_shape_outside_a_trace_is_an_error():
    with pytest.raises(tilefold.Error, match="only inside a function that has @tilefold.jit"):
        tiles(8, 512)
