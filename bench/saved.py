"""Times all-MiniLM-L6-v2 in a C program with its compiled library, against the JIT in one run."""

import argparse
import json
import math
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

import tilefold

Arrays = dict[str, np.ndarray]
SIZES = [(1, 8), (1, 128), (8, 128), (16, 256)]
TURN_S = 0.4


class Program:
    """drive.c, running."""

    def __init__(self, process: subprocess.Popen[bytes], model: tilefold.Model) -> None:
        self._requests = cast(IO[bytes], process.stdin)
        self._answers = cast(IO[bytes], process.stdout)
        self._model = model

    def run(self, feeds: Mapping[str, np.ndarray]) -> Arrays:
        return self.time(feeds, 0)[1]

    def time(self, feeds: Mapping[str, np.ndarray], seconds: float) -> tuple[float, Arrays]:
        """The fastest of the calls in so many seconds, and the outputs."""
        self._requests.write(struct.pack("d", seconds))
        for x in (feeds[info.name] for info in self._model.inputs):
            self._requests.write(np.array([x.ndim, *x.shape], np.int64).tobytes() + x.tobytes())
        self._requests.flush()
        fastest, outputs = float(self._read(np.float64, 1)[0]), {}
        for info in self._model.outputs:
            shape = self._read(np.int64, int(self._read(np.int64, 1)[0]))
            outputs[info.name] = self._read(info.dtype, math.prod(shape)).reshape(shape)
        return fastest, outputs

    def _read(self, dtype: Any, count: int) -> np.ndarray:
        return np.frombuffer(self._answers.read(count * np.dtype(dtype).itemsize), dtype, count)


def link(binary: Path, *more: str | Path, compiler: str = "cc") -> Path:
    """Builds drive.c for a saved model."""
    program, source = binary.with_suffix(""), Path(__file__).with_name("drive.c")
    flags = ["-include", str(binary.with_suffix(".h")), f"-DOPEN=tilefold_open_{binary.stem}"]
    subprocess.run(
        [compiler, "-Wall", "-Werror", *flags, source, binary, *more, "-o", program], check=True
    )
    return program


@contextmanager
def running(command: Sequence[str | Path], model: tilefold.Model) -> Iterator[Program]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Program(process, model)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def fastest_call(model: tilefold.Model, feeds: Arrays) -> float:
    times, end = [math.inf], time.perf_counter() + TURN_S
    while (start := time.perf_counter()) < end:
        model.run(feeds)
        times.append(time.perf_counter() - start)
    return min(times)


def measure(model: tilefold.Model, program: Program, feeds: Arrays, rounds: int) -> dict[str, Any]:
    ours, theirs = model.run(feeds), program.run(feeds)
    turns = [(fastest_call(model, feeds), program.time(feeds, TURN_S)[0]) for _ in range(rounds)]
    jit, library = (1e3 * min(times) for times in zip(*turns, strict=True))
    is_same = all(ours[name].tobytes() == theirs[name].tobytes() for name in ours)
    return {"jit_ms": jit, "library_ms": library, "speed": jit / library, "same_bits": is_same}


def main() -> int:
    import minilm  # The tests use the rest of this file without what that needs.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()

    model, rows = tilefold.compile(minilm.download(), threads=args.threads), {}
    with tempfile.TemporaryDirectory() as folder:
        library, *_ = model.save(Path(folder, "minilm.so"), weights_beside=True)
        megabytes = library.stat().st_size / 1e6
        print(f"the library without weights: {megabytes:.2f} MB")
        with running([link(library), f"threads={args.threads}"], model) as program:
            for size in SIZES:
                name = "{} x {}".format(*size)
                rows[name] = row = measure(model, program, minilm.make_feeds(*size), args.rounds)
                print(
                    f"{name:>8}: JIT {row['jit_ms']:.4g} ms, C {row['library_ms']:.4g} ms, "
                    f"speed {row['speed']:.2f}, same bits: {row['same_bits']}"
                )
    if args.json:
        args.json.write_text(json.dumps({"library_mb": megabytes, "sizes": rows}, indent=1))
    return int(not all(row["same_bits"] for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
