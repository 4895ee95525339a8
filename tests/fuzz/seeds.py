"""Writes each fuzzer's seeds and dictionary: `seeds.py FOLDER`."""

import hashlib
import io
import itertools
import random
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper

import random_control
import random_graphs

ROOT = Path(__file__).parents[2]
MOST_BYTES = 8192


def keep(folder, seed):
    if len(seed) <= MOST_BYTES:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def attribute_value(draw, kind, rank):
    return {
        "INT": draw.randrange(3),
        "INTS": [draw.randrange(1, 3) for _ in range(max(rank - 2, 1))],
        "FLOAT": 0.5,
        "FLOATS": [0.5, 2.0],
        "TENSOR": onnx.numpy_helper.from_array(np.int64([2])),
    }.get(kind)


def one_node(draw, schema):
    """A node as the op's schema describes it, with guesses for its shapes and attributes."""
    rank = draw.randrange(1, 5)
    inputs = []
    for k, formal in enumerate(schema.inputs[: draw.randint(schema.min_input, schema.max_input)]):
        names = ["float", "int64", "uint8", "int32", "bool"]
        element = next((name for name in names if f"tensor({name})" in formal.types), "float")
        code = getattr(onnx.TensorProto, element.upper())
        shape = ["n", 2, "h", 4][: rank if k == 0 else draw.choice([0, 1, rank, rank])]
        inputs.append(helper.make_tensor_value_info(f"x{k}", code, shape))
    outputs = [f"y{k}" for k in range(max(schema.min_output, 1))]
    attributes = {
        name: attribute_value(draw, attribute.type.name, rank)
        for name, attribute in sorted(schema.attributes.items())
        if attribute.required or draw.random() < 0.5
    }
    node = helper.make_node(schema.name, [x.name for x in inputs], outputs, **attributes)
    declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = [helper.make_opsetid("", schema.since_version)]
    return helper.make_model(helper.make_graph([node], "g", inputs, declared), opset_imports=opsets)


def onnx_seeds():
    for path in ROOT.glob("bench/*/*.onnxtxt"):
        yield onnx.parser.parse_model(path.read_text()).SerializeToString()
    for seed in range(40):
        builder, outputs = random_graphs.generate(seed)
        yield builder.model(outputs).SerializeToString()
    first_opsets = dict(re.findall(r"`(\w+)` \((\d+)\)", (ROOT / "docs/ops.md").read_text()))
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain and schema.since_version >= int(first_opsets.get(schema.name, 99)):
            draw = random.Random(f"{schema.name} {schema.since_version}")
            yield one_node(draw, schema).SerializeToString()


def mlir_seeds():
    for path in ROOT.glob("bench/tosa/*.mlir"):
        yield re.sub(rb"//.*", b"", path.read_bytes())
    for seed in range(20):
        yield random_control.generate(seed)[0].encode()


def npy_seeds():
    types, shapes = ["?", "<i2", ">u8", "<f2", ">f4"], [(), (3,), (2, 0), (2, 3, 2)]
    for k, (dtype, shape, order) in enumerate(itertools.product(types, shapes, "CF")):
        array, archive = io.BytesIO(), io.BytesIO()
        np.lib.format.write_array(array, np.ones(shape, dtype, order), (1 + k % 3, 0))
        yield array.getvalue()
        with zipfile.ZipFile(archive, "w") as members:
            for name in ["x.npy", "y"][: 1 + k % 2]:
                method = zipfile.ZIP_STORED if k % 3 else zipfile.ZIP_DEFLATED
                members.writestr(zipfile.ZipInfo(name), array.getvalue(), method)
        yield archive.getvalue()


def assumption_seeds():
    yield b"1 <= n <= 64\nd % 16 == 0\nm == 2 * n + 1"
    yield b"min(n, m) // 3 < max(d, 4) - x.0\n-(n - m) * (d + 1) >= 0"
    yield b"'a b' % d == 1\n\"a b\" > n * m\n(n + 7) // 8 * 8 == n"


def words(*patterns):
    """The short string literals of these sources, which name all that their reader knows."""
    texts = [path.read_text() for pattern in patterns for path in ROOT.glob(f"src/{pattern}")]
    return sorted({word for text in texts for word in re.findall(r'"[!#-.0-\[\]-~]{1,32}"', text)})


TARGETS = {
    "onnx": (onnx_seeds, ["formats/onnx/**/*.cpp"]),
    "mlir": (mlir_seeds, ["formats/mlir/*.cpp", "formats/tosa/**/*.cpp"]),
    "npy": (npy_seeds, ["formats/npy/codec.cpp"]),
    "assumption": (assumption_seeds, ["shape/assumption.cpp"]),
}

if __name__ == "__main__":
    for target, (seeds, sources) in TARGETS.items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        folder.with_suffix(".dict").write_text("\n".join(words(*sources)) + "\n")
        for seed in seeds():
            keep(folder, seed)
