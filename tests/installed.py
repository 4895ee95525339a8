"""Tries an installed tilefold. It needs nothing but the package and what that depends on."""

import importlib.metadata
import importlib.util
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tilefold

# g (float[n] x) => (float[n] y) { y = Relu(x) }
MODEL = bytes.fromhex(
    "080a3a370a0e0a0178120179220452656c753a001201675a100a0178120b0a0908011205"
    "0a0312016e62100a0179120b0a09080112050a0312016e42040a001015"
)

assert not any(map(shutil.which, ["cc", "c++", "gcc", "clang", "as", "ld"]))

package = Path(tilefold.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists()
assert (package / "_native.pyi").exists()
assert (package / "libtilefold.so").exists()
assert (package / "libtilefold_runtime.a").exists()
assert tilefold.__version__ == importlib.metadata.version("tilefold")

[backend] = importlib.metadata.entry_points(group="torch_dynamo_backends", name="tilefold")
assert f"def {backend.attr}(" in Path(importlib.util.find_spec(backend.module).origin).read_text()
assert "torch" not in sys.modules

x = np.float32([-1, 2, -3])
assert tilefold.compile(MODEL)(x).tolist() == [0, 2, 0]
assert pickle.loads(pickle.dumps(tilefold.jit(abs).model(x)))(x).tolist() == [1, 2, 3]

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "relu.onnx").write_bytes(MODEL)
    np.save(Path(folder, "x.npy"), x)
    command = ["tilefold", "run", "relu.onnx", "x.npy", "-o", "y.npy"]
    subprocess.run(command, cwd=folder, check=True)
    assert np.load(Path(folder, "y.npy")).tolist() == [0, 2, 0]

print("The installed package and command work.")
