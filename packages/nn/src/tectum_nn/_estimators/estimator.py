"""The life of an estimator that trains a network: fitting, resuming and saving."""

import contextlib
import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

import tectum
from tectum import Array, DataError, Dataset, Run, Scores, Spec, SpecError
from tectum.settings import Fraction, Positive, check
from tectum_nn._estimators.columns import column_names, require_same_columns
from tectum_nn._estimators.given import Given
from tectum_nn._estimators.scaling import Scaling

_VALIDATION_FRACTION = 0.1
_OWN_FACTS = "schema_", "n_features_in_", "expects_frames_", "split_", "fingerprint_"


class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    """The base of a ``tectum.Model`` that is a scikit-learn estimator too.

    A subclass has the settings ``trainer``, ``epochs``, ``validation_fraction``, ``patience``,
    ``max_seconds``, ``warm_start``, ``backend`` and ``random_state``. It writes the abstract
    methods, and a ``fit`` that calls ``_train``. It extends ``restore`` to rebuild ``network_``.
    """

    _DESIGN: ClassVar[tuple[str, ...]]
    """The settings that further training cannot change."""
    _FACTS: ClassVar[tuple[str, ...]] = ()
    """The learned attributes to save: plain data, arrays and ``Scaling``s."""
    _LEAST_EXAMPLES_TO_VALIDATE: ClassVar[int]

    network_: Any
    run_: Run
    fingerprint_: str
    split_: list[int]
    schema_: dict[str, Any]
    """How the data given to ``learn`` were read, so that further files are read likewise."""
    expects_frames_: bool
    """Whether ``feature_names_in_`` came from a data frame, and not from a ``Dataset``."""

    @abstractmethod
    def _pose(self, given: Given, *, seed: int, is_new: bool) -> tuple[Any, str]:
        """The problem for ``tectum.fit``, and a fingerprint of its data.

        If ``is_new``, build ``network_`` first.
        """

    @abstractmethod
    def _evaluate(self, data: Dataset, *, guess: bool) -> Scores:
        """The scores of the predictions, or of the best guess that ignores the inputs."""

    @abstractmethod
    def predict(self, X: Any) -> Any: ...

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        given = Given(data.x, data.y, data.weights, data.groups, data)
        return self._train(given, resume=resume, checkpoint=checkpoint)

    def infer(self, data: Dataset) -> Any:
        return self._reading(data).predict(data.x)

    def evaluate(self, data: Dataset) -> Scores:
        return self._reading(data)._evaluate(data, guess=False)

    def baseline(self, data: Dataset) -> Scores:
        """The scores for always giving the commonest training label, or the mean target."""
        return self._reading(data)._evaluate(data, guess=True)

    def _train(
        self, given: Given, *, resume: bool, checkpoint: Callable[[], None] | None = None
    ) -> Self:
        check(Fraction | None, validation_fraction=self.validation_fraction)
        check(Positive | None, max_seconds=self.max_seconds)
        source = given.source
        is_new = not (resume or (self.warm_start and hasattr(self, "run_")))
        if not is_new:
            self._require_same_design()
        # All is learned in a copy, so that an error before the first epoch's end loses nothing.
        draft = copy.copy(self) if is_new or source is None else self._reading(source)
        seed = self._seed() if is_new else self.run_.seed
        problem, fingerprint = draft._pose(given, seed=seed, is_new=is_new)
        if resume and fingerprint != self.fingerprint_:
            raise DataError(
                "This run began with other data, or another validation split. Resume with "
                "those, or train further on new data with warm_start=True."
            )
        draft.fingerprint_ = fingerprint
        if is_new:
            draft._design = self._current_design()
            draft._learn_columns(source)

        def adopt(run: Run) -> None:
            draft._conclude(problem)
            self.__dict__ = vars(draft) | {"run_": run}
            if checkpoint:
                checkpoint()

        tectum.fit(
            problem,
            draft._chosen_trainer(),
            epochs=self.epochs,
            patience=self.patience,
            max_seconds=self.max_seconds,
            seed=seed,
            resume=self.run_ if resume else None,
            checkpoint=adopt,
        )
        return self

    def _conclude(self, problem: Any) -> None:
        """Learn what follows from the best weights so far, before the model takes them on."""

    def _chosen_trainer(self) -> Any:
        return self.trainer

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _split(
        self, count: int, seed: int, classes: Array | None, groups: Array | None
    ) -> tuple[Array, Array]:
        """The indices of the training and the validation examples, which share no group."""
        fraction = self.validation_fraction
        if fraction is None:
            fraction = _VALIDATION_FRACTION if count >= self._LEAST_EXAMPLES_TO_VALIDATE else 0
        train, held = tectum.split_rows(count, fraction, seed, classes, groups)
        self.split_ = [len(train), len(held)]
        return train, held

    def _current_design(self) -> dict[str, Any]:
        return {name: _shallow(getattr(self, name)) for name in self._DESIGN}

    def _require_same_design(self) -> None:
        check_is_fitted(self)
        for name, value in self._current_design().items():
            if value != self._design[name]:
                raise SpecError(
                    f"Further training cannot change {name} from {self._design[name]!r} to "
                    f"{value!r}. Fit the model anew."
                )

    def _learn_columns(self, source: Dataset | None) -> None:
        self.expects_frames_ = hasattr(self, "feature_names_in_")
        self.schema_ = {} if source is None else dict(source.schema)
        names = () if source is None else column_names(source)
        if not self.expects_frames_ and len(set(names)) == len(names) == self.n_features_in_:
            self.feature_names_in_ = np.array(names, object)

    def _reading(self, data: Dataset) -> Self:
        """A copy that takes the arrays of ``data``, which keeps the names apart from them."""
        check_is_fitted(self)
        require_same_columns(data, list(getattr(self, "feature_names_in_", ())))
        reader = copy.copy(self)
        reader.expects_frames_ = False
        return reader

    def _validate(self, X: Any, *y: Any, reset: bool, **checks: Any) -> Any:
        """scikit-learn's ``validate_data``, which misses names only if ``fit`` had a frame."""
        checker = self
        is_by_position = not (reset or self.expects_frames_ or hasattr(X, "columns"))
        if is_by_position and hasattr(self, "feature_names_in_"):
            checker = copy.copy(self)
            del checker.feature_names_in_
        return validate_data(checker, X, *y, reset=reset, **checks)

    def describe(self) -> dict[str, Any]:
        check_is_fitted(self)
        return self._describe_network() | {
            "trainer": tectum.trainers.text_of(self._chosen_trainer()),
            "training_examples": self.split_[0],
            "validation_examples": self.split_[1],
        }

    def _describe_network(self) -> dict[str, Any]:
        return {name: fact for name, fact in self.network_.describe().items() if fact is not None}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens, with all that is needed to resume."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        settings = self.get_params(deep=False) | self._design
        del settings["backend"]  # the machine that opens the file may have others
        trainer = self.trainer and tectum.trainers.text_of(self.trainer)
        return {
            "settings": settings | {"trainer": trainer, "random_state": self.run_.seed},
            "facts": {name: _packed(getattr(self, name)) for name in _OWN_FACTS + self._FACTS},
            "feature_names": getattr(self, "feature_names_in_", None),
            "network": self.network_.export(),
            "run": self.run_.export(),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = cls(**saved["settings"])
        if model.trainer and Spec.parse(model.trainer).name not in tectum.trainers:
            # Its class may have been given to tectum.load. Predicting does not need it.
            with contextlib.suppress(tectum.UnknownNameError):
                model.trainer = tectum.trainers.build(model.trainer)
        for name in _OWN_FACTS + cls._FACTS:
            setattr(model, name, _unpacked(saved["facts"][name]))
        if saved["feature_names"] is not None:
            model.feature_names_in_ = np.array(saved["feature_names"], object)
        model.run_, model._design = Run.restore(saved["run"]), model._current_design()
        return model


def _shallow(setting: Any) -> Any:
    return copy.copy(setting) if isinstance(setting, list | dict) else setting


def _packed(fact: Any) -> dict[str, Any]:
    if isinstance(fact, Scaling):
        return {"scaling": fact._asdict()}
    if isinstance(fact, np.ndarray):  # a file holds an array of text as a list
        return {"array": fact, "dtype": fact.dtype.str}
    return {"plain": fact}


def _unpacked(saved: Mapping[str, Any]) -> Any:
    if "scaling" in saved:
        return Scaling(**saved["scaling"])
    return np.array(saved["array"], saved["dtype"]) if "array" in saved else saved["plain"]
