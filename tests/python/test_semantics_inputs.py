"""Nothing that a user passes leads to an access outside a tensor."""

import ctypes
import mmap

import numpy as np
import pytest

import tilefold
from placements import assert_same, compile_body, declare

SIZE = 5


def scattered(x, at):
    y = x.copy()
    y[at] = 0
    return y


ZEROS = "n = Shape(at) u = ConstantOfShape(n) "
INDEXED = {
    "Gather": ("[it] y = Gather(x, at)", np.take),
    "GatherElements": ("[it] y = GatherElements(x, at)", np.take),
    "GatherND": ("p = Unsqueeze(at, one) [it] y = GatherND(x, p)", np.take),
    "Gather and reduce": (
        "[it] g = Gather(x, at) y = ReduceSum(g)",
        lambda x, at: x[at].sum(keepdims=True),
    ),
    "ScatterElements": (ZEROS + "[it] y = ScatterElements(x, at, u)", scattered),
    "ScatterND": (ZEROS + "p = Unsqueeze(at, one) [it] y = ScatterND(x, p, u)", scattered),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, "int64") for name in INDEXED] + [("Gather", "int32")]
)
def test_an_index_out_of_range_is_an_error(name, dtype):
    body, reference = INDEXED[name]
    model = compile_body(body, "float[N] x, " + declare("at", dtype, "K"), constants={"one": [1]})
    x = np.arange(1, SIZE + 1, dtype=np.float32)
    for count in (1, 19, 40_001):
        good = np.resize(np.array([-SIZE, SIZE - 1, -1, 1], dtype), count)
        for place in {0, count // 2, count - 1}:
            for bad in (SIZE, -SIZE - 1, np.iinfo(dtype).max, np.iinfo(dtype).min):
                at = good.copy()
                at[place] = bad
                with pytest.raises(tilefold.Error, match=f'"it".*index {bad} .* size {SIZE}'):
                    model(x, at)
        assert_same(model(x, good), reference(x, good), count)
    with pytest.raises(tilefold.Error, match='"it"'):
        model(x[:0], np.zeros(1, dtype))


@pytest.mark.parametrize("shape", [[SIZE], ["N"]], ids=["fixed", "symbolic"])
@pytest.mark.parametrize("bad", [SIZE, -SIZE - 1])
@pytest.mark.parametrize("name", INDEXED)
def test_a_constant_index_out_of_range_is_an_error(name, bad, shape):
    inputs, constants = declare("x", "float32", shape), {"one": [1], "at": [0, bad]}
    with pytest.raises(tilefold.Error, match='"it"'):
        compile_body(INDEXED[name][0], inputs, "y", constants)(np.zeros(SIZE, np.float32))


def fenced(array, at_end):
    """A copy that may only be read, and that touches a page which may not even be that."""
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    start = page + (room - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    assert protect(memory.ctypes.data, len(memory), 0) == 0
    assert protect(memory.ctypes.data + page, room, mmap.PROT_READ) == 0
    return copy


READERS = {
    "elementwise": "y = Add(x, x)",
    "rows": "y = ArgMax<axis=2>(x)",
    "columns": "y = ArgMax<axis=1>(x)",
    "transpose": "y = Transpose<perm=[0, 2, 1]>(x)",
    "reverse": "y = Slice(x, back, far, two, back)",
    "stride": "y = Slice(x, zero, end, two, two)",
    "pad": "y = Pad(x, pads)",
    "concat": "y = Concat<axis=2>(x, x)",
    "pool": "y = MaxPool<kernel_shape=[3], pads=[1, 1], strides=[2]>(x)",
    "product": "f = Cast<to=1>(x) t = Transpose<perm=[0, 2, 1]>(f) y = MatMul(f, t)",
}


@pytest.mark.parametrize("width", ["W", 3])
@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize("name", READERS)
def test_idle_lanes_touch_no_memory_and_inputs_are_never_written(name, dtype, width):
    constants = {"zero": [0], "two": [2], "back": [-1], "far": [-(2**62)], "end": [2**62]}
    constants["pads"] = [0, 1, 2, 0, 1, 3]
    model = compile_body(READERS[name], declare("x", dtype, [1, "H", width]), constants=constants)
    for shape in [(1, 1, 1), (1, 7, 5), (1, 19, 17), (1, 33, 67)]:
        shape = shape if width == "W" else shape[:2] + (width,)
        x = np.random.default_rng(0).integers(0, 9, shape).astype(dtype)
        expected = model._evaluate({"x": x})["y"]
        for at_end in (False, True):
            assert_same(model(fenced(x, at_end)), expected, shape)


def test_rank_32_is_the_limit():
    x = np.arange(8, dtype=np.float32).reshape([2, 2, 2] + [1] * 29)
    assert_same(compile_body("y = Transpose(x)", declare("x", x.dtype, "?" * 32))(x), x.T)
    with pytest.raises(tilefold.Error, match="32"):
        compile_body("y = Unsqueeze(x, a)", declare("x", x.dtype, x.shape), constants={"a": [0]})


@pytest.mark.parametrize("size", [2**16, 2**21], ids=["too large", "overflowing"])
def test_a_buffer_larger_than_memory_is_refused(size):
    body = "n = Shape(x) cube = Concat<axis=0>(n, n, n) y = Expand(x, cube)"
    model = compile_body(body, "float[N] x")
    with pytest.raises(tilefold.Error, match="memory|64 bits"):
        model(np.zeros(size, np.float32))
    assert model(np.zeros(2, np.float32)).shape == (2, 2, 2)
