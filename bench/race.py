"""Times tilefold, its peers and the machine's floor on the same graphs, in one run.

Every engine has a process of its own and they take turns, so no thread pool disturbs
another. A time counts only if the outputs agree with NumPy in float64. tilefold gets
symbolic sizes; Inductor and XLA compile for the exact sizes, which favours them.
"""

import argparse
import concurrent.futures
import contextlib
import fnmatch
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

import engines
import report
from report import Row
from workload import Workload, element_type

PATHS = sorted(Path(__file__).with_name("workloads").glob("*.onnxtxt"))
# Freed memory stays in the process, so that no engine is charged for page faults.
KEEP_PAGES = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "MALLOC_ARENA_MAX": "1",
}
PAUSE_S = 0.05  # lets the previous engine's spinning threads go to sleep
TURN_S = 0.15
EXACT_OPS = {"ArgMin", "ArgMax", "ReduceMin", "ReduceMax", "TopK", "Reshape", "Transpose"}
# The error allowed: a share of the element, plus a share of the output's largest magnitude.
TOLERANCES = {"float32": (1e-3, 1e-5), "float16": (4e-3, 1e-3), "bfloat16": (3e-2, 8e-3)}


def agrees(work: Workload, got: list[np.ndarray], want: list[np.ndarray]) -> bool:
    """Float arithmetic may move a near-tie, so after any, one integer in 5,000 may differ."""
    graph = work.model.graph
    only_integers = all(element_type(value).kind in "biu" for value in graph.input)
    slack = 0 if only_integers or {node.op_type for node in graph.node} <= EXACT_OPS else 2e-4

    def close(a: np.ndarray, b: np.ndarray, dtype: str) -> bool:
        if dtype not in TOLERANCES:
            return bool(np.mean(a != b) <= slack)
        of_element, of_largest = TOLERANCES[dtype]
        return np.allclose(a.astype(np.float64), b, of_element, of_largest * np.abs(b).max())

    types = [element_type(value).name for value in graph.output]
    return [a.shape for a in got] == [np.shape(b) for b in want] and all(
        map(close, got, want, types)
    )


def agrees_but_for_ties(
    work: Workload, feeds: engines.Feeds, got: list[np.ndarray], want: list[np.ndarray]
) -> bool:
    """A peer's top-k may take any of several equal elements, since PyTorch's promises no more."""
    if [node.op_type for node in work.model.graph.node] != ["TopK"]:
        return False
    (x,), (values, places) = feeds.values(), got
    return np.array_equal(values, want[0]) and np.array_equal(
        np.take_along_axis(x, places, -1), values
    )


def is_right(
    engine: str, work: Workload, feeds: engines.Feeds, got: list[np.ndarray], want: list[np.ndarray]
) -> bool:
    is_peer = engine in engines.PEERS
    return (is_peer and agrees_but_for_ties(work, feeds, got, want)) or agrees(work, got, want)


def in_brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"


def lead(ms: dict[str, float]) -> Row:
    """The fastest peer's time over tilefold's, if there are both."""
    peers = [ms[engine] for engine in engines.PEERS if engine in ms]
    return {"lead": min(peers) / ms["tilefold"]} if peers and "tilefold" in ms else {}


