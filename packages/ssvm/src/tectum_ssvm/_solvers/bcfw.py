"""Block-coordinate Frank-Wolfe."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tectum import Array, Scores
from tectum.settings import Size
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers.pairwise import Sweeper
from tectum_ssvm._solvers.solver import Bounds, Solver, State
from tectum_ssvm._solvers.working_set import WorkingSet
from tectum_ssvm._surrogates import QuadraticSurrogate

_NEW_SHARE = 0.5
_OF_OWN_GAP, _OF_MEAN_GAP = 0.25, 0.01
"""Cached planes spare a search if they show these shares of the last gaps, as in the paper."""


@dataclass(frozen=True, kw_only=True)
class BCFW(Solver):
    """Block-coordinate Frank-Wolfe with pairwise steps, gap sampling and caching.

    It follows Lacoste-Julien et al. 2013 and Osokin et al. 2016. An epoch is ``passes`` passes of
    steps, and then a search of all examples at once, which proves the gap and fills the cache.

    It departs from the papers in three ways. An example's dual is a short list of outputs, and no
    vector. Examples are drawn by the square root of their gaps, which are noisy. And the gap is
    proved halfway between the latest weights and the best, in place of a running average.
    """

    passes: Size = 8

    losses = QuadraticSurrogate

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        bounds = Bounds(problem, state)
        planes = WorkingSet.restore(state) if epoch else WorkingSet.first(problem)
        if not epoch and problem.parameters.any():
            planes, survey = planes.extended(problem, problem.parameters)
            bounds.offer(problem.parameters, survey.objective)
        weights, _ = problem.regulariser.displaced(planes.pull(problem))
        scratch, between = np.zeros(len(weights)), np.empty(len(weights))
        while not bounds.are_close:
            epoch += 1
            sweeper = Sweeper(problem, planes, self.passes, weights, scratch)
            self._sweep(problem, sweeper, np.random.default_rng((seed, epoch)), epoch == 1)
            planes = sweeper.planes()
            # Made afresh from the dual, the weights carry no drift and need not be saved.
            weights, least = problem.regulariser.displaced(planes.pull(problem))
            bounds.raise_floor(planes.gain(problem) + least)
            point = (
                bounds.toward_best(weights, _NEW_SHARE, between)
                if "objective" in state
                else weights
            )
            planes, survey = planes.extended(problem, point)
            bounds.offer(point, survey.objective)
            planes.store(state)
            yield bounds.scores()

    def _sweep(
        self,
        problem: StructuredProblem,
        sweeper: Sweeper,
        random: np.random.Generator,
        is_first: bool,
    ) -> None:
        everyone, gaps = np.flatnonzero(problem.costs), sweeper.gaps
        # Every later epoch begins just after a search of all the examples.
        enough = np.full(len(gaps), np.inf if is_first else -np.inf)
        sweeper.visit(random.permutation(everyone), enough)
        for _ in range(self.passes - 1):
            if gaps.any():
                enough = np.maximum(_OF_OWN_GAP * gaps, _OF_MEAN_GAP * gaps.mean())
                sweeper.visit(_draw(np.sqrt(gaps), len(everyone), random), enough)


def _draw(odds: Array, count: int, random: np.random.Generator) -> Array:
    """Indices in random order, each as often as its odds ask, to within one."""
    totals = np.cumsum(odds)
    marks = (np.arange(1, count + 1) - random.random()) / count * totals[-1]
    return random.permutation(np.searchsorted(totals, marks))
