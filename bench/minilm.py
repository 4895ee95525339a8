"""Times all-MiniLM-L6-v2 in tilefold and in ONNX Runtime, in one run.

Each engine has a process of its own and loads the model once. They take turns, as in the race.
"""

import argparse
import functools
import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import race
from engines import Feeds, onnxruntime_session

SIZES = [(1, 8), (1, 32), (1, 128), (1, 512), (4, 64), (8, 128), (32, 32), (16, 256), (16, 512)]
FIRST_SIZE = (1, 32)
WARM_STARTS = 7
TOLERANCE = 2e-4
VOCABULARY = 30522

Runner = Callable[[Feeds], Any]


def download() -> str:
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def make_feeds(batch: int, length: int) -> Feeds:
    """Random tokens. All rows but the first end in padding."""
    rng = np.random.default_rng([batch, length])
    lengths = np.r_[length, rng.integers(length // 2, length + 1, batch - 1)]
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": rng.integers(0, VOCABULARY, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }


def tilefold(path: str, threads: int) -> Runner:
    import tilefold as product

    model = product.compile(path, threads=threads)
    return lambda feeds: model.run(feeds)["last_hidden_state"]


def onnxruntime(path: str, threads: int) -> Runner:
    session = onnxruntime_session(path, threads)
    return lambda feeds: session.run(None, feeds)[0]


ENGINES = {"tilefold": tilefold, "onnxruntime": onnxruntime}


def serve(engine: str, path: str, threads: int, pipe: Connection) -> None:
    """Answers feeds with the output, and seconds with a turn."""
    race.keep_to_cores(threads)
    run = ENGINES[engine](path, threads)
    call: Callable[[], Any] | None = None
    for request in iter(pipe.recv, None):
        if isinstance(request, float) and call:
            pipe.send(race.median_seconds(call, request))
        else:
            call = functools.partial(run, request)
            pipe.send(call())


def first_result_s(engine: str, path: str, threads: int, cache: str) -> float:
    """From the file, in a process that has only imported the engine."""
    race.keep_to_cores(threads)
    os.environ.update(TILEFOLD_CACHE_DIR=cache, TILEFOLD_CACHE_MB="256")
    importlib.import_module(engine)
    feeds, start = make_feeds(*FIRST_SIZE), time.perf_counter()
    run = ENGINES[engine](path, threads)
    run(feeds)
    return time.perf_counter() - start


def measure_starts(path: str, threads: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (
            [race.in_a_new_process(first_result_s, e, path, threads, cache) for e in ENGINES]
            for _ in range(1 + WARM_STARTS)
        )
    ours, theirs = (statistics.median(times) for times in zip(*warm, strict=True))
    return {"tilefold, empty cache": cold[0], "tilefold, warm cache": ours, "onnxruntime": theirs}


def measure(size: tuple[int, int], pipes: dict[str, Connection], rounds: int) -> dict[str, Any]:
    outputs = {}
    for engine, pipe in pipes.items():
        time.sleep(race.PAUSE_S)
        pipe.send(make_feeds(*size))
        outputs[engine] = pipe.recv()
    ms = race.take_turns(pipes, rounds)
    return {
        "size": "{} x {}".format(*size),
        "ms": ms,
        "speed": ms["onnxruntime"] / ms["tilefold"],
        "difference": float(np.abs(outputs["tilefold"] - outputs["onnxruntime"]).max()),
    }


def parse_size(text: str) -> tuple[int, int]:
    batch, length = text.split("x")
    return int(batch), int(length)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=parse_size, default=SIZES, help="such as 8x128")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()

    # Before the servers, whose way of keeping pages later processes inherit.
    starts = measure_starts(download(), args.threads)
    for engine, seconds in starts.items():
        print(f"from the file to the first result, {engine}: {seconds:.3f} s")
    print("batch x length  tilefold ms  onnxruntime ms   speed  max difference")
    rows = []
    with race.servers(serve, ENGINES, download(), args.threads) as pipes:
        for size in args.sizes:
            rows.append(row := measure(size, pipes, args.rounds))
            ms = row["ms"]
            print(
                f"{row['size']:>14}{ms['tilefold']:13.4g}{ms['onnxruntime']:16.4g}"
                f"{row['speed']:8.2f}{row['difference']:16.1e}",
                flush=True,
            )
    if args.json:
        args.json.write_text(json.dumps({"first_result_s": starts, "sizes": rows}, indent=1))
    speeds = [row["speed"] for row in rows]
    mean = statistics.geometric_mean(speeds)
    print(f"speed relative to ONNX Runtime: geomean {mean:.2f}, least {min(speeds):.2f}")
    return int(not all(row["difference"] <= TOLERANCE for row in rows))


if __name__ == "__main__":
    sys.exit(main())
