"""A comparison as a figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from tectum_nn._compare.results import Comparison

_COLOURS = {"better": "C0", "worse": "C1"}


def draw_comparison(figure: Figure, comparison: Comparison) -> None:
    """A row for each candidate: its scores on the left, and its difference on the right."""
    candidates = comparison.candidates
    names = [f"{one.name}\n{one.parameters} parameters" for one in candidates]
    verdicts = [comparison.verdict_on(one).replace("; ", "\n") for one in candidates]
    margins = max(len(one.name) for one in candidates) + max(map(len, verdicts))
    figure.set_size_inches(8 + 0.07 * margins, 1.2 + 0.5 * len(candidates))
    left, right = figure.subplots(1, 2)
    _draw_scores(left, comparison)
    _draw_differences(right, comparison)
    right.yaxis.tick_right()
    for axes, labels in (left, names), (right, verdicts):
        axes.set_yticks(range(len(candidates)), labels, parse_math=False)
        axes.set_ylim(len(candidates) - 0.5, -0.5)
        axes.tick_params("y", length=0)
        axes.grid(axis="x", alpha=0.25)
        axes.spines[["top", "left", "right"]].set_visible(False)


def _draw_scores(axes: Axes, comparison: Comparison) -> None:
    spread = np.linspace(-0.2, 0.2, len(comparison.seeds))
    for row, one in enumerate(comparison.candidates):
        axes.plot(one.scores, row + spread, ".", color="0.55", alpha=0.7)
        axes.plot(one.mean, row, "|", color="black", markersize=20, markeredgewidth=2)
    low, high = axes.dataLim.intervalx
    if 0 < 20 * low < high:
        axes.set_xscale("log")
    direction = "lower" if comparison.lower_is_better else "higher"
    axes.set_title("Each seed, and the mean")
    axes.set_xlabel(f"test {comparison.metric} ({direction} is better)")


def _draw_differences(axes: Axes, comparison: Comparison) -> None:
    axes.axvline(0, color="black", linewidth=1)
    for row, one in enumerate(comparison.candidates):
        if found := one.difference:
            colour = _COLOURS.get(found.verdict, "0.45")
            axes.plot([found.low, found.high], [row, row], color=colour, linewidth=2)
            axes.plot(found.mean, row, "o", color=colour)
    axes.locator_params("x", nbins=5)
    axes.set_title("Paired difference from the reference")
    axes.set_xlabel(f"{comparison.metric}, with its {100 * (1 - comparison.alpha):g}% interval")
