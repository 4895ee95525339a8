"""The page that `explain` makes, as a user meets it in Chromium."""

import itertools

import numpy as np
import pytest

import tilefold
from browser import chromium
from models import build, parse
from test_tosa_control import ALIASES, repeat

pytestmark = pytest.mark.page

LAYER = """g (float[m, n] x, float[n, n] w, int64[k] rows) => (y, best)
  <int64 one = {1}, int64[1] front = {0}> {
  [scores] s = MatMul(x, w)
  [weights] p = Softmax<axis = 0>(s)
  [flat] f = Unsqueeze(p, front)
  [totals] c = CumSum(f, one)
  [picked] g = Gather<axis = 1>(c, rows)
  [squash] t = Tanh(g)
  [twice] y = Add(t, t)
  [winner] best = ArgMax<axis = 2>(y)
}"""
FEEDS = {
    "x": np.ones((64, 96), np.float32),
    "w": np.eye(96, dtype=np.float32),
    "rows": np.arange(5),
}


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


@pytest.fixture
def show(tab, tmp_path):
    def show(html, **window):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        tab.open(tmp_path / "page.html", **window)

    return show


@pytest.fixture(scope="module")
def layer():
    return build(LAYER)


def contains(outer, inner):
    return all(outer[side] <= inner[side] for side in ("left", "top")) and all(
        outer[side] >= inner[side] for side in ("right", "bottom")
    )


def overlap(a, b):
    return all(a[p] < b[q] and b[p] < a[q] for p, q in [("left", "right"), ("top", "bottom")])


def assert_drawn_as_reported(tab, report):
    """A box for each kernel, with its nodes; no card covers another, and no reason is cut off."""
    cards = "[...e.querySelectorAll(':scope > .contents > .node > .card')].map(c => c.title)"
    drawn = tab.each(".box", f"[e.querySelector('h3').textContent, {cards}]")
    drawn = {int(title.split()[-1]): nodes for title, nodes in drawn}
    assert sorted(drawn) == list(range(len(report.kernels)))
    for number, kernel in enumerate(report.kernels):
        assert set(kernel.nodes) <= set(drawn[number]) or "copy" in drawn[number]
    boxes = sorted(tab.boxes(".card"), key=lambda box: box["top"])
    for k, box in enumerate(boxes):
        level = itertools.takewhile(lambda it, box=box: it["top"] < box["bottom"], boxes[k + 1 :])
        assert not any(overlap(box, other) for other in level)
    assert all(tab.each(".notes", "e.scrollHeight <= e.clientHeight"))


def test_kernels_are_drawn_with_their_types_and_reasons(tab, show, layer):
    report = layer.explain()
    show(report.html())
    assert_drawn_as_reported(tab, report)
    assert tab.texts(".card.input span") == ["x", "w", "rows"]
    assert sorted(tab.texts(".card.output span")) == ["best", "y"]
    assert {"f32[m, n]", "f32[1, k, n]", "i64[1, k, 1]"} <= set(tab.texts(".type"))
    reasons = [it.split(" stays apart: ")[1] for k in report.kernels for it in k.reasons]
    assert len(reasons) >= 2
    assert [why.split(": ")[1] for why in tab.texts(".why")] == reasons
    flows = tab.texts("path.flow title")
    assert "float32[1, m, n], through memory\nApart: it has no fixed loop nest" in flows
    assert "int64[k], through memory" in flows  # by way of the check, which is not drawn


