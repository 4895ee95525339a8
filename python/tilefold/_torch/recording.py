"""Records the nodes of one piece as tilefold's ops."""

from typing import Any

import torch
from torch import fx

from tilefold import _native
from tilefold._array import Array
from tilefold._array.primitives import permuted
from tilefold._torch.inputs import Inputs, TensorInput
from tilefold._torch.layouts import Layout
from tilefold._torch.lowering import Lowerer
from tilefold._torch.nodes import is_item, is_number, value_of
from tilefold._torch.ops.table import UnsupportedError, require
from tilefold._torch.partition import Partition, Role
from tilefold._torch.symbols import expression_of
from tilefold._tracing import Trace, active


class _NodeTrace(Trace):
    """An op's origin is a node, where it is otherwise a line of Python."""

    node_name = ""

    def place(self) -> tuple[str, str]:
        return self.node_name, ""


class Recorder:
    """If it adds to `refusals`, what it has recorded is of no use."""

    def __init__(self, partition: Partition, level: int, refusals: dict[fx.Node, str]) -> None:
        self.trace = _NodeTrace()
        self.device = partition.device
        self.inputs = Inputs(partition.sources)
        self.nodes: list[fx.Node] = []  # in the order of recording, with the views
        self.outputs = {node: Layout(value_of(node)) for node in partition.outputs[level]}
        self._partition = partition
        self._refusals = refusals
        self._values: dict[fx.Node, Any] = {}
        token = active.set(self.trace)
        try:
            for node in partition.members[level]:
                self._record(node)
            self._finish()
        finally:
            active.reset(token)

    def _finish(self) -> None:
        for node, layout in self.outputs.items():
            self.trace.node_name = node.name
            result = permuted(self._tensor(node), layout.order)
            self.trace.recording.add_output(node.name, self.trace.id_of(result))
            self.inputs.symbols |= layout.symbols
        device, sources = self.device, self.inputs.sources
        tensors = [value_of(each.node) for each in sources if isinstance(each, TensorInput)]
        if device.type == "cuda" and not any(tensor.is_cuda for tensor in tensors):
            # With an input on the device, a call uses PyTorch's stream and its results stay there.
            self.inputs.add(
                lambda _: torch.empty(1, device=device, dtype=torch.bool), torch.bool, [1]
            )

    def _record(self, node: fx.Node) -> None:
        op = node.args[0] if is_item(node) else node
        if op in self._refusals:
            return
        try:
            self._values[node] = self._item(*node.args) if is_item(node) else self._lower(node)
            self.nodes.append(node)
        except (UnsupportedError, _native.Error) as error:
            self._refusals[op] = str(error).removeprefix(f"{op.name}: ")

    def _item(self, op: fx.Node, position: int) -> Any:
        item = self._values[op][position]
        require(item is not None, f"its result {position} is used")
        return item

    def _lower(self, node: fx.Node) -> Any:
        if self._partition.role[node] is Role.VIEW and (reason := self._partition.obstacle(node)):
            raise UnsupportedError(reason)
        for each in filter(is_number, node.all_input_nodes):  # in case PyTorch must run the node
            self.inputs.use(expression_of(value_of(each)))
        operands = [each for each in node.all_input_nodes if not is_number(each)]
        lowerer = Lowerer(self.inputs, [(value_of(each), self._tensor(each)) for each in operands])
        self.trace.node_name = node.name
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), value_of)
        return lowerer.apply(node.target, args, kwargs, value_of(node))

    def _tensor(self, node: fx.Node) -> Array:
        views, base = [], node
        while base not in self._values and self._partition.role[base] is Role.VIEW:
            views.append(base)
            base = base.args[0]
        for view in reversed(views):
            self._record(view)
        if node not in self._values:
            self._values[node] = self.inputs.tensor(node)
        return self._values[node]  # type: ignore[no-any-return]
