"""The problem that a network and an environment pose."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tectum import Array, Network, Scores, require_memory
from tectum.settings import Size, check
from tectum_rl._batch import Rollout
from tectum_rl._make import Environment
from tectum_rl._moments import Moments
from tectum_rl._rollout import Arena
from tectum_rl._spaces import require_fit

FIRST_TEST_SEED = 1 << 31
"""Training and validation draw seeds below this, and reported scores use those from here on."""
_GLANCE, _LOOK, _CHECK, _PROOF = 4, 16, 32, 100
"""Validation goes on to each of these numbers of episodes only while the policy looks worth it."""
_STANDARD_ERRORS = 3.0
_CALIBRATION_EPISODES = 8


class ControlProblem:
    """A problem of the kinds "black box" and "episodic", whose parameters are the network's.

    A black-box trainer calls ``losses``, the negated mean return of so many ``episodes``. A learner
    acts in ``environment``, through ``observe`` and ``act``. Either way the result is the network,
    acting on its outputs without exploration.

    With ``normalise``, inputs are standardised: at first by what some random policies see, and
    then by all that ``losses`` has seen. ``target`` is a return that validation should prove.
    ``survival_bonus`` is taken off each step's reward in ``losses``, and not in validation.
    """

    kinds = "black box", "episodic"
    noisy = True

    def __init__(
        self,
        environment: Environment,
        network: Network,
        *,
        episodes: int = 1,
        max_steps: int | None = None,
        normalise: bool = False,
        target: float | None = None,
        survival_bonus: float = 0.0,
        seed: int = 0,
    ) -> None:
        check(Size, episodes=episodes)
        self._arena = arena = Arena(environment, max_steps)
        require_fit(network, arena.observations, arena.actions)
        self.environment, self.max_steps = arena.environment, arena.max_steps
        self.network, self.parameters = network, network.parameters
        self._episodes, self._normalise, self._seed = episodes, normalise, seed
        self._survival_bonus = survival_bonus
        self._target = math.inf if target is None else target
        self.go_on_from(0, math.inf, Moments.empty(network.inputs))
        if normalise:
            rng = np.random.default_rng((seed, 0, 0, 2))
            guesses = rng.standard_normal((_CALIBRATION_EPISODES, self.parameters.size))
            self._play(guesses, rng.integers(FIRST_TEST_SEED, size=len(guesses)))
            self.go_on_from(0, math.inf, self._seen)

    def go_on_from(self, epoch: int, best_loss: float, normaliser: Moments) -> None:
        """Take up a run that has come so far."""
        self._epoch, self._best, self._seen = epoch, -best_loss, normaliser
        self._unstable = 0
        self._scores: Scores = {}
        self.normaliser = normaliser
        self.normalisers = {epoch: normaliser}
        """The one that each epoch was validated with. Those no longer needed may be dropped."""

    def observe(self, observation: Any) -> Array:
        """The network's ``(inputs,)`` input for an observation: flattened and normalised."""
        return self.normaliser.normalise(self._arena.observations([observation])[0])

    def act(self, outputs: Array) -> Any:
        """The action that the network's ``(outputs,)`` output stands for."""
        return self._arena.actions(outputs[None])[0]

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        """All rows meet the same starts, so that luck does not rank them."""
        # Each episode has a row of weights, which the stream copies, and a few figures.
        size = self._episodes * (2 * population.nbytes + 64 * len(population))
        job = f"Playing {self._episodes * len(population):,} episodes at once"
        require_memory(size, job, "Use fewer episodes, or a smaller population.")
        starts = np.random.default_rng(seed).integers(FIRST_TEST_SEED, size=self._episodes)
        played = self._play(
            population.repeat(len(starts), axis=0), np.tile(starts, len(population))
        )
        returns = played.returns - self._survival_bonus * played.steps
        return -returns.reshape(len(population), -1).mean(axis=1)

    @property
    def is_solved(self) -> bool:
        """Whether validation has shown the target, so that a learner has no more to gain."""
        return self._best >= self._target

    def solution(self, candidate: Array, loss: float) -> Array | None:
        """A black-box trainer asks this before its epoch ends, so validation is done early."""
        self._scores = self._end_epoch()
        return self.parameters if self.is_solved else None

    def validate(self) -> Scores:
        """Scores of new episodes. The loss is a lower bound on the mean return, negated.

        ``unstable`` counts the epoch's episodes, of either kind, whose simulation broke down.
        """
        scores, self._scores = self._scores or self._end_epoch(), {}
        return scores

    def _end_epoch(self) -> Scores:
        self._epoch += 1
        self.normaliser = self.normalisers[self._epoch] = self._seen
        rng = np.random.default_rng((self._seed, self._epoch, 0, 2))
        starts, returns = rng.integers(FIRST_TEST_SEED, size=_PROOF), np.empty(0)
        for count in _GLANCE, _LOOK, _CHECK, _PROOF:
            played = self._arena.run(self.network, None, starts[len(returns) : count], self._seen)
            returns = np.append(returns, played.returns)
            self._unstable += played.count_unstable()
            may_lead = count < _LOOK and _lower_bound(returns, _LOOK) > self._best
            if not (may_lead or _lower_bound(returns, _PROOF) >= self._target):
                break
        bound = _lower_bound(returns, len(returns))
        self._best = max(self._best, bound)
        unstable, self._unstable = {"unstable": self._unstable} if self._unstable else {}, 0
        return {"loss": -bound, "return": returns.mean(), **unstable}

    def _play(self, rows: Array, seeds: Array) -> Rollout:
        arena = self._arena
        played = arena.run(self.network, rows, seeds, self.normaliser, measure=self._normalise)
        self._unstable += played.count_unstable()
        if self._normalise and played.moments:
            samples, mean, variance = played.moments
            kept = arena.observations.is_measurement
            self._seen = self._seen.merged(Moments(samples, mean * kept, variance * kept))
        return played

    def close(self) -> None:
        self._arena.close()


def _lower_bound(returns: Array, episodes: int) -> float:
    """What so many episodes like these would show the mean return to be at least."""
    return float(returns.mean() - _STANDARD_ERRORS * returns.std(ddof=1) / math.sqrt(episodes))
