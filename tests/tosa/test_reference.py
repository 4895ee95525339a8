"""Each operator against the TOSA reference model, at static and at dynamic sizes.

TILEFOLD_SEEDS=1:20 draws other cases than the usual ones.
"""

import os

import numpy as np
import pytest
from reference_cases import draw, is_in_version_1_0
from tosa_tools.tosa_serializer import Op

import tilefold

SEEDS = range(*map(int, os.environ.get("TILEFOLD_SEEDS", "0:1").split(":")))
ALL = [name.lower() for name in Op.__members__ if name != "UNKNOWN"]
# Extensions that neither profile includes, and that tilefold refuses.
LEFT_OUT = {"custom", "variable", "variable_read", "variable_write"}
NEWER = [op for op in ALL if op in ("argmin", "dim") or op.endswith("_shape")]
OPERATORS = sorted({*filter(is_in_version_1_0, ALL), *NEWER} - LEFT_OUT)


def test_every_operator_of_version_1_0_is_drawn_or_left_out():
    assert sum(map(is_in_version_1_0, OPERATORS)) + len(LEFT_OUT) == 75


def results(case, form):
    model = tilefold.compile(case.folder / f"{form}.mlir")
    # An .npy file cannot name bfloat16, so it holds untyped bytes.
    feeds = {
        value.name: x.view(value.dtype) if x.dtype.kind == "V" else x
        for value, x in zip(model.inputs, case.inputs(), strict=True)
    }
    return list(model.run(feeds).values())


def objections(case, form):
    try:
        return case.objections(results(case, form))
    except tilefold.Error as error:
        return str(error)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", OPERATORS)
def test_operator_agrees_with_the_reference_model(op, seed, tmp_path):
    cases = list(draw(op, seed, tmp_path))
    assert cases
    faults = [
        f"{case.folder}/{form}.mlir: {fault}"
        for case in cases
        for form in ("static", "dynamic")
        if (fault := objections(case, form))
    ]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("op", ["add", "exp", "matmul", "reduce_product"])
def test_the_judge_objects_to_a_slightly_wrong_result(op, tmp_path):
    """These operators have different kinds of tolerance."""
    judged = 0
    for case in draw(op, 0, tmp_path):
        [result] = map(np.array, results(case, "static"))
        if result.dtype == np.int32:
            result.flat[-1] ^= 1
        elif result.dtype == np.float32 and np.isfinite(result).all() and result.any():
            result *= 1.001
        else:
            continue
        assert case.objections([result]), case.folder
        judged += 1
    assert judged
