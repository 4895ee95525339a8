"""A fusing tensor compiler: compile an ONNX or TOSA model once, and run it at any size."""

from tilefold._compile import compile
from tilefold._model import KernelInfo, Model, Report, TensorInfo
from tilefold._native import Error
from tilefold._native import version as __version__

__all__ = ["Error", "KernelInfo", "Model", "Report", "TensorInfo", "__version__", "compile"]
