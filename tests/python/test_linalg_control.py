"""Branches and loops, printed as scf.if and scf.while.

TILEFOLD_SEEDS=1000:3000 runs those seeds in place of the usual ones.
"""

import os
import signal

import numpy as np
import pytest

import mlir_programs
import tilefold
from random_control import generate
from test_linalg_results import assert_agrees, draw
from test_tosa_control import ADD_X, NO, SUM_OR_ABS, YES, X, build, choose, count

pytestmark = pytest.mark.mlir

SEEDS = range(*map(int, os.environ.get("TILEFOLD_SEEDS", "0:4").split(":")))


def test_a_loop_carries_what_changes(tmp_path):
    model = build(ADD_X)
    pattern = """
        CHECK: scf.while ({{.+}} = %arg1) : (tensor<i32>, tensor<?xf32>)
        CHECK: scf.condition
        CHECK: } do {
        CHECK: ins(%carried{{[0-9]+}}, %arg1 :
        CHECK: scf.yield"""
    mlir_programs.file_check(model._lower("linalg"), pattern, tmp_path)
    results = assert_agrees(model, *({"n": count(trips), "x": X} for trips in (0, 1, 5)))
    assert [result["output0"][0] for result in results] == [1, 2, 6]


def test_only_the_branch_that_runs_checks_its_sizes():
    model = build(SUM_OR_ABS)
    calls = [(YES, X), (NO, X), (YES, X[:1]), (NO, X[:2])]
    assert_agrees(model, *({"c": c, "x": -X, "z": z} for c, z in calls))
    text = model._lower("linalg", {"c": NO, "x": X, "z": X[:2]})
    written = mlir_programs.run_driver(text, [{"c": YES, "x": X, "z": X[:2]}], -signal.SIGABRT)
    assert "(tosa.add): sizes that line up must be equal or 1" in written.decode()


def test_a_branch_that_no_call_can_run():
    model = build(SUM_OR_ABS, assume=["x.0 == 3", "z.0 == 2"])
    assert_agrees(model, {"c": NO, "x": -X, "z": X[:2]})


def test_a_scatter_in_a_branch_is_named():
    scatter = "%y = tosa.scatter %x, %i, %x : (!m, tensor<1x?xi32>, !m) -> !m"
    text = choose("%x: !m, %i: tensor<1x?xi32>", scatter, "%y = tosa.abs %x : (!m) -> !m", "!m")
    with pytest.raises(tilefold.Error, match=r"cannot express line \d+:\d+ \(tosa.scatter\)$"):
        build(text)._lower("linalg")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nests_of_branches_and_loops(seed):
    model = tilefold.compile(generate(seed)[0].encode())
    calls = []
    for rows, width, other_rows in [(3, 5, 3), (2, 21, 2), (0, 2, 0), (3, 5, 1)]:
        shapes = [(rows, width), (rows, width), (rows, 1), (1, 1), (other_rows, width)]
        calls.append({i.name: draw(shape, np.int32) for i, shape in zip(model.inputs, shapes)})
    assert_agrees(model, *calls)
