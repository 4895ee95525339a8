"""How far each index of a definition runs, and which elements it reads, in one call."""

import ast
import operator
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tilefold._array.size import Dim, greater, lesser, product, require_equal
from tilefold._definitions.loops import Affine, flat_position
from tilefold._definitions.names import Names, index_name
from tilefold._definitions.syntax import Statement, is_ellipsis, items


class _NotKnownYet(Exception):  # noqa: N818
    """A subscript uses the size of an index that has still to be derived."""


@dataclass(frozen=True)
class _Axis:
    """One axis of an array in one read. A plain subscript is the name of its loop."""

    array: str
    number: int
    size: Dim
    subscript: ast.expr | str


class Indexing:
    """Each index is one loop, save "...", which is as many as the arguments' ranks call for."""

    def __init__(self, statement: Statement, names: Names, arguments: Mapping[str, Any]) -> None:
        self._statement, self._names, self._arguments = statement, names, arguments
        self._fail = statement.source.fail
        self._dots: list[str] | None = None
        self.extents: dict[str, Dim] = {}

        self._axes = {read: self._axes_of(read) for read in names.reads}
        axes = [axis for of_read in self._axes.values() for axis in of_read]
        self._settle(axes)
        # Reduced indices come first, since it is a window's size that users leave out.
        for node in statement.reduced + statement.kept:
            if any(loop not in self.extents for loop in self.loops([node])):
                index = index_name(node)
                self._fail(node, f'cannot derive how far {index} runs; add "for {index} in n"')

    def loops(self, indices: Iterable[ast.expr]) -> list[str]:
        dots = ["..."] if self._dots is None else self._dots
        return [
            loop for node in indices for loop in (dots if is_ellipsis(node) else [index_name(node)])
        ]

    def index_map(self, read: ast.Subscript) -> list[Affine]:
        return [self._affine(axis.subscript) for axis in self._axes[read]]

    def position(self, indices: Iterable[ast.expr]) -> Affine:
        return flat_position({loop: self.extents[loop] for loop in self.loops(indices)})

    def size(self, indices: Iterable[ast.expr]) -> Dim:
        loops = self.loops(indices)
        if any(loop not in self.extents for loop in loops):
            raise _NotKnownYet
        return product([self.extents[loop] for loop in loops])

    def _spread(self, nodes: list[ast.expr], count: int) -> list[ast.expr | str] | None:
        """One subscript for each of `count` axes, if they fit. The first "..." fixes its rank."""
        if self._dots is None and any(map(is_ellipsis, nodes)):
            self._dots = [f"...{k}" for k in range(count + 1 - len(nodes))]
        spread: list[ast.expr | str] = []
        for node in nodes:
            spread += self.loops([node]) if index_name(node) in self._names.indices else [node]
        return spread if len(spread) == count else None

    def _axes_of(self, read: ast.Subscript) -> list[_Axis]:
        name = index_name(read.value)
        shape = self._arguments[name].shape
        subscripts = self._spread(items(read.slice), len(shape))
        if subscripts is None:
            self._fail(read, f"{name} has rank {len(shape)}, which does not fit this subscript")
        return [_Axis(name, k, shape[k], subscript) for k, subscript in enumerate(subscripts)]

    def _settle(self, axes: list[_Axis]) -> None:
        """A `for` comes first, then an axis that an index has to itself, then the bounds."""
        given = [index for extents in self._statement.extents for index in extents.indices]
        for extents in self._statement.extents:
            if isinstance(extents.sizes, ast.Name):
                self._give(extents.indices, extents.sizes)
        first: dict[str, _Axis] = {}
        for axis in axes:
            if isinstance(axis.subscript, str) and axis.subscript not in self.loops(given):
                self._require_equal(first.setdefault(axis.subscript, axis), axis)
                self.extents.setdefault(axis.subscript, axis.size)
        known = -1
        while known < len(self.extents):
            known = len(self.extents)
            for extents in self._statement.extents:
                if not isinstance(extents.sizes, ast.Name):
                    with suppress(_NotKnownYet):
                        self._give(extents.indices, extents.sizes)
            self.extents |= self._longest_runs(axes, self.loops(given))

    def _give(self, indices: list[ast.expr], node: ast.expr) -> None:
        if isinstance(node, ast.Name):
            shape = self._arguments[node.id]
            sizes = (shape,) if isinstance(shape, Dim) else getattr(shape, "shape", shape)
        else:
            sizes = tuple(self._affine(item).offset for item in items(node))
        loops = self._spread(indices, len(sizes))
        if loops is None:
            self._fail(node, f"this gives {len(sizes)} sizes, which do not fit the indices")
        self.extents.update(zip(map(str, loops), sizes, strict=True))

    def _require_equal(self, first: _Axis, axis: _Axis) -> None:
        if first is not axis:
            rule = (
                f"axis {first.number} of {first.array} and axis {axis.number} of {axis.array} "
                "have one index, so their sizes must be equal"
            )
            require_equal(first.size, axis.size, rule)

    def _longest_runs(self, axes: list[_Axis], given: list[str]) -> dict[str, Dim]:
        """For each loop that is the only open one of a subscript, how far it stays in bounds."""
        runs: dict[str, Dim] = {}
        for axis in axes:
            try:
                index = self._affine(axis.subscript)
            except _NotKnownYet:
                continue
            open_loops = [loop for loop in index.strides if loop not in self.extents]
            if len(open_loops) != 1 or open_loops[0] in given:
                continue
            [loop] = open_loops
            run = self._longest_run(index, loop, axis.size)
            if run is not None:
                runs[loop] = lesser(runs[loop], run) if loop in runs else run
        return runs

    def _longest_run(self, index: Affine, loop: str, size: Dim) -> Dim | None:
        stride = operator.index(index.strides[loop])
        if stride == 0:
            return None
        # The others take the index as far as they can in the direction that this one goes.
        furthest = index.offset
        for other, step in index.strides.items():
            if other != loop:
                along = greater(step, 0) if stride > 0 else lesser(step, 0)
                furthest = furthest + along * (self.extents[other] - 1)
        room = size - 1 - furthest if stride > 0 else furthest
        return greater(room // abs(stride) + 1, 0)

    def _affine(self, node: ast.expr | str) -> Affine:
        match node:
            case str(loop):
                return Affine(0, {loop: 1})
            case ast.Name(name) if name in self._names.indices:
                return Affine(0, {name: 1})
            case ast.Name(name):
                if not isinstance(self._arguments[name], Dim):
                    self._fail(node, f"{name} must be an integer to stand in a subscript")
                return Affine(self._arguments[name], {})
            case ast.Call(_, indices):
                return Affine(self.size(indices), {})
            case ast.UnaryOp(_, operand):
                return self._affine(operand).times(-1)
            case ast.BinOp(left, ast.Mult(), right):
                a, b = self._affine(left), self._affine(right)
                return a.times(b.offset) if a.strides else b.times(a.offset)
            case ast.BinOp(left, op, right):
                sign = 1 if isinstance(op, ast.Add) else -1
                return self._affine(left).plus(self._affine(right).times(sign))
            case _:
                return Affine(ast.literal_eval(node), {})
