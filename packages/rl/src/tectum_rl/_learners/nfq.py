"""Neural fitted Q iteration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

import tectum
from tectum import Array, Network, Scores, SpecError, Value, ops
from tectum.settings import Size
from tectum_nn import RProp
from tectum_rl._learners.episodes import Episode, ValueLearner, scores, until_solved
from tectum_rl._problem import ControlProblem

Values = tuple[Value, ...]


@dataclass(frozen=True, kw_only=True)
class NFQ(ValueLearner):
    """Fit a network to one-step targets on all remembered steps, over and over (Riedmiller 2005).

    Unlike the paper's, the network has an output for each action, and is not started afresh for
    each fit.
    """

    discount: float = 0.95
    decay: float = 0.99
    episodes: int = 10
    sweeps: Size = 10
    """How often in an epoch the targets are renewed."""
    updates: Size = 20
    """The steps of RProp in each sweep."""
    memory: Size = 20_000
    """The most steps that are kept. Beyond that, a random choice of them is."""

    def hidden_layers(self, observation_space: spaces.Space[Any]) -> list[str]:
        return ["dense(32, 'tanh')", "dense(32, 'tanh')"]

    def train(
        self, problem: ControlProblem, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        self.require_discrete(problem)
        if problem.network.state_size:
            raise SpecError("nfq learns from single steps, so it cannot train recurrent layers.")
        regression = _Regression(problem.network)
        for count in until_solved(problem, epoch):
            rng = np.random.default_rng((seed, count))
            played, steps = self._play(problem, count, rng)
            state["steps"] = self._remember(state.get("steps"), steps, rng)
            before, action, reward, after, goes_on = state["steps"]
            for _ in range(self.sweeps):
                future = problem.network(after).max(axis=1, keepdims=True)
                target = reward + self.discount * goes_on * future
                regression.fit((before, action, target), self.updates)
            yield scores(played)

    def _play(
        self, problem: ControlProblem, epoch: int, rng: np.random.Generator
    ) -> tuple[list[Episode], list[Array]]:
        """The episodes, and their steps as five tables with a row for each."""
        values, played, steps = problem.network.stream(), [], []
        for number in self.numbers(epoch):
            played.append(episode := Episode(problem, rng))
            while not episode.is_over:
                before = episode.inputs
                action = self.explore(values(before), number, rng)
                reward = episode.choose(action)
                steps.append((before, [action], [reward], episode.inputs, [not episode.terminated]))
        return played, [np.array(part, problem.network.dtype) for part in zip(*steps, strict=True)]

    def _remember(
        self, old: list[Array] | None, new: list[Array], rng: np.random.Generator
    ) -> list[Array]:
        tables = [np.concatenate(pair) for pair in zip(old, new, strict=True)] if old else new
        kept = rng.permutation(len(tables[0]))[: self.memory]
        return [table[kept] for table in tables]


class _Regression:
    """Least squares on the outputs of the actions that were taken."""

    def __init__(self, network: Network) -> None:
        self._network, self._rule = network, RProp(0.01, max_step=1.0)
        self._update = tectum.compile(self._traced_update, network.backend, dtype=network.dtype)

    def _traced_update(
        self, weights: Value, state: Values, examples: Values
    ) -> tuple[Value, Values]:
        inputs, action, target = examples
        values = self._network.trace(weights, inputs).output
        error = ops.sum(values * ops.one_hot(action, values.width)) - target
        settings = tuple(map(ops.constant, self._rule.settings()))
        return self._rule.update(weights, ops.grad(error**2, weights), state, settings)

    def fit(self, examples: tuple[Array, ...], updates: int) -> None:
        network, backend = self._network, self._network.backend
        buffers = tuple(backend.asarray(table, network.dtype) for table in examples)
        weights, state = network.parameters, self._rule.initial_state(network.parameters.size)
        for _ in range(updates):
            weights, state = self._update(weights, state, buffers)
        network.parameters = backend.to_numpy(weights)
