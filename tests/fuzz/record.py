"""A pytest plugin that keeps each model that the tests compile, as a seed."""

from pathlib import Path

from seeds import keep

from tilefold import _native


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True, help="the folder that seeds.py filled")


def pytest_configure(config):
    folder, compile_model = config.getoption("seeds").absolute(), _native.compile

    def recording(source, is_path, *rest):
        if not is_path:
            keep(
                folder / ("mlir" if b"func" in source and b"\x08" not in source else "onnx"), source
            )
        return compile_model(source, is_path, *rest)

    _native.compile = recording
