"""The points of the sweep: a few plain graphs, in the regimes that one size per graph hides.

`POINTS` maps a name such as "rows/sum/8" to a `Point`, whose `workload()` any engine can run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import onnx.parser

from workload import Workload

ELEMENTS = 2**22
MATRIX = (4096, 1024)
TOP = 10
REDUCTIONS = ("sum", "argmax", "softmax")
ROW_GRAPHS = (*REDUCTIONS, "layer_norm", "top_k")
PRODUCTS = ("product", "linear")  # with weights given at run time, and with constant ones


@dataclass(frozen=True)
class Point:
    """One graph in one regime. `shape` is that of the input, or M, K and N for a product."""

    graph: str
    shape: tuple[int, ...]
    axis: int = -1
    dtype: str = "float"  # as ONNX's text spells it
    order: str = "random"
    one_thread: bool = False
    avx2: bool = False
    name: str = ""

    @property
    def exempt(self) -> bool:
        """Whether a peer may have matrix or dot-product instructions for it."""
        return self.graph in PRODUCTS and self.dtype != "float"

    def workload(self) -> Workload:
        sizes = dict(zip("MKN" if self.graph in PRODUCTS else "ABCD", self.shape, strict=False))
        graph = _product(self.dtype) if self.graph in PRODUCTS else _reduction(self, list(sizes))
        opset = 24 if (self.graph, self.dtype) == ("top_k", "bfloat16") else 18
        header = f'<ir_version: 10, opset_import: ["": {opset}]>'
        model = onnx.parser.parse_model(f"{header} {self.graph} {graph}")
        work = Workload(self.name, model, sizes, {"order": self.order})
        if self.graph == "linear":
            model.graph.initializer.append(onnx.numpy_helper.from_array(work.inputs(0)["w"], "w"))
            del model.graph.input[1]
        return work


def _product(dtype: str) -> str:
    op, result = ("MatMulInteger", "int32") if dtype == "int8" else ("MatMul", dtype)
    return f"({dtype}[M,K] x, {dtype}[K,N] w) => ({result}[M,N] y) {{ y = {op}(x, w) }}"


def _reduction(point: Point, names: list[str]) -> str:
    t, axis, row = point.dtype, point.axis, names[point.axis]
    whole, kept = ",".join(names), ",".join(name for name in names if name != row)
    x, axes = f"{t}[{whole}] x", f"<int64[1] axes = {{{axis}}}>"
    match point.graph:
        case "sum" if t == "int8":
            body = "w = Cast<to=6>(x) y = ReduceSum<keepdims=0>(w, axes)"
            return f"({x}) => (int32[{kept}] y) {axes} {{ {body} }}"
        case "sum":
            return f"({x}) => ({t}[{kept}] y) {axes} {{ y = ReduceSum<keepdims=0>(x, axes) }}"
        case "argmax":
            return f"({x}) => (int64[{kept}] y) {{ y = ArgMax<axis={axis}, keepdims=0>(x) }}"
        case "softmax":
            return f"({x}) => ({t}[{whole}] y) {{ y = Softmax<axis={axis}>(x) }}"
        case "layer_norm":
            inputs = f"{x}, {t}[{row}] g, {t}[{row}] b"
            return f"({inputs}) => ({t}[{whole}] y) {{ y = LayerNormalization(x, g, b) }}"
        case "top_k":
            outputs = f"{t}[{kept},{TOP}] v, int64[{kept},{TOP}] i"
            return f"({x}) => ({outputs}) <int64[1] k = {{{TOP}}}> {{ v, i = TopK<axis=-1>(x, k) }}"
    raise ValueError(f"there is no graph {point.graph}")


def _each_graph() -> Iterator[Point]:
    yield from (Point(graph, MATRIX) for graph in ROW_GRAPHS)
    yield Point("linear", (256, 1024, 1024))


def _points() -> Iterator[tuple[str, Point]]:
    lengths = {"2": 2, "8": 8, "32": 32, "256": 256, "4096": 4096, "1e5": 10**5, "1e7": 10**7}
    chosen = {"layer_norm": ["32", "256", "1e5", "1e7"], "top_k": ["32", "4096", "1e7"]}
    for graph in ROW_GRAPHS:
        for label in chosen.get(graph, lengths):
            shape = (max(1, ELEMENTS // lengths[label]), lengths[label])
            yield f"rows/{graph}/{label}", Point(graph, shape)

    for graph in REDUCTIONS:
        for axis in range(4):
            yield f"axis/{graph}/{axis}", Point(graph, (32, 48, 56, 56), axis)

    yield from ((f"cache/{graph}/64KiB", Point(graph, (64, 256))) for graph in ROW_GRAPHS)
    yield from ((f"cache/{graph}/512KiB", Point(graph, (128, 1024))) for graph in REDUCTIONS)

    for graph in ("argmax", "softmax", "top_k"):
        for order in ("ascending", "descending", "equal"):
            yield f"order/{graph}/{order}", Point(graph, (64, ELEMENTS // 64), order=order)

    yield from ((f"odd/{graph}/1021", Point(graph, (4099, 1021))) for graph in ROW_GRAPHS)
    yield from ((f"odd/{graph}/17", Point(graph, (246_731, 17))) for graph in REDUCTIONS)
    yield "odd/product", Point("product", (251, 1021, 509))

    for graph in PRODUCTS:
        for rows in (1, 4, 16, 128, 1024):
            yield f"matmul/{graph}/{rows}", Point(graph, (rows, 1024, 1024))

    for label, dtype in {"f16": "float16", "bf16": "bfloat16", "i8": "int8"}.items():
        for graph in ("sum", "argmax", "top_k") if dtype == "int8" else ROW_GRAPHS:
            yield f"{label}/{graph}", Point(graph, MATRIX, dtype=dtype)
        for rows in (1, 32):
            yield f"{label}/linear/{rows}", Point("linear", (rows, 1024, 1024), dtype=dtype)

    yield from ((f"thread/{p.graph}", replace(p, one_thread=True)) for p in _each_graph())
    yield from ((f"avx2/{p.graph}", replace(p, avx2=True)) for p in _each_graph())


POINTS = {name: replace(point, name=name) for name, point in _points()}
