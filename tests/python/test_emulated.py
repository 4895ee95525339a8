"""Saved models on processors that QEMU emulates."""

import subprocess

import numpy as np
import pytest

import random_graphs
import saved
import tilefold
from models import build
from programs import ROOT
from race import PATHS
from test_random_graphs import difference
from test_saved import SCORES, SHIFT, X, assert_same_bits
from test_workloads import HELD_OUT, assert_agrees_with_numpy, other_sizes
from workload import Workload

pytestmark = pytest.mark.emulated


def on_arm(model, folder):
    binary, _ = model.save(folder / "model.so", target="neon")
    runtime = ROOT / "build-arm" / "libtilefold_runtime.a"
    program = saved.link(binary, runtime, "-lstdc++", "-lm", compiler="aarch64-linux-gnu-gcc")
    return saved.running(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program], model)


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=pytest.mark.unsampled) for path in PATHS] + HELD_OUT,
    ids=lambda path: path.stem,
)
def test_a_workload_is_right_on_arm(path, tmp_path):
    full = Workload.read(path)
    with on_arm(tilefold.compile(full.model), tmp_path) as program:
        assert_agrees_with_numpy(program.run, full, other_sizes(full))


@pytest.mark.parametrize("seed", range(80))
def test_a_random_graph_is_right_on_arm(seed, tmp_path):
    graph, outputs = random_graphs.generate(seed)
    with on_arm(tilefold.compile(proto := graph.model(outputs)), tmp_path) as program:
        for run in range(random_graphs.builder.RUNS):
            results = program.run(graph.feeds(proto, run))
            assert not any(difference(results[value.name], value, run) for value in outputs)


def test_stores_past_the_cache_on_arm(tmp_path):
    x = np.arange(12_000_000, dtype=np.float32)
    with on_arm(build("g (float[n] x) => (float[n] y) { y = Neg(x) }"), tmp_path) as program:
        assert np.array_equal(program.run({"x": x})["y"], -x)


@pytest.mark.unsampled
@pytest.mark.parametrize(
    ("target", "processor", "lacking"),
    [("avx2", "Nehalem", "AVX2"), ("avx512", "Haswell", "AVX-512"), ("avx2", "Haswell", None)],
)
def test_a_processor_that_lacks_features_gets_an_error(target, processor, lacking, tmp_path):
    model = build(SCORES)
    library, _ = model.save(tmp_path / "model.so", target=target)
    command = ["qemu-x86_64", "-cpu", processor, saved.link(library)]
    if lacking:
        result = subprocess.run(command, input="", capture_output=True, text=True)
        assert result.returncode == 1
        assert f"for a processor with {lacking}, which this one lacks" in result.stderr
    else:
        with saved.running(command, model) as program:
            assert_same_bits(program, model, {"x": X, "shift": SHIFT})
