"""The mathematics of a restricted Boltzmann machine with binary hidden units."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from tectum import Array


def sigmoid(x: Array) -> Array:
    # NumPy's tanh is vectorised, and SciPy's expit is not.
    values = np.tanh(0.5 * x)
    values += 1
    values *= 0.5
    return values


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # likewise, unlike logaddexp


def coin_flips(chances: Array, rng: np.random.Generator) -> Array:
    return (rng.random(chances.shape, np.float32) < chances).astype(chances.dtype)


@dataclass(frozen=True, eq=False)
class Machine:
    """Binary visible units, with the energy -v·a - h·b - v·Wh.

    It is also a problem of the kind "contrastive", whose examples are ``data``.
    """

    kinds: ClassVar = ("contrastive",)
    usual_lr: ClassVar[float] = 0.05

    parameters: Array
    """Flat: the weights W, row by row, then the hidden biases b and the visible biases a."""
    visibles: int
    data: Any = None

    def parts(self, flat: Array | None = None) -> tuple[Array, Array, Array]:
        """Views of W, b and a, in the parameters or in an array that is laid out like them."""
        flat = self.parameters if flat is None else flat
        rows = flat[: -self.visibles].reshape(self.visibles + 1, -1)
        return rows[:-1], rows[-1], flat[-self.visibles :]

    def validate(self) -> dict[str, float]:
        return {}

    def hidden_field(self, visible: Array) -> Array:
        weights, bias, _ = self.parts()
        return visible @ weights + bias

    def hidden_means(self, visible: Array) -> Array:
        return sigmoid(self.hidden_field(visible))

    def visible_means(self, hidden: Array) -> Array:
        weights, _, bias = self.parts()
        return self.mean_under(hidden @ weights.T + bias)

    def reconstruction_error(self, visible: Array) -> float:
        return float(np.square(self.visible_means(self.hidden_means(visible)) - visible).mean())

    def free_energy(self, visible: Array) -> Array:
        hidden_part = softplus(self.hidden_field(visible)).sum(axis=1)
        return self.own_energy(visible, self.parts()[2]) - hidden_part

    def gibbs_step(self, visible: Array, rng: np.random.Generator) -> Array:
        return self.draw(self.visible_means(coin_flips(self.hidden_means(visible), rng)), rng)

    def anneal(
        self, origin: Array, chains: int, steps: int, rng: np.random.Generator
    ) -> tuple[Array, float]:
        """Samples, and an estimate of the log partition function.

        This is annealed importance sampling (Salakhutdinov and Murray 2008), along the straight
        line from a machine that has only the visible biases ``origin``.
        """
        weights, hidden_bias, bias = self.parts()
        visible = self.draw(np.tile(self.mean_under(origin), (chains, 1)), rng)
        logs = np.full(chains, self.own_log_partition(origin) + len(hidden_bias) * np.log(2))
        for step in range(steps):
            before, after = step / steps, (step + 1) / steps
            field = self.hidden_field(visible)
            logs += (softplus(after * field) - softplus(before * field)).sum(axis=1)
            logs += (self.own_energy(visible, origin) - self.own_energy(visible, bias)) / steps
            hidden = coin_flips(sigmoid(after * field), rng)
            means = self.mean_under(after * (hidden @ weights.T + bias) + (1 - after) * origin)
            visible = self.draw(means, rng)
        return visible, float(special.logsumexp(logs) - np.log(chains))

    def mean_under(self, field: Array) -> Array:
        return sigmoid(field)

    def draw(self, means: Array, rng: np.random.Generator) -> Array:
        return coin_flips(means, rng)

    def own_energy(self, visible: Array, bias: Array) -> Array:
        """The part of the energy in which no hidden unit appears."""
        return -(visible @ bias)

    def own_log_partition(self, bias: Array) -> float:
        return float(softplus(bias).sum(dtype=float))


class GaussianMachine(Machine):
    """Visible units with noise of variance 1, and the energy |v - a|² / 2 - h·b - v·Wh."""

    usual_lr = 0.005

    def mean_under(self, field: Array) -> Array:
        return field

    def draw(self, means: Array, rng: np.random.Generator) -> Array:
        return means + rng.standard_normal(means.shape, np.float32)

    def own_energy(self, visible: Array, bias: Array) -> Array:
        return np.square(visible - bias).sum(axis=1) / 2

    def own_log_partition(self, bias: Array) -> float:
        return float(len(bias) * np.log(2 * np.pi) / 2)
