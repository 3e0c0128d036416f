"""The mathematics of a restricted Boltzmann machine with binary hidden units."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from tectum import Array


def sigmoid(x: Array) -> Array:
    # NumPy's tanh is vectorised, and SciPy's expit is not.
    return 0.5 + 0.5 * np.tanh(0.5 * x)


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

    def gibbs_step(self, visible: Array, rng: np.random.Generator, coldness: float = 1) -> Array:
        """Draw the hidden units and then the visible ones, with W and b times ``coldness``."""
        weights, _, bias = self.parts()
        hidden = coin_flips(sigmoid(coldness * self.hidden_field(visible)), rng)
        return self.draw(self.mean_under(coldness * hidden @ weights.T + bias), rng)

    def free_energy(self, visible: Array) -> Array:
        return self.own_energy(visible) - np.logaddexp(0, self.hidden_field(visible)).sum(axis=1)

    def anneal(self, chains: int, steps: int, rng: np.random.Generator) -> tuple[Array, float]:
        """Samples, and an estimate of the log partition function.

        This is annealed importance sampling (Salakhutdinov and Murray 2008), from the machine
        that has only the visible biases.
        """
        _, hidden_bias, visible_bias = self.parts()
        visible = self.draw(np.tile(self.mean_under(visible_bias), (chains, 1)), rng)
        logs = np.full(chains, self.own_log_partition() + len(hidden_bias) * np.log(2))
        for step in range(steps):
            before, after = step / steps, (step + 1) / steps
            field = self.hidden_field(visible)
            logs += (np.logaddexp(0, after * field) - np.logaddexp(0, before * field)).sum(axis=1)
            visible = self.gibbs_step(visible, rng, after)
        return visible, float(special.logsumexp(logs) - np.log(chains))

    def mean_under(self, field: Array) -> Array:
        return sigmoid(field)

    def draw(self, means: Array, rng: np.random.Generator) -> Array:
        return coin_flips(means, rng)

    def own_energy(self, visible: Array) -> Array:
        """The part of the energy in which no hidden unit appears."""
        return -visible @ self.parts()[2]

    def own_log_partition(self) -> float:
        return float(np.logaddexp(0, self.parts()[2]).sum())


class GaussianMachine(Machine):
    """Visible units with noise of variance 1, and the energy |v - a|² / 2 - h·b - v·Wh."""

    usual_lr = 0.005

    def mean_under(self, field: Array) -> Array:
        return field

    def draw(self, means: Array, rng: np.random.Generator) -> Array:
        return means + rng.standard_normal(means.shape, np.float32)

    def own_energy(self, visible: Array) -> Array:
        return np.square(visible - self.parts()[2]).sum(axis=1) / 2

    def own_log_partition(self) -> float:
        return float(self.visibles * np.log(2 * np.pi) / 2)
