"""From Dynamo's graph to a function: what PyTorch does first, and what the user is told."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.aot_autograd import make_boxed_func
from torch.autograd import forward_ad

from tilefold._options import refuse
from tilefold._torch.assembly import assemble
from tilefold._torch.nodes import tensors_of
from tilefold._torch.overlaps import guard_overlaps
from tilefold._torch.partition import Partition
from tilefold._torch.pieces import Piece
from tilefold._torch.recording import Recorder
from tilefold._torch.reports import report_change_of_storage, report_gradients, report_refusals
from tilefold._torch.settings import Settings

_MODES = (None, "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
# AOTAutograd cannot take these out of a graph, as it does other writes.
_CHANGES_OF_STORAGE = ("aten.shallow_copy_data_", "aten.set_", "inductor.resize_storage_bytes_")


def compile_graph(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """The keywords are those of `torch.compile`. Inductor's modes mean nothing here."""
    if mode not in _MODES:
        refuse("mode", f"one of {_MODES}", mode)
    settings = Settings.checked(options or {})
    if _returns_gradients(module) or _takes_forward_gradients():
        report_gradients(module.graph)
        return module.forward  # type: ignore[no-any-return]
    if any(str(node.target).startswith(_CHANGES_OF_STORAGE) for node in module.graph.nodes):
        report_change_of_storage(module.graph)
        return module.forward  # type: ignore[no-any-return]
    # AOTAutograd gives a graph of ATen ops without mutation, and itself writes to the inputs and
    # makes the outputs that are views of those.
    backend = aot_autograd(
        inference_compiler=functools.partial(_compile_aten, settings=settings),
        fw_compiler=_leave_to_pytorch,
    )
    # Replaying views serves only gradients, and goes wrong where the inputs share memory.
    with config.patch(view_replay_for_aliased_outputs=False):
        compiled = guard_overlaps(backend(module, example_inputs), module, example_inputs)
    report_once = functools.cache(lambda: report_gradients(module.graph))

    # Dynamo does not compile again for dual tensors, whose tangents would be dropped.
    def call(*inputs: Any) -> Any:
        if not _takes_forward_gradients():
            return compiled(*inputs)
        report_once()
        return module.forward(*inputs)

    return call


def _takes_forward_gradients() -> bool:
    return bool(forward_ad._current_level >= 0)


def _returns_gradients(module: fx.GraphModule) -> bool:
    results = module.graph.output_node().all_input_nodes
    computed = [node.meta.get("example_value") for node in results if node.op != "placeholder"]
    return any(tensor.grad_fn is not None for tensor in tensors_of(computed))


def _leave_to_pytorch(module: fx.GraphModule, example_inputs: Sequence[Any]) -> Any:
    """For gradients that no result shows, as when an input is written to."""
    report_gradients(module.graph)
    return make_boxed_func(module.forward)


def _compile_aten(module: fx.GraphModule, example_inputs: Sequence[Any], settings: Settings) -> Any:
    refusals: dict[fx.Node, str] = {}
    # Only recording an op tells whether it can be done, and each that cannot moves the borders.
    while True:
        partition = Partition(module.graph, refusals)
        known = len(refusals)
        recorders = {level: Recorder(partition, level, refusals) for level in partition.levels}
        if len(refusals) == known:
            break
    pieces = {level: Piece(recorder, settings) for level, recorder in recorders.items()}
    report_refusals(refusals, len(pieces))
    return make_boxed_func(assemble(module, partition, pieces).forward)
