"""The problem that a network and an environment pose."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tectum import Array, Network, Scores
from tectum_rl._make import Environment
from tectum_rl._moments import Moments
from tectum_rl._rollout import Arena

FIRST_TEST_SEED = 1 << 31
"""Training and validation draw seeds below this, and reported scores use those from here on."""
_VALIDATION_ROUNDS = 4, 8, 20, 32
_STANDARD_ERRORS = 2.5


class ControlProblem:
    """A problem of the kinds "black box" and "episodic", whose parameters are the network's.

    A black-box trainer calls ``losses``. A learner acts in ``environment``, through ``observe``
    and ``act``. Either way the result is the network, acting on its outputs without exploration.
    """

    kinds = "black box", "episodic"

    def __init__(
        self,
        environment: Environment,
        network: Network,
        *,
        episodes: int = 1,
        max_steps: int | None = None,
        normalise: bool = False,
        seed: int = 0,
    ) -> None:
        self._arena = arena = Arena(environment, max_steps)
        arena.require_fit(network)
        self.environment, self.max_steps = arena.environment, arena.max_steps
        self.network, self.parameters = network, network.parameters
        self.normaliser = Moments.empty(network.inputs)
        self._episodes, self._normalise, self._seed = episodes, normalise, seed

    def observe(self, observation: Any) -> Array:
        """The network's ``(inputs,)`` input for an observation: flattened and normalised."""
        flat = self._arena.observations([observation])[0]
        return (flat - self.normaliser.mean) * self.normaliser.scale

    def act(self, outputs: Array) -> Any:
        """The action that the network's ``(outputs,)`` output stands for."""
        return self._arena.actions(outputs[None])[0]

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        seeds = np.random.default_rng(seed).integers(FIRST_TEST_SEED, size=self._episodes)
        rows = np.repeat(population, self._episodes, axis=0)
        played = self._arena.run(
            self.network, rows, np.tile(seeds, len(population)), self.normaliser
        )
        return -played.returns.reshape(len(population), -1).mean(axis=1)

    def validate(self) -> Scores:
        mean = self._arena.run(self.network, None, range(4), self.normaliser).returns.mean()
        return {"loss": -mean, "return": mean}

    def close(self) -> None:
        self._arena.close()
