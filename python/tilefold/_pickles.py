"""Pickles, which every later release must open.

The one name of tilefold's that they hold is `tilefold._pickles.restore`. Its arguments are the
format's version, a kind, and what `_RESTORERS` takes for that kind. Whatever an earlier release
would not understand, be it only a new op or option, takes a new version.
"""

import dataclasses
import hashlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from tilefold import _native, _scripts
from tilefold._compile import compile_source
from tilefold._definitions.definition import Definition
from tilefold._definitions.reducer import Reducer
from tilefold._jit import Function
from tilefold._model import Model
from tilefold._options import Request
from tilefold._session.options import ExecutionMode, GraphOptimizationLevel, SessionOptions
from tilefold._session.session import InferenceSession
from tilefold._sources import FileSource, LibrarySource, Source, TraceSource
from tilefold._traced import compile_trace

_VERSION = 1
_MOST_KEPT_MODELS = 16
_MOST_KEPT_BYTES = 2**30  # of their pickles; the newest is kept in any case

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


def restore(version: int, *fields: Any) -> Any:
    if isinstance(version, int) and version > _VERSION:
        raise _native.Error(
            f"this pickle has version {version} of the format, but tilefold {_native.version} "
            f"reads up to {_VERSION}; upgrade tilefold"
        )
    if version != _VERSION or not fields or fields[0] not in list(_RESTORERS):
        raise _native.Error("this pickle is damaged: it has no known version and kind")
    return _RESTORERS[fields[0]](*fields[1:])


def _reduced(kind: str, *fields: Any) -> Reduced:
    return restore, (_VERSION, kind, *fields)


# A model is a digest, JSON text, and parts: its files, or the elements of its constants.


def reduce_model(source: Source) -> Reduced:
    if isinstance(source, LibrarySource):
        return _reduced("library", source.path, source.threads, source.weights, source.digest())
    text, parts = _contents(source)
    return _reduced("model", _digest(text, parts), text, parts)


def _contents(source: FileSource | TraceSource) -> tuple[str, list[bytes]]:
    parts: list[bytes] = []
    said: dict[str, Any]
    if isinstance(source, TraceSource):
        said = {"options": source.options, "script": _scripts.describe(source.script, parts)}
    else:
        request = source.in_memory()
        parts += [request.source, *request.external.values()]
        files = ("source", "is_path", "external")
        said = {
            "options": {name: value for name, value in vars(request).items() if name not in files},
            "fallback": source.fallback,
            "fallback_ops": source.fallback_ops,
            "external": [
                location.decode(errors="surrogateescape") for location in request.external
            ],
        }
    return json.dumps(said, separators=(",", ":"), default=int), parts  # NumPy's integers and bools


def _digest(text: str, parts: list[bytes]) -> str:
    whole = hashlib.sha256()
    for part in (text.encode(), *parts):
        whole.update(hashlib.sha256(part).digest())
    return whole.hexdigest()


def _restore_model(digest: str, text: str, parts: list[bytes]) -> Model:
    def compile_again() -> Model:
        if _digest(text, parts) != digest:
            raise _native.Error("this pickle is damaged: its model does not match its checksum")
        said = json.loads(text)
        if "script" in said:
            return compile_trace(_scripts.record(said["script"], parts), said["options"])
        locations = [each.encode(errors="surrogateescape") for each in said["external"]]
        external = dict(zip(locations, parts[1:], strict=True))
        request = Request(parts[0], False, external=external, **said["options"])
        return compile_source(FileSource(request, said["fallback"], said["fallback_ops"]))

    return _once(digest, parts, compile_again)


def _restore_library(path: bytes, threads: int, weights: bytes, digest: str) -> Model:
    native, source = LibrarySource(path, threads, weights).open()
    if source.digest() != digest:
        raise _native.Error(f"{os.fsdecode(path)}: this is not the library that was pickled")
    return Model(native, source)


_kept: dict[str, tuple[Model, int]] = {}  # newest first; replaced and never changed, so no lock


