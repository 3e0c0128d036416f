from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

import tectum
from tectum import Array, DataError, Dataset, HostLoss, Scores
from tectum_nn._estimators.assembly import RECORDING_LAYERS
from tectum_nn._estimators.base import NetworkEstimator
from tectum_nn._estimators.classes import (
    as_probabilities,
    as_short_text,
    class_weights,
    find_classes,
    macro_f1,
    probability_columns,
)
from tectum_nn._estimators.labelled import Labelled
from tectum_nn._table import Table, example_shape


def _gives_probabilities(model: "NetworkClassifier") -> bool:
    loss = model.network_.loss if hasattr(model, "network_") else tectum.losses.build(model.loss)
    return not isinstance(loss, HostLoss)


class NetworkClassifier(ClassifierMixin, NetworkEstimator):  # type: ignore[misc]
    """Learns a label, of any text or number type, for each row, sequence or step.

    Parameters
    ----------
    layers : list of layers or specs, default=None
        The hidden layers; pooling and the output layer are added. None is ``dense(64, relu)`` for
        a table and ``lstm(64)`` for sequences, but a bidirectional GRU of 32 units where a whole
        sequence has one label and the trainer does not truncate.
    loss : loss or spec, default=None
        None is ``cross_entropy`` here, and ``squared`` for the regressor.
    class_weight : "balanced" or dict, default=None
        How much each class counts in the training and validation loss, but not in the scores.
        "balanced" gives all classes the same total weight. A label that a dict lacks has weight 1.
    trainer : trainer or spec, default=None
        It holds the batch size, clipping and truncation. None is Adam with ``clip=1``, a rate of
        0.01 that falls as the root of the examples past 2,000, and here a weight decay of 0.1.
    epochs : int, default=200
        The most passes over the data.
    validation_fraction : float, default=None
        The share of the examples that picks the best epoch. None is 0.1 from 50 examples up,
        and 0 below that.
    patience : int or None, default=20
        Stop after so many epochs without a lower validation loss.
    max_seconds : float, default=None
        Start no epoch after this time.
    per_step : bool, default=None
        Whether ``y`` has a target for each step. None reads that from its shape.
    side : dict, default=None
        The columns of ``X``, by position or name, that layers read unscaled as side inputs.
    scale : bool, default=True
        Standardise the inputs, unless a layer looks them up, and a regressor's targets.
    warm_start : bool, default=False
        Whether ``fit`` starts a new run from the present weights, scaling and classes.
    backend : str, default="auto"
    dtype : {"float32", "float64"}, default=None
        None is float32 for sequences, and a table's own precision.
    random_state : int, RandomState or None, default=0
        For the initial weights, the split, the batches and dropout.

    Attributes
    ----------
    network_ : tectum.Network
        It takes inputs that have been through ``inputs_.scaling``.
    run_ : tectum.Run
        The history, the best epoch, and why training stopped.
    classes_ : ndarray

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> NetworkClassifier().fit(X, y).predict([[1, 0]]).tolist()
    ['differ']
    """

    _DEFAULT_LOSS = "cross_entropy"
    _DEFAULT_WEIGHT_DECAY = 0.1
    _FACTS = (*NetworkEstimator._FACTS, "classes_")

    classes_: Array

    def __init__(
        self,
        layers: Any = None,
        *,
        loss: Any = None,
        class_weight: Mapping[Any, float] | str | None = None,
        trainer: Any = None,
        epochs: int = 200,
        validation_fraction: float | None = None,
        patience: int | None = 20,
        max_seconds: float | None = None,
        per_step: bool | None = None,
        side: Mapping[str, Any] | None = None,
        scale: bool = True,
        warm_start: bool = False,
        backend: Any = "auto",
        dtype: Any = None,
        random_state: Any = 0,
    ) -> None:
        # scikit-learn reads the settings from this signature, so it must name them all.
        self.class_weight = class_weight
        super().__init__(
            layers, loss=loss, trainer=trainer, epochs=epochs, patience=patience, side=side,
            validation_fraction=validation_fraction, max_seconds=max_seconds, per_step=per_step,
            scale=scale, warm_start=warm_start, backend=backend, dtype=dtype,
            random_state=random_state,
        )  # fmt: skip

    def _hidden_layers(self) -> Any:
        if self.layers is not None or not self.sequences_ or self.per_step_:
            return self.layers
        truncates = getattr(tectum.trainers.build(self.trainer), "truncate", None)
        return None if truncates else RECORDING_LAYERS

    def _check_targets(self, y: Table) -> Table:
        if y.width != 1:
            raise DataError(
                f"y must be one label for each example or step, and has {y.width} columns. "
                "For one-hot classes, pass y.argmax(-1)."
            )
        if y.values.dtype.kind == "O":
            if (text := as_short_text(y.values)) is not None:
                return y.holding(text)
            is_missing = np.isin(y.values.astype(str), ["nan", "None", "<NA>"])
            is_text = np.vectorize(lambda label: isinstance(label, str))(y.values)
            y.require(is_text | ~is_missing, "y", "a label")
            if not is_text.all():
                y.require(is_text == is_text.flat[0], "y", "of the first label's type")
                y = y.holding(np.array(y.values.tolist()))
        if y.values.dtype.kind == "f":
            y.require(np.isfinite(y.values), "y", "a label")
        return y

    def _learn_targets(self, y: Any, data: Labelled, train: Labelled, loss: Any) -> int:
        if not self.per_step_ and example_shape(y):
            column_or_1d(data.y.values, warn=True)
        self.classes_, self.guess_ = find_classes(
            data.y.values[:, 0], train.y.values[:, 0], train.weights_of(train.y)
        )
        return len(self.classes_)

    def _indices(self, y: Table) -> Array:
        self._require_like_classes(y)
        y.require(np.isin(y.values, self.classes_), "y", "a label that the model began with")
        return np.searchsorted(self.classes_, y.values[:, 0])

    def _require_like_classes(self, y: Table) -> None:
        known, given = self.classes_[:1].item(), y.values[0].item()
        if isinstance(known, str) != isinstance(given, str):
            raise DataError(f"The model's labels are like {known!r}, and y has {given!r}.")

    def _encode(self, y: Table) -> Array:
        indices, loss = self._indices(y)[:, None], self.network_.loss
        if loss is not None and loss.target_width(self.network_.outputs) == 1:
            return indices
        return indices == np.arange(len(self.classes_))

    def _loss_weights(self, data: Labelled, train: Labelled) -> Table | None:
        if self.class_weight is None:
            return data.weights
        totals = np.bincount(self._indices(train.y), train.weights_of(train.y), len(self.classes_))
        weights = class_weights(self.class_weight, self.classes_, totals)[self._indices(data.y)]
        if (own := data.weights_of(data.y)) is not None:
            weights *= own
        if not weights.any():
            raise DataError("class_weight leaves no example any weight.")
        return data.y.holding(weights[:, None])

    def _decode(self, decoded: Array) -> Array:
        is_index = isinstance(self.network_.loss, HostLoss) and decoded.shape[1] == 1
        return self.classes_[decoded.astype(int) if is_index else decoded.argmax(1)[:, None]]

    def _scores(self, predicted: Array, data: Labelled) -> Scores:
        self._require_like_classes(data.y)
        hits = (predicted == data.y.values)[:, 0]
        return {"accuracy": float(np.average(hits, weights=data.weights_of(data.y)))}

    def _all_scores(self, predicted: Array, data: Labelled) -> Scores:
        scores, truth = self._scores(predicted, data), data.y.values[:, 0]
        return {**scores, "macro_f1": macro_f1(truth, predicted[:, 0], data.weights_of(data.y))}

    def predict(self, X: Any) -> Any:
        """A label for each example or step. Ragged sequences give a list of arrays."""
        return self._predictions(self._read_inputs(X)).present(columns=False)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The probability of each of ``classes_``, along the last axis.

        Under a loss other than ``cross_entropy``, the outputs are clipped at 0 and normalised.
        """
        outputs = self._outputs(self._read_inputs(X))
        return outputs.holding(as_probabilities(outputs.values)).present(columns=True)

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def infer_probabilities(self, data: Dataset) -> dict[str, Array]:
        """The columns for ``tectum predict --add probabilities``."""
        outputs = self._outputs(self._reading(data)._read_inputs(data.x))
        return probability_columns(self.classes_, as_probabilities(outputs.values))

    def confusion(self, X: Any, y: Any) -> tuple[Array, Array]:
        """The labels, and how often that of each row was taken for that of each column.

        They are ``classes_`` and any others in ``y``. Steps count singly where each has a label.
        """
        from sklearn.metrics import confusion_matrix

        data = self._read_labelled(self._read_inputs(X), y, None)
        self._require_like_classes(data.y)
        truth, predicted = data.y.values[:, 0], self._predictions(data.x).values[:, 0]
        labels = np.union1d(self.classes_, truth)
        return labels, confusion_matrix(truth, predicted, labels=labels)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy over all examples, or all steps."""
        data = self._read_labelled(self._read_inputs(X), y, sample_weight)
        return self._scores(self._predictions(data.x).values, data)["accuracy"]

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"classes": len(self.classes_)}
