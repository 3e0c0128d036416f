"""The scaling of inputs and targets, which is saved with a model."""

from typing import Any, NamedTuple, Self

import numpy as np

from tectum import Array


class Scaling(NamedTuple):
    """``(values - offset) / spread``, with an entry for each column or one for all."""

    offset: Array
    spread: Array

    @classmethod
    def standard(cls, values: Array, weights: Array | None) -> Self:
        """To mean 0 and variance 1 in each column. A constant column is only shifted."""
        from sklearn.preprocessing import StandardScaler  # slow, and not needed to predict

        scaler = StandardScaler().fit(values, sample_weight=weights)
        return cls(scaler.mean_, scaler.scale_)

    @classmethod
    def onto_unit(cls, values: Array, axis: int | None = 0) -> Self:
        """Onto [0, 1]: each column, or with ``axis=None`` all together. Nothing is clipped."""
        low, high = (np.array(end, float, ndmin=1) for end in (values.min(axis), values.max(axis)))
        return cls(low, np.where(high > low, high - low, 1))

    @classmethod
    def none(cls, width: int = 1) -> Self:
        return cls(np.zeros(width), np.ones(width))

    def apply(self, values: Array, dtype: Any) -> Array:
        # The difference is taken in float64, or a large offset would swallow the digits.
        with np.errstate(over="ignore"):
            scaled = np.subtract(values, self.offset, out=np.empty(values.shape, dtype))
            return np.divide(scaled, self.spread, out=scaled)

    def undo(self, scaled: Array) -> Array:
        return scaled * self.spread + self.offset
