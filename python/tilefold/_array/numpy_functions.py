"""What each of NumPy's functions does with traced arrays.

A row has our function and NumPy's parameters in their order. Those before "/" are passed by
position, `theirs=ours` is renamed, and `-name` does not affect the result. "*" passes all on.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from tilefold._array import (
    creation,
    datatypes,
    elementwise,
    floats,
    indexing,
    joining,
    products,
    quantiles,
    reductions,
    segments,
    shapes,
    sorting,
    statistics,
)
from tilefold._array.array import Array
from tilefold._array.conversion import asarray, astype, promoted
from tilefold._array.primitives import as_axes, with_axes
from tilefold._array.promotion import BOOL
from tilefold._array.reductions import reduce
from tilefold._array.size import Dim, count_over
from tilefold._array.statistics import Sample
from tilefold._tracing import fail


def _mean(skip_nan: bool) -> Callable[..., Array]:
    def mean(
        x: object, axis: Any = None, dtype: object = None, keepdims: bool = False, where: Any = True
    ) -> Array:
        return Sample(x, axis, dtype, where, skip_nan).mean(keepdims)

    return mean


def _variance(skip_nan: bool, root: bool) -> Callable[..., Array]:
    def var(
        x: object,
        axis: Any = None,
        dtype: object = None,
        correction: object = 0,
        keepdims: bool = False,
        where: object = True,
    ) -> Array:
        return Sample(x, axis, dtype, where, skip_nan).variance(keepdims, correction, root)

    return var


def _like(value: float | None) -> Callable[..., Array]:
    def full_like(x: Array, fill_value: Any = value, dtype: Any = None, shape: Any = None) -> Array:
        own_shape = x.shape if shape is None else shape
        return creation.full(own_shape, fill_value, x.dtype if dtype is None else dtype)

    return full_like


def _at_least(rank: int, x: object) -> Array:
    array = asarray(x)
    return shapes.expand_dims(array, range(rank - array.ndim))


def _hstack(arrays: Iterable[object]) -> Array:
    pieces = [_at_least(1, x) for x in arrays]
    return joining.concat(pieces, 0 if pieces[0].ndim == 1 else 1)


def _column_stack(arrays: Iterable[object]) -> Array:
    pieces = [_at_least(1, x) for x in arrays]
    return joining.concat([with_axes(x, 1) if x.ndim == 1 else x for x in pieces], 1)


def _select(conditions: Any, choices: Any, default: object = 0) -> Array:
    if len(conditions) != len(choices):
        fail(f"there are {len(conditions)} conditions, but {len(choices)} choices")
    result, *values = promoted(default, *choices)
    for condition, value in zip(conditions[::-1], values[::-1], strict=True):
        result = elementwise.where(condition, value, result)
    return result


def _einsum(subscripts: str, *operands: object, dtype: object = None) -> Array:
    return products.einsum(subscripts, *[asarray(x, dtype) for x in operands])


def _size(x: Array, axis: Any = None) -> Dim:
    return count_over(x, as_axes(axis, x.ndim))


def _ptp(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims)


def _allclose(
    a: object, b: object, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Array:
    return floats.isclose(a, b, rtol, atol, equal_nan).all()


def _array_equal(a: object, b: object) -> Array:
    x, y = asarray(a), asarray(b)
    return (x == y).all() if x.shape == y.shape else asarray(False)


_SUM = "a / axis dtype out keepdims initial where"
_EXTREME = "a / axis out keepdims initial where"
_TRUTH = "a / axis out keepdims"
_MEAN = "a / axis dtype out keepdims"
_VARIANCE = "a / axis dtype out ddof=correction keepdims"
_SCAN = "a / axis dtype out"
_MEDIAN = "a / axis out -overwrite_input keepdims"
_QUANTILE = "a q / axis out -overwrite_input method keepdims"
_SORT = "a / axis -kind order -stable"
_PARTITION = "a / -kth axis -kind order"  # a sorted array is partitioned everywhere
_LIKE = "dtype -order -subok shape -device"
_CLOSE = "a b / rtol atol equal_nan"

_ROWS: dict[str, tuple[Callable[..., Any], str]] = {
    "sum": (partial(reduce, "sum"), _SUM),
    "prod": (partial(reduce, "product"), _SUM),
    "nansum": (partial(reduce, "sum", ignore_nan=True), _SUM),
    "nanprod": (partial(reduce, "product", ignore_nan=True), _SUM),
    "min amin": (partial(reduce, "min"), _EXTREME),
    "max amax": (partial(reduce, "max"), _EXTREME),
    "nanmin": (partial(reduce, "min", ignore_nan=True), _EXTREME),
    "nanmax": (partial(reduce, "max", ignore_nan=True), _EXTREME),
    "all": (partial(reduce, "product", dtype=BOOL), _TRUTH),
    "any": (partial(reduce, "sum", dtype=BOOL), _TRUTH),
    "ptp": (_ptp, _TRUTH),
    "count_nonzero": (reductions.count_nonzero, "a / axis"),
    "argmin": (reductions.argmin, "a / axis out"),
    "argmax": (reductions.argmax, "a / axis out"),
    "nanargmin": (reductions.nanargmin, "a / axis out"),
    "nanargmax": (reductions.nanargmax, "a / axis out"),
    "cumsum": (reductions.cumsum, _SCAN),
    "cumprod": (reductions.cumprod, _SCAN),
    "nancumsum": (reductions.nancumsum, _SCAN),
    "nancumprod": (reductions.nancumprod, _SCAN),
    "cumulative_sum": (reductions.cumulative_sum, "x /"),
    "cumulative_prod": (reductions.cumulative_prod, "x /"),
    "diff": (reductions.diff, "a / n axis prepend append"),
    "mean": (_mean(skip_nan=False), _MEAN),
    "nanmean": (_mean(skip_nan=True), _MEAN),
    "var": (_variance(skip_nan=False, root=False), _VARIANCE),
    "std": (_variance(skip_nan=False, root=True), _VARIANCE),
    "nanvar": (_variance(skip_nan=True, root=False), _VARIANCE),
    "nanstd": (_variance(skip_nan=True, root=True), _VARIANCE),
    "average": (statistics.average, "a / axis weights returned"),
    "linalg.norm": (statistics.norm, "x / ord axis keepdims"),
    "linalg.vector_norm": (statistics.vector_norm, "x /"),
    "median": (quantiles.median, _MEDIAN),
    "nanmedian": (partial(quantiles.median, skip_nan=True), _MEDIAN),
    "quantile": (quantiles.quantile, _QUANTILE),
    "nanquantile": (partial(quantiles.quantile, skip_nan=True), _QUANTILE),
    "percentile": (partial(quantiles.quantile, whole=100), _QUANTILE),
    "nanpercentile": (partial(quantiles.quantile, skip_nan=True, whole=100), _QUANTILE),
    "sort": (sorting.sort, _SORT),
    "argsort": (sorting.argsort, _SORT),
    "partition": (sorting.sort, _PARTITION),
    "argpartition": (sorting.argsort, _PARTITION),
    "searchsorted": (sorting.searchsorted, "a v / side sorter"),
    "isin": (sorting.isin, "element test_elements / -assume_unique invert -kind"),
    "bincount": (segments.bincount, "x / weights minlength"),
    "einsum": (_einsum, "* -optimize -order"),
    "tensordot linalg.tensordot": (products.tensordot, "a b / axes"),
    "linalg.matmul": (products.matmul, "x1 x2 /"),
    "linalg.vecdot": (products.vecdot, "x1 x2 /"),
    "dot": (products.dot, "a b / out"),
    "inner": (products.inner, "a b /"),
    "vdot": (products.vdot, "a b /"),
    "outer": (products.outer, "a b / out"),
    "diagonal": (products.diagonal, "a / offset axis1 axis2"),
    "trace": (products.trace, "a / offset axis1 axis2 dtype out"),
    "diag": (products.diag, "v / k"),
    "where": (elementwise.where, "*"),
    "select": (_select, "condlist choicelist / default"),
    "clip": (elementwise.clip, "a / a_min=min a_max=max out"),
    "real": (elementwise.real, "val /"),
    "imag": (elementwise.imag, "val /"),
    "round around": (floats.round, "a / decimals out"),
    "nan_to_num": (floats.nan_to_num, "x / copy nan posinf neginf"),
    "isposinf": (lambda x: x == np.inf, "x / out"),
    "isneginf": (lambda x: x == -np.inf, "x / out"),
    "isclose": (floats.isclose, _CLOSE),
    "allclose": (_allclose, _CLOSE),
    "array_equal": (_array_equal, "a1 a2 / equal_nan"),
    "reshape": (shapes.reshape, "a / shape order newshape=shape"),
    "ravel": (shapes.ravel, "a / order"),
    "expand_dims": (shapes.expand_dims, "a / axis"),
    "squeeze": (shapes.squeeze, "a / axis"),
    "atleast_1d": (lambda x: _at_least(1, x), "x /"),
    "atleast_2d": (lambda x: _at_least(2, x), "x /"),
    "transpose": (shapes.permute_dims, "a / axes"),
    "matrix_transpose linalg.matrix_transpose": (shapes.matrix_transpose, "x /"),
    "moveaxis": (shapes.moveaxis, "a source destination /"),
    "swapaxes": (shapes.swapaxes, "a axis1 axis2 /"),
    "flip": (shapes.flip, "m / axis"),
    "flipud": (lambda x: shapes.flip(x, 0), "m /"),
    "fliplr": (lambda x: shapes.flip(x, 1), "m /"),
    "broadcast_to": (shapes.broadcast_to, "array / shape -subok"),
    "broadcast_arrays": (shapes.broadcast_arrays, "* -subok"),
    "lib.stride_tricks.sliding_window_view": (shapes.sliding_windows, "x window_shape / axis"),
    "unstack": (shapes.unstack, "x /"),
    "split": (shapes.split, "ary indices_or_sections / axis"),
    "array_split": (shapes.array_split, "ary indices_or_sections / axis"),
    "concatenate": (joining.concat, "arrays / axis out"),
    "stack": (joining.stack, "arrays / axis out"),
    "hstack": (_hstack, "tup /"),
    "vstack": (lambda arrays: joining.concat(_at_least(2, x) for x in arrays), "tup /"),
    "column_stack": (_column_stack, "tup /"),
    "append": (lambda a, b, axis=None: joining.concat([a, b], axis), "arr values / axis"),
    "repeat": (joining.repeat, "a repeats / axis"),
    "tile": (joining.tile, "A reps /"),
    "roll": (joining.roll, "a / shift axis"),
    "pad": (joining.pad, "array pad_width / mode"),
    "take": (indexing.take, "a indices / axis out mode"),
    "take_along_axis": (indexing.take_along_axis, "arr indices / axis"),
    "zeros_like": (_like(0), f"a / {_LIKE}"),
    "empty_like": (_like(0), f"prototype / {_LIKE}"),
    "ones_like": (_like(1), f"a / {_LIKE}"),
    "full_like": (_like(None), f"a fill_value / {_LIKE}"),
    "linspace": (creation.linspace, "start stop / num endpoint retstep dtype"),
    "tril": (creation.tril, "m / k"),
    "triu": (creation.triu, "m / k"),
    "meshgrid": (creation.meshgrid, "*"),
    "copy": (lambda x: asarray(x, copy=True), "a / -order -subok"),
    "astype": (astype, "x dtype /"),
    "shape": (lambda x: x.shape, "a /"),
    "ndim": (lambda x: x.ndim, "a /"),
    "size": (_size, "a / axis"),
    "result_type": (datatypes.result_type, "*"),
    "can_cast": (datatypes.can_cast, "from_ to /"),
    "iscomplexobj": (lambda x: False, "x /"),
    "isrealobj": (lambda x: True, "x /"),
    # NumPy hands these over where they are given `like=`.
    "asarray asanyarray": (asarray, "a / dtype -order"),
    "array": (partial(asarray, copy=True), "object / dtype"),
    "zeros empty": (creation.zeros, "shape / dtype -order"),
    "ones": (creation.ones, "shape / dtype -order"),
    "full": (creation.full, "shape fill_value / dtype -order"),
    "arange": (creation.arange, "*"),
}

# By name, since older versions of NumPy lack some.
FUNCTIONS = {f"{np.__name__}.{name}": row for names, row in _ROWS.items() for name in names.split()}
