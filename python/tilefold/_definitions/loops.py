"""Recording one structured op: named loops, what they read, an element and a reducer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilefold._array import Array
from tilefold._array.size import Dim
from tilefold._tracing import Body, emit
from tilefold._trees import map_leaves


def with_plain_integers(sizes: Any) -> Any:
    """`jit` would take NumPy's integers for arrays, whose values no size may depend on."""
    return map_leaves(lambda size, _: int(size) if isinstance(size, np.integer) else size, sizes)


@dataclass(frozen=True)
class Affine:
    """`offset`, plus each loop's position times its stride."""

    offset: Dim
    strides: Mapping[str, Dim]

    def plus(self, other: Affine) -> Affine:
        strides = dict(self.strides)
        for loop, stride in other.strides.items():
            strides[loop] = strides.get(loop, 0) + stride
        return Affine(self.offset + other.offset, strides)

    def times(self, factor: Dim) -> Affine:
        strides = {loop: stride * factor for loop, stride in self.strides.items()}
        return Affine(self.offset * factor, strides)


def flat_position(extents: Mapping[str, Dim]) -> Affine:
    """Counts the points of these loops in row-major order."""
    position = Affine(0, {})
    for loop, extent in extents.items():
        position = position.times(extent).plus(Affine(0, {loop: 1}))
    return position


@dataclass(frozen=True)
class Loops:
    """An element's function gets the value of each position, and then the element of each read."""

    kept: Mapping[str, Dim]
    reduced: Mapping[str, Dim]
    positions: Sequence[Affine]
    reads: Sequence[tuple[Array, Sequence[Affine]]]

    def emit(self, *bodies: Body, **attributes: Any) -> list[Array]:
        extents = {**self.kept, **self.reduced}
        sizes = list(extents.values())
        for index in [*self.positions, *(index for _, indices in self.reads for index in indices)]:
            sizes += [index.offset, *(index.strides.get(loop, 0) for loop in extents)]
        return emit(
            "defined",
            *(array for array, _ in self.reads),
            *sizes,
            bodies=bodies,
            arrays=len(self.reads),
            kept=len(self.kept),
            reduced=len(self.reduced),
            positions=len(self.positions),
            **attributes,
        )
