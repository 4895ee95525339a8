"""From a model that the compiler refuses, or that has ops named for ONNX Runtime, to its pieces."""

import os
from collections.abc import Collection, Sequence

import onnx
from onnx import helper

from tilefold._fallback.engines import Engines
from tilefold._fallback.external import data_folder
from tilefold._fallback.graph import Graph, load
from tilefold._fallback.partition import Piece, partition
from tilefold._fallback.pieces import Interface, Pieces, naming
from tilefold._fallback.steps import Compiled, Foreign, Step
from tilefold._fallback.survey import Survey
from tilefold._model import TensorInfo
from tilefold._native import Error
from tilefold._options import Request


def assemble(request: Request, named: Collection[str], *, takes_refused: bool) -> Pieces | None:
    """None if nothing would run in ONNX Runtime, which leaves the last word to the compiler."""
    model = load(request.source, request.is_path)
    if model is None:
        request.compile()  # says what is wrong with the file, unless it is MLIR text
        if named:
            raise Error("fallback_ops needs an ONNX model, but this is MLIR text")
        return None
    file = os.fsdecode(request.source) if request.is_path else ""
    with naming(file), data_folder(request, model) as folder:
        graph, engines = Graph(model, request.outputs, named), Engines(request, folder)
        survey = Survey(graph, engines, named, takes_refused=takes_refused)
        return _build(file, graph, survey, engines, request.assume) if survey.foreign else None


def _build(
    file: str, graph: Graph, survey: Survey, engines: Engines, assume: Sequence[str]
) -> Pieces:
    steps = [_step(piece, graph, survey, engines, assume) for piece in _pieces(graph, survey)]
    inputs = [_info(name, value.type) for name, value in graph.inputs.items()]
    interface = Interface(
        inputs=[info for info in inputs if not graph.is_weight(info.name)],
        optional_inputs=[info for info in inputs if graph.is_weight(info.name)],
        outputs=[_output_info(name, graph, survey) for name in graph.outputs],
    )
    checker = _checker(graph, survey, list(graph.inputs))
    gate = Compiled(engines.compile(checker, assume), [each.name for each in checker.graph.input])
    return Pieces(file, interface, gate, steps)


def _pieces(graph: Graph, survey: Survey) -> list[Piece]:
    """An output that no node makes passes through a piece of its own, which copies it."""
    pieces = partition(graph, survey)
    for name in dict.fromkeys(graph.outputs):
        if name not in graph.producers:
            pieces.append(Piece(not _is_array(survey.types[name]), [], [name], [name]))
    return pieces


def _step(
    piece: Piece, graph: Graph, survey: Survey, engines: Engines, assume: Sequence[str]
) -> Step:
    fed = [name for name in piece.inputs if name in graph.inputs or not graph.is_weight(name)]
    model = graph.model_of(
        (node.proto for node in piece.nodes),
        {name: survey.types[name] for name in fed},
        piece.outputs,
        filter(graph.is_weight, piece.inputs),
    )
    if piece.is_foreign:
        nodes = [str(node) for node in piece.nodes if node in survey.foreign]
        return Foreign(model, survey.types, nodes, engines)
    # A piece is told the assumptions that are about its own sizes.
    own = _checker(graph, survey, [name for name in fed if name in graph.inputs])
    return Compiled(engines.compile(model, [a for a in assume if engines.attempt(own, [a])]), fed)


def _checker(graph: Graph, survey: Survey, names: list[str]) -> onnx.ModelProto:
    """A model that computes nothing, but checks the required arrays among `names`."""
    types = {
        name: survey.types[name]
        for name in names
        if _is_array(survey.types[name])
        and survey.types[name].tensor_type.HasField("shape")
        and not graph.is_weight(name)
    }
    nothing = helper.make_tensor("+".join(["nothing", *types]), onnx.TensorProto.BOOL, [0], [])
    model = graph.model_of([], types, [nothing.name])
    model.graph.initializer.append(nothing)
    return model


def _is_array(kind: onnx.TypeProto) -> bool:
    """Whether it is a tensor of one of the compiler's types."""
    element, types = kind.tensor_type.elem_type, onnx.TensorProto
    return element == types.BFLOAT16 or (0 < element <= types.UINT64 and element != types.STRING)


def _output_info(name: str, graph: Graph, survey: Survey) -> TensorInfo:
    """A size that inference has lost gets the name that the model declares."""
    found, declared = (
        _info(name, survey.types[name]),
        _info(name, graph.declared_outputs[name].type),
    )
    if found.shape is None or declared.shape is None or len(found.shape) != len(declared.shape):
        return found
    pairs = zip(found.shape, declared.shape, strict=True)
    sizes = [stated if size == "?" and isinstance(stated, str) else size for size, stated in pairs]
    return TensorInfo(name, found.dtype, tuple(sizes))


def _info(name: str, kind: onnx.TypeProto) -> TensorInfo:
    tensor = kind.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    sizes = [
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else axis.dim_param or "?"
        for axis in tensor.shape.dim
    ]
    return TensorInfo(name, dtype, tuple(sizes) if tensor.HasField("shape") else None)
