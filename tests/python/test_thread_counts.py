"""Whole workloads have the same bits on 1, 2, 3 and 8 threads, however few cores there are."""

import dataclasses
import math
import os
import warnings

import numpy as np
import pytest

import minilm
import tilefold
from models import build, parse
from programs import ROOT
from workload import Workload, element_type

THREADS = [1, 2, 3, 8]
RACE = sorted((ROOT / "bench" / "workloads").glob("*.onnxtxt"))


@pytest.fixture(autouse=True)
def pool_of_eight(monkeypatch):
    monkeypatch.setenv("TILEFOLD_NUM_THREADS", "8")


def threads_used(model, feeds):
    """A forked child starts with one thread, and gains those that a call hands work to."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        count = 0
        try:
            model.run(feeds)
            count = len(os.listdir("/proc/self/task"))
        finally:
            os._exit(count)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def assert_same_bits(actual, expected, note):
    for name, array in expected.items():
        assert actual[name].shape == array.shape, (name, note)
        assert actual[name].tobytes() == array.tobytes(), (name, note)


def assert_reproducible(source, calls, batched):
    """`batched` names the inputs whose first axis is the batch, which all outputs then have."""
    models = {threads: tilefold.compile(source, threads=threads) for threads in THREADS}
    for feeds in calls:
        shapes = [array.shape for array in feeds.values()]
        expected = models[1].run(feeds)
        for threads in THREADS[1:]:
            assert_same_bits(models[threads].run(feeds), expected, (shapes, threads))
        if not batched:
            continue
        count = len(feeds[batched[0]])
        for threads, row in [(1, 0), (8, count - 1)]:
            alone = feeds | {name: feeds[name][row : row + 1] for name in batched}
            part = {name: array[row : row + 1] for name, array in expected.items()}
            assert_same_bits(models[threads].run(alone), part, (shapes, "row", row))
    for threads in THREADS[1:]:
        assert any(threads_used(models[threads], feeds) == threads for feeds in calls), threads


def test_the_environment_sets_the_default_and_the_cap(monkeypatch):
    text, feeds = "g (float[n] x) => (float[n] y) { y = Exp(x) }", {"x": np.ones(2**20, np.float32)}
    monkeypatch.setenv("TILEFOLD_NUM_THREADS", "5")
    for threads, expected in [(None, 5), (9, 5), (3, 3), (1, 1)]:
        (model := build(text, threads=threads)).run(feeds)
        assert threads_used(model, feeds) == expected


@pytest.mark.parametrize("value", ["0", "-1", "two", "2.5", "1025", "99999999999999999999"])
def test_a_bad_thread_count_in_the_environment_is_an_error(monkeypatch, value):
    monkeypatch.setenv("TILEFOLD_NUM_THREADS", value)
    with pytest.raises(tilefold.Error, match=f'TILEFOLD_NUM_THREADS must be .* but is "{value}"'):
        build("g (float x) => (float y) { y = Neg(x) }")


def first_axis(value):
    dims = value.type.tensor_type.shape.dim
    return dims[0].dim_param if dims else ""


def reduced(work, batch):
    """The workload with several rows, work for 8 threads, and 4 MB of input at most."""
    sizes = work.sizes | {batch: max(work.sizes[batch], 3)}

    def input_bytes():
        shape = work.at(**sizes).shape
        return sum(math.prod(shape(x)) * element_type(x).itemsize for x in work.model.graph.input)

    while input_bytes() < 4000:
        sizes[batch] *= 10_001
    while input_bytes() > 4_000_000:
        longest = max(sizes, key=sizes.get)
        sizes[longest] = sizes[longest] // 2 | 1
    return dataclasses.replace(work, sizes=sizes)


@pytest.mark.parametrize("path", RACE, ids=lambda path: path.stem)
def test_a_workload_of_the_race(path):
    work = Workload.read(path)
    graph = work.model.graph
    batch = first_axis(graph.input[0])
    feeds = reduced(work, batch).inputs(0)
    batched = [value.name for value in graph.input if first_axis(value) == batch]
    keeps_batch = all(first_axis(value) == batch for value in graph.output)
    assert_reproducible(work.model, [feeds], batched if keeps_batch else [])


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def model_of(inputs, outputs, body):
    constants = (
        "<int64[1] first = {0}, int64[1] last = {-1}, int64[1] ten = {10}, float[1] one = {1}>"
    )
    return parse(f"g ({inputs}) => ({outputs}) {constants} {{ {body} }}")


LONG_ROWS = {
    "softmax": "y = Softmax(x)",
    "log-sum-exp": "y = ReduceLogSumExp(x, last)",
    "layer norm": "y = LayerNormalization(x, one)",
}


@pytest.mark.parametrize("name", LONG_ROWS)
def test_long_rows(name):
    calls = [{"x": noise(*shape)} for shape in [(17, 70_000), (1, 300_000), (3, 300_000)]]
    assert_reproducible(model_of("float[m, n] x", "y", LONG_ROWS[name]), calls, ["x"])


def test_the_variance_of_long_columns():
    body = "m = ReduceMean(x, first) d = Sub(x, m) q = Mul(d, d) y = ReduceMean(q, first)"
    source = model_of("float[m, n] x", "y", body)
    calls = [{"x": noise(*shape) + 10} for shape in [(70_000, 19), (300_000, 3)]]
    assert_reproducible(source, calls, [])
    model = tilefold.compile(source)
    for feeds in calls:
        assert model(feeds["x"][:, 2:3]).tobytes() == model(feeds["x"])[:, 2:3].tobytes()


def test_attention_over_many_keys():
    body = "s = Gemm<transB=1>(q, k) p = Softmax(s) y = MatMul(p, v)"
    source = model_of("float[m, 64] q, float[n, 64] k, float[n, 64] v", "y", body)
    k, v = noise(2, 3000, 64)
    assert_reproducible(source, [{"q": noise(m, 64) / 8, "k": k, "v": v} for m in (3, 203)], ["q"])


@pytest.mark.parametrize(
    "body",
    ["i = ArgMin<axis=1>(s) y = ReduceMin(s, last)", "y, i = TopK(s, ten)"],
    ids=["one", "ten"],
)
def test_a_product_and_its_best(body):
    source = model_of("float[m, d] x, float[n, d] c", "y, i", "s = Gemm<transB=1>(x, c) " + body)
    sizes = [(1, 300_000), (3, 70_000), (5001, 300)]
    assert_reproducible(source, [{"x": noise(m, 9), "c": noise(n, 9)} for m, n in sizes], ["x"])


@pytest.mark.slow
def test_minilm():
    calls = [minilm.make_feeds(*size) for size in [(1, 8), (5, 23), (3, 300)]]
    assert_reproducible(minilm.download(), calls, list(calls[0]))
