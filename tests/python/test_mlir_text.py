"""MLIR text as a source: its spellings, its files, its entry function and its errors."""

import itertools
import random
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilefold
from models import build
from programs import BUILD, execute

NAN, INF = np.nan, np.inf

ABSOLUTE = """// Comments may say anything: é, "quotes, {braces
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = tosa.abs %x : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
"""

# MLIR 19 calls the attribute of a constant `value`, and 22 `values`.
PROGRAM = """
!row = tensor<3xf32>
!int = tensor<i32>
#steps = dense<3> : !int
module attributes {note.text = "} \\22 {"} {
  func.func private @twice(%a: !row) -> (!row, !row) {
    %0 = tosa.add %a, %a : (!row, !row) -> !row loc(#name)
    return %0, %a : !row, !row
  }
  func.func @main(%x: !row {ml_program.identifier = "x"}, %n: !int {ml_program.identifier = "n"})
      -> (!row {ml_program.identifier = "y"}, tensor<10xi1>, tensor<i32>, tensor<3xi8>) {
    %w = "tosa.const"() <{values = dense_resource<w> : !row}> : () -> !row
    %low = "tosa.const"() <{values = dense<[0xFF800000, 2.5e1, -1.0]> : !row}> : () -> !row
    %bits = "tosa.const"() <{values = dense<[1, 0, 1, 1, 0, 0, 0, 1, 0, 1]> : tensor<10xi1>}>
        : () -> tensor<10xi1>
    %bytes = "tosa.const"() <{values = dense<[-128, 1, 127]> : tensor<3xi8>}> : () -> tensor<3xi8>
    %steps = "tosa.const"() <{values = #steps}> : () -> !int
    %0:2 = call @twice(%x) : (!row) -> (!row, !row)
    %1 = tosa.sub %0#0, %w : (!row, !row) -> !row loc(fused["a", callsite("b" at "c")])
    %2:2 = tosa.while_loop (%i = %n, %v = %1) : (!int, !row) -> (!int, !row) {
      %more = tosa.greater %steps, %i : (!int, !int) -> tensor<i1>
      tosa.yield %more : tensor<i1>
    } do {
    ^bb0(%i: !int, %v: !row):
      %one = "tosa.const"() <{values = dense<1> : !int}> : () -> !int
      %next = tosa.add %i, %one : (!int, !int) -> !int
      %sum = tosa.add %v, %0#1 : (!row, !row) -> !row
      tosa.yield %next, %sum : !int, !row
    }
    %early = tosa.greater %steps, %n : (!int, !int) -> tensor<i1>
    %3 = "tosa.cond_if"(%early) ({
      %higher = tosa.maximum %2#1, %low : (!row, !row) -> !row
      tosa.yield %higher : !row
    }, {
      tosa.yield %x : !row
    }) : (tensor<i1>) -> !row
    %4 = tosa.argmax %3 {axis = 0 : i32} : (!row) -> !int
    return %3, %bits, %4, %bytes : !row, tensor<10xi1>, !int, tensor<3xi8>
  }
}
#name = loc("double"("model.py":3:1))
{-# dialect_resources: {builtin: {w: "0x040000000000803F0000004000004040"}} #-}
"""


def compile_text(text, **options):
    return tilefold.compile(text.encode(), **options)


def cli(line, **options):
    return execute(BUILD / "tilefold", *line.split(), **options)


