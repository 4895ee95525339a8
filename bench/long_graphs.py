"""Measures how the time to the first result, and memory, grow with the length of a graph.

Each kind of graph is compiled and run at two lengths, ten times apart, each in a fresh process.
Times are processor time, summed over threads.
"""

import argparse
import ctypes
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser

import race
import tilefold
from limits import status_bytes
from report import Row

TARGET_RATIO = 13
X = np.linspace(-1, 1, 3 * 8, dtype=np.float32).reshape(3, 8)
ROLL = np.roll(np.eye(8, dtype=np.float32), 1, axis=1)
HEADER = '<ir_version: 10, opset_import: ["": 21]>'
CONSTANTS = f"""int64[1] last = {{-1}}, int64[3] halves = {{0, 2, 4}}, int64[2] rows = {{0, 8}},
  float half = {{0.5}}, float[8,8] roll = {{{", ".join(map(str, ROLL.flat))}}}"""


@dataclass
class Case:
    first_result: Callable[[], Any]
    expected: np.ndarray

    def run(self) -> None:
        np.testing.assert_allclose(self.first_result(), self.expected, rtol=1e-3, atol=1e-3)


def onnx_case(
    lines: Iterable[str], expected: np.ndarray, outputs: Iterable[str] = ("y",), inputs: int = 1
) -> Case:
    """The inputs are `x0` and so on, and each is given `X`."""
    operands = ", ".join(f"float[{3 if k else 'N'},8] x{k}" for k in range(inputs))
    results = ", ".join(f"float[] {name}" for name in outputs)
    text = f"{HEADER} g ({operands}) => ({results}) <{CONSTANTS}> {{ {' '.join(lines)} }}"
    model = onnx.parser.parse_model(text).SerializeToString()
    return Case(lambda: tilefold.compile(model)(*[X] * inputs), expected)


def repeated(step: Callable[[Any, int], Any], times: int, x: Any = X) -> Any:
    for k in range(times):
        x = step(x, k)
    return x


def chain(layer: str, meaning: Callable[[np.ndarray, int], np.ndarray], nodes: int) -> Case:
    """Repeats `layer`, in which `x#` is the operand, `y#` the result and `#` its number."""
    times = nodes // layer.count("# = ")
    lines = [layer.replace("y#", f"x{k + 1}").replace("#", str(k)) for k in range(times)]
    return onnx_case(lines, repeated(meaning, times), [f"x{times}"])


def multiples(count: int) -> tuple[list[str], list[str], np.ndarray]:
    """Two nodes for each of `count` different values made from the input."""
    names = [f"m{k}" for k in range(count)]
    rows = [np.arange(8, dtype=np.float32) / 8 + k / count for k in range(count)]
    lines = [
        f"c{k} = Constant<value = float[8] {{{', '.join(map(str, row))}}}>() m{k} = Mul(x0, c{k})"
        for k, row in enumerate(rows)
    ]
    return lines, names, X * np.array(rows)[:, None]


