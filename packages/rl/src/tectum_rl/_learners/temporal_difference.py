"""Q-learning and SARSA, with or without traces, on a table or on linear features."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import spaces

from tectum import Array, Network, Scores, SpecError
from tectum.settings import Rate, number
from tectum_nn import Dense
from tectum_rl._learners.episodes import Episode, ValueLearner, scores, until_solved
from tectum_rl._problem import ControlProblem

_DEFAULT_FEATURES = 1300
_MOST_CENTRES = 16
_UNBOUNDED, _ASSUMED_BOUND = 1e6, 2.0


@dataclass(frozen=True)
class Q(ValueLearner):
    """Q-learning (Watkins 1989), which learns the values of the greedy policy.

    A step is divided by the features' squared length, so that ``lr`` is the share of an error that
    is corrected, whatever the features. On a table that is the textbook rule, and traces replace.
    """

    lr: Annotated[float, number("above 0 and at most 1", lambda n: 0 < n <= 1)] = 0.5
    _: KW_ONLY
    trace_decay: Rate = 0.0

    on_policy: ClassVar[bool] = False
    normalises: ClassVar[bool] = False

    def hidden_layers(self, observation_space: spaces.Space[Any]) -> list[str]:
        """By default, a Box of few dimensions is seen through a grid of radial basis functions."""
        centres = int(_DEFAULT_FEATURES ** (1 / spaces.flatdim(observation_space)))
        if not isinstance(observation_space, spaces.Box) or centres < 2:
            return []
        low, high = observation_space.low.ravel(), observation_space.high.ravel()
        is_known = (low > -_UNBOUNDED) & (low < high) & (high < _UNBOUNDED)
        low, high = (
            np.where(is_known, low, -_ASSUMED_BOUND),
            np.where(is_known, high, _ASSUMED_BOUND),
        )
        return [f"rbf({low.tolist()}, {high.tolist()}, {min(centres, _MOST_CENTRES)})"]

    def train(
        self, problem: ControlProblem, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        self.require_discrete(problem)
        features = _Features(problem.network)
        for count in until_solved(problem, epoch):
            rng = np.random.default_rng((seed, count))
            weights = problem.parameters.reshape(-1, problem.network.outputs).astype(float)
            played = [
                self._learn(Episode(problem, rng), features, weights, episode, rng)
                for episode in self.numbers(count)
            ]
            problem.parameters[...] = weights.ravel()
            yield scores(played)

    def _learn(
        self,
        episode: Episode,
        features: _Features,
        weights: Array,
        number: int,
        rng: np.random.Generator,
    ) -> Episode:
        features.reset()
        here, trace = features(episode.inputs), np.zeros_like(weights)
        action = self.explore(here @ weights, number, rng)
        while not episode.is_over:
            reward = episode.choose(action)
            there = features(episode.inputs)
            values = there @ weights
            following = self.explore(values, number, rng)
            future = values[following] if self.on_policy else values.max()
            target = reward + (0 if episode.terminated else self.discount * future)
            trace[:, action] += (1 - here @ trace[:, action]) / (here @ here or 1) * here
            weights += self.lr * (target - here @ weights[:, action]) * trace
            # What follows an action that the learnt policy would not take says nothing about it.
            trace *= self.discount * self.trace_decay * (values[following] == future)
            here, action = there, following
        return episode


@dataclass(frozen=True)
class QLambda(Q):
    """Watkins's Q(lambda): an error also corrects earlier steps, back to the last exploring one."""

    _: KW_ONLY
    trace_decay: float = 0.9


@dataclass(frozen=True)
class Sarsa(Q):
    """SARSA (Rummery and Niranjan 1994), which learns the values of the exploring policy."""

    on_policy = True


class _Features:
    """What a network's last layer is given, with a 1 for its bias."""

    def __init__(self, network: Network) -> None:
        *fixed, last = network.layers
        before = Network(network.inputs, fixed, backend=network.backend) if fixed else None
        if not isinstance(last, Dense) or last.activation or (before and before.parameters.size):
            raise SpecError(
                "q, q_lambda and sarsa need values that are linear in the weights: a plain dense "
                "layer, after nothing but fixed features such as rbf. nfq trains hidden layers."
            )
        self._stream = None if before is None else before.stream()
        self._bias = [1.0] if last.bias else []

    def reset(self) -> None:
        if self._stream is not None:
            self._stream.reset()

    def __call__(self, inputs: Array) -> Array:
        return np.append(inputs if self._stream is None else self._stream(inputs), self._bias)
