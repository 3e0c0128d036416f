"""What the solvers share: saying what they can take, and keeping the bounds on the optimum."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

import tectum
from tectum import Array, DivergenceError, PluginError, Scores, SpecError
from tectum.settings import Checked
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._surrogates import Surrogate

State = dict[str, Any]


class Solver(Checked, ABC):
    """A trainer for a ``StructuredProblem``."""

    solves: ClassVar[str] = "structured"
    losses: ClassVar[type] = Surrogate
    """The kind of loss that it takes, which must also be convex."""
    takes_constraints: ClassVar[bool] = False
    """Whether it takes constraints on the weights, and a regularisation matrix."""

    @abstractmethod
    def solve(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        """As ``train``, for a problem that it is known to take."""

    def train(
        self, problem: StructuredProblem, state: State, seed: int, epoch: int
    ) -> Iterator[Scores]:
        if obstacle := self.obstacle(problem):
            raise SpecError(
                f"{tectum.trainers.name_of(type(self))} cannot take {obstacle}. "
                f"Trainers that can: {', '.join(_able(problem)) or 'none is installed'}."
            )
        return self.solve(problem, state, seed, epoch)

    @classmethod
    def obstacle(cls, problem: StructuredProblem) -> str:
        """What in a problem it cannot take, if anything."""
        loss, regulariser = problem.loss, problem.regulariser
        if problem.oracle.impute:
            return "a latent variable"
        if not (loss.convex and isinstance(loss, cls.losses)):
            return f"the loss {tectum.losses.name_of(type(loss))}"
        if regulariser.is_constrained and not cls.takes_constraints:
            return "constraints on the weights"
        if regulariser.matrix is not None and not cls.takes_constraints:
            return "a regularisation matrix"
        return ""


def _able(problem: StructuredProblem) -> Iterator[str]:
    for name in tectum.trainers:
        with contextlib.suppress(PluginError):
            kind = tectum.trainers[name]
            if isinstance(kind, type) and issubclass(kind, Solver) and not kind.obstacle(problem):
                yield name


def default_trainer(problem: StructuredProblem) -> str:
    """The fastest trainer that takes a problem."""
    if problem.oracle.impute:
        return "cccp"
    for name in "crammer_singer", "labelwise", "bcfw", "one_slack":
        kind: Any = tectum.trainers[name]
        if not kind.obstacle(problem):
            return name
    return "bmrm"


class Bounds:
    """The lowest objective and the highest dual value so far, which bracket the optimum.

    They live in a solver's state, and the weights with that objective in ``problem.parameters``.
    """

    def __init__(self, problem: StructuredProblem, state: State) -> None:
        self._problem, self._state = problem, state

    def toward_best(self, weights: Array, share: float, out: Array | None = None) -> Array:
        """A point between the best weights and these, of which it holds the given share.

        The weights of a dual solver jump about the optimum, so this point tends to be far better.
        """
        point = np.subtract(weights, self._problem.parameters, out=out)
        point *= share
        point += self._problem.parameters
        return self._problem.regulariser.clip(point)

    def offer(self, weights: Array, objective: float) -> None:
        problem = self._problem
        if not math.isfinite(objective):
            raise DivergenceError("The objective is not finite. Scale the features, or lower C.")
        # A search that can miss flatters some weights, so its objectives cannot be compared.
        is_worse = problem.oracle.exact and objective >= self._state.get("objective", math.inf)
        if not is_worse and problem.regulariser.allows(weights):
            problem.parameters[...] = weights
            self._state["objective"] = objective

    def raise_floor(self, dual: float) -> None:
        self._state["dual"] = max(dual, self._state.get("dual", -math.inf))

    @property
    def gap(self) -> float:
        if "objective" not in self._state or "dual" not in self._state:
            return math.inf
        objective, dual = self._state["objective"], self._state["dual"]
        return (objective - dual) / abs(objective) if objective > dual and objective else 0.0

    @property
    def are_close(self) -> bool:
        return self.gap <= self._problem.tol

    def scores(self) -> Scores:
        known = {name: self._state[name] for name in ("objective", "dual") if name in self._state}
        return known | {"gap" if self._problem.oracle.exact else "estimated_gap": self.gap}
