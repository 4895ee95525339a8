"""Random graphs, printed as Linalg and run by MLIR, against NumPy.

TILEFOLD_SEEDS=1000:3000 runs those seeds in place of the usual ones.
"""

import os

import pytest

import mlir_programs
import tilefold
from random_graphs import generate
from random_graphs.builder import RUNS
from test_random_graphs import difference

pytestmark = pytest.mark.mlir

SEEDS = range(*map(int, os.environ.get("TILEFOLD_SEEDS", "0:16").split(":")))
ROUTINES = {"TopK", "CumSum"}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_agrees_with_numpy(seed):
    graph, outputs = generate(seed)
    proto = graph.model(outputs)
    calls = [graph.feeds(proto, run) for run in range(RUNS)]
    try:
        results = mlir_programs.run(tilefold.compile(proto), calls)
    except tilefold.Error as error:
        routines = ROUTINES & {node.op_type for node in proto.graph.node}
        assert any(f"({op})" in str(error) for op in routines)
        return
    for run, result in enumerate(results):
        for value in outputs:
            assert difference(result[value.name], value, run) is None, (run, value.name)
