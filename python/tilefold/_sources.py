"""What a `Model` was compiled from. It shares or names the weights, and does not copy them."""

import contextlib
import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tilefold import _native
from tilefold._options import Request

_Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class TraceSource:
    script: _native.Script
    options: dict[str, Any]  # those of `jit`


@dataclass(frozen=True)
class LibrarySource:
    """The arguments of `load`, with absolute paths."""

    path: bytes
    threads: int
    weights: bytes  # empty if they are in or beside the library
    stamp: _Stamp | None = None  # how its file looked when it was opened

    def open(self) -> tuple[_native.Model, "LibrarySource"]:
        native = _native.load(self.path, self.threads, self.weights)
        return native, replace(self, stamp=_stamp(os.stat(self.path)))

    def digest(self) -> str:
        """Of the library, which holds a checksum of its weights."""
        return hashlib.sha256(_unchanged(Path(os.fsdecode(self.path)), self.stamp)).hexdigest()


@dataclass(frozen=True)
class FileSource:
    request: Request
    fallback: bool
    fallback_ops: list[str]
    # For a path: how its file and those of its external data looked before they were compiled.
    path: Path = Path()
    stamps: dict[bytes | None, _Stamp] = field(default_factory=dict)  # by location

    def stamped(self) -> "FileSource":
        if not self.request.is_path:
            return self
        path, locations = Path(), []
        stamps: dict[bytes | None, _Stamp] = {}
        # The compiler says what is wrong with a file, if it needs that one.
        with contextlib.suppress(OSError, _native.Error):
            path = Path(os.fsdecode(self.request.source)).absolute()
            stamps[None] = _stamp(path.stat())
            locations = _native.external_locations(self.request.source)
        for location in locations:
            with contextlib.suppress(OSError):
                if (file := _file(path, location)).is_file():
                    stamps[location] = _stamp(file.stat())
        return replace(self, path=path, stamps=stamps)

    def in_memory(self) -> Request:
        """The request, with the bytes of the files in place of a path."""
        if not self.request.is_path:
            return self.request
        external = {location: self._read(location) for location in self.stamps if location}
        return replace(self.request, source=self._read(None), is_path=False, external=external)

    def _read(self, location: bytes | None) -> bytes:
        return _unchanged(_file(self.path, location), self.stamps.get(location))


Source = FileSource | TraceSource | LibrarySource


def _file(model: Path, location: bytes | None) -> Path:
    return model if location is None else model.parent / os.fsdecode(location)


def _unchanged(file: Path, stamp: _Stamp | None) -> bytes:
    try:
        contents = file.read_bytes()
        if _stamp(file.stat()) == stamp:
            return contents
        cause = "it has changed since the model was compiled"
    except OSError as error:
        cause = error.strerror or str(error)
    raise _native.Error(f"{file}: the model's pickle needs this file: {cause}")


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns
