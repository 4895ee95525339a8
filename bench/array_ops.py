"""Runs a workload's graph as calls to NumPy, JAX or PyTorch."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from ml_dtypes import bfloat16

Ops = dict[str, Callable[..., Any]]
Ints = Sequence[int]

# Operands that an array library wants as Python numbers: axes, shapes and k.
_STATIC_SECOND = {
    "ReduceSum",
    "ReduceMean",
    "ReduceMin",
    "ReduceMax",
    "Reshape",
    "TopK",
    "Unsqueeze",
}


def _with_bags(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """PyTorch's users call one op for the sum of looked-up rows, which ONNX spells as two."""
    if [node.op_type for node in graph.node] != ["Gather", "ReduceSum"]:
        return list(graph.node)
    return [onnx.helper.make_node("EmbeddingBag", graph.node[0].input, graph.node[1].output)]


def as_function(graph: onnx.GraphProto, ops: Ops, lift: Callable[..., Any]) -> Callable[..., Any]:
    constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    known = {name: lift(array.copy()) for name, array in constants.items()}
    steps = []
    for node in _with_bags(graph) if "EmbeddingBag" in ops else graph.node:
        names = list(node.input)
        static: list[object] = []
        if node.op_type in _STATIC_SECOND:
            static = [tuple(constants[names.pop()].tolist())]
        if node.op_type == "Pow":
            static = [constants[names.pop()].item()]
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        steps.append((ops[node.op_type], names, static, attributes, list(node.output)))
    inputs, outputs = [v.name for v in graph.input], [v.name for v in graph.output]

    def function(*arrays: Any) -> list[Any]:
        values = {**known, **dict(zip(inputs, arrays, strict=True))}
        for op, names, static, attributes, results in steps:
            result = op(*[values[name] for name in names], *static, **attributes)
            values.update(zip(results, result if len(results) > 1 else [result], strict=True))
        return [values[name] for name in outputs]

    return function


def _padding(pads: Ints) -> list[tuple[int, int]]:
    return [(0, 0), (0, 0), *zip(pads[:2], pads[2:], strict=True)]


def _common(xp: Any) -> Ops:
    def reduce(fn: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, axis, keepdims=1: fn(x, axis=axis, keepdims=bool(keepdims))

    return {
        "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.truediv,
        "Pow": operator.pow, "Neg": operator.neg, "MatMul": operator.matmul, "Abs": xp.abs,
        "Sqrt": xp.sqrt, "Exp": xp.exp, "Round": xp.round, "Where": xp.where,
        "Log": xp.log, "Min": xp.minimum, "Max": xp.maximum,
        "ReduceSum": reduce(xp.sum), "ReduceMean": reduce(xp.mean),
        "ReduceMin": reduce(xp.amin), "ReduceMax": reduce(xp.amax),
        "ArgMin": reduce(xp.argmin), "ArgMax": reduce(xp.argmax),
        "Reshape": lambda x, to: x.reshape([n or x.shape[i] for i, n in enumerate(to)]),
    }  # fmt: skip


def _numpy_like(xp: Any) -> Ops:
    def layer_norm(x: Any, scale: Any, bias: Any, epsilon: float = 1e-5) -> Any:
        wide = x.astype(xp.promote_types(x.dtype, np.float32))
        spread = xp.sqrt(wide.var(-1, keepdims=True) + epsilon)
        return ((wide - wide.mean(-1, keepdims=True)) / spread * scale + bias).astype(x.dtype)

    def group_norm(x: Any, scale: Any, bias: Any, num_groups: int) -> Any:
        groups = x.reshape(len(x), num_groups, -1)
        spread = xp.sqrt(groups.var(-1, keepdims=True) + 1e-5)
        normal = ((groups - groups.mean(-1, keepdims=True)) / spread).reshape(x.shape)
        return normal * scale[:, None, None] + bias[:, None, None]

    return _common(xp) | {
        "GroupNormalization": group_norm,
        "Softplus": lambda x: xp.logaddexp(x, 0),
        "Unsqueeze": xp.expand_dims,
        "Split": lambda x, axis, num_outputs: xp.split(x, num_outputs, axis),
        "Gather": operator.getitem,
        "LayerNormalization": layer_norm,
        "Relu": lambda x: xp.maximum(x, 0),
        "Cast": lambda x, to: x.astype(onnx.helper.tensor_dtype_to_np_dtype(to)),
        "Transpose": lambda x, perm: x.transpose(perm),
        "GatherElements": lambda x, i, axis: xp.take_along_axis(x, i, axis),
    }


def numpy_ops() -> Ops:
    def log_softmax(x: Any, axis: int) -> Any:
        shifted = x - x.max(axis, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))

    def max_pool(x: Any, kernel_shape: Ints, strides: Ints, pads: Ints) -> Any:
        padded = np.pad(x, _padding(pads), constant_values=-np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel_shape, (2, 3))
        return windows[:, :, :: strides[0], :: strides[1]].max((4, 5))

    def top_k(x: Any, k: Ints, axis: int, largest: int = 1) -> Any:
        best = np.argsort(x * (-1.0 if largest else 1.0), axis, kind="stable")[..., : k[0]]
        return np.take_along_axis(x, best, axis), best

    return _numpy_like(np) | {
        "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "LogSoftmax": log_softmax,
        "Softmax": lambda x, axis: np.exp(log_softmax(x, axis)),
        "MaxPool": max_pool,
        "MatMulInteger": lambda a, b: (a.astype(float) @ b.astype(float)).astype(np.int32),
        "TopK": top_k,
    }


