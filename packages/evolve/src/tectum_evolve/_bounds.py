"""Box constraints, kept by mirroring space at the walls, so that no optimiser need know of them."""

from typing import Any

import numpy as np

from tectum import Array, DataError


def as_box(bounds: Any, x0: Array) -> Array:
    """A (2, n) array of lows and highs, from SciPy's ``Bounds``, one pair, or a pair for each."""
    if hasattr(bounds, "lb"):
        bounds = np.column_stack([bounds.lb, bounds.ub])
    try:
        pairs = np.broadcast_to(np.array(bounds, dtype=float), (x0.size, 2))
    except (TypeError, ValueError) as error:
        raise DataError(
            f"bounds must be one (low, high) pair, or {x0.size} of them, not {bounds!r}."
        ) from error
    box = np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T  # None became NaN
    if (outside := np.flatnonzero((x0 < box[0]) | (x0 > box[1]))).size:
        i = outside[0]
        raise DataError(f"x0[{i}] = {x0[i]} is outside its bounds, {box[0, i]} to {box[1, i]}.")
    return box


def reflect(points: Array, box: Array) -> Array:
    """Fold points into the box. Those inside it stay where they are.

    >>> reflect(np.array([0.25, 1.25, -2.25]), np.array([[0.0], [1.0]])).tolist()
    [0.25, 0.75, 0.25]
    """
    low, high = box
    wall = np.clip(points, low, high)
    width = np.where(high > low, high - low, np.inf)
    travel = np.abs(points - wall) % (2 * width)
    depth = np.minimum(travel, 2 * width - travel)
    return np.clip(wall + np.sign(wall - points) * depth, low, high)
