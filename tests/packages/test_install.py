"""The wheel that `make wheel` left, and an install from the checkout's last commit."""

import os
import re
import shutil
import venv
from pathlib import Path

import pytest

from environments import ROOT, execute, pip, wheel


def install(folder, *arguments, **options):
    """The package's folder, in a new environment."""
    assert not folder.is_relative_to(ROOT)
    venv.create(folder, symlinks=True)
    pip("--python", folder, "install", "--no-compile", *arguments, **options)
    [package] = folder.glob("lib/python*/site-packages/tilefold")
    return package


def try_out(package):
    folder = package.parents[3]
    script = shutil.copy(ROOT / "tests" / "installed.py", folder)
    alone = {"PATH": str(folder / "bin"), "HOME": str(folder)}
    assert "command work" in execute("python", "-I", script, cwd=folder, env=alone)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel())


def binaries(package):
    return [package / "libtilefold.so", *package.glob("_native.*.so"), package / "bin" / "tilefold"]


def test_the_wheel_runs_a_model(package):
    try_out(package)


def test_the_wheel_is_small_and_portable():
    assert wheel().stat().st_size < 30e6
    assert "-manylinux_" in wheel().name


def test_the_wheel_needs_only_what_every_linux_has(package):
    found = re.findall(r"(\S+?)\.so\S* => (\S+)", execute("ldd", *binaries(package)))
    outside = {name for name, path in found if not Path(path).is_relative_to(package.parent)}
    assert {"libc"} <= outside <= {"libc", "libm", "libz", "libstdc++", "libgcc_s"}


def test_the_wheel_hides_llvm_and_is_stripped(package):
    library, module, command = binaries(package)
    assert b"LLVM ERROR" in library.read_bytes()
    exported = execute(
        "nm", "--dynamic", "--defined-only", "--format=just-symbols", library, module
    )
    assert "PyInit__native" in exported
    # LLVM's C interface, and its namespace.
    assert not re.findall(r"^LLVM\w+|^\w*N[KVR]*4llvm\w*", exported, re.MULTILINE)
    assert ".symtab" not in execute("readelf", "--sections", library, module, command)


def test_a_git_url_installs_and_runs_a_model(tmp_path):
    # pip clones into TMPDIR. With the build in the clone, ccache sees the main build's paths.
    caching = os.environ | {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}
    try_out(install(tmp_path / "venv", "-Cbuild-dir=build", f"git+{ROOT.as_uri()}", env=caching))


def test_a_build_names_all_the_packages_that_it_misses(tmp_path):
    hidden = {"TILEFOLD_LLVM_CONFIG": tmp_path / "llvm-config"}
    hidden |= {f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON" for name in ("fmt", "CLI11")}
    settings = [f"-Ccmake.define.{name}={value}" for name, value in hidden.items()]
    printed = pip(
        "wheel", "--no-deps", "--no-build-isolation", *settings, ROOT, status=1, cwd=tmp_path
    )
    named = re.findall(r"Ubuntu\s+install\s+([\w-]+)", printed)
    assert sorted(named) == ["libcli11-dev", "libfmt-dev", "llvm-22-dev"]
