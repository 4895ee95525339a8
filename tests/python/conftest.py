"""Options that send the tests' models to a GPU, and that run a fixed sample of the tests."""

import importlib
import os
import zlib

import pytest

from tilefold import _native


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where models that name no GPU run")
    parser.addoption(
        "--one-in", type=int, default=1, help="run one in so many of each test's cases"
    )
    parser.addoption(
        "--exported", action="store_true", help="take results from each model's export to ONNX"
    )


def pytest_configure(config):
    device, make_options = config.getoption("device"), _native.Options
    # PoCL compiles a quarter faster if it need not vectorise.
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
    # Many tests have kernels in common, and the user's own cache is left alone.
    os.environ.setdefault("TILEFOLD_CACHE_DIR", str(config.rootpath / "build" / "cache"))
    if config.getoption("exported"):
        importlib.import_module("exported").reroute(setattr)
    if device != "cpu":
        _native.Options = lambda *values: make_options(
            *values[:-1], device if values[-1] == "cpu" else values[-1]
        )


def pytest_collection_modifyitems(config, items):
    by_test, left_out = {}, ()
    if config.getoption("exported"):
        left_out = tuple(importlib.import_module("exported").NOT_FOR_EXPORTS)
    for item in (item for item in items if not item.name.startswith(left_out)):
        if config.getoption("device") == "cpu" or not item.get_closest_marker("cpu_only"):
            by_test.setdefault((item.path, item.originalname), []).append(item)
    kept = set()
    for cases in by_test.values():
        shuffled = sorted(cases, key=lambda item: zlib.crc32(item.name.encode()))
        kept.update(shuffled[:: config.getoption("one_in")])
        kept.update(item for item in cases if item.get_closest_marker("unsampled"))
        for position, item in enumerate(shuffled):
            if position % 5 and item.get_closest_marker("mostly_slow"):
                item.add_marker("slow")
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("device")
