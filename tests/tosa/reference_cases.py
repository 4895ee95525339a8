"""Draws cases from the test generator of tosa-tools, and has that package judge their results.

The generator knows each operator's type modes, attributes and special values, and says how the
specification bounds the error. The reference model computes in float64, and `tosa_verify` decides.
"""

import json
import random
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tosa_tools
from semver import Version
from tosa_tools.generator.tosa_test_gen import TosaTestGen
from tosa_tools.generator.tosa_utils import TestDataType as Data
from tosa_tools.generator.tosa_verif_build_tests import parseArgs
from tosa_tools.tosa_serializer import DType, Op

PACKAGE = Path(tosa_tools.__path__[0])
EXTENSIONS = {
    *("argmin", "controlflow", "doubleround", "dynamic", "fft", "shape"),
    *("bf16", "int4", "int16", "int64"),
}
TYPES = [
    *(DType.BOOL, DType.INT4, DType.INT8, DType.INT16, DType.INT32, DType.INT48, DType.INT64),
    *(DType.FP16, DType.BF16, DType.FP32, DType.SHAPE),
]
# With the operands' types and the kind of data, these arguments tell the modes of an op apart.
MODE_ARGUMENTS = (
    *("acc_type", "out_type", "output_dtype", "idx_type", "nan_mode", "mode", "round"),
    *("condition", "rounding_mode", "input_unsigned", "output_unsigned"),
)
LIMITS = ["--max-batch-size=3", "--max-pooling-stride=3"]
LONGEST_AXIS = [2, 300, 70, 24, 18, 9, 6]  # by rank


def tool(name, *arguments):
    command = [PACKAGE / "bin" / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def check(name, *arguments):
    process = tool(name, *arguments)
    assert process.returncode == 0, f"{name} {arguments}:\n{process.stdout}{process.stderr}"


@dataclass
class Case:
    folder: Path
    description: dict

    @classmethod
    def solve(cls, folder):
        """Has the reference model write its results beside the generator's files."""
        check("tosa_reference_model", "--test_desc", folder / "desc.json", "--precise_mode=1")
        description = json.loads((folder / "desc.json").read_text())
        static = folder / "static.mlir"
        check("tosa-translate", "--deserialize", folder / description["tosa_file"], "-o", static)
        (folder / "dynamic.mlir").write_text(with_dynamic_sizes(static.read_text()))
        return cls(folder, description)

    def inputs(self):
        return [np.load(self.folder / name) for name in self.description["ifm_file"]]

    def objections(self, results):
        """What `tosa_verify` holds against these results; empty if they are right."""
        description, found = self.description, ""
        outputs = zip(description["ofm_name"], description["ofm_file"], results, strict=True)
        for name, file, result in outputs:
            np.save(ours := self.folder / f"ours_{file}", result)
            files = {"imp": ours, "ref": self.folder / file}
            if description["test_requirements"].get("bounds_file_required"):
                files["bnd"] = self.folder / f"bounds_{file}"
            verdict = tool(
                "tosa_verify",
                f"--test_desc={self.folder / 'desc.json'}",
                f"--ofm_name={name}",
                *(f"--{role}_result_file={path}" for role, path in files.items()),
            )
            if verdict.returncode:
                found += f"{name}: {verdict.stdout}{verdict.stderr}"
        return found


def loosened(text):
    """Every size becomes `?`, but in tensors of one element, which ops often demand."""
    return re.sub(
        r"tensor<(?!(?:1x)+\D)((?:\d+x)+)(?!index)(\w+)>",
        lambda match: f"tensor<{'?x' * match[1].count('x')}{match[2]}>",
        text,
    )


def with_dynamic_sizes(text):
    """A constant must have a static type, so one that is used goes through an identity."""
    lines = []
    for line in text.splitlines():
        constant = re.fullmatch(r"( *)%(\w+) = (tosa\.const .* -> (tensor<.*>))", line)
        if constant and loosened(constant[4]) != constant[4]:
            indent, name, rest, static = constant.groups()
            lines.append(f"{indent}%c{name} = {rest}")
            lines.append(
                f"{indent}%{name} = tosa.identity %c{name} : ({static}) -> {loosened(static)}"
            )
        else:
            lines.append(loosened(line))
    return "\n".join(lines)


def is_in_version_1_0(op):
    """The schema numbers operators in the order in which they were added."""
    return Op.__members__[op.upper()].value <= Op.CONST_SHAPE.value


def new_generator(op, folder, seed, rng):
    kernels = [",".join(str(rng.randint(1, 4)) for _ in range(rank)) for rank in (2, 3)]
    options = parseArgs(["-o", str(folder), f"--seed={seed}", "--conv-kernel", *kernels, *LIMITS])
    options.oversize = "conv" in op or "pool" in op  # also long strides, dilations and paddings
    options.generate_lib_path = PACKAGE / "tosa_reference_model/libtosa_reference_generate_lib.so"

    class Generator(TosaTestGen):
        # A generator strikes what it has made from its class's table.
        TOSA_OP_LIST = {name: dict(entry) for name, entry in TosaTestGen.TOSA_OP_LIST.items()}  # noqa: RUF012
        TOSA_MI_DOT_PRODUCT_MIN = 1

    # Version 1.1 gives argmax 64-bit indices.
    return Generator(options, Version(1, 0 if is_in_version_1_0(op) and op != "argmax" else 1))


def candidates(generator, variant, rng):
    """Lists of the generator's tests, one for each rank, at random sizes."""
    entry = generator.TOSA_OP_LIST[variant]
    least, most = entry["rank"]
    draws = [(rank, 1, LONGEST_AXIS[rank]) for rank in range(least, min(most, 6) + 1)]
    rng.shuffle(draws)
    if any(Data.FULL_RANGE in kinds for kinds in entry.get("data_gen", {}).values()):
        draws.append((2, 256, 260))  # room for every 16-bit value
    for rank, *sizes in draws:
        generator.args.tensor_shape_range = sizes
        yield generator.genOpTestList(variant, [], [rank], TYPES)


def mode_of(test):
    arguments = [str(test.argsDict.get(name)) for name in MODE_ARGUMENTS]
    return (test.opName, str(test.dtypeList[:2]), test.argsDict["td_type"], *arguments)


def is_supported(test):
    required = test.argsDict["extensions_required"]
    return all(name.removeprefix("tosa-ext-") in EXTENSIONS for name in required)


def declared_types(entry):
    """The types that the generator's table allows as an operator's first operand."""
    firsts = {types[0] if isinstance(types, list | tuple) else types for types in entry["types"]}
    return firsts & set(TYPES)


def draw(op, seed, folder):
    """One case for each mode of the op, with random sizes, attributes and data."""
    rng = random.Random(f"{op} {seed}")
    generator = new_generator(op, folder, seed, rng)
    pools = defaultdict(lambda: defaultdict(list))
    for variant, entry in generator.TOSA_OP_LIST.items():
        if entry["op"].name.lower() != op:
            continue
        lacking = declared_types(entry)
        for index, tests in enumerate(candidates(generator, variant, rng)):
            for test in filter(is_supported, tests):
                pools[mode_of(test)][index].append(test)
                lacking.discard(test.dtypeList[0])
        # Other seeds may draw sizes at which a type has no valid case.
        assert seed != 0 or not lacking, f"{variant} has no case for {lacking}"
    for by_rank in pools.values():
        test = rng.choice(rng.choice(list(by_rank.values())))
        assert generator.serializeTest(test), test.name()
        yield Case.solve(folder / generator.testPath)
