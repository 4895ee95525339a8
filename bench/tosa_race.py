"""Times the race's graphs as TOSA: tilefold, tilefold on the ONNX twin, and IREE, in one run.

The engines take turns and their outputs are checked, as in the race. tilefold gets each file as
it is, with dynamic sizes. IREE gets the same file with the exact sizes written into its types,
which favours it. TOSA cannot say top_k.
"""

import functools
import hashlib
import os
import re
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import engines
import twins
from engines import Call, Feeds
from workload import Workload

BENCH = Path(__file__).resolve().parent
PATHS = {path.stem: path for path in sorted((BENCH / "tosa").glob("*.mlir"))}
IREE_MODULES = BENCH.parent / "build" / "iree"
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-opt-data-tiling",
]


def with_static_sizes(work: Workload) -> str:
    """A file declares each dynamic type once, as in `!rows = tensor<?x?xf32>  // B * H, S`."""

    def fix(match: re.Match[str]) -> str:
        sizes = (eval(size, {}, work.sizes) for size in match[2].split(","))
        return f"= tensor<{'x'.join(map(str, sizes))}x{match[1]}>"

    return re.sub(r"= tensor<(?:[?\d]+x)+(\w+)>  // (.*)", fix, PATHS[work.name].read_text())


def tilefold(work: Workload, feeds: Feeds, threads: int) -> Call:
    import tilefold as product

    model = product.compile(PATHS[work.name], threads=threads)
    return lambda: model.run(feeds).values()


def iree_module(work: Workload) -> bytes:
    """Kept between runs, since compiling takes far longer than timing."""
    from iree.compiler import compile_str

    text = with_static_sizes(work)
    recipe = repr([version("iree-base-compiler"), IREE_FLAGS, text]).encode()
    path = IREE_MODULES / f"{work.name}-{hashlib.sha256(recipe).hexdigest()[:12]}.vmfb"
    if not path.exists():
        IREE_MODULES.mkdir(parents=True, exist_ok=True)
        path.write_bytes(compile_str(text, input_type="tosa", extra_args=IREE_FLAGS))
    return path.read_bytes()


@functools.cache
def iree_device(threads: int) -> Any:
    """One for the process, so that it outlives every buffer and module that was made on it."""
    import iree.runtime as runtime

    cores = sorted(os.sched_getaffinity(0))[:threads]
    runtime.flags.parse_flags(f"--task_topology_cpu_ids={','.join(map(str, cores))}")
    return runtime.get_driver("local-task").create_default_device(allocators=["caching"])


def iree(work: Workload, feeds: Feeds, threads: int) -> Call:
    """Inputs are copied to IREE's buffers beforehand, and outputs stay in its own."""
    import iree.runtime as runtime

    device = iree_device(threads)
    config = runtime.Config(device=device)
    module = runtime.VmModule.copy_buffer(config.vm_instance, iree_module(work))
    function = runtime.load_vm_module(module, config).main
    arrays = [runtime.asdevicearray(device, array) for array in feeds.values()]
    if len(work.model.graph.output) == 1:
        return lambda: [function(*arrays)]
    return lambda: function(*arrays)


ENGINES: dict[str, engines.Engine] = {"tilefold": tilefold, "onnx": engines.tilefold, "iree": iree}


if __name__ == "__main__":
    sys.exit(twins.main(__doc__, PATHS, ENGINES))
