"""Each engine turns a workload and its inputs into a call that returns the outputs."""

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import array_ops
from workload import Workload

Feeds = dict[str, np.ndarray]
Call = Callable[[], Any]


def tilefold(work: Workload, feeds: Feeds, threads: int) -> Call:
    import tilefold as product

    model = product.compile(work.model.SerializeToString(), threads=threads)
    return lambda: model.run(feeds).values()


def onnxruntime_session(model: str | bytes, threads: int) -> Any:
    import onnxruntime as ort

    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime(work: Workload, feeds: Feeds, threads: int) -> Call:
    session = onnxruntime_session(work.model.SerializeToString(), threads)
    return lambda: session.run(None, feeds)


def openvino(work: Workload, feeds: Feeds, threads: int) -> Call:
    os.environ["CI"] = "true"  # turns OpenVINO's usage reports off
    import openvino as ov

    core = ov.Core()
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = core.compile_model(core.read_model(work.model.SerializeToString()), "CPU", config)
    request = model.create_infer_request()
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()


def torch_eager(work: Workload, feeds: Feeds, threads: int, compiled: bool = False) -> Call:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    tensors = [torch.from_numpy(array) for array in feeds.values()]
    function = array_ops.as_function(work.model.graph, array_ops.torch_ops(), torch.from_numpy)
    if compiled:
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if not pick_vec_isa():
            raise RuntimeError("Inductor would fall back to scalar code, which is no fair race")
        torch.compiler.reset()
        function = torch.compile(function, fullgraph=True, dynamic=False)
    return lambda: function(*tensors)


def xla(work: Workload, feeds: Feeds, threads: int) -> Call:
    """XLA takes its thread count from the process's affinity, which the race sets."""
    import jax

    arrays = [jax.device_put(array) for array in feeds.values()]
    function = jax.jit(array_ops.as_function(work.model.graph, array_ops.jax_ops(), np.asarray))
    return lambda: jax.block_until_ready(function(*arrays))


def reference(work: Workload, feeds: Feeds) -> list[np.ndarray]:
    """The outputs, computed by NumPy in float64."""
    wide = [a.astype(np.float64) if a.dtype.kind == "f" else a for a in feeds.values()]
    return list(array_ops.as_function(work.model.graph, array_ops.numpy_ops(), np.asarray)(*wide))


@functools.cache
def _ceilings() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        source, library = Path(__file__).with_name("floor.c"), f"{folder}/floor.so"
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        return ctypes.CDLL(library)


def floor(work: Workload, feeds: Feeds, threads: int) -> Call:
    """Not an engine: the workload's arithmetic if it states any, else one pass over its bytes."""
    size, library = ctypes.c_size_t, _ceilings()
    if sum(a.nbytes for a in feeds.values()) < 2**16:
        raise ValueError("too small to have a floor")
    if flops := work.quantity("flops"):
        return lambda: library.multiply_add(size(flops), ctypes.c_float(0.5), threads)
    outputs = onnxruntime(work, feeds, 1)()
    source = np.ones(sum(a.nbytes for a in feeds.values()) // 4 + 32, np.float32)
    sink = np.ones(sum(a.nbytes for a in outputs) // 4 + 32, np.float32)

    def aligned(array: np.ndarray) -> tuple[Any, Any]:
        return ctypes.c_void_p(-(-array.ctypes.data // 64) * 64), size(array.nbytes - 128)

    return lambda: library.stream(*aligned(source), *aligned(sink), threads)


PEERS: dict[str, Callable[[Workload, Feeds, int], Call]] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "torch": torch_eager,
    "inductor": functools.partial(torch_eager, compiled=True),
    "xla": xla,
}
ENGINES = {"tilefold": tilefold, **PEERS, "floor": floor}
