"""Small pieces that several methods use."""

import math
from typing import Annotated

import numpy as np

from tectum import Array, SpecError, require_memory
from tectum.settings import number, whole

Count = Annotated[int, whole("a whole number of at least 0", 0)]
Several = Annotated[int, whole("a whole number of at least 2", 2)]
Share = Annotated[float, number("a number above 0 and at most 1", lambda n: 0 < n <= 1)]

FULL_COVARIANCE_LIMIT = 2000
DIVERGED = 1e4
"""A distribution that ends so many times wider than it began has found no minimum."""


def default_population(n: int) -> int:
    return 4 + int(3 * math.log(n))


def require_small(
    n: int, method: str, limit: int = FULL_COVARIANCE_LIMIT, matrices: int = 1
) -> None:
    if n > limit:
        raise SpecError(
            f"{method} keeps a full matrix, and takes at most {limit} parameters, not {n}. "
            "Use snes, pgpe or ars."
        )
    # Factorising one, and keeping an epoch, take several copies.
    require_memory(
        8 * 8 * matrices * n**2, f"{method} on {n:,} parameters", "Use snes, pgpe or ars."
    )


def require_room(count: int, n: int) -> None:
    """For the noise, the candidates and copies of both, and for each one's loss and rank."""
    job = f"A population of {count:,} with {n:,} parameters each"
    require_memory(8 * count * (4 * n + 8), job, "Use a smaller population or model.")


def finite(losses: Array) -> Array:
    """For methods that do arithmetic on losses: infinite ones become worse than all the others."""
    known = losses[np.isfinite(losses)]
    if not known.size:
        return np.zeros_like(losses)
    return np.minimum(losses, known.max() + (np.ptp(known) or 1 + abs(known[0])))


def by_rank(losses: Array, weights: Array) -> Array:
    """Give the lowest loss the first weight, and so on. Equal losses share theirs evenly.

    >>> by_rank(np.array([7, 5, 7]), np.array([3.0, 1.0, 0.0])).tolist()
    [0.5, 3.0, 0.5]
    """
    _, group, sizes = np.unique(losses, return_inverse=True, return_counts=True)
    return (np.add.reduceat(weights, sizes.cumsum() - sizes) / sizes)[group]


def log_weights(count: int) -> Array:
    """Weights for the ranks that sum to 1, and fall with the rank's log to 0 in the middle."""
    weights = np.maximum(0, math.log(count / 2 + 1) - np.log(np.arange(1, count + 1)))
    return weights / weights.sum()


def log_density(points: Array, mean: Array, factor: Array) -> Array:
    """Of the Gaussian mean + factor @ noise, up to a constant."""
    noise = np.linalg.solve(factor, (points - mean).T)
    return -(noise**2).sum(axis=0) / 2 - np.linalg.slogdet(factor)[1]


def verdict(lengths: Array, sigma: float) -> dict[str, bool]:
    """A Gaussian with such axes may be too small, too flat or too vast to go on with."""
    longest = lengths.max()
    is_usable = 1e-11 * sigma < longest < 1e20 * sigma and lengths.min() > 1e-12 * longest
    return {"converged": not is_usable, "diverged": bool(longest > DIVERGED * sigma)}
