"""The map onto [0, 1], which is saved with a model."""

from typing import Any, NamedTuple, Self

import numpy as np

from tectum import Array


class Range(NamedTuple):
    low: Array
    width: Array

    @classmethod
    def of(cls, values: Array, axis: int | None = 0) -> Self:
        """Of each column, or with ``axis=None`` of all. A constant column is only shifted."""
        low, high = (np.array(end, float, ndmin=1) for end in (values.min(axis), values.max(axis)))
        return cls(low, np.where(high > low, high - low, 1))

    @classmethod
    def unit(cls) -> Self:
        return cls(np.zeros(1), np.ones(1))

    def apply(self, values: Array, dtype: Any) -> Array:
        """Values outside the range land outside [0, 1]: nothing is clipped."""
        shifted = np.subtract(values, self.low, out=np.empty(values.shape, dtype))
        return np.divide(shifted, self.width, out=shifted)

    def undo(self, scaled: Array) -> Array:
        return self.low + self.width * scaled
