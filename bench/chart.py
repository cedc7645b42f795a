"""Draws docs/images/speed.png from the tables in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).resolve().parents[1] / "docs"


def rows_under(first_columns: str) -> list[list[str]]:
    page = (DOCS / "benchmarks.md").read_text()
    lines = page[page.index(f"| {first_columns} |") :].split("\n\n")[0].splitlines()
    return [
        [cell.strip() for cell in line.strip("|").split("|")] for line in lines if "---" not in line
    ]


def draw(axes: plt.Axes, title: str, first_columns: str, columns: range) -> None:
    header, *rows = rows_under(first_columns)
    height = 0.8 / len(columns)
    for place, column in enumerate(columns):
        ratios = [float(re.search(r"([\d,.]+)×", row[column])[1].replace(",", "")) for row in rows]
        bars = axes.barh(
            np.arange(len(rows)) + (place + 0.5) * height - 0.4,
            ratios,
            height,
            label=header[column],
        )
        axes.bar_label(bars, fmt="%g", fontsize=7, padding=2)
    axes.set(title=title, xscale="log", xlim=(1, 2000), xlabel="times as fast as the fastest peer")
    axes.set_yticks(range(len(rows)), [row[0] for row in rows])
    axes.invert_yaxis()
    axes.legend(fontsize=8)


if __name__ == "__main__":
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 6), layout="constrained")
    draw(left, "CTC loss and gradient", "Workload | B, T, U, V", range(5, 8))
    draw(right, "HMMs, through Python", "Model | Steps", range(2, 6))
    figure.savefig(DOCS / "images/speed.png", dpi=90)
