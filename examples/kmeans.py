"""k-means, both steps. The distances from each point to each centroid are never stored."""

from typing import Any

import numpy as np

import tilefold


@tilefold.jit
def step(points: Any, centroids: Any) -> Any:
    """Each point's nearest centroid, and the mean of each centroid's points."""
    distances = (centroids**2).sum(axis=1) - 2 * (points @ centroids.T)  # less the point's norm
    nearest = distances.argmin(axis=1)
    count = centroids.shape[0]
    sums = tilefold.segment_sum(points, nearest, count)
    members = tilefold.bincount(nearest, length=count)[:, None].astype(points.dtype)
    return nearest, tilefold.where(members > 0, sums / members, centroids)


def numpy_step(points: Any, centroids: Any) -> Any:
    nearest = ((centroids**2).sum(axis=1) - 2 * (points @ centroids.T)).argmin(axis=1)
    sums = np.zeros_like(centroids)
    np.add.at(sums, nearest, points)
    members = np.bincount(nearest, minlength=len(centroids))[:, None].astype(points.dtype)
    return nearest, np.where(members > 0, sums / np.maximum(members, 1), centroids)


def main() -> None:
    rng = np.random.default_rng(0)
    centres = 10 * rng.standard_normal((8, 16), np.float32)
    points = centres[rng.integers(0, 8, 10_000)] + rng.standard_normal((10_000, 16), np.float32)
    centroids = centres + 3 * rng.standard_normal((8, 16), np.float32)
    for _ in range(5):
        expected = numpy_step(points, centroids)
        nearest, centroids = step(points, centroids)
        np.testing.assert_array_equal(nearest, expected[0])
        np.testing.assert_allclose(centroids, expected[1], atol=1e-3)
    print(step.explain(points, centroids))
    print(f"The results agree with NumPy, and are within {abs(centroids - centres).max():.2f}")


if __name__ == "__main__":
    main()
