"""Arguments that share memory with one that the graph writes to.

AOTAutograd takes how they overlap from the first call, and Dynamo has no guard for that.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._C._functorch import is_functorch_wrapped_tensor
from torch._subclasses import FakeTensor

from tilefold._torch.reports import report_overlap


class _Overlap(NamedTuple):
    positions: tuple[int, int]
    offsets: tuple[int, int]


def guard_overlaps(
    compiled: Callable[..., Any], module: fx.GraphModule, example_inputs: Sequence[Any]
) -> Callable[..., Any]:
    """A call whose arguments overlap otherwise than the example's runs `module` in PyTorch."""
    tensors = [k for k, x in enumerate(example_inputs) if _is_strided(x) and not x.is_meta]
    written = _written(module.graph, tensors)
    if not written:
        return compiled
    # Two tensors over one NumPy array have a storage each, so PyTorch does not see them overlap.
    expected = {
        overlap
        for overlap in _overlaps(example_inputs, tensors, written)
        if torch._C._is_alias_of(*[example_inputs[k] for k in overlap.positions])
    }

    def run(*arguments: Any) -> Any:
        if _overlaps(arguments, tensors, written) == expected:
            return compiled(*arguments)
        report_overlap(module.graph)
        return module.forward(*arguments)

    return run


def _is_strided(x: Any) -> bool:
    """Subclasses, and the wrappers of `vmap`, need have no storage."""
    is_plain = type(x) in (torch.Tensor, torch.nn.Parameter, FakeTensor)
    return is_plain and x.layout == torch.strided and not is_functorch_wrapped_tensor(x)


def _written(graph: fx.Graph, tensors: Sequence[int]) -> set[int]:
    """A write counts up a version, though through `.data` not that of the argument itself."""
    fakes = [node.meta.get("example_value") for node in graph.nodes]
    changed = {x.untyped_storage() for x in fakes if _is_strided(x) and x._version}
    arguments = graph.find_nodes(op="placeholder")
    return {k for k in tensors if arguments[k].meta["example_value"].untyped_storage() in changed}


def _overlaps(
    arguments: Sequence[Any], tensors: Sequence[int], written: Collection[int]
) -> set[_Overlap]:
    found = set()
    open_spans: list[tuple[int, int]] = []  # the ends of those that start earlier, and whose
    for start, k in sorted((arguments[k].data_ptr(), k) for k in tensors if arguments[k].numel()):
        open_spans = [(end, j) for end, j in open_spans if end > start]
        for _, j in open_spans:
            if j in written or k in written:
                offsets = arguments[j].storage_offset(), arguments[k].storage_offset()
                found.add(_Overlap((j, k), offsets))
        open_spans.append((start + _bytes_spanned(arguments[k]), k))
    return found


def _bytes_spanned(x: torch.Tensor) -> int:
    if x.is_contiguous():
        return int(x.nbytes)
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return int((last + 1) * x.itemsize)
