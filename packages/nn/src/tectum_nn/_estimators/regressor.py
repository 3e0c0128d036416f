from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from tectum import Array, DataError, Scores, SpecError
from tectum_nn._estimators.base import NetworkEstimator
from tectum_nn._estimators.labelled import Labelled
from tectum_nn._estimators.scaling import Scaling
from tectum_nn._losses import CrossEntropy
from tectum_nn._mixture import MixtureDensity
from tectum_nn._table import Table, example_shape


class NetworkRegressor(RegressorMixin, MultiOutputMixin, NetworkEstimator):  # type: ignore[misc]
    """Learns one or more numbers for each row, sequence or step.

    Its settings are those of ``NetworkClassifier``. The loss sees standardised targets, unless it
    limits their range; predictions and the mean squared error are in the data's own units.

    >>> steps = np.random.default_rng(0).normal(size=(50, 6, 1))
    >>> model = NetworkRegressor(["delay(1)"]).fit(steps[:, 1:], 100 * steps[:, :-1])
    >>> model.predict(steps).shape
    (50, 6, 1)
    """

    _DEFAULT_LOSS = "squared"
    _DEFAULT_WEIGHT_DECAY = 0
    _FACTS = (*NetworkEstimator._FACTS, "has_target_columns_", "target_scaling_")

    def _check_targets(self, y: Table) -> Table:
        return y.numbers("y", np.float64)

    def _learn_targets(self, y: Any, data: Labelled, train: Labelled, loss: Any) -> int:
        if isinstance(loss, CrossEntropy):
            raise SpecError("cross_entropy is a loss for classes. Use the classifier.")
        step_axes = 0 if data.y.layout is None else len(data.y.layout.grid) or 1
        self.has_target_columns_ = len(example_shape(y)) > step_axes
        standard = Scaling.standard(train.y.values, train.weights_of(train.y))
        is_scaled = self.scale and not hasattr(loss, "valid_targets")
        self.target_scaling_ = standard if is_scaled else Scaling.none(data.y.width)
        self.guess_ = standard.offset
        return data.y.width

    def _require_known_width(self, y: Table) -> None:
        if y.width != len(self.guess_):
            raise DataError(f"The model has {len(self.guess_)} targets, and y has {y.width}.")

    def _encode(self, y: Table) -> Array:
        self._require_known_width(y)
        return self.target_scaling_.apply(y.values, self.network_.dtype)

    def _decode(self, decoded: Array) -> Array:
        return self.target_scaling_.undo(decoded)

    def _scores(self, predicted: Array, data: Labelled) -> Scores:
        self._require_known_width(data.y)
        errors = np.mean((predicted - data.y.values) ** 2, axis=1)
        return {"mse": float(np.average(errors, weights=data.weights_of(data.y)))}

    def predict(self, X: Any) -> Any:
        """Predictions shaped as ``y`` was. Ragged sequences give a list of arrays."""
        return self._predictions(self._read_inputs(X)).present(columns=self.has_target_columns_)

    def predict_mixture(self, X: Any) -> tuple[Array, Array, Array]:
        """The weights, means and standard deviations of a ``mixture_density`` model.

        The weights have shape (rows, components), and the others (rows, components, targets), with
        a row for each example, or for each step of each example in turn.
        """
        outputs, loss = self._outputs(self._read_inputs(X), decode=False).values, self.network_.loss
        if not isinstance(loss, MixtureDensity):
            raise SpecError("predict_mixture needs loss='mixture_density(components)'.")
        log_weights, rest = np.hsplit(outputs, [loss.components])
        means, log_deviations = rest.reshape(len(rest), 2, loss.components, -1).swapaxes(0, 1)
        scaling = self.target_scaling_
        return np.exp(log_weights), scaling.undo(means), np.exp(log_deviations) * scaling.spread

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² over all examples, or all steps."""
        from sklearn.metrics import r2_score  # slow, and not needed to predict

        data = self._read_labelled(self._read_inputs(X), y, sample_weight)
        predicted = self._predictions(data.x).values
        return float(r2_score(data.y.values, predicted, sample_weight=data.weights_of(data.y)))
