"""Traced arrays and the functions on them, by family. `namespace` has the public names."""

from tilefold._array import assignment, dispatch, indexing
from tilefold._array.array import Array
from tilefold._array.size import Size

__all__ = ["Array", "Size", "assignment", "dispatch", "indexing"]
