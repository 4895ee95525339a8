"""Compiles a small model once, shows its kernels, and runs it at several sizes against NumPy.

The model normalises each row of `x`, scores it against some prototypes, and gives the probability
of each prototype and the best one. Every step is spelled out in simple ops.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import onnx.parser
from numpy.typing import NDArray

import tilefold

MODEL = """
<ir_version: 10, opset_import: ["": 18]>
classify (float[rows, width] x, float[width, classes] prototypes)
    => (float[rows, classes] probabilities, int64[rows] best)
<int64[1] last = {-1}, float epsilon = {0.00001}>
{
  [mean]      mean = ReduceMean(x, last)
  [center]    centered = Sub(x, mean)
  [square]    squares = Mul(centered, centered)
  [variance]  variance = ReduceMean(squares, last)
  [pad]       padded = Add(variance, epsilon)
  [deviation] deviation = Sqrt(padded)
  [normalize] normal = Div(centered, deviation)
  [score]     scores = MatMul(normal, prototypes)
  [softmax]   probabilities = Softmax<axis = -1>(scores)
  [best]      best = ArgMax<axis = -1, keepdims = 0>(scores)
}
"""
SIZES = [(1, 64, 10), (37, 100, 7), (1000, 384, 32), (20000, 256, 64), (100000, 48, 16)]
TOLERANCE = 1e-5

Floats = NDArray[np.floating]


def with_numpy(x: Floats, prototypes: Floats) -> tuple[Floats, NDArray[np.intp]]:
    centered = x - x.mean(-1, keepdims=True)
    normal = centered / np.sqrt((centered * centered).mean(-1, keepdims=True) + 1e-5)
    scores = normal @ prototypes
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True), scores.argmax(-1)


def milliseconds(function: Callable[..., object], *arrays: Floats) -> float:
    """The fastest of a few calls."""
    time.sleep(0.2)  # lets the other side's threads stop spinning
    times = []
    for _ in range(7):
        start = time.perf_counter()
        function(*arrays)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def main() -> int:
    model = tilefold.compile(onnx.parser.parse_model(MODEL))
    for info in model.inputs:
        print("input ", info)
    for info in model.outputs:
        print("output", info)
    print(f"\n{model.explain()}\n")

    print("  rows width classes  tilefold ms  NumPy ms  max difference  variants compiled")
    rng, agrees = np.random.default_rng(0), True
    for rows, width, classes in SIZES:
        x = rng.standard_normal((rows, width), np.float32)
        prototypes = rng.standard_normal((width, classes), np.float32) / width**0.5
        probabilities, best = model(x, prototypes)

        exact, _ = with_numpy(x.astype(np.float64), prototypes.astype(np.float64))
        # Rounding may decide a near tie, so the chosen class is judged by its probability.
        shortfall = exact.max(-1) - exact[np.arange(rows), best]
        difference = np.maximum(np.abs(probabilities - exact).max(), shortfall.max())
        agrees &= bool(difference <= TOLERANCE)
        print(
            f"{rows:6}{width:6}{classes:8}{milliseconds(model, x, prototypes):13.3f}"
            f"{milliseconds(with_numpy, x, prototypes):10.3f}{difference:16.1e}"
            f"{model.compilations:19}"
        )
    print(f"\nThe results {'agree' if agrees else 'DO NOT agree'} with NumPy in float64.")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
