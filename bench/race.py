"""Times tilefold, its peers and the machine's floor on the same graphs, in one run.

Every engine has a process of its own and they take turns, so no thread pool disturbs
another. A time counts only if the outputs agree with NumPy in float64. tilefold gets
symbolic sizes; Inductor and XLA compile for the exact sizes, which favours them.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

import engines
from workload import Workload

# Freed memory stays in the process, so that no engine is charged for page faults.
KEEP_PAGES = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "MALLOC_ARENA_MAX": "1",
}
PAUSE_S = 0.05  # lets the previous engine's spinning threads go to sleep
TURN_S = 0.15
EXACT_OPS = {"ArgMin", "ArgMax", "ReduceMin", "ReduceMax", "TopK", "Reshape", "Transpose"}


def agrees(work: Workload, got: list[np.ndarray], want: list[np.ndarray]) -> bool:
    """Arithmetic may move a near-tie, so after any, one integer in 5,000 may differ."""
    slack = 0 if {node.op_type for node in work.model.graph.node} <= EXACT_OPS else 2e-4
    if [np.shape(a) for a in got] != [np.shape(a) for a in want]:
        return False
    return all(
        np.allclose(a, b, rtol=1e-3, atol=1e-5 * np.abs(b).max())
        if b.dtype.kind == "f"
        else np.mean(a != b) <= slack
        for a, b in zip(got, want, strict=True)
    )


def median_seconds(call: engines.Call) -> float:
    times: list[float] = []
    end = time.perf_counter() + TURN_S
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def keep_to_cores(count: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def start_servers(
    server: Callable[..., None], names: Iterable[str], *args: object
) -> dict[str, Connection]:
    """Runs `server(name, *args, pipe)` in a new process for each name, and gives their pipes."""
    os.environ.update(KEEP_PAGES, KMP_BLOCKTIME="20")
    context = multiprocessing.get_context("spawn")
    pipes: dict[str, Connection] = {}
    for name in names:
        pipes[name], theirs = context.Pipe()
        context.Process(target=server, args=(name, *args, theirs), daemon=True).start()
        theirs.close()
    return pipes


def take_turns(pipes: dict[str, Connection], rounds: int) -> dict[str, float]:
    """Each engine's median time in milliseconds."""
    turns: dict[str, list[float]] = {engine: [] for engine in pipes}
    for _ in range(rounds):
        for engine, times in turns.items():
            time.sleep(PAUSE_S)
            pipes[engine].send(None)
            times.append(pipes[engine].recv())
    return {engine: 1e3 * statistics.median(times) for engine, times in turns.items()}


def serve(engine: str, threads: int, pipe: Connection) -> None:
    """Answers (path, seed) with the first call's time and outputs, and None with a timing."""
    keep_to_cores(threads)
    call: engines.Call | None = None
    for request in iter(pipe.recv, "stop"):
        if request is None and call:
            pipe.send(median_seconds(call))
            continue
        try:
            work = Workload.read(request[0])
            feeds = work.inputs(request[1])
            start = time.perf_counter()
            call = engines.ENGINES[engine](work, feeds, threads)
            outputs = call()
            first = time.perf_counter() - start
            pipe.send((first, None if engine == "floor" else [np.asarray(a) for a in outputs]))
        except Exception as error:  # a peer may fail in any way
            pipe.send(f"{type(error).__name__}: {str(error)[:100]}")


def race(path: Path, pipes: dict[str, Connection], rounds: int) -> dict[str, Any]:
    work, seed = Workload.read(path), time.time_ns()
    want = engines.reference(work, work.inputs(seed))
    row: dict[str, Any] = {"workload": work.name, "first_call_s": {}, "failed": {}}
    for engine, pipe in pipes.items():
        pipe.send((path, seed))
        if isinstance(answer := pipe.recv(), str):
            row["failed"][engine] = answer
        elif answer[1] is not None and not agrees(work, answer[1], want):
            row["failed"][engine] = f"wrong result (seed {seed})"
        else:
            row["first_call_s"][engine] = answer[0]
    ms = row["ms"] = take_turns({engine: pipes[engine] for engine in row["first_call_s"]}, rounds)
    peers = [ms[engine] for engine in engines.PEERS if engine in ms]
    if peers and "tilefold" in ms:
        row["lead"] = min(peers) / ms["tilefold"]
    if "floor" in ms and "tilefold" in ms:
        row["over_floor"] = ms["tilefold"] / ms["floor"]
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", type=Path, help="default: all in workloads/")
    parser.add_argument("--engines", default=",".join(engines.ENGINES))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    paths = args.workloads or sorted(Path(__file__).with_name("workloads").glob("*.onnxtxt"))

    pipes = start_servers(serve, args.engines.split(","), args.threads)
    print(f"{'ms':22}" + "".join(f"{engine:>12}" for engine in pipes) + f"{'lead':>8}")
    rows = []
    for path in paths:
        rows.append(row := race(path, pipes, args.rounds))
        cells = [f"{row['ms'][e]:12.4g}" if e in row["ms"] else f"{'-':>12}" for e in pipes]
        lead = f"{row['lead']:8.2f}" if "lead" in row else ""
        print(f"{row['workload']:22}{''.join(cells)}{lead}", flush=True)
    for pipe in pipes.values():
        pipe.send("stop")
    for row in rows:
        for engine, why in row["failed"].items():
            print(f"{row['workload']}: {engine}: {why}")
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    if ratios := [row["over_floor"] for row in rows if "over_floor" in row]:
        print(f"time over the floor: geomean {statistics.geometric_mean(ratios):.2f}")
    if leads := [row["lead"] for row in rows if "lead" in row]:
        mean = statistics.geometric_mean(leads)
        print(f"lead over each graph's fastest peer: geomean {mean:.2f}, least {min(leads):.2f}")
    return int(any("tilefold" in row["failed"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
