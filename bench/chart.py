"""Draws tilefold's lead over the fastest peer as SVG, from the JSON of races and sweeps.

A workload is a dot on a logarithmic axis. The points of a regime share a line.
"""

import argparse
import json
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

from report import Row

WIDTH, LEFT, RIGHT = 760, 200, 630
TOP, LINE = 68, 18

# The chart has a background of its own, since a page's theme need not be the system's.
STYLE = """
svg { font-family: sans-serif; font-size: 12px; color: #1f2328 }
rect { fill: #fff }
text, circle { fill: currentColor }
circle { stroke: currentColor; fill-opacity: 0.6 }
line { stroke: currentColor; opacity: 0.15 }
line.even { opacity: 1 }
.ahead { color: #0969da }
.behind { color: #bc4c00 }
.exempt { fill-opacity: 0 }
.title { font-weight: bold }
.end { text-anchor: end }
.middle { text-anchor: middle }
@media (prefers-color-scheme: dark) {
  svg { color: #e6edf3 }
  rect { fill: #0d1117 }
  .ahead { color: #58a6ff }
  .behind { color: #f0883e }
}
"""


@dataclass
class Axis:
    """From one power of two to another."""

    low: int
    high: int

    def x(self, lead: float) -> float:
        return round(
            LEFT + (RIGHT - LEFT) * (math.log2(lead) - self.low) / (self.high - self.low), 1
        )


def leads(rows: list[Row]) -> list[float]:
    return [row["lead"] for row in rows if "lead" in row]


def by_line(rows: list[Row]) -> dict[str, list[Row]]:
    lines: dict[str, list[Row]] = {}
    for row in rows:
        lines.setdefault(row["workload"].split("/")[0], []).append(row)
    return lines


def text(x: float, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y + 4}" class="{style}">{escape(words)}</text>'


def draw_line(name: str, rows: list[Row], y: int, axis: Axis) -> Iterator[str]:
    yield text(LEFT - 12, y, name, "end")
    yield f'<line x1="{LEFT}" x2="{RIGHT}" y1="{y}" y2="{y}"/>'
    for row in rows:
        if lead := row.get("lead"):
            style = ("ahead" if lead >= 1 else "behind") + (" exempt" if row.get("exempt") else "")
            tip = f"<title>{escape(row['workload'])}: {lead:.2f}</title>"
            yield f'<circle cx="{axis.x(lead)}" cy="{y}" r="4" class="{style}">{tip}</circle>'
    known = leads(rows)
    ends = sorted({min(known), max(known)}) if known else []
    span = " to ".join(f"{end:.2f}" for end in ends) or "no result"
    yield text(RIGHT + 12, y, span + (" *" if 0 < len(known) < len(rows) else ""))


def draw_section(title: str, rows: list[Row], top: int, axis: Axis) -> Iterator[str]:
    lines = by_line(rows)
    mean = statistics.geometric_mean(leads(rows))
    yield text(12, top, f"{title}: geometric mean {mean:.2f}", "title")
    start, end = top + LINE // 2, top + LINE * len(lines) + LINE // 2
    for power in range(axis.low, axis.high + 1):
        x, style = axis.x(2**power), "" if power else "even"
        yield f'<line x1="{x}" x2="{x}" y1="{start}" y2="{end}" class="{style}"/>'
        yield text(x, end + LINE // 2, f"{2**power}" if power >= 0 else f"1/{2**-power}", "middle")
    for place, (name, members) in enumerate(lines.items(), 1):
        yield from draw_line(name, members, top + LINE * place, axis)


def draw(sections: dict[str, list[Row]]) -> str:
    powers = [math.log2(lead) for rows in sections.values() for lead in leads(rows)]
    axis = Axis(math.floor(min(-1, *powers)), math.ceil(max(1, *powers)))
    title = "The fastest peer's time over tilefold's"
    key = (
        "Right of 1, tilefold is faster. Hollow: a 16- or 8-bit product. *: a point has no result."
    )
    parts, top = [text(12, 18, title, "title"), text(12, 18 + LINE, key)], TOP
    for name, rows in sections.items():
        parts += draw_section(name, rows, top, axis)
        top += LINE * (len(by_line(rows)) + 3)
    size = f'width="{WIDTH}" height="{top - LINE}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top - LINE}" {size}>'
    head = [opening, f"<title>{title}</title>", f"<style>{STYLE}</style>", f"<rect {size}/>"]
    return "\n".join([*head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--section", nargs=2, action="append", required=True, metavar=("TITLE", "JSON")
    )
    args = parser.parse_args()
    sections = {}
    for title, path in args.section:
        try:
            sections[title] = json.loads(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            parser.error(f"{path}: {error}")
        if not leads(sections[title]):
            parser.error(f"{path}: no workload has times for both tilefold and a peer")
    args.output.write_text(draw(sections))


if __name__ == "__main__":
    main()
