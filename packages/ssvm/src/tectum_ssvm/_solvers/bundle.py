"""Cutting planes on the whole risk: a pass over the examples gives one cut."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from tectum import Array, Scores
from tectum.settings import Size
from tectum_ssvm._planes import add_slopes
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._regulariser import inner
from tectum_ssvm._solvers import qp
from tectum_ssvm._solvers.solver import Bounds, Solver, State
from tectum_ssvm._surrogates import Hinge

_NEW_SHARE = 0.1


class _Cuts(NamedTuple):
    """Planes offset - slope·w that lie below the risk, less its value with no violation."""

    slopes: sp.csr_array
    offsets: Array
    products: Array
    idle: Array

    @classmethod
    def restore(cls, state: State, size: int) -> Self:
        values, indices, starts, offsets, products, idle = state["cuts"]
        slopes = sp.csr_array((values, indices, starts), (len(offsets), size))
        return cls(slopes, offsets, products, idle)

    def store(self, state: State) -> None:
        state["cuts"] = [self.slopes.data, self.slopes.indices, self.slopes.indptr, *self[1:]]

    def take(self, kept: Array) -> "_Cuts":
        products = self.products[np.ix_(kept, kept)]
        return _Cuts(self.slopes[kept], self.offsets[kept], products, self.idle[kept])

    def extended(self, problem: StructuredProblem, slope: Array, offset: float) -> "_Cuts":
        row = sp.csr_array(slope[None])
        slopes = sp.vstack([self.slopes, row], "csr")
        products = np.pad(self.products, (0, 1))
        products[-1] = products[:, -1] = qp.gram(problem.regulariser, slopes, row)[:, 0]
        return _Cuts(slopes, np.append(self.offsets, offset), products, np.append(self.idle, 0))


@dataclass(frozen=True, kw_only=True)
class BMRM(Solver):
    """The bundle method for regularised risk minimisation (Teo et al. 2010), for any convex loss.

    It departs from the paper in cutting near the best weights so far, a tenth of the way to the
    QP's solution, which takes far fewer cuts. A cut goes after ``patience`` epochs without mass.
    """

    patience: Size = 20

    takes_constraints = True

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        bounds, regulariser, size = Bounds(problem, state), problem.regulariser, problem.oracle.size
        rows, total = np.arange(problem.oracle.examples), problem.costs.sum()
        floor = float(problem.loss.value(np.zeros(1))[0])

        def cut(cuts: _Cuts, weights: Array) -> None:
            # Cuts are taken on the mean risk, so that their scale is that of one example.
            found, violations, objective = problem.survey(weights)
            factors = problem.costs / total * problem.loss.gradient(violations) * (violations > 0)
            slope = np.zeros(size)
            add_slopes(problem.oracle, rows, found, factors, slope)
            penalty = regulariser.value(weights)
            risk = (objective - penalty) / total - floor
            if not problem.oracle.exact:
                known = (cuts.offsets - cuts.slopes @ weights).max(initial=risk)
                objective = penalty + total * (known + floor)
            bounds.offer(weights, objective)
            cuts.extended(problem, slope, risk + inner(slope, weights)).store(state)

        if not epoch:
            none = _Cuts(sp.csr_array((0, size)), np.zeros(0), np.zeros((0, 0)), np.zeros(0, int))
            cut(none, qp.nearest_allowed(regulariser, problem.parameters))
        while not bounds.are_close:
            cuts = _Cuts.restore(state, size)
            planes = qp.Planes(cuts.slopes, cuts.offsets, 0 * cuts.idle, np.array([total]))
            masses, weights, least = qp.solve(regulariser, planes, np.zeros(size), cuts.products)
            bounds.raise_floor(total * (inner(masses, cuts.offsets) + floor) + least)
            cuts = cuts._replace(idle=np.where(masses > 0, 0, cuts.idle + 1))
            kept = cuts.take(np.flatnonzero(cuts.idle <= self.patience))
            cut(kept, bounds.toward_best(weights, _NEW_SHARE))
            yield bounds.scores()


@dataclass(frozen=True, kw_only=True)
class OneSlack(BMRM):
    """The 1-slack algorithm (Joachims, Finley and Yu 2009), which is BMRM on the hinge."""

    losses = Hinge