def check_program(model):
    x = np.float32([1, 2, 4])
    y, bits, best, small = model(x=x, n=np.int32(1))
    assert model.outputs[0].name == "y"
    assert_array_equal(y, [3, 25, 13])
    assert_array_equal(bits, [1, 0, 1, 1, 0, 0, 0, 1, 0, 1])
    assert best == 1
    assert_array_equal(small, [-128, 1, 127])
    assert_array_equal(model(x, np.int32(5))[0], x)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "spelling",
    [
        "tosa.argmin %x axis(1) nan_mode<IGNORE>",
        "tosa.argmin %x {axis = 1 : i32, nan_mode = IGNORE}",
        'tosa.argmin %x {axis = 1 : i32, nan_mode = "IGNORE"}',
        '"tosa.argmin"(%x) <{axis = 1 : i32, nan_mode = #tosa.nan_mode<IGNORE>}>',
    ],
)
def test_spellings_of_argmin(spelling):
    model = compile_text(f"""func.func @f(%x: tensor<4x?xf16>) -> tensor<4xi64> {{
      %0 = {spelling} : (tensor<4x?xf16>) -> tensor<4xi64>
      return %0 : tensor<4xi64> }}""")
    x = np.float16([[NAN, INF, NAN], [NAN, NAN, NAN], [4, NAN, -9], [2, 1, 1]])
    assert_array_equal(model(x), np.int64([1, 0, 2, 1]), strict=True)


def test_a_program_with_every_construct():
    check_program(compile_text(PROGRAM))


@pytest.mark.mlir
@pytest.mark.parametrize("version", [19, 22])
def test_what_mlir_prints(version):
    Path("in.mlir").write_text(PROGRAM.replace("values", "value") if version == 19 else PROGRAM)
    for flags in itertools.product(
        [[], ["--mlir-print-op-generic"]],
        [[], ["--mlir-print-debuginfo"], ["--mlir-print-debuginfo", "--mlir-print-local-scope"]],
        [[], ["--mlir-print-elementsattrs-with-hex-if-larger=1"]],
    ):
        execute(f"mlir-opt-{version}", "in.mlir", "-o", "out.mlir", *itertools.chain(*flags))
        text = Path("out.mlir").read_text()
        if "--mlir-print-local-scope" in flags[1]:  # which puts locations inline, but has no blobs
            text += PROGRAM[PROGRAM.index("{-#") :]
        check_program(compile_text(text))


@pytest.mark.mlir
def test_the_command_for_bytecode_gives_text():
    Path("in.mlir").write_text(PROGRAM)
    execute("mlir-opt-22", "--emit-bytecode", "in.mlir", "-o", "bytecode.mlir")
    with pytest.raises(tilefold.Error, match="this is MLIR bytecode") as raised:
        tilefold.compile("bytecode.mlir")
    _, *arguments = str(raised.value).split("`")[1].replace("FILE", "bytecode.mlir").split()
    execute("mlir-opt-22", *arguments)
    check_program(tilefold.compile("model.mlir"))


@pytest.mark.mlir
@pytest.mark.parametrize("elided", ["elementsattrs", "resource-strings"])
def test_elided_weights(elided):
    Path("in.mlir").write_text(PROGRAM)
    execute("mlir-opt-22", f"--mlir-elide-{elided}-if-larger=2", "in.mlir", "-o", "out.mlir")
    with pytest.raises(tilefold.Error, match=f"were left out of this file.*{elided}"):
        tilefold.compile("out.mlir")