def test_each_level_links_to_the_nodes_and_back(tab, show, layer):
    show(layer.explain(FEEDS).html())
    assert tab.texts("pre") == []
    tab.click(".card", "squash")
    assert tab.texts(".card.selected") == ["Tanhsquash"]
    for level, word in zip(
        ["Graph", "Structured", "Kernels", "Tile", "LLVM"],
        ["tanh", "tanh", "tanh", "fma", "define"],
    ):
        tab.click("#levels button", level)
        if tab.texts("#code .more"):
            tab.click("#code .more")
        (code,) = tab.texts("#code pre")
        assert word in code
        assert code in layer._lower(level.lower(), FEEDS)
        assert "Tanhsquash" in tab.texts("#code .chip")
    assert "runs at these sizes" in tab.texts("#code option:checked")[0]

    tab.click("#code .chip", "twice")
    assert tab.texts("#details h2") == ["Add twice"]
    for level, source in [("Graph", "Tanh squash"), ("Structured", "Gather picked")]:
        tab.click("#levels button", level)
        own = tab.each("#code a", "e.title == selection.label")
        tab.click("#code a", tab.texts("#code a")[own.index(False)])
        assert tab.texts("#details h2") == [source]

    tab.click(".about .chip.kernel")
    assert "Gatherpicked" in tab.texts(".box.selected .card")
    tab.click(".about .chip.routine")
    assert tab.texts(".box.selected .card") == ["Unsqueezeflat", "CumSumtotals"]


def test_a_profile_fills_a_table_that_sorts(tab, show, layer):
    report = layer.explain(FEEDS, profile=True)
    show(report.html())
    assert "the floor" in tab.texts("#summary")[0]
    assert all("floor" in cost for cost in tab.texts(".cost"))
    tab.click("#view-tabs button", "Table")
    by_time = sorted(range(len(report.kernels)), key=lambda k: report.kernels[k].seconds)
    for expected in (by_time[::-1], by_time):
        tab.click("th button", "time")
        assert [int(name.split()[1]) for name in tab.texts("td:first-child")] == expected
    tab.click("td.text", "MatMul")
    assert "590 thousand multiply-adds" in tab.texts(".about")[0]  # 64 * 96 * 96


def test_bodies_lie_within_their_loop_and_branch(tab, show):
    body = """%odd = tosa.equal %i, %one : (!i, !i) -> !b
      %next = tosa.cond_if %odd : !b -> !v {
        %e = tosa.exp %a : (!v) -> !v
        tosa.yield %e : !v
      } else {
        tosa.yield %x : !v
      }"""
    model = tilefold.compile((ALIASES + repeat("", body)).encode())
    report = model.explain({"n": np.int32(1), "x": np.ones(9, np.float32)}, profile=True)
    show(report.html())
    assert tab.texts(".body > b") == ["while", "do", "then", "else"]
    assert len(tab.boxes(".box")) == len(report.kernels)
    (loop,), (branch,) = tab.boxes(".box.loop"), tab.boxes(".box.if")
    assert contains(loop, branch)
    assert tab.texts(".if .body .card.op b") == ["tosa.exp", "copy"]
    assert tab.texts(".if .body .cost")[0] == "did not run"
    tab.click(".card", "tosa.exp")
    tab.click("#levels button", "Structured")
    assert "exp" in tab.texts("#code pre")[0]


def test_a_traced_line_that_runs_twice_gives_two_nodes(tab, show):
    @tilefold.jit
    def twice(x):
        for _ in range(2):
            x = tilefold.softmax(x, axis=0) @ x
        return x

    report = twice.explain(np.ones((4, 4), np.float32))
    show(report.html())
    assert_drawn_as_reported(tab, report)
    assert tab.texts(".card.op b").count("matmul") == 2
    assert all(name.startswith("test_page.py:") for name in tab.texts(".card.op span"))


@pytest.mark.parametrize(
    "name",
    ["</script><b>", "<!--<script>", "\"'&amp;\\\u2028{{data}}", "a (b) stays apart: \udcff"],
)
def test_names_show_as_text(tab, show, tmp_path, name):
    raw, shown = name.encode(errors="surrogateescape"), name.replace("\udcff", "\ufffd")
    blank = "Q" * len(raw)
    graph = f"g (float[{blank}] {blank}) => (y) {{ [{blank}] e = Exp({blank}) y = CumSum(e, z) }}"
    proto = parse(graph.replace("{", "<int64 z = {0}> {", 1))
    path = tmp_path / "<b>.onnx"
    path.write_bytes(proto.SerializeToString().replace(blank.encode(), raw))
    show(tilefold.compile(path).explain().html())
    assert tab.texts("h1") == ["<b>.onnx"]
    assert tab.texts(".card span")[:2] == [shown, shown]
    assert tab.texts(".why") == ["Apart from 0: a routine reads its operands from memory"]
    tab.click(".card.op")
    assert tab.texts("#details h2") == [f"Exp {shown}"]
    assert len(tab.texts("script")) == 2
    assert tab.texts("span b, b b, h1 b") == []


