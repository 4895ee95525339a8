"""Compiled libraries: what they compute, and what is refused."""

import os
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import random_graphs
import saved
import tilefold
from models import build, parse
from programs import BUILD, execute, python
from race import PATHS
from test_workloads import other_sizes
from workload import Workload

SCORES = """g (float[n, 3] x, float[n] shift) => (float[n, 2] y, int64[n] best)
<float[3, 2] w = {1, 2, 3, 4, 5, -6}, int64[1] one = {1}> {
  column = Unsqueeze(shift, one)
  moved = Add(x, column)
  y = MatMul(moved, w)
  best = ArgMax<axis = 1, keepdims = 0>(y)
}"""
X, SHIFT = np.float32([[1, 0, 0], [0, 0, 1]]), np.float32([0, 1])


def assert_scores(model):
    y, best = model(X, SHIFT)
    assert (y.tolist(), best.tolist()) == ([[1, 2], [14, -6]], [1, 0])


def assert_same_bits(loaded, model, feeds):
    got, expected = loaded.run(feeds), model.run(feeds)
    assert list(got) == list(expected)
    for name, array in expected.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape)
        assert got[name].tobytes() == array.tobytes(), name


def reloaded(model, folder):
    return tilefold.load(model.save(folder / "model.so")[0])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(SCORES).save(tmp_path_factory.mktemp("saved") / "scores.so")[0]


def test_a_library_is_called_as_its_model_is(library):
    loaded, model = tilefold.load(library, threads=1), build(SCORES)
    assert (loaded.inputs, loaded.outputs) == (model.inputs, model.outputs)
    assert_scores(loaded)
    out = np.empty((2, 2), np.float32)
    assert loaded.run({"shift": SHIFT, "x": X}, {"y": out})["y"] is out
    assert loaded(X[:0], SHIFT[:0])[0].shape == (0, 2)
    assert loaded.compilations == 0
    with pytest.raises(tilefold.Error, match='scores.so: input "x" must be float32'):
        loaded(X.astype(np.float64), SHIFT)
    with pytest.raises(tilefold.Error, match="holds no graph"):
        loaded.explain()


def test_a_loaded_library_pickles_as_its_path(tmp_path):
    loaded = reloaded(build(SCORES), tmp_path)
    pickled = pickle.dumps(loaded)
    assert os.fsencode(tmp_path) in pickled
    assert_scores(pickle.loads(pickled))
    reloaded(build(SCORES, outputs=["y"]), tmp_path)
    with pytest.raises(tilefold.Error, match="not the library that was pickled"):
        pickle.loads(pickled)
    with pytest.raises(tilefold.Error, match="it has changed"):
        pickle.dumps(loaded)


def test_a_library_needs_neither_llvm_nor_python(library):
    needed = execute("readelf", "-d", library).stdout.split("Shared library: [")[1:]
    names = {name.split(".")[0] for name in needed}
    assert {"libc"} <= names <= {"libstdc++", "libm", "libgcc_s", "libc", "ld-linux-x86-64"}
    exported = execute("nm", "-Dj", "--defined-only", library).stdout.split()
    assert all(name.startswith("tilefold_") for name in exported)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_workload_has_the_jits_bits(path, tmp_path):
    full = Workload.read(path)
    model = tilefold.compile(full.model)
    loaded = reloaded(model, tmp_path)
    for seed, sizes in enumerate(other_sizes(full)):
        assert_same_bits(loaded, model, full.at(**sizes).inputs(seed))


@pytest.mark.mostly_slow
@pytest.mark.parametrize("seed", range(25))
def test_a_random_graph_has_the_jits_bits(seed, tmp_path):
    graph, outputs = random_graphs.generate(seed)
    model = tilefold.compile(proto := graph.model(outputs))
    loaded = reloaded(model, tmp_path)
    for run in range(random_graphs.builder.RUNS):
        assert_same_bits(loaded, model, graph.feeds(proto, run))


def test_loops_branches_routines_and_sizes_from_data(tmp_path):
    model = build("""g (float[n] x, int64 trips, bool flip) => (float[] y, int64[] at, float[] top)
    <bool yes = {1}, int64 zero = {0}, int64[1] two = {2}> {
      y = Loop(trips, yes, x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
        d = Identity(c)
        w = If(flip) <then_branch = t () => (float[] r) { r = Neg(v) },
                      else_branch = e () => (float[] s) { s = CumSum(v, zero) }>
      }>
      at = NonZero(y)
      top, places = TopK(y, two)
    }""")
    loaded = reloaded(model, tmp_path)
    for flip in (False, True):
        feeds = {"x": np.float32([0, 1, 0, -2]), "trips": np.int64(3), "flip": np.bool_(flip)}
        assert_same_bits(loaded, model, feeds)


