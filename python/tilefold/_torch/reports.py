"""Warnings about what runs in PyTorch."""

import collections
import os
import re
import warnings
from collections.abc import Iterable, Mapping

from torch import fx


def report_gradients(graph: fx.Graph) -> None:
    _warn(
        f"the graph{_place(graph.nodes)} needs gradients, so it runs in PyTorch; for inference, "
        "call it under torch.no_grad() or torch.inference_mode()"
    )


def report_change_of_storage(graph: fx.Graph) -> None:
    _warn(
        f"the graph{_place(graph.nodes)} replaces or resizes a tensor's storage, as `x.data = y` "
        "does, so it runs in PyTorch"
    )


def report_overlap(graph: fx.Graph) -> None:
    _warn(
        f"the graph{_place(graph.nodes)} writes to an argument, and was not compiled for the way "
        "that this call's arguments share memory, so the call runs in PyTorch"
    )


def report_refusals(refusals: Mapping[fx.Node, str], piece_count: int) -> None:
    alike = collections.defaultdict(list)
    for node, reason in refusals.items():
        alike[str(node.target), reason].append(node)
    lines = [f"\n  {op} ({len(nodes)}){_place(nodes)}: {why}" for (op, why), nodes in alike.items()]
    rest = {0: "", 1: ", and the rest is one piece"}.get(
        piece_count, f", and the rest is {piece_count} pieces"
    )
    if lines:
        _warn(f"these ops run in PyTorch{rest}:{''.join(lines)}")


def report_failure(error: Exception) -> None:
    _warn(f"a piece of the graph runs in PyTorch: {error}")


def _warn(message: str) -> None:
    warnings.warn(f"tilefold: {message}", RuntimeWarning, stacklevel=1)


def _place(nodes: Iterable[fx.Node]) -> str:
    """The line of the first node that has one, as in " at model.py:12"."""
    for node in nodes:
        if frames := re.findall(r'File "(.*)", line (\d+)', node.stack_trace or ""):
            path, number = frames[-1]
            return f" at {os.path.basename(path)}:{number}"
    return ""
