"""The steps before and after each moment of forecasting, as views of one table."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tectum import Array
from tectum_nn._forecast.timeline import Timeline

CHUNK = 256
"""The most windows that are copied out at once, outside a trainer's batches."""


class Reach(NamedTuple):
    """How far a forecast looks each way, in steps."""

    horizon: int
    window: int
    season: int

    @property
    def history(self) -> int:
        return max(self.window, self.season + 1)

    def naive_lags(self) -> dict[str, Array]:
        """For each naive forecast, the step that it repeats at each lead. The last step is -1."""
        leads = np.arange(self.horizon)
        seasonal = leads % self.season - self.season
        return {"last_value": np.full(self.horizon, -1), "last_season": seasonal}


class Windows:
    """Each has an origin: the row of the first step that it forecasts.

    They are all those whose targets lie among the data's own steps, or else the given ``origins``.
    Indexing ``past``, ``future`` or ``is_known`` copies only the windows that are asked for.
    """

    def __init__(self, data: Timeline, reach: Reach, origins: Array | None = None) -> None:
        data, is_own = data.with_past()
        self.reach, self.targets = reach, data.y.shape[1]
        self._table, self._known = np.hstack([data.y, data.x]), data.weights
        self._changes = np.concatenate(list(map(_mean_change, data.by_series(data.y))))
        self._last_rows = np.searchsorted(data.ids, data.ids, "right") - 1
        if origins is None:
            rows = np.flatnonzero(is_own & (data.positions >= reach.history))
            rows = rows[rows + reach.horizon - 1 <= self._last_rows[rows]]
            known_before = np.concatenate([[0], np.cumsum(data.weights)])
            origins = rows[known_before[rows + reach.horizon] > known_before[rows]]
        self.origins = origins

    def __len__(self) -> int:
        return len(self.origins)

    def thinned(self, most: int) -> Self:
        """At most so many of these, spread over them all."""
        if len(self) <= most:
            return self
        some = copy.copy(self)
        # At random, as an even stride could meet only one phase of a season.
        some.origins = np.sort(np.random.default_rng(0).choice(self.origins, most, replace=False))
        return some

    def chunks(self) -> Iterator[Array]:
        return (self.origins[start : start + CHUNK] for start in range(0, len(self), CHUNK))

    def past(self, origins: Array) -> Array:
        """``(origins, history, columns)``, with the targets as the first columns."""
        return self._views[0][origins - self.reach.history]

    def future(self, origins: Array) -> Array:
        """``(origins, horizon, targets)``."""
        return self._views[1][origins]

    def is_known(self, origins: Array) -> Array:
        """``(origins, horizon, 1)``: 0 where the target was filled in."""
        return self._views[2][origins]

    def change_before(self, origins: Array) -> Array:
        """``(origins, 1, targets)``: the mean size of a series' steps so far."""
        return self._changes[origins - 1, None]

    def change_overall(self, origins: Array) -> Array:
        """The same over the whole series. It weighs errors, and no forecast may depend on it."""
        return self._changes[self._last_rows[origins - 1], None]

    @functools.cached_property
    def _views(self) -> tuple[Array, ...]:
        horizon, history = self.reach.horizon, self.reach.history
        tables = self._table, self._table[:, : self.targets], self._known[:, None]
        return tuple(
            sliding_window_view(table, (min(steps, len(table)), table.shape[1]))[:, 0]
            for table, steps in zip(tables, (history, horizon, horizon), strict=True)
        )


def _mean_change(series: Array) -> Array:
    changes = np.abs(np.diff(series, axis=0, prepend=series[:1]))
    return np.cumsum(changes, axis=0) / np.arange(len(series)).clip(1)[:, None]
