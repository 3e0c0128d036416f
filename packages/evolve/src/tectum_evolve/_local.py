"""The simplest searches: guessing, climbing, and climbing over weights and masks in turn."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array
from tectum.settings import NonNegative, Size, one_of
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import Share


@dataclass(frozen=True)
class RandomSearch(Optimiser):
    """Independent Gaussian draws around the start, with a share ``keep`` of each left non-zero."""

    sigma: float = 1.0
    _: KW_ONLY
    population: Size = 20
    keep: Share = 1.0

    def start(self, x0: Array) -> State:
        return {"origin": x0.copy()}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        shape = self.population, state["x"].size
        draws = rng.normal(state["origin"], self.sigma, shape) * (rng.random(shape) < self.keep)
        return np.vstack([state["x"], draws]) if needs_incumbents(state) else draws

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        if needs_incumbents(state) or losses.min() < state["loss"]:
            state["x"], state["loss"] = population[losses.argmin()], losses.min()


@dataclass(frozen=True)
class HillClimb(Optimiser):
    """Moves to the best of ``population`` mutants if it is no worse.

    Above ``temperature`` 0 it is simulated annealing, and takes a rise in the loss with
    probability exp(-rise / temperature). Each generation multiplies that by ``cooling``.
    """

    sigma: float = 0.1
    _: KW_ONLY
    population: Size = 1
    temperature: NonNegative = 0.0
    cooling: Share = 1.0

    def start(self, x0: Array) -> State:
        return {}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        mutants = rng.normal(state["x"], self.sigma, (self.population, state["x"].size))
        return np.vstack([mutants, state["x"]]) if needs_incumbents(state) else mutants

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        if needs_incumbents(state):
            state["loss"], losses = losses[-1], losses[:-1]
        allowance = self.temperature * self.cooling ** state["generation"] * rng.exponential()
        if losses.min() <= state["loss"] + allowance:
            state["x"], state["loss"] = population[losses.argmin()], losses.min()


@dataclass(frozen=True)
class Memetic(Optimiser):
    """Searches weights, and a mask that switches them off (Togelius et al. 2008).

    A round mutates the ``outer`` one of the two in each of ``population`` parents, and climbs in
    the other for ``steps`` generations. The best of parents and children start the next round.
    """

    sigma: float = 0.1
    _: KW_ONLY
    outer: Annotated[str, one_of("mask", "weights")] = "mask"
    population: Size = 1
    steps: Size = 50
    flip: Share = 0.05
    """The chance that a mutation of the mask flips each switch."""

    def start(self, x0: Array) -> State:
        """A genome is a row of weights over a row of switches. Parents come before children."""
        genomes = np.tile([x0, np.ones_like(x0)], (2 * self.population, 1, 1))
        return {"genomes": genomes, "losses": np.full(len(genomes), np.inf)}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        parents, children = np.split(state["genomes"], 2)
        is_new_round = self._step(state) == 0
        state["trials"] = trials = (parents if is_new_round else children).copy()
        count, _, n = trials.shape
        if is_new_round == (self.outer == "mask"):
            flips = rng.random((count, n)) < self.flip
            # A child with its parent's mask climbs on; a climbing step that flips none is wasted.
            flips[np.arange(count), rng.integers(n, size=count)] |= not is_new_round
            trials[:, 1] = trials[:, 1] != flips
        else:
            trials[:, 0] += rng.normal(0, self.sigma, (count, n))
        if needs_incumbents(state):
            trials = np.vstack([trials, state["genomes"]])
        return trials.prod(axis=1)

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        trials, genomes, known = state.pop("trials"), state["genomes"], state["losses"]
        count, step = len(trials), self._step(state)
        if needs_incumbents(state):
            losses, known[:] = losses[:count], losses[count:]
        taken = (losses <= known[count:]) | (step == 0)
        genomes[count:][taken], known[count:][taken] = trials[taken], losses[taken]
        state["x"] = genomes[known.argmin()].prod(axis=0)
        if step == self.steps:
            order = np.lexsort([genomes[:, 1].sum(axis=1), known])  # a tie goes to the sparser
            state["genomes"], state["losses"] = genomes[order], known[order]

    def _step(self, state: State) -> int:
        return state["generation"] % (self.steps + 1)


def needs_incumbents(state: State) -> bool:
    """Whether the points held so far have no loss that this generation's can be compared with."""
    return state["noisy"] or state["generation"] == 0
