"""Attention and the layers around it, in ONNX's domain and in ONNX Runtime's."""

import random

import numpy as np
import pytest

import tilefold
from models import build
from onnx_ops import apply, assert_same, compare, fixed, floats, integers, one_node, run_reference

pytestmark = pytest.mark.mostly_slow

SIZES = [(2, 5, 3), (1, 1, 0), (3, 17, 20)]  # sequences, new tokens and earlier ones


def flags(*shape):
    return floats(*shape) > -0.5


@pytest.mark.parametrize("seed", range(12))
def test_attention(seed):
    rng = random.Random(seed)
    heads, is_merged = rng.choice([1, 2, 4]), seed % 2
    cache, mask = ["none", "past", "lengths"][seed % 3], [None, flags, floats][seed // 4]
    options = {"is_causal": rng.randint(0, 1), "softcap": rng.choice([0.0, 2.0])}
    options |= {f"{side}_window_size": rng.choice([-1, -1, 0, 2]) for side in ("left", "right")}
    options |= {"q_num_heads": 4, "kv_num_heads": heads} if is_merged else {}
    options["qk_matmul_output_mode"] = rng.randint(1, 3)

    def call(batch, new, earlier):
        keys = new if cache == "past" else new + earlier
        parts = [
            floats(batch, 4, new, 8),
            floats(batch, heads, keys, 8),
            floats(batch, heads, keys, 6),
        ]
        if is_merged:
            parts = [part.swapaxes(1, 2).reshape(batch, part.shape[2], -1) for part in parts]
        past = [floats(batch, heads, earlier, n) if cache == "past" else None for n in (8, 6)]
        lengths = np.arange(batch) * 2 % (keys + 1) if cache == "lengths" else None
        return [*parts, mask and mask(batch, 1, new, new + earlier - earlier // 9), *past, lengths]

    calls = (call(*sizes) for sizes in SIZES)
    compare("Attention", *calls, opset=25, outputs=4, judge=run_reference, **options)


def test_grouped_attention_is_one_kernel_that_streams_long_sequences():
    model = build(
        """g (float[B, S, 64] q, float[B, T, 32] k, float[B, T, 32] v, float[T] mask) => (y) {
           y = Attention<q_num_heads = 4, kv_num_heads = 2>(q, k, v, mask) }""",
        opset=23,
    )
    products = [k for k in model.explain().kernels if any("outer" in line for line in k.stages)]
    assert len(products) == 1
    assert any("each chunk" in line for line in products[0].stages)
    q, k, v = floats(1, 3, 64), floats(1, 1500, 32), floats(1, 1500, 32, seed=1)
    mask = np.where(np.arange(1500) < 1400, -np.inf, 0).astype(np.float32)
    expected = model(q, k[:, 1400:], v[:, 1400:], mask[1400:])
    np.testing.assert_allclose(model(q, k, v, mask), expected, atol=1e-5)
    assert not model(q, k, v, mask - np.inf).any()


def test_attention_to_no_keys_gives_zeros():
    y = apply("Attention", floats(1, 2, 3, 8), floats(1, 2, 0, 8), floats(1, 2, 0, 4), opset=23)
    assert y.shape == (1, 2, 3, 4)
    assert not y.any()


def test_a_query_that_sees_no_key_gives_zeros_under_assume_finite_too():
    mask = np.array([[True, False, True], [False, False, False]])
    arrays = floats(1, 1, 2, 4), floats(1, 1, 3, 4), floats(1, 1, 3, 4, seed=1), mask
    proto = one_node("Attention", *arrays, opset=23)
    y = tilefold.compile(proto, assume_finite=True)(*arrays)
    assert_same(y, run_reference(proto, *arrays))
    assert not y[0, 0, 1].any()


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [0, 4])
def test_rotary_embedding(rotated, interleaved):
    tables = [floats(30, rotated // 2 or 5, seed=seed) for seed in (0, 1)]
    calls = ([floats(b, n, 30), *tables, np.arange(b * n).reshape(b, n) % 30] for b, n, _ in SIZES)
    options = {"interleaved": interleaved, "rotary_embedding_dim": rotated, "num_heads": 3}
    compare("RotaryEmbedding", *calls, opset=23, **options)


@pytest.mark.parametrize("rule", ["linear", "gated_delta"])
def test_linear_attention(rule):
    def call(batch, tokens):
        gates = [-np.abs(floats(batch, tokens, 8)), np.abs(floats(batch, tokens, 1)) / 4]
        parts = [floats(batch, tokens, width) / 2 for width in (16, 8, 6)]
        return [*parts, floats(batch, 2, 4, 3), *gates * (rule != "linear")]

    options = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
    calls = call(2, 9), call(1, 1), call(2, 0)
    compare("LinearAttention", *calls, opset=29, outputs=3, judge=run_reference, **options)


PADDING_MASKS = {
    "none": lambda batch, new, keys: None,
    "ends": lambda batch, new, keys: np.int32(keys - np.arange(batch)),
    "ends and starts": lambda batch, new, keys: np.int32([keys] * batch + list(range(batch))),
    "keys": lambda batch, new, keys: np.int32(flags(batch, keys) | (np.arange(keys) == 0)),
    "pairs": lambda batch, new, keys: np.int32(flags(batch, new, keys) | (np.arange(keys) == 0)),
}


@pytest.mark.parametrize("is_decoder", [0, 1])
@pytest.mark.parametrize("mask", PADDING_MASKS)
def test_fused_attention(mask, is_decoder):
    width = 24 if is_decoder else 22
    weights = [fixed(floats(10, width) / 3, np.float32), floats(width)]

    def call(batch, new, earlier):
        keys = new + earlier * is_decoder
        rest = [floats(2, batch, 2, earlier, 4)] if is_decoder else [None, floats(1, 2, new, keys)]
        return [floats(batch, new, 10), *weights, PADDING_MASKS[mask](batch, new, keys), *rest]

    # A query that sees only padding has scores near -10000, which keep few digits.
    options = {"num_heads": 2, "tolerance": 2e-3 if mask == "ends and starts" else 1e-5}
    encoder = {"qkv_hidden_sizes": [8, 8, 6], "scale": 0.3, "mask_filter_value": -3.0}
    options |= {"unidirectional": 1, "outputs": 2} if is_decoder else encoder
    compare("com.microsoft.Attention", *(call(*sizes) for sizes in SIZES), **options)


def test_quantized_attention():
    weights = [fixed(integers(np.int8, 10, 24) // 2, np.int8), floats(24)]
    scales = [np.float32(0.01), np.abs(floats(24)) / 200]
    calls = (
        [
            integers(np.uint8, b, n, 10),
            *weights,
            *scales,
            np.int32([n] * b),
            np.uint8(120),
            np.int8(0),
        ]
        for b, n, _ in SIZES
    )
    compare("com.microsoft.QAttention", *calls, num_heads=2)


@pytest.mark.parametrize("mask", ["none", "ends", "keys", "pairs"])
@pytest.mark.parametrize("keys", ["cross", "cached", "past"])
def test_multi_head_attention(keys, mask):
    def call(batch, new, earlier):
        total = new + earlier
        shape = {"cross": (total, 8), "cached": (2, total, 4), "past": (new, 8)}[keys]
        parts = [floats(batch, new, 8), *(floats(batch, *shape, seed=seed) for seed in (1, 2))]
        masks = [PADDING_MASKS[mask](batch, new, total), floats(batch, 1, new, total)]
        past = [floats(batch, 2, earlier, 4, seed=seed) for seed in (1, 2) if keys == "past"]
        return [*parts, floats(24), *masks, *past]

    options = {"unidirectional": 1, "outputs": 3} if keys == "past" else {}
    calls = (call(*sizes) for sizes in SIZES)
    compare("com.microsoft.MultiHeadAttention", *calls, num_heads=2, **options)


def test_what_fused_attention_lacks_is_refused():
    with pytest.raises(tilefold.Error, match='"do_rotary" is unsupported'):
        apply("com.microsoft.Attention", floats(1, 2, 4), floats(4, 12), num_heads=1, do_rotary=1)
