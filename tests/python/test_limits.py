"""Each documented limit, from both sides, in a process with little memory, time and stack."""

import textwrap

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from long_graphs import KINDS
from models import parse
from programs import ROOT, python

pytestmark = pytest.mark.cpu_only

# On one core, since each thread takes address space of its own.
CAPPED = """
import os, resource, sys, threading
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import numpy as np, tilefold

seconds, megabytes, code = sys.argv[1:]
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
cap += int(megabytes) << 20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds)))

def attempt(work):
    try:
        print(work())
    except tilefold.Error as error:
        print("refused:", *str(error).splitlines())

threading.stack_size(512 << 10)
thread = threading.Thread(target=exec, args=(code, globals()))
thread.start()
thread.join()
"""


def capped(code, seconds=20, megabytes=1024):
    """The lines that `code` prints."""
    result = python("-c", CAPPED, seconds, megabytes, textwrap.dedent(code))
    assert not result.stderr, result.stderr
    return result.stdout.splitlines()


def saved(model, path):
    is_onnx = isinstance(model, onnx.ModelProto)
    path.write_bytes(model.SerializeToString() if is_onnx else model.encode())
    return str(path)


def nested_graphs(depth):
    def declared(name, element=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, element, [])

    inputs = [declared("c", TensorProto.BOOL), declared("x")]
    model = helper.make_model(helper.make_graph([], "g", inputs, []), ir_version=10)
    graph = model.graph
    for level in range(depth):
        graph.output.append(declared(f"y{level}"))
        otherwise = helper.make_graph([], "e", [], [declared("x")])
        graph.node.append(helper.make_node("If", ["c"], [f"y{level}"], else_branch=otherwise))
        graph = graph.node[0].attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
    graph.node.append(helper.make_node("Neg", ["x"], ["last"]))
    graph.output.append(declared("last"))
    return model


def nested_functions(depth):
    imports = 'opset_import: ["": 21, "my": 1]'
    bodies = [*(f"my.F{k + 1}" for k in range(depth - 1)), "Neg"]
    text = f"<ir_version: 10, {imports}> g (bool c, float x) => (float y) {{ y = my.F0(x) }}"
    for k, op in enumerate(bodies):
        text += f' <domain: "my", {imports}> F{k} (x) => (y) {{ y = {op}(x) }}'
    return parse(text)


def mlir(text):
    return f"!b = tensor<i1>\n!v = tensor<f32>\n{text}"


NEGATED = "%z = tosa.sub %x, %x : (!v, !v) -> !v  %r0 = tosa.sub %z, %x : (!v, !v) -> !v"


def nested_regions(depth):
    text = NEGATED
    for k in range(depth):
        text = f"""%r{k + 1} = tosa.cond_if %c : !b -> !v {{
          {text}
          tosa.yield %r{k} : !v
        }} else {{ tosa.yield %x : !v }}"""
    return mlir(f"func.func @main(%c: !b, %x: !v) -> !v {{ {text} return %r{depth} : !v }}")


def nested_calls(depth):
    bodies = [*(f"%r0 = call @f{k + 1}(%c, %x) : (!b, !v) -> !v" for k in range(depth)), NEGATED]
    text = ""
    for k, body in enumerate(bodies):
        text += f"func.func {'private' if k else ''} @f{k}(%c: !b, %x: !v) -> !v"
        text += f" {{ {body} return %r0 : !v }}\n"
    return mlir(text)


@pytest.mark.parametrize("nested", [nested_graphs, nested_functions, nested_regions, nested_calls])
def test_nesting_64_deep(nested, tmp_path):
    paths = [saved(nested(depth), tmp_path / f"{depth}") for depth in (65, 64)]
    past, at = capped(f"""
        for path in {paths}:
            attempt(lambda: tilefold.compile(path)(np.True_, np.float32(2)))""")
    assert past.startswith("refused") and "limit of 64" in past
    assert at == "-2.0"


def test_size_expressions_64_deep(tmp_path):
    path = saved(parse("g (float[n] x) => (float[n] y) { y = Neg(x) }"), tmp_path / "m")
    past, at = capped(f"""
        for depth in (65, 64):
            assume = ["(" * depth + "n" + ")" * depth + " <= 4"]
            attempt(lambda: tilefold.compile({path!r}, assume=assume)(np.float32([2])))""")
    assert past.startswith("refused") and "limit of 64" in past
    assert at == "[-2.]"


