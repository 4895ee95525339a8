"""The wheel in one process with packages that bring an LLVM or a runtime of their own."""

import os
import sys

import pytest

from environments import execute, pip, wheel

# Each compiles or runs something new for each `k`.
USES = {
    "tilefold": """
import tilefold
assert tilefold.__file__.startswith(os.environ["PYTHONPATH"])
y = tilefold.jit(lambda x: x @ x + k)(x)""",
    "torch": """
import torch
y = (torch.from_numpy(x) @ torch.from_numpy(x) + k).numpy()""",
    "jax": """
import jax
y = jax.jit(lambda x: x @ x + k)(x)""",
    "onnxruntime": """
import onnxruntime, onnx.parser
model = onnx.parser.parse_model(f'''<ir_version: 10, opset_import: ["": 18]>
  g (float[n, n] x) => (float[n, n] y) <float k = {{{k}}}> {{ p = MatMul(x, x) y = Add(p, k) }}''')
session = onnxruntime.InferenceSession(model.SerializeToString(), None, ["CPUExecutionProvider"])
[y] = session.run(None, {"x": x})""",
    "numba": """
import numba
y = x @ x + numba.njit(lambda: k)()""",
}
NAMES = list(USES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("install", "--no-deps", "--target", folder, wheel())
    return folder


@pytest.mark.parametrize("first", NAMES)
def test_each_works_before_and_after_each_other(first, folder):
    start = NAMES.index(first)
    script = "import os, numpy as np\nx = np.arange(256 * 256, dtype='f').reshape(256, 256) % 7"
    for k, name in enumerate(2 * (NAMES[start:] + NAMES[:start])):
        script += f"\nk = {k}{USES[name]}\nassert np.array_equal(y, x @ x + k), {name!r}"
    environment = os.environ | {"PYTHONPATH": str(folder), "JAX_PLATFORMS": "cpu"}
    execute(sys.executable, "-c", script, cwd=folder, env=environment)
