"""What the classifier and the regressor share: all but the meaning of a target."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import tectum
from tectum import Array, DataError, Dataset, Scores
from tectum.settings import (
    check,
    one_of,
)
from tectum_eqprop._dynamics import Relaxation
from tectum_eqprop._network import EnergyNetwork
from tectum_eqprop._problem import EnergyProblem
from tectum_nn import Estimator, Given, Scaling

_SAMPLE = 500


class EqPropEstimator(Estimator):
    """A ``tectum.Model`` and scikit-learn estimator. ``EqPropClassifier`` lists the settings."""

    _TASK: ClassVar[str]
    _DESIGN = "energy", "loss", "readout", "scale", "dtype"
    _FACTS: ClassVar[tuple[str, ...]] = "scaling_", "guess_"
    _LEAST_EXAMPLES_TO_VALIDATE = 100

    network_: EnergyNetwork
    guess_: Array

    def __init__(
        self,
        energy: Any = "hopfield(64, linear_output=True)",
        *,
        loss: Any = "squared",
        readout: bool | None = None,
        trainer: Any = "eqprop(rule=adam(lr=0.003))",
        steps: int = 30,
        nudged_steps: int = 10,
        step_size: float | None = None,
        tolerance: float | None = None,
        persistent: bool = False,
        epochs: int = 200,
        validation_fraction: float | None = None,
        validate_on_last: bool = False,
        patience: int | None = 30,
        max_seconds: float | None = None,
        scale: str | None = "auto",
        weights: Any = None,
        warm_start: bool = False,
        backend: Any = "auto",
        dtype: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.energy = energy
        self.loss = loss
        self.readout = readout
        self.trainer = trainer
        self.steps = steps
        self.nudged_steps = nudged_steps
        self.step_size = step_size
        self.tolerance = tolerance
        self.persistent = persistent
        self.epochs = epochs
        self.validation_fraction = validation_fraction
        self.validate_on_last = validate_on_last
        self.patience = patience
        self.max_seconds = max_seconds
        self.scale = scale
        self.weights = weights
        self.warm_start = warm_start
        self.backend = backend
        self.dtype = dtype
        self.random_state = random_state

    @abstractmethod
    def _learn_targets(self, y: Array, train: Array) -> int:
        """Set ``guess_`` and what ``_encode`` needs, and return the number of outputs."""

    @abstractmethod
    def _encode(self, y: Array) -> Array:
        """The targets as ``EnergyProblem`` takes them."""

    @abstractmethod
    def _scores(self, predicted: Array, y: Array) -> Scores: ...

    def fit(self, X: Any, y: Any, *, groups: Any = None, resume: bool = False) -> Self:
        """Train on a table, or on images, which are flattened.

        Validation holds out whole ``groups``, which has a value for each example. With ``resume``,
        the last run goes on, on the same data, up to ``epochs`` in all.
        """
        return self._train(Given(X, y, groups=groups), resume=resume)._warn_of_trouble(X)

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        if data.task not in (None, self._TASK):
            other = "eqprop" if data.task == "classification" else "eqprop_regressor"
            raise DataError(f"These data are for {data.task}. Use the model {other}.")
        if data.per_step or data.weights is not None:
            raise DataError("An energy network takes one target for each example, and no weights.")
        return super().learn(data, checkpoint=checkpoint, resume=resume)._warn_of_trouble(data.x)

    def _warn_of_trouble(self, X: Any) -> Self:
        for last in self.run_.history[-1:]:
            unsettled = self.network_.relaxation.complaint(last["free_residual"])
            for complaint in filter(None, (unsettled, self._dead_outputs(X))):
                warnings.warn(complaint, tectum.ConvergenceWarning, stacklevel=3)
        return self

    def _dead_outputs(self, X: Any) -> str | None:
        x = self.clamped(X)
        outputs = self.network_.relax(x[:: max(len(x) // _SAMPLE, 1)]).output
        dead = np.flatnonzero(~outputs.any(axis=0)).tolist()
        if not dead or not is_classifier(self):
            return None
        return (
            f"The outputs {dead} are stuck at 0, so their classes are never predicted. Once a "
            "unit's drive is further below its bound than the nudge can lift it, it stops "
            "learning. Try another random_state, lower rates, or linear_output=True."
        )

    def _pose(self, given: Given, *, seed: int, is_new: bool) -> tuple[EnergyProblem, str]:
        X, are_images = _flatten_images(given.X)
        numeric = not is_classifier(self)
        x, y = self._validate(X, given.y, reset=is_new, multi_output=numeric, y_numeric=numeric)
        groups = given.group_numbers(len(y))
        classes = None if numeric or self.validate_on_last else y
        train, held = self._split(len(y), seed, classes, groups)
        if self.validate_on_last and groups is None:
            train, held = np.arange(len(train)), np.arange(len(train), len(y))
        if is_new:
            self.scaling_ = self._input_range(x[train], are_images=are_images)
            self._build(self._learn_targets(y, train), x.dtype, seed)
        else:
            self.network_ = copy.copy(self.network_)
            self.network_.backend, self.network_.relaxation = self.backend, self._relaxation()
        fingerprint = Dataset([x, y, held]).fingerprint()
        y, dtype = self._encode(y), self.network_.dtype
        parts = [(self.scaling_.apply(x[rows], dtype), y[rows]) for rows in (train, held)]
        validation = parts[1] if len(held) else None
        return EnergyProblem(
            self.network_, parts[0], validation=validation, persistent=self.persistent
        ), fingerprint

    def _input_range(self, x: Array, *, are_images: bool) -> Scaling:
        check(one_of("auto", "columns", "all", None), scale=self.scale)
        if self.scale is None or (self.scale != "columns" and x.min() >= 0 and x.max() <= 1):
            return Scaling.none()
        is_shared = self.scale == "all" or (self.scale == "auto" and are_images)
        return Scaling.onto_unit(x, None if is_shared else 0)

    def _build(self, outputs: int, given: np.dtype[Any], seed: int) -> None:
        self.network_ = EnergyNetwork(
            self.n_features_in_,
            self.energy,
            outputs,
            loss=self.loss,
            readout=self.readout,
            relaxation=self._relaxation(),
            weights=self.weights,
            seed=seed,
            backend=self.backend,
            dtype=self.dtype or (np.float64 if given == np.float64 else np.float32),
        )

    def _relaxation(self) -> Relaxation:
        return Relaxation(**{field.name: getattr(self, field.name) for field in fields(Relaxation)})

    def clamped(self, X: Any) -> Array:
        """``X`` as ``network_`` takes it: flat and scaled."""
        check_is_fitted(self)
        x = self._validate(_flatten_images(X)[0], reset=False)
        return self.scaling_.apply(x, self.network_.dtype)

    def _outputs(self, X: Any) -> Array:
        x = self.clamped(X)
        self.network_.relaxation = self._relaxation()
        return self.network_(x)

    def _evaluate(self, data: Dataset, *, guess: bool) -> Scores:
        """Each example starts cold, as in prediction."""
        return self._scores(self.guess_ if guess else self.predict(data.x), np.asarray(data.y))

    def export(self) -> dict[str, Any]:
        saved = super().export()
        design = saved["network"]["design"]
        saved["settings"] |= {name: design[name] for name in ("energy", "loss", "dtype")}
        del saved["settings"]["weights"]
        return saved

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = super().restore(saved)
        model.network_ = EnergyNetwork.restore(saved["network"])
        # Its class may be in no registry.
        model.energy = model._design["energy"] = model.network_.equations.energy
        return model


def _flatten_images(X: Any) -> tuple[Any, bool]:
    if isinstance(X, list) and X and np.ndim(X[0]) > 1:
        if len({np.shape(image) for image in X}) > 1:
            raise DataError("An energy network takes examples of one size, and these differ.")
        X = np.array(X)
    return (X.reshape(len(X), -1), True) if getattr(X, "ndim", 0) > 2 else (X, False)
