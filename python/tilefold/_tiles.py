"""Tile shapes for the ops of a traced function."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import SupportsIndex

from tilefold._native import Error
from tilefold._tracing import Trace, current, fail


def tiles(*sizes: SupportsIndex) -> AbstractContextManager[None]:
    """Runs the ops that are traced in its `with` block in tiles of this shape.

    It applies to the reductions and elementwise ops that have one axis for each size; a reduction's
    axes are its operand's. A tile shape changes speed, and at most rounding.
    """
    trace = current()
    return _scope(trace, trace.origin(), list(map(_size, sizes)), for_products=False)


def product_tiles(
    rows: SupportsIndex, columns: SupportsIndex, depth: SupportsIndex
) -> AbstractContextManager[None]:
    """Runs the products that are traced in its `with` block in tiles of this shape.

    A tile is `rows` by `columns` of the result, over `depth` terms of its sums.
    """
    trace = current()
    sizes = [_size(rows), _size(columns), _size(depth)]
    return _scope(trace, trace.origin(), sizes, for_products=True)


def _size(size: SupportsIndex) -> int:
    if isinstance(size, bool) or not isinstance(size, SupportsIndex):
        fail(f"a tile's sizes must be integers, one to an argument, but one is {size!r}")
    number = size.__index__()
    if not -(2**63) <= number < 2**63:
        fail(f"a tile's size must fit 64 bits, but one is {number}")
    return number


@contextmanager
def _scope(trace: Trace, origin: str, sizes: list[int], *, for_products: bool) -> Iterator[None]:
    trace.recording.add(
        "begin_tiles", [], {"sizes": sizes, "for_products": for_products}, origin, []
    )
    try:
        yield
    finally:
        with suppress(Error):  # It would hide the one that has ended the trace.
            trace.recording.add("end_tiles", [], {}, origin, [])
