"""A pretrained transformer goes from PyTorch to TOSA through torch-mlir."""

import numpy as np
import torch
from converted import cached
from numpy.testing import assert_allclose
from torch_mlir import fx
from transformers import AutoModel, AutoTokenizer

import tilefold

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A compiler turns one description of a computation into another, which a machine can run.",
    "Owls hunt at night.",
]


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = AutoModel.from_pretrained(NAME, attn_implementation="eager")
        embeddings = self.model.embeddings
        for name, buffer in list(embeddings.named_buffers()):
            embeddings.register_buffer(name, buffer)  # torch-mlir finds only persistent buffers

    def forward(self, tokens, mask):
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


def test_minilm_agrees_with_pytorch():
    encoder = Encoder().eval()
    batch = AutoTokenizer.from_pretrained(NAME)(
        SENTENCES, padding="max_length", max_length=32, return_tensors="pt"
    )
    inputs = batch["input_ids"], batch["attention_mask"]

    def write_tosa(path):
        path.write_text(str(fx.export_and_import(encoder, *inputs, output_type="tosa")))

    model = tilefold.compile(cached("minilm.mlir", write_tosa, __file__, "torch-mlir"))
    with torch.no_grad():
        want = encoder(*inputs).numpy()
    assert_allclose(model(*map(np.asarray, inputs)), want, rtol=0, atol=1e-4)
