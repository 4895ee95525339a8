"""Embeds a corpus with all-MiniLM-L6-v2 on a Dask cluster, and saves a unit vector for each line.

The model and the jitted function reach the workers as pickles, so those need tilefold and
tokenizers but no file. It needs `pip install dask distributed huggingface_hub 'tokenizers>=1'`.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client, LocalCluster
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

import tilefold

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
BATCH = 32
WORKERS = 2


@tilefold.jit(threads=1)
def pool(tokens: Any, mask: Any) -> Any:
    """The mean of each text's real tokens, scaled to length 1."""
    total = (tokens * mask[:, :, None].astype(tokens.dtype)).sum(axis=1)
    return total / tilefold.sqrt((total**2).sum(axis=1, keepdims=True))


def embed(texts: list[str], tokenizer: Any, encoder: tilefold.Model) -> Any:
    """Runs on a worker."""
    encodings = tokenizer.encode_batch(texts)
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    return pool(encoder(input_ids=ids, attention_mask=mask, token_type_ids=0 * ids), mask)


def embed_all(client: Client, texts: list[str], threads: int | None) -> NDArray[np.float32]:
    """`threads` is for each task. With None, a task takes all the cores of its worker's machine."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(MOST_TOKENS), Padding()
    encoder = tilefold.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"), threads=threads)
    # The weights go to each worker once, and not with each task.
    shared = client.scatter([tokenizer.compile(), encoder], broadcast=True, hash=False)
    batches = [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
    return np.concatenate(client.gather([client.submit(embed, each, *shared) for each in batches]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the texts, one a line, in UTF-8")
    parser.add_argument("vectors", type=Path, help="the .npy file to write")
    args = parser.parse_args()
    try:
        with args.corpus.open(encoding="utf-8-sig") as corpus:
            texts = [line.strip() for line in corpus]
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {args.corpus}: {error}")
    if not texts:
        parser.error(f"{args.corpus} is empty")

    threads = max(len(os.sched_getaffinity(0)) // WORKERS, 1)
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        np.save(args.vectors, embed_all(client, texts, threads))
        counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    for address, count in counts.items():
        print(f"{address} ran {count} tasks")


if __name__ == "__main__":
    main()
