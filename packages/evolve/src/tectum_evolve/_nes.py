"""Natural evolution strategies: gradient steps on the mean and the shape of a Gaussian."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array
from tectum.settings import Positive, one_of
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import (
    Several,
    Share,
    by_rank,
    default_population,
    log_density,
    log_weights,
    require_small,
    verdict,
)

_SAMPLED_FISHER_LIMIT = 50


def utilities(losses: Array) -> Array:
    """Weights by rank that sum to zero."""
    return by_rank(losses, log_weights(len(losses))) - 1 / len(losses)


@dataclass(frozen=True)
class SNES(Optimiser):
    """Separable NES (Schaul et al. 2011): a sigma for each parameter, so the cost is linear."""

    _: KW_ONLY
    population: Several | None = None
    lr: Positive = 1.0
    sigma_lr: Positive | None = None

    def start(self, x0: Array) -> State:
        return {"sigma": np.full(x0.size, float(self.sigma))}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        n = state["x"].size
        state["noise"] = rng.standard_normal((self.population or default_population(n), n))
        return state["x"] + state["sigma"] * state["noise"]

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        n, noise, utility = state["x"].size, state.pop("noise"), utilities(losses)
        sigma_lr = self.sigma_lr or (3 + math.log(n)) / (5 * math.sqrt(n))
        state["x"] = state["x"] + self.lr * state["sigma"] * (utility @ noise)
        state["sigma"] = state["sigma"] * np.exp(sigma_lr / 2 * (utility @ noise**2))
        state.update(verdict(state["sigma"].max(keepdims=True), self.sigma))


@dataclass(frozen=True)
class NES(Optimiser):
    """NES with a full covariance: candidates are x + factor @ noise.

    ``gradient`` is "exponential" (xNES, Glasmachers et al. 2010), or a step on a triangular factor
    with the "exact" Fisher matrix (Sun et al. 2009), a "sampled" one or none, "plain" (Wierstra et
    al. 2008). Below ``refresh`` 1, importance mixing reuses up to the rest of the last generation.
    Centred ranks take the place of the papers' fitted baselines.
    """

    _: KW_ONLY
    gradient: Annotated[str, one_of("exponential", "exact", "sampled", "plain")] = "exact"
    population: Several | None = None
    lr: Positive | None = None
    sigma_lr: Positive | None = None
    refresh: Share = 1.0

    def start(self, x0: Array) -> State:
        require_small(x0.size, "nes")
        if self.gradient == "sampled":
            require_small(x0.size, "nes(gradient='sampled')", _SAMPLED_FISHER_LIMIT)
        return {"factor": self.sigma * np.eye(x0.size), "last": None}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        x, factor, last = state["x"], state["factor"], state["last"]
        count = self._population(x.size)

        def draw() -> Array:
            return x + rng.standard_normal((count, x.size)) @ factor.T

        def log_ratio(points: Array) -> Array:
            new, old = log_density(points, x, factor), log_density(points, *last["gaussian"])
            return new - old

        if last is None:
            return draw()
        log_kept = math.log1p(-self.refresh) if self.refresh < 1 else -math.inf
        chance = np.exp(np.minimum(0, log_kept + log_ratio(last["points"])))
        kept = np.flatnonzero(rng.random(len(chance)) < chance)[: count - 1]
        fresh = np.empty((0, x.size))
        while len(fresh) < count - len(kept):
            points = draw()
            chance = np.maximum(self.refresh, -np.expm1(-np.maximum(0, log_ratio(points))))
            fresh = np.vstack([fresh, points[rng.random(count) < chance]])
        last["points"], last["losses"] = last["points"][kept], last["losses"][kept]
        return fresh[: count - len(kept)]

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        x, factor, last = state["x"], state["factor"], state["last"]
        if last is not None:
            population = np.vstack([population, last["points"]])
            losses = np.concatenate([losses, last["losses"]])
        reusable = {"gaussian": [x, factor], "points": population, "losses": losses}
        state["last"] = reusable if self.refresh < 1 and not state["noisy"] else None
        noise = np.linalg.solve(factor, (population - x).T).T
        state["x"], state["factor"] = self._step(x, factor, noise, utilities(losses))
        lengths = np.linalg.svd(state["factor"], compute_uv=False)
        state.update(verdict(lengths, self.sigma))

    def _population(self, n: int) -> int:
        # Sampling the Fisher matrix takes more candidates than the distribution has parameters.
        least = {"sampled": n * (n + 3) + 20, "plain": 50}.get(self.gradient, 0)
        return self.population or max(least, default_population(n))

    def _step(self, x: Array, factor: Array, noise: Array, utility: Array) -> tuple[Array, Array]:
        n = x.size
        shift, stretch = utility @ noise, (utility * noise.T) @ noise
        if self.gradient == "plain":
            lr, inverse = self.lr or 0.01, np.linalg.inv(factor).T
            reshaped = factor + (self.sigma_lr or lr / n) * np.tril(inverse @ stretch)
            return x + lr * inverse @ shift, reshaped
        sigma_lr = self.sigma_lr or 0.6 * (3 + math.log(n)) / (n * math.sqrt(n))
        if self.gradient == "exponential":
            values, axes = np.linalg.eigh(sigma_lr / 2 * stretch)
            change = (axes * np.exp(values)) @ axes.T
        else:
            if self.gradient == "exact":
                stretch = np.tril(stretch) - np.diag(stretch.diagonal()) / 2
            else:
                shift, stretch = _regress(noise, utility)
            # Through exp, the diagonal cannot cross zero.
            change = sigma_lr * np.tril(stretch, -1) + np.diag(
                np.exp(sigma_lr * stretch.diagonal())
            )
        return x + (self.lr or 1.0) * factor @ shift, factor @ change


@dataclass(frozen=True)
class XNES(NES):
    """Exponential NES, the member of the family to try first."""

    _: KW_ONLY
    gradient: str = "exponential"


def _regress(noise: Array, utility: Array) -> tuple[Array, Array]:
    """The natural gradient under a sampled Fisher matrix is a regression on the score function."""
    count, n = noise.shape
    rows, columns = np.tril_indices(n)
    scores = np.column_stack([noise, noise[:, rows] * noise[:, columns], np.ones(count)])
    fitted = np.linalg.lstsq(scores, count * utility)[0]
    stretch = np.zeros((n, n))
    stretch[rows, columns] = fitted[n:-1]
    return fitted[:n], stretch
