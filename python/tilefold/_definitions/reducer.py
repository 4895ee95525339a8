"""`Reducer`: a reduction that the user defines."""

import sys
from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilefold._array import Array
from tilefold._array import namespace as xp
from tilefold._array.primitives import as_axes
from tilefold._array.promotion import as_dtype
from tilefold._definitions import laws
from tilefold._definitions.built_in import Element, like_result
from tilefold._definitions.loops import Affine, Loops, flat_position, with_plain_integers
from tilefold._definitions.states import Recipe, States
from tilefold._jit import jit
from tilefold._options import refuse
from tilefold._tracing import fail
from tilefold._trees import leaves, map_leaves, with_leaves


class Reducer:
    """A state, its identity, and an associative way to combine two states.

    Call it on an array, or name it before `over` in a definition. Its functions are traced on
    single elements, so they may use operators and elementwise functions such as `where`.

    Args:
        identity: The state of no elements: a number for each part. In an integer type, an
            infinity stands for the least or greatest value.
        combine: Gives the state of two runs of elements from theirs, the earlier one first.
        state: The type of each part, by name; the functions then get states as named tuples, and
            may give any tuple. For a state of one part, just its type. None stands for the
            element's type. Half types are reduced in float32, and float32 results rounded back.
        lift: Gives the state of one element, from the element and its int64 position among those
            that are reduced together. By default the element is its own state.
        finish: Gives the result, or a tuple of results, from the last state. By default the state
            is the result.
        commutative: Promises that `combine` gives the same in either order. That lets one vector
            take neighbouring elements of a row, which is several times faster.
        name: What `explain` and errors call it.
    """

    def __init__(
        self,
        *,
        identity: Any,
        combine: Callable[[Any, Any], Any],
        state: Mapping[str, DTypeLike | None] | DTypeLike | None = None,
        lift: Callable[[Any, Any], Any] | None = None,
        finish: Callable[[Any], Any] | None = None,
        commutative: bool = False,
        name: str = "reducer",
    ) -> None:
        self.__module__ = defining_module()
        self._given = {
            "identity": identity,
            "combine": combine,
            "state": dict(state) if isinstance(state, Mapping) else state,
            "lift": lift,
            "finish": finish,
            "commutative": commutative,
            "name": name,
        }
        lift = (lambda element, _: element) if lift is None else lift
        for role, function in {"combine": combine, "lift": lift, "finish": finish or lift}.items():
            if not callable(function):
                refuse(role, "a function", function)
        if not isinstance(name, str) or not name.isidentifier():
            refuse("name", "an identifier", name)
        if not isinstance(commutative, bool):
            refuse("commutative", "True or False", commutative)
        if not all(isinstance(part, int | float | np.generic) for part in leaves(identity)):
            refuse("identity", "a number, or a tuple with one for each part", identity)
        types = state.values() if isinstance(state, Mapping) else [state]
        self.__name__ = name
        self._recipe = Recipe(
            name,
            _state_class(state) if isinstance(state, Mapping) else None,
            [None if part is None else as_dtype(part) for part in types],
            identity,
            lift,
            combine,
            finish,
            commutative,
        )
        self._jitted = jit(self._along)

    def __call__(
        self,
        x: Any,
        /,
        axis: int | tuple[int, ...] | None = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
    ) -> Any:
        """Reduces `x` over these axes, or all, in row-major order.

        `x` may be a tuple of arrays, which broadcast together; an element is then a tuple too.
        `initial` is an earlier result to go on from, for a reducer that has no `finish`.
        """
        if isinstance(x, tuple) and not x:
            refuse("what is reduced", "an array, or a tuple of one or more", x)
        return self._jitted(x, with_plain_integers(axis), keepdims, initial)

    def check(self, *elements: DTypeLike | NDArray[Any]) -> None:
        """Tries the identity, associativity and any promise to commute on random elements.

        Raises `Error` with a counterexample. An argument is the elements' type, float32 by
        default, or an array of values to draw them from. Give several where an element is a tuple.
        """
        laws.check(self._recipe, elements or (np.float32,))

    def __reduce__(self) -> str | tuple[Any, ...]:
        from tilefold._pickles import reduce_reducer  # which is built on this module

        return reduce_reducer(self)

    def __repr__(self) -> str:
        return f"<tilefold.Reducer {self.__name__}>"

    def _along(self, x: Any, axis: Any, keepdims: bool, initial: Any) -> Any:
        arrays = xp.broadcast_arrays(*map(xp.asarray, x if isinstance(x, tuple) else [x]))
        shape = arrays[0].shape
        axes = sorted(as_axes(axis, len(shape)))
        kept = {str(k): size for k, size in enumerate(shape) if k not in axes}
        reduced = {str(k): shape[k] for k in axes}
        index_map = [Affine(0, {str(k): 1}) for k in range(len(shape))]
        loops = Loops(
            kept, reduced, [flat_position(reduced)], [(array, index_map) for array in arrays]
        )

        def element(arguments: list[Array]) -> tuple[Any, Array]:
            position, *values = arguments
            return tuple(values) if isinstance(x, tuple) else values[0], position

        def shaped(result: Array, _: str) -> Array:
            return xp.reshape(result, tuple(kept.get(str(k), 1) for k in range(len(shape))))

        return self._reduce(loops, element, initial, shaped if keepdims else None)

    def _reduce(
        self,
        loops: Loops,
        element: Element,
        initial: Any,
        shaped: Callable[[Array, str], Array] | None = None,
    ) -> Any:
        recipe = self._recipe
        if initial is not None and recipe.finish is not None:
            fail(f"{recipe.name} finishes its state, so it cannot go on from an initial value")
        states: States  # whose types are known once the element has been traced
        finished: Any = None

        def lift(arguments: list[Array]) -> list[Array]:
            nonlocal states
            value, position = element(arguments)
            value = map_leaves(lambda leaf, _: xp.asarray(leaf), value)
            states = States(recipe, xp.result_type(*leaves(value)))
            return states.lift(value, position)

        def finish(parts: list[Array]) -> list[Array]:
            nonlocal finished
            finished = states.finish(parts)
            return leaves(finished)

        results = loops.emit(
            lift,
            lambda _: states.identity(),
            lambda both: states.combine(both),
            finish,
            custom=recipe.name,
            commutative=recipe.commutative,
        )
        result = with_leaves(finished, results)
        if shaped:
            result = map_leaves(shaped, result)
        if initial is None:
            return result
        earlier, later = (states.unpack(each, "initial") for each in (initial, result))
        earlier = list(map(like_result, earlier, later))
        return states.finish(states.combine(earlier + later))


def defining_module() -> str:
    """The module whose top level called the caller, if any. A pickle may use a name in it."""
    frame = sys._getframe(2)
    return frame.f_globals.get("__name__", "") if frame.f_code.co_name == "<module>" else ""


def _state_class(parts: Mapping[str, object]) -> Any:
    names = list(parts)
    if not names or not all(isinstance(name, str) for name in names):
        refuse("state", "a type, or a dict of types by name", parts)
    try:
        return namedtuple("State", names)
    except ValueError as error:
        fail(f"a part of the state has a name that no attribute can have: {error}")
