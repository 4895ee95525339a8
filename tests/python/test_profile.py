"""Profiled runs, and the page as a string and a file. No test depends on a speed."""

import gc
import json
import pickle
import re
import resource
import signal

import numpy as np
import onnx
import pytest

import tilefold
from models import build, parse
from programs import BUILD, execute
from test_tosa_control import ADD_X, ALIASES, choose

SCAN = """g (float[m, k] x, float[k, n] w) => (y) <int64 one = {1}> {
  p = MatMul(x, w) y = CumSum(p, one) }"""
FEEDS = {"x": np.ones((30, 20), np.float32), "w": np.ones((20, 70), np.float32)}


def steps_of(report):
    """The page's facts on each kernel, in the report's order."""
    (text,) = re.findall(r'type="application/json">([^<]*)</script>', report.html())

    def listed(program):
        for step in program["steps"]:
            yield from [step] if "number" in step else []
            for body in step["bodies"]:
                yield from listed(body)

    return list(listed(json.loads(text)["program"]))


def test_only_a_profile_has_times():
    model = build(SCAN)
    assert [(k.seconds, k.floor_seconds) for k in model.explain(FEEDS).kernels] == [
        (None, None)
    ] * 2
    assert model.compilations == 0
    report = model.explain(FEEDS, profile=True)
    assert model.compilations == 1  # measuring the machine does not count
    assert all(k.seconds > 0 and k.floor_seconds > 0 for k in report.kernels)
    assert re.match(
        r"2 kernels in [\d.]+ \w?s, [\d.]+ times the floor of [\d.]+ \w?s\n", str(report)
    )
    assert str(report).count("  takes     ") == 2
    again = build(SCAN).explain(FEEDS, profile=True)
    assert [k.floor_seconds for k in again.kernels] == [k.floor_seconds for k in report.kernels]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(float[30, 20] x, float[20, 70] w) => (y) { y = MatMul(x, w) }", 30 * 20 * 70),
        ("(double[30, 20] x, double[20, 70] w) => (y) { y = MatMul(x, w) }", 2 * 30 * 20 * 70),
        ("(float[30, 99] x) => (y) { s = Mul(x, x) y = ReduceSum(s) }", 30 * 99),
        ("(float[30, 99] x) => (y) { y = ReduceMax(x) }", 0),
        (
            """(float[30, 1, 99] x, float[1, 70, 99] w) => (y) <int64[1] last = {2}>
               { s = Add(x, w) y = ReduceMin(s, last) }""",
            30 * 70 * 99,
        ),
    ],
)
def test_the_floor_is_the_longer_of_two_times(text, expected):
    model = build("g " + text)
    report = model.explain({i.name: np.ones(i.shape, i.dtype) for i in model.inputs}, profile=True)
    (step,) = steps_of(report)
    assert step["multiplyAdds"] == expected
    assert step["totalBytes"] == report.kernels[0].bytes_moved
    assert report.kernels[0].floor_seconds == max(step["memorySeconds"], step["arithmeticSeconds"])


def test_a_body_counts_as_often_as_it_runs():
    x = np.ones(100, np.float32)
    loop = tilefold.compile((ALIASES + ADD_X).encode())
    steps = steps_of(loop.explain({"n": np.int32(7), "x": x}, profile=True))
    assert [step["runs"] for step in steps] == [1, 8, 7, 7]
    assert max(step["totalBytes"] for step in steps) == 7 * 3 * x.nbytes

    arms = [f"%y = tosa.{op} %x : (!v) -> !v" for op in ("exp", "log")]
    branch = tilefold.compile((ALIASES + choose("%x: !v", *arms)).encode())
    for condition in (True, False):
        _, then, otherwise = branch.explain(
            {"c": np.array(condition), "x": x}, profile=True
        ).kernels
        assert (then.seconds > 0, otherwise.seconds > 0) == (condition, not condition)


def test_each_trip_counts_at_its_own_extent():
    @tilefold.jit
    def squares(x):
        return tilefold.assemble(x.shape[0], lambda at: tilefold.view(x, at, 64) ** 2, step=64)

    x = np.ones(1000, np.float32)
    loop, body = steps_of(squares.explain(x, profile=True))
    assert (loop["runs"], body["runs"], body["totalBytes"]) == (1, 16, 2 * x.nbytes)


def test_a_profile_of_empty_arrays():
    report = build(SCAN).explain(FEEDS | {"x": np.ones((0, 20), np.float32)}, profile=True)
    assert [step["multiplyAdds"] for step in steps_of(report)] == [0, 0]
    assert "nan" not in str(report)


def test_a_profile_is_a_call():
    model = build("g (float[n] x, int64[k] i) => (y) { y = Gather(x, i) }")
    for arguments in ({}, {"sizes": {"n": 1, "k": 1}}):
        with pytest.raises(tilefold.Error, match="a profile runs the model, so it takes feeds"):
            model.explain(**arguments, profile=True)
    with pytest.raises(tilefold.Error, match="Gather.*7"):
        model.explain({"x": np.ones(3, np.float32), "i": np.array([7])}, profile=True)


def test_a_report_outlives_its_model_and_pickles():
    model = build("g (float[m, n] x, int64[1] axes) => (y) { y = ReduceSum(x, axes) }")
    report = model.explain({"x": FEEDS["x"], "axes": np.array([0])}, profile=True)
    del model
    gc.collect()
    assert "reduce sum over [0]" in report.html()
    copy = pickle.loads(pickle.dumps(report))
    assert (copy, str(copy), copy.html()) == (report, str(report), report.html())


@pytest.fixture
def command(tmp_path):
    onnx.save(parse(SCAN), tmp_path / "m.onnx")
    return lambda *words, **options: execute(
        BUILD / "tilefold", "explain", "m.onnx", *words, cwd=tmp_path, **options
    )


def test_the_command_profiles_on_random_inputs(command, tmp_path):
    assert "times the floor" in command("--profile").stdout
    printed = command("--profile", "--size", "m=100", "--json", "--html", "p.html").stdout
    product, scan = json.loads(printed)["kernels"]
    assert scan["bytes_moved"] == 2 * 4 * 100 * 8
    assert product["seconds"] > 0 < product["floor_seconds"]
    assert '"profile":{' in (tmp_path / "p.html").read_text()


def test_the_command_writes_the_page_whole_or_not_at_all(command, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert command("--html", "p.html").stdout == ""
    page = tilefold.compile(tmp_path / "m.onnx").explain().html()
    assert "File too large" in command("--html", "p.html", status=1, preexec_fn=limit_files).stderr
    assert "no/p.html: No such file" in command("--html", "no/p.html", status=1).stderr
    assert "must end in .html" in command("--html", "m.onnx", status=2).stderr
    assert (tmp_path / "p.html").read_text() == page
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "p.html"]
