"""`compile`, and the checks on what it is given."""

import numbers
import os
import warnings
from collections.abc import Iterable
from typing import Literal, NoReturn, Protocol, runtime_checkable

from tilefold import _native
from tilefold._model import Model

_MOST_THREADS = 2**31 - 1


@runtime_checkable
class _Message(Protocol):
    """An `onnx.ModelProto`, without a dependency on the onnx package."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


def compile(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview | _Message,
    *,
    entry: str | None = None,
    threads: int | None = None,
    outputs: Iterable[str] | None = None,
    assume: Iterable[str] = (),
    assume_finite: bool = False,
    precompile: bool = False,
    isa: Literal["avx2", "avx512"] | None = None,
) -> Model:
    """Compiles an ONNX model or MLIR text with TOSA ops, once for all sizes.

    Args:
        source: A path, the bytes of a model file, or an `onnx.ModelProto`.
        entry: The function of an MLIR module to compile. By default `main`, or the only public one.
        threads: The most threads that one call may use. By default, all that the process may have.
        outputs: The outputs to compute, in order. By default, all.
        assume: Facts about named sizes, such as "batch <= 64". Each call checks them.
        assume_finite: A promise, which is not checked, that no NaN or infinity occurs.
        precompile: Compile every variant of every kernel now, and not at its first use.
        isa: A cap on the instruction set. By default, the processor's best.

    Raises:
        Error: The model is damaged or uses unsupported ops, or an option is wrong.
    """
    if threads is not None and not (isinstance(threads, numbers.Integral) and threads >= 1):
        _refuse("threads", "None or an integer of at least 1", threads)
    if entry is not None and not (isinstance(entry, str) and entry):
        _refuse("entry", "None or the name of a function", entry)
    for name, flag in (("assume_finite", assume_finite), ("precompile", precompile)):
        if flag not in (False, True):
            _refuse(name, "True or False", flag)
    if isa not in (None, "avx2", "avx512"):
        _refuse("isa", 'None, "avx2" or "avx512"', isa)
    cap = min(int(threads or 0), _MOST_THREADS)
    names = [] if outputs is None else _output_names(outputs)
    facts = _assumptions(assume)
    options = cap, names, bool(precompile), isa or "", facts, bool(assume_finite), entry or ""
    encoded, is_path = _encode(source)
    model = Model(_native.compile(encoded, is_path, *options))
    if precompile and model.outputs[0].shape is None:
        warnings.warn(
            "the model's structure depends on what a call passes, so it cannot be compiled before "
            "a call; the first call with each new value will compile",
            RuntimeWarning,
            stacklevel=2,
        )
    return model


def _encode(source: object) -> tuple[bytes, bool]:
    """The source as bytes, and whether they are a path."""
    if isinstance(source, str | os.PathLike):
        path = os.fsencode(source)
        if not path or b"\0" in path:
            _refuse("the model's path", "the name of a file", source)
        if b"\n" in path and not os.path.exists(path):
            raise _native.Error("a string is taken as a path; for MLIR text, pass text.encode()")
        return path, True
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), False
    if isinstance(source, _Message):
        return source.SerializeToString(), False
    raise _native.Error(
        "the model must be a path, bytes or an onnx.ModelProto, "
        f"but is of type {type(source).__name__}"
    )


def _output_names(outputs: object) -> list[str]:
    names = list(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else []
    if not names or not all(isinstance(name, str) for name in names):
        _refuse("outputs", "None or a list of one name or more", outputs)
    return names


def _assumptions(assume: object) -> list[str]:
    if isinstance(assume, Iterable) and not isinstance(assume, str):
        texts = list(assume)
        if all(isinstance(text, str) for text in texts):
            return texts
    _refuse("assume", 'a list of strings such as ["batch <= 64"]', assume)


def _refuse(what: str, expected: str, given: object) -> NoReturn:
    raise _native.Error(f"{what} must be {expected}, but is {given!r}")
