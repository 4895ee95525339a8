"""Blocked algorithms: loops over offsets, views of blocks, and outputs that are made of blocks."""

from collections.abc import Callable
from typing import Any

from tilefold._array import writes
from tilefold._array.array import Array
from tilefold._array.conversion import asarray, convert
from tilefold._array.size import Size, as_int
from tilefold._tracing import Value, emit, emit_one, fail
from tilefold._trees import map_leaves


def loop(stop: object, body: Callable[[Any, Any], Any], carry: Any, *, step: object = 1) -> Any:
    """`for offset in range(0, stop, step): carry = body(offset, carry)`, traced and compiled once.

    `stop` and `step` are ints, sizes or traced integers of rank 0. `carry` is an array, or arrays
    in tuples, lists and dicts, and keeps its types and shapes. The result is its last value.
    """
    _require_function(body)
    return _run(stop, step, 0, lambda offset, carried: (None, body(offset, carried)), carry)[1]


def assemble(
    stop: object, body: Callable[..., Any], *, step: object = 1, axis: int = 0, carry: Any = None
) -> Any:
    """Joins the blocks `body(offset)`, for each offset in `range(0, stop, step)`, along `axis`.

    A block is as long as `view(x, offset, step)` is for an `x` of length `stop`. A body may give
    several, in tuples, lists and dicts. With a `carry`, `body(offset, carry)` gives a pair of its
    blocks and the next carry, and the result is a pair of the outputs and the last carry.
    """
    _require_function(body)
    axis = as_int(axis, "the axis")
    if carry is not None:
        return _run(stop, step, axis, body, carry)
    return _run(stop, step, axis, lambda offset, _: (body(offset), None), None)[0]


def view(x: object, offset: object, size: object, *, axis: int = 0, extent: object = None) -> Array:
    """The block of `size` positions from `offset` on along `axis`, or as many of them as exist.

    With an `extent`, it has at most that many. All three are ints, sizes or traced integers of
    rank 0. The valid extent is the view's own shape, so every op on it honours that.
    """
    integers = [_integer(offset, "the offset"), _integer(size, "the size")]
    if extent is not None:
        integers.append(_integer(extent, "the extent"))
    axis = as_int(axis, "the axis")
    return writes.view(asarray(x), lambda base: emit_one("view", base, *integers, axis=axis), None)


def _run(
    stop: object, step: object, axis: int, body: Callable[[Size, Any], Any], carry: Any
) -> tuple[Any, Any]:
    """`body` gives its blocks and the next carry. This gives the outputs and the last carry."""
    initial = {path: asarray(leaf) for path, leaf in _by_path(carry).items()}
    blocks = None

    def trip(arguments: list[Array]) -> list[Array]:
        nonlocal blocks
        offset, *carried = arguments
        pair = body(Size._of(offset), _filled(carry, carried))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            fail("with a carry, the body must return a pair of its blocks and the next carry")
        blocks, following = pair[0], _by_path(pair[1])
        if following.keys() != initial.keys():
            fail(
                f"the body takes {', '.join(initial) or 'None'}, so it must return the same, "
                f"but it returns {', '.join(following) or 'None'}"
            )
        results = [_like(array, following[path]) for path, array in initial.items()]
        return results + [asarray(block) for block in _by_path(blocks).values()]

    bounds = _integer(stop, "the stop"), _integer(step, "the step")
    results = emit("loop", *bounds, *initial.values(), bodies=[trip], axis=axis)
    return _filled(blocks, results[len(initial) :]), _filled(carry, results)


def _by_path(tree: Any) -> dict[str, Any]:
    """The leaves other than None, by names such as "carry[0]"."""
    found: dict[str, Any] = {}
    map_leaves(lambda leaf, path: leaf is None or found.update({path: leaf}), tree, "carry")
    return found


def _filled(tree: Any, arrays: list[Array]) -> Any:
    remaining = iter(arrays)
    return map_leaves(lambda leaf, _: None if leaf is None else next(remaining), tree)


def _like(carried: Array, result: Any) -> Array:
    """A Python integer or a size takes the carried type, and so does a float if that is one."""
    is_integer = isinstance(result, int | Size) and carried.dtype != bool
    is_float = type(result) is float and carried.dtype.kind not in "biu"
    return convert(result, carried.dtype) if is_integer or is_float else asarray(result)


def _integer(given: object, what: str) -> Value | int:
    if isinstance(given, Array):
        return writes.copy_of(given)
    return given if isinstance(given, Size) else as_int(given, what)


def _require_function(body: object) -> None:
    if not callable(body):
        fail(f"the body must be a function, but is of type {type(body).__name__}")
