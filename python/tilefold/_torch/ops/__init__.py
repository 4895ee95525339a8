"""ATen's ops as tilefold's, by family, and those that PyTorch can spell out in them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions

from tilefold._torch.ops import (  # noqa: F401
    attention,
    creation,
    indexing,
    movement,
    normalizations,
    pointwise,
    products,
    reductions,
    views,
    windows,
)
from tilefold._torch.ops.table import LOWERINGS, require

__all__ = ["LOWERINGS", "decompositions"]

_ALSO_DECOMPOSED = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional
    _native_batch_norm_legit _native_batch_norm_legit_functional adaptive_max_pool2d
    adaptive_max_pool3d addmv dist grid_sampler_2d narrow_copy permute_copy
    unbind_copy view_copy upsample_linear1d upsample_bilinear2d upsample_trilinear3d
    upsample_bicubic2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
"""
# On integers these round otherwise than PyTorch's own kernels.
_ONLY_FOR_FLOATS = ("linspace", "logspace", "upsample_bi", "upsample_linear", "upsample_trilinear")
# These would count a negative index from the back, where PyTorch's kernels refuse it.
_NO_NEGATIVE_INDICES = ("index_add.", "index_copy.")


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """Down to Core ATen. Random numbers are PyTorch's to draw."""
    others = get_decompositions(
        [getattr(torch.ops.aten, name) for name in _ALSO_DECOMPOSED.split()]
    )
    return {
        op: _as_strict_as(op, decompose)
        for op, decompose in {**_core_aten_decompositions_post_autograd(), **others}.items()
        if torch.Tag.nondeterministic_seeded not in op.tags and not op._schema.is_mutable
    }


def _as_strict_as(op: Any, decompose: Callable[..., Any]) -> Callable[..., Any]:
    if op.__name__.startswith(_ONLY_FOR_FLOATS):
        return functools.partial(_on_floats, decompose)
    if op.__name__.startswith(_NO_NEGATIVE_INDICES):
        return functools.partial(_with_index_checked, decompose)
    return decompose


def _on_floats(decompose: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = decompose(*args, **kwargs)
    require(result.is_floating_point(), "it is compiled only for floats")
    return result


def _with_index_checked(
    decompose: Callable[..., Any], x: Any, dim: int, index: Any, *args: Any, **kwargs: Any
) -> Any:
    places = torch.arange(x.size(dim) if x.ndim else 1, dtype=index.dtype, device=index.device)
    return decompose(x, dim, places.index_select(0, index).view(index.shape), *args, **kwargs)
