"""The likelihood-ratio policy gradient."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces
from scipy.signal import lfilter
from scipy.special import softmax

import tectum
from tectum import Array, Scores, SpecError
from tectum.settings import Checked, Positive, Rate, Size, whole
from tectum_nn import Adam
from tectum_rl._learners.episodes import Episode, boltzmann, scores, until_solved
from tectum_rl._problem import ControlProblem


class _Sample(NamedTuple):
    """An episode, with a row for each step."""

    episode: Episode
    inputs: Array
    by_output: Array
    """The slope of the action's log probability in the network's outputs."""
    by_log_sigma: Array


@dataclass(frozen=True)
class Reinforce(Checked):
    """REINFORCE (Williams 1992), for any network that can stream, with steps by Adam.

    Discrete actions are drawn from the softmax of the outputs. Those of a Box are Gaussian about
    them, with a deviation for each that starts at ``sigma`` and is learnt. An action is credited
    with the rewards after it (Baxter and Bartlett 2001), less what the batch's other episodes
    gained from that step on.
    """

    solves: ClassVar[str] = "episodic"

    lr: Positive = 0.02
    _: KW_ONLY
    discount: Rate = 0.99
    sigma: Positive = 0.5
    batch_size: Annotated[int, whole("a whole number of at least 2", 2)] = 8
    """The episodes in an update."""
    updates: Size = 4
    """In an epoch."""

    def train(
        self, problem: ControlProblem, state: dict[str, Any], seed: int, epoch: int
    ) -> Iterator[Scores]:
        network, space, rule = problem.network, problem.environment.action_space, Adam(self.lr)
        if not isinstance(space, spaces.Discrete | spaces.Box):
            raise SpecError(
                f"Reinforce needs Discrete or Box actions, and these are {space}. "
                "Use a black-box trainer such as cmaes."
            )
        size, to_numpy = network.parameters.size, network.backend.to_numpy
        state.setdefault("log_sigma", np.full(network.outputs, np.log(self.sigma)))
        state.setdefault("rule", list(rule.initial_state(size + network.outputs)))
        update = tectum.compile(rule.update, network.backend, dtype=network.dtype)
        for count in until_solved(problem, epoch):
            rng, played = np.random.default_rng((seed, count)), []
            for _ in range(self.updates):
                sigma = np.exp(state["log_sigma"]) if isinstance(space, spaces.Box) else None
                batch = [_sample(problem, sigma, rng) for _ in range(self.batch_size)]
                weights = np.concatenate([network.parameters, state["log_sigma"]])
                slope = self._gradient(network, batch)
                weights, moments = update(weights, -slope, tuple(state["rule"]), rule.settings())
                problem.parameters[...], state["log_sigma"] = np.split(to_numpy(weights), [size])
                state["rule"] = list(map(to_numpy, moments))
                played += [sample.episode for sample in batch]
            yield scores(played)

    def _gradient(self, network: tectum.Network, batch: Sequence[_Sample]) -> Array:
        """Of the mean return, in the parameters and then the logarithms of the deviations."""
        credits = advantages([sample.episode.rewards for sample in batch], self.discount)
        pairs = list(zip(credits, batch, strict=True))
        _, pullback = network.vjp([sample.inputs for sample in batch])
        by_parameter = pullback([credit[:, None] * sample.by_output for credit, sample in pairs])
        by_log_sigma = sum(credit @ sample.by_log_sigma for credit, sample in pairs)
        return np.concatenate([by_parameter, by_log_sigma]) / len(batch)


def advantages(rewards: Sequence[Sequence[float]], discount: float) -> list[Array]:
    """Each step's discounted return, less the mean of the other episodes' from the same step.

    An episode has no part in its own baseline, which therefore adds no bias.

    >>> [one.tolist() for one in advantages([[1, 2], [4]], discount=0.5)]
    [[-2.0, 2.0], [2.0]]
    """
    padded = np.zeros((len(rewards), max(map(len, rewards))))
    for row, episode in zip(padded, rewards, strict=True):
        row[: len(episode)] = episode
    to_come = lfilter([1], [1, -discount], padded[:, ::-1])[:, ::-1]
    gains = to_come - (to_come.sum(axis=0) - to_come) / (len(rewards) - 1)
    return [row[: len(episode)] for row, episode in zip(gains, rewards, strict=True)]


def _sample(problem: ControlProblem, sigma: Array | None, rng: np.random.Generator) -> _Sample:
    episode, policy, steps = Episode(problem, rng), problem.network.stream(), []
    while not episode.is_over:
        inputs, outputs = episode.inputs, policy(episode.inputs)
        if sigma is None:
            episode.choose(action := boltzmann(outputs, rng))
            slopes = (np.arange(len(outputs)) == action) - softmax(outputs), 0 * outputs
        else:
            noise = rng.standard_normal(len(outputs))
            episode.act(outputs + sigma * noise)
            slopes = noise / sigma, noise**2 - 1
        steps.append((inputs, *slopes))
    return _Sample(episode, *map(np.array, zip(*steps, strict=True)))
