"""The scale on which a model sees a window. Nothing after the window has a say in it."""

from typing import NamedTuple, Self

import numpy as np

from tectum import Array
from tectum_nn._estimators.scaling import Scaling
from tectum_nn._forecast.timeline import Timeline
from tectum_nn._forecast.windows import CHUNK, Windows


class Scaled(NamedTuple):
    past: Array
    """``(windows, history, columns)``."""
    level: Array
    unit: Array
    """A target is ``level + unit * scaled``. Both are ``(windows, 1, targets)``."""


class Batch(NamedTuple):
    past: Array
    future: Array
    """``(windows, horizon * targets)``, on the scale of the past."""
    weights: Array
    """Like ``future``. Under them, errors count alike in all series, whatever their size."""


class Gauge(NamedTuple):
    """Either fixed, by the training data's mean and deviation, or relative.

    A relative gauge centres each window on its own mean, and measures a target by the size of its
    series' steps so far. So a trend never leaves the range that the model has learnt, and series
    of any sizes can share a model.
    """

    is_relative: bool
    offset: Array
    spread: Array
    usual_change: Array
    """It stands in for the steps of a series that has not yet moved."""

    @classmethod
    def of(cls, data: Timeline, windows: Windows, *, is_relative: bool) -> Self:
        offset, spread = Scaling.standard(np.hstack([data.y, data.x]), None)
        origins, targets = windows.thinned(CHUNK).origins, windows.targets
        change = windows.change_overall(origins).mean(axis=(0, 1))
        gauge = cls(is_relative, offset, spread, np.where(change > 0, change, 1))
        if is_relative:
            past = windows.past(origins)[..., :targets]
            size = (past / gauge._moving(windows.change_overall(origins))).std(axis=1).mean(axis=0)
            spread[:targets] = np.where(size > 0, size, 1)
        return gauge

    def _moving(self, change: Array) -> Array:
        return np.where(change > 0, change, self.usual_change)

    def scale(self, windows: Windows, origins: Array) -> Scaled:
        past, targets = windows.past(origins), windows.targets
        level, unit = self.offset[None, None], np.tile(self.spread, (len(origins), 1, 1))
        if self.is_relative:
            level = past.mean(axis=1, keepdims=True)
            unit[..., :targets] *= self._moving(windows.change_before(origins))
        past -= level
        past /= unit
        return Scaled(past, level[..., :targets], unit[..., :targets])

    def batch(self, windows: Windows, origins: Array) -> Batch:
        past, level, unit = self.scale(windows, origins)
        future = (windows.future(origins) - level) / unit
        worth = (unit / self._moving(windows.change_overall(origins))) ** 2
        weights = worth * windows.is_known(origins)
        return Batch(past, future.reshape(len(past), -1), weights.reshape(len(past), -1))
