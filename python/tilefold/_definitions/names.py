"""What each name in a definition stands for. That follows from how it is used."""

import ast
from dataclasses import dataclass
from enum import Enum

from tilefold._array.promotion import TYPE_NAMES
from tilefold._definitions import vocabulary
from tilefold._definitions.built_in import REDUCERS
from tilefold._definitions.syntax import Statement, is_ellipsis, items

_MOST_NESTING = 100


class Kind(Enum):
    """The kinds of parameter. A call may give the first three by position, in this order."""

    ARRAY = "an array"
    SHAPE = "a shape"
    SCALAR = "a scalar"
    INTEGER = "an integer"
    TYPE = "an element type"
    FUNCTION = "a function"
    REDUCER = 'a reducer such as "max"'


# Of two uses that one argument can serve, the one that asks more of it.
_STRICTER = {
    frozenset([Kind.ARRAY, Kind.SHAPE]): Kind.ARRAY,
    frozenset([Kind.SCALAR, Kind.INTEGER]): Kind.INTEGER,
    frozenset([Kind.SHAPE, Kind.INTEGER]): Kind.SHAPE,
    frozenset([Kind.SHAPE, Kind.SCALAR]): Kind.SHAPE,
}


@dataclass(frozen=True)
class Parameter:
    kind: Kind
    first_use: ast.Name


def index_name(node: ast.expr) -> str:
    """An index's name, or "..."; nothing for any other node."""
    return node.id if isinstance(node, ast.Name) else "..." if is_ellipsis(node) else ""


class Names:
    """Checks a statement, and finds its parameters and what its value needs from the loops."""

    def __init__(self, statement: Statement) -> None:
        self._fail = statement.source.fail
        self.indices: dict[str, ast.expr] = {}
        self.parameters: dict[str, Parameter] = {}
        self.reads: list[ast.Subscript] = []
        self.positions: dict[ast.expr, list[ast.expr]] = {}  # with the indices that each counts
        self._values: set[str] = set()
        self._bounded: set[str] = set()

        self._index_list(statement.kept + statement.reduced, are_new=True)
        for name, value in statement.named_values:
            self._value(value)
            if name.id in self.indices or name.id in self.parameters:
                self._fail(name, f"{name.id} already stands for something else")
            self._values.add(name.id)
        if statement.reducer and statement.reducer.id not in REDUCERS:
            self._use(statement.reducer, Kind.REDUCER)
        for value in items(statement.value) if statement.reducer else [statement.value]:
            self._value(value)
        given = [index for extents in statement.extents for index in extents.indices]
        self._index_list(given)
        for extents in statement.extents:
            self._shape(extents.sizes)
        for index, node in self.indices.items():
            if index not in self._bounded and index not in map(index_name, given):
                self._fail(node, f'no array tells how far {index} runs; add "for {index} in n"')

    def _use(self, name: ast.Name, kind: Kind) -> None:
        if name.id in self.indices or name.id in self._values:
            self._fail(name, f"{name.id} is used as {kind.value}, but is an index or a named value")
        if name.id == "initial":
            self._fail(name, "the name initial is kept for what a call accumulates into")
        known = self.parameters.setdefault(name.id, Parameter(kind, name))
        if known.kind is not kind:
            stricter = _STRICTER.get(frozenset([known.kind, kind]))
            if stricter is None:
                self._fail(name, f"{name.id} is used as {known.kind.value} and as {kind.value}")
            self.parameters[name.id] = Parameter(stricter, known.first_use)

    def _index_list(self, nodes: list[ast.expr], are_new: bool = False) -> None:
        seen = set()
        for node in nodes:
            name = index_name(node)
            if not name or not (are_new or name in self.indices):
                self._fail(node, "only the name of an index can stand here")
            if name in seen:
                self._fail(node, f"the index {name} is listed twice")
            seen.add(name)
            self.indices.setdefault(name, node)

    def _shape(self, node: ast.expr) -> None:
        if isinstance(node, ast.Name):
            self._use(node, Kind.SHAPE)
        elif any(map(self._index, items(node))):
            self._fail(node, "an extent cannot depend on an index")

    def _index(self, node: ast.expr, depth: int = 0) -> bool:
        """Whether it changes with an index."""
        self._limit(node, depth)
        match node:
            case ast.Name(name) if name in self.indices:
                self._bounded.add(name)
                return True
            case ast.Name():
                self._use(node, Kind.INTEGER)
            case ast.Constant(value) if type(value) is int:
                pass
            case ast.Call(ast.Name("size"), indices, []):
                self._index_list(indices)
            case ast.UnaryOp(ast.USub(), operand):
                return self._index(operand, depth + 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() as op, right):
                moves = [self._index(left, depth + 1), self._index(right, depth + 1)]
                if all(moves) and isinstance(op, ast.Mult):
                    self._fail(node, "indices cannot be multiplied together")
                return any(moves)
            case _:
                self._fail(node, "a subscript is made of indices, integers, size(), +, - and *")
        return False

    def _read(self, node: ast.Subscript) -> None:
        if not isinstance(node.value, ast.Name):
            self._fail(node.value, "only the name of an array can have a subscript")
        self._use(node.value, Kind.ARRAY)
        self.reads.append(node)
        ellipses = list(filter(is_ellipsis, items(node.slice)))
        if ellipses and "..." not in self.indices:
            self._fail(ellipses[0], '"..." must also stand in the result or after "over"')
        self._index_list(ellipses)
        self._bounded.update(map(index_name, ellipses))
        for index in items(node.slice):
            if not is_ellipsis(index):
                self._index(index)

    def _value(self, node: ast.expr, depth: int = 0) -> None:
        self._limit(node, depth)
        operands: list[ast.expr] = []
        match node:
            case ast.Constant(int() | float()):
                pass
            case ast.Name(name) if name in self.indices:
                self.positions[node] = [node]
            case ast.Name(name):
                if name not in self._values and name not in vocabulary.CONSTANTS:
                    self._use(node, Kind.SCALAR)
            case ast.Subscript():
                self._read(node)
            case ast.Call(ast.Name() as function, arguments, []):
                operands = self._call(node, function, arguments)
            case ast.BinOp(left, op, right) if type(op) in vocabulary.OPERATORS:
                operands = [left, right]
            case ast.Compare(left, [op], [right]) if type(op) in vocabulary.OPERATORS:
                operands = [left, right]
            case ast.UnaryOp() | ast.BoolOp() | ast.IfExp():
                operands = [
                    each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)
                ]
            case _:
                self._fail(node, "a definition cannot use this kind of expression")
        for operand in operands:
            self._value(operand, depth + 1)

    def _call(self, node: ast.expr, function: ast.Name, given: list[ast.expr]) -> list[ast.expr]:
        """The arguments that are values."""
        if function.id in ("index", "size"):
            self._index_list(given)
            if function.id == "index":
                self.positions[node] = given
            return []
        if function.id in vocabulary.CONVERSIONS:
            if len(given) != 2 or not isinstance(given[0], ast.Name):
                self._fail(node, f"{function.id} takes the name of a type and a value")
            if given[0].id not in TYPE_NAMES:
                self._use(given[0], Kind.TYPE)
            return given[1:]
        if function.id not in vocabulary.FUNCTIONS:
            self._use(function, Kind.FUNCTION)
        return given

    def _limit(self, node: ast.expr, depth: int) -> None:
        if depth > _MOST_NESTING:
            self._fail(node, f"this is nested deeper than the limit of {_MOST_NESTING}")
