"""What a process uses over a long life: memory, threads and processor time."""

import json

import onnx
import pytest

from models import parse
from programs import python

ATTEND = """g (float[m, 8] q, float[n, 8] k) => (float[m, 8] y, int64[2, ?] at) {
  t = Transpose(k)
  scores = MatMul(q, t)
  weights = Softmax(scores)
  y = MatMul(weights, k)
  at = NonZero(q)
}"""

PRELUDE = """
import os, resource, time, numpy as np, tilefold
x, rng = np.ones((2000, 8), np.float32), np.random.default_rng(0)
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
def growth(work, count):
    "Of memory and of mappings, after the first fifth has warmed things up."
    marks = []
    for done in range(count):
        work(done)
        if done in (count // 5, count - 1):
            marks.append([resident(), len(open("/proc/self/maps").readlines())])
    print(np.subtract(*marks[::-1]).tolist())
"""


@pytest.fixture
def in_new_process(tmp_path):
    onnx.save(parse(ATTEND), tmp_path / "m.onnx")
    return lambda script: json.loads(python("-c", PRELUDE + script, cwd=tmp_path).stdout)


def test_memory_is_flat_over_calls_at_random_sizes(in_new_process):
    grown, mappings = in_new_process("""
model = tilefold.compile("m.onnx", precompile=True)
growth(lambda _: model(x[: rng.integers(200)], x[: rng.integers(1, 200)]), 100_000)
""")
    assert grown < 1e6
    assert mappings < 5


@pytest.mark.parametrize("count", [50, pytest.param(1000, marks=pytest.mark.exhaustive)])
def test_memory_is_flat_over_models_that_are_compiled_and_dropped(count, in_new_process):
    grown, mappings = in_new_process(f"""
os.environ["TILEFOLD_CACHE_MB"] = "0"
def work(k):
    assert tilefold.jit(lambda a: (a * k).sum(axis=1))(x)[0] == 8 * k
    if k % 10 == 0:
        tilefold.compile("m.onnx")(x[:9], x[:9])
growth(work, {count})
""")
    assert grown < 2e6
    assert mappings < 5


def test_memory_is_flat_over_libraries_that_are_loaded_and_dropped(in_new_process):
    grown, mappings = in_new_process("""
tilefold.compile("m.onnx").save("m.so")
growth(lambda _: tilefold.load("m.so")(x[:9], x[:9]), 500)
""")
    assert grown < 1e6
    assert mappings < 5


def test_idle_threads_sleep(in_new_process):
    before, after = in_new_process("""
os.environ["TILEFOLD_NUM_THREADS"] = "4"
others = set(os.listdir("/proc/self/task"))
model = tilefold.compile("m.onnx")
model(x, x)
def states():
    "Of each worker: whether it sleeps, and how often it has been switched out."
    fields = ("State", "voluntary_ctxt", "nonvoluntary_ctxt")
    workers = sorted(set(os.listdir("/proc/self/task")) - others)
    files = [open(f"/proc/self/task/{id}/status") for id in workers]
    return [[line.split()[1] for line in file if line.startswith(fields)] for file in files]
for _ in range(200):
    time.sleep(0.05)
    if all(state[0] == "S" for state in states()):
        break
time.sleep(0.05)
before = states()
time.sleep(0.5)
print(str([before, states()]).replace("'", '"'))
""")
    assert [state for state, *_ in after] == ["S"] * 3
    assert after == before


def test_one_processor_gets_no_threads(in_new_process):
    started = in_new_process("""
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
before = len(os.listdir("/proc/self/task"))
tilefold.compile("m.onnx", threads=8)(x, x)
print(len(os.listdir("/proc/self/task")) - before)
""")
    assert started == 0
