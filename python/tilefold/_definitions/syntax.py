"""The text of a definition as syntax trees. Python's parser reads each piece; nothing is run."""

import ast
import re
import textwrap
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn

from tilefold._tracing import fail

_STATEMENT = re.compile(r"^[ \t]*(?P<target>\w+[ \t]*(?:\[[^\[\]=]*\])?)[ \t]*=(?!=)", re.MULTILINE)
_REDUCTION = re.compile(r"\s*(?P<reducer>\w+)\s+over\b")
_OVER, _OF, _FOR, _IN = (re.compile(rf"\b{word}\b") for word in ("over", "of", "for", "in"))


@dataclass(frozen=True)
class Source:
    text: str

    def fail(self, node: ast.expr, message: str) -> NoReturn:
        """An error that underlines the node."""
        line = self.text.split("\n")[node.lineno - 1].encode()
        end = node.end_col_offset if node.end_lineno == node.lineno else len(line)
        before, marked = line[: node.col_offset].decode(), line[node.col_offset : end].decode()
        self._fail_in_line(node.lineno, len(before), len(marked), message)

    def fail_at(self, offset: int, message: str) -> NoReturn:
        before = self.text[:offset]
        self._fail_in_line(before.count("\n") + 1, len(before.rpartition("\n")[2]), 1, message)

    def parse(self, start: int, end: int) -> ast.expr:
        """The expression between these offsets. Its nodes have their places in the whole text."""
        piece = self.text[start:end]
        if not piece.strip():
            self.fail_at(end, "something is missing here")
        self._require_paired_brackets(start, end)
        # The parenthesis lets it run over several lines. It has a line to itself, to move nothing.
        blanks = re.sub(rb"[^\n]", b" ", self.text[:start].encode()).decode()
        try:
            node = ast.increment_lineno(ast.parse(f"(\n{blanks}{piece})", mode="eval"), -1).body
        except SyntaxError as error:
            line = max((error.lineno or 0) - 1, 1)
            self._fail_in_line(line, (error.offset or 1) - 1, 1, error.msg.partition(". ")[0])
        except (ValueError, RecursionError, MemoryError):
            self.fail_at(start, "this expression cannot be read")
        return node if node.lineno > 0 else ast.copy_location(node, items(node)[0])

    def _require_paired_brackets(self, start: int, end: int) -> None:
        opened = []
        for offset in range(start, end):
            if self.text[offset] in "([":
                opened.append(offset)
            elif self.text[offset] in ")]":
                if not opened:
                    self.fail_at(offset, "this bracket was never opened")
                opened.pop()
        if opened:
            self.fail_at(opened[-1], "this bracket is never closed")

    def _fail_in_line(self, number: int, column: int, width: int, message: str) -> NoReturn:
        line = self.text.split("\n")[number - 1]
        fail(f"{message}\n    {line}\n    {' ' * column}{'^' * max(width, 1)}")


@dataclass(frozen=True)
class Extents:
    """`for kh, kw in window`"""

    indices: list[ast.expr]
    sizes: ast.expr


@dataclass(frozen=True)
class Statement:
    """`name[kept] = reducer over reduced of value for ...`, after any lines that name values."""

    source: Source
    named_values: list[tuple[ast.Name, ast.expr]]
    name: str
    kept: list[ast.expr]
    reducer: ast.Name | None
    reduced: list[ast.expr]
    value: ast.expr
    extents: list[Extents]


def items(node: ast.expr) -> list[ast.expr]:
    """What stands between the commas, if there are any."""
    return node.elts if isinstance(node, ast.Tuple) else [node]


def is_ellipsis(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is Ellipsis


def parse(text: str) -> Statement:
    lines = textwrap.dedent(text.expandtabs()).splitlines()
    source = Source("\n".join(line.partition("#")[0].rstrip() for line in lines).strip())
    starts = list(_STATEMENT.finditer(source.text))
    if not starts or starts[0].start() != 0:
        source.fail_at(0, 'a definition starts with its result, as in "O[i, j] = "')

    named_values = []
    for start, following in pairwise(starts):
        name = source.parse(*start.span("target"))
        if not isinstance(name, ast.Name):
            source.fail(name, "only the last statement gives a result; the others name a value")
        named_values.append((name, source.parse(start.end(), following.start())))

    target = source.parse(*starts[-1].span("target"))
    kept = items(target.slice) if isinstance(target, ast.Subscript) else []
    reducer, reduced, rest = _reduction(source, starts[-1].end())
    if stray := _OVER.search(source.text, rest):
        source.fail_at(stray.start(), "a definition has one reduction, right after its result")
    ends = [found.start() for found in _FOR.finditer(source.text, rest)] + [len(source.text)]
    value = source.parse(rest, ends[0])
    extents = [_extents(source, *span) for span in pairwise(ends)]
    result = starts[-1]["target"].partition("[")[0].strip()
    return Statement(source, named_values, result, kept, reducer, reduced, value, extents)


def _reduction(source: Source, start: int) -> tuple[ast.Name | None, list[ast.expr], int]:
    """The reducer and its indices, and where the text goes on after them."""
    head = _REDUCTION.match(source.text, start)
    if head is None:
        return None, [], start
    reducer = source.parse(*head.span("reducer"))
    word = _OF.search(source.text, head.end())
    if word is None or not isinstance(reducer, ast.Name):
        source.fail(reducer, 'a reduction reads "sum over k of X[k]"')
    return reducer, items(source.parse(head.end(), word.start())), word.end()


def _extents(source: Source, start: int, end: int) -> Extents:
    word = _IN.search(source.text, start, end)
    if word is None:
        source.fail_at(start, 'extents are given as in "for i, j in shape"')
    indices = source.parse(start + len("for"), word.start())
    return Extents(items(indices), source.parse(word.end(), end))
