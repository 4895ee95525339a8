"""Runs lines of array code on traced arrays and on NumPy's, and compares the two.

A case is an expression, after any statements. `xp` is tilefold in one run and NumPy in the other.
"""

import ast
import copy
import math
import warnings

import numpy as np
import pytest

import tilefold
from placements import BFLOAT16

TOLERANCES = {"bfloat16": 2e-2, "float16": 2e-3, "float32": 2e-5, "float64": 1e-13}


def cases(text):
    """One for each line, or several that are divided by ` ;; `."""
    return [case.strip() for line in text.strip().splitlines() for case in line.split(" ;; ")]


def run(case, xp, arrays):
    names = {"xp": xp, "np": np, "math": math, "copy": copy, "bfloat16": BFLOAT16, **arrays}
    *statements, last = ast.parse(case).body
    exec(compile(ast.Module(statements, []), case, "exec"), names)
    result = eval(compile(ast.Expression(last.value), case, "eval"), names)
    return list(result) if isinstance(result, tuple | list) else [result]


def expected(case, arrays, reference=np):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return run(case, reference, copy.deepcopy(arrays))


def traced(all_cases):
    """One function for all, so that they compile together."""

    def function(arrays):
        return [run(case, tilefold, copy.deepcopy(arrays)) for case in all_cases]

    return tilefold.jit(function)


def evaluated(function, arrays):
    """What the function gives under the evaluator, which is quicker than compiling many kernels."""
    found, values = function._find((arrays,), {})
    feeds = dict(zip([info.name for info in found.model.inputs], values))
    return found.finish(list(found.model._evaluate(feeds).values()))


def difference(got, wanted, exact):
    got, wanted = np.asarray(got), np.asarray(wanted)
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"{got.dtype}{list(got.shape)} is not {wanted.dtype}{list(wanted.shape)}"
    tolerance = TOLERANCES.get(got.dtype.name)
    if tolerance is None:
        wrong = got != wanted
    else:
        got, wanted = got.astype(float), wanted.astype(float)
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(got, wanted, tolerance, 0 if exact else tolerance, equal_nan=True)
        if exact:
            wrong |= (np.signbit(got) != np.signbit(wanted)) & ~np.isnan(wanted)
    if wrong.any():
        return f"at {np.argwhere(wrong)[:4].tolist()}, {got[wrong][:4]} is not {wanted[wrong][:4]}"
    return None


def check(all_cases, *calls, reference=np, compiled=True, exact=False):
    """Each call is a dict of arrays. `exact` allows only a relative error, and minds signs of 0."""
    function = traced(all_cases)
    faults = []
    for arrays in calls:
        results = function(arrays) if compiled else evaluated(function, arrays)
        for case, got in zip(all_cases, results, strict=True):
            for own, wanted in zip(got, expected(case, arrays, reference), strict=True):
                if fault := difference(own, wanted, exact):
                    faults.append(f"{case}: {fault}")
    assert not faults, "\n".join(faults)
    return function


def refused(case, message, arrays):
    with pytest.raises(tilefold.Error, match=message):
        traced([case])(arrays)


def random(rng, shape, dtype="float32"):
    if np.dtype(dtype).kind in "biu":
        return rng.integers(0 if np.dtype(dtype).kind != "i" else -9, 10, shape).astype(dtype)
    return rng.standard_normal(shape).astype(dtype)
