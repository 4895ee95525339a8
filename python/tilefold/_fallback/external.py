"""The files that a model keeps its weights in."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePath

import onnx

from tilefold._fallback.graph import nested_nodes, subgraphs
from tilefold._native import Error
from tilefold._options import Request


@contextlib.contextmanager
def data_folder(request: Request, model: onnx.ModelProto) -> Iterator[str]:
    """Where the external data is while the pieces are made. ONNX Runtime needs it in files."""
    if not request.external:
        yield _follow_links(model, os.fsdecode(request.source)) if request.is_path else ""
        return
    with tempfile.TemporaryDirectory() as folder:
        for location, contents in request.external.items():
            file = Path(folder, os.fsdecode(location))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
        yield folder


def _follow_links(model: onnx.ModelProto, file: str) -> str:
    """Names each file by its real path from one folder, and gives that folder.

    Model caches are made of symbolic links, and ONNX Runtime follows none out of its folder.
    """
    folder = os.path.dirname(os.path.abspath(file))
    entries = [
        entry
        for tensor in _tensors(model)
        for entry in tensor.external_data
        if tensor.data_location == tensor.EXTERNAL and entry.key == "location"
    ]
    paths = [_real_path(folder, entry.value) for entry in entries]
    common = os.path.commonpath([os.path.dirname(path) for path in paths] or [folder])
    for entry, path in zip(entries, paths, strict=True):
        entry.value = os.path.relpath(path, common)
    return common


def _real_path(folder: str, location: str | bytes) -> str:
    """Protobuf gives bytes for a name that is no UTF-8."""
    if isinstance(location, bytes):
        raise Error(f"external data {location!r}: its name must be UTF-8")
    path = PurePath(location)
    if not path.parts or path.is_absolute() or ".." in path.parts or "\0" in location:
        raise Error(f'external data "{location}": it must be named by a relative path without ".."')
    return os.path.realpath(os.path.join(folder, path))


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    nodes = [node for owner in (model.graph, *model.functions) for node in nested_nodes(owner.node)]
    graphs = [model.graph, *(graph for node in nodes for graph in subgraphs(node))]
    sparse = [tensor for graph in graphs for tensor in graph.sparse_initializer]
    for graph in graphs:
        yield from graph.initializer
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors)
        sparse += (attribute.sparse_tensor, *attribute.sparse_tensors)
    for tensor in sparse:
        yield from (tensor.values, tensor.indices)
