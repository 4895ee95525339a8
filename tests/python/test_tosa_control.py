"""tosa.cond_if and tosa.while_loop."""

import os
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tilefold
from programs import BUILD, heed_ctrl_c, python
from random_control import generate

SEEDS = range(*map(int, os.environ.get("TILEFOLD_SEEDS", "0:16").split(":")))
ALIASES = """
!i = tensor<i32>
!b = tensor<i1>
!v = tensor<?xf32>
!m = tensor<1x?x?xf32>
"""


def build(text, **options):
    return tilefold.compile((ALIASES + text).encode(), **options)


def repeat(parameters, body, kind="!v", before=""):
    """A function that takes %x through `body`, from %a to %next, until a count reaches %n."""
    return f"""func.func @main(%n: !i, %x: {kind}{parameters}) -> {kind} {{
      %zero = "tosa.const"() {{values = dense<0> : !i}} : () -> !i
      %one = "tosa.const"() {{values = dense<1> : !i}} : () -> !i
      {before}
      %r:2 = tosa.while_loop (%i = %zero, %a = %x) : (!i, {kind}) -> (!i, {kind}) {{
        %done = tosa.equal %i, %n : (!i, !i) -> !b
        %more = tosa.logical_not %done : (!b) -> !b
        tosa.yield %more : !b
      }} do {{
      ^bb0(%i: !i, %a: {kind}):
        {body}
        %j = tosa.add %i, %one : (!i, !i) -> !i
        tosa.yield %j, %next : !i, {kind}
      }}
      return %r#1 : {kind}
    }}"""


def choose(parameters, then, otherwise, kind="!v", before=""):
    """Each branch defines %y."""
    return f"""func.func @main(%c: !b, {parameters}) -> {kind} {{
      {before}
      %r = tosa.cond_if {"%fixed" if "%fixed" in before else "%c"} : !b -> {kind} {{
        {then}
        tosa.yield %y : {kind}
      }} else {{
        {otherwise}
        tosa.yield %y : {kind}
      }}
      return %r : {kind}
    }}"""


ADD_X = repeat("", "%next = tosa.add %a, %x : (!v, !v) -> !v")
X = np.float32([1, 2, 3])
YES, NO = np.array(True), np.array(False)


def count(number):
    return np.array(number, np.int32)


@pytest.mark.parametrize("trips", [0, 1, 2, 3, 1000])
def test_a_loop_writes_only_its_output(trips):
    model, x, out = build(ADD_X), X.copy(), np.zeros(3, np.float32)
    assert model(count(trips), x, out=out) is out
    assert_array_equal(out, X * (trips + 1))
    assert_array_equal(x, X)


def test_a_recurrent_cell_with_weights_from_outside():
    rng = np.random.default_rng(0)
    weights = (rng.standard_normal((1, 96, 96)) / 10).astype(np.float32)
    digits = weights.tobytes().hex()
    before = f"""%w = "tosa.const"() {{values = dense<"0x{digits}"> : !w}} : () -> !w
      %t = tosa.transpose %w {{perms = array<i32: 0, 2, 1>}} : (!w) -> !w"""
    body = """%p = tosa.matmul %a, %t : (!m, !w) -> !m
      %s = tosa.add %p, %x : (!m, !m) -> !m
      %next = tosa.tanh %s : (!m) -> !m"""
    model = build("!w = tensor<1x96x96xf32>\n" + repeat("", body, "!m", before))
    for rows in (1, 70):
        state = x = rng.standard_normal((1, rows, 96)).astype(np.float32)
        for _ in range(5):
            state = np.tanh(state @ weights[0].T.astype(np.float64) + x)
        assert_allclose(model(count(5), x), state, atol=1e-5)
    loop, *kernels = model.explain().kernels
    assert loop.stages == ["while: kernel 1", "do: kernels 2 to 3"]
    cell = next(kernel for kernel in kernels if "tosa.matmul" in str(kernel.nodes))
    assert "tosa.tanh" in str(cell.nodes)


def test_a_zero_point_that_is_carried_unchanged_is_still_a_constant():
    model = build("""!z = tensor<1xf32>
    func.func @main(%c: !b, %x: !v) -> !v {
      %zero = "tosa.const"() {values = dense<0.0> : !z} : () -> !z
      %r:3 = tosa.while_loop (%go = %c, %a = %x, %z = %zero) : (!b, !v, !z) -> (!b, !v, !z) {
        tosa.yield %go : !b
      } do {
      ^bb0(%go: !b, %a: !v, %z: !z):
        %stop = tosa.logical_not %go : (!b) -> !b
        %next = tosa.negate %a, %z, %z : (!v, !z, !z) -> !v
        tosa.yield %stop, %next, %z : !b, !v, !z
      }
      return %r#1 : !v
    }""")
    assert_array_equal(model(YES, X), -X)
    assert_array_equal(model(NO, X), X)


