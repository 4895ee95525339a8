"""Reductions, scans and sorting."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tilefold._array import Array, sorting
from tilefold._array.primitives import apply, cast, like, reshaped, widen
from tilefold._array.promotion import BOOL, INT64, is_float
from tilefold._array.size import Dim, Size, count_over, require_at_most, size_of
from tilefold._torch.ops.table import (
    Operand,
    Result,
    at_least_vector,
    axes_of,
    axis_of,
    converted,
    lowers,
    require,
    require_floats,
    require_numbers,
)
from tilefold._tracing import emit_one

Dims: TypeAlias = int | Sequence[int] | None


def reduced(kind: str, x: Array, axes: list[int], keepdim: bool) -> Array:
    if x.dtype == BOOL:
        kind = {"sum": "max", "product": "min"}.get(kind, kind)
    return emit_one("reduce", x, kind=kind, axes=axes, keepdims=keepdim)


def _total(kind: str, result: Result, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    return reduced(kind, widen(converted(x, result.dtype)), axes_of(x, dim), keepdim)


lowers("sum sum.dim_IntList")(functools.partial(_total, "sum"))
lowers("prod prod.dim_int")(functools.partial(_total, "product"))


@lowers("mean mean.dim")
def _mean(result: Result, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    require(is_float(result.dtype), "it is compiled only for floats")
    return emit_one("mean", converted(x, result.dtype), axes=axes_of(x, dim), keepdims=keepdim)


def _truth(kind: str, result: Result, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    """Here an empty list of axes stands for none."""
    axes = [] if dim == [] else axes_of(x, dim)
    return cast(reduced(kind, cast(x, BOOL), axes, keepdim), result.dtype)


lowers("any any.dim any.dims")(functools.partial(_truth, "max"))
lowers("all all.dim all.dims")(functools.partial(_truth, "min"))


@lowers("logsumexp")
def _log_sum_exp(result: Result, x: Array, dim: Dims, keepdim: bool = False) -> Array:
    require(dim != [], "it has no axes")
    x = converted(x, result.dtype)
    return emit_one("log_sum_exp", x, axes=axes_of(x, dim), keepdims=keepdim)


@lowers("var_mean.correction")
def _variance_and_mean(
    result: Result,
    x: Array,
    dim: Dims = None,
    *,
    correction: Operand | None = None,
    keepdim: bool = False,
) -> list[Array]:
    require_floats(x)
    x, axes = widen(x), axes_of(x, dim)
    deviations = x - emit_one("mean", x, axes=axes, keepdims=True)
    count = count_over(x, axes)
    freedom = converted(count._as_array() if isinstance(count, Size) else count, x.dtype)
    freedom = freedom - converted(1 if correction is None else correction, x.dtype)
    squares = reduced("sum", deviations * deviations, axes, keepdim)
    mean = emit_one("mean", x, axes=axes, keepdims=keepdim)
    return [squares / apply("max", freedom, like(x, 0)), mean]


@lowers("var.correction")
def _variance(result: Result, x: Array, dim: Dims = None, **options: Any) -> Array:
    return _variance_and_mean(result, x, dim, **options)[0]


# Extremes


def _nonempty_axes(x: Array, dim: Dims) -> list[int]:
    axes = axes_of(x, dim)
    require_at_most(1, count_over(x, axes), "an empty axis has no extreme")
    return axes


def _extreme(kind: str, result: Result, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    return reduced(kind, x, _nonempty_axes(x, dim), keepdim)


def _place(kind: str, result: Result, x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
    require_numbers(x.dtype)
    axes = _nonempty_axes(x, dim)
    return emit_one("arg_reduce", x, kind=kind, axes=axes, keepdims=keepdim, dtype=INT64)


def _extreme_and_place(
    kind: str, result: Result, x: Array, dim: int, keepdim: bool = False
) -> list[Array]:
    numbers = cast(x, np.dtype(np.uint8)) if x.dtype == BOOL else x
    return [_extreme(kind, result, x, dim, keepdim), _place(kind, result, numbers, dim, keepdim)]


for _kind in ("min", "max"):
    lowers(f"{_kind} a{_kind}")(functools.partial(_extreme, _kind))
    lowers(f"arg{_kind}")(functools.partial(_place, _kind))
    lowers(f"{_kind}.dim")(functools.partial(_extreme_and_place, _kind))

# Along an axis


def _scan(kind: str, result: Result, x: Array, dim: int) -> Array:
    require_numbers(result.dtype)
    terms = at_least_vector(widen(converted(x, result.dtype)))
    return reshaped(emit_one("scan", terms, kind=kind, axis=axis_of(x, dim)), x.shape)


lowers("cumsum")(functools.partial(_scan, "sum"))
lowers("cumprod")(functools.partial(_scan, "product"))


def _best(x: Array, k: Dim, dim: int, largest: bool) -> list[Array]:
    found = sorting.top_k(at_least_vector(x), k, axis_of(x, dim), largest=largest)
    return [each if x.ndim else reshaped(each, []) for each in found]


@lowers("topk")
def _top_k(
    result: Result, x: Array, k: Dim, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Array]:
    require_numbers(x.dtype)
    return _best(x, k, dim, largest)


@lowers("sort sort.stable")
def _sort(
    result: Result, x: Array, dim: int = -1, descending: bool = False, *, stable: bool | None = None
) -> list[Array]:
    return _best(x, size_of(at_least_vector(x), axis_of(x, dim)), dim, descending)
