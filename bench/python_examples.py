"""Times the examples against NumPy and jax.jit, in one run, and what a cached call of `jit` adds.

The engines take turns, as in the race. A time counts only if the outputs agree with NumPy's.
"""

import argparse
import functools
import os
import runpy
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

import engines
import race
import report

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def jax_kmeans(points: Any, centroids: Any) -> Any:
    import jax

    nearest = ((centroids**2).sum(axis=1) - 2 * (points @ centroids.T)).argmin(axis=1)
    sums = jax.ops.segment_sum(points, nearest, len(centroids))
    members = jax.numpy.bincount(nearest, length=len(centroids))[:, None]
    return nearest, jax.numpy.where(members > 0, sums / members, centroids)


def jax_tropical(a: Any, b: Any) -> Any:
    return (a[:, :, None] + b).min(axis=1)


def jax_pool(images: Any, reducer: str, dtype: str) -> Any:
    from jax import lax

    limits = (np.finfo if dtype == "float32" else np.iinfo)(dtype)
    start = np.array(limits.min if reducer == "max" else limits.max, dtype)
    window = (1, 3, 3, 1), (1, 2, 4, 1), "VALID", None, (1, 1, 2, 1)
    return lax.reduce_window(images.astype(dtype), start, getattr(lax, reducer), *window)


def jax_runner_up(scores: Any) -> Any:
    import jax

    values, places = jax.lax.top_k(scores, 2)
    return values[:, 0], places[:, 0], values[:, 1], places[:, 1]


def jax_attention(q: Any, k: Any, v: Any) -> Any:
    import jax

    return jax.nn.softmax(q @ k.mT * q.shape[2] ** -0.5) @ v


@dataclass
class Case:
    """`ours` and `numpy` name functions of the example."""

    example: str
    ours: str
    numpy: str
    jax: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    dtype: str = "float32"
    options: tuple[str, ...] = ()
    flops: int = 0

    def arrays(self) -> list[np.ndarray]:
        """Small integers, so that no rounding moves an index."""
        rng, least = np.random.default_rng(0), 0 if self.dtype == "uint8" else -4
        return [rng.integers(least, 5, shape).astype(self.dtype) for shape in self.shapes]


IMAGES = (8, 224, 224, 32)
CASES = {
    "kmeans": Case("kmeans", "step", "numpy_step", jax_kmeans, [(100_000, 32), (256, 32)]),
    "tropical_product": Case(
        "tropical_product", "tropical_product", "with_numpy", jax_tropical, [(512, 512)] * 2,
        flops=4 * 512**3,
    ),
    **{
        f"{reducer}_pool {source} {target}": Case(
            "pooling", "pool", "with_numpy", jax_pool, [IMAGES], source, (reducer, target)
        )
        for source, target in [
            ("float32", "float32"), ("float32", "int32"), ("int8", "int32"), ("uint8", "uint8")
        ]
        for reducer in ("max", "min")
    },
    "runner_up": Case("runner_up", "runner_up", "with_numpy", jax_runner_up, [(4096, 1000)]),
    "blocked_attention": Case(
        "blocked_attention", "attention", "numpy_attention", jax_attention, [(12, 1024, 64)] * 3
    ),
}  # fmt: skip


def prepare(engine: str, case: Case, threads: int) -> engines.Call:
    if engine == "floor":
        return engines.arithmetic(case.flops, threads)
    arrays = case.arrays()
    if engine == "xla":
        import jax

        function = jax.jit(lambda *given: case.jax(*given, *case.options))
        on_device = [jax.device_put(array) for array in arrays]
        return lambda: jax.block_until_ready(function(*on_device))
    example = runpy.run_path(str(EXAMPLES / f"{case.example}.py"))
    name = case.ours if engine == "tilefold" else case.numpy
    return functools.partial(example[name], *arrays, *case.options)


def serve(engine: str, threads: int, pipe: Connection) -> None:
    race.keep_to_cores(threads)
    for request in iter(pipe.recv, None):
        if isinstance(request, str):
            call = prepare(engine, CASES[request], threads)
            result = call()
            pipe.send(list(map(np.asarray, result if isinstance(result, tuple) else [result])))
        else:
            pipe.send(race.median_seconds(call, request))


def run(name: str, pipes: dict[str, Connection], rounds: int) -> report.Row:
    pipes = {
        engine: pipe for engine, pipe in pipes.items() if engine != "floor" or CASES[name].flops
    }
    outputs = {}
    for engine, pipe in pipes.items():
        pipe.send(name)
        outputs[engine] = pipe.recv()
    for engine in ("tilefold", "xla"):
        for got, want in zip(outputs[engine], outputs["numpy"], strict=True):
            np.testing.assert_allclose(got, want, 1e-3, 1e-4, err_msg=f"{name} on {engine}")
    ms = race.take_turns(pipes, rounds)
    return {"workload": name, "ms": ms, "lead": min(ms["numpy"], ms["xla"]) / ms["tilefold"]}


def microseconds_added() -> float:
    """To the call of a tiny model on two arrays, by finding it in the function's cache."""
    import tilefold

    x = np.ones((1, 10), np.float32)
    function = tilefold.jit(lambda x, y, axis: (x + y).argmax(axis))
    model = function.model(x, x, 1)
    return 1e6 * statistics.median(
        race.median_seconds(lambda: function(x, x, 1), 0.02)
        - race.median_seconds(lambda: model(x, x), 0.02)
        for _ in range(15)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'max_pool*'; default: all")
    race.add_table_options(parser)
    args = parser.parse_args()
    names = ["tilefold", "numpy", "xla", "floor"]
    table = report.Table([*names, "lead"])
    print(table.heading())
    rows = []
    with race.servers(serve, names, len(os.sched_getaffinity(0))) as pipes:
        for name in race.matching(CASES, args.patterns, parser):
            rows.append(run(name, pipes, args.rounds))
            print(table.line(rows[-1]), flush=True)
    table.write(rows, args.json, args.markdown)
    print(f"a cached call adds {microseconds_added():.2f} microseconds")


if __name__ == "__main__":
    main()
