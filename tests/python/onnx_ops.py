"""Models of a single ONNX node, for tests."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import tilefold


def fixed(values, dtype=np.int64):
    """An operand that is an initialiser, not an input."""
    return numpy_helper.from_array(np.asarray(values, dtype))


def one_node(op, *operands, opset=21, outputs=1, **attributes):
    """An array stands for an input of its type and rank, with symbolic sizes."""
    names, inputs, initializers = [], [], []
    for position, operand in enumerate(operands):
        name = "" if operand is None else f"x{position}"
        names.append(name)
        if isinstance(operand, np.ndarray | np.generic):
            element = helper.np_dtype_to_tensor_dtype(operand.dtype)
            sizes = [f"{name}_{axis}" for axis in range(operand.ndim)]
            inputs.append(helper.make_tensor_value_info(name, element, sizes))
        elif operand is not None:
            initializers.append(numpy_helper.from_array(numpy_helper.to_array(operand), name))
    results = [f"y{position}" for position in range(outputs)]
    node = helper.make_node(op, names, results, name="it", **attributes)
    declared = [helper.make_empty_tensor_value_info(name) for name in results]
    graph = helper.make_graph([node], "g", inputs, declared, initializers)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def arrays_among(operands):
    return [operand for operand in operands if isinstance(operand, np.ndarray | np.generic)]


def apply(op, *operands, **options):
    """What tilefold gives for the node."""
    return tilefold.compile(one_node(op, *operands, **options))(*arrays_among(operands))


def run_peer(model, *arrays):
    """The outputs that ONNX Runtime gives."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    feeds = {value.name: np.asarray(array) for value, array in zip(model.graph.input, arrays)}
    return session.run(None, feeds)


def assert_same(got, want, tolerance=1e-5):
    """For an array or several."""
    got, want = (x if isinstance(x, tuple | list) else [x] for x in (got, want))
    assert len(got) == len(want)
    for mine, theirs in zip(got, want):
        assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
        if mine.dtype.kind == "f":
            np.testing.assert_allclose(mine, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(mine, theirs)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)
