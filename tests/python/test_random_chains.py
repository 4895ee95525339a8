"""Random chains of reductions, at lengths at which they are streamed, against NumPy.

TILEFOLD_SEEDS=1000:3000 runs those seeds in place of the usual ones.
"""

import os

import numpy as np
import onnx
import pytest

import tilefold
from random_chains import generate

USUAL_SEEDS = range(22)
SEEDS = os.environ.get("TILEFOLD_SEEDS")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about inf - inf


def assert_close(actual, expected, error, note):
    assert actual.shape == expected.shape, note
    right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    right |= (np.abs(actual - expected) <= error) | np.isinf(error)
    if not right.all():
        at = tuple(np.argwhere(~right)[0].tolist())
        error = np.broadcast_to(error, right.shape)
        pytest.fail(
            f"{note}: {np.count_nonzero(~right)} of {right.size} are wrong, "
            f"first at {at}: {actual[at]}, not {expected[at]} within {error[at]:.3g}"
        )


def assert_ranks(indices, x, axis, largest, last, nan_wins, note):
    """Where `x` is not exact, any order will do that its errors allow."""
    keys = -x.value if largest else x.value
    keys, nans = np.nan_to_num(keys, nan=0, posinf=np.inf, neginf=-np.inf), np.isnan(keys)
    places = np.indices(keys.shape)[axis]
    order = np.lexsort((-places if last else places, keys, nans != nan_wins), axis)
    expected = order.take(range(indices.shape[axis]), axis)
    error = x.error.max(axis, keepdims=True, initial=0)
    assert_close(indices, expected, np.where(error > 0, np.inf, 0), note)
    assert (np.diff(np.sort(indices, axis), axis=axis) > 0).all(), note
    chosen, best = (np.take_along_axis(x.value, at, axis) for at in (indices, expected))
    assert_close(chosen, best, 2 * error, note)


@pytest.mark.parametrize("seed", range(*map(int, SEEDS.split(":"))) if SEEDS else USUAL_SEEDS)
def test_random_chain_agrees_with_numpy(seed):
    chain = generate(seed)
    proto = chain.model()
    print(onnx.printer.to_text(proto))
    options = {"isa": "avx2" if seed % 5 == 0 else None, "threads": [1, 3, 2][seed % 3]}
    model = tilefold.compile(proto, **options)
    for run, sizes in enumerate(chain.runs):
        feeds = chain.feeds(sizes, spoiled=(seed + run) % 2 == 0)
        results, values = model.run(feeds), chain.reference(feeds)
        for name in chain.outputs:
            assert results[name].dtype == chain.dtype
            assert_close(results[name], *values[name], f"{name} with {options} at {sizes}")
        for name, x, *how in chain.rankings:
            assert_ranks(results[name], values[x], *how, f"{name} with {options} at {sizes}")


def test_many_of_the_chains_are_streamed():
    models = [tilefold.compile(generate(seed).model()) for seed in USUAL_SEEDS]
    assert sum(" in chunks " in model._lower("kernels") for model in models) > len(models) / 4
