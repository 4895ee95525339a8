"""What a node of an ATen graph says about itself. Its value is a fake tensor, with no elements."""

import operator
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from tilefold._array.promotion import TYPE_NAMES, DType, named_type

# PyTorch has hardly any ops on the wider unsigned types.
ELEMENT_TYPES: dict[torch.dtype, DType] = {
    getattr(torch, name): named_type(name)
    for name in TYPE_NAMES
    if name not in ("uint16", "uint32", "uint64")
}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: fx.Node) -> Any:
    return node.meta.get("val")


def tensors_of(value: object) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def is_number(node: fx.Node) -> bool:
    return isinstance(value_of(node), (int, float, *SYMBOLIC))


def is_item(node: fx.Node) -> bool:
    """Whether it picks one of another node's results."""
    return node.target is operator.getitem


def is_view(node: fx.Node) -> bool:
    return node.target is torch.ops.aten._unsafe_view.default or (
        isinstance(node.target, torch._ops.OpOverload) and node.target.is_view
    )
