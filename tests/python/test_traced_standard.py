"""tilefold as a namespace of the array API standard, and what traced arrays refuse to do."""

import inspect
import re

import array_api_strict as strict
import numpy as np
import pytest

import tilefold
from traced_cases import random, refused

LEFT_OUT = re.compile(r"complex.*|fft|linalg|nonzero|unique_.*")
NOT_STANDARD = re.compile(r".*array_api_strict_flags|ArrayAPIStrictFlags|Device|__version__")
NAMES = [name for name in strict.__all__ if not NOT_STANDARD.fullmatch(name)]


def test_every_name_and_parameter_of_the_standard():
    for name in NAMES:
        if LEFT_OUT.fullmatch(name):
            assert not hasattr(tilefold, name)
            with pytest.raises(tilefold.Error, match=f"tilefold has no {name}: "):
                getattr(tilefold, name)
        elif inspect.isfunction(getattr(strict, name)):
            theirs = inspect.signature(getattr(strict, name)).parameters.values()
            ours = inspect.signature(getattr(tilefold, name))
            positional = [p for p in theirs if p.kind <= p.POSITIONAL_OR_KEYWORD]
            named = {
                p.name: p for p in theirs if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
            }
            ours.bind(*positional)
            ours.bind(*[p for p in positional if p.name not in named], **named)
            for key, parameter in named.items():
                if parameter.default is None or isinstance(parameter.default, int | float | str):
                    assert ours.parameters[key].default == parameter.default, (name, key)
        else:
            assert hasattr(tilefold, name)
    own = set(vars(type(strict.ones(1)))) - set(vars(strict.Device)) - {"__buffer__"}
    lacking = [
        name for name in own if not re.match("_[a-z]", name) and not hasattr(tilefold.Array, name)
    ]
    assert set(lacking) <= {"__annotations__", "__release_buffer__"}


def test_questions_about_types():
    xp, info = tilefold, tilefold.__array_namespace_info__()
    assert xp.__array_api_version__ == strict.__array_api_version__
    assert xp.result_type(xp.int8, xp.uint8, 1) == xp.int16
    assert xp.result_type(np.ones(2, np.float32), 1.0) == xp.float32
    assert xp.can_cast(xp.uint8, xp.int16) and not xp.can_cast(xp.float16, xp.bfloat16)
    assert xp.isdtype(xp.bfloat16, ("bool", "real floating")) and not xp.isdtype(xp.bool, "numeric")
    assert (xp.finfo(xp.bfloat16).eps, xp.iinfo(xp.int8).min) == (2**-7, -128)
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert info.default_dtypes(device=info.default_device())["indexing"] == xp.int64
    assert not info.capabilities()["data-dependent shapes"]


def lloyd_step(points, centres):
    xp = points.__array_namespace__()
    gaps = xp.expand_dims(points, axis=1) - centres[xp.newaxis, ...]
    labels = xp.argmin(xp.vecdot(gaps, gaps), axis=1)
    members = labels[:, None] == xp.arange(centres.shape[0], device=points.device)
    counts = xp.clip(xp.count_nonzero(members, axis=0), min=1)
    sums = xp.astype(members, points.dtype).mT @ points
    return labels, sums / xp.astype(counts[:, None], points.dtype)


def ranks_and_scores(x, other):
    xp = x.__array_namespace__(api_version="2024.12")
    assert xp.isdtype(x.dtype, "real floating") and x.shape[1] == other.shape[1]
    scores = x - xp.mean(x, axis=0)
    scores /= xp.std(x, axis=0, correction=1) + xp.finfo(x.dtype).eps
    scores[0, :] = 0.0
    scores[scores > 1.0] = 1.0
    order = xp.argsort(scores, axis=0, descending=True)
    best = xp.take_along_axis(scores, order[:3, :], axis=0)
    return order, xp.cumulative_sum(xp.concat([best, other]), axis=0, include_initial=True)


@pytest.mark.parametrize("function", [lloyd_step, ranks_and_scores])
def test_code_for_the_standard_runs_unchanged(function):
    rng, jitted = np.random.default_rng(0), tilefold.jit(function)
    for rows, columns in ((30, 4), (9, 17)):
        arrays = random(rng, (rows, columns)), random(rng, (5, columns))
        for got, wanted in zip(jitted(*arrays), function(*map(strict.asarray, arrays))):
            np.testing.assert_allclose(got, np.from_dlpack(wanted), 1e-5, 1e-5, strict=True)


def test_an_array_of_another_library_becomes_a_constant():
    class Foreign:
        def __dlpack__(self, **options):
            return np.float32([1, 2]).__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    function = tilefold.jit(lambda x: Foreign() * x + tilefold.from_dlpack(Foreign()))
    assert function(np.float32([3, 4])).tolist() == [4, 10]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("1 if x.sum() > 0 else 2", r"\(bool\).*tilefold.where.*tilefold.loop"),
        ("max(x[0], x[1])", "tilefold.minimum or maximum"),
        ("float(x[0])", "cannot become a Python number"),
        ("math.exp(x[0])", "in place of math's"),
        ("x[0].item()", "cannot become a Python number"),
        ("range(x.argmax())", "tilefold.loop"),
        ("list(x)", "tilefold.loop"),
        ("1 in x", r"\.any\(\)"),
        ("np.asarray(x)", "tilefold.asarray"),
        ("np.array([x[0], x[1]])", "tilefold.asarray"),
        ("np.unique(x)", "numpy.unique cannot be traced: .* data-dependent shape"),
        ("x.nonzero()", "data-dependent shape"),
        ("np.fft.fft(x)", "numpy.fft.fft cannot be traced"),
        ("np.maximum.accumulate(x)", "numpy.maximum.accumulate cannot be traced"),
        ("np.exp(x, where=x > 0)", "does not take where"),
        ("np.take(x, 0, mode='wrap')", "does not take mode='wrap'"),
        ("x + np.ma.masked_array([1, 2, 3], [0, 1, 0])", "masked"),
        ("x.__array_namespace__(api_version='1999.12')", "version must be one of"),
        ("np.sum(x, 1)", r"\(sum\): "),
        ("x + x[:2]", r"\(add\): "),
    ],
)
def test_refusals_say_what_to_write(case, message):
    refused(case, message, {"x": np.float32([1, 2, 3])})
