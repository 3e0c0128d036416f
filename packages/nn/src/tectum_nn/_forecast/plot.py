"""A picture of forecasts after the steps that led up to them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from tectum import Array
from tectum_nn._forecast.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 8


def draw_forecasts(
    figure: Figure, data: Timeline, forecasts: Array, bands: Mapping[float, Array], history: int
) -> None:
    """A panel for each series and target. ``bands`` holds an array like ``forecasts`` by level."""
    count, horizon, targets = forecasts.shape
    panels = list(np.ndindex(count, targets))[:MOST_PANELS]
    figure.set_size_inches(7, 0.8 + 2 * len(panels))
    if len(panels) < count * targets:
        figure.suptitle(f"The first {len(panels)} of {count * targets} forecasts")
    futures, levels = data.future(horizon), sorted(bands)
    observed = np.where(data.weights[:, None] > 0, data.y, np.nan)
    pasts, times = data.by_series(observed), data.by_series(data.times)
    grid = figure.subplots(len(panels), squeeze=False)[:, 0]
    for (series, target), axes in zip(panels, grid, strict=True):
        future = futures[series]
        axes.plot(times[series][-history:], pasts[series][-history:, target], "0.25", label="data")
        marker = "." if horizon <= 12 else ""
        axes.plot(future, forecasts[series, :, target], "C0", marker=marker, label="forecast")
        for low, high in zip(levels[: (len(levels) + 1) // 2], levels[::-1], strict=False):
            edges = (bands[level][series, :, target] for level in (low, high))
            label = f"quantiles {low:g} to {high:g}" if low < high else f"quantile {low:g}"
            axes.fill_between(future, *edges, color="C0", alpha=0.2, label=label)
        axes.set_ylabel(data.target_names[target], parse_math=False)
        if data.names is not None:
            axes.set_title(str(data.names[series]), loc="left", parse_math=False)
        if future.dtype.kind == "M":
            from matplotlib.dates import ConciseDateFormatter

            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].legend(frameon=False, fontsize="small")
