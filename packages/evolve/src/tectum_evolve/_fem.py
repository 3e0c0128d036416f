"""Fitness expectation maximisation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from tectum import Array
from tectum.settings import Fraction, Size
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import (
    Several,
    by_rank,
    log_density,
    log_weights,
    require_small,
    verdict,
)


@dataclass(frozen=True)
class FEM(Optimiser):
    """Online EM of a mixture of Gaussians, on samples weighted by rank (Wierstra et al. 2008).

    The paper updates after each sample. This does after each generation, which can then be
    evaluated at once, and gives that generation the weight ``forgetting``.
    """

    _: KW_ONLY
    population: Several = 25
    centres: Size = 1
    forgetting: Fraction = 0.2

    def start(self, x0: Array) -> State:
        require_small(x0.size, "fem", matrices=self.centres)
        return {
            "shares": np.full(self.centres, 1 / self.centres),
            "means": np.tile(x0, (self.centres, 1)),
            "factors": np.tile(self.sigma * np.eye(x0.size), (self.centres, 1, 1)),
        }

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        means = state["means"]
        if state["generation"] == 0:  # equal centres would never part
            means[1:] += rng.normal(0, self.sigma, means[1:].shape)
        counts = rng.multinomial(self.population, state["shares"])
        draws = [
            mean + rng.standard_normal((count, mean.size)) @ factor.T
            for count, mean, factor in zip(counts, means, state["factors"], strict=True)
        ]
        return np.vstack(draws)

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        shares, means, factors = state["shares"], state["means"], state["factors"]
        logs = np.log(shares)[:, None] + [
            log_density(population, *gaussian) for gaussian in zip(means, factors, strict=True)
        ]
        responsibility = np.exp(logs - np.logaddexp.reduce(logs))
        weights = self.forgetting * responsibility * by_rank(losses, log_weights(len(losses)))
        kept = (1 - self.forgetting) * np.maximum(shares, 1e-9)
        totals = kept + weights.sum(axis=1)
        for k, total in enumerate(totals):
            offsets = population - means[k]
            means[k] += weights[k] @ offsets / total
            # QR adds the covariances as their roots, so rounding cannot make the sum indefinite.
            roots = [np.sqrt(kept[k]) * factors[k].T, np.sqrt(weights[k])[:, None] * offsets]
            factors[k] = np.linalg.qr(np.vstack(roots)).R.T / np.sqrt(total)
        state["shares"], state["x"] = totals / totals.sum(), means[totals.argmax()].copy()
        lengths = np.linalg.svd(factors[totals.argmax()], compute_uv=False)
        state.update(verdict(lengths, self.sigma))
