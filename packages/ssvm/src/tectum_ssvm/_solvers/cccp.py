"""The concave-convex procedure, for latent models."""

import copy
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import tectum
from tectum import Scores, SpecError
from tectum.settings import Size
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._solvers.solver import Solver, State, default_trainer


@dataclass(frozen=True)
class CCCP(Solver):
    """Alternates between training and choosing the hidden values (Yu and Joachims 2009).

    In each epoch the ``inner`` trainer has up to ``inner_epochs`` on fixed hidden values. The run
    ends when the objective changes by less than ``tol``. That optimum is local, so it has no gap.
    """

    inner: Any = None
    inner_epochs: Size = 1000

    @classmethod
    def obstacle(cls, problem: StructuredProblem) -> str:
        return "" if problem.oracle.impute else "a model with no latent variable"

    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        impute, weights = problem.oracle.impute, problem.parameters
        assert impute is not None
        # At zero all hidden values tie, so the structure's own first guess stands.
        convex = _fixed(problem, impute(weights) if epoch or weights.any() else problem.oracle)
        trainer = tectum.trainers.build(self.inner or default_trainer(convex))
        if not isinstance(trainer, Solver):
            raise SpecError(f"inner takes a trainer of structured SVMs, not {self.inner}.")
        while state.get("change", math.inf) > problem.tol:
            before = state.get("objective") or convex.survey(weights).objective
            *_, last = itertools.islice(
                trainer.train(convex, {}, seed + epoch, 0), self.inner_epochs
            )
            epoch += 1
            convex = _fixed(problem, impute(weights))
            objective = convex.survey(weights).objective
            fall = (before - objective) / before if before else 0.0
            state.update(objective=objective, change=max(fall, last.get("gap", 0.0)))
            yield dict(state)


def _fixed(problem: StructuredProblem, oracle: Oracle) -> StructuredProblem:
    """The convex problem with this oracle's hidden values. It trains the very same weights."""
    convex = copy.copy(problem)
    convex.oracle, convex.earlier = replace(oracle, impute=None), None
    convex.tol = problem.tol / 2
    return convex