def _once(digest: str, parts: list[bytes], make: Callable[[], Model]) -> Model:
    """A worker may get the same model with each task, and have let go of it in between."""
    global _kept
    newest = _kept.get(digest) or (make(), sum(map(len, parts)))
    kept, size = {digest: newest}, newest[1]
    for other, entry in _kept.items():
        if other != digest and len(kept) < _MOST_KEPT_MODELS:
            size += entry[1]
            if size <= _MOST_KEPT_BYTES:
                kept[other] = entry
    _kept = kept
    return newest[0]


# What holds the user's functions goes by its name if it can be imported. Otherwise the pickler gets
# those functions, which cloudpickle takes by value.


def reduce_function(jitted: Function) -> str | Reduced:
    name, function = getattr(jitted, "__qualname__", ""), jitted._function
    if _look_up(jitted.__module__, name) is jitted:
        if jitted.__module__ != "__main__":
            return name
        # Plain pickle looks for the function under its name, which the decorator has taken.
        function.__qualname__ = f"{name}.__wrapped__"
    return _reduced("function", function, jitted._options)


def _restore_function(function: Callable[..., Any], options: dict[str, Any]) -> Function:
    name = getattr(function, "__qualname__", "").removesuffix(".__wrapped__")
    here = _look_up(getattr(function, "__module__", ""), name)
    if isinstance(here, Function) and here._function is function and here._options == options:
        return here
    jitted = Function(function, options)
    jitted._compile = _compile_trace_once
    return jitted


def _compile_trace_once(recording: _native.Recording, options: dict[str, Any]) -> Model:
    """Each copy of a function is traced, since what it captures may differ."""
    text, parts = _contents(TraceSource(_native.Script(recording), options))
    return _once(_digest(text, parts), parts, lambda: compile_trace(recording, options))


def reduce_definition(definition: Definition) -> str | Reduced:
    text = definition._statement.source.text
    return _global_name(definition) or _reduced("definition", text, definition._defaults)


def _restore_definition(text: str, defaults: dict[str, Any]) -> Definition:
    definition = Definition(text, defaults)
    definition._jitted._compile = _compile_trace_once
    return definition


def reduce_reducer(reducer: Reducer) -> str | Reduced:
    return _global_name(reducer) or _reduced("reducer", reducer._given)


def _restore_reducer(given: dict[str, Any]) -> Reducer:
    reducer = Reducer(**given)
    reducer._jitted._compile = _compile_trace_once
    return reducer


def _global_name(value: Definition | Reducer) -> str | None:
    """Its name in the module that made it, if that can be imported."""
    module = sys.modules.get(value.__module__)
    if module is None or value.__module__ == "__main__":
        return None
    return next((name for name, each in list(vars(module).items()) if each is value), None)


def _look_up(module: str, name: str) -> object:
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def reduce_session(session: InferenceSession) -> Reduced:
    """ONNX Runtime's own options do not pickle, so they come back as tilefold's."""
    given = session.get_session_options()
    names = [field.name for field in dataclasses.fields(SessionOptions)]
    options = {name: getattr(given, name) for name in names if hasattr(given, name)}
    for name in _ENUMS.keys() & options:
        options[name] = int(options[name])
    return _reduced("session", session.model, options, session.get_provider_options())


def _restore_session(
    model: Model, options: dict[str, Any], providers: dict[str, dict[str, str]]
) -> InferenceSession:
    session = InferenceSession.__new__(InferenceSession)
    session._options, session._providers = SessionOptions(), providers
    for name, value in options.items():
        setattr(session._options, name, _ENUMS[name](value) if name in _ENUMS else value)
    assert isinstance(model._source, FileSource)
    session._adopt(model, model._source.request.source)
    return session


_ENUMS = {"graph_optimization_level": GraphOptimizationLevel, "execution_mode": ExecutionMode}

_RESTORERS: dict[str, Callable[..., Any]] = {
    "model": _restore_model,
    "library": _restore_library,
    "function": _restore_function,
    "definition": _restore_definition,
    "reducer": _restore_reducer,
    "session": _restore_session,
}
