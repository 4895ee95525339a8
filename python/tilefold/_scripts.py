"""The ops that a trace recorded, as values that JSON takes, and back.

A region is `[arguments, instructions, results]`, and an instruction is `[op, operands, attributes,
origin, bodies, results]`. The elements of constants stand apart, in `parts`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilefold import _native
from tilefold._array.promotion import named_type


def describe(script: _native.Script, parts: list[bytes]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            parts.append(value.tobytes())
            return {"dtype": value.dtype.name, "shape": value.shape, "part": len(parts) - 1}
        if isinstance(value, np.dtype):
            return {"dtype": value.name}
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    return dict(zip(("inputs", "main", "outputs"), plain(script.contents()), strict=True))


def record(script: dict[str, Any], parts: list[bytes]) -> _native.Recording:
    """Asks for the ops again, so they meet all the checks that they met at first."""
    recording = _native.Recording()
    ids: dict[int, int] = {}  # the recording's, by the script's

    def native(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        dtype = named_type(value["dtype"])
        if "part" not in value:
            return dtype
        return np.frombuffer(parts[value["part"]], dtype).reshape(value["shape"])

    def replay(region: list[Any]) -> Callable[[list[int]], list[int]]:
        arguments, instructions, results = region

        def run(given: list[int]) -> list[int]:
            ids.update(zip(arguments, given, strict=True))
            for op, operands, attributes, origin, bodies, made in instructions:
                named = {name: native(value) for name, value in attributes.items()}
                used = [ids[each] for each in operands]
                added = recording.add(op, used, named, origin, list(map(replay, bodies)))
                ids.update(zip(made, added, strict=True))
            return [ids[each] for each in results]

        return run

    inputs = [
        recording.declare_input(name, native(dtype), shape)
        for name, dtype, shape in script["inputs"]
    ]
    for name, value in zip(script["outputs"], replay(script["main"])(inputs), strict=True):
        recording.add_output(name, value)
    return recording
