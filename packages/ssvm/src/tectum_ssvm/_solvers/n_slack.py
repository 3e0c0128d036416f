"""Cutting planes with a slack for each example."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from tectum import Array, Scores
from tectum.settings import Size
from tectum_ssvm._planes import slope_matrix
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers import qp
from tectum_ssvm._solvers.solver import Bounds, Solver, State
from tectum_ssvm._solvers.working_set import WorkingSet
from tectum_ssvm._surrogates import QuadraticSurrogate

_PATIENCE = 3
_NEW_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class NSlack(Solver):
    """The n-slack algorithm (Tsochantaridis et al. 2005).

    An epoch solves the QP over the working sets, and then adds each example's most violated plane.
    A QP of more than ``block`` planes is not solved outright: examples are dealt into blocks of
    about that many, and each block is solved once while the others are held.
    """

    block: Size = 200

    losses = QuadraticSurrogate
    takes_constraints = True

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        bounds = Bounds(problem, state)

        def search(planes: WorkingSet, weights: Array) -> None:
            planes, survey = planes.extended(problem, weights)
            bounds.offer(weights, survey.objective)
            planes.store(state)

        if not epoch:
            start = qp.nearest_allowed(problem.regulariser, problem.parameters)
            search(WorkingSet.first(problem), start)
        while not bounds.are_close:
            epoch += 1
            planes = WorkingSet.restore(state)
            solution = self._improve(problem, planes, np.random.default_rng((seed, epoch)))
            idle = np.where(solution.masses > 0, 0, planes.idle + 1)
            planes = planes._replace(masses=solution.masses, idle=idle)
            bounds.raise_floor(planes.gain(problem) + solution.least)
            kept = planes.take(np.flatnonzero(idle <= _PATIENCE))
            search(kept, bounds.toward_best(solution.weights, _NEW_SHARE))
            yield bounds.scores()

    def _improve(
        self, problem: StructuredProblem, planes: WorkingSet, random: np.random.Generator
    ) -> qp.Solution:
        loss = cast(QuadraticSurrogate, problem.loss)
        masses, pull = planes.masses.copy(), planes.pull(problem)
        for places in self._blocks(planes, problem.oracle.examples, random):
            block = planes.take(places)
            examples, groups = np.unique(block.rows, return_inverse=True)
            slopes = slope_matrix(problem.oracle, block.rows, block.labellings)
            costs, offsets = problem.costs[examples], block.labellings.losses
            pull -= slopes.T @ (block.masses * costs[groups])
            program = qp.Planes(slopes, offsets, groups, costs, loss.steepest, loss.width)
            solution = qp.solve(problem.regulariser, program, pull)
            masses[places] = solution.masses
            pull += slopes.T @ (solution.masses * costs[groups])
        return solution._replace(masses=masses)

    def _blocks(
        self, planes: WorkingSet, examples: int, random: np.random.Generator
    ) -> list[Array]:
        """The places of the planes in each block. No example is split."""
        turns = random.permutation(examples)[planes.rows]
        places = np.argsort(turns, kind="stable")
        turns = turns[places]
        blocks = np.searchsorted(turns, turns) // self.block
        return np.split(places, np.flatnonzero(np.diff(blocks)) + 1)
