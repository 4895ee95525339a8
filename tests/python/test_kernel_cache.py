"""The cache on disk saves compiling, and is never the cause of a failure."""

import os
import stat
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tilefold
from models import build, parse
from programs import ENVIRONMENT, execute

NEGATE = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
X = np.float32([1, -2, 3])


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEFOLD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TILEFOLD_CACHE_MB", raising=False)
    return tmp_path / "cache"


def entries(home):
    return sorted(path for path in home.rglob("*") if path.is_file())


def assert_negates(**options):
    assert build(NEGATE, **options)(X).tolist() == [-1, 2, -3]


def test_an_entry_is_private_and_is_not_written_twice(home):
    assert_negates()
    [entry] = entries(home)
    inode = entry.stat().st_ino
    os.utime(entry, (0, 0))
    assert_negates()
    assert (entries(home), entry.stat().st_ino) == ([entry], inode)
    assert entry.stat().st_mtime > 0
    assert stat.S_IMODE((home / "kernels").stat().st_mode) == 0o700


def test_another_processor_has_other_entries(home, monkeypatch):
    monkeypatch.setenv("TILEFOLD_EMULATE_AVX512", "1")
    assert_negates(isa="avx2")
    assert_negates(isa="avx512")
    assert len(entries(home)) == 2


def test_damaged_entries_are_replaced(home):
    build(NEGATE.replace("Neg", "Abs"))(X)
    [other] = entries(home)
    assert_negates()
    [entry] = set(entries(home)) - {other}
    whole = entry.read_bytes()
    for damaged in (b"", whole[:20], whole[:-1], whole[:-99] + b"\xcc" * 99, other.read_bytes()):
        entry.write_bytes(damaged)
        assert_negates()
        assert entry.read_bytes() == whole
    for make in (os.mkfifo, lambda path: path.symlink_to(path), os.mkdir):
        entry.unlink()
        make(entry)
        assert_negates()


def test_a_folder_that_others_may_write_is_not_used(home):
    (home / "kernels").mkdir(parents=True)
    (home / "kernels").chmod(0o777)
    assert_negates()
    assert not entries(home)


@pytest.mark.parametrize("place", ["/proc/no/room", "/dev/null"])
def test_a_place_that_cannot_be_written(place, monkeypatch):
    monkeypatch.setenv("TILEFOLD_CACHE_DIR", place)
    assert_negates()


def test_a_full_disk(home, tmp_path):
    onnx.save(parse(NEGATE), tmp_path / "m.onnx")
    command = f"ulimit -f 0; TILEFOLD_CACHE_DIR={home} tilefold check m.onnx"
    assert "agrees" in execute("bash", "-c", command, cwd=tmp_path).stdout
    assert home.exists()
    assert not entries(home)


def test_the_oldest_entries_make_room(home, monkeypatch):
    assert_negates()
    [entry] = entries(home)
    for age in range(1, 9):
        (old := entry.with_name(f"old{age}")).write_bytes(bytes(4096))
        os.utime(old, (0, 100 - age))
    entry.unlink()
    monkeypatch.setenv("TILEFOLD_CACHE_MB", "4")  # 16 KiB for each of 256 folders
    assert_negates()
    assert [path.name for path in entries(home)] == [entry.name, "old1", "old2", "old3"]


def test_its_settings(home, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEFOLD_CACHE_MB", "0")
    assert_negates()
    assert not home.exists()
    monkeypatch.setenv("TILEFOLD_CACHE_MB", "1G")
    with pytest.raises(tilefold.Error, match="TILEFOLD_CACHE_MB must be a whole number"):
        assert_negates()
    for name in ("TILEFOLD_CACHE_MB", "TILEFOLD_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name, below in [("HOME", ".cache/tilefold"), ("XDG_CACHE_HOME", "tilefold")]:
        monkeypatch.setenv(name, str(tmp_path / name))
        assert_negates()
        assert len(entries(tmp_path / name / below)) == 1


def test_processes_fill_and_evict_it_at_once(home):
    script = """
import numpy as np, tilefold
for k in [*range(2, 12)] * 2:
    assert tilefold.jit(lambda x: x * k)(np.ones(3)).tolist() == [k] * 3
"""
    settings = ENVIRONMENT | {"TILEFOLD_CACHE_DIR": str(home), "TILEFOLD_CACHE_MB": "1"}
    children = [subprocess.Popen([sys.executable, "-c", script], env=settings) for _ in range(3)]
    assert [child.wait() for child in children] == [0] * 3
    assert entries(home)
    assert not any(path.name.startswith(".") for path in entries(home))