def median_seconds(call: engines.Call, turn_s: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + turn_s
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def keep_to_cores(count: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def without_kernel_cache() -> None:
    """A first result includes compiling, whatever ran before."""
    os.environ["TILEFOLD_CACHE_MB"] = "0"


def in_a_new_process(function: Callable[..., Any], *args: object) -> Any:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


@contextlib.contextmanager
def servers(
    server: Callable[..., None], names: Iterable[str], *args: object
) -> Iterator[dict[str, Connection]]:
    """Runs `server(name, *args, pipe)` in a new process for each name, and gives their pipes."""
    os.environ.update(KEEP_PAGES, KMP_BLOCKTIME="20")
    without_kernel_cache()
    context = multiprocessing.get_context("spawn")
    pipes: dict[str, Connection] = {}
    processes = []
    for name in names:
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=server, args=(name, *args, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
    yield pipes
    for pipe in pipes.values():
        pipe.send(None)
    for process in processes:
        process.join()


def take_turns(
    pipes: dict[str, Connection], rounds: int, turn_s: float = TURN_S
) -> dict[str, float]:
    """Each engine's median time in milliseconds."""
    turns: dict[str, list[float]] = {engine: [] for engine in pipes}
    for _ in range(rounds):
        for engine, times in turns.items():
            time.sleep(PAUSE_S)
            pipes[engine].send(turn_s)
            times.append(pipes[engine].recv())
    return {engine: 1e3 * statistics.median(times) for engine, times in turns.items()}


def serve(engine: str, threads: int, avx2: bool, pipe: Connection) -> None:
    answer_requests(engines.choose(engine, avx2), threads, pipe)


def answer_requests(prepare: engines.Engine, threads: int, pipe: Connection) -> None:
    """Answers (workload, seed) with the first call's time and outputs, and seconds with a turn."""
    keep_to_cores(threads)
    call: engines.Call | None = None
    for request in iter(pipe.recv, None):
        if isinstance(request, float) and call:
            pipe.send(median_seconds(call, request))
            continue
        work, seed = request
        try:
            feeds = work.inputs(seed)
            start = time.perf_counter()
            call = prepare(work, feeds, threads)
            outputs = call()
            first = time.perf_counter() - start
            pipe.send(
                (first, None if prepare is engines.floor else engines.to_numpy(work, outputs))
            )
        except Exception as error:  # a peer may fail in any way
            pipe.send(in_brief(error))


def race(work: Workload, pipes: dict[str, Connection], rounds: int, turn_s: float = TURN_S) -> Row:
    feeds = work.inputs(seed := time.time_ns())
    want = engines.reference(work, feeds)
    row: Row = {"workload": work.name, "first_call_s": {}, "failed": {}}
    for engine, pipe in pipes.items():
        pipe.send((work, seed))
        if isinstance(answer := pipe.recv(), str):
            row["failed"][engine] = answer
            continue
        first, got = answer
        if engine == "floor" or is_right(engine, work, feeds, got, want):
            row["first_call_s"][engine] = first
        else:
            row["failed"][engine] = f"wrong result (seed {seed})"
    running = {engine: pipes[engine] for engine in row["first_call_s"]}
    ms = row["ms"] = take_turns(running, rounds, turn_s)
    row |= lead(ms)
    if "floor" in ms and "tilefold" in ms:
        row["over_floor"] = ms["tilefold"] / ms["floor"]
    return row


def count_kernels(work: Workload) -> int:
    import tilefold

    return len(tilefold.compile(work.model).explain().kernels)


def matching(
    names: Collection[str], patterns: list[str], parser: argparse.ArgumentParser
) -> list[str]:
    """The names that match any of the shell patterns, or all if there are none."""
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            parser.error(f"{pattern} matches none of {', '.join(names)}")
    return [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns or ["*"])]


def add_options(
    parser: argparse.ArgumentParser,
    default_engines: Iterable[str],
    known_engines: Collection[str] = engines.ENGINES,
) -> None:
    add_engines_option(parser, default_engines, known_engines)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add_table_options(parser)


def add_engines_option(
    parser: argparse.ArgumentParser, default_engines: Iterable[str], known_engines: Collection[str]
) -> None:
    def engine_names(text: str) -> list[str]:
        names = text.split(",")
        if not set(names) <= set(known_engines):
            raise argparse.ArgumentTypeError(f"the engines are {','.join(known_engines)}")
        return list(dict.fromkeys(names))

    parser.add_argument("--engines", type=engine_names, default=",".join(default_engines))


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--markdown", type=Path, help="also write the table here")


def finish(rows: list[Row], table: report.Table, args: argparse.Namespace) -> int:
    """Prints the summary and writes the files. The exit status is 1 if tilefold failed."""
    print(*report.summary(rows), sep="\n")
    table.write(rows, args.json, args.markdown)
    return int(any("tilefold" in row["failed"] for row in rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", type=Path, help="default: all in workloads/")
    add_options(parser, engines.ENGINES)
    args = parser.parse_args()
    works = [Workload.read(path) for path in args.workloads or PATHS]

    table = report.Table([*args.engines, "lead", "kernels"])
    print(table.heading())
    rows = []
    with servers(serve, args.engines, args.threads, False) as pipes:
        for work in works:
            rows.append(row := race(work, pipes, args.rounds))
            if "tilefold" in row["ms"]:
                row["kernels"] = count_kernels(work)
            print(table.line(row), flush=True)
    return finish(rows, table, args)


if __name__ == "__main__":
    sys.exit(main())
