"""The tropical (min, +) matrix product as an op definition, and shortest paths by squaring.

It is a matrix product with another reducer and another element, so it gets the same schedule:
packed panels and a tile of results in registers.
"""

import numpy as np
from numpy.typing import NDArray

import tilefold

Floats = NDArray[np.float32]

tropical = tilefold.define("C[m, n] = min over k of A[m, k] + B[k, n]")

# A minimum that need not look out for NaN is one instruction.
tropical_product = tilefold.jit(tropical, assume_finite=True)


def with_numpy(a: Floats, b: Floats) -> Floats:
    """A step of k at a time, since all the sums at once would not fit in memory."""
    product = np.full((len(a), b.shape[1]), np.inf, np.float32)
    for column, row in zip(a.T, b, strict=True):
        np.minimum(product, column[:, None] + row, out=product)
    return product


def main() -> None:
    random = np.random.default_rng(0)
    nodes = 300
    distances = random.uniform(1, 100, (nodes, nodes)).astype(np.float32)
    np.fill_diagonal(distances, 0)
    print(tropical_product.explain(distances, distances))

    # Each squaring doubles the number of edges that a path may have.
    for _ in range(nodes.bit_length()):
        shorter = tropical_product(distances, distances)
        np.testing.assert_array_equal(shorter, with_numpy(distances, distances))
        distances = shorter
    print(f"The longest of the shortest paths has length {distances.max():.2f}.")
    print("The results agree with NumPy.")


if __name__ == "__main__":
    main()
