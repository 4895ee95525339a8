"""A user's reducer for one element type. Here a state is a list of arrays, one for each part."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilefold._array import Array
from tilefold._array import namespace as xp
from tilefold._array.primitives import narrow, widen
from tilefold._array.promotion import computed_in
from tilefold._tracing import constant, fail
from tilefold._trees import leaves, map_leaves


@dataclass(frozen=True)
class Recipe:
    """What the user gave. Without a class for the states, a state is its one part."""

    name: str
    state_class: Any
    part_types: list[np.dtype[Any] | None]
    identity: Any
    lift: Callable[[Any, Array], Any]
    combine: Callable[[Any, Any], Any]
    finish: Callable[[Any], Any] | None
    commutative: bool

    def pack(self, parts: list[Any]) -> Any:
        return self.state_class(*parts) if self.state_class else parts[0]


class States:
    """Half types are reduced in float32."""

    def __init__(self, recipe: Recipe, element_type: np.dtype[Any]) -> None:
        self._recipe = recipe
        self._element_type = element_type
        self._types = [
            computed_in(element_type if own is None else own) for own in recipe.part_types
        ]

    def identity(self) -> list[Array]:
        return self.unpack(self._recipe.identity, "the identity")

    def lift(self, element: Any, index: Array) -> list[Array]:
        wide = map_leaves(lambda value, _: widen(value), element)
        return self.unpack(self._recipe.lift(wide, index), "what lift gives")

    def combine(self, both: list[Array]) -> list[Array]:
        count = len(self._types)
        earlier, later = self._recipe.pack(both[:count]), self._recipe.pack(both[count:])
        return self.unpack(self._recipe.combine(earlier, later), "what combine gives")

    def finish(self, parts: list[Array]) -> Any:
        state = self._recipe.pack(parts)
        result = self._recipe.finish(state) if self._recipe.finish else state
        if not leaves(result) or any(leaf is None for leaf in leaves(result)):
            fail(f"finish must give one or more values, but gives {result!r}")
        return map_leaves(lambda value, _: self._narrowed(xp.asarray(value)), result)

    def unpack(self, state: Any, what: str) -> list[Array]:
        if self._recipe.state_class is None:
            return [self._as_part(state, self._types[0], what)]
        fields = self._recipe.state_class._fields
        if not isinstance(state, tuple | list) or len(state) != len(fields):
            fail(f"{what} must be a tuple with a value for each of {', '.join(fields)}")
        return [
            self._as_part(value, dtype, f"{field} in {what}")
            for value, dtype, field in zip(state, self._types, fields, strict=True)
        ]

    def _narrowed(self, value: Array) -> Array:
        if value.dtype != computed_in(self._element_type):
            return value
        return narrow(value, self._element_type)

    def _as_part(self, value: Any, dtype: np.dtype[Any], what: str) -> Array:
        if isinstance(value, int | float):
            return constant(_number(value, dtype, what))
        if value is None or isinstance(value, tuple | list):
            fail(f"{what} must be one value, but is {value!r}")
        array = xp.asarray(value)
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            fail(f"{what} is {array.dtype}, but the state has {dtype} there")
        return xp.astype(array, dtype)


def _number(value: float, dtype: np.dtype[Any], what: str) -> Any:
    """An infinity stands for the type's extreme, so that one reducer serves all types."""
    if dtype.kind == "f":
        return np.array(value, dtype)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    number = {-math.inf: least, math.inf: most}.get(value, value)
    if not least <= number <= most or number != int(number):
        fail(f"{what} is {value}, which {dtype} cannot hold")
    return np.array(int(number), dtype)
