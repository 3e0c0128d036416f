"""Methods that breed a ranked population: evolution strategies, the genetic algorithm, NSGA-II."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np

from tectum import Array, DataError
from tectum.settings import Flag, Rate, Size, one_of
from tectum_evolve._pareto import crowding, fronts
from tectum_evolve._search import Optimiser, State
from tectum_evolve._shared import Count, Several, Share


@dataclass(frozen=True)
class Breeding(Optimiser):
    """Keeps genomes, best first. A genome is a candidate and then the log of its own sigma."""

    _: KW_ONLY
    population: Several = 50

    @property
    @abstractmethod
    def survivors(self) -> int:
        """How many of the best compete with their children."""

    @abstractmethod
    def breed(self, ranked: Array, rng: np.random.Generator) -> Array: ...

    def order(self, losses: Array) -> Array:
        return np.argsort(losses, kind="stable")

    def start(self, x0: Array) -> State:
        return {}

    def propose(self, state: State, rng: np.random.Generator) -> Array:
        if state["generation"] == 0:
            points = rng.normal(state["x"], self.sigma, (self.population, state["x"].size))
            points[0] = state["x"]
            pool = np.column_stack([points, np.full(len(points), math.log(self.sigma))])
        else:
            pool = np.vstack([self.breed(state["ranked"], rng), state["ranked"][: self.survivors]])
        state["pool"] = pool
        return pool[: None if state["noisy"] else self.population, :-1]

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        pool = state.pop("pool")
        if unasked := len(pool) - len(losses):
            losses = np.concatenate([losses, state["losses"][:unasked]])
        kept = self.order(losses)[: self.population]
        state["ranked"], state["losses"] = pool[kept], losses[kept]
        state["x"] = pool[kept[0], :-1]


@dataclass(frozen=True)
class ES(Breeding):
    """The (parents, population) evolution strategy (Schwefel 1977), or with ``elitist`` the plus.

    With ``adapt``, each child inherits a sigma and mutates that too.
    """

    _: KW_ONLY
    parents: Size | None = None
    """A quarter of the population, if left out."""
    elitist: Flag = False
    adapt: Flag = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self._parents <= self.population, "parents", "at most population")

    @property
    def _parents(self) -> int:
        return self.parents or math.ceil(self.population / 4)

    @property
    def survivors(self) -> int:
        return self._parents if self.elitist else 0

    def breed(self, ranked: Array, rng: np.random.Generator) -> Array:
        children = ranked[: self._parents].take(range(self.population), axis=0, mode="wrap")
        points, log_sigma = children[:, :-1], children[:, -1:]
        if self.adapt:
            log_sigma += rng.normal(0, points.shape[1] ** -0.5, log_sigma.shape)
        points += np.exp(log_sigma) * rng.standard_normal(points.shape)
        return children


@dataclass(frozen=True)
class GA(Breeding):
    """A genetic algorithm (Holland 1975) on real genes.

    Parents come from the ``top`` share, or each wins a ``tournament`` of so many. A child's genes
    mutate by ``sigma`` with the chance ``mutation``. The ``elite`` best (None: all) live on.
    """

    _: KW_ONLY
    top: Share = 0.2
    tournament: Size | None = None
    crossover: Annotated[str, one_of("one_point", "uniform", "sbx")] = "one_point"
    mutation: Rate = 0.1
    elite: Count | None = 1

    @property
    def survivors(self) -> int:
        return self.population if self.elite is None else self.elite

    def breed(self, ranked: Array, rng: np.random.Generator) -> Array:
        eligible = len(ranked) if self.tournament else math.ceil(self.top * len(ranked))
        picks = rng.integers(eligible, size=(self.tournament or 1, 2, self.population))
        children, mates = ranked[picks.min(axis=0)]
        genes = children[:, :-1]
        genes += self._from_mate(genes.shape, rng) * (mates[:, :-1] - genes)
        genes += rng.normal(0, self.sigma, genes.shape) * (rng.random(genes.shape) < self.mutation)
        return children

    def _from_mate(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """How far each gene moves to the second parent's."""
        if self.crossover == "one_point":
            return np.arange(shape[1]) >= rng.integers(1, max(2, shape[1]), (shape[0], 1))
        sides = rng.choice([-1, 1], shape)
        # Simulated binary crossover (Deb & Agrawal 1995) with index 15: its log spread is Laplace.
        spread = np.exp(rng.laplace(0, 1 / 16, shape)) if self.crossover == "sbx" else 1
        return (1 + sides * spread) / 2


@dataclass(frozen=True)
class NSGA2(GA):
    """NSGA-II (Deb et al. 2002), for a row of losses from each candidate.

    The last ``constraints`` of a row must be at most 0, and less violation wins before all else.
    """

    _: KW_ONLY
    population: int = 100
    tournament: int | None = 2
    crossover: str = "sbx"
    elite: int | None = None
    constraints: Count = 0

    multi_objective = True

    def order(self, losses: Array) -> Array:
        objectives, violation = self._split(losses)
        front, room = fronts(objectives, violation), np.zeros(len(losses))
        for level in np.unique(front[np.isfinite(objectives).all(axis=1)]):
            room[front == level] = crowding(objectives[front == level])
        return np.lexsort([objectives[:, 0], -room, front])

    def update(
        self, state: State, population: Array, losses: Array, rng: np.random.Generator
    ) -> None:
        losses = losses.reshape(len(losses), -1)
        # A generation in which every evaluation failed cannot tell how many objectives there are.
        known = state.get("losses", losses)
        width = max(losses.shape[1], known.shape[1], 1 + self.constraints)
        losses, state["losses"] = (
            np.full((len(rows), width), np.inf) if np.isinf(rows).all() else rows
            for rows in (losses, known)
        )
        super().update(state, population, losses, rng)
        objectives, violation = self._split(state["losses"])
        best = np.flatnonzero(fronts(objectives, violation) == 0)
        best = best[np.unique(objectives[best], axis=0, return_index=True)[1]]
        state["front"] = {
            "x": state["ranked"][best, :-1],
            "losses": objectives[best],
            "violation": violation[best[0]],
        }

    def _split(self, losses: Array) -> tuple[Array, Array]:
        count = losses.shape[1] - self.constraints
        if count < 1:
            raise DataError(
                f"nsga2(constraints={self.constraints}) needs the objectives and then the "
                f"constraints from each candidate, but got only {losses.shape[1]} numbers."
            )
        violation = losses[:, count:].clip(0).sum(axis=1)
        return losses[:, :count], np.where(np.isfinite(losses).all(axis=1), violation, np.inf)