def jax_ops() -> Ops:
    import jax

    def max_pool(x: Any, kernel_shape: Ints, strides: Ints, pads: Ints) -> Any:
        window, steps = (1, 1, *kernel_shape), (1, 1, *strides)
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, window, steps, _padding(pads))

    return _numpy_like(jax.numpy) | {
        "Sigmoid": jax.nn.sigmoid,
        "LogSoftmax": jax.nn.log_softmax,
        "Softmax": jax.nn.softmax,
        "MaxPool": max_pool,
        "MatMulInteger": lambda a, b: jax.numpy.matmul(a, b, preferred_element_type=np.int32),
        "TopK": lambda x, k, axis: jax.lax.top_k(x, k[0]),
    }


def to_torch(array: np.ndarray) -> Any:
    import torch

    if array.dtype == bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def torch_ops() -> Ops:
    import torch

    def layer_norm(x: Any, scale: Any, bias: Any, epsilon: float = 1e-5) -> Any:
        return torch.nn.functional.layer_norm(x, x.shape[-1:], scale, bias, epsilon)

    def group_norm(x: Any, scale: Any, bias: Any, num_groups: int) -> Any:
        return torch.nn.functional.group_norm(x, num_groups, scale, bias)

    dtypes = {
        onnx.TensorProto.FLOAT: torch.float32,
        onnx.TensorProto.INT8: torch.int8,
        onnx.TensorProto.INT32: torch.int32,
    }
    return _common(torch) | {
        "LayerNormalization": layer_norm,
        "GroupNormalization": group_norm,
        "Softplus": torch.nn.functional.softplus,
        "Unsqueeze": lambda x, axes: functools.reduce(torch.unsqueeze, axes, x),
        "Split": lambda x, axis, num_outputs: x.chunk(num_outputs, axis),
        "EmbeddingBag": lambda table, i: torch.nn.functional.embedding_bag(i, table, mode="sum"),
        "MatMulInteger": torch._int_mm,
        "Relu": torch.relu,
        "Sigmoid": torch.sigmoid,
        "Cast": lambda x, to: x.to(dtypes[to]),
        "Transpose": lambda x, perm: x.permute(perm),
        "GatherElements": lambda x, i, axis: x.gather(axis, i),
        "LogSoftmax": lambda x, axis: x.log_softmax(axis),
        "Softmax": lambda x, axis: x.softmax(axis),
        "MaxPool": lambda x, kernel_shape, strides, pads: torch.max_pool2d(
            x, kernel_shape, strides, pads[:2]
        ),
        "TopK": lambda x, k, axis: x.topk(k[0], axis),
    }
