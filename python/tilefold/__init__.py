"""A fusing tensor compiler: compile a model or a Python function once, and run it at any size.

The package is also the array API namespace of traced arrays.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from tilefold import ops
from tilefold._array import namespace as _namespace
from tilefold._array.array import API_VERSIONS as _API_VERSIONS
from tilefold._array.datatypes import NamespaceInfo as _NamespaceInfo
from tilefold._array.namespace import *  # noqa: F403
from tilefold._blocks import assemble, loop, view
from tilefold._compile import compile
from tilefold._cuda import DeviceArray
from tilefold._definitions.definition import Definition, define
from tilefold._definitions.reducer import Reducer
from tilefold._jit import jit
from tilefold._load import load
from tilefold._model import Model, TensorInfo
from tilefold._native import Error
from tilefold._native import version as __version__
from tilefold._report import KernelInfo, Report
from tilefold._session.options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from tilefold._session.providers import get_available_providers, get_device
from tilefold._session.session import InferenceSession
from tilefold._tiles import product_tiles, tiles

__array_api_version__ = _API_VERSIONS[-1]
__array_namespace_info__ = _NamespaceInfo

__all__ = ["Error", "KernelInfo", "Model", "Report", "TensorInfo", "__version__", "compile", "jit"]
__all__ += ["DeviceArray", "bfloat16", "load"]
__all__ += ["assemble", "loop", "view"]
__all__ += ["Definition", "Reducer", "define", "ops"]
__all__ += ["product_tiles", "tiles"]
__all__ += ["ExecutionMode", "GraphOptimizationLevel", "InferenceSession", "RunOptions"]
__all__ += ["SessionOptions", "get_available_providers", "get_device"]
__all__ += ["set_default_logger_severity"]
__all__ += [name for name in vars(_namespace) if not name.startswith("_")]

if _TYPE_CHECKING:  # to which a __getattr__ would let any name pass for an attribute
    bfloat16 = _namespace.float16
else:
    from tilefold._array.missing import missing_attribute as __getattr__  # noqa: F401
