"""What stands behind a `Model` whose pieces take turns between tilefold and ONNX Runtime."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tilefold._fallback.reports import ForeignPart, Part, joined, without_a_call
from tilefold._fallback.steps import Compiled, Foreign, Step, Values
from tilefold._model import Model, TensorInfo
from tilefold._native import Error
from tilefold._report import Report


@dataclasses.dataclass(frozen=True)
class Interface:
    inputs: list[TensorInfo]
    optional_inputs: list[TensorInfo]
    outputs: list[TensorInfo]


class Pieces:
    """It has the methods of `_native.Model`. `gate` checks a call's inputs and assumptions."""

    def __init__(self, file: str, interface: Interface, gate: Compiled, steps: list[Step]) -> None:
        self._file, self._interface, self._gate, self._steps = file, interface, gate, steps
        self._required = [info.name for info in interface.inputs]
        self._allowed = {*self._required, *(info.name for info in interface.optional_inputs)}
        self._outputs = [info.name for info in interface.outputs]
        last_uses = {name: k for k, step in enumerate(steps) for name in step.inputs}
        self._spent = [
            [name for name in step.inputs if last_uses[name] == k and name not in self._outputs]
            for k, step in enumerate(steps)
        ]

    def inputs(self) -> list[Any]:
        return list(map(_fields, self._interface.inputs))

    def optional_inputs(self) -> list[Any]:
        return list(map(_fields, self._interface.optional_inputs))

    def outputs(self) -> list[Any]:
        return list(map(_fields, self._interface.outputs))

    def compilations(self) -> int:
        return sum(model.compilations for model in self.compiled_models())

    def compiled_models(self) -> list[Model]:
        return [step.model for step in self._steps if isinstance(step, Compiled)]

    def call(self, arrays: tuple[object, ...], /) -> list[Any]:
        return self.call_into(arrays, (None,) * len(self._outputs))

    def call_into(self, arrays: tuple[object, ...], out: tuple[object, ...], /) -> list[Any]:
        if (count := len(self._required)) != len(arrays):
            with naming(self._file):
                raise Error(
                    f"the model takes {count} input{'s' * (count != 1)} "
                    f"({_quoted(self._required)}), but the call passes {len(arrays)}"
                )
        targets = {k: each for k, each in zip(self._outputs, out, strict=True) if each is not None}
        results = self.run_into(dict(zip(self._required, arrays, strict=True)), targets)
        return [results[name] for name in self._outputs]

    def run(self, feeds: Values, /) -> Values:
        return self._pass_through(feeds, Model.run)

    def evaluate(self, feeds: Values, /) -> Values:
        return self._pass_through(feeds, Model._evaluate)

    def run_into(self, feeds: Values, out: Values, /) -> Values:
        """The outputs are copied, since ONNX Runtime's shapes are known only once it has run."""
        results = self.run(feeds)
        with naming(self._file):
            for name in out:
                _check_destination(name, out, results, feeds)
        for name, array in out.items():
            array[...] = results[name]
        return results | out

    def explain(self, feeds: Values, sizes: dict[str, int], /) -> Report:
        with naming(self._file):
            if feeds and sizes:
                raise Error("give either inputs or sizes, not both")
            if not feeds:
                self._gate.model.explain(sizes=sizes)
                return joined([without_a_call(step, sizes) for step in self._steps])
        return self._report_on(feeds, profile=False)

    def profile(self, feeds: Values, /) -> Report:
        return self._report_on(feeds, profile=True)

    def lower(self, level: int, feeds: Values, /) -> NoReturn:
        raise Error("a model that runs partly in ONNX Runtime cannot be lowered or exported")

    def save_onnx(self, path: bytes, feeds: Values, /) -> NoReturn:
        self.lower(0, feeds)

    def save(self, path: bytes, target: str, weights_beside: bool, /) -> NoReturn:
        nodes = [node for step in self._steps if isinstance(step, Foreign) for node in step.nodes]
        with naming(self._file):
            raise Error(f"a library cannot fall back, but ONNX Runtime runs {', '.join(nodes)}")

    def _pass_through(
        self,
        feeds: Values,
        run: Callable[[Model, Values], Values],
        watch: Callable[[Step, Values], None] | None = None,
    ) -> Values:
        with naming(self._file):
            self._check_names(feeds)
            self._gate.model.run(self._gate.feeds(feeds))
            values = dict(feeds)
            for step, spent in zip(self._steps, self._spent, strict=True):
                if watch is not None:
                    watch(step, values)
                if isinstance(step, Foreign):
                    values |= step.run(values)
                else:
                    values |= run(step.model, step.feeds(values))
                for name in spent:
                    values.pop(name, None)
        return {name: values[name] for name in self._outputs}

    def _report_on(self, feeds: Values, *, profile: bool) -> Report:
        parts: list[Part] = []

        def watch(step: Step, values: Values) -> None:
            if isinstance(step, Compiled):
                parts.append(step.model.explain(step.feeds(values), profile=profile))
            else:
                seconds = min(_seconds(step, values) for _ in range(3)) if profile else None
                parts.append(ForeignPart(step.nodes, seconds))

        self._pass_through(feeds, Model.run, watch)
        return joined(parts)

    def _check_names(self, feeds: Values) -> None:
        faults = [f'there is no input "{name}"' for name in feeds if name not in self._allowed]
        faults += [f'input "{name}" is missing' for name in self._required if name not in feeds]
        if faults:
            raise Error(f"{faults[0]}; the model's inputs are {_quoted(self._required)}")


@contextlib.contextmanager
def naming(file: str) -> Iterator[None]:
    """Puts the model's file in front of errors, as the compiler does."""
    try:
        yield
    except Error as error:
        raise Error(f"{file}: {error}" if file else str(error)) from None


def _fields(info: TensorInfo) -> tuple[object, ...]:
    return info.name, info.dtype, info.shape


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names) or "none"


def _seconds(step: Foreign, values: Values) -> float:
    start = time.perf_counter()
    step.run(values)
    return time.perf_counter() - start


def _check_destination(name: str, out: Values, results: Values, feeds: Values) -> None:
    if name not in results:
        raise Error(f'there is no output "{name}"; the model\'s outputs are {_quoted([*results])}')
    array, result, what = out[name], results[name], f'the array for output "{name}"'
    if not hasattr(result, "dtype"):
        raise Error(f'output "{name}" is no array, so it cannot be written into one')
    if not (isinstance(array, np.ndarray) and array.flags.writeable and array.flags.c_contiguous):
        raise Error(f"{what} must be a writable, C-contiguous NumPy array")
    if (array.dtype, array.shape) != (result.dtype, result.shape):
        wanted, came = (f"{each.dtype}{list(each.shape)}" for each in (result, array))
        raise Error(f"{what} must be {wanted}, but is {came}")
    others = [*feeds.items(), *((k, each) for k, each in out.items() if k != name)]
    for other, each in others:
        if isinstance(each, np.ndarray) and np.may_share_memory(array, each):
            raise Error(f'{what} overlaps that of "{other}"')
