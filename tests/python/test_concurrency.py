"""Threads, the GIL and fork."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
from models import build, parse
from programs import python

ROW_SUMS = """g (int32[m, n] x, int32[k] bias) => (int32[m] y) <int64[1] last = {1}> {
  shifted = Add(x, bias)
  y = ReduceSum<keepdims = 0>(shifted, last)
}"""


def in_threads(work, count=6):
    start = threading.Barrier(count)

    def run(seed):
        start.wait()
        work(np.random.default_rng(seed))

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(run, range(count)))


def test_threads_share_a_model_from_its_first_call():
    model = build(ROW_SUMS)

    def work(rng):
        for _ in range(20):
            x = rng.integers(-9, 9, rng.choice([1, 7, 130, 600], 2), np.int32)
            bias = rng.integers(-9, 9, rng.choice([1, x.shape[1]]), np.int32)
            assert_array_equal(model(x, bias), (x + bias).sum(1))

    in_threads(work)


def test_threads_evict_each_others_specialisations():
    model = build("g (int32[1] x, int64[1] to) => (int32[] y) { y = Expand(x, to) }")

    def work(rng):
        for size in rng.integers(0, 90, 60):
            assert model(np.int32([size]), np.int64([size])).tolist() == [size] * size

    in_threads(work)


def test_threads_compile_at_once():
    x = np.ones((3, 40), np.int32)
    in_threads(lambda rng: assert_array_equal(build(ROW_SUMS)(x, x[0]), [80] * 3))


@pytest.mark.parametrize("action", ["compile", "call", "run"])
def test_the_gil_is_released(action):
    source, x = parse(ROW_SUMS).SerializeToString(), np.ones((500, 500), np.int32)
    model, feeds = tilefold.compile(source), {"x": x, "bias": x[0]}
    act = {
        "compile": lambda: tilefold.compile(source),
        "call": lambda: model(*feeds.values()),
        "run": lambda: model.run(feeds),
    }[action]
    gate, passed = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: passed.append(gate.acquire()))

    # The interpreter now never takes the GIL away, so the other thread runs only if it is given up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(20000):
            act()
            if passed:
                break
        assert passed
    finally:
        sys.setswitchinterval(interval)
        other.join()


FORKS = """
import os, sys, numpy as np, tilefold
model, x = tilefold.compile(sys.argv[1]), np.ones((900, 900), np.int32)
assert (model(x, x[0]) == 1800).all()
for _ in range(3):
    if (child := os.fork()) == 0:
        same, new = model(x, x[0]), model(x, x[0, :1] * 2)
        fresh = tilefold.compile(sys.argv[1])(x, x[0])
        os._exit(int(not ((same == 1800) & (new == 2700) & (fresh == 1800)).all()))
    assert os.waitpid(child, 0)[1] == 0
    assert (model(x, x[0]) == 1800).all()
print("done")
"""


def test_a_forked_child_runs_and_compiles(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(parse(ROW_SUMS).SerializeToString())
    assert python("-c", FORKS, path).stdout == "done\n"
