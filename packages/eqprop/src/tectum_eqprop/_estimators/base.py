"""What the classifier and the regressor share: all but the meaning of a target."""

import copy
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

import tectum
from tectum import Array, DataError, Dataset, Run, Scores, SpecError
from tectum.settings import (
    Positive,
    check,
    require,
)
from tectum_eqprop._dynamics import Relaxation
from tectum_eqprop._estimators.scaling import Range
from tectum_eqprop._network import EnergyNetwork
from tectum_eqprop._problem import EnergyProblem

_DESIGN = "energy", "loss", "readout", "scale", "dtype"
"""The settings that further training cannot change."""
_LEAST_EXAMPLES_TO_VALIDATE = 100


class EqPropEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A ``tectum.Model`` and scikit-learn estimator. ``EqPropClassifier`` lists the settings."""

    _TASK: ClassVar[str]
    network_: EnergyNetwork
    run_: Run
    guess_: Array
    fingerprint_: str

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

    @abstractmethod
    def predict(self, X: Any) -> Array: ...

    def fit(self, X: Any, y: Any, *, resume: bool = False) -> Self:
        """Train on a table, or on images, which are flattened.

        With ``resume``, the last run goes on, on the same data, up to ``epochs`` in all.
        """
        return self._train(X, y, resume, None)

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        if data.task not in (None, self._TASK):
            other = "eqprop" if data.task == "classification" else "eqprop_regressor"
            raise DataError(f"These data are for {data.task}. Use the model {other}.")
        if data.per_step or data.weights is not None:
            raise DataError("An energy network takes one target for each example, and no weights.")
        return self._train(data.x, data.y, resume, checkpoint)

    def _train(self, X: Any, y: Any, resume: bool, checkpoint: Callable[[], None] | None) -> Self:
        if resume:
            check_is_fitted(self)
        draft = copy.copy(self)  # so that a mistake leaves a fitted model as it was
        problem, seed = draft._pose(X, y, resume=resume)

        def adopt(run: Run) -> None:
            self.__dict__ = vars(draft) | {"run_": run}
            if checkpoint:
                checkpoint()

        limits = {name: getattr(self, name) for name in ("epochs", "patience", "max_seconds")}
        earlier = self.run_ if resume else None
        tectum.fit(problem, self.trainer, **limits, seed=seed, resume=earlier, checkpoint=adopt)
        for last in self.run_.history[-1:]:
            if complaint := self.network_.relaxation.complaint(last["free_residual"]):
                warnings.warn(complaint, tectum.ConvergenceWarning, stacklevel=3)
        return self

    def _pose(self, X: Any, y: Any, *, resume: bool) -> tuple[EnergyProblem, int]:
        check(Positive | None, max_seconds=self.max_seconds)
        is_new = not (resume or (self.warm_start and hasattr(self, "run_")))
        X, are_images = _flatten_images(X)
        numeric = not is_classifier(self)
        x, y = validate_data(self, X, y, reset=is_new, multi_output=numeric, y_numeric=numeric)
        seed = self._seed() if is_new else self.run_.seed
        train, held = self._split(y, seed)
        if is_new:
            self.scaling_ = self._input_range(x[train], are_images=are_images)
            self._build(self._learn_targets(y, train), x.dtype, seed)
        else:
            self._reopen()
        fingerprint = Dataset([x, y, held]).fingerprint()
        if resume and fingerprint != self.fingerprint_:
            raise DataError(
                "A run resumes on the data and validation split that it began with. "
                "To go on with others, set warm_start=True."
            )
        self.fingerprint_, self.split_ = fingerprint, [len(train), len(held)]
        y, dtype = self._encode(y), self.network_.dtype
        parts = [(self.scaling_.apply(x[rows], dtype), y[rows]) for rows in (train, held)]
        validation = parts[1] if len(held) else None
        return EnergyProblem(
            self.network_, parts[0], validation=validation, persistent=self.persistent
        ), seed

    def _seed(self) -> int:
        given = self.random_state
        is_seed = isinstance(given, Integral) and int(given) >= 0
        return int(given if is_seed else check_random_state(given).randint(2**31))

    def _split(self, y: Array, seed: int) -> tuple[Array, Array]:
        fraction = self.validation_fraction
        if fraction is None:
            fraction = 0.1 if len(y) >= _LEAST_EXAMPLES_TO_VALIDATE else 0
        classes = y if is_classifier(self) and not self.validate_on_last else None
        train, held = tectum.split_rows(len(y), fraction, seed, classes)
        if self.validate_on_last:
            return np.arange(len(train)), np.arange(len(train), len(y))
        return train, held

    def _input_range(self, x: Array, *, are_images: bool) -> Range:
        choices = "auto", "columns", "all", None
        require(self.scale in choices, "scale", self.scale, f"one of {choices}")
        if self.scale is None or (self.scale != "columns" and x.min() >= 0 and x.max() <= 1):
            return Range.unit()
        is_shared = self.scale == "all" or (self.scale == "auto" and are_images)
        return Range.of(x, None if is_shared else 0)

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
        self._design = self._current_design()

    def _current_design(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DESIGN}

    def _relaxation(self) -> Relaxation:
        return Relaxation(**{field.name: getattr(self, field.name) for field in fields(Relaxation)})

    def _reopen(self) -> None:
        changed = [name for name in _DESIGN if getattr(self, name) != self._design[name]]
        if changed:
            raise SpecError(f"Further training cannot change {' or '.join(changed)}. Fit it anew.")
        self.network_ = copy.copy(self.network_)
        self.network_.backend, self.network_.relaxation = self.backend, self._relaxation()

    def clamped(self, X: Any) -> Array:
        """``X`` as ``network_`` takes it: flat and scaled."""
        check_is_fitted(self)
        x = validate_data(self, _flatten_images(X)[0], reset=False)
        return self.scaling_.apply(x, self.network_.dtype)

    def _outputs(self, X: Any) -> Array:
        x = self.clamped(X)
        self.network_.relaxation = self._relaxation()
        return self.network_(x)

    def infer(self, data: Dataset) -> Array:
        return self.predict(data.x)

    def evaluate(self, data: Dataset) -> Scores:
        """Each example starts cold, as in prediction."""
        return self._scores(self.predict(data.x), np.asarray(data.y))

    def baseline(self, data: Dataset) -> Scores:
        return self._scores(self.guess_, np.asarray(data.y))

    def describe(self) -> dict[str, Any]:
        check_is_fitted(self)
        sizes = dict(zip(("training_examples", "validation_examples"), self.split_, strict=True))
        facts = self.network_.describe() | {"trainer": self._trainer_spec()} | sizes
        return {name: fact for name, fact in facts.items() if fact is not None}

    def _trainer_spec(self) -> str:
        given = self.trainer
        return given if isinstance(given, str) else str(tectum.trainers.spec_of(given))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens, from which the run can resume."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        network = self.network_.export()
        settings = self.get_params(deep=False) | self._design
        settings |= {name: network["design"][name] for name in ("energy", "loss", "dtype")}
        settings |= {"trainer": self._trainer_spec(), "random_state": self.run_.seed}
        del settings["backend"], settings["weights"]
        return {
            "settings": settings,
            "feature_names": getattr(self, "feature_names_in_", None),
            "scaling": self.scaling_._asdict(),
            "split": self.split_,
            "fingerprint": self.fingerprint_,
            "network": network,
            "run": self.run_.export(),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = cls(**saved["settings"])
        model.network_ = EnergyNetwork.restore(saved["network"])
        model.energy = model.network_.equations.energy  # its class may be in no registry
        model.run_, model.scaling_ = Run.restore(saved["run"]), Range(**saved["scaling"])
        model.split_, model.fingerprint_ = saved["split"], saved["fingerprint"]
        model.n_features_in_, model._design = model.network_.inputs, model._current_design()
        if saved["feature_names"] is not None:
            model.feature_names_in_ = np.array(saved["feature_names"], object)
        return model


def _flatten_images(X: Any) -> tuple[Any, bool]:
    if isinstance(X, list) and X and np.ndim(X[0]) > 1:
        if len({np.shape(image) for image in X}) > 1:
            raise DataError("An energy network takes examples of one size, and these differ.")
        X = np.array(X)
    return (X.reshape(len(X), -1), True) if getattr(X, "ndim", 0) > 2 else (X, False)
