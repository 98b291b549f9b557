"""Draw the benchmark's results as SVG: each speed-up beside its goal, on a logarithmic axis."""

import math
from html import escape
from typing import Any

WIDTH, LEFT, RIGHT, TOP, ROW = 860, 170, 290, 58, 26
TICKS = [step * 10.0**power for power in range(-2, 5) for step in (1, 2, 5)]
MET, SHORT, INK, RULE = "#2a6fb0", "#d9822b", "#222", "#ddd"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def line(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def chart(results: dict[str, dict[str, Any]]) -> str:
    rows = {name: result for name, result in results.items() if "ratio" in result}
    values = [1, 2, *(row[key] for row in rows.values() for key in ("ratio", "goal"))]
    low, high = min(values), max(values) * 1.1
    bottom = TOP + ROW * len(rows)

    def place(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 34}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 22, "How many times faster hyperslab is than the fastest peer"),
        text(12, 42, "A black mark is the goal, and an orange bar falls short of it."),
    ]
    for tick in TICKS:
        if low <= tick <= high:
            parts.append(line(place(tick), TOP, bottom, RULE))
            parts.append(text(place(tick), bottom + 18, f"{tick:g}x", "middle"))
    for index, (name, row) in enumerate(rows.items()):
        y, peer = TOP + ROW * index, row["fastest peer"]
        start, end = sorted([place(1), place(row["ratio"])])
        colour = MET if row["ratio"] >= row["goal"] else SHORT
        ours, theirs = (row["medians"][who]["seconds"] for who in ("hyperslab", peer))
        parts += [
            text(LEFT - 10, y + 17, name, "end"),
            f'<rect x="{start:.1f}" y="{y + 5}" width="{end - start:.1f}" height="16" '
            f'fill="{colour}"/>',
            line(place(row["goal"]), y + 2, y + 24, INK, 2),
            text(WIDTH - RIGHT + 50, y + 17, f"{row['ratio']:.1f}x", "end"),
            text(WIDTH - RIGHT + 62, y + 17, f"{ours:.3g} s; {peer} {theirs:.3g} s"),
        ]
    return "\n".join([*parts, "</svg>\n"])
