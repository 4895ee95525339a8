"""An ONNX model as nodes that can be cut apart, and the models that some of them make."""

import heapq
import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from tilefold._native import Error

# Initialisers that are no inputs came with the first. Later ones add only what opsets say too, and
# ONNX Runtime refuses those that it does not know yet.
_IR_VERSIONS = range(4, 11)


@dataclass(frozen=True, eq=False)
class Node:
    proto: onnx.NodeProto
    inputs: list[str]  # with what its subgraphs use from outside
    outputs: list[str]

    def __str__(self) -> str:
        return f'node "{self.proto.name or self.outputs[0]}" ({self.proto.op_type})'


class Graph:
    """The nodes that `outputs` need, in order of dependence, with local functions expanded.

    Functions that are among `whole` stay calls.
    """

    def __init__(self, model: onnx.ModelProto, outputs: Sequence[str], whole: Collection[str]):
        graph = model.graph
        self.weights = {tensor.name: tensor for tensor in graph.initializer}
        # In older files each initialiser is an input, but only as a formality.
        formal = self.weights if model.ir_version < _IR_VERSIONS[0] else {}
        self.inputs = {value.name: value for value in graph.input if value.name not in formal}
        self.sparse_weights = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        self.declared_outputs = {value.name: value for value in graph.output}
        self.outputs = list(outputs or [value.name for value in graph.output])
        for name in self.outputs:
            if name not in self.declared_outputs:
                raise Error(f'the model has no output "{name}"')
        self._bare = _expanded(model, whole)
        given = {*self.inputs, *self.weights, *self.sparse_weights}
        self.nodes = _needed(_sorted(self._bare.graph.node, given), self.outputs)
        self.positions = {node: k for k, node in enumerate(self.nodes)}
        self.producers = {name: node for node in self.nodes for name in node.outputs}
        for name in self.outputs:
            if name not in self.producers and name not in given:
                raise Error(f'nothing defines the output "{name}"')

    def is_weight(self, name: str) -> bool:
        return name in self.weights or name in self.sparse_weights

    def model_of(
        self,
        nodes: Iterable[onnx.NodeProto],
        inputs: Mapping[str, onnx.TypeProto],
        outputs: Iterable[str],
        weights: Iterable[str] = (),
    ) -> onnx.ModelProto:
        model = onnx.ModelProto(
            ir_version=min(max(self._bare.ir_version, _IR_VERSIONS[0]), _IR_VERSIONS[-1]),
            opset_import=self._bare.opset_import,
            functions=self._bare.functions,
        )
        graph = model.graph
        graph.name = "piece"
        graph.node.extend(nodes)
        graph.input.extend(onnx.ValueInfoProto(name=k, type=kind) for k, kind in inputs.items())
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        for name in weights:
            if name in self.weights:
                graph.initializer.append(self.weights[name])
            else:
                graph.sparse_initializer.append(self.sparse_weights[name])
        return model


def load(source: bytes, is_path: bool) -> onnx.ModelProto | None:
    """The model without its external data, or None if it is no ONNX model."""
    try:
        if is_path:
            model = onnx.load_model(os.fsdecode(source), "protobuf", load_external_data=False)
        else:
            model = onnx.load_model_from_string(source)
    except (OSError, DecodeError):
        return None
    return model if model.graph.output else None


def is_among(node: onnx.NodeProto, ops: Collection[str]) -> bool:
    return node.op_type in ops or f"{node.domain or 'ai.onnx'}.{node.op_type}" in ops


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nested_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and all those within them."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)


def _uses(node: onnx.NodeProto) -> list[str]:
    names = list(node.input)
    for graph in subgraphs(node):
        own = {value.name for value in itertools.chain(graph.input, graph.initializer)}
        own.update(tensor.values.name for tensor in graph.sparse_initializer)
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in _uses(inner)]
        names += [name for name in used + [each.name for each in graph.output] if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def _expanded(model: onnx.ModelProto, whole: Collection[str]) -> onnx.ModelProto:
    """A model of the nodes alone, so that no weight is copied."""
    bare = onnx.ModelProto(
        ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions
    )
    bare.graph.node.extend(model.graph.node)
    if not model.functions:
        return bare
    known = {entry.domain for entry in bare.opset_import}
    needed = {entry.domain: entry for each in model.functions for entry in each.opset_import}
    bare.opset_import.extend(entry for domain, entry in needed.items() if domain not in known)
    # The names that the inliner makes up must differ from these.
    values = itertools.chain(model.graph.input, model.graph.initializer)
    bare.graph.input.extend(onnx.ValueInfoProto(name=value.name) for value in values)
    calls = [onnx.NodeProto(domain=each.domain, op_type=each.name) for each in model.functions]
    kept = [(call.domain, call.op_type) for call in calls if is_among(call, whole)]
    try:
        return onnx.inliner.inline_selected_functions(bare, kept, exclude=True)
    except (onnx.checker.ValidationError, RuntimeError) as error:
        raise Error(f"the model's functions cannot be expanded: {error}") from None


def _sorted(protos: Iterable[onnx.NodeProto], given: Collection[str]) -> list[Node]:
    """In order of dependence, and otherwise in the order given."""
    nodes = [Node(each, _uses(each), list(filter(None, each.output))) for each in protos]
    nodes = [node for node in nodes if node.outputs]
    consumers: dict[str, list[int]] = {}
    for name in (name for node in nodes for name in node.outputs):
        if name in consumers or name in given:
            raise Error(f'"{name}" is defined twice')
        consumers[name] = []
    waiting = [0] * len(nodes)
    for k, node in enumerate(nodes):
        for name in node.inputs:
            if name in consumers:
                consumers[name].append(k)
                waiting[k] += 1
            elif name not in given:
                raise Error(f'{node} uses "{name}", which nothing defines')
    ready, order = [k for k, count in enumerate(waiting) if count == 0], []
    while ready:
        order.append(nodes[heapq.heappop(ready)])
        for k in (k for name in order[-1].outputs for k in consumers[name]):
            waiting[k] -= 1
            if waiting[k] == 0:
                heapq.heappush(ready, k)
    for node in itertools.compress(nodes, waiting):
        raise Error(f"{node} depends on a cycle of nodes")
    return order


def _needed(nodes: list[Node], outputs: Iterable[str]) -> list[Node]:
    names, kept = set(outputs), []
    for node in reversed(nodes):
        if not names.isdisjoint(node.outputs):
            names.update(node.inputs)
            kept.append(node)
    return kept[::-1]
