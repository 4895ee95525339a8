"""The checks on the options that `compile` and `jit` share."""

import numbers
import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import NoReturn

from tilefold import _native

_MOST_THREADS = 2**31 - 1


@dataclass(frozen=True)
class Request:
    """What `compile` is asked for."""

    source: bytes
    is_path: bool
    _: KW_ONLY
    external: dict[bytes, bytes] = field(default_factory=dict)  # files of data, by location
    device: str
    entry: str | None
    threads: int | None
    outputs: list[str]
    assume: list[str]
    assume_finite: bool
    precompile: bool
    isa: str | None

    def options(self) -> _native.Options:
        return checked_options(
            device=self.device,
            threads=self.threads,
            assume_finite=self.assume_finite,
            precompile=self.precompile,
            isa=self.isa,
            entry=self.entry,
            outputs=self.outputs or None,
            assume=self.assume,
        )

    def compile(self) -> _native.Model:
        return _native.compile(self.source, self.is_path, self.external, self.options())


def checked_options(
    *,
    device: str,
    threads: int | None,
    assume_finite: bool,
    precompile: bool,
    isa: str | None,
    entry: str | None = None,
    outputs: Iterable[str] | None = None,
    assume: Iterable[str] = (),
) -> _native.Options:
    if not isinstance(device, str):
        refuse("device", '"cpu", "cuda" or "opencl"', device)
    cap = thread_cap(threads)
    if entry is not None and not (isinstance(entry, str) and entry):
        refuse("entry", "None or the name of a function", entry)
    for name, flag in (("assume_finite", assume_finite), ("precompile", precompile)):
        if flag not in (False, True):
            refuse(name, "True or False", flag)
    if isa not in (None, "avx2", "avx512"):
        refuse("isa", 'None, "avx2" or "avx512"', isa)
    names = output_names(outputs)
    facts = strings(assume, "assume", '["batch <= 64"]')
    return _native.Options(
        cap, names, bool(precompile), isa or "", facts, bool(assume_finite), entry or "", device
    )


def thread_cap(threads: object) -> int:
    if threads is None:
        return 0
    if not (isinstance(threads, numbers.Integral) and int(threads) >= 1):
        refuse("threads", "None or an integer of at least 1", threads)
    return min(int(threads), _MOST_THREADS)


def output_names(outputs: object) -> list[str]:
    if outputs is None:
        return []
    names = list(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else []
    if not names or not all(isinstance(name, str) for name in names):
        refuse("outputs", "None or a list of one name or more", outputs)
    return names


def strings(given: object, what: str, example: str) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        texts = list(given)
        if all(isinstance(text, str) for text in texts):
            return texts
    refuse(what, f"a list of strings such as {example}", given)


def encoded_path(path: object, what: str) -> bytes:
    encoded = os.fsencode(path) if isinstance(path, str | os.PathLike) else b""
    if not encoded or b"\0" in encoded:
        refuse(what, "the name of a file", path)
    return encoded


def refuse(what: str, expected: str, given: object) -> NoReturn:
    raise _native.Error(f"{what} must be {expected}, but is {given!r}")
