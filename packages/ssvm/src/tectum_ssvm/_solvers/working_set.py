"""The dual of the n-slack problem: some outputs of each example, and a mass on each."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from tectum import Array
from tectum_ssvm._oracle import Labellings
from tectum_ssvm._planes import add_slopes, heights
from tectum_ssvm._problem import StructuredProblem, Survey
from tectum_ssvm._solvers.solver import State
from tectum_ssvm._surrogates import QuadraticSurrogate


class WorkingSet(NamedTuple):
    """Planes in order of example. The truth is left out, and holds whatever mass remains."""

    rows: Array
    """The example of each."""
    labellings: Labellings
    masses: Array
    """The dual variables, as shares of their example's C."""
    idle: Array
    """How many times in a row each has been found to have no mass."""

    @classmethod
    def empty(cls) -> WorkingSet:
        nothing = Labellings(np.zeros(0, np.int32), np.zeros(1, np.int64), np.zeros(0))
        return cls(np.zeros(0, np.int64), nothing, np.zeros(0), np.zeros(0, np.int32))

    @classmethod
    def first(cls, problem: StructuredProblem) -> WorkingSet:
        """That of an earlier run on the same examples, if there is one."""
        if not problem.earlier or "planes" not in problem.earlier.state:
            return cls.empty()
        planes = cls.restore(problem.earlier.state)
        planes = planes.take(np.flatnonzero(problem.costs[planes.rows]))
        excess = planes.totals(problem) / cast(QuadraticSurrogate, problem.loss).steepest
        return planes._replace(masses=planes.masses / np.maximum(excess, 1)[planes.rows])

    @classmethod
    def restore(cls, state: State) -> WorkingSet:
        rows, codes, offsets, losses, masses, idle = state["planes"]
        return cls(rows, Labellings(codes, offsets, losses), masses, idle)

    def store(self, state: State) -> None:
        state["planes"] = [self.rows, *self.labellings, self.masses, self.idle]

    def take(self, places: Array) -> WorkingSet:
        labellings = self.labellings.take(places)
        return WorkingSet(self.rows[places], labellings, self.masses[places], self.idle[places])

    def totals(self, problem: StructuredProblem) -> Array:
        """The mass that each example has moved off its truth."""
        return np.bincount(self.rows, self.masses, problem.oracle.examples)

    def pull(self, problem: StructuredProblem) -> Array:
        """The sum of the slopes, each times its dual variable."""
        total = np.zeros(problem.oracle.size)
        factors = self.masses * problem.costs[self.rows]
        add_slopes(problem.oracle, self.rows, self.labellings, factors, total)
        return total

    def gain(self, problem: StructuredProblem) -> float:
        """The terms of the dual objective that do not hold the weights."""
        width = cast(QuadraticSurrogate, problem.loss).width
        losses = np.bincount(self.rows, self.masses * self.labellings.losses, len(problem.costs))
        return float((problem.costs * (losses - width * self.totals(problem) ** 2 / 2)).sum())

    def extended(self, problem: StructuredProblem, weights: Array) -> tuple[WorkingSet, Survey]:
        """Search every example, and add each output whose plane tops all those that it has."""
        survey = problem.survey(weights)
        known = np.zeros(problem.oracle.examples)
        np.maximum.at(
            known, self.rows, heights(problem.oracle, self.rows, self.labellings, weights)
        )
        new = np.flatnonzero((survey.violations > known) & (problem.costs > 0))
        joined = WorkingSet(
            np.concatenate([self.rows, new]),
            self.labellings.followed_by(survey.found.take(new)),
            np.concatenate([self.masses, np.zeros(len(new))]),
            np.concatenate([self.idle, np.zeros(len(new), np.int32)]),
        )
        if not problem.oracle.exact:
            violations = np.maximum(survey.violations, known)
            survey = Survey(survey.found, violations, problem.objective(weights, violations))
        return joined.take(np.argsort(joined.rows, kind="stable")), survey
