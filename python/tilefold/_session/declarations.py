"""What an ONNX file says of itself, in ONNX Runtime's words.

Weights are stepped over, and the onnx package is not needed. The field numbers are those of
onnx.proto. The compiler has read the file before, so it is well formed.
"""

import collections
from dataclasses import dataclass
from typing import Any

_ELEMENTS = [
    *("undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool"),
    *("float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4"),
    *("float4e2m1", "float8e8m0", "uint2", "int2"),
]
_NO_VERSION = 2**63 - 1
_FIRST_IR_WITH_DEFAULTS = 4


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A size is a number, a name, or None if it is unknown."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Declarations:
    metadata: ModelMetadata
    inputs: dict[str, NodeArg]
    outputs: list[NodeArg]
    has_defaults: bool  # in older files each initialiser is an input, but only as a formality


def read_declarations(data: memoryview) -> Declarations:
    model = _Message(data)
    graph = model.message(7)
    metadata = ModelMetadata(
        producer_name=model.text(2),
        graph_name=graph.text(2),
        domain=model.text(4),
        description=model.text(6),
        graph_description=graph.text(10),
        version=model.number(5, _NO_VERSION),
        custom_metadata_map={entry.text(1): entry.text(2) for entry in model.messages(14)},
    )
    inputs, outputs = ([_node_arg(value) for value in graph.messages(k)] for k in (11, 12))
    has_defaults = model.number(1) >= _FIRST_IR_WITH_DEFAULTS
    return Declarations(metadata, {each.name: each for each in inputs}, outputs, has_defaults)


class _Message:
    """The fields of a protobuf message by their numbers."""

    def __init__(self, data: memoryview) -> None:
        self.fields: dict[int, list[Any]] = collections.defaultdict(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            number, kind = divmod(key, 8)
            value, at = _varint(data, at) if kind in (0, 2) else (8 if kind == 1 else 4, at)
            self.fields[number].append(value if kind == 0 else data[at : at + value])
            at += 0 if kind == 0 else value

    def number(self, field: int, default: int = 0) -> int:
        return int(self.fields.get(field, [default])[-1])

    def text(self, field: int) -> str:
        return bytes(self.fields.get(field, [b""])[-1]).decode(errors="backslashreplace")

    def message(self, field: int) -> "_Message":
        return _Message(self.fields.get(field, [b""])[-1])

    def messages(self, field: int) -> list["_Message"]:
        return [_Message(data) for data in self.fields.get(field, [])]


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] >= 128:
        value, shift, at = value | (data[at] - 128) << shift, shift + 7, at + 1
    value |= data[at] << shift
    return value - (value >> 63 << 64), at + 1


def _node_arg(value: _Message) -> NodeArg:
    kind = value.message(2)
    held = kind.message(9).message(1) if 9 in kind.fields else kind  # by an optional
    sizes = held.message(1).message(2).messages(1)
    shape = [size.number(1) if size.number(1, -1) >= 0 else size.text(2) or None for size in sizes]
    return NodeArg(value.text(1), _type_name(kind), shape)


def _type_name(kind: _Message) -> str:
    if 4 in kind.fields:
        return f"seq({_type_name(kind.message(4).message(1))})"
    if 5 in kind.fields:
        entry = kind.message(5)
        return f"map({_element_name(entry.number(1))},{_type_name(entry.message(2))})"
    if 9 in kind.fields:
        return f"optional({_type_name(kind.message(9).message(1))})"
    return f"tensor({_element_name(kind.message(1).number(1))})"


def _element_name(code: int) -> str:
    return _ELEMENTS[code if 0 <= code < len(_ELEMENTS) else 0]
