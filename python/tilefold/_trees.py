"""Values nested in tuples, lists and dicts."""

from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[[Any, str], Any], tree: Any, path: str = "") -> Any:
    """A tree of the same build. `function` gets each leaf, and its path as in "[0]['bias']"."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, item, f"{path}[{key!r}]") for key, item in tree.items()}
    if isinstance(tree, tuple | list):
        items = [map_leaves(function, item, f"{path}[{k}]") for k, item in enumerate(tree)]
        if isinstance(tree, list):
            return items
        return getattr(tree, "_make", tuple)(items)  # a named tuple keeps its names
    return function(tree, path)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(lambda leaf, _: found.append(leaf), tree)
    return found


def with_leaves(tree: Any, replacements: Iterable[Any]) -> Any:
    remaining = iter(replacements)
    return map_leaves(lambda *_: next(remaining), tree)
