"""PyTorch's own samples (OpInfo) for the ops in taken.txt, against PyTorch without a compiler."""

import atexit
import gc
import os
import random
from pathlib import Path

import pytest
import torch
from comparing import compiled, reports, sharing, strides, tensors, twin
from torch.testing._internal.common_methods_invocations import op_db

TAKEN = Path(__file__).with_name("taken.txt").read_text().split()
OPS = [
    op
    for op in op_db
    if op.name in TAKEN and op.variant_test_name not in ("complex", "without_cudnn", "inter-area")
]
OTHER_TYPES = [torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool]
MOST_SAMPLES = int(os.environ.get("MOST_SAMPLES", "1000"))  # of each op in its usual type
FEW_SAMPLES = min(MOST_SAMPLES, 3)
IN_ONE_GRAPH = 16
# Of an element, and of a result's largest magnitude.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}

# Dynamo collects garbage after each graph, and would walk all of PyTorch's samples each time.
gc.freeze()
atexit.register(gc.unfreeze)

each_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)


def usual_type(op):
    return torch.float32 if op.supports_dtype(torch.float32, "cpu") else torch.int64


def is_wanted(op, sample):
    """Leaves out the samples that need a type or an op that tilefold lacks."""
    given = [*sample.args, *sample.kwargs.values()]
    if sample.kwargs.get("dropout_p") or sample.kwargs.get("max_norm"):
        return False
    if "grid_sample" in op.name and sample.input.itemsize == 2:
        return False  # PyTorch rounds the coordinates to the half type
    if op.variant_test_name == "bilinear" and sample.input.dtype == torch.uint8:
        return False  # AOTAutograd decomposes it, with other rounding, before any back end sees it
    if op.name == "__getitem__" and any(x.dtype == torch.bool for x in tensors(given)):
        return False
    if op.name == "narrow" and tensors(given):
        return False
    if op.name == "nn.functional.grid_sample" and sample.input.ndim == 5:
        return False
    types = [x.dtype for x in tensors(given)] + [x for x in given if isinstance(x, torch.dtype)]
    return not any(dtype.is_complex for dtype in types)


def samples(op, dtype, most):
    torch.manual_seed(0)
    found = [
        (s.input, s.args, s.kwargs) for s in op.sample_inputs("cpu", dtype) if is_wanted(op, s)
    ]
    return random.Random(0).sample(found, min(most, len(found)))


def applying(op):
    # The op in the table also seeds the random numbers, which Dynamo cannot trace.
    is_attention = op.name == "nn.functional.scaled_dot_product_attention"
    function = torch.nn.functional.scaled_dot_product_attention if is_attention else op.op
    return lambda batch: [function(first, *args, **kwargs) for first, args, kwargs in batch]


def assert_close(got, want):
    for ours, theirs in zip(tensors(got), tensors(want), strict=True):
        tolerance = TOLERANCES.get(theirs.dtype, 0)
        finite = theirs.double().nan_to_num(0, 0, 0).abs()
        atol = tolerance * max(finite.max().item() if finite.numel() else 0, 1)
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=atol, equal_nan=True)


def decided(results):
    """Less the indices of `topk` in narrow types, which have ties that PyTorch leaves open."""
    return [
        result.values
        if isinstance(result, torch.return_types.topk) and result.values.dtype != torch.float32
        else result
        for result in results
    ]


def check(op, chosen, dynamic=False):
    """Gives what tilefold reported."""
    function = applying(op)
    with reports() as said:
        for start in range(0, len(chosen), IN_ONE_GRAPH):
            batch = chosen[start : start + IN_ONE_GRAPH]
            theirs, ours = twin(batch), twin(batch)
            want = function(theirs)
            got = compiled(function, fullgraph=True, dynamic=dynamic)(ours)
            assert_close([decided(got), ours], [decided(want), theirs])
            assert strides(got) == strides(want)
            assert sharing([ours, got]) == sharing([theirs, want])
    return said


def raised(function, sample):
    """The type of the exception, if there is one."""
    try:
        function([twin(sample)])
    except Exception as error:
        return type(error)
    return None


def assert_raises_as_pytorch(op, sample):
    """Dynamo and AOTAutograd meet some mistakes before any back end does, and hide a few."""
    function = applying(op)
    with reports():
        ours = raised(compiled(function, dynamic=False), sample)
        if ours is not raised(function, sample):
            torch.compiler.reset()
            traced = torch.compile(function, backend="aot_eager", dynamic=False)
            assert ours is raised(traced, sample), sample


def test_every_name_is_of_an_op():
    assert {op.name for op in OPS} == set(TAKEN)


@each_op
def test_samples_agree_and_nothing_is_left_to_pytorch(op):
    assert check(op, samples(op, usual_type(op), MOST_SAMPLES)) == []


@each_op
def test_samples_agree_with_symbolic_sizes(op):
    check(op, samples(op, usual_type(op), FEW_SAMPLES), dynamic=True)


@each_op
def test_samples_of_other_types_agree(op):
    supported = [dtype for dtype in OTHER_TYPES if op.supports_dtype(dtype, "cpu")]
    check(op, [sample for dtype in supported for sample in samples(op, dtype, min(FEW_SAMPLES, 2))])


@pytest.mark.parametrize(
    "op", [op for op in OPS if op.error_inputs_func], ids=lambda op: op.full_name
)
def test_mistakes_raise_what_pytorch_raises(op):
    for mistake in list(op.error_inputs("cpu"))[:MOST_SAMPLES]:
        sample = mistake.sample_input
        assert_raises_as_pytorch(op, (sample.input, sample.args, sample.kwargs))


@each_op
def test_types_that_pytorch_refuses_are_refused(op):
    for dtype in (torch.float16, torch.int64, torch.bool):
        if not op.supports_dtype(dtype, "cpu"):
            try:
                chosen = samples(op, dtype, 1)
            except (RuntimeError, TypeError, ValueError):
                continue  # PyTorch cannot even make a sample
            for sample in chosen:
                assert_raises_as_pytorch(op, sample)
