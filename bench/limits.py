"""Measures what must stay bounded however large or various the sizes are.

`memory` is the peak of a large call beyond its inputs and outputs. `variants` is how many kernel
variants each of the race's workloads compiles over many random sizes.
"""

import argparse
import ctypes
import json
import math
import resource
from functools import partial
from pathlib import Path

import numpy as np

import engines
import race
import tilefold
from report import Row
from workload import Workload, element_type

TARGET_MB = 64
TARGET_VARIANTS = 8
HEADROOM = 2 * 2**30  # of address space, so that a stored intermediate cannot swamp the machine
CHECKED_ROWS = 8
MOST_ELEMENTS = 2**20
MOST_FLOPS = 2**27

NEIGHBOURS = """
<ir_version: 10, opset_import: ["": 18], metadata_props: ["sizes": "Q=10000 N=100000 D=64"]>
nearest_ten (float[Q,D] q, float[N,D] p) => (float[Q,10] near, int64[Q,10] which)
<int64[1] first = {0}, int64[1] k = {10}, float two = {2}>
{
  pt = Transpose<perm=[1,0]>(p)
  qp = MatMul(q, pt)
  pp = Mul(pt, pt)
  pn = ReduceSum(pp, first)
  t = Mul(qp, two)
  d = Sub(pn, t)
  near, which = TopK<axis=-1, largest=0>(d, k)
}"""


def large_workloads(works: dict[str, Workload]) -> list[Workload]:
    return [
        works["attention"].at(S=8192),
        works["nearest_centroid"].at(N=10**6),
        Workload.parse("nearest_ten", NEIGHBOURS),
    ]


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(dict(line.split(":", 1) for line in lines)[field].split()[0])


def first_rows_agree(work: Workload, feeds: engines.Feeds, outputs: list[np.ndarray]) -> bool:
    """Each row of the first input has results of its own, and NumPy can afford a few."""
    name, rows = next(iter(feeds.items()))

    def cut(array: np.ndarray) -> np.ndarray:
        return array.take(range(CHECKED_ROWS), rows.ndim - 2)

    want = engines.reference(work, feeds | {name: cut(rows)})
    return race.agrees(work, [cut(output) for output in outputs], want)


def memory(work: Workload) -> Row:
    model = tilefold.compile(work.model)
    model.run(work.at(**dict.fromkeys(work.sizes, 16)).inputs(0))  # brings the compiler's pages in
    feeds = work.inputs(0)
    ctypes.CDLL(None).malloc_trim(0)  # or the call could use freed memory unseen
    cap = status_bytes("VmSize") + HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_bytes("VmRSS")
    try:
        outputs = list(model.run(feeds).values())
    except (tilefold.Error, MemoryError) as error:
        return {"met": False, "text": f"failed with {HEADROOM >> 30} GiB to spare: {error}"}
    mb = max(0, status_bytes("VmHWM") - before - sum(a.nbytes for a in outputs)) / 1e6
    if not first_rows_agree(work, feeds, outputs):
        raise AssertionError(f"{work.name}: wrong result")
    return {"met": mb < TARGET_MB, "text": f"{mb:.1f} MB", "mb": mb}


def at_random_sizes(work: Workload, rng: np.random.Generator) -> Workload:
    """Each size is log-uniform from its least, among the combinations that are quick to run."""
    while True:
        sizes = {
            name: int(n * (MOST_ELEMENTS / n) ** rng.random()) for name, n in work.least().items()
        }
        drawn = work.at(**sizes)
        elements = max(math.prod(drawn.shape(value)) for value in work.model.graph.input)
        if elements <= MOST_ELEMENTS and drawn.quantity("flops") <= MOST_FLOPS:
            return drawn


def variants(work: Workload, calls: int) -> Row:
    model, rng = tilefold.compile(work.model), np.random.default_rng(0)
    for _ in range(calls):
        drawn = at_random_sizes(work, rng)
        model(*(np.zeros(drawn.shape(v), element_type(v)) for v in work.model.graph.input))
    count = model.compilations
    return {"met": count <= TARGET_VARIANTS, "text": f"{count} variants", "variants": count}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'memory/*' or variants/top_k")
    parser.add_argument("--calls", type=int, default=1000, help="how many random sizes")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    race.without_kernel_cache()
    works = {path.stem: Workload.read(path) for path in race.PATHS}
    jobs = {f"memory/{work.name}": partial(memory, work) for work in large_workloads(works)}
    jobs |= {f"variants/{name}": partial(variants, w, args.calls) for name, w in works.items()}

    print(f"targets: under {TARGET_MB} MB, and at most {TARGET_VARIANTS} variants")
    rows: list[Row] = []
    for name in race.matching(jobs, args.patterns, parser):
        rows.append(row := {"name": name} | race.in_a_new_process(jobs[name]))
        print(f"{name:30}{'met' if row['met'] else 'MISSED':8}{row['text']}", flush=True)
    print(f"{sum(row['met'] for row in rows)} of {len(rows)} met")
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
