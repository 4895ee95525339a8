"""A definition's expressions, traced on single elements."""

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any

from tilefold._array import Array
from tilefold._array import namespace as xp
from tilefold._array.promotion import TYPE_NAMES, named_type
from tilefold._definitions import vocabulary
from tilefold._definitions.indexing import Indexing
from tilefold._definitions.syntax import Statement
from tilefold._native import Error
from tilefold._tracing import current


def trace_value(
    statement: Statement,
    arguments: Mapping[str, Any],
    indexing: Indexing,
    given: Mapping[ast.expr, Array],
) -> Any:
    """`given` has the value of each read and position."""
    scope = {**vocabulary.CONSTANTS, **arguments}

    def value(node: ast.expr) -> Any:
        if node in given:
            return given[node]
        match node:
            case ast.Name(name):
                return scope[name]
            case ast.Tuple(elements):
                return tuple(map(value, elements))
            case ast.Call(ast.Name("size"), indices):
                return indexing.size(indices)
            case ast.Call(ast.Name(name), [ast.Name(target), operand]) if (
                name in vocabulary.CONVERSIONS
            ):
                dtype = named_type(target) if target in TYPE_NAMES else scope[target]
                convert = vocabulary.CONVERSIONS[name]
                return applied(node, lambda x: convert(xp.asarray(x), dtype), operand)
            case ast.Call(ast.Name(name), operands):
                return applied(node, vocabulary.FUNCTIONS.get(name) or scope[name], *operands)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return applied(node, vocabulary.OPERATORS[type(op)], left, right)
            case ast.UnaryOp(op, operand):
                return applied(node, vocabulary.OPERATORS[type(op)], operand)
            case ast.BoolOp(op, operands):
                pairwise = vocabulary.OPERATORS[type(op)]
                return applied(node, lambda *all: functools.reduce(pairwise, all), *operands)
            case ast.IfExp(condition, then, otherwise):
                return applied(node, xp.where, condition, then, otherwise)
            case _:
                return ast.literal_eval(node)

    def applied(node: ast.expr, function: Callable[..., Any], *operands: ast.expr) -> Any:
        values = list(map(value, operands))
        try:
            return function(*values)
        except (Error, ArithmeticError, TypeError) as error:
            statement.source.fail(node, _cause(error))

    for name, node in statement.named_values:
        scope[name.id] = value(node)
    return value(statement.value)


def _cause(error: Exception) -> str:
    """Its first line, without the place of the call, which the new error has too."""
    return str(error).partition("\n")[0].removeprefix(f"{current().origin()}: ")
