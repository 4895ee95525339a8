"""The names of the array API standard and of NumPy that are left out, and why."""

from tilefold._array.promotion import DType, named_type
from tilefold._native import Error

DATA_DEPENDENT = [
    *("nonzero", "flatnonzero", "argwhere", "compress", "extract", "unique"),
    *("unique_all", "unique_counts", "unique_inverse", "unique_values"),
]

REASONS = {
    **dict.fromkeys(
        DATA_DEPENDENT,
        "its result has a data-dependent shape; use where, sort, top_k or bincount instead",
    ),
    **dict.fromkeys(("complex64", "complex128"), "there are no complex types"),
    "fft": "the standard's Fourier extension needs complex types, and there are none",
    "linalg": "it has matmul, tensordot, vecdot and einsum, and numpy.linalg.norm can be traced",
}


class _MissingError(Error, AttributeError):
    """An AttributeError, so that `hasattr` tells which extensions there are."""


def missing_attribute(name: str) -> DType:
    if name == "bfloat16":  # which is loaded at its first use
        return named_type(name)
    if name in REASONS:
        raise _MissingError(f"tilefold has no {name}: {REASONS[name]}")
    raise AttributeError(f"module 'tilefold' has no attribute {name!r}")