@pytest.mark.parametrize("name", ["m.mlir", "M.MLIR", "m.tosa.txt", "m", "m.onnx"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_as_people_save_them(name, encoding, newline):
    Path(name).write_text(ABSOLUTE, encoding=encoding, newline=newline)
    for source in (name, Path(name).read_bytes()):
        assert_array_equal(tilefold.compile(source)(x=np.float32([-1, 2])), [1, 2])


def test_every_command():
    Path("m.mlir").write_text(ABSOLUTE.replace("main", "f") + ABSOLUTE.replace("abs", "ceil"))
    np.save("x.npy", np.float32([-1.5, 2]))
    assert cli("run m.mlir x=x.npy").stdout == "output0: float32[2] = [-1, 2]\n"
    assert cli("run m.mlir x.npy --entry f").stdout == "output0: float32[2] = [1.5, 2]\n"
    assert "tosa.ceil" in cli("explain m.mlir").stdout
    assert "output0" in cli("check m.mlir").stdout
    assert "median" in cli("bench m.mlir --seconds 0").stdout
    assert "abs" in cli("lower m.mlir --to structured --entry f").stdout


def test_the_entry_function():
    def module(**headings):
        return "".join(
            ABSOLUTE.replace("@main", heading).replace("abs", op)
            for op, heading in headings.items()
        )

    x = np.float32([-1.5])
    assert compile_text(module(abs="@a", floor="@main"))(x) == -2
    assert compile_text(module(abs="private @a", floor="@b"))(x) == -2
    assert compile_text(module(abs="private @a", floor="@b"), entry="a")(x) == 1.5
    for text, entry, message in [
        (module(abs="@a", floor="@b", ceil="private @c"), None, 'choose the entry.* "a", "b"$'),
        (module(abs="@a", floor="@b"), "c", 'no function "c"; the .* are "a", "b"'),
        ("module { func.func private @main() }", None, "defines no function"),
        (ABSOLUTE, "", "entry must be None or the name of a function"),
    ]:
        with pytest.raises(tilefold.Error, match=message):
            compile_text(text, entry=entry)
    with pytest.raises(tilefold.Error, match="this is not MLIR text"):
        build("g (float x) => (float y) { y = Abs(x) }", entry="g")


def test_text_in_place_of_a_path():
    with pytest.raises(tilefold.Error, match=r"pass text\.encode\(\)"):
        tilefold.compile(ABSOLUTE)


def test_an_error_shows_its_place():
    text = ABSOLUTE.replace("abs %x", "abs %y")
    Path("m.mlir").write_text(text, newline="\r\n")
    message = (
        ":3:17: %y is not defined here\n"
        "    %0 = tosa.abs %y : (tensor<?xf32>) -> tensor<?xf32>\n"
        "                  ^"
    )
    assert cli("explain m.mlir", status=1).stderr == f"tilefold: m.mlir{message}\n"
    with pytest.raises(tilefold.Error) as raised:
        compile_text(text)
    assert str(raised.value) == f"<bytes>{message}"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "defines no function"),
        (b"ML\xefR\x0dMLIR22", "MLIR bytecode; .* `mlir-opt FILE -o model.mlir`"),
        (b"\x08\0\0\0TOSA\xc8", "TOSA flatbuffer; .* `tosa-translate --deserialize FILE"),
        (b"\x1c\0\0\0TFL3\x14", "Lite flatbuffer; .* `tosa-converter-for-tflite FILE --text"),
        (ABSOLUTE.encode("utf-16"), "1:1: unexpected byte 0xFF; MLIR text is UTF-8"),
    ],
    ids=["empty", "bytecode", "tosa", "tflite", "utf-16"],
)
def test_files_that_are_no_mlir_text(contents, message):
    Path("m.MLIR").write_bytes(contents)
    with pytest.raises(tilefold.Error, match=f"^m.MLIR:.*{message}"):
        tilefold.compile("m.MLIR")


def test_large_weights():
    weights = np.random.default_rng(0).integers(-(2**31), 2**31, 1 << 20, np.int32)
    kind = f"tensor<{weights.size}xi32>"
    model = compile_text(f"""func.func @f() -> {kind} {{
      %0 = tosa.const values(dense<"0x{weights.tobytes().hex()}"> : {kind}) : () -> {kind}
      return %0 : {kind} }}""")
    assert_array_equal(model(), weights)


def test_a_truncated_file_is_an_error():
    text = PROGRAM.strip()
    for end in range(len("!row"), len(text)):
        with pytest.raises(tilefold.Error) as raised:
            compile_text(text[:end])
        assert "internal error" not in str(raised.value)


def test_a_damaged_file_compiles_or_is_an_error():
    rng = random.Random(0)
    tokens = re.findall(r'\s+|"[^"]*"|[%!#@]?[A-Za-z_.]+\d*|\d+|.', PROGRAM)
    strays = [*tokens, "0", "-1", "?", "*", "99999999999999999999", "\0", "\\", '"', "é"]
    for _ in range(1000):
        damaged = list(tokens)
        for _ in range(rng.randint(1, 2)):
            start = rng.randrange(len(damaged))
            damaged[start : start + rng.randint(0, 2)] = rng.choices(strays, k=rng.randint(0, 1))
        try:
            compile_text("".join(damaged))
        except tilefold.Error as error:
            assert "internal error" not in str(error), "".join(damaged)