def test_a_traced_function_and_sizes_that_break_a_guess(tmp_path):
    model = tilefold.jit(lambda a, b: (a + b)[:3].sum(axis=0)).model(X, X)
    loaded = reloaded(model, tmp_path)
    for a, b in [((5, 4), (5, 4)), ((5, 4), (1, 4)), ((2, 1), (2, 7))]:
        a, b = (np.arange(np.prod(shape), dtype=np.float32).reshape(shape) for shape in (a, b))
        assert_array_equal(loaded(a, b), (a + b)[:3].sum(axis=0))


def test_axes_with_one_name_must_be_equal(library):
    expected = 'the axes named "n" must be equal, but axis 0 of input "x" is 2 and .* is 1'
    with pytest.raises(tilefold.Error, match=expected):
        tilefold.load(library)(X, SHIFT[:1])


def test_the_options_of_compiling_are_kept(tmp_path):
    loaded = reloaded(build(SCORES, outputs=["best"], assume=["n <= 1"]), tmp_path)
    assert loaded(X[:1], SHIFT[:1]).tolist() == [1]
    with pytest.raises(tilefold.Error, match="n <= 1"):
        loaded(X, SHIFT)


def test_an_optional_input_keeps_its_default(tmp_path):
    text = "g (float[n] x, float[1] k) => (float[n] y) <float[1] k = {3}> { y = Mul(x, k) }"
    loaded = reloaded(build(text), tmp_path)
    assert (loaded.optional_inputs, loaded(SHIFT).tolist()) == ([], [0, 3])


def test_what_needs_the_compiler_is_refused_by_name(tmp_path):
    axes = "g (float[m, n] x, int64[1] axes) => (float[] y) { y = ReduceSum(x, axes) }"
    with pytest.raises(tilefold.Error, match='takes its structure from "axes"'):
        build(axes).save(tmp_path / "model.so")
    with pytest.raises(tilefold.Error, match="cannot fall back, but ONNX Runtime runs .*MatMul"):
        build(SCORES, fallback_ops=["MatMul"]).save(tmp_path / "model.so")
    assert not list(tmp_path.iterdir())


def test_weights_may_stand_beside_it(tmp_path):
    written = build(SCORES).save(tmp_path / "m.so", weights_beside=True)
    assert [path.name for path in written] == ["m.so", "m.h", "m.weights"]
    assert_scores(tilefold.load(written[0]))
    moved = written[2].rename(tmp_path / "elsewhere")
    with pytest.raises(tilefold.Error, match="its weights are in .*m.weights: .*No such file"):
        tilefold.load(written[0])
    assert_scores(tilefold.load(written[0], weights=moved))
    for damaged in (b"", moved.read_bytes()[:-1], b"\1" + moved.read_bytes()[1:]):
        written[2].write_bytes(damaged)
        with pytest.raises(tilefold.Error, match="the file of weights is damaged"):
            tilefold.load(written[0])


def test_weights_are_found_through_a_link_and_from_another_folder(library, tmp_path):
    saved_at, *_ = build(SCORES).save(tmp_path / "m.so", weights_beside=True)
    (tmp_path / "links").mkdir()
    (link := tmp_path / "links" / "current.so").symlink_to(saved_at)
    assert_scores(tilefold.load(link))
    script = """
import ctypes, os
library = ctypes.CDLL("./m.so")
os.chdir("links")
assert not library.tilefold_open_m(None, ctypes.byref(ctypes.c_void_p()))"""
    python("-c", script, cwd=tmp_path)
    with pytest.raises(tilefold.Error, match="it holds its weights"):
        tilefold.load(library, weights=tmp_path / "m.weights")


def test_the_loaders_complaint_is_passed_on(library, tmp_path):
    (tmp_path / "m.so").write_bytes(library.read_bytes().replace(b"libstdc++", b"libabsent"))
    with pytest.raises(tilefold.Error, match="cannot be loaded: libabsent.so.6: cannot open"):
        tilefold.load(tmp_path / "m.so")


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "target").write_text("old")
    (tmp_path / "m.so").symlink_to("target")
    build(SCORES).save(tmp_path / "m.so")
    assert (tmp_path / "m.so").is_symlink()
    assert_scores(tilefold.load(tmp_path / "target"))


