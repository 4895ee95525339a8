"""The objects in tests/stored link with today's runtime. They are never written again.

`build(MODEL).save("versionN.o", target="avx2", weights_beside=True)` wrote each.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tilefold
from models import build
from programs import BUILD, ROOT, execute

# It has each kind of step and of routine, packed weights, and a streamed kernel.
MODEL = """g (float[n] x, int64[3] at, int64 trips, bool flip, float[1, 3, 4] boxes)
=> (float[] top, float[] scattered, int64[] places, float[] distinct, int64[] kept, float[] stacked,
    float spread, float[] product)
<bool yes = {1}, int64 zero = {0}, int64[1] one = {1}, int64[1] two = {2}, float[1] half = {0.5},
 int64[3] as_scores = {1, 1, 3}, float[3, 2] w = {1, 2, 3, 4, 5, -6}> {
  picked = Gather(x, at)
  y, stacked = Loop(trips, yes, picked)
  <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] u, float[3] each) {
    d = Identity(c)
    u = If(flip) <then_branch = t () => (float[3] r) { r = Neg(v) },
                  else_branch = e () => (float[3] s) { s = CumSum(v, zero) }>
    each = Identity(u)
  }>
  top, where = TopK(x, two)
  scattered = ScatterElements<reduction = "mul">(x, at, y)
  places = NonZero(y)
  distinct = Unique(picked)
  scores = Reshape(picked, as_scores)
  kept = NonMaxSuppression(boxes, scores, two, half)
  spread = ReduceLogSumExp<keepdims = 0>(x)
  product = MatMul(picked, w)
}"""
BOXES = np.float32([[[0, 0, 1, 1], [0, 0, 1, 1.1], [2, 2, 3, 3]]])


@pytest.mark.parametrize("version", [1])
def test_each_version_opens(version, tmp_path):
    stored, library = ROOT / "tests" / "stored" / f"version{version}.o", tmp_path / "m.so"
    execute("cc", "-shared", stored, BUILD / "libtilefold_runtime.a", "-lstdc++", "-o", library)
    loaded, model = tilefold.load(library, weights=stored.with_suffix(".weights")), build(MODEL)
    for n, flip in [(7, False), (1_000_001, True)]:
        x = np.random.default_rng(n).standard_normal(n, np.float32)
        inputs = x, np.int64([5, -1, 5]), np.int64(3), np.bool_(flip), BOXES
        for got, expected in zip(loaded(*inputs), model(*inputs), strict=True):
            assert_allclose(got, expected, rtol=1e-5, strict=True)


def test_a_later_version_is_refused(tmp_path):
    source = build("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    model, library = (source.save(tmp_path / name)[0] for name in ("m.o", "first.so"))
    execute("objcopy", "-O", "binary", "-j", ".rodata", model, tmp_path / "data")
    image = next(line for line in execute("nm", model).stdout.splitlines() if "image" in line)
    start = (tmp_path / "data").read_bytes()[int(image.split()[0], 16) :][:16]
    assert start[0] == 2  # 1, with its sign
    (tmp_path / "m.so").write_bytes(library.read_bytes().replace(start, b"\4" + start[1:]))
    with pytest.raises(tilefold.Error, match="version 2 of the format, but .* up to 1"):
        tilefold.load(tmp_path / "m.so")
