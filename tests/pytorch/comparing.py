"""Runs a function through torch.compile and without it."""

import contextlib
import functools
import warnings

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from tilefold import _native


def compiled(function, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="tilefold", **options)


@contextlib.contextmanager
def reports():
    """Gives a list, which in the end has what tilefold has said."""
    said = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield said
    said += [str(each.message) for each in caught if str(each.message).startswith("tilefold")]


@contextlib.contextmanager
def models():
    """Gives a list of the models that are compiled meanwhile."""
    made, compile_recording = [], _native.compile_recording

    def noting(*args):
        made.append(compile_recording(*args))
        return made[-1]

    _native.compile_recording = noting
    try:
        yield made
    finally:
        _native.compile_recording = compile_recording


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def twin(tree):
    """A copy with the same strides and offsets, whose tensors share memory as the tree's do."""
    storages = {}

    @functools.cache
    def copy(x):
        storage = x.untyped_storage()
        if storage.data_ptr() not in storages:
            storages[storage.data_ptr()] = storage.clone()
        place = storages[storage.data_ptr()], x.storage_offset(), x.shape, x.stride()
        return x.new_empty(0).set_(*place)

    return tree_map_only(torch.Tensor, copy, tree)


def strides(tree):
    """Those that mean something."""
    return [
        [stride for size, stride in zip(x.shape, x.stride()) if size > 1 and x.numel()]
        for x in tensors(tree)
    ]


def sharing(tree):
    """For each tensor, the first that has its memory."""
    starts = [x.untyped_storage().data_ptr() for x in tensors(tree) if x.numel()]
    return list(map(starts.index, starts))


def assert_agrees(function, *args, through=None, **tolerances):
    """In results, writes to the arguments, strides and aliases. Gives what tilefold reported."""
    theirs, ours = twin(args), twin(args)
    want = function(*theirs)
    with reports() as said:
        got = (through or compiled(function, fullgraph=True))(*ours)
    torch.testing.assert_close(
        (got, tensors(ours)), (want, tensors(theirs)), equal_nan=True, **tolerances
    )
    assert strides(got) == strides(want)
    assert sharing([ours, got]) == sharing([theirs, want])
    return said
