"""Runs real models in tilefold, ONNX Runtime and OpenVINO, in one run.

Each engine has a process of its own, and they take turns, as in the race. A time counts only if the
result agrees with the model's source. Peak memory and the time to the first result are those of a
new process that loads the model and does its task twice.
"""

import argparse
import functools
import importlib
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import race
from engines import onnxruntime_session, openvino_request
from race import in_a_new_process
from zoo import MODELS, Model
from zoo.tasks import Session

TURN_S = 0.5


def tilefold(path: str, threads: int) -> Session:
    import tilefold as product

    model = product.compile(path, threads=threads)
    return lambda feeds: list(model.run(feeds).values())


def onnxruntime(path: str, threads: int) -> Session:
    return functools.partial(onnxruntime_session(path, threads).run, None)


def openvino(path: str, threads: int) -> Session:
    request = openvino_request(path, threads)
    # Shared outputs would be overwritten while they are the next call's inputs.
    return lambda feeds: list(request.infer(feeds, share_inputs=True).to_tuple())


ENGINES = {"tilefold": tilefold, "onnxruntime": onnxruntime, "openvino": openvino}


def load(engine: str, model: Model, threads: int) -> Callable[[], Any]:
    return model.load(functools.partial(ENGINES[engine], threads=threads))


def serve(engine: str, model: Model, threads: int, pipe: Connection) -> None:
    """Says what is wrong with the engine's result, if anything, and answers seconds with a turn."""
    race.keep_to_cores(threads)
    try:
        task = load(engine, model, threads)
        pipe.send(None if model.agrees(task()) else "its result is wrong")
    except Exception as error:
        pipe.send(race.in_brief(error))
    for turn_s in iter(pipe.recv, None):
        pipe.send(race.median_seconds(task, turn_s))


def from_a_cold_start(engine: str, model: Model, threads: int) -> dict[str, float]:
    race.keep_to_cores(threads)
    race.without_kernel_cache()
    importlib.import_module(engine)
    start = time.perf_counter()
    task = load(engine, model, threads)
    task()
    first_s = time.perf_counter() - start
    task()
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"first_s": first_s, "peak_mb": int(peak_kb) * 1024 / 1e6}


def measure_speed(model: Model, threads: int, rounds: int) -> dict[str, Any]:
    with race.servers(serve, ENGINES, model, threads) as pipes:
        faults = {engine: fault for engine, pipe in pipes.items() if (fault := pipe.recv())}
        sound = {engine: pipe for engine, pipe in pipes.items() if engine not in faults}
        ms = race.take_turns(sound, rounds, TURN_S)
    return {"name": model.name, "faults": faults, "ms": ms, **race.lead(ms)}


def describe(row: dict[str, Any]) -> str:
    def figure(value: float | None, spec: str) -> str:
        return "-" if value is None else format(value, spec)

    cold = [row["cold"].get(engine, {}) for engine in ("tilefold", "onnxruntime")]
    cells = [
        row["name"],
        *(figure(row["ms"].get(engine), ".4g") for engine in ENGINES),
        figure(row.get("lead"), ".2f"),
        *(figure(start.get("peak_mb"), ".0f") for start in cold),
        *(figure(start.get("first_s"), ".2f") for start in cold),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    models = [MODELS[name] for name in args.names or MODELS]
    for model in models:
        in_a_new_process(model.export)

    print("| | tilefold, ms | ONNX Runtime | OpenVINO | lead ", end="")
    print("| peak MB | ONNX Runtime | first result, s | ONNX Runtime |\n|---" + "|--:" * 8 + "|")
    rows = []
    for model in models:
        # The race's processes keep their pages, and these must not.
        rows.append(row := in_a_new_process(measure_speed, model, args.threads, args.rounds))
        row["cold"] = {
            engine: in_a_new_process(from_a_cold_start, engine, model, args.threads)
            for engine in ("tilefold", "onnxruntime")
            if engine in row["ms"]
        }
        print(describe(row), flush=True)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    if leads := [row["lead"] for row in rows if "lead" in row]:
        print(f"\nlead: geomean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}")
    for row in rows:
        for engine, fault in row["faults"].items():
            print(f"{row['name']}, {engine}: {fault}")
    return int(any("tilefold" in row["faults"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
