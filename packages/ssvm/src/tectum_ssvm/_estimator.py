"""What all structured estimators share: training, resuming and saving."""

import contextlib
import copy
import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

import tectum
from tectum import Array, ConvergenceWarning, DataError, Dataset, Run, Scores, Spec
from tectum.settings import Positive, check, one_of
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._problem import StructuredProblem
from tectum_ssvm._regulariser import Constraints, Regulariser
from tectum_ssvm._solvers.solver import default_trainer


class StructuredEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A ``tectum.Model`` and scikit-learn estimator. ``StructuredSVM`` describes the settings.

    A subclass turns data into an ``Oracle``, and predicts. Its constructor stores those of the
    settings below that it offers.
    """

    C: float = 0.1
    tol: float = 0.01
    trainer: Any = None
    loss: Any = "hinge"
    rescaling: str = "margin"
    epochs: int = 1000
    max_seconds: float | None = None
    warm_start: bool = False
    random_state: Any = 0

    _FACTS: ClassVar[tuple[str, ...]] = ()
    """The learned attributes that are saved as they are."""

    run_: Run
    schema_: dict[str, Any]
    """How the data given to ``learn`` were read, so that further files are read likewise."""
    _posed: dict[str, Any]
    """What tells whether a later problem is the one that ``run_`` began with."""

    @abstractmethod
    def _oracle(self, X: Any, y: Any, *, reset: bool) -> Oracle:
        """Check the data and pose them. With ``reset``, first learn their labels and features."""

    @abstractmethod
    def predict(self, X: Any) -> Any: ...

    @abstractmethod
    def evaluate(self, data: Dataset) -> Scores: ...

    @abstractmethod
    def baseline(self, data: Dataset) -> Scores: ...

    def _first_weights(self, oracle: Oracle) -> Array | None:
        """Where a new run starts, if not at zero."""
        return None

    def _carried_weights(self, earlier: Self) -> Array:
        """The weights of this model before ``_oracle`` saw new data, in the present layout."""
        return earlier.weights_

    def _constraints(self, oracle: Oracle) -> Constraints | None:
        return None

    def _regularisation(self, oracle: Oracle) -> Any:
        """The matrix R of the penalty w·Rw / 2, or its diagonal, if it is not the identity."""
        return None

    @property
    def weights_(self) -> Array:
        """All the weights, flat."""
        check_is_fitted(self)
        return self.run_.best_parameters

    @property
    def objective_(self) -> float:
        """The primal objective at ``weights_``; with inexact inference, an underestimate."""
        return self._last("objective")

    @property
    def gap_(self) -> float:
        """At most this share of ``objective_`` lies above the optimum; NaN if there is no proof."""
        return self._last("gap")

    def _last(self, score: str) -> float:
        check_is_fitted(self)
        run = self.run_
        return run.history[run.epoch - 1].get(score, math.nan) if run.epoch else math.nan

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "run_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, resume: bool = False) -> Self:
        """Train. ``sample_weight`` multiplies C for each example.

        With ``resume``, the last run goes on, on the same data, just as if it had not stopped.
        """
        return self._train(X, y, sample_weight, resume=resume)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from more examples, with the penalty on the distance from the present weights."""
        return self._train(X, y, sample_weight, partial=True)

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        self._train(data.x, data.y, data.weights, resume=resume, checkpoint=checkpoint)
        self.schema_ = dict(data.schema)
        return self

    def infer(self, data: Dataset) -> Any:
        return self.predict(data.x)

    def _train(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        resume: bool = False,
        partial: bool = False,
        checkpoint: Callable[[], None] | None = None,
    ) -> Self:
        if resume:
            check_is_fitted(self)
        check(one_of("margin", "slack"), rescaling=self.rescaling)
        check(Positive | None, max_seconds=self.max_seconds)
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        # All is learned in a copy, so that an error before the first epoch's end loses nothing.
        draft = copy.copy(self)
        carries_on = hasattr(self, "run_") and (resume or partial or self.warm_start)
        draft.schema_ = self.schema_ if carries_on else {}
        oracle = draft._oracle(X, y, reset=not carries_on)
        # The weights, their bounds, a solver's sums and averages, and the fit loop's copies.
        job, advice = f"Training {oracle.size:,} weights", "Use fewer features or labels."
        tectum.require_memory(12 * 8 * oracle.size, job, advice)
        start = draft._carried_weights(self) if carries_on else draft._first_weights(oracle)
        centre = start if partial and carries_on else None
        regulariser = Regulariser(
            oracle.size, draft._regularisation(oracle), draft._constraints(oracle), centre
        )
        problem = StructuredProblem(
            oracle,
            C=self.C,
            sample_weight=sample_weight,
            loss=self.loss,
            tol=self.tol,
            regulariser=regulariser,
            start=start,
        )
        trainer = self.trainer or default_trainer(problem)
        draft._posed = {
            "data": oracle.fingerprint(),
            "objective": problem.fingerprint(),
            "examples": oracle.examples,
        }
        if resume and draft._posed != self._posed:
            raise DataError(
                "This run began with other data or another objective. Resume with those, or "
                "train further with warm_start=True."
            )
        # A search in Python may hang on more than its data, so its planes are not known to hold.
        if carries_on and oracle.is_compiled and draft._posed["data"] == self._posed["data"]:
            problem.earlier = self.run_

        def adopt(run: Run) -> None:
            self.__dict__ = {**vars(draft), "run_": run}
            if checkpoint:
                checkpoint()

        tectum.fit(
            problem,
            trainer,
            epochs=self.epochs,
            max_seconds=self.max_seconds,
            seed=self._seed(),
            resume=self.run_ if resume else None,
            checkpoint=adopt,
        )
        self._warn_if_unfinished()
        return self

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _warn_if_unfinished(self) -> None:
        run = self.run_
        setting = {"epochs": "epochs", "time": "max_seconds"}.get(run.stopped)
        for measure in "gap", "estimated_gap", "change":
            if setting and (left := self._last(measure)) > self.tol:
                warnings.warn(
                    f"{run.trainer} stopped after {run.epoch} epochs with its relative "
                    f"{measure.replace('_', ' ')} at {left:.3g}, above tol={self.tol:g}. "
                    f"Raise {setting} or tol, lower C, or scale the features.",
                    ConvergenceWarning,
                    stacklevel=4,
                )

    def describe(self) -> dict[str, Any]:
        facts = {
            "C": self.C,
            "loss": tectum.losses.text_of(self.loss),
            "trainer": tectum.trainers.text_of(self.trainer or self.run_.trainer),
            "parameters": self.weights_.size,
            "backend": "numba",
            "training_examples": self._posed["examples"],
        }
        scores = {"objective": self.objective_, "gap": self.gap_}
        return facts | {name: value for name, value in scores.items() if not math.isnan(value)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens, with all that is needed to resume."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        settings = self.get_params(deep=False)
        as_text = {
            "loss": tectum.losses.text_of(self.loss),
            "trainer": self.trainer and tectum.trainers.text_of(self.trainer),
            "random_state": self.run_.seed,
        }
        return {
            "settings": {name: as_text.get(name, value) for name, value in settings.items()},
            "facts": {name: getattr(self, name) for name in self._FACTS},
            "posed": self._posed,
            "schema": self.schema_,
            "run": self.run_.export(),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = cls(**saved["settings"])
        for name, registry in ("loss", tectum.losses), ("trainer", tectum.trainers):
            if (spec := getattr(model, name)) and Spec.parse(spec).name not in registry:
                # Its class may have been given to tectum.load. Predicting does not need it.
                with contextlib.suppress(tectum.UnknownNameError):
                    setattr(model, name, registry.build(spec))
        for name in cls._FACTS:
            setattr(model, name, saved["facts"][name])
        model.schema_ = saved["schema"]
        model._posed, model.run_ = saved["posed"], Run.restore(saved["run"])
        return model
