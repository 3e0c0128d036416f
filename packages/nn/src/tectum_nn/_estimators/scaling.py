"""The scaling of inputs and targets, which is saved with a model."""

from typing import Any, NamedTuple, Self

import numpy as np

from tectum import Array

_BLOCK_CELLS = 2**15
_ROUNDING = 100 * np.finfo(float).eps


class Scaling(NamedTuple):
    """``(values - offset) / spread``, with an entry for each column or one for all."""

    offset: Array
    spread: Array

    @classmethod
    def standard(cls, values: Array, weights: Array | None) -> Self:
        """To mean 0 and variance 1 in each column. A constant column is only shifted."""
        shares = np.ones(len(values)) if weights is None else weights
        shares, rows = shares / shares.sum(), max(1, _BLOCK_CELLS // values.shape[1])
        blocks = [slice(top, top + rows) for top in range(0, len(values), rows)]
        # Measured from one of its own values, a constant column has no rounding error to scale up.
        origin = values[shares.argmax()].astype(float)
        mean = origin + sum(shares[part] @ (values[part] - origin) for part in blocks)
        spread = np.sqrt(sum(shares[part] @ np.square(values[part] - mean) for part in blocks))
        return cls(mean, np.where(spread > _ROUNDING * abs(mean), spread, 1))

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
