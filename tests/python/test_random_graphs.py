"""Random graphs, each compiled once and run at several sizes, against NumPy.

TILEFOLD_SEEDS=1000:3000 runs those seeds in place of the usual ones.
"""

import os

import numpy as np
import onnx
import pytest

import tilefold
from random_graphs import generate
from random_graphs.builder import RUNS
from random_graphs.reference import FLOATS

SEEDS = range(*map(int, os.environ.get("TILEFOLD_SEEDS", "0:300").split(":")))


def difference(actual, value, run):
    """What is wrong with `actual`, if anything."""
    expected, error = value.runs[run]
    if (actual.dtype, actual.shape) != (value.dtype, expected.shape):
        return f"is {actual.dtype}{actual.shape}, not {value.dtype}{expected.shape}"
    right = actual == expected
    if value.dtype in FLOATS:
        wide = actual.astype(np.float64)
        with np.errstate(invalid="ignore"):
            right |= (np.abs(wide - expected) <= error) | (np.isnan(wide) & np.isnan(expected))
    if right.all():
        return None
    at = tuple(np.argwhere(~right)[0].tolist())
    return (
        f"has {np.count_nonzero(~right)} of {right.size} elements wrong, "
        f"first at {at}: {actual[at]}, not {expected[at]} within {error[at]:.3g}"
    )


def fault(graph, outputs, seed, runs=range(RUNS)):
    """A description of the first wrong result, if there is one."""
    proto = graph.model(outputs)
    options = {"isa": "avx2" if seed % 3 == 0 else None, "threads": [None, 1, 2, 3, 7][seed % 5]}
    model = tilefold.compile(proto, **options)
    for run in runs:
        feeds = graph.feeds(proto, run)
        for name, execute in [("the evaluator", model._evaluate), ("generated code", model.run)]:
            results = execute(feeds)
            for value in outputs:
                if problem := difference(results[value.name], value, run):
                    shapes = {name: array.shape for name, array in feeds.items()}
                    return f"with {name}, {options} and {shapes}, {value.name} {problem}"
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_agrees_with_numpy(seed):
    graph, outputs = generate(seed)
    # Printed first, so that it is there after an exception too.
    print(onnx.printer.to_text(graph.model(outputs)))
    print({name: sizes for sizes, name in graph.dim_names.items()})
    assert fault(graph, outputs, seed) is None
