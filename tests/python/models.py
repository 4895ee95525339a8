"""Models written in ONNX's text syntax, for tests."""

import itertools

import onnx
import onnx.parser

import tilefold


def parse(text, opset=21):
    """A ModelProto for a graph such as `g (float[N] x) => (float[N] y) { y = Relu(x) }`.

    Text that starts with a header of its own, `<ir_version: ...>`, is taken as it is.
    """
    header = (
        "" if text.lstrip().startswith("<") else f'<ir_version: 10, opset_import: ["": {opset}]>'
    )
    return onnx.parser.parse_model(header + text)


def build(text, opset=21, **options):
    """The compiled model for such text."""
    return tilefold.compile(parse(text, opset), **options)


def count_stages(kernel):
    """Those of its form for short rows."""
    return len(list(itertools.takewhile(lambda line: not line.startswith("or, "), kernel.stages)))
