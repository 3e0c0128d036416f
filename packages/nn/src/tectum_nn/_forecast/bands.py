"""How far forecasts have been off on the validation period, as quantiles."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tectum import Array

_LEVELS = np.linspace(0, 1, 501)


class Bands(NamedTuple):
    """An error's size grows with the lead, and its distribution has one shape at all leads.

    Overlapping windows hold few independent errors, too few to trust a shape for each lead, or a
    bias. So leads are pooled, and errors count with both signs.
    """

    sizes: Array
    """``(horizon, targets)``."""
    shape: Array
    """``(levels, targets)``: the quantiles of an absolute error over its lead's size."""

    @classmethod
    def of(cls, errors: Array) -> Self:
        """From ``(windows, horizon, targets)`` errors, which are NaN where they are unknown."""
        errors, is_known = np.abs(errors), ~np.isnan(errors)
        means = np.nansum(errors, axis=0) / is_known.sum(axis=0).clip(1)
        sizes = np.maximum.accumulate(means, axis=0)
        pooled = (errors / np.where(sizes > 0, sizes, 1)).reshape(-1, errors.shape[-1])
        return cls(sizes, np.nanquantile(pooled, _LEVELS, axis=0))

    def offsets(self, quantiles: Sequence[float]) -> Array:
        """``(horizon, targets, quantiles)``. They rise with the quantile, so bands never cross."""
        sides = 2 * np.asarray(quantiles, float) - 1
        widths = [np.interp(np.abs(sides), _LEVELS, column) for column in self.shape.T]
        return self.sizes[..., None] * np.sign(sides) * widths