def test_a_thousand_nodes(tab, show):
    lines = []
    for k in range(200):
        lines += [
            f"[product{k}] p{k} = MatMul(x{k}, w)",
            f"[gate{k}] g{k} = Sigmoid(p{k})",
            f"[masked{k}] m{k} = Mul(g{k}, mask)",
            f"[residual{k}] r{k} = Add(m{k}, x{k})",
            f"[scan{k}] x{k + 1} = CumSum(r{k}, one)",
        ]
    signature = "g (float[8, 16] x0, float[16, 16] w, float[16] mask) => (x200) <int64 one = {1}>"
    report = build(signature + "{" + "\n".join(lines) + "}").explain()
    html = report.html()
    assert html.count("define void") < 10  # equal layers share their functions
    show(html)
    assert tab.texts("#summary")[0].startswith("1,000 nodes")
    assert_drawn_as_reported(tab, report)

    (frame,) = tab.boxes("#viewport")
    tab.click("#search")
    tab.type("SIGM gate19")
    assert tab.texts("#matches small") == ["11 nodes"]
    tab.press("Enter")
    tab.press("Enter")
    assert tab.texts("#details h2") == ["Sigmoid gate190"]
    (card,) = tab.boxes(".card.selected")
    assert contains(frame, card)

    corner = (frame["left"] + 10, frame["top"] + 10)
    tab.drag(corner, (corner[0], corner[1] + 50), (corner[0], corner[1] + 100))
    assert tab.boxes(".card.selected")[0]["top"] == pytest.approx(card["top"] + 100, abs=1)
    tab.click("#zoom-in")
    assert tab.boxes(".card.selected")[0]["width"] == pytest.approx(1.25 * card["width"], abs=1)

    tab.click("#search")
    tab.click("#matches button", "gate19")
    assert tab.texts("#details h2") == ["Sigmoid gate19"]
    assert contains(frame, tab.boxes(".card.selected")[0])


def test_links_too_many_to_route_are_faint_until_chosen(tab, show):
    lines = [f"x{k + 1} = CumSum(x{k}, zero)" for k in range(150)]
    lines.append(f"y = Sum({', '.join(f'x{k}' for k in range(151))})")
    show(
        build("g (float[8] x0) => (y) <int64 zero = {0}> {" + " ".join(lines) + "}")
        .explain()
        .html()
    )
    assert set(tab.each("path.unrouted", "getComputedStyle(e).opacity")) == {"0.12"}
    tab.click(".card.input")
    assert tab.each("path.unrouted.lit", "getComputedStyle(e).opacity") == ["1"]


def test_nodes_that_are_not_drawn_can_be_found(tab, show):
    show(
        build("g (float[n] x) => (y) { a = Neg(x) [again] b = Neg(x) y = Add(a, b) }")
        .explain()
        .html()
    )
    tab.click("#search")
    tab.type("again")
    tab.press("Enter")
    assert "repeats an earlier node" in tab.texts(".about")[0]


def test_a_notebook_holds_several_reports(tab, show, layer):
    reports = [layer.explain(), build("g (float[n] x) => (y) { y = Neg(x) }").explain()]
    show("<!doctype html><meta charset=utf-8>" + "".join(it._repr_html_() for it in reports))
    assert tab.each("iframe", "e.srcdoc") == [report.html() for report in reports]
    assert tab.texts("style, script") == []


def test_it_is_light_or_dark_as_the_browser_is(tab, show, layer):
    colours = {}
    for scheme in ("light", "dark"):
        show(layer.explain().html(), scheme=scheme)
        (colour,) = tab.each("body", "getComputedStyle(e).backgroundColor.match(/\\d+/g)")
        colours[scheme] = max(map(int, colour))
    assert colours["dark"] < 64 < 192 < colours["light"]
