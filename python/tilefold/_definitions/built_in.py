"""The reducers that every definition knows by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilefold._array import Array
from tilefold._array import namespace as xp
from tilefold._array.dispatch import UFUNCS
from tilefold._array.size import require_equal
from tilefold._definitions.loops import Loops
from tilefold._tracing import fail

# From the values of an op's positions and reads, to its element and that one's flat position.
Element = Callable[[list[Array]], tuple[Any, Array]]


@dataclass(frozen=True)
class BuiltIn:
    kind: str
    merge: np.ufunc | None  # of two results
    takes_truth: bool = False

    def _reduce(self, loops: Loops, element: Element, initial: Any) -> Any:
        def enter(arguments: list[Array]) -> list[Array]:
            value, position = element(arguments)
            if isinstance(value, tuple):
                fail("a built-in reducer takes one value, not several")
            return [xp.asarray(value, dtype=xp.bool if self.takes_truth else None), position]

        [result] = loops.emit(enter, kind=self.kind)
        if initial is None:
            return result
        if self.merge is None:
            fail(f"{self.kind} gives only an index, so it cannot go on from an initial value")
        return UFUNCS[self.merge](like_result(initial, result), result)


REDUCERS = {
    "sum": BuiltIn("sum", np.add),
    "prod": BuiltIn("product", np.multiply),
    "min": BuiltIn("min", np.minimum),
    "max": BuiltIn("max", np.maximum),
    "all": BuiltIn("min", np.minimum, takes_truth=True),
    "any": BuiltIn("max", np.maximum, takes_truth=True),
    "argmin": BuiltIn("argmin", None),
    "argmax": BuiltIn("argmax", None),
}


def like_result(initial: Any, result: Array) -> Array:
    array = xp.asarray(initial)
    if (array.dtype, array.ndim) != (result.dtype, result.ndim):
        fail(
            f"initial must be like the result, {result.dtype} of rank {result.ndim}, "
            f"but is {array.dtype} of rank {array.ndim}"
        )
    for mine, wanted in zip(array.shape, result.shape, strict=True):
        require_equal(mine, wanted, "initial must have the result's shape")
    return array
