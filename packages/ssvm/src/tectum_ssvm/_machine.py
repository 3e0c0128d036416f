"""The estimator for a structure of the user's own."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

import tectum
from tectum import Array, Dataset, Scores, SpecError
from tectum_ssvm._estimator import StructuredEstimator
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._python_oracle import (
    python_oracle,
    read_examples,
    read_only,
    rows_of,
    score,
    task_loss,
)
from tectum_ssvm._regulariser import Constraints
from tectum_ssvm._structure import LatentStructure, Structure


class StructuredSVM(StructuredEstimator):
    """Minimises |w|² / 2 + C Σ loss(z), where z is by how much an example misses its margin.

    Parameters
    ----------
    structure : Structure
    C : float
        It multiplies the sum over the examples, not their mean.
    tol : float
        The relative duality gap at which to stop.
    trainer : spec or trainer, optional
        By default the first of bcfw, one_slack and bmrm that takes the problem, or cccp if it has
        a latent variable.
    loss : spec or Surrogate
        hinge, squared_hinge, smoothed_hinge or logistic.
    rescaling : "margin" or "slack"
    epochs, max_seconds
        Limits. A ``ConvergenceWarning`` says if one cut the run short.
    warm_start : bool
        Whether ``fit`` starts from the present weights.
    random_state : int, RandomState or None

    Attributes
    ----------
    weights_, objective_, gap_, run_
    """

    def __init__(
        self,
        structure: Structure,
        C: float = 0.1,  # noqa: N803
        *,
        tol: float = 0.01,
        trainer: Any = None,
        loss: Any = "hinge",
        rescaling: str = "margin",
        epochs: int = 1000,
        max_seconds: float | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.structure = structure
        self.C = C
        self.tol = tol
        self.trainer = trainer
        self.loss = loss
        self.rescaling = rescaling
        self.epochs = epochs
        self.max_seconds = max_seconds
        self.warm_start = warm_start
        self.random_state = random_state

    def _oracle(self, X: Any, y: Any, *, reset: bool) -> Oracle:
        inputs, truths = read_examples(X, y)
        oracle = python_oracle(self.structure, inputs, truths, slack=self.rescaling == "slack")
        self._presolved = self.structure.presolve(inputs, truths) if reset else None
        return oracle

    def _first_weights(self, oracle: Oracle) -> Array | None:
        return self._presolved

    def _constraints(self, oracle: Oracle) -> Constraints | None:
        return self.structure.constraints()

    def _regularisation(self, oracle: Oracle) -> Any:
        return self.structure.regularisation()

    def decode(self, X: Any) -> list[tuple[Any, float]]:
        """The best output of each input, with its score. A latent output has its hidden value."""
        weights, inputs = read_only(self.weights_), rows_of(X)
        outputs = self._outputs(inputs, weights)
        return [
            (y, score(self.structure, weights, x, y)) for x, y in zip(inputs, outputs, strict=True)
        ]

    def predict(self, X: Any) -> list[Any]:
        outputs = self._outputs(X, self.weights_)
        is_latent = isinstance(self.structure, LatentStructure)
        return [label for label, _ in outputs] if is_latent else outputs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean task loss, so that higher is better."""
        return -self._mean_loss(X, y, sample_weight, self.weights_)

    def evaluate(self, data: Dataset) -> Scores:
        return {"task_loss": self._mean_loss(data.x, data.y, data.weights, self.weights_)}

    def baseline(self, data: Dataset) -> Scores:
        """The scores with all weights at zero."""
        return {"task_loss": self._mean_loss(data.x, data.y, data.weights, 0 * self.weights_)}

    def _outputs(self, X: Any, weights: Array) -> list[Any]:
        weights = read_only(weights)
        return [self.structure.argmax(weights, x) for x in rows_of(X)]

    def _mean_loss(self, X: Any, y: Any, sample_weight: Any, weights: Array) -> float:
        inputs, truths = read_examples(X, y)
        pairs = zip(truths, self._outputs(inputs, weights), strict=True)
        losses = [task_loss(self.structure, *pair) for pair in pairs]
        return float(np.average(losses, weights=sample_weight))

    def export(self) -> dict[str, Any]:
        saved, structure = super().export(), self.structure
        kind = type(structure)
        if dataclasses.is_dataclass(structure):
            names = [field.name for field in dataclasses.fields(structure) if field.init]
        elif names := list(inspect.signature(kind).parameters):
            raise SpecError(f"Make {kind.__name__} a dataclass, so that its settings can be saved.")
        settings = {name: getattr(structure, name) for name in names}
        saved["settings"]["structure"] = [tectum.models.name_of(kind), settings]
        return saved

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        name, settings = saved["settings"]["structure"]
        structure = tectum.models[name](**settings)
        return super().restore({**saved, "settings": {**saved["settings"], "structure": structure}})
