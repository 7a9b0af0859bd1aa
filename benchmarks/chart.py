"""Draws each workload's speed-up over XLA:CPU as an SVG bar chart."""

import math
import statistics
from html import escape

from .results import Tables

# The families that the chart shows, in its two columns.
COLUMNS = [
    {"arrays": "Array programs", "training": "Neural networks, training"},
    {"loops": "Loops", "inference": "Neural networks, inference"},
]
COLUMN_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP = 430, 190, 190, 17, 58
STYLE = (
    "text{font:11px system-ui,sans-serif;fill:#3b4252}.end{text-anchor:end}.faint{fill:#697184}"
    ".bold{font-size:12px;font-weight:600}.title{font-size:15px;font-weight:600}"
)


def _text(x: float, y: float, content: str, look: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{look}">{escape(content)}</text>'


def draw(tables: Tables, caption: str) -> str:
    """The bars start at 1x, and their lengths are logarithmic."""
    speedups = {
        family: {name: row["speedup"] for name, row in tables[family].items() if "speedup" in row}
        for column in COLUMNS
        for family in column
        if family in tables
    }
    longest = max([4, *(speedup for rows in speedups.values() for speedup in rows.values())])
    parts = [_text(14, 24, "Times as fast as XLA:CPU", "title"), _text(14, 41, caption, "faint")]
    height = TOP
    for number, column in enumerate(COLUMNS):
        left, y = number * COLUMN_WIDTH + 14, TOP
        for family, title in column.items():
            if not (rows := speedups.get(family)):
                continue
            y += ROW_HEIGHT
            parts.append(_text(left, y, f"{title}: {statistics.geometric_mean(rows.values()):.1f}x", "bold"))
            for name, speedup in sorted(rows.items(), key=lambda row: -row[1]):
                y += ROW_HEIGHT
                start, length = left + LABEL_WIDTH, BAR_WIDTH * math.log(speedup, longest)
                parts += [
                    _text(start - 8, y, name, "end"),
                    f'<rect x="{start + min(length, 0):.1f}" y="{y - 10}" width="{abs(length):.1f}" height="12" rx="2" '
                    f'fill="{"#e0753a" if speedup >= 1 else "#98a0b1"}"/>',
                    _text(start + max(length, 0) + 5, y, f"{speedup:.1f}x"),
                ]
            y += ROW_HEIGHT // 2
        height = max(height, y + 8)
    width = len(COLUMNS) * COLUMN_WIDTH + 14
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}">'
    background = f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>'
    return "\n".join([opening, f"<style>{STYLE}</style>", background, *parts, "</svg>\n"])
