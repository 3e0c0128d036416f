from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

import tectum
from tectum import Array, DataError, Scores
from tectum.settings import (
    require,
)
from tectum_eqprop._estimators.base import EqPropEstimator
from tectum_nn import Scaling


class EqPropRegressor(RegressorMixin, MultiOutputMixin, EqPropEstimator):  # type: ignore[misc]
    """An energy network that learns one or more numbers for each row or image.

    Its settings are those of ``EqPropClassifier``. The network sees targets that are scaled to
    [0, 1], unless ``scale`` is None. Predictions and "mse" are in the data's own units.
    """

    _TASK = "regression"
    _FACTS = (*EqPropEstimator._FACTS, "target_scaling_")

    def _learn_targets(self, y: Array, train: Array) -> int:
        is_numeric = tectum.losses.build(self.loss).target_width(2) == 2
        require(is_numeric, "loss", self.loss, "a loss for numbers, such as squared")
        self.guess_ = y[train].mean(axis=0, keepdims=True)
        self.target_scaling_ = Scaling.onto_unit(y[train]) if self.scale else Scaling.none()
        return self.guess_.size

    def _columns(self, y: Array) -> Array:
        if y[0].size != self.guess_.size:
            raise DataError(f"y must have {self.guess_.size} targets, not {y[0].size}.")
        return y.reshape(len(y), -1)

    def _encode(self, y: Array) -> Array:
        return self.target_scaling_.apply(self._columns(y), self.network_.dtype)

    def _scores(self, predicted: Array, y: Array) -> Scores:
        return {"mse": float(np.mean((self._columns(predicted) - self._columns(y)) ** 2))}

    def predict(self, X: Any) -> Array:
        """Predictions, shaped as ``y`` was."""
        outputs = self._outputs(X)
        return self.target_scaling_.undo(outputs).reshape(-1, *self.guess_.shape[1:])
