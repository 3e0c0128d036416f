"""Ways to draw a parameter's first values, for ``init=``.

``init=`` also takes a number, an array, or any function of a random generator and a shape.
"""

import math
from collections.abc import Callable

import numpy as np

from tectum._graph.value import Array

__all__ = ["Initializer", "glorot", "normal", "orthogonal", "uniform"]

Draw = Callable[[np.random.Generator, tuple[int, ...]], Array]
Initializer = Draw | float | Array
"""A parameter's first value: a number, an array, or a function of a generator and a shape."""


def uniform(low: float, high: float) -> Draw:
    """Values drawn evenly from ``low`` to ``high``."""
    return lambda rng, shape: rng.uniform(low, high, shape)


def normal(deviation: float = 1.0) -> Draw:
    """Gaussian values with a mean of zero."""
    return lambda rng, shape: rng.normal(0, deviation, shape)


def glorot(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Uniform within ``sqrt(6 / (rows + columns))`` of zero (Glorot and Bengio 2010)."""
    bound = math.sqrt(6 / sum(shape))
    return rng.uniform(-bound, bound, shape)


def orthogonal(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """A random matrix with orthonormal rows or columns (Saxe et al. 2014)."""
    q, r = np.linalg.qr(rng.normal(size=(max(shape), min(shape))))
    tall: Array = q * np.sign(np.diag(r))
    return tall if shape[0] >= shape[1] else tall.T
