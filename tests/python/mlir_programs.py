"""Runs the Linalg that tilefold prints through MLIR's own programs."""

import re
import shutil
from pathlib import Path

import numpy as np

from programs import execute

VERSION = 22
TO_LLVM = [
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}",
    "convert-linalg-to-loops",
    "convert-bufferization-to-memref",
    "memref-expand",
    "expand-strided-metadata",
    "lower-affine",
    "convert-math-to-funcs",
    "convert-math-to-libm",
    "convert-scf-to-cf",
    "arith-expand",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
]


def program(name):
    path = shutil.which(f"{name}-{VERSION}")
    assert path, f"{name}-{VERSION} is not installed; `make test-mlir` installs it"
    return Path(path).resolve()


def verify(text):
    execute(program("mlir-opt"), input=text)


def file_check(text, pattern, folder):
    verify(text)
    (folder / "pattern").write_text(pattern)
    execute(program("FileCheck"), folder / "pattern", input=text)


def element_type(dtype):
    names = {"bool": "i1", "bfloat16": "bf16"}
    return names.get(dtype.name, f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}")


def shaped(shape, element):
    return "".join(f"{size}x" for size in shape) + element


def dense(array):
    if array.size == 0:
        return "dense<>"
    if array.dtype == bool:
        return f"dense<{str(array.tolist()).lower()}>"
    return f'dense<"0x{array.tobytes().hex()}">'


def writer(name, sizes_and_element):
    """A function that writes a tensor to standard output: its sizes as int64, then its bytes."""
    *sizes, element = sizes_and_element.split("x")
    tensor, memref = f"tensor<{sizes_and_element}>", f"memref<{sizes_and_element}>"
    lines = [f"%bytes0 = arith.constant {max(int(element.lstrip('bfi')) // 8, 1)} : index"]
    for k in range(len(sizes)):
        lines += [
            f"%axis{k} = arith.constant {k} : index",
            f"%size{k} = tensor.dim %tensor, %axis{k} : {tensor}",
            f"call @write_size(%size{k}) : (index) -> ()",
            f"%bytes{k + 1} = arith.muli %bytes{k}, %size{k} : index",
        ]
    dynamic = ", ".join(f"%size{k}" for k, size in enumerate(sizes) if size == "?")
    lines += [
        f"%copy = memref.alloc({dynamic}) : {memref}",
        "bufferization.materialize_in_destination %tensor in writable %copy"
        f" : ({tensor}, {memref}) -> ()",
        f"%start = memref.extract_aligned_pointer_as_index %copy : {memref} -> index",
        f"call @write_bytes(%start, %bytes{len(sizes)}) : (index, index) -> ()",
        "return",
    ]
    return f"func.func @{name}(%tensor: {tensor}) {{\n" + "\n".join(lines) + "\n}\n"


WRITING = """
func.func private @write(i32, index, index) -> index
func.func @write_bytes(%start: index, %count: index) {
  %stdout = arith.constant 1 : i32
  %written = call @write(%stdout, %start, %count) : (i32, index, index) -> index
  return
}
func.func @write_size(%size: index) {
  %cell = memref.alloca() : memref<index>
  memref.store %size, %cell[] : memref<index>
  %start = memref.extract_aligned_pointer_as_index %cell : memref<index> -> index
  %count = arith.constant 8 : index
  call @write_bytes(%start, %count) : (index, index) -> ()
  return
}
"""


def ports(text):
    """The names and types of the function's parameters, and of its results."""
    port = r'tensor<([^>]*)> \{tilefold.name = "([^"]*)"\}'
    return ([pair[::-1] for pair in re.findall(port, line)] for line in text.splitlines()[:2])


def with_driver(text, calls):
    """Adds a function that calls @main with each set of feeds, and writes the results."""
    parameters, results = ports(text)
    signature = " -> ".join(
        f"({', '.join(f'tensor<{kind}>' for _, kind in side)})" for side in (parameters, results)
    )
    lines = []
    for call, feeds in enumerate(calls):
        for k, (name, kind) in enumerate(parameters):
            array = feeds[name]
            fixed = f"tensor<{shaped(array.shape, element_type(array.dtype))}>"
            lines.append(f"%fixed{call}_{k} = arith.constant {dense(array)} : {fixed}")
            lines.append(
                f"%in{call}_{k} = tensor.cast %fixed{call}_{k} : {fixed} to tensor<{kind}>"
            )
        arguments = ", ".join(f"%in{call}_{k}" for k in range(len(parameters)))
        lines.append(f"%out{call}:{len(results)} = call @main({arguments}) : {signature}")
        for k, (_, kind) in enumerate(results):
            lines.append(f"call @write{k}(%out{call}#{k}) : (tensor<{kind}>) -> ()")
    writers = "".join(writer(f"write{k}", kind) for k, (_, kind) in enumerate(results))
    return f"{text}{WRITING}{writers}func.func @driver() {{\n" + "\n".join(lines) + "\nreturn\n}\n"


def run_driver(text, calls, status=0):
    """What the driver writes."""
    pipeline = f"--pass-pipeline=builtin.module({','.join(TO_LLVM)})"
    lowered = execute(program("mlir-opt"), pipeline, input=with_driver(text, calls)).stdout
    folder = program("mlir-runner").parents[1] / "lib"
    libraries = [
        f"--shared-libs={next(folder.glob(f'libmlir_{name}_utils.so*'))}"
        for name in ("c_runner", "float16")
    ]
    # An assertion prints its message and aborts, which would lose a buffered one.
    command = ["stdbuf", "-o0", program("mlir-runner"), "-e=driver", "--entry-point-result=void"]
    return execute(*command, *libraries, input=lowered.encode(), text=False, status=status).stdout


def run(model, calls):
    """For each set of feeds, the outputs by name as mlir-runner computes them."""
    texts = [model._lower("linalg", feeds) for feeds in calls]
    outputs = [{} for _ in calls]
    for text in set(texts):
        served = [k for k in range(len(calls)) if texts[k] == text]
        written = run_driver(text, [calls[k] for k in served])
        _, results = ports(text)
        at = 0
        for k in served:
            for (name, kind), info in zip(results, model.outputs, strict=True):
                shape = np.frombuffer(written, np.int64, kind.count("x"), at)
                array = np.frombuffer(written, info.dtype, shape.prod(), at + shape.nbytes)
                outputs[k][name] = array.reshape(shape)
                at += shape.nbytes + array.nbytes
        assert at == len(written)
    return outputs
