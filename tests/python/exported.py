"""Runs exported models outside tilefold: in ONNX Runtime, or where that lacks a type, in onnx."""

import functools

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from placements import BFLOAT16
from tilefold import _native
from tilefold._model import _LEVELS

# The tests that `--exported` leaves out, by the start of their names.
NOT_FOR_EXPORTS = {
    "test_special_values": "ONNX Runtime's Where loses the sign of -0",
    "test_formula[O[i] = sum over k of V[i + k] * W[k]-arguments4": "its Conv needs one window",
    "test_assume_finite_reaches_the_bodies": "it looks at an identity",
    "test_only_the_branch_that_runs_needs_its_memory": "it looks at the runtime's own error",
}


def through_float32(graph):
    """ONNX Runtime's Python takes no bfloat16."""
    halves = [v for v in graph.input if v.type.tensor_type.elem_type == TensorProto.BFLOAT16]
    results = [v for v in graph.output if v.type.tensor_type.elem_type == TensorProto.BFLOAT16]
    for tensor in graph.initializer:
        tensor.name += "!unused" * any(tensor.name == value.name for value in halves)
    for value in halves:
        cast = helper.make_node("Cast", [f"{value.name}!in"], [value.name], to=TensorProto.BFLOAT16)
        graph.node.insert(0, cast)
        value.name, value.type.tensor_type.elem_type = cast.input[0], TensorProto.FLOAT
    for value in results:
        cast = helper.make_node("Cast", [value.name], [f"{value.name}!out"], to=TensorProto.FLOAT)
        graph.node.append(cast)
        value.name, value.type.tensor_type.elem_type = cast.output[0], TensorProto.FLOAT


@functools.lru_cache(4)
def engine(data):
    onnx.checker.check_model(data, full_check=True)
    model = onnx.load_model_from_string(data)
    through_float32(model.graph)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return model.graph, onnxruntime.InferenceSession(model.SerializeToString(), options)
    except NoKernel:
        return model.graph, ReferenceEvaluator(model)


def run(data, feeds):
    """The outputs by name of a model file's bytes, which must be valid."""
    graph, session = engine(data)
    arrays = {}
    for name, fed in feeds.items():
        array = np.asarray(fed)
        if array.dtype == BFLOAT16:
            name, array = f"{name}!in", array.astype(np.float32)
        arrays[name] = np.require(array, array.dtype.newbyteorder("="), "C")
    with np.errstate(all="ignore"):
        # ONNX Runtime's int64 is C's long long, and NumPy's own is long.
        results = [np.asarray(y).view(y.dtype.name) for y in session.run(None, arrays)]
    return {
        value.name.removesuffix("!out"): array.astype(BFLOAT16) if "!out" in value.name else array
        for value, array in zip(graph.output, results)
    }


def ops(data):
    """The ops of the main graph."""
    return [node.op_type for node in onnx.load_model_from_string(data).graph.node]


def reroute(setattr):
    """From now on, a call that succeeds gives the results of its model's export instead."""
    evaluate, lower = _native.Model.evaluate, _native.Model.lower
    level = _LEVELS.index("onnx")

    def run_exported(model, feeds):
        names = evaluate(model, feeds)  # raises what the call would
        return dict(zip(names, run(lower(model, level, feeds), feeds).values()))

    def call_exported(model, arrays, call=_native.Model.call):
        names = [info[0] for info in model.inputs()]
        if len(names) != len(arrays):
            return call(model, arrays)
        results = run_exported(model, dict(zip(names, arrays)))
        return [results[info[0]] for info in model.outputs()]

    setattr(_native.Model, "run", run_exported)
    setattr(_native.Model, "evaluate", run_exported)
    setattr(_native.Model, "call", call_exported)
