"""`InferenceSession`."""

import copy
import mmap
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tilefold._compile import compile
from tilefold._model import Model, TensorInfo
from tilefold._native import Error
from tilefold._options import refuse, strings
from tilefold._session.declarations import Declarations, ModelMetadata, NodeArg, read_declarations
from tilefold._session.options import RunOptions, SessionOptions
from tilefold._session.providers import Providers, choose_device

_OPTIONS_THAT_WRITE = ("enable_profiling", "optimized_model_filepath")
_ELEMENT_NAMES = {"float32": "float", "float64": "double"}  # the others are NumPy's
_CONVERTED = frozenset([list, type(None)])


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`. Any number of threads may run it at once.

    All kernels are compiled when it is made. The options may be tilefold's or ONNX Runtime's own.
    `fallback` and `fallback_ops` are those of `compile`. A mistake raises `Error`.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        fallback: bool = False,
        fallback_ops: Iterable[str] = (),
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            refuse("the model", "a path or bytes", type(path_or_bytes))
        self._options = SessionOptions() if sess_options is None else sess_options
        if not hasattr(self._options, "intra_op_num_threads"):
            refuse("sess_options", "None or a SessionOptions", sess_options)
        for name in _OPTIONS_THAT_WRITE:
            if getattr(self._options, name):
                warnings.warn(f"tilefold writes no file for {name}", UserWarning, stacklevel=2)
        device, self._providers = choose_device(providers, provider_options)
        model = compile(
            path_or_bytes,
            device=device,
            threads=self._options.intra_op_num_threads or None,
            precompile=True,
            fallback=fallback,
            fallback_ops=fallback_ops,
        )
        self._adopt(model, path_or_bytes)

    def _adopt(self, model: Model, path_or_bytes: str | os.PathLike[str] | bytes) -> None:
        self._model = model
        self._declared = _declarations(path_or_bytes)
        self._output_names = [info.name for info in self._model.outputs]
        self._list_types = {
            info.name: info.dtype for info in (*self._model.inputs, *self._model.optional_inputs)
        }
        self._empty_optionals = {
            name: None
            for name, declared in self._declared.inputs.items()
            if declared.type.startswith("optional")
        }

    @property
    def model(self) -> Model:
        """The compiled model, which can `explain` itself."""
        return self._model

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or else all, for arrays or nested lists by name."""
        if run_options is not None:
            _check_run_options(run_options)
        names = self._chosen_outputs(output_names)
        # One compilation serves every choice of outputs, so none has to wait for its own.
        outputs = self._model.run(self._feeds(input_feed))
        return [outputs[name] for name in names]

    def get_inputs(self) -> list[NodeArg]:
        return self._as_declared(self._model.inputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._as_declared(self._model.optional_inputs if self._declared.has_defaults else [])

    def get_outputs(self) -> list[NodeArg]:
        names = {size for each in self._declared.inputs.values() for size in each.shape}
        pairs = zip(self._declared.outputs, self._model.outputs, strict=True)
        return [_completed(declared, found, names) for declared, found in pairs]

    def get_modelmeta(self) -> ModelMetadata:
        return copy.deepcopy(self._declared.metadata)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return copy.deepcopy(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def __reduce__(self) -> tuple[Any, ...]:
        from tilefold._pickles import reduce_session  # which is built on this module

        return reduce_session(self)

    def __copy__(self) -> "InferenceSession":
        return self

    def __deepcopy__(self, memo: object) -> "InferenceSession":
        return self

    def _as_declared(self, infos: list[TensorInfo]) -> list[NodeArg]:
        return [copy.deepcopy(self._declared.inputs[info.name]) for info in infos]

    def _chosen_outputs(self, given: Sequence[str] | None) -> list[str]:
        names = [] if given is None else strings(given, "output_names", '["logits"]')
        for name in names:
            if name not in self._output_names:
                listed = ", ".join(f'"{each}"' for each in self._output_names)
                raise Error(f'there is no output "{name}"; the model\'s outputs are {listed}')
        return names or self._output_names

    def _feeds(self, given: Mapping[str, object]) -> Mapping[str, object]:
        """None stands for an input that is left out."""
        if not isinstance(given, Mapping):
            return given  # which the model refuses
        if not self._empty_optionals and _CONVERTED.isdisjoint(map(type, given.values())):
            return given
        fed = {name: self._from_list(name, x) for name, x in given.items() if x is not None}
        return self._empty_optionals | fed

    def _from_list(self, name: str, fed: object) -> object:
        dtype = self._list_types.get(name)
        if type(fed) is not list or dtype is None:
            return fed
        try:
            return np.array(fed, dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise Error(f'input "{name}" is a list that is no array of {dtype}: {error}') from None


def _check_run_options(options: RunOptions) -> None:
    if not hasattr(options, "terminate"):
        refuse("run_options", "None or a RunOptions", options)
    if options.terminate:
        raise Error("the run's options have terminate set")


def _declarations(source: str | os.PathLike[str] | bytes) -> Declarations:
    if isinstance(source, bytes):
        data = memoryview(source)
    else:
        with open(source, "rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    try:
        declared = read_declarations(data)
    except (IndexError, TypeError, ValueError):
        declared = None
    if declared is None or not declared.outputs:
        raise Error("a session takes an ONNX model; tilefold.compile takes MLIR text")
    return declared


def _completed(declared: NodeArg, found: TensorInfo, names: set[int | str | None]) -> NodeArg:
    """What the file leaves open is filled in, as ONNX Runtime does by shape inference."""
    kind = declared.type
    if kind == "tensor(undefined)" and found.dtype is not None:
        kind = f"tensor({_ELEMENT_NAMES.get(found.dtype.name, found.dtype.name)})"
    shape = declared.shape or [None] * len(found.shape or ())
    if found.shape is None or len(found.shape) != len(shape):
        return NodeArg(declared.name, kind, list(shape))
    sizes: list[int | str | None] = []
    for stated, size in zip(shape, found.shape, strict=True):
        is_better = isinstance(size, int) or (stated is None and size in names)
        sizes.append(size if is_better else stated)
    return NodeArg(declared.name, kind, sizes)
