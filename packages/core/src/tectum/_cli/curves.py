"""Learning curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tectum._fit import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PARTS = {"training": "", "validation": "validation_"}


def draw_curves(figure: Figure, run: Run) -> None:
    """A panel for each score in the history, with the epoch whose weights were kept."""
    recorded = dict.fromkeys(name for record in run.history for name in record)
    scores = dict.fromkeys(name.removeprefix("validation_") for name in recorded)
    names = [name for name in scores if name not in ("epoch", "seconds")] or ["loss"]
    epochs = [record["epoch"] for record in run.history]
    figure.set_size_inches(5 * len(names), 3.6)
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        for index, (part, prefix) in enumerate(_PARTS.items()):
            if prefix + name in recorded:
                values = [record.get(prefix + name, np.nan) for record in run.history]
                marker = "." if len(epochs) <= 30 else ""
                axes.plot(epochs, values, color=f"C{index}", marker=marker, label=part)
        low, high = axes.dataLim.intervaly
        if 0 < 20 * low < high:
            axes.set_yscale("log")
        axes.axvline(run.best_epoch, color="0.5", linestyle=":", label="weights kept")
        axes.set(xlabel="epoch", ylabel=name.replace("_", " "))
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
