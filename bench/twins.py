"""What the races between another front end and its ONNX twins share."""

import argparse
import functools
import statistics
from collections.abc import Collection, Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import engines
import race
import report
from report import Row
from workload import Workload


def twin(name: str) -> Workload:
    """The ONNX graph of that name, which also gives the sizes, the inputs and the right outputs."""
    return Workload.read(Path(__file__).with_name("workloads") / f"{name}.onnxtxt")


def serve(
    all_engines: dict[str, engines.Engine], name: str, threads: int, pipe: Connection
) -> None:
    race.answer_requests(all_engines[name], threads, pipe)


def with_ratios(row: Row) -> Row:
    ms, ratios = row["ms"], {}
    if {"tilefold", "onnx"} <= ms.keys():
        ratios["over_onnx"] = ms["tilefold"] / ms["onnx"]
    if {"tilefold", "iree"} <= ms.keys():
        ratios["lead"] = ms["iree"] / ms["tilefold"]
    return row | ratios


def against_onnx(rows: list[Row]) -> Iterator[str]:
    if ratios := {row["workload"]: row["over_onnx"] for row in rows if "over_onnx" in row}:
        mean, most = statistics.geometric_mean(ratios.values()), max(ratios.values())
        yield f"time over ONNX's: geomean {mean:.2f}, most {most:.2f}"
        slower = [name for name, ratio in ratios.items() if ratio > 1.1]
        yield f"more than 10% slower: {', '.join(slower) or 'none'}"


def main(about: str, known: Collection[str], all_engines: dict[str, engines.Engine]) -> int:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("patterns", nargs="*", help="such as 'argmax_*'; default: all")
    race.add_options(parser, all_engines, all_engines)
    args = parser.parse_args()
    names = race.matching(known, args.patterns, parser)

    table = report.Table([*args.engines, "over_onnx", *["lead"] * ("iree" in args.engines)])
    print(table.heading())
    rows = []
    with race.servers(functools.partial(serve, all_engines), args.engines, args.threads) as pipes:
        for name in names:
            rows.append(row := with_ratios(race.race(twin(name), pipes, args.rounds)))
            print(table.line(row), flush=True)
    status = race.finish(rows, table, args)
    print(*against_onnx(rows), sep="\n")
    return status
