"""How a learner plays an episode, and how one that learns values explores."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from gymnasium.spaces import Discrete

from tectum import Array, Scores, SpecError
from tectum.settings import Checked, NonNegative, Rate, Size
from tectum_rl._problem import ControlProblem


class Episode:
    """One episode in progress. ``inputs`` is what the network sees now."""

    def __init__(self, problem: ControlProblem, rng: np.random.Generator) -> None:
        self._problem = problem
        seed = int(rng.integers(1 << 31))  # higher seeds are kept for reported scores
        self.inputs = problem.observe(problem.environment.reset(seed=seed)[0])
        self.rewards: list[float] = []
        self.terminated = self.is_over = False
        """Only a terminated episode has no future. One that was cut short is just over."""

    def act(self, outputs: Array) -> float:
        """Take the action that these outputs of the network stand for, and return its reward."""
        problem = self._problem
        observation, reward, ended, truncated, _ = problem.environment.step(problem.act(outputs))
        self.inputs, self.terminated = problem.observe(observation), bool(ended)
        self.rewards.append(float(reward))
        self.is_over = bool(ended or truncated or len(self.rewards) >= problem.max_steps)
        return self.rewards[-1]

    def choose(self, action: int) -> float:
        """Take a discrete action, counted from 0."""
        return self.act(np.arange(self._problem.network.outputs) == action)


def until_solved(problem: ControlProblem, epoch: int) -> Iterator[int]:
    """The epochs from this one on, until validation has proved the problem's target."""
    return itertools.takewhile(lambda _: not problem.is_solved, itertools.count(epoch))


def scores(episodes: Sequence[Episode]) -> Scores:
    """The mean return while exploring, and the steps that were taken in all."""
    mean = sum(sum(episode.rewards) for episode in episodes) / len(episodes)
    return {"loss": -mean, "return": mean, "steps": sum(len(one.rewards) for one in episodes)}


def boltzmann(preferences: Array, rng: np.random.Generator) -> int:
    """Draw from the softmax of ``preferences``, by the Gumbel-max trick."""
    return int((preferences + rng.gumbel(size=len(preferences))).argmax())


@dataclass(frozen=True, kw_only=True)
class ValueLearner(Checked):
    """The settings of a learner whose network has an output for the value of each action."""

    solves: ClassVar[str] = "episodic"

    discount: Rate = 0.99
    epsilon: Rate = 0.3
    """The share of actions that are drawn uniformly."""
    temperature: NonNegative = 0.0
    """The others are drawn from the softmax of value / temperature; at 0 they are greedy."""
    decay: Rate = 0.995
    """Each episode multiplies ``epsilon`` and ``temperature`` by this."""
    episodes: Size = 20
    """In an epoch."""

    def explore(self, values: Array, episode: int, rng: np.random.Generator) -> int:
        """An action for the episode of this number. Ties are broken at random."""
        boldness = self.decay**episode
        if rng.random() < self.epsilon * boldness:
            return int(rng.integers(len(values)))
        gaps = values - values.max()
        if (temperature := self.temperature * boldness) > np.finfo(np.float32).tiny:
            return boltzmann(gaps.astype(float) / temperature, rng)
        return boltzmann(np.where(gaps < 0, -np.inf, 0), rng)

    def numbers(self, epoch: int) -> range:
        """The numbers of an epoch's episodes."""
        return range(epoch * self.episodes, (epoch + 1) * self.episodes)

    def require_discrete(self, problem: ControlProblem) -> None:

        if not isinstance(space := problem.environment.action_space, Discrete):
            raise SpecError(
                f"{type(self).__name__} needs Discrete actions, and these are {space}. "
                "Use reinforce, or a black-box trainer such as cmaes."
            )
