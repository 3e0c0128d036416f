"""The scaling of inputs and targets, which is saved with a model."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from tectum import Array


class Scaling(NamedTuple):
    mean: Array
    deviation: Array

    @classmethod
    def standard(cls, values: Array, weights: Array | None) -> Self:
        """To mean 0 and variance 1 in each column. A constant column is only shifted."""
        scaler = StandardScaler().fit(values, sample_weight=weights)
        return cls(scaler.mean_, scaler.scale_)

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(np.zeros(width), np.ones(width))

    def apply(self, values: Array, dtype: Any) -> Array:
        # The difference is taken in float64, or a large offset would swallow the digits.
        with np.errstate(over="ignore"):
            scaled = np.subtract(values, self.mean, out=np.empty(values.shape, dtype))
            return np.divide(scaled, self.deviation, out=scaled)

    def undo(self, scaled: Array) -> Array:
        return scaled * self.deviation + self.mean
