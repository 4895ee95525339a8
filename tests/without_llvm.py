"""What is asked of a package without LLVM. Only `make test-staged` runs the tests of staging."""

import os
import re
from pathlib import Path

import nanobind
import numpy as np
import onnx.parser
import pytest

import tilefold
from programs import BUILD, execute
from tilefold import _native

LIBRARY = BUILD / "libtilefold.so"
MODEL = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
f (float[M,N] x) => (int64[M] y) { a = Abs(x) y = ArgMax<axis=1, keepdims=0>(a) }""")


def test_it_has_no_part_of_llvm():
    assert not re.search(b"libLLVM|LLVM ERROR", LIBRARY.read_bytes())  # shared, or linked in
    assert "TILEFOLD_LLVM_CONFIG" not in (BUILD / "CMakeCache.txt").read_text()


def test_the_staged_build_links_only_the_languages_own_libraries():
    dynamic = execute("objdump", "-p", _native.__file__, LIBRARY).stdout
    needed = set(re.findall(r"NEEDED\s+([^.\s]+)", dynamic))
    assert "libc" in needed
    assert needed <= {
        "libtilefold",
        "libc",
        "libm",
        "libdl",
        "libpthread",
        "libstdc++",
        "libgcc_s",
        "ld-linux-x86-64",
    }


def test_the_compiler_read_only_the_staged_headers_of_other_projects():
    read = set(execute("ninja", "-C", BUILD, "-t", "deps").stdout.split())
    matches = (re.match(r"(.*?)/(fmt/|nlohmann/|protozero/|llvm-c/|CLI/|zip\.h)", p) for p in read)
    staged = Path(os.environ["STAGED"]).resolve() / "include"
    assert {((BUILD / match[1]).resolve(), match[2]) for match in matches if match} == {
        (staged, name) for name in ("fmt/", "nlohmann/", "protozero/")
    }


def test_the_staged_build_found_none_of_the_systems_packages():
    cache = (BUILD / "CMakeCache.txt").read_text()
    assert re.findall(r"^(\w+)_DIR:PATH=", cache, re.MULTILINE) == ["nanobind"]
    assert not re.search("TILEFOLD_LIBZIP|TILEFOLD_LLVM_CONFIG", cache)


@pytest.mark.parametrize("package", [nanobind, onnx, pytest], ids=lambda package: package.__name__)
def test_python_has_the_staged_package(package):
    assert Path(package.__file__).is_relative_to(BUILD / "python")


def test_a_model_runs_through_opencl():
    x = np.random.default_rng(0).standard_normal((5, 300), np.float32)
    np.testing.assert_array_equal(tilefold.compile(MODEL, device="opencl")(x), abs(x).argmax(1))


def test_the_processor_is_refused_with_the_reason():
    with pytest.raises(tilefold.Error, match='built without LLVM.* only on "cuda" and "opencl"'):
        tilefold.compile(MODEL, device="cpu")(np.ones((2, 3), np.float32))