def test_a_library_that_is_written_again_is_loaded_again(tmp_path):
    first, second = (
        reloaded(build(f"g (float[n] x) => (float[n] y) {{ y = {op}(x) }}"), tmp_path)
        for op in ("Neg", "Exp")
    )
    assert (first(SHIFT)[1], second(SHIFT)[0]) == (-1, 1)
    kept = first(SHIFT)
    del first, second
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert kept.tolist() == [0, -1]


def test_other_files_are_refused(library, tmp_path):
    whole, source = library.read_bytes(), parse(SCORES).SerializeToString()
    name = whole.index(b"the axes named")
    for contents, message in [
        (b"", "no compiled library"),
        (source, "no compiled library"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:-1], "cut short"),
        (whole[: len(whole) // 2].ljust(len(whole), b"\0"), "cut short"),
        (whole[:name] + b"T" + whole[name + 1 :], "is damaged"),
        (Path(np._core._multiarray_umath.__file__).read_bytes(), "holds no model"),
        (build(SCORES).save(tmp_path / "m.o")[0].read_bytes(), "has to be linked"),
    ]:
        (path := tmp_path / "bad.so").unlink(missing_ok=True)
        path.write_bytes(contents)
        with pytest.raises(tilefold.Error, match=f"bad.so: .*{message}"):
            tilefold.load(path)
    with pytest.raises(tilefold.Error, match="is a compiled library"):
        tilefold.compile(library)


def test_a_failure_leaves_the_folder_as_it_was(tmp_path, monkeypatch):
    model = build(SCORES)
    (tmp_path / "mine.h").write_text("int mine;")
    (tmp_path / "source.weights").write_text("of an ONNX model")
    (tmp_path / "folder.h").mkdir()
    os.mkfifo(tmp_path / "pipe.o")
    before = sorted(os.listdir(tmp_path))
    for name, message in [
        ("mine.so", "mine.h would be overwritten"),
        ("folder.o", "folder.h: it is a folder"),
        ("source.o", "source.weights would be overwritten"),
        ("pipe.o", "pipe.o: it is not a regular file"),
        ("m.dll", "must end in .so or .o"),
        ("nowhere/m.o", "No such file"),
    ]:
        with pytest.raises(tilefold.Error, match=message):
            model.save(tmp_path / name, weights_beside=True)
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(tilefold.Error, match=r"(?s)takes a C compiler.*no-such-compiler"):
        model.save(tmp_path / "m.so")
    assert sorted(os.listdir(tmp_path)) == before


def test_names_stay_text(tmp_path):
    proto = parse("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = '*/ #error "\n??/'
    (folder := tmp_path / "$(exit 1), é").mkdir()
    library, header = tilefold.compile(proto).save(folder / "2 -o;é.SO")
    assert "tilefold_open_2__o___(" in header.read_text()
    for language in ("c", "c++"):
        execute("cc", "-x", language, "-fsyntax-only", "-Wall", "-Werror", header)
    assert tilefold.load(library)(SHIFT).tolist() == [0, -1]


def test_the_command_writes_and_runs_one(tmp_path):
    onnx.save(parse(SCORES), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", x=X, shift=SHIFT)
    wrote = execute("tilefold", "compile", "m.onnx", "-o", "m.so", "--target", "avx2", cwd=tmp_path)
    assert wrote.stdout == "wrote m.so\nwrote m.h\n"
    assert "= [1, 0]" in execute("tilefold", "run", "m.so", "in.npz", cwd=tmp_path).stdout
    (tmp_path / "m.so").rename(tmp_path / "m.so.1")
    assert "= [1, 0]" in execute("tilefold", "run", "m.so.1", "in.npz", cwd=tmp_path).stdout
    wrote = execute("tilefold", "compile", "m.onnx", "-o", "a.so", "--target", "neon", cwd=tmp_path)
    assert wrote.stdout == "wrote a.o\nwrote a.h\n"


def test_a_c_program_runs_it_and_two_objects_link_together(library, tmp_path):
    model, feeds = build(SCORES), {"x": X, "shift": SHIFT}
    with saved.running([saved.link(library)], model) as program:
        assert_same_bits(program, model, feeds)
    other = build("g (float[n] x) => (float[n] y) { y = Neg(x) }").save(tmp_path / "other.o")[0]
    own = model.save(tmp_path / "own.o", weights_beside=True)[0]
    linked = saved.link(own, other, BUILD / "libtilefold_runtime.a", "-lstdc++", "-lm")
    with saved.running([linked, "threads=1"], model) as program:
        assert_same_bits(program, model, feeds)
