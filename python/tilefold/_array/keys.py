"""What stands between the brackets of an index, sorted into basic and advanced parts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilefold._array.array import Array
from tilefold._array.conversion import asarray, is_operand
from tilefold._array.elementwise import minimum
from tilefold._array.primitives import END, cast
from tilefold._array.promotion import BOOL, INT64, INTEGERS, UINT64
from tilefold._array.size import Dim, Size, as_dim, as_int, require_equal, size_of
from tilefold._array.writes import copy_of
from tilefold._tracing import Value, fail
from tilefold._trees import leaves


@dataclass(frozen=True, eq=False)
class Range:
    """A slice, forwards. One that went backwards is a slice of the reversed axis."""

    start: Dim
    stop: Dim
    step: int
    is_reversed: bool


@dataclass(eq=False)
class Key:
    """The parts apply in this order. Each has axes as the part before it left them."""

    ranges: dict[int, Range] = field(default_factory=dict)
    positions: dict[int, Dim] = field(default_factory=dict)  # these remove their axes
    new_axes: list[int] = field(default_factory=list)
    arrays: dict[int, Array] = field(default_factory=dict)  # of integers; they broadcast together
    masks: dict[int, Array] = field(default_factory=dict)  # by the first axis that each covers
    arrays_go_first: bool = False  # NumPy's rule for arrays that are not neighbours


def parse_key(x: Array, key: object) -> Key:
    entries = list(map(_entry, key if isinstance(key, tuple) else (key,)))
    ellipses = sum(entry is ... for entry in entries)
    if ellipses > 1:
        fail("an index can have only one ellipsis")
    covered = sum(map(_axes_covered, entries))
    if covered > x.ndim:
        fail(f"the index is for {covered} axes, but the array has {x.ndim}")

    parsed = Key()
    advanced = [k for k, entry in enumerate(entries) if not _is_slicing(entry)]
    parsed.arrays_go_first = bool(advanced) and advanced[-1] - advanced[0] >= len(advanced)
    axis = kept = 0  # in the array, and in what the basic parts leave of it
    for entry in entries:
        count = x.ndim - covered if entry is ... else _axes_covered(entry)
        if entry is None:
            parsed.new_axes.append(kept)
        elif isinstance(entry, slice):
            if any(part is not None for part in (entry.start, entry.stop, entry.step)):
                parsed.ranges[axis] = _range(entry)
        elif isinstance(entry, int | Size):
            parsed.positions[axis] = entry
        elif entry is not ... and entry.dtype != BOOL:
            parsed.arrays[kept] = entry
        elif entry is not ...:
            for k, size in enumerate(entry.shape):
                require_equal(size, size_of(x, axis + k), "a mask must have its axes' sizes")
            if isinstance(entry, Array):
                parsed.masks[kept] = entry
            else:
                parsed.arrays |= dict(enumerate(map(asarray, entry.nonzero()), kept))
        axis += count
        kept += 1 if entry is None else 0 if isinstance(entry, int | Size) else count
    return parsed


def as_indices(given: object) -> Array:
    """In a type that the graph takes."""
    indices = asarray(given, INT64 if isinstance(given, tuple | list) and not given else None)
    if indices.dtype not in INTEGERS:
        fail(f"indices must be integers, not {indices.dtype}")
    if indices.dtype == UINT64:  # which must not wrap, and so count from the back
        indices = minimum(indices, np.iinfo(INT64).max)
    return copy_of(indices) if indices.dtype == np.int32 else cast(indices, INT64)


def _entry(given: Any) -> Any:
    """None, the ellipsis, a slice, a size, traced indices, or a mask, which may be NumPy's."""
    if _is_slicing(given) or isinstance(given, Size):
        return given
    if isinstance(given, int | np.integer) and not isinstance(given, bool):
        if not -END < int(given) < END:
            fail(f"index {given} is out of range")
        return int(given)
    if not is_operand(given) or isinstance(given, float):
        fail(f"an index is made of integers, slices, None, ... and arrays, but has {given!r}")
    if isinstance(given, tuple | list) and not leaves(given):
        return asarray(given, INT64)
    array = asarray(given)
    if array.dtype != BOOL:
        return as_indices(array)
    if any(isinstance(leaf, Value) for leaf in leaves(given)):
        return array
    return np.asarray(given) if array.ndim > 0 else array


def _is_slicing(entry: object) -> bool:
    return entry is None or entry is ... or isinstance(entry, slice)


def _axes_covered(entry: Any) -> int:
    if isinstance(entry, Array | np.ndarray) and entry.dtype == BOOL:
        return entry.ndim
    return 0 if entry is None or entry is ... else 1


def _range(given: slice) -> Range:
    step = 1 if given.step is None else as_int(given.step, "a slice's step")
    if step == 0:
        fail("a slice's step cannot be 0")

    def bound(value: object, default: int) -> Dim:
        if value is None:
            return default
        place = as_dim(value, "a slice's bound")
        if step < 0:
            place = -1 - place
        return max(-END, min(place, END)) if isinstance(place, int) else place

    return Range(bound(given.start, 0), bound(given.stop, END), min(abs(step), END), step < 0)
