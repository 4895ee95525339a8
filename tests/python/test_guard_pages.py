"""Generated code touches nothing outside its tensors, which sanitizers could not see."""

import pytest

from programs import ENVIRONMENT, ROOT, python

FILES = ["workloads", "random_graphs", "schedules", "streaming", "convolution_layouts"]
FILES += ["integer_products", "onnx_nodes", "blocks"]


def run_behind_guard_pages(side, one_in, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "TILEFOLD_GUARD_PAGES", side)
    files = [f"tests/python/test_{name}.py" for name in FILES]
    options = ["-q", "-p", "no:cacheprovider", f"--one-in={one_in}"]
    assert " passed" in python("-m", "pytest", *options, *files, cwd=ROOT).stdout


@pytest.mark.parametrize("side", ["after", "before"])
@pytest.mark.parametrize(
    "one_in",
    [pytest.param(12, marks=pytest.mark.slow), pytest.param(1, marks=pytest.mark.exhaustive)],
)
def test_other_tests_pass_with_every_tensor_against_one(side, one_in, monkeypatch):
    run_behind_guard_pages(side, one_in, monkeypatch)
