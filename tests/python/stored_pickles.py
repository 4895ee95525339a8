"""What the files in pickles/ hold. Run it to write that of a new version; leave the old ones."""

import operator
import pickle
import tempfile
from pathlib import Path

import numpy as np
import onnx

import tilefold
from models import parse
from tilefold._pickles import _VERSION

FOLDER = Path(__file__).with_name("pickles")
X = np.float32([[3, -1, 4, 1], [-5, 9, 2, 6], [5, 3, -5, 8]])
INDICES = np.int64([2, 0, 2])
TOSA = b"""func.func @flip(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %y = tosa.reverse %x {axis = 1 : i32} : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}"""


def affine(weights):
    """y = x * w + 1, and z = x * w, where w has the shape of a row."""
    proto = parse("""g (float[n, d] x) => (float[n, d] y, float[n, d] z) {
      one = Constant<value = float {1}>()
      z = Mul(x, w)
      y = Add(z, one)
    }""")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return proto


def many_ops(x, indices):
    """Each op that a Python function can record."""
    rows, columns = x.shape
    written, scattered = x + 0, x + 0
    written[:, ::2] = 7
    scattered[indices] = x[:1]
    with tilefold.tiles(2, 16):
        tiled = x.max(axis=1)
    lowest = tilefold.Reducer(identity=np.inf, combine=tilefold.minimum, commutative=True)
    return [
        *(written, scattered, tiled, lowest(x, axis=0), tilefold.ops.matmul(x, x.T)),
        *(x.astype(tilefold.bfloat16) * 3, tilefold.signbit(x), x * np.float32([1, 2, 3, 4])),
        *(x.reshape(-1, 2), x[None, ::-1], x[1], x[rows - 1], x[indices], x[indices, indices]),
        *(tilefold.flip(x), tilefold.repeat(x, 2, axis=0), tilefold.tile(x, (1, 2))),
        *(tilefold.concat([x, x]), np.pad(x, 1), np.pad(x, 1, "edge")),
        np.lib.stride_tricks.sliding_window_view(x, 2, axis=1),
        tilefold.take_along_axis(x, indices[:, None], axis=1),
        tilefold.segment_sum(x, indices, 3),
        tilefold.searchsorted(tilefold.arange(columns), indices),
        *(x.argmax(axis=1), x.mean(axis=0), x.cumsum(axis=1), *tilefold.top_k(x, 2)),
        *(tilefold.softmax(x), tilefold.log_softmax(x), tilefold.logsumexp(x, axis=1)),
        *(x @ x.T, tilefold.einsum("ij,ik->jk", x, x), tilefold.broadcast_to(x, (2, *x.shape))),
        tilefold.zeros(tilefold.broadcast_shapes((rows,), indices.shape)) + rows // 2,
        x[x > 0].sum(),
        tilefold.loop(
            columns, lambda at, s: s + tilefold.view(x, at, 3, axis=1).sum(), x[0], step=3
        ),
    ]


def make(folder):
    path = folder / "affine.onnx"
    onnx.save(affine(X[0]), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    options = tilefold.SessionOptions(intra_op_num_threads=1, logid="kept")
    return {
        "file": tilefold.compile(path, outputs=["y"], assume=["n <= 3"], threads=1),
        "fallback": tilefold.compile(path, fallback_ops=["Mul"]),
        "tosa": tilefold.compile(TOSA, entry="flip"),
        "traced": tilefold.jit(many_ops).model(X, INDICES),
        "session": tilefold.InferenceSession(path, options),
        "function": tilefold.jit(np.negative, assume_finite=True),
        "definition": tilefold.define("O[i] = sum over k of a * X[i, k]", a=3),
        "reducer": tilefold.Reducer(identity=1, combine=operator.mul, name="product"),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, open(FOLDER / f"{_VERSION}.pickle", "xb") as file:
        pickle.dump(make(Path(folder)), file, protocol=4)
