"""The benchmarks' own machinery: what it accepts as right, and what it reports."""

import dataclasses
import json
from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import chart
import engines
import gpu_race
import limits
import race
import regimes
import report
import sweep
from programs import ROOT, python
from workload import Workload

GRAPHS = {(p.graph, p.dtype, p.axis, p.order): p for p in regimes.POINTS.values()}


def small(point):
    return dataclasses.replace(point, shape=(5, 37, 11, 3)[: len(point.shape)]).workload()


def row(name, ms, exempt=False):
    lead = min(time for engine, time in ms.items() if engine != "tilefold") / ms["tilefold"]
    return {"workload": name, "ms": ms, "lead": lead, "exempt": exempt}


ROWS = [
    row("rows/a", {"tilefold": 1.05, "xla": 1.0}),
    row("rows/<b>", {"tilefold": 3.0, "xla": 2.0, "torch": 1.0}),
    row("f16/linear", {"tilefold": 2.0, "torch": 1.0}, exempt=True),
    row("f16/sum", {"tilefold": 1.0, "torch": 4.0}),
]


@pytest.mark.parametrize("point", GRAPHS.values(), ids=lambda point: point.name)
def test_a_sweep_graph_agrees_with_numpy_and_a_wrong_result_does_not(point):
    work = small(point)
    feeds = work.inputs(0)
    want = engines.reference(work, feeds)
    got = engines.to_numpy(work, engines.tilefold(work, feeds, 1)())
    assert race.agrees(work, got, want)
    got[-1].flat[got[-1].argmax()] += np.abs(got[-1]).max() // 4 + 1
    assert not race.agrees(work, got, want)


def test_a_peer_may_break_ties_otherwise_but_not_miss_the_best():
    work = small(regimes.POINTS["order/top_k/equal"])
    feeds = work.inputs(0)
    values, places = want = engines.reference(work, feeds)
    assert race.agrees_but_for_ties(work, feeds, [values, places + 1], want)
    feeds["x"][0, regimes.TOP] = 0
    assert not race.agrees_but_for_ties(work, feeds, [values, places + 1], want)


def test_the_sweep_lists_its_losses_worst_first():
    head, *lines = sweep.losses(ROWS)
    assert head.endswith("2 of 4 points, of which 1 exempt")
    assert [line.split() for line in lines] == [
        ["rows/<b>", "3.00", "times", "torch"],
        ["f16/linear", "2.00", "times", "torch", "(exempt)"],
    ]


def test_an_absent_peer_is_a_dash_in_the_table():
    lines = report.Table(["tilefold", "xla", "lead"]).markdown(ROWS[-1:]).splitlines()
    assert lines[0] == "| ms | tilefold | XLA | lead |"
    assert lines[2] == "| f16/sum | 1 | - | 4.00 |"


def test_the_chart_puts_losses_left_of_one():
    svg = ElementTree.fromstring(chart.draw({"A & B": ROWS}))
    even = float(svg.find("{*}line[@class='even']").get("x1"))
    left = [dot[0].text for dot in svg.findall("{*}circle") if float(dot.get("cx")) < even]
    assert left == ["rows/a: 0.95", "rows/<b>: 0.33", "f16/linear: 0.50"]


def test_random_sizes_reach_from_one_to_long():
    work, rng = Workload.read(ROOT / "bench/workloads/top_k.onnxtxt"), np.random.default_rng(0)
    drawn = [limits.at_random_sizes(work, rng).sizes for _ in range(300)]
    assert min(sizes["B"] for sizes in drawn) == 1
    assert min(sizes["V"] for sizes in drawn) >= 50
    assert 10**5 < max(sizes["V"] for sizes in drawn) <= limits.MOST_ELEMENTS


def test_peak_memory_leaves_out_inputs_and_outputs():
    text = """<ir_version: 10, opset_import: ["": 18], metadata_props: ["sizes": "M=4000 N=1000"]>
    f (float[M,N] x) => (float[M,N] y) { y = Relu(x) }"""
    assert race.in_a_new_process(limits.memory, Workload.parse("f", text))["mb"] < 8


def test_the_footprint_counts_outputs_whose_sizes_are_not_named():
    work = Workload.read(ROOT / "bench/workloads/max_pool.onnxtxt").at(B=1, C=2, H=6, W=10)
    assert work.footprint() == (4 * (120 + 30), 4 * 120)


@pytest.mark.parametrize("cache", [2**16, 50 * 2**20])
def test_the_gpu_race_exceeds_the_cache_and_leaves_room(cache):
    works = [Workload.read(path) for path in race.PATHS]
    assert [work.name for work in works if gpu_race.bound(work) == "latency"] == ["tiny_head"]
    assert sum(gpu_race.bound(work) == "memory" for work in works) == 16
    for work in (work for work in works if work.name != "tiny_head"):
        traffic, between = gpu_race.scaled(work, cache).footprint()
        assert traffic >= 8 * cache or gpu_race.bound(work) == "arithmetic", work.name
        assert traffic < 16 * cache and between < 256 * cache, work.name


class Queue:
    """A device that runs behind its host. Both clocks are in ms."""

    host = device = 0

    def call(self, on_host, on_device, waits=False):
        self.host += on_host
        self.device = max(self.device, self.host) + on_device
        if waits:
            self.host = self.device

    def stall(self):
        self.call(0, 100)

    def mark(self):
        at = max(self.device, self.host)
        return SimpleNamespace(
            at=at,
            query=lambda: self.host >= at,
            synchronize=lambda: self.call(0, 0, waits=True),
            elapsed_time=lambda end: end.at - at,
        )


def test_a_turn_on_a_gpu_leaves_out_the_host_or_says_that_it_could_not():
    queue = Queue()
    calls = {
        "tilefold": partial(queue.call, 5, 1),
        "torch": partial(queue.call, 5, 1, waits=True),
        "inductor": partial(queue.call, 50, 1),
    }
    stalled = gpu_race.take_turns(calls, queue, 3, stall=True)
    assert stalled["ms"]["tilefold"] == 1
    assert stalled["with_host"] == ["torch", "inductor"]
    bare = gpu_race.take_turns(calls, queue, 3, stall=False)
    assert bare["ms"]["tilefold"] > 5
    assert bare["with_host"] == list(calls)


def test_the_gpu_targets_are_for_all_memory_bound_graphs_and_no_others():
    def words(*rows):
        return [line.split()[-1] for line in gpu_race.verdicts(list(rows))]

    good = {"bound": "memory", "share": 0.95, "lead": 1.5}
    assert words(good, {"bound": "arithmetic", "lead": 0.1}) == ["met", "met"]
    assert words(good, good | {"share": 0.84, "lead": 1.2}) == ["missed", "met"]
    assert words(good, good | {"lead": 1.1}) == ["met", "missed"]
    assert words(good, {"bound": "memory"}) == ["missed", "missed"]


@pytest.mark.slow
def test_the_sweep_runs(tmp_path):
    options = ["--engines=tilefold,onnxruntime", "--rounds=1", f"--json={tmp_path}/out.json"]
    python(ROOT / "bench" / "sweep.py", "cache/sum/64*", *options)
    (result,) = json.loads((tmp_path / "out.json").read_text())
    assert result["workload"] == "cache/sum/64KiB"
    assert result["lead"] == result["ms"]["onnxruntime"] / result["ms"]["tilefold"]
