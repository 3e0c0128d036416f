"""Fixed features, on which a learner's values are linear."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tectum import Layer, Scope, TraceError, Value, ops
from tectum.settings import Checked, Positive, Size

MOST_FEATURES = 1 << 16


@dataclass(frozen=True)
class RBF(Checked, Layer):
    """Gaussian bumps on a grid from ``low`` to ``high``, scaled to add up to 1. None is trained.

    There are ``centres`` along each input, and ``width`` is their deviation in grid spacings.

    >>> import tectum
    >>> features = tectum.Network(1, [RBF([0], [2], centres=3)], backend="numpy")
    >>> features(np.array([[1.0]])).astype(float).round(2).tolist()
    [[0.11, 0.79, 0.11]]
    """

    low: Sequence[float]
    high: Sequence[float]
    centres: Size = 8
    width: Positive = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        low, high = np.array(self.low, float, ndmin=1), np.array(self.high, float, ndmin=1)
        is_box = low.shape == high.shape == (low.size,) and np.isfinite([low, high]).all()
        self.require(is_box and (low < high).all(), "high", "a finite number above each of low")
        is_grid = self.centres > 1 and self.centres**low.size <= MOST_FEATURES
        self.require(is_grid, "centres", f"2 or more, for a grid of at most {MOST_FEATURES}")
        object.__setattr__(self, "low", tuple(low.tolist()))
        object.__setattr__(self, "high", tuple(high.tolist()))

    def step(self, scope: Scope, x: Value) -> Value:
        if x.width != len(self.low):
            raise TraceError(f"rbf has bounds for {len(self.low)} inputs, and is given {x.width}.")
        low, high = np.array(self.low), np.array(self.high)
        ticks = (np.arange(self.centres) - (self.centres - 1) / 2) / self.width
        grid = np.stack(np.meshgrid(*[ticks] * x.width, indexing="ij")).reshape(x.width, -1)
        place = (x - (low + high) / 2) * (2 * ticks[-1] / (high - low))
        # Of -|place - centre|^2 / 2, the term in place alone cancels in the softmax.
        return ops.softmax(place @ grid - (grid**2).sum(axis=0) / 2)
