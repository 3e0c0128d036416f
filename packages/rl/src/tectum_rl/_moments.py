"""Running means and variances, by which a policy's inputs are normalised."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tectum import Array

_LEAST_SPREAD = 1e-6


class Moments(NamedTuple):
    """The mean and variance of each input over ``samples`` observations.

    >>> Moments.of(np.array([[0.0], [2.0]])).merged(Moments.of(np.array([[4.0], [6.0]])))
    Moments(samples=4, mean=array([3.]), variance=array([5.]))
    """

    samples: int
    mean: Array
    variance: Array

    @classmethod
    def empty(cls, inputs: int) -> Moments:
        """Of no observations, so that normalising changes nothing."""
        return cls(0, np.zeros(inputs), np.zeros(inputs))

    @classmethod
    def of(cls, observations: Array) -> Moments:
        """Of a ``(samples, inputs)`` array."""
        return cls(len(observations), observations.mean(axis=0), observations.var(axis=0))

    def merged(self, other: Moments | None) -> Moments:
        if other is None or not other.samples:
            return self
        samples = self.samples + other.samples
        share, gap = other.samples / samples, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        return Moments(samples, self.mean + share * gap, variance)

    @property
    def scale(self) -> Array:
        """A policy is given ``(observation - mean) * scale``. Constant inputs are not scaled."""
        spread = np.sqrt(self.variance)
        return 1 / np.where(spread > _LEAST_SPREAD, spread, 1)

    def normalise(self, observations: Array) -> Array:
        return (observations - self.mean) * self.scale
