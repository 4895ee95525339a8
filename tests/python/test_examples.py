"""The examples, and the code in the README and the docs."""

import re
import textwrap

import onnx
import pytest

from models import parse
from programs import BUILD, ROOT, execute, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "name", ["demo", "kmeans", "tropical_product", "pooling", "runner_up", "blocked_attention"]
)
def test_a_python_example(name):
    assert "agree with NumPy" in python(ROOT / "examples" / f"{name}.py").stdout


def test_the_cpp_example_that_builds_a_graph():
    assert execute(BUILD / "examples" / "build_graph").stdout.startswith("0 1 0 \n")


def assert_examples_run_models(folder, tmp_path):
    path = tmp_path / "softmax.onnx"
    onnx.save(parse("g (float[m, n] x) => (float[m, n] y) { y = Softmax(x) }"), path)
    printed = [execute(folder / name, path).stdout for name in ("run_model", "run_from_c")]
    expected = [0.268941, 0.731059] + [0.090031, 0.244728, 0.665241] * 2
    assert list(map(float, " ".join(printed).split())) == pytest.approx(expected, abs=2e-6)


def test_the_c_and_cpp_examples(tmp_path):
    assert_examples_run_models(BUILD / "examples", tmp_path)


def test_the_examples_build_against_the_installed_tree(tmp_path):
    prefix, out = tmp_path / "prefix", tmp_path / "out"
    execute("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    (tmp_path / "first").rename(prefix)
    execute("cmake", "-S", ROOT / "examples", "-B", out, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", out)
    assert_examples_run_models(out, tmp_path)
    execute(prefix / "bin" / "tilefold", "compile", "softmax.onnx", "-o", "s.so", cwd=tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.gpu] * (page.stem == "gpu"))
        for page in PAGES
        if blocks(page, "python") and page.stem != "torch"  # which tests/pytorch runs
    ],
)
def test_a_pages_code_runs(page, tmp_path):
    """Its Python runs as one script. Then its tilefold commands run on the files that this left."""
    script = "".join(blocks(page, "python"))
    printed = python("-c", script, cwd=tmp_path).stdout.splitlines()
    for promised in re.findall(r"^ *print\(.*\)(?:  |\n)# (.*)$", script, re.MULTILINE):
        assert promised in printed
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("tilefold "):
            execute("bash", "-c", line, cwd=tmp_path)


@pytest.mark.parametrize(
    ("page", "source", "indent"),
    [
        ("usage", "examples/run_model.cpp", 4),
        ("python", "examples/build_graph.cpp", 4),
        ("tiles", "examples/build_graph.cpp", 4),
        ("extending", "src/formats/onnx/ops/normalizations.cpp", 0),
    ],
)
def test_the_cpp_on_a_page_is_compiled(page, source, indent):
    [excerpt] = blocks(ROOT / "docs" / f"{page}.md", "cpp")
    assert textwrap.indent(excerpt, " " * indent) in (ROOT / source).read_text()
