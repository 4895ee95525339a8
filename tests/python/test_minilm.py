"""A published transformer, downloaded from huggingface.co."""

import re
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minilm
import tilefold
from programs import ROOT, python

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[None, pytest.param("avx2", marks=pytest.mark.cpu_only)])
def model(request):
    return tilefold.compile(minilm.download(), isa=request.param)


def test_agrees_with_onnx_runtime_at_every_size(model, device):
    reference = minilm.onnxruntime(minilm.download(), 2)
    sizes = [(1, 8), (3, 17), (1, 1), (2, 129), (8, 64), (1, 512), (16, 512)]
    for size in sizes[: 4 if device.startswith("opencl") else None]:  # that may be a CPU, and slow
        feeds = minilm.make_feeds(*size)
        assert_allclose(model(**feeds), reference(feeds), 0, minilm.TOLERANCE, err_msg=str(size))


@pytest.mark.cpu_only
def test_a_sentence_has_the_same_bits_in_any_batch(model):
    feeds = minilm.make_feeds(5, 23)
    alone = model(**{name: array[3:4] for name, array in feeds.items()})
    assert_array_equal(model(**feeds)[3:4], alone)


def test_a_token_outside_the_vocabulary_is_an_error(model):
    feeds = minilm.make_feeds(1, 8)
    with pytest.raises(tilefold.Error, match="Gather"):
        model(**feeds | {"input_ids": np.full((1, 8), minilm.VOCABULARY)})


@pytest.mark.cpu_only
def test_the_benchmark_runs():
    output = python(ROOT / "bench" / "minilm.py", "1x8", "2x16", "--rounds=1").stdout
    assert "speed relative to ONNX Runtime" in output


@pytest.mark.cpu_only
def test_semantic_search_finds_by_meaning(tmp_path):
    script = ROOT / "examples" / "semantic_search.py"
    best = python(script).stdout.splitlines()[1::4]
    assert len(best) == 3
    assert all(word in line for word, line in zip(["dough", "tyre", "migraine"], best))

    path = tmp_path / "notes.txt"
    path.write_bytes("\ufeffThe café opens at six.\r\n\r\nOwls hunt at night.\r\n".encode())
    lines = python(script, "--file", path, "where can I get coffee?").stdout.splitlines()
    assert [line[9:] for line in lines[1:]] == ["The café opens at six.", "Owls hunt at night."]


@pytest.mark.cpu_only
def test_a_corpus_is_embedded_on_a_cluster(tmp_path):
    texts = [f"Room {k} is {'very ' * (k % 7)}far from the café." for k in range(140)]
    (tmp_path / "corpus.txt").write_text("\n".join(texts), "utf-8")
    printed = python(ROOT / "examples" / "embed_corpus.py", "corpus.txt", "out.npy", cwd=tmp_path)
    counts = re.findall(r"^tcp://127\.0\.0\.1:\d+ ran (\d+) tasks$", printed.stdout, re.MULTILINE)
    assert len(counts) == 2 and "0" not in counts
    embed = runpy.run_path(ROOT / "examples" / "semantic_search.py")["Embedder"]()
    assert_allclose(np.load(tmp_path / "out.npy"), embed(texts), 0, 1e-6, strict=True)
