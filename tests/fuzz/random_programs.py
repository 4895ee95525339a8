"""Runs many random graphs against the evaluator and NumPy: random_programs.py FIRST_SEED END_SEED.

The seed picks the instruction set and the threads. Nearly all the time goes into generating code,
so most graphs are short and run at one size. One in fifty is one of test_random_graphs.py's.
"""

import faulthandler
import os
import sys
import traceback

os.environ |= {"TILEFOLD_NUM_THREADS": "7", "TILEFOLD_EMULATE_AVX512": "1"}
os.environ |= {"OPENBLAS_NUM_THREADS": "1"}

from random_graphs import generate
from random_graphs.builder import RUNS
from test_random_graphs import fault


def fault_of(seed):
    try:
        if seed // 15 % 50 == 0:
            return fault(*generate(seed), seed)
        return fault(*generate(seed, lengths=(1, 2, 2, 3)), seed, [seed % RUNS])
    except Exception:
        return traceback.format_exc()


def main(first, end):
    faulthandler.enable()
    faults = {seed: text for seed in range(first, end) if (text := fault_of(seed))}
    for seed, text in faults.items():
        print(f"seed {seed}: {text}")
    print(f"seeds {first} to {end}: {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
