"""Sums by label. How many labels there are is given, since it is the result's size."""

from tilefold._array.array import Array
from tilefold._array.conversion import asarray
from tilefold._array.keys import as_indices
from tilefold._array.primitives import cast, filled, require_rank
from tilefold._array.promotion import BOOL, FLOAT64, INT64, is_float, summed_in
from tilefold._array.size import Dim, as_dim, require_equal
from tilefold._tracing import emit_one, fail


def segment_sum(data: object, segment_ids: object, /, num_segments: Dim) -> Array:
    """`result[k]` is the sum of `data[i]` over each `i` whose id is `k`.

    The ids have the shape of the first axes of the data, and need not be sorted. One that is
    negative or not below `num_segments` is an error.
    """
    values, ids = asarray(data), as_indices(segment_ids)
    require_rank(values, ids.ndim, what="the data")
    for own, other in zip(ids.shape, values.shape, strict=False):
        require_equal(own, other, "there must be one id for each row of the data")
    count, dtype = as_dim(num_segments, "num_segments"), summed_in(values.dtype)
    # A segment's rows are added one by one, so a float's total needs the digits to spare.
    wide = FLOAT64 if is_float(dtype) else dtype
    zeros = filled([count, *values.shape[ids.ndim :]], 0, wide)
    places = emit_one("checked_indices", ids, count)
    return cast(emit_one("put_at", zeros, values, places, update="add"), dtype)


def bincount(
    x: object, /, weights: object = None, minlength: Dim | None = None, *, length: Dim | None = None
) -> Array:
    """How often each integer below `length` occurs, or the float64 sum of its weights.

    Any other integer is an error, so NumPy's `minlength` means the same.
    """
    labels = asarray(x)
    require_rank(labels, 1, 1)
    count = minlength if length is None else length
    if count is None:
        fail(
            "without a length the result's size would depend on the data; pass length or minlength"
        )
    terms = filled(labels.shape, True) if weights is None else asarray(weights, FLOAT64)
    require_rank(terms, 1, 1, "the array of weights")
    return segment_sum(terms, cast(labels, INT64) if labels.dtype == BOOL else labels, count)
