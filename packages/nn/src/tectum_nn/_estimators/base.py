"""What the classifier and the regressor share: all but the meaning of a target."""

import contextlib
import copy
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

import tectum
from tectum import Array, DataError, Dataset, HostLoss, Network, Run, Scores, Spec, SpecError
from tectum.settings import (
    Flag,
    Fraction,
    Positive,
    check,
)
from tectum_nn._estimators.assembly import complete, layer_list
from tectum_nn._estimators.inputs import Inputs
from tectum_nn._estimators.labelled import Labelled, has_step_targets
from tectum_nn._estimators.scaling import Scaling
from tectum_nn._examples import Examples
from tectum_nn._host_objective import as_table, decode_on_host
from tectum_nn._problem import SupervisedProblem
from tectum_nn._table import Table, as_list, precision_for, read_along, read_sequences, read_weights

_DESIGN = "layers", "loss", "per_step", "side", "scale", "dtype"
"""The settings that further training cannot change."""


class NetworkEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A ``tectum.Model`` and scikit-learn estimator. ``NetworkClassifier`` lists the settings."""

    _DEFAULT_LOSS: ClassVar[str]
    _DEFAULT_WEIGHT_DECAY: ClassVar[float]
    _FACTS: ClassVar[tuple[str, ...]] = (
        "n_features_in_",
        "sequences_",
        "per_step_",
        "split_",
        "fingerprint_",
    )
    """The learned attributes that are saved as they are."""

    network_: Network
    run_: Run
    guess_: Array
    fingerprint_: str

    def __init__(
        self,
        layers: Any = None,
        *,
        loss: Any = None,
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
        self.layers = layers
        self.loss = loss
        self.trainer = trainer
        self.epochs = epochs
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.max_seconds = max_seconds
        self.per_step = per_step
        self.side = side
        self.scale = scale
        self.warm_start = warm_start
        self.backend = backend
        self.dtype = dtype
        self.random_state = random_state

    @abstractmethod
    def _check_targets(self, y: Table) -> Table:
        """Refuse targets of the wrong kind."""

    @abstractmethod
    def _learn_targets(self, y: Any, data: Labelled, train: Labelled, loss: Any) -> int:
        """Set ``guess_`` and what ``_encode`` needs, and return the width of a prediction."""

    @abstractmethod
    def _encode(self, y: Table) -> Array:
        """The targets as the loss takes them."""

    @abstractmethod
    def _decode(self, decoded: Array) -> Array:
        """The predictions, in the user's terms, for what the loss has decoded."""

    @abstractmethod
    def _scores(self, predicted: Array, data: Labelled) -> Scores: ...

    @abstractmethod
    def predict(self, X: Any) -> Any: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, resume: bool = False) -> Self:
        """Train on a table, a ``(batch, time, inputs)`` array or a list of sequences.

        ``sample_weight`` is for each example, or each step that has a target. With ``resume``, the
        last run goes on, on the same data, up to ``epochs`` in all, just as if it had not stopped.
        """
        return self._train(X, y, sample_weight, self.per_step, (), resume, None)

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        return self._train(
            data.x, data.y, data.weights, data.per_step, data.input_names, resume, checkpoint
        )

    def _train(
        self,
        X: Any,
        y: Any,
        weights: Any,
        per_step: bool | None,
        names: Sequence[str],
        resume: bool,
        checkpoint: Callable[[], None] | None,
    ) -> Self:
        # All is learned in a copy, so that an error before the first epoch's end loses nothing.
        draft = copy.copy(self)
        problem, seed = draft._pose(X, y, weights, per_step, names, resume=resume)

        def adopt(run: Run) -> None:
            self.__dict__ = {**vars(draft), "run_": run}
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

    def _pose(
        self,
        X: Any,
        y: Any,
        weights: Any,
        per_step: bool | None,
        names: Sequence[str],
        *,
        resume: bool,
    ) -> tuple[SupervisedProblem, int]:
        check(Fraction | None, validation_fraction=self.validation_fraction)
        check(Positive | None, max_seconds=self.max_seconds)
        check(Flag | None, per_step=self.per_step)
        is_new = not (resume or (self.warm_start and hasattr(self, "run_")))
        x = self._read_inputs(X, reset=is_new)
        if is_new:
            labels = is_classifier(self)
            self.per_step_ = has_step_targets(x, y, labels=labels) if per_step is None else per_step
        data = self._read_labelled(x, y, weights)
        seed = self._seed() if is_new else self.run_.seed
        train, held = data.split(self.validation_fraction, seed, by_class=is_classifier(self))
        if is_new:
            self._build(y, data, train, list(getattr(self, "feature_names_in_", names)), seed)
        else:
            self._reopen()

        examples, validation = self._examples(train), held and self._examples(held)
        fingerprint = _fingerprint(examples, validation)
        if resume and fingerprint != self.fingerprint_:
            raise DataError(
                "This run began with other data, or another validation_fraction. Resume with "
                "those, or train further on new data with warm_start=True."
            )
        self.fingerprint_, self.split_ = fingerprint, [len(train.x), len(held.x) if held else 0]

        def metrics(decoded: Array) -> Scores:
            return self._scores(self._decode(decoded), held or train)

        problem = SupervisedProblem(self.network_, examples, validation=validation, metrics=metrics)
        return problem, seed

    def _chosen_trainer(self) -> Any:
        # Few examples make few updates, which must be large. Many do better with smaller ones.
        lr = 0.01 * min(1, math.sqrt(2000 / self.split_[0]))
        decay = self._DEFAULT_WEIGHT_DECAY
        return self.trainer or f"adam(lr={lr:.2g}, weight_decay={decay}, clip=1)"

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral) and int(self.random_state) >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _build(self, y: Any, data: Labelled, train: Labelled, names: list[str], seed: int) -> None:
        loss = self.loss or self._DEFAULT_LOSS
        built = tectum.losses.build(loss)
        if not isinstance(built, tectum.Loss | HostLoss):
            raise SpecError(f"loss takes a loss or the spec of one, not {loss!r}.")
        outputs = self._learn_targets(y, data, train, built)
        inputs = Inputs.unscaled(self.side or {}, names, self.n_features_in_)
        width = inputs.width
        layers = complete(
            self.layers, built, width, outputs, sequences=self.sequences_, per_step=self.per_step_
        )
        dtype = self.dtype or ("float32" if self.sequences_ else data.x.values.dtype.name)
        network = Network(width, layers, loss=loss, seed=seed, backend=self.backend, dtype=dtype)
        if network.side_inputs.keys() != inputs.side.keys():
            raise SpecError(
                f"The layers read the side inputs {list(network.side_inputs)}, and side= names "
                f"{list(inputs.side)}. Give each its column of X: side={{'time': 0}}."
            )
        if self.scale and not network.takes_indices:
            inputs = inputs.standardised(train.x, train.weights_of(train.x))
        self.network_, self.inputs_, self._design = network, inputs, self._current_design()

    def _current_design(self) -> dict[str, Any]:
        return {name: _shallow(getattr(self, name)) for name in _DESIGN}

    def _reopen(self) -> None:
        for name, value in self._current_design().items():
            if value != self._design[name]:
                raise SpecError(
                    f"This model was made with {name}={self._design[name]!r}, and further "
                    f"training cannot change that to {value!r}. Fit it anew."
                )
        self.network_.backend = self.backend

    def _read_inputs(self, X: Any, *, reset: bool = False) -> Table:
        if not reset:
            check_is_fitted(self)
        x = read_sequences(X, "X")
        if reset:
            self.sequences_: bool = x is not None
        elif self.sequences_ != (x is not None):
            raise DataError(
                "This model takes sequences: a (batch, time, inputs) array or a list of (time, "
                "inputs) arrays. Pass [X] for a single one."
                if self.sequences_
                else "This model was trained on a table, and was given sequences."
            )
        if x is None:
            rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
            return Table(rows).numbers("X", precision_for(rows))
        first = (as_list(X) or [None])[0]
        sample = first if hasattr(first, "columns") else x.values[:1]  # a data frame has names
        validate_data(self, sample, reset=reset, ensure_all_finite=False)
        if x.layout and not x.layout.is_end_to_end:
            x = x.take(np.arange(len(x)))
        return x.numbers("X", precision_for(x.values))

    def _read_labelled(self, x: Table, y: Any, weights: Any) -> Labelled:
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        targets = self._check_targets(read_along(y, x, "y", per_step=self.per_step_))
        return Labelled(
            x, targets, read_weights(weights, x, "sample_weight", per_step=self.per_step_)
        )

    def _examples(self, data: Labelled) -> Examples:
        x, side = self.inputs_.apply(data.x, self.network_.dtype)
        return Examples(x, data.y.holding(self._encode(data.y)), data.weights, side)

    def _outputs(self, x: Table, *, decode: bool = True) -> Table:
        network = self.network_
        inputs, side = self.inputs_.apply(x, network.dtype)
        arguments = {name: table.argument() for name, table in side.items()}
        if decode and isinstance(network.loss, HostLoss):
            outputs = as_table(network(inputs.argument(), side=arguments))
            return outputs.holding(decode_on_host(network, network.loss, outputs))
        return as_table(network(inputs.argument(), side=arguments, decode=decode))

    def _predictions(self, x: Table) -> Table:
        outputs = self._outputs(x)
        return outputs.holding(self._decode(outputs.values))

    def infer(self, data: Dataset) -> Any:
        return self.predict(data.x)

    def evaluate(self, data: Dataset) -> Scores:
        labelled = self._read_labelled(self._read_inputs(data.x), data.y, data.weights)
        return self._scores(self._predictions(labelled.x).values, labelled)

    def baseline(self, data: Dataset) -> Scores:
        """The scores for always giving the commonest training label, or the mean target."""
        labelled = self._read_labelled(self._read_inputs(data.x), data.y, data.weights)
        return self._scores(self.guess_[None], labelled)

    def describe(self) -> dict[str, Any]:
        check_is_fitted(self)
        network = self.network_.describe()
        return {
            "layers": network["layers"],
            "loss": _text(tectum.losses, self._design["loss"] or self._DEFAULT_LOSS),
            "trainer": _text(tectum.trainers, self._chosen_trainer()),
            **{name: network[name] for name in ("parameters", "dtype", "backend")},
            "training_examples": self.split_[0],
            "validation_examples": self.split_[1],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens, with all that is needed to resume."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        settings = self.get_params(deep=False) | self._design
        del settings["backend"]  # the machine that opens the file may have others
        if settings["layers"] is not None:
            given = layer_list(settings["layers"])
            settings["layers"] = [_text(tectum.layers, layer) for layer in given]
        settings |= {
            "loss": settings["loss"] and _text(tectum.losses, settings["loss"]),
            "trainer": self.trainer and _text(tectum.trainers, self.trainer),
            "dtype": settings["dtype"] and self.network_.dtype.name,
            "random_state": self.run_.seed,
        }
        return {
            "settings": settings,
            "facts": {name: getattr(self, name) for name in self._FACTS},
            "feature_names": getattr(self, "feature_names_in_", None),
            "side": self.inputs_.side,
            "input_scaling": self.inputs_.scaling._asdict(),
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
        for name in cls._FACTS:
            setattr(model, name, saved["facts"][name])
        if saved["feature_names"] is not None:
            model.feature_names_in_ = np.array(saved["feature_names"], object)
        model.inputs_ = Inputs(saved["side"], Scaling(**saved["input_scaling"]))
        model.network_, model.run_ = Network.restore(saved["network"]), Run.restore(saved["run"])
        model._design = model._current_design()
        return model


def _shallow(setting: Any) -> Any:
    return copy.copy(setting) if isinstance(setting, list | dict) else setting


def _text(registry: Any, component: Any) -> str:
    return str(component if isinstance(component, str | Spec) else registry.spec_of(component))


def _fingerprint(*parts: Examples | None) -> str:
    tables = [
        table
        for part in filter(None, parts)
        for table in (part.x, part.y, part.weights, *(part.side or {}).values())
        if table is not None
    ]
    return Dataset([array for one in tables for array in (one.values, one.lengths)]).fingerprint()
