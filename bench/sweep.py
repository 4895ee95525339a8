"""Times tilefold and its peers over regimes, one at a time, in the manner of the race.

The regimes: the length of a row, each axis of a rank-4 tensor, data in cache, sorted and equal
data, odd sizes, matrix products, narrow types, one thread, and AVX2.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import engines
import race
import report
from regimes import POINTS
from report import Row

TURN_S = 0.03
MARGIN = 1.1


def has_avx512() -> bool:
    return "avx512f" in Path("/proc/cpuinfo").read_text().split()


def losses(rows: list[Row]) -> Iterator[str]:
    compared = sorted((row for row in rows if "lead" in row), key=lambda row: row["lead"])
    slow = [row for row in compared if row["lead"] * MARGIN < 1]
    yield (
        f"more than {MARGIN - 1:.0%} slower than the fastest peer: {len(slow)} of {len(compared)}"
        f" points, of which {sum(row['exempt'] for row in slow)} exempt"
    )
    for row in slow:
        fastest = min(engines.PEERS.keys() & row["ms"], key=row["ms"].get)
        mark = " (exempt)" if row["exempt"] else ""
        yield f"  {row['workload']:26}{1 / row['lead']:6.2f} times {fastest}{mark}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'rows/*' or '*top_k*'")
    parser.add_argument("--list", action="store_true", help="only name the points")
    race.add_options(parser, ["tilefold", *engines.PEERS])
    args = parser.parse_args()
    points = [POINTS[name] for name in race.matching(POINTS, args.patterns, parser)]

    if args.list:
        print(*(f"{p.name:28}{' x '.join(map(str, p.shape))}" for p in points), sep="\n")
        return 0
    if any(point.avx2 for point in points):
        if has_avx512():
            print("avx2/*: all are capped but ONNX Runtime, which has no such setting")
        else:
            print("avx2/*: not repeated, since without AVX-512 all other points are in that regime")
            points = [point for point in points if not point.avx2]

    table = report.Table([*args.engines, "lead"])
    print(table.heading())
    rows = []
    # A process takes its threads and its instruction set once.
    for (one_thread, avx2), group in itertools.groupby(points, lambda p: (p.one_thread, p.avx2)):
        threads = 1 if one_thread else args.threads
        with race.servers(race.serve, args.engines, threads, avx2) as pipes:
            for point in group:
                row = race.race(point.workload(), pipes, args.rounds, TURN_S)
                rows.append(row | {"exempt": point.exempt})
                print(table.line(row), flush=True)
    status = race.finish(rows, table, args)
    print(*losses(rows), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