def fan_out(nodes: int) -> Case:
    lines, names, values = multiples(nodes // 2)
    return onnx_case(lines, values, names)


def fan_in(op: str, meaning: Callable[[np.ndarray], np.ndarray], nodes: int) -> Case:
    lines, names, values = multiples(nodes // 2)
    return onnx_case([*lines, f"y = {op}({', '.join(names)})"], meaning(values))


def many_inputs(nodes: int) -> Case:
    lines = [f"s{k + 1} = Max({f's{k}' if k else 'x0'}, x{k + 1})" for k in range(nodes)]
    return onnx_case(lines, X, [f"s{nodes}"], inputs=nodes + 1)


def centred(x: Any, _: int) -> Any:
    rolled = x @ ROLL
    return rolled - rolled.max(-1, keepdims=True)


def tosa(nodes: int) -> Case:
    rows, column = "tensor<?x8xf32>", "tensor<?x1xf32>"
    layer = f"""%a# = tosa.reduce_max %x# {{axis = 1 : i32}} : ({rows}) -> {column}
      %b# = tosa.sub %x#, %a# : ({rows}, {column}) -> {rows}
      %c# = tosa.reverse %b# {{axis = 1 : i32}} : ({rows}) -> {rows}
      %y# = tosa.abs %c# : ({rows}) -> {rows}"""
    times = nodes // 4
    body = "\n".join(layer.replace("y#", f"x{k + 1}").replace("#", str(k)) for k in range(times))
    text = f"func.func @main(%x0: {rows}) -> {rows} {{\n{body}\nreturn %x{times} : {rows} }}"
    expected = repeated(lambda x, _: abs(x - x.max(1, keepdims=True))[:, ::-1], times)
    return Case(lambda: tilefold.compile(text.encode())(X), expected)


def traced(nodes: int) -> Case:
    function = partial(repeated, centred, nodes // 3)
    return Case(lambda: tilefold.jit(lambda x: function(x))(X), function(X))


KINDS: dict[str, Callable[[int], Case]] = {
    "elementwise": partial(
        chain,
        "a# = Mul(x#, half) b# = Abs(a#) c# = Add(b#, x0) y# = Neg(c#)",
        lambda x, _: -(abs(x * 0.5) + X),
    ),
    "distinct_code": partial(
        chain, "c# = Constant<value = float {#}>() y# = Max(x#, c#)", np.maximum
    ),
    "views": partial(
        chain,
        "a# = Reshape(x#, halves) b# = Transpose<perm = [0, 2, 1]>(a#) "
        "c# = Transpose<perm = [0, 2, 1]>(b#) d# = Reshape(c#, rows) "
        "e# = Transpose(d#) f# = Mul(e#, half) g# = Transpose(f#) y# = Add(g#, g#)",
        lambda x, _: x,
    ),
    "transposes": partial(chain, "a# = Transpose(x#) y# = Transpose(a#)", lambda x, _: x),
    "layers": partial(
        chain,
        "a# = MatMul(x#, roll) b# = ReduceMax(a#, last) c# = Sub(a#, b#) "
        "d# = Reshape(c#, halves) y# = Reshape(d#, rows)",
        centred,
    ),
    "ladder": partial(
        chain,
        "a# = Softmax(x#) b# = Add(a#, x#) c# = Mul(b#, half) y# = Add(c#, x0)",
        lambda x, _: (np.exp(x) / np.exp(x).sum(1, keepdims=True) + x) * 0.5 + X,
    ),
    "branches": partial(
        chain,
        "a# = ReduceMax<keepdims = 0>(x#) c# = Less(a#, half) y# = If(c#) <"
        "then_branch = t () => (float[] t#) { t# = Neg(x#) }, "
        "else_branch = e () => (float[] e#) { e# = Mul(x#, half) }>",
        lambda x, _: -x if x.max() < 0.5 else x * 0.5,
    ),
    "fan_out": fan_out,
    "fan_in_max": partial(fan_in, "Max", lambda values: values.max(0)),
    "fan_in_concat": partial(fan_in, "Concat<axis = 1>", lambda values: np.hstack(list(values))),
    "many_inputs": many_inputs,
    "tosa": tosa,
    "traced": traced,
}


def measure(kind: str, nodes: int) -> Row:
    KINDS[kind](12).run()  # brings the compiler's pages in
    case = KINDS[kind](nodes)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = status_bytes("VmRSS"), time.process_time()
    case.run()
    seconds = time.process_time() - start
    return {"nodes": nodes, "seconds": seconds, "mb": (status_bytes("VmHWM") - before) / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'fan_*' or layers")
    parser.add_argument("--nodes", type=int, default=100_000, help="of the longer graph")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    race.without_kernel_cache()

    print(f"{args.nodes // 10} and {args.nodes} nodes; target: at most {TARGET_RATIO} times")
    rows: list[Row] = []
    for kind in race.matching(KINDS, args.patterns, parser):
        short, long = (
            race.in_a_new_process(measure, kind, n) for n in (args.nodes // 10, args.nodes)
        )
        ratios = {key: long[key] / short[key] for key in ("seconds", "mb")}
        is_met = max(ratios.values()) <= TARGET_RATIO
        rows.append({"name": kind, "met": is_met, "short": short, "long": long})
        print(
            f"{kind:16}{'met' if is_met else 'MISSED':8}"
            f"{short['seconds']:6.2f} s {long['seconds']:6.2f} s {ratios['seconds']:5.1f}x"
            f"{short['mb']:8.0f} MB {long['mb']:5.0f} MB {ratios['mb']:5.1f}x",
            flush=True,
        )
    print(f"{sum(row['met'] for row in rows)} of {len(rows)} met")
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
