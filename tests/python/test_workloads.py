"""The race's workloads are right at sizes that the race never uses."""

import zlib

import numpy as np
import pytest

import engines
import race
import tilefold
from programs import ROOT, python
from race import PATHS
from workload import Workload

HELD_OUT = sorted((ROOT / "bench" / "held_out").glob("*.onnxtxt"))


def other_sizes(work):
    """The least sizes, some odd ones, and each size in turn about as long as in the race."""
    least = work.least()
    rng = np.random.default_rng(zlib.crc32(work.name.encode()))

    def odd(most):
        return {name: size + 2 * int(rng.integers(1, most // 2)) for name, size in least.items()}

    yield least
    yield from (odd(most) for most in (8, 40, 200 if len(least) < 3 else 50))
    yield from (odd(6) | {name: size + 3} for name, size in work.sizes.items())


def test_the_race_has_all_its_workloads():
    assert (len(PATHS), len(HELD_OUT)) == (20, 10)


@pytest.mark.parametrize("isa", [None, "avx2"])
@pytest.mark.parametrize("path", PATHS + HELD_OUT, ids=lambda path: path.stem)
def test_workload_agrees_with_numpy(path, isa):
    model = tilefold.compile((full := Workload.read(path)).model, isa=isa)
    for seed, sizes in enumerate(other_sizes(full)):
        work = full.at(**sizes)
        feeds = work.inputs(seed)
        if "keep" in feeds:
            feeds["keep"][:, 0] = True  # the mean of no tokens is NaN, which agrees with nothing
        got = list(model.run(feeds).values())
        assert race.agrees(work, got, engines.reference(work, feeds)), sizes


@pytest.mark.slow
def test_the_race_runs_at_full_size():
    output = python(
        ROOT / "bench" / "race.py", "--engines=tilefold,onnxruntime", "--rounds=1"
    ).stdout
    assert all(path.stem in output for path in PATHS)
    assert "lead over each graph's fastest peer" in output