SUM_OR_ABS = choose(
    "%x: !v, %z: !v", "%y = tosa.add %x, %z : (!v, !v) -> !v", "%y = tosa.abs %x : (!v) -> !v"
)


@pytest.mark.parametrize("precompile", [False, True])
def test_only_the_branch_that_runs_checks_its_sizes(precompile):
    model = build(SUM_OR_ABS, precompile=precompile)
    compiled = model.compilations
    assert_array_equal(model(YES, X, X), 2 * X)
    assert_array_equal(model(NO, -X, X[:2]), X)
    with pytest.raises(tilefold.Error, match=r'tosa.add.*"x" is 3 and .*"z" is 2'):
        model(YES, X, X[:2])
    with pytest.raises(tilefold.Error, match="the branches must give equal types and shapes"):
        model(YES, X[:1], X)
    assert_array_equal(model(YES, X, X[:1]), X + 1)
    assert not precompile or model.compilations == compiled


def test_an_assumption_may_rule_a_branch_out():
    model = build(SUM_OR_ABS, assume=["x.0 == 3", "z.0 == 2"])
    assert_array_equal(model(NO, -X, X[:2]), X)
    with pytest.raises(tilefold.Error, match=r"tosa\.add"):
        model(YES, X, X[:2])


def test_only_the_branch_that_runs_checks_its_indices():
    gather = "%y = tosa.gather %x, %k : (!m, tensor<1x?xi32>) -> !m"
    model = build(
        choose("%x: !m, %k: tensor<1x?xi32>", gather, "%y = tosa.abs %x : (!m) -> !m", "!m")
    )
    x = X.reshape(1, 3, 1)
    assert_array_equal(model(NO, x, np.int32([[0, 7, 1]])), x)
    with pytest.raises(tilefold.Error, match=r"tosa\.gather.*index 7 is out of range"):
        model(YES, x, np.int32([[0, 7, 1]]))
    assert_array_equal(model(YES, x, np.int32([[2, 1, 0]])), x[:, ::-1])


def test_only_the_branch_that_runs_needs_its_memory():
    # The loop has to store the matrix of all pairs.
    pairs = """%t = tosa.transpose %x {perms = array<i32: 0, 2, 1>} : (!m) -> !m
      %p = tosa.add %x, %t : (!m, !m) -> !m
      %q:2 = tosa.while_loop (%go = %c, %a = %p) : (!b, !m) -> (!b, !m) {
        tosa.yield %go : !b
      } do {
      ^bb0(%go: !b, %a: !m):
        %stop = tosa.logical_not %go : (!b) -> !b
        %next = tosa.abs %a : (!m) -> !m
        tosa.yield %stop, %next : !b, !m
      }
      %y = tosa.reduce_sum %q#1 {axis = 2 : i32} : (!m) -> !m"""
    text = choose("%x: !m", pairs, "%y = tosa.abs %x : (!m) -> !m", "!m")
    model, x = build(text), np.ones((1, 1 << 21, 1), np.float32)
    assert_array_equal(model(NO, -x), x)
    with pytest.raises(tilefold.Error, match="more than the memory that the process may have"):
        model(YES, x)
    assert_array_equal(model(YES, -x[:, :3]), 6 * x[:, :3])


@pytest.mark.parametrize("shape", [(1, 1, 600_001), (1, 700, 300)])
def test_bodies_with_scratch_and_threads(shape):
    body = """%top = tosa.reduce_max %a {axis = 2 : i32} : (!m) -> !m
      %d = tosa.sub %a, %top : (!m, !m) -> !m
      %e = tosa.exp %d : (!m) -> !m
      %s = tosa.reduce_sum %e {axis = 2 : i32} : (!m) -> !m
      %l = tosa.log %s : (!m) -> !m
      %next = tosa.sub %l, %d : (!m, !m) -> !m"""
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    expected = x.astype(np.float64)
    for _ in range(3):
        expected = np.log(np.exp(expected).sum(2, keepdims=True)) - expected
    one, two = (build(repeat("", body, "!m"), threads=n)(count(3), x) for n in (1, 2))
    assert_allclose(one, expected, rtol=1e-5)
    assert_array_equal(one, two)


