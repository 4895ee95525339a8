"""Times tilefold, PyTorch and Inductor on a GPU, with a copy of as many bytes as the floor.

The race's graphs are scaled until they far exceed the L2 cache. The engines take turns, and a turn
is queued while the device is kept busy, so that its events time the device and not the host. A time
counts only if the outputs agree with NumPy in float64.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import engines
import gpu_devices
import race
import report
from engines import Call, Feeds
from gpu_devices import Device
from report import Row
from workload import Workload

# In sizes of the cache: the traffic to reach, and the room for the values that PyTorch keeps.
TRAFFIC_CACHES = 8
ROOM_CACHES = 128
CALLS_PER_TURN = 10
TARGET_SHARE = 0.85
TARGET_LEAD = 1.3


def bound(work: Workload) -> str:
    """What sets the graph's time. The targets are for "memory"."""
    if work.quantity("flops"):
        return "arithmetic"
    return "latency" if work.footprint()[0] < engines.TINY_BYTES else "memory"


def scaled(work: Workload, cache_bytes: int) -> Workload:
    """Multiplies the first size until the traffic is enough, or the room is full."""

    def fullness(work: Workload) -> float:
        traffic, between = work.footprint()
        return max(traffic / TRAFFIC_CACHES, between / ROOM_CACHES) / cache_bytes

    least = work.least()
    # Only a small cache needs this.
    while fullness(work) > 1 and work.sizes != least:
        name = max(work.sizes, key=lambda name: work.sizes[name] - least[name])
        work = work.at(**{name: max(work.sizes[name] // 2, least[name])})
    first, step = next(iter(work.sizes.items()))
    while fullness(work) < 1:
        work = work.at(**{first: work.sizes[first] + step})
    return work


def tilefold(work: Workload, feeds: Feeds, device: Device) -> Call:
    import tilefold as product

    model = product.compile(work.model, device=device.name)
    arrays = {name: device.put(array) for name, array in feeds.items()}
    return lambda: model.run(arrays).values()


def torch_eager(work: Workload, feeds: Feeds, device: Device) -> Call:
    return engines.torch_call(work, feeds, device.torch_name, compiled=False)


def inductor(work: Workload, feeds: Feeds, device: Device) -> Call:
    return engines.torch_call(work, feeds, device.torch_name, compiled=True)


def copy(work: Workload, feeds: Feeds, device: Device) -> Call:
    """Not an engine: it reads half of the graph's traffic and writes the other half."""
    noise = np.frombuffer(np.random.default_rng(0).bytes(work.footprint()[0] // 2), np.uint8)
    source, target = device.put(noise.copy()), device.put(np.empty_like(noise))
    return lambda: device.copy(target, source)


ENGINES: dict[str, Callable[[Workload, Feeds, Device], Call]] = {
    "tilefold": tilefold,
    "torch": torch_eager,
    "inductor": inductor,
    "copy": copy,
}


def turn(call: Call, device: Device, stall: bool) -> tuple[float, bool]:
    """A call's time in ms, and whether the device may have waited for the host during it."""
    if stall:
        device.stall()
    start = device.mark()
    for _ in range(CALLS_PER_TURN):
        call()
    end = device.mark()
    started_early = start.query()
    end.synchronize()
    return start.elapsed_time(end) / CALLS_PER_TURN, started_early


def take_turns(calls: dict[str, Call], device: Device, rounds: int, stall: bool) -> Row:
    """Each engine's median time, and the engines whose median may include time on the host."""
    turns: dict[str, list[tuple[float, bool]]] = {engine: [] for engine in calls}
    for call in calls.values():
        turn(call, device, stall)  # fills the allocators' pools
    for _ in range(rounds):
        for engine, call in calls.items():
            turns[engine].append(turn(call, device, stall))
    return {
        "ms": {engine: statistics.median(ms for ms, _ in its) for engine, its in turns.items()},
        "with_host": [e for e, its in turns.items() if 2 * sum(w for _, w in its) >= rounds],
    }


def run(full: Workload, names: list[str], device: Device, rounds: int) -> Row:
    kind = bound(full)
    work = full if kind == "latency" else scaled(full, device.cache_bytes)
    feeds = work.inputs(seed := time.time_ns())
    want = engines.reference(work, feeds)
    row: Row = {"workload": work.name, "device": device.title, "bound": kind, "sizes": work.sizes}
    row |= {"mb": work.footprint()[0] / 1e6, "first_call_s": {}, "failed": {}}
    calls = {}
    for engine in names:
        if engine == "copy" and kind != "memory":
            continue
        try:
            start = time.perf_counter()
            call = ENGINES[engine](work, feeds, device)
            outputs = call()
            device.mark().synchronize()
            first = time.perf_counter() - start
            if engine == "copy" or race.is_right(
                engine, work, feeds, engines.to_numpy(work, outputs), want
            ):
                calls[engine], row["first_call_s"][engine] = call, first
            else:
                row["failed"][engine] = f"wrong result (seed {seed})"
        except Exception as error:  # a peer may fail in any way
            row["failed"][engine] = race.in_brief(error)
    # The host's part of a call is what a test of latency is about.
    row |= take_turns(calls, device, rounds, stall=kind != "latency")
    ms = row["ms"]
    if "copy" in ms and "tilefold" in ms:
        row["share"] = ms["copy"] / ms["tilefold"]
    return row | race.lead(ms)


def host_notes(rows: list[Row]) -> Iterator[str]:
    for engine in ENGINES:
        if names := [row["workload"] for row in rows if engine in row["with_host"]]:
            yield f"{engine}: the time may include the host's in {', '.join(names)}"


def verdicts(rows: list[Row]) -> Iterator[str]:
    """A target is missed if any memory-bound graph lacks its figure."""
    rows = [row for row in rows if row["bound"] == "memory"]
    if shares := [row["share"] for row in rows if "share" in row]:
        good = sum(share >= TARGET_SHARE for share in shares)
        yield (
            f"memory-bound, share of the copy's bandwidth: "
            f"geomean {statistics.geometric_mean(shares):.0%}, least {min(shares):.0%}; "
            f"{good} of {len(rows)} reach {TARGET_SHARE:.0%}: {_word(good == len(rows))}"
        )
    if leads := [row["lead"] for row in rows if "lead" in row]:
        mean = statistics.geometric_mean(leads)
        yield (
            f"memory-bound, lead over the faster peer: geomean {mean:.2f} "
            f"in {len(leads)} of {len(rows)}, against {TARGET_LEAD}: "
            f"{_word(mean >= TARGET_LEAD and len(leads) == len(rows))}"
        )


def _word(is_met: bool) -> str:
    return "target met" if is_met else "target missed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", type=Path, help="default: all in workloads/")
    parser.add_argument("--device", default="cuda", help="any but CUDA makes it a rehearsal")
    race.add_engines_option(parser, ENGINES, ENGINES)
    race.add_table_options(parser)
    parser.set_defaults(rounds=7)
    args = parser.parse_args()
    race.without_kernel_cache()
    works = [Workload.read(path) for path in args.workloads or race.PATHS]
    try:
        device = gpu_devices.choose(args.device)
    except Exception as error:  # PyTorch has several for a lack of CUDA
        parser.error(f"PyTorch must be there and see {args.device}: {race.in_brief(error)}")

    table = report.Table(["bound", "mb", *args.engines, "share", "lead"])
    print(
        f"{device.title}; cache of {device.cache_bytes / 2**20:.3g} MiB", table.heading(), sep="\n"
    )
    rows = []
    for work in works:
        rows.append(row := run(work, args.engines, device, args.rounds))
        print(table.line(row), flush=True)
        table.write(rows, args.json, args.markdown)  # a run that is cut short keeps its figures
    status = race.finish(rows, table, args)
    for line in [*host_notes(rows), *verdicts(rows)]:
        print(line)
    return status


if __name__ == "__main__":
    sys.exit(main())
