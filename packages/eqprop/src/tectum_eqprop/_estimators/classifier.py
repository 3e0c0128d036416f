from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from tectum import Array, DataError, Dataset, Scores
from tectum_eqprop._estimators.base import EqPropEstimator
from tectum_nn import as_probabilities, find_classes, probability_columns


class EqPropClassifier(ClassifierMixin, EqPropEstimator):  # type: ignore[misc]
    """An energy network that learns a label for each row or image.

    Parameters
    ----------
    energy : Energy or spec, default="hopfield(64, linear_output=True)"
    loss, readout, weights, backend
        As for ``EnergyNetwork``. Initial ``weights`` act on the scaled inputs.
    trainer : EqProp or spec, default="eqprop(rule=adam(lr=0.003))"
    steps, nudged_steps, step_size, tolerance
        As for ``Relaxation``.
    persistent : bool, default=False
        Whether training and validation keep each example's state. Prediction always starts cold.
    epochs, patience, max_seconds
        As for ``tectum.fit``.
    validation_fraction : float, default=None
        The share that picks the best epoch. None is 0.1 from 100 examples up, and 0 below that.
    validate_on_last : bool, default=False
        Hold out the last examples, and not random ones.
    scale : {"auto", "columns", "all", None}, default="auto"
        Map the training range of each column, or of all together, onto [0, 1]. "auto" is "all"
        for images and "columns" for tables. It and "all" leave data within [0, 1] as they are.
    warm_start : bool, default=False
        Whether ``fit`` starts a new run from the present weights, scaling and classes.
    dtype : {"float32", "float64"}, default=None
        None is float64 for such data, and float32 for others.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    network_ : EnergyNetwork
        It takes inputs that have been through ``clamped``.
    run_ : tectum.Run
    classes_ : ndarray

    Examples
    --------
    >>> X, y = [[0, 0], [0, 9], [9, 0], [9, 9]], ["same", "differ", "differ", "same"]
    >>> EqPropClassifier().fit(X, y).predict([[9, 0]]).tolist()
    ['differ']
    """

    _TASK = "classification"
    _FACTS = (*EqPropEstimator._FACTS, "classes_")

    classes_: Array

    def _learn_targets(self, y: Array, train: Array) -> int:
        self.classes_, self.guess_ = find_classes(y, y[train])
        return len(self.classes_)

    def _encode(self, y: Array) -> Array:
        if len(unknown := y[~np.isin(y, self.classes_)]):
            raise DataError(f"The label {unknown[0]} is not one that this model began with.")
        return np.searchsorted(self.classes_, y)

    def _scores(self, predicted: Array, y: Array) -> Scores:
        return {"accuracy": float(accuracy_score(y, np.broadcast_to(predicted, len(y))))}

    def predict(self, X: Any) -> Array:
        chosen = self._outputs(X).argmax(axis=1)
        return self.classes_[chosen]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of ``classes_``: a softmax, or else the outputs normalised."""
        return as_probabilities(self._outputs(X))

    def infer_probabilities(self, data: Dataset) -> dict[str, Array]:
        """The columns for ``tectum predict --add probabilities``."""
        return probability_columns(self.classes_, self._reading(data).predict_proba(data.x))
