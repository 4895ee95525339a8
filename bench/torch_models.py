"""Times BERT-base, ResNet-18 and GPT-2 through torch.compile: tilefold, Inductor and no compiler.

For each case every engine has a new process, and Inductor an empty cache. They take turns, as in
the race. The first result's time runs from the call of torch.compile.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

import race

CASES = ["bert:1x128", "bert:8x128", "resnet:1x224", "resnet:8x224", "gpt2:1x128", "gpt2:4x256"]
ENGINES = ["eager", "tilefold", "inductor"]
TOLERANCE = 1e-4  # as a share of the output's largest magnitude
TURN_S = 0.5

# The module, what calls it, and so gives its main output.
Loaded = tuple[Any, Callable[[Any], Any]]


def bert(batch: int, length: int) -> Loaded:
    """All rows but the first end in padding."""
    import torch
    from transformers import AutoModel

    module = AutoModel.from_pretrained("google-bert/bert-base-uncased")
    ends = torch.cat([torch.tensor([length]), torch.randint(length // 2, length, [batch - 1])])
    mask = (torch.arange(length) < ends[:, None]).long()
    tokens = torch.randint(module.config.vocab_size, mask.shape) * mask
    return module, lambda run: run(input_ids=tokens, attention_mask=mask).last_hidden_state


def resnet(batch: int, side: int) -> Loaded:
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torchvision.models import resnet18

    module = resnet18()
    module.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    images = torch.randn(batch, 3, side, side)
    return module, lambda run: run(images)


def gpt2(batch: int, length: int) -> Loaded:
    import torch
    from transformers import AutoModelForCausalLM

    module = AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    tokens = torch.randint(module.config.vocab_size, [batch, length])
    return module, lambda run: run(input_ids=tokens, use_cache=False).logits


MODELS = {"bert": bert, "resnet": resnet, "gpt2": gpt2}


def serve(engine: str, case: str, threads: int, cache: str, pipe: Connection) -> None:
    """Says when it has loaded, answers True with the first call, and seconds with a turn."""
    race.keep_to_cores(threads)
    # Inductor keeps its precompiled headers in the temporary folder, whatever its cache is.
    os.environ.update(TMPDIR=cache, TORCHINDUCTOR_CACHE_DIR=cache)
    os.environ.update(TRANSFORMERS_VERBOSITY="error", HF_HUB_DISABLE_PROGRESS_BARS="1")
    tempfile.tempdir = cache
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    warnings.filterwarnings("error", "tilefold")  # nothing may be left to PyTorch
    name, size = case.split(":")
    run, call = MODELS[name](*map(int, size.split("x")))
    call(run.eval())  # which reads the weights from disk
    pipe.send(None)
    for request in iter(pipe.recv, None):
        if isinstance(request, float):
            pipe.send(race.median_seconds(lambda: call(run), request))  # noqa: B023
            continue
        start = time.perf_counter()
        run = run if engine == "eager" else torch.compile(run, backend=engine)
        output = call(run)
        pipe.send((time.perf_counter() - start, output.numpy()))


def measure(case: str, threads: int, rounds: int, cache: str) -> dict[str, Any]:
    first, outputs = {}, {}
    with race.servers(serve, ENGINES, case, threads, cache) as pipes:
        for pipe in pipes.values():
            pipe.recv()
        for engine, pipe in pipes.items():
            pipe.send(True)
            first[engine], outputs[engine] = pipe.recv()
        ms = race.take_turns(pipes, rounds, TURN_S)
    error = np.abs(outputs["tilefold"] - outputs["eager"]).max() / np.abs(outputs["eager"]).max()
    return {
        "case": case,
        "first_call_s": first,
        "ms": ms,
        "speed": ms["inductor"] / ms["tilefold"],
        "difference": float(error),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="such as bert:8x128")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cache", help="a folder in which Inductor may keep its cache")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()

    print(f"{'':14}{'ms':^30}{'':20}{'first result, s':^20}")
    print(f"{'case':14}{''.join(f'{name:>10}' for name in ENGINES)}   speed  difference", end="")
    print("  tilefold  inductor")
    rows = []
    for case in args.cases:
        with tempfile.TemporaryDirectory() as empty:
            rows.append(row := measure(case, args.threads, args.rounds, args.cache or empty))
        times = "".join(f"{row['ms'][engine]:10.4g}" for engine in ENGINES)
        firsts = "".join(f"{row['first_call_s'][engine]:10.1f}" for engine in ENGINES[1:])
        print(f"{case:14}{times}{row['speed']:8.2f}{row['difference']:12.1e}{firsts}", flush=True)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    speeds = [row["speed"] for row in rows]
    mean = statistics.geometric_mean(speeds)
    print(f"speed relative to Inductor: geomean {mean:.2f}, least {min(speeds):.2f}")
    return int(not all(row["difference"] <= TOLERANCE for row in rows))


if __name__ == "__main__":
    sys.exit(main())
