"""Keeps converted networks between runs, since converting takes longer than testing."""

import hashlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def cached(name, convert, test_file, producer):
    """The file that `convert(path)` writes; made again when the test or its packages change."""
    recipe = Path(test_file).read_bytes() + (ROOT / f"requirements/{producer}.txt").read_bytes()
    path = ROOT / ".cache" / "networks" / hashlib.sha256(recipe).hexdigest()[:12] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        convert(partial := path.with_stem("partial"))
        partial.rename(path)
    return path
