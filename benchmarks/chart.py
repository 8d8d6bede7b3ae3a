"""Draws the README's chart from benchmark.json: python chart.py benchmark.json benchmark.svg"""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from peers import WORKLOADS

COLORS = ("#1b6ca8", "#e08e0b", "#3a9d5d", "#8a4fa8")


def draw(results: Path, picture: Path) -> None:
    data = json.loads(results.read_text())
    rows = [
        row
        for row in data["targets"]
        if row["ratio"].startswith("speed-up over")
        and "thread" not in row["ratio"]
        and tuple(row["values"]) in (WORKLOADS, ("bundled model",))
    ]
    figure = Figure(figsize=(8, 1 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for case, color, shift in zip([*WORKLOADS, "bundled model"], COLORS, (-0.27, 0, 0.27, 0), strict=True):
        shown = {
            place + shift: row["values"][case] for place, row in enumerate(rows) if case in row["values"]
        }
        bars = axes.barh(list(shown), list(shown.values()), 0.25, color=color, label=case)
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=8)
    labels = [f"{row['work']}\nagainst {row['ratio'].removeprefix('speed-up over ')}" for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=9)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast as the peer (the line marks equal speed)")
    axes.set_title(data["machine"], fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "kpconv"}):
        figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]))
