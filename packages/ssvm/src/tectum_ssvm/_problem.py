"""The problem that the solvers take."""

import math
from typing import Any, NamedTuple

import numpy as np

import tectum
from tectum import Array, DataError, Dataset, Run, Scores, SpecError
from tectum.settings import NonNegative, Positive, check
from tectum_ssvm._oracle import Labellings, Oracle
from tectum_ssvm._planes import heights
from tectum_ssvm._regulariser import Regulariser
from tectum_ssvm._surrogates import Surrogate


class Survey(NamedTuple):
    """What a search of every example at the same weights has found."""

    found: Labellings
    violations: Array
    """Each example's z, which is never below the truth's 0."""
    objective: float


class StructuredProblem:
    """Minimise regulariser(w) + C Σ sample_weight loss(z), to within the relative gap ``tol``.

    An example's z is the height of the highest plane that its outputs stand for.
    """

    kinds = ("structured",)

    def __init__(
        self,
        oracle: Oracle,
        *,
        C: float,  # noqa: N803
        sample_weight: Any = None,
        loss: Any = "hinge",
        tol: float = 0.01,
        regulariser: Regulariser | None = None,
        start: Any = None,
    ) -> None:
        check(Positive, C=C)
        check(NonNegative, tol=tol)
        if not oracle.examples:
            raise DataError("There are no examples to train on.")
        self.oracle, self.tol = oracle, tol
        self.costs: Array = C * _example_weights(sample_weight, oracle.examples)
        """C for each example."""
        self.loss = _surrogate(loss)
        self.regulariser = regulariser or Regulariser(oracle.size)
        self.parameters = np.zeros(oracle.size) if start is None else np.array(start, np.float64)
        if self.parameters.shape != (oracle.size,) or not np.isfinite(self.parameters).all():
            raise DataError(f"The first weights must be {oracle.size} finite numbers.")
        self.earlier: Run | None = None
        """A run on the same examples, perhaps with another C, whose state a solver may reuse."""

    def validate(self) -> Scores:
        return {}

    def survey(self, weights: Array) -> Survey:
        found = self.oracle.decode(weights, margin=1.0)
        rows = np.arange(self.oracle.examples)
        violations = np.maximum(heights(self.oracle, rows, found, weights), 0.0)
        return Survey(found, violations, self.objective(weights, violations))

    def objective(self, weights: Array, violations: Array) -> float:
        risk = float((self.costs * self.loss.value(violations)).sum())
        return self.regulariser.value(weights) + risk

    def fingerprint(self) -> str:
        """A digest of the objective, apart from its examples."""
        probe = self.loss.value(np.linspace(0, 8, 33)).astype(np.float32)
        slack = np.array(self.oracle.slack)
        return Dataset([self.costs, probe, slack, *self.regulariser.arrays()]).fingerprint()


def _example_weights(given: Any, examples: int) -> Array:
    if given is None:
        return np.ones(examples)
    refusal = DataError(
        f"sample_weight takes one finite number of at least 0 for each of the {examples} "
        "examples, and they cannot all be zero."
    )
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise refusal from error
    if weights.shape != (examples,) or weights.min() < 0 or not 0 < weights.sum() < math.inf:
        raise refusal
    return weights


def _surrogate(loss: Any) -> Surrogate:
    built = tectum.losses.build(loss)
    if not isinstance(built, Surrogate):
        raise SpecError(
            f"{loss} is no surrogate loss. A structured SVM takes hinge, squared_hinge, "
            "smoothed_hinge, logistic, or a tectum_ssvm.Surrogate of your own."
        )
    return built
