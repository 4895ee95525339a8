"""`compile`, and the checks on what it is given."""

import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from tilefold import _native
from tilefold._model import Model
from tilefold._options import Request, encoded_path, output_names, refuse, strings
from tilefold._sources import FileSource

if TYPE_CHECKING:
    from tilefold._fallback.pieces import Pieces


@runtime_checkable
class _Message(Protocol):
    """An `onnx.ModelProto`, without a dependency on the onnx package."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


def compile(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview | _Message,
    *,
    device: str = "cpu",
    entry: str | None = None,
    threads: int | None = None,
    outputs: Iterable[str] | None = None,
    assume: Iterable[str] = (),
    assume_finite: bool = False,
    precompile: bool = False,
    isa: Literal["avx2", "avx512"] | None = None,
    fallback: bool = False,
    fallback_ops: Iterable[str] = (),
) -> Model:
    """Compiles an ONNX model or MLIR text with TOSA ops, once for all sizes.

    Args:
        source: A path, the bytes of a model file, or an `onnx.ModelProto`.
        device: "cpu", "cuda" or "opencl", or one of several GPUs, as in "cuda:1".
        entry: The function of an MLIR module to compile. By default `main`, or the only public one.
        threads: The most threads that one call may use. By default, all that the process may have.
        outputs: The outputs to compute, in order. By default, all.
        assume: Facts about named sizes, such as "batch <= 64". Each call checks them.
        assume_finite: A promise, which is not checked, that no NaN or infinity occurs.
        precompile: Compile every variant of every kernel now, and not at its first use.
        isa: A cap on the instruction set. By default, the processor's best.
        fallback: Run the nodes of an ONNX model that tilefold does not take in ONNX Runtime.
        fallback_ops: Ops to run there in any case, such as "Conv" or "com.microsoft.Attention".

    Raises:
        Error: The model is damaged or uses unsupported ops, an option is wrong, or the device
            is not there.
    """
    if fallback not in (False, True):
        refuse("fallback", "True or False", fallback)
    named = strings(fallback_ops, "fallback_ops", '["Conv"]')
    request = Request(
        *_encode(source),
        device=device,
        entry=entry,
        threads=threads,
        outputs=output_names(outputs),
        assume=strings(assume, "assume", '["batch <= 64"]'),
        assume_finite=assume_finite,
        precompile=precompile,
        isa=isa,
    )
    model = compile_source(FileSource(request, fallback, named).stamped())
    if precompile and _waits_for_a_call(model._native):
        warnings.warn(
            "the model's structure depends on what a call passes, so it cannot be compiled before "
            "a call; the first call with each new value will compile",
            RuntimeWarning,
            stacklevel=2,
        )
    return model


def compile_source(source: FileSource) -> Model:
    request, fallback, named = source.request, source.fallback, source.fallback_ops
    native = _with_fallback(request, fallback, named) if fallback or named else request.compile()
    return Model(native, source)


def _with_fallback(request: Request, fallback: bool, named: list[str]) -> "_native.Model | Pieces":
    request.options()  # A mistake in those is not one of the model's.
    whole, refusal = None, ""
    if not named:
        try:
            whole = request.compile()
        except _native.Error as error:
            refusal = f"{error}\n"
    # A model that waits for a call has not shown yet whether all its nodes are taken.
    if whole is not None and not _waits_for_a_call(whole):
        return whole
    try:
        from tilefold._fallback.assembly import assemble
    except ImportError as error:
        if whole is not None:
            return whole
        raise _native.Error(
            f"{refusal}falling back needs the packages onnxruntime and onnx, which "
            f"`pip install 'tilefold[fallback]'` installs: {error}"
        ) from None
    return assemble(request, named, takes_refused=fallback) or whole or request.compile()


def _waits_for_a_call(native: "_native.Model | Pieces") -> bool:
    models = [Model(native)] if isinstance(native, _native.Model) else native.compiled_models()
    return any(model.outputs[0].shape is None for model in models)


def _encode(source: object) -> tuple[bytes, bool]:
    """The source as bytes, and whether they are a path."""
    if isinstance(source, str | os.PathLike):
        path = encoded_path(source, "the model's path")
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
