"""`define`: an op in index notation."""

import ast
from typing import Any

from tilefold._array import Array
from tilefold._array import namespace as xp
from tilefold._array.conversion import operand
from tilefold._array.promotion import as_dtype
from tilefold._array.size import Dim
from tilefold._definitions import vocabulary
from tilefold._definitions.built_in import REDUCERS
from tilefold._definitions.indexing import Indexing
from tilefold._definitions.loops import Loops, with_plain_integers
from tilefold._definitions.names import Kind, Names, index_name
from tilefold._definitions.reducer import Reducer, defining_module
from tilefold._definitions.syntax import parse
from tilefold._definitions.values import trace_value
from tilefold._jit import jit
from tilefold._options import refuse
from tilefold._tracing import fail
from tilefold._trees import leaves

_POSITIONAL = (Kind.ARRAY, Kind.SHAPE, Kind.SCALAR)


def define(text: str, /, **defaults: Any) -> "Definition":
    """An op from its formula, as in "C[m, n] = min over k of A[m, k] + B[k, n]".

    Every name that is not an index or a word of the language is a parameter: an array, a shape
    after `in`, a scalar, an integer in a subscript, a type, a function or a reducer. `defaults`
    may give a value for any of them. See docs/definitions.md.
    """
    if not isinstance(text, str):
        refuse("a definition", "a string", text)
    definition = Definition(text, defaults)
    definition.__module__ = defining_module()
    return definition


class Definition:
    """What `define` gives.

    Call it with the arrays, then the shapes, then the scalars, each in the order of the text, or
    with any parameter by name. `initial` is an earlier result for the reduction to go on from.
    In a jitted function it fuses with its neighbours; elsewhere it compiles itself.
    """

    def __init__(self, text: str, defaults: dict[str, Any]) -> None:
        self._statement = parse(text)
        self._names = Names(self._statement)
        self._defaults = defaults
        self._jitted = jit(self._apply)
        self.__name__ = self._statement.name

        parameters = self._names.parameters
        self._require_known(defaults)
        self._positional = [
            name for kind in _POSITIONAL for name, each in parameters.items() if each.kind is kind
        ]

    def __call__(self, /, *args: Any, initial: Any = None, **kwargs: Any) -> Any:
        self._require_known(kwargs)
        if len(args) > len(self._positional):
            names = ", ".join(self._positional) or "nothing"
            fail(f"{self.__name__} takes {names} by position, but gets {len(args)} arguments")
        arguments = dict(zip(self._positional, args, strict=False))
        for name in arguments.keys() & kwargs.keys():
            fail(f"{name} is given both by position and by name")
        arguments = self._defaults | arguments | kwargs
        for name, value in arguments.items():
            if self._names.parameters[name].kind in (Kind.SHAPE, Kind.INTEGER):
                arguments[name] = with_plain_integers(value)
        return self._jitted(initial, **arguments)

    def __reduce__(self) -> str | tuple[Any, ...]:
        from tilefold._pickles import reduce_definition  # which is built on this module

        return reduce_definition(self)

    def __repr__(self) -> str:
        return f"tilefold.define({self._statement.source.text!r})"

    def _require_known(self, arguments: dict[str, Any]) -> None:
        for name in arguments:
            if name not in self._names.parameters:
                known = ", ".join(self._names.parameters) or "none"
                fail(f"{self.__name__} has no parameter {name}; it has {known}")

    def _apply(self, initial: Any, /, **given: Any) -> Any:
        statement, names = self._statement, self._names
        arguments = self._arguments(given, initial)
        indexing = Indexing(statement, names, arguments)
        loops = Loops(
            {loop: indexing.extents[loop] for loop in indexing.loops(statement.kept)},
            {loop: indexing.extents[loop] for loop in indexing.loops(statement.reduced)},
            [indexing.position(each) for each in (statement.reduced, *names.positions.values())],
            [(arguments[index_name(read.value)], indexing.index_map(read)) for read in names.reads],
        )

        def element(values: list[Array]) -> tuple[Any, Array]:
            nodes: list[ast.expr] = [*names.positions, *names.reads]
            known = dict(zip(nodes, values[1:], strict=True))
            return trace_value(statement, arguments, indexing, known), values[0]

        if statement.reducer is not None:
            reducer = REDUCERS.get(statement.reducer.id) or arguments[statement.reducer.id]
            return reducer._reduce(loops, element, initial)
        if initial is not None:
            fail(f"{self.__name__} reduces nothing, so it cannot go on from an initial value")
        [result] = loops.emit(lambda values: [xp.asarray(element(values)[0])])
        return result

    def _arguments(self, given: dict[str, Any], initial: Any) -> dict[str, Any]:
        parameters = self._names.parameters
        arguments = {
            name: self._checked(name, value) for name, value in given.items() if value is not None
        }
        missing = [name for name in parameters if name not in arguments]
        arrays = [value for name, value in arguments.items() if parameters[name].kind is Kind.ARRAY]
        typed = arrays if initial is None else [xp.asarray(leaves(initial)[0])]
        for name in missing:
            kind, node = parameters[name].kind, parameters[name].first_use
            if kind is Kind.TYPE and typed:
                arguments[name] = xp.result_type(*typed)
                continue
            hint = ""
            if kind is Kind.INTEGER:
                hint = '; an index must stand in the result or after "over"'
            elif kind is Kind.FUNCTION and name in REDUCERS:
                hint = f'; a reduction is written "{name} over k of ..."'
            self._statement.source.fail(node, f"{name} needs {kind.value}{hint}")
        return arguments

    def _checked(self, name: str, value: Any) -> Any:
        parameter = self._names.parameters[name]
        checked = _as_kind(parameter.kind, value)
        if checked is None:
            message = f"{name} must be {parameter.kind.value}, but is {value!r}"
            self._statement.source.fail(parameter.first_use, message)
        return checked


def _as_kind(kind: Kind, value: Any) -> Any:
    """None if it is not of that kind."""
    match kind:
        case Kind.ARRAY:
            return xp.asarray(value)
        case Kind.SHAPE if isinstance(value, tuple | list):
            return tuple(value) if all(isinstance(size, Dim) for size in value) else None
        case Kind.SHAPE if getattr(value, "ndim", 0) > 0:
            return tuple(value.shape)
        case Kind.SHAPE | Kind.INTEGER:
            return value if isinstance(value, Dim) else None
        case Kind.SCALAR:
            is_scalar = isinstance(value, int | float) or getattr(value, "ndim", None) == 0
            return operand(value) if is_scalar else None
        case Kind.TYPE:
            return as_dtype(value)
        case Kind.FUNCTION if isinstance(value, str):
            return vocabulary.FUNCTIONS.get(value)
        case Kind.FUNCTION:
            return value if callable(value) else None
        case Kind.REDUCER if isinstance(value, str):
            return REDUCERS.get(value)
        case Kind.REDUCER:
            return value if isinstance(value, Reducer) else None
