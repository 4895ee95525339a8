"""Testing on random elements that a reducer keeps the laws that the schedules rely on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilefold._array import namespace as xp
from tilefold._array.promotion import as_dtype
from tilefold._definitions.states import Recipe, States
from tilefold._jit import jit
from tilefold._native import Error
from tilefold._options import refuse
from tilefold._tracing import fail, is_tracing

_TRIALS = 4096
_ELEMENTS = 6  # in a trial: three states of one or two
_State = list[NDArray[Any]]  # each part, for all trials


def check(recipe: Recipe, sources: Sequence[Any]) -> None:
    if is_tracing():
        fail("check runs a reducer, so call it outside jitted functions")
    random = np.random.default_rng(0)
    trials = _Trials(recipe, [_draw(source, random) for source in sources])
    combine = trials.combine
    positions = np.tile(np.arange(_ELEMENTS)[:, None], _TRIALS)

    a, b, c = trials.states(positions)
    none = trials.identity()
    for name, state in {"a": a, "identity": none}.items():
        for law in (
            {name: state, f"combine(identity, {name})": combine(none, state)},
            {name: state, f"combine({name}, identity)": combine(state, none)},
        ):
            trials.require("has the wrong identity", {}, law)
    trials.require_associative(a, b, c)
    if recipe.commutative:
        # The lanes of a vector take turns along a row, so their states' positions are mixed.
        a, b, c = trials.states(random.permuted(positions, axis=0))
        law = {"combine(a, b)": combine(a, b), "combine(b, a)": combine(b, a)}
        trials.require("is not commutative", {"a": a, "b": b}, law)
        trials.require_associative(a, b, c)


def _draw(source: Any, random: np.random.Generator) -> NDArray[Any]:
    """Few enough values that they tie, and with sums that are exact. The large ones come last."""
    shape = (_ELEMENTS, _TRIALS)
    if isinstance(source, np.ndarray):
        if source.size == 0:
            refuse("the values to draw from", "one or more", source)
        return random.choice(source.ravel(), shape)
    dtype = as_dtype(source)
    numbers = random.integers(-8, 9, shape)
    if dtype.kind == "b":
        return numbers > 0
    if dtype.itemsize > 1:
        numbers[:, -_TRIALS // 4 :] *= 512
    return (
        abs(numbers) if dtype.kind == "u" else numbers if dtype.kind == "i" else numbers / 4
    ).astype(dtype)


class _Trials:
    def __init__(self, recipe: Recipe, elements: list[NDArray[Any]]) -> None:
        self._recipe = recipe
        self._elements = elements[0] if len(elements) == 1 else tuple(elements)
        states = States(recipe, xp.result_type(*(element.dtype for element in elements)))
        self._identity = jit(states.identity)
        self._lift = jit(states.lift)
        self._combine = jit(states.combine)

    def identity(self) -> _State:
        return [np.broadcast_to(part, _TRIALS) for part in self._identity()]

    def combine(self, earlier: _State, later: _State) -> _State:
        return [np.broadcast_to(part, _TRIALS) for part in self._combine(earlier + later)]

    def states(self, positions: NDArray[Any]) -> list[_State]:
        """Three for each trial. The first trials' are of single elements, to be easy to read."""
        parts = [
            np.broadcast_to(part, positions.shape) for part in self._lift(self._elements, positions)
        ]
        states = []
        for k in range(3):
            first, second = ([part[2 * k + j] for part in parts] for j in range(2))
            is_pair = (np.arange(_TRIALS) // (_TRIALS // 16) >> k & 1).astype(bool)
            pair = self.combine(first, second)
            states.append([np.where(is_pair, *both) for both in zip(pair, first, strict=True)])
        return states

    def require_associative(self, a: _State, b: _State, c: _State) -> None:
        law = {
            "combine(combine(a, b), c)": self.combine(self.combine(a, b), c),
            "combine(a, combine(b, c))": self.combine(a, self.combine(b, c)),
        }
        self.require("is not associative", {"a": a, "b": b, "c": c}, law)

    def require(self, fault: str, given: dict[str, _State], sides: dict[str, _State]) -> None:
        shown = given | sides
        agree = np.all([_agree(*parts) for parts in zip(*shown.values(), strict=True)], axis=0)
        if agree.all():
            return
        trial = agree.argmin()
        lines = [
            f"\n    {name} = {self._recipe.pack([part[trial].item() for part in state])}"
            for name, state in shown.items()
        ]
        raise Error(f"{self._recipe.name} {fault}:{''.join(lines)}")


def _agree(*parts: NDArray[Any]) -> NDArray[Any]:
    """Whether the last two are equal, but for rounding at the scale of all."""
    left, right = parts[-2:]
    equal: NDArray[Any] = (left == right) | ((left != left) & (right != right))
    if left.dtype.kind != "f":
        return equal
    scale = np.where(np.isfinite(parts), np.abs(parts), 0).max(axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        equal |= abs(left - right) <= np.sqrt(np.finfo(left.dtype).eps) * scale
    return equal
