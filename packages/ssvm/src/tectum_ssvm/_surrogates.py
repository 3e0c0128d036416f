"""Surrogate losses: what an example costs, as a function of its margin violation z ≥ 0."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tectum import Array
from tectum.settings import Checked, Positive


class Surrogate(ABC):
    """A non-decreasing function, applied to each entry of an array."""

    smooth: ClassVar[bool]
    """Whether its gradient is continuous."""
    convex: ClassVar[bool] = True
    positive: ClassVar[bool] = True
    """Whether it is never below zero."""

    @abstractmethod
    def value(self, z: Array) -> Array: ...

    @abstractmethod
    def gradient(self, z: Array) -> Array:
        """The derivative; at a kink, any subgradient."""

    @abstractmethod
    def second_derivative(self, z: Array) -> Array: ...


class QuadraticSurrogate(Surrogate):
    """The maximum of m z - width m² / 2 over 0 ≤ m ≤ steepest, whose dual is a QP."""

    steepest: ClassVar[float] = 1.0
    width: float


@dataclass(frozen=True)
class Hinge(QuadraticSurrogate):
    """max(0, z)."""

    smooth = False
    width = 0.0

    def value(self, z: Array) -> Array:
        return np.maximum(z, 0.0)

    def gradient(self, z: Array) -> Array:
        return np.heaviside(z, 0.0)

    def second_derivative(self, z: Array) -> Array:
        return np.zeros_like(z, float)


@dataclass(frozen=True)
class SquaredHinge(QuadraticSurrogate):
    """max(0, z)²."""

    smooth = True
    steepest = math.inf
    width = 0.5

    def value(self, z: Array) -> Array:
        return np.maximum(z, 0.0) ** 2

    def gradient(self, z: Array) -> Array:
        return 2 * np.maximum(z, 0.0)

    def second_derivative(self, z: Array) -> Array:
        return 2 * np.heaviside(z, 0.0)


@dataclass(frozen=True)
class SmoothedHinge(Checked, QuadraticSurrogate):
    """The hinge with its corner rounded: z² / (2 width) up to ``width``, then of slope 1."""

    width: Positive = 1.0

    smooth = True

    def value(self, z: Array) -> Array:
        slope = self.gradient(z)
        return slope * (z - slope * self.width / 2)

    def gradient(self, z: Array) -> Array:
        return np.clip(z / self.width, 0.0, 1.0)

    def second_derivative(self, z: Array) -> Array:
        return ((z > 0) & (z < self.width)) / self.width


@dataclass(frozen=True)
class Logistic(Surrogate):
    """log(1 + exp z). The truth keeps z at 0 or more, so an example costs at least log 2."""

    smooth = True

    def value(self, z: Array) -> Array:
        return np.logaddexp(0.0, z)

    def gradient(self, z: Array) -> Array:
        return (1 + np.tanh(z / 2)) / 2

    def second_derivative(self, z: Array) -> Array:
        return self.gradient(z) * self.gradient(-z)
