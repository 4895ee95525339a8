"""The benchmarks' own machinery: what it accepts as right, and what it reports."""

import dataclasses
import json
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

import chart
import engines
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
    assert limits.in_fresh_process(partial(limits.memory, Workload.parse("f", text)))["mb"] < 8


@pytest.mark.slow
def test_the_sweep_runs(tmp_path):
    options = ["--engines=tilefold,onnxruntime", "--rounds=1", f"--json={tmp_path}/out.json"]
    python(ROOT / "bench" / "sweep.py", "cache/sum/64*", *options)
    (result,) = json.loads((tmp_path / "out.json").read_text())
    assert result["workload"] == "cache/sum/64KiB"
    assert result["lead"] == result["ms"]["onnxruntime"] / result["ms"]["tilefold"]
