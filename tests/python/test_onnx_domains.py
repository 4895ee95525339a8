"""Ops outside ONNX's default domain, against ONNX Runtime. Attention has a file of its own."""

import numpy as np
import pytest

import tilefold
from onnx_ops import apply, assert_same, compare, fixed, floats, integers, one_node, run_peer

pytestmark = pytest.mark.mostly_slow

ROWS = [(2, 5), (1, 1), (3, 17)]


@pytest.mark.parametrize(
    ("op", "biases", "options"),
    [
        ("Gelu", 0, {}),
        ("BiasGelu", 1, {}),
        ("FastGelu", 0, {}),
        ("FastGelu", 1, {}),
        ("QuickGelu", 0, {}),
        ("QuickGelu", 0, {"alpha": 1.0}),
    ],
)
def test_activations(op, biases, options):
    calls = ([3 * floats(*rows, 19), *[floats(19)] * biases] for rows in ROWS)
    compare(f"com.microsoft.{op}", *calls, **options)


@pytest.mark.parametrize(
    ("op", "vectors"),
    [("SkipLayer", 1), ("SkipLayer", 3), ("SkipSimplifiedLayer", 1), ("SkipSimplifiedLayer", 2)],
)
def test_skip_normalization(op, vectors):
    parameters = [floats(19, seed=seed) for seed in range(vectors)]
    calls = [[floats(b, n, 19), floats(b % 3 or 1, n, 19, seed=1), *parameters] for b, n in ROWS]
    proto = one_node(f"com.microsoft.{op}Normalization", *calls[0], outputs=4, epsilon=0.01)
    model = tilefold.compile(proto)
    for call in calls:
        assert_same(model(*call), run_peer(proto, *call))


def test_simplified_normalization():
    calls = ([floats(*rows, 19), floats(19)] for rows in ROWS)
    compare("SimplifiedLayerNormalization", *calls, outputs=2, axis=-1, epsilon=0.01)


@pytest.mark.parametrize("is_complete", [False, True])
def test_embedding(is_complete):
    def call(batch, tokens):
        ids = np.int32(integers(np.uint8, batch, tokens))
        tables = [floats(256, 19), floats(20, 19), floats(2, 19) if is_complete else None]
        # ONNX Runtime needs to know their sizes.
        tables += [floats(19), floats(19, seed=1)]
        tables = [None if table is None else fixed(table, np.float32) for table in tables]
        mask = np.int32(np.arange(tokens) <= np.arange(batch)[:, None])
        rest = [mask, ids[:1] % 20] if is_complete else []
        return [ids, ids % 2 if is_complete else None, *tables, *rest]

    calls = [call(*rows) for rows in ROWS]
    op = "com.microsoft.EmbedLayerNormalization"
    compare(op, *calls, outputs=3)
    with pytest.raises(tilefold.Error, match="index -1"):
        apply(op, calls[0][0] * 0 - 1, *calls[0][1:])


@pytest.mark.parametrize(
    ("left", "right", "options"),
    [
        ((2, 3, 4), (4, 5), {"alpha": 0.5}),
        ((2, 4, 3), (2, 5, 4), {"transA": 1, "transB": 1}),
        ((3, 2, 6, 4), (5, 2, 6, 4), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
        ((4,), (5, 4), {"transA": 1, "transB": 1}),
    ],
    ids=str,
)
def test_fused_matmul(left, right, options):
    compare("com.microsoft.FusedMatMul", [floats(*left), floats(*right)], **options)


@pytest.mark.parametrize("columns", [(), (7,)], ids=str)
def test_quantized_matmul(columns):
    # Small weights, since ONNX Runtime's pairs of products can saturate on AVX2.
    b, zero = (
        fixed(integers(np.int8, 40, 7) // 2, np.int8),
        np.asarray(integers(np.int8, *columns) // 9),
    )
    scale, bias = np.abs(floats(*columns)) / 100, floats(7)
    calls = ([floats(*rows, 40), b, scale, zero, bias] for rows in ROWS)
    compare("com.microsoft.DynamicQuantizeMatMul", *calls)
    rest = [b, np.float32(0.01), scale, np.uint8(99), zero, bias]
    compare(
        "com.microsoft.MatMulIntegerToFloat", *([integers(np.uint8, *r, 40), *rest] for r in ROWS)
    )


def test_the_scales_of_an_integer_product_may_come_in_either_order():
    b, scales = integers(np.int8, 8, 5) // 2, [np.abs(floats(5)) / 100, np.float32(0.01)]
    calls = ([integers(np.uint8, rows, 8), b, *scales] for rows in (5, 3))
    compare("com.microsoft.MatMulIntegerToFloat", *calls)


@pytest.mark.parametrize("shape", [(9,), (2, 3, 9)], ids=str)
def test_array_feature_extractor(shape):
    op, x = "ai.onnx.ml.ArrayFeatureExtractor", floats(*shape)
    model = compare(op, [x, np.array([[8, 0, 3], [3, 1, 2]])], [x, np.array([[4]])])
    with pytest.raises(tilefold.Error, match="index 9"):
        model(x, np.array([[9]]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_scaler(dtype):
    op, x = "ai.onnx.ml.Scaler", (9 * floats(5, 3)).astype(dtype)
    compare(op, [x[None]], offset=[0.5], scale=[3.0])
    model = compare(op, [x], [x[:1]], offset=[1.0, -2.0, 0.25], scale=[0.5, 2.0, -1.0])
    with pytest.raises(tilefold.Error, match="Scaler"):
        model(x[:, :2])