def test_a_constant_condition_leaves_no_branch():
    before = """%fixed = "tosa.const"() {values = dense<false> : !b} : () -> !b
      %e = tosa.exp %x : (!v) -> !v"""
    then, otherwise = "%y = tosa.abs %e : (!v) -> !v", "%y = tosa.sub %e, %x : (!v, !v) -> !v"
    model = build(choose("%x: !v", then, otherwise, before=before))
    assert len(model.explain().kernels) == 1
    assert_allclose(model(YES, X), np.exp(X) - X, rtol=1e-6)


def test_assume_finite_reaches_the_bodies():
    least = "%y = tosa.reduce_min %x {axis = 0 : i32} : (!v) -> !v"
    text = choose("%x: !v", least, least.replace("min", "max"))
    assert build(text)(YES, X[:0]) == np.inf
    assert build(text, assume_finite=True)(YES, X[:0]) == np.finfo(np.float32).max


def test_a_carried_value_must_keep_its_shape():
    model = build(repeat("", "%next = tosa.concat %a, %x {axis = 0 : i32} : (!v, !v) -> !v"))
    assert_array_equal(model(count(0), X), X)
    with pytest.raises(tilefold.Error, match="carried values must keep their types and shapes"):
        model(count(1), X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            repeat("", "%next = tosa.concat %a, %x {axis = 0 : i32} : (!v, !v) -> !v").replace(
                "!v", "tensor<2xf32>"
            ),
            r"tosa\.concat: result 0 is float32 \[4\]",
        ),
        (ADD_X.replace("yield %more : !b", "yield %i : !i"), "condition must be bool, not int32"),
        (ADD_X.replace("yield %more : !b", "yield"), "must yield one value, but yields 0"),
        (ADD_X.replace("%j, %next : !i,", "%next :"), "there are 2 and 1 values"),
        (
            ADD_X.replace("%j, %next : !i,", "%next, %next : !v,"),
            r"value 0 is int32\[\] and float32",
        ),
        (SUM_OR_ABS.replace("!b", "tensor<2xi1>"), "the condition must have one element"),
    ],
    ids=range(6),
)
def test_mistakes_are_named(text, message):
    with pytest.raises(tilefold.Error, match=message):
        build(text)


# The count never reaches an odd number.
ENDLESS = ADD_X.replace("dense<1>", "dense<2>")


INTERRUPTED = """
import os, signal, sys, threading
import numpy as np, tilefold
model = tilefold.compile(sys.argv[1].encode(), precompile=True)
for run in model.run, model._evaluate:
    try:
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        run({"n": np.array(1, np.int32), "x": np.float32([1, 2])})
    except KeyboardInterrupt:
        print(model(np.array(4, np.int32), np.float32([1, 2])))
"""


def test_ctrl_c_ends_an_endless_loop_and_leaves_the_model_usable():
    result = python("-c", INTERRUPTED, ALIASES + ENDLESS, preexec_fn=heed_ctrl_c)
    assert result.stdout == "[3. 6.]\n" * 2


def test_ctrl_c_ends_the_command_and_leaves_no_file(tmp_path):
    (tmp_path / "f.mlir").write_text(ALIASES + ENDLESS)
    np.savez(tmp_path / "in.npz", n=count(1), x=X)
    command = [BUILD / "tilefold", "run", "f.mlir", "in.npz", "-o", "out.npz"]
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=heed_ctrl_c) as process:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.mlir", "in.npz"]


def outcome(run, feeds):
    try:
        return [array.tolist() for array in run(feeds).values()]
    except tilefold.Error as error:
        return str(error)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs(seed):
    text, reference = generate(seed)
    model, rng = tilefold.compile(text.encode()), np.random.default_rng(seed)
    for rows, width, z_rows in [
        (3, 5, 3),
        (2, 21, 2),
        (1, 1, 1),
        (0, 2, 0),
        (3, 5, 1),
        (3, 5, 4),
    ] * 2:
        shapes = [(rows, width), (rows, width), (rows, 1), (1, 1), (z_rows, width)]
        arrays = [rng.integers(-99, 99, shape, np.int32) for shape in shapes]
        feeds = {info.name: array for info, array in zip(model.inputs, arrays, strict=True)}
        actual = outcome(model.run, feeds)
        assert actual == outcome(model._evaluate, feeds)
        # Where NumPy fails we may not, as we leave out what no result needs.
        with suppress(ValueError):
            assert actual == [array.tolist() for array in reference(*arrays)]
