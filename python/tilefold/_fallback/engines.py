"""The two ways to make something that runs out of a piece of a model."""

import os
from collections.abc import Iterable
from dataclasses import replace

import onnx
import onnxruntime

from tilefold import _native
from tilefold._model import Model
from tilefold._options import Request

_FATAL = 4  # Errors are raised too, so they need no log.


class Engines:
    """`folder` has the external data. It is empty for a model that came as bytes."""

    def __init__(self, request: Request, folder: str) -> None:
        self._request, self._folder = request, folder

    def compile(self, model: onnx.ModelProto, assume: Iterable[str] = ()) -> Model:
        return self._compile(model, assume, self._request.precompile)

    def attempt(self, model: onnx.ModelProto, assume: Iterable[str] = ()) -> Model | None:
        """None if tilefold refuses the model. No machine code is made."""
        try:
            return self._compile(model, assume, False)
        except _native.Error:
            return None

    def session(self, model: onnx.ModelProto) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(self._request.threads or 0, os.cpu_count() or 1)
        options.log_severity_level = _FATAL
        # Its idle threads would take the cores from the compiled pieces.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if self._folder:
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", self._folder
            )
        try:
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # Its errors have no base class of their own.
            raise _native.Error(f"ONNX Runtime refuses its part of the model: {error}") from None
        session._model_bytes = None  # a second copy of the weights, kept to change providers
        return session

    def _compile(self, model: onnx.ModelProto, assume: Iterable[str], precompile: bool) -> Model:
        request = replace(self._request, outputs=[], assume=list(assume), precompile=precompile)
        data = model.SerializeToString()
        return Model(_native.compile_piece(data, os.fsencode(self._folder), request.options()))
