"""Finds the sentences that are closest in meaning to a query.

Two models run in tilefold: all-MiniLM-L6-v2, downloaded from huggingface.co on first use, and a few
ops that pool its token vectors. Each is compiled once and takes any number of sentences of any
length. It needs `pip install huggingface_hub onnx 'tokenizers>=1'`.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx.parser
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

import tilefold

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
BATCH = 32

# The mean of each sentence's real tokens, scaled to length 1.
POOLING = """
<ir_version: 10, opset_import: ["": 18]>
pool (float[batch, length, width] tokens, int64[batch, length] mask) => (float[batch, width] unit)
{
  weights = Cast<to = 1>(mask)
  total = Einsum<equation = "blw,bl->bw">(tokens, weights)
  unit = LpNormalization<axis = -1>(total)
}
"""

SENTENCES = [
    "Knead the dough for ten minutes, then leave it to rise somewhere warm.",
    "The night train to Vienna leaves from platform nine.",
    "A flat tyre can be patched at the roadside with glue and a pump.",
    "Central banks raise interest rates when prices climb too fast.",
    "The puppy chewed through a slipper and fell asleep under the table.",
    "Jupiter has dozens of moons, four of them visible through binoculars.",
    "Rest, fluids and a dark room often ease a migraine.",
    "The compiler fuses neighbouring loops so that data stays in the cache.",
    "Tomato plants want six hours of sun and regular watering.",
    "Their goalkeeper saved a penalty in the last minute of the final.",
    "Heavy rain and strong winds are expected along the coast tomorrow.",
    "She tuned her violin while the rest of the orchestra took their seats.",
]
QUERIES = ["how do I bake bread?", "my bicycle wheel has a puncture", "what helps a bad headache?"]


class Embedder:
    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(MOST_TOKENS), Padding()
        self.tokenizer = tokenizer.compile()
        self.encoder = tilefold.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        self.pool = tilefold.compile(onnx.parser.parse_model(POOLING))

    def __call__(self, texts: list[str]) -> NDArray[np.float32]:
        """A unit vector for each text."""
        vectors = []
        for start in range(0, len(texts), BATCH):
            encodings = self.tokenizer.encode_batch(texts[start : start + BATCH])
            ids = np.array([encoding.ids for encoding in encodings], np.int64)
            mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
            tokens = self.encoder(input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)
            vectors.append(self.pool(tokens, mask))
        return np.concatenate(vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", default=QUERIES)
    parser.add_argument("--file", type=Path, help="the sentences to search, one a line, in UTF-8")
    args = parser.parse_args()
    try:
        lines = args.file.read_text("utf-8-sig").splitlines() if args.file else SENTENCES
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {args.file}: {error}")
    sentences = [line.strip() for line in lines if line.strip()]
    if not sentences:
        parser.error(f"{args.file} holds no sentences")

    embed = Embedder()
    for query, scores in zip(args.queries, embed(args.queries) @ embed(sentences).T, strict=True):
        print(query)
        for index in np.argsort(-scores)[:3]:
            print(f"  {scores[index]:5.2f}  {sentences[index]}")


if __name__ == "__main__":
    main()