def test_rank_32(tmp_path):
    def swapping(rank):
        sizes = ", ".join(f"n{k}" for k in range(rank))
        text = f"g (float[{sizes}] x) => (float[] y) {{ t = Transpose(x)  y = Softmax(t) }}"
        return saved(parse(text), tmp_path / f"{rank}")

    lines = capped(f"""
        for rank, path in {[(rank, swapping(rank)) for rank in (33, 32)]}:
            x = np.zeros([4] + [1] * (rank - 2) + [2], np.float32)
            attempt(lambda: tilefold.compile(path)(x).ravel().tolist())
            attempt(lambda: tilefold.jit(lambda x: x.T + 0.25)(x).ravel().tolist())""")
    assert all(line.startswith("refused") and "limit is 32" in line for line in lines[:2]), lines
    assert lines[2:] == [str([0.25] * 8)] * 2


def in_turn(ops):
    nodes = " ".join(f"x{k + 1} = {op}(x{k})" for k, op in enumerate(ops))
    return f"(float[1,N] x0) => (float[] x{len(ops)}) {{ {nodes} }}"


def run_on_two(path, **caps):
    (line,) = capped(f"attempt(lambda: tilefold.compile({path!r})(np.float32([[2]])))", **caps)
    return line


def test_functions_that_expand_past_a_million_nodes(tmp_path):
    imports = 'opset_import: ["": 21, "my": 1]'
    text = f"<ir_version: 10, {imports}> g {in_turn(['my.F5', 'Neg'])}"
    for k in range(6):
        text += f' <domain: "my", {imports}> F{k} {in_turn([f"my.F{k - 1}" if k else "Neg"] * 10)}'
    assert "limit of 1000000 nodes" in run_on_two(saved(parse(text), tmp_path / "m"))


@pytest.mark.exhaustive
def test_a_million_nodes(tmp_path):
    def chain(count):
        # The input is a node of the graph, and `Identity` is none.
        ops = ["Identity", "Neg", *["Transpose"] * (count - 2)]
        return saved(parse(f"g {in_turn(ops)}"), tmp_path / f"{count}")

    assert "limit of 1000000 nodes" in run_on_two(chain(10**6 + 1))
    assert run_on_two(chain(10**6), seconds=600, megabytes=8192) == "[[-2.]]"


@pytest.mark.parametrize(
    "body",
    ["y = Expand(x, n)", "t = Expand(x, n)  u = CumSum(t, zero)  y = ReduceMax(u)"],
    ids=["output", "intermediate"],
)
def test_buffers_up_to_the_memory_that_the_process_may_have(body, tmp_path):
    text = f"""g (int32[1] x, bool[N] like) => (int32[] y) <int64 zero = {{0}}> {{
        n = Shape(like) {body} }}"""
    past, no_room, within = capped(
        f"""
        model = tilefold.compile({saved(parse(text), tmp_path / "m")!r})
        for count in (cap // 4 + 1, (512 << 20) // 4, 1 << 22):
            like = np.zeros(count, bool)
            attempt(lambda: model(np.int32([0]), like)[-1])
            del like""",
        megabytes=512,
    )
    assert "larger than the memory that the process may have" in past
    assert no_room.startswith("refused") and "that the process may have" in no_room
    assert within == "0"


def run_long(kinds, nodes, **caps):
    code = f"""
        sys.path.append({str(ROOT / "bench")!r})
        from long_graphs import KINDS
        for kind in {kinds}:
            KINDS[kind]({nodes}).run()
            print(kind)"""
    assert capped(code, **caps) == kinds


def test_long_graphs_need_no_long_stack():
    run_long(["transposes", "layers", "tosa"], 6000, seconds=60)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_long_graph(kind):
    run_long([kind], 20_000, seconds=200)


def test_a_kernel_with_more_buffers_than_a_function_can_take():
    KINDS["fan_in_max"](2400).run()


def test_more_copies_of_an_input_than_a_function_can_take(tmp_path):
    names = [f"y{k}" for k in range(1100)]
    outputs = ", ".join(f"float[1,N] {name}" for name in names)
    nodes = " ".join(f"{name} = Identity(x)" for name in names)
    path = saved(parse(f"g (float[1,N] x) => ({outputs}) {{ {nodes} }}"), tmp_path / "m")
    assert run_on_two(path) == str((np.float32([[2]]),) * len(names))
