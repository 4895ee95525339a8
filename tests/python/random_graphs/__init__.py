"""Seeded random ONNX graphs with symbolic sizes, and what NumPy says their results are.

The sizes of all runs are drawn first, and each node is computed for every run as it is added. So a
size is just a tuple with one number for each run, and whether an op is valid and its result well
defined is decided by looking at the data.
"""

import contextlib

import numpy as np

from .builder import Builder
from .reference import UnsuitableError
from .steps import STEPS

__all__ = ["generate"]


def generate(seed, lengths=(2, 3, 4, 6, 8, 12)):
    """A builder with a graph of one of so many steps, and the values that are its outputs."""
    graph = Builder(seed)
    graph.first_input()
    # Each graph favours a few steps, so that rare ones also meet each other and themselves.
    steps = [step for step, _ in STEPS]
    weights = [weight + (40 if graph.chance(0.12) else 0) for _, weight in STEPS]
    wanted = graph.random.choice(lengths)
    for _ in range(20 * wanted):
        step = graph.random.choices(steps, weights)[0]
        with np.errstate(all="ignore"), contextlib.suppress(UnsuitableError):
            graph.pool.append(step(graph, graph.pick()))
            wanted -= 1
        if wanted == 0:
            break
    return graph, graph.choose_outputs()
