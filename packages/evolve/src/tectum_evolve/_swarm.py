"""Particle swarm optimisation."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array
from tectum.settings import Fraction, NonNegative, one_of
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import Several


@dataclass(frozen=True)
class PSO(Optimiser):
    """Particles are pulled to their own best point and their neighbours' (Kennedy & Eberhart 1995).

    The defaults are Clerc and Kennedy's (2002), with which a swarm contracts without a speed limit.
    """

    sigma: float = 1.0
    _: KW_ONLY
    population: Several = 20
    inertia: Fraction = 0.7298
    own_pull: NonNegative = 1.4962
    social_pull: NonNegative = 1.4962
    neighbours: Annotated[str, one_of("all", "ring")] = "all"

    def start(self, x0: Array) -> State:
        return {"losses": np.full(self.population, np.inf)}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        shape = len(state["losses"]), state["x"].size
        if state["generation"] == 0:
            position = rng.normal(state["x"], self.sigma, shape)
            position[0] = state["x"]
            velocity = rng.normal(0, self.sigma / 2, shape)
            state.update(position=position, velocity=velocity, memory=position.copy())
            return position
        position, memory = state["position"], state["memory"]
        state["velocity"] = (
            self.inertia * state["velocity"]
            + self.own_pull * rng.random(shape) * (memory - position)
            + self.social_pull * rng.random(shape) * (memory[self._leaders(state)] - position)
        )
        state["position"] = position = position + state["velocity"]
        return np.vstack([position, memory]) if state["noisy"] else position

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        known = state["losses"]
        if len(losses) > len(known):
            losses, known[:] = np.split(losses, 2)
        better = losses <= known
        state["memory"][better], known[better] = state["position"][better], losses[better]
        state["x"] = state["memory"][known.argmin()].copy()
        state["converged"] = bool(np.abs(state["velocity"]).max() < 1e-12 * self.sigma)

    def _leaders(self, state: State) -> Array:
        losses = state["losses"]
        if self.neighbours == "all":
            return losses.argmin()
        ring = (np.arange(len(losses))[:, None] + [-1, 0, 1]) % len(losses)
        return ring[np.arange(len(losses)), losses[ring].argmin(axis=1)]
