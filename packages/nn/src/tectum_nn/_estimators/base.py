"""What the classifier and the regressor share: the way from their data to a network and back."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

import tectum
from tectum import Array, DataError, Dataset, HostLoss, Network, Scores, SpecError
from tectum.settings import (
    Flag,
    check,
)
from tectum_nn._estimators.assembly import complete, layer_texts
from tectum_nn._estimators.estimator import Estimator
from tectum_nn._estimators.given import Given
from tectum_nn._estimators.inputs import Inputs
from tectum_nn._estimators.labelled import Labelled, has_step_targets
from tectum_nn._estimators.scaling import Scaling
from tectum_nn._examples import Examples
from tectum_nn._host_objective import as_table, decode_on_host
from tectum_nn._problem import SupervisedProblem
from tectum_nn._table import Table, as_list, precision_for, read_along, read_sequences, read_weights

_MOST_OUTPUTS = 2**22


class NetworkEstimator(Estimator):
    """A ``tectum.Model`` and scikit-learn estimator. ``NetworkClassifier`` lists the settings."""

    _DEFAULT_LOSS: ClassVar[str]
    _DEFAULT_WEIGHT_DECAY: ClassVar[float]
    _DESIGN = "layers", "loss", "per_step", "side", "scale", "dtype"
    _FACTS: ClassVar[tuple[str, ...]] = "sequences_", "per_step_", "guess_"
    _LEAST_EXAMPLES_TO_VALIDATE = 50

    network_: Network
    guess_: Array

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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, resume: bool = False
    ) -> Self:
        """Train on a table, a ``(batch, time, inputs)`` array or a list of sequences.

        ``sample_weight`` is for each example, or each step that has a target. ``groups`` has a
        value for each example, such as its subject, and is never split. With ``resume``,
        the last run goes on, on the same data, up to ``epochs`` in all, as if it had not stopped.
        """
        return self._train(Given(X, y, sample_weight, groups), resume=resume)

    def _pose(self, given: Given, *, seed: int, is_new: bool) -> tuple[SupervisedProblem, str]:
        X, y, weights, _, source = given
        check(Flag | None, per_step=self.per_step)
        per_step = self.per_step if source is None else source.per_step
        x = self._read_inputs(X, reset=is_new)
        if is_new:
            labels = is_classifier(self)
            self.per_step_ = has_step_targets(x, y, labels=labels) if per_step is None else per_step
        data = self._read_labelled(x, y, weights)
        groups = given.group_numbers(len(x))
        train, held = data.split(self._split, seed, groups, by_class=is_classifier(self))
        if is_new:
            names = getattr(self, "feature_names_in_", () if source is None else source.input_names)
            self._build(y, data, train, list(names), seed)
        else:
            self.network_.backend = self.backend
        examples, validation = self._examples(train, train), held and self._examples(held, train)

        def metrics(decoded: Array) -> Scores:
            return self._scores(self._decode(decoded), held or train)

        problem = SupervisedProblem(self.network_, examples, validation=validation, metrics=metrics)
        return problem, _fingerprint(examples, validation)

    def _chosen_trainer(self) -> Any:
        # Few examples make few updates, which must be large. Many do better with smaller ones.
        lr = 0.01 * min(1, math.sqrt(2000 / self.split_[0]))
        decay = self._DEFAULT_WEIGHT_DECAY
        return self.trainer or f"adam(lr={lr:.2g}, weight_decay={decay}, clip=1)"

    def _hidden_layers(self) -> Any:
        """None leaves them to ``complete``."""
        return self.layers

    def _build(self, y: Any, data: Labelled, train: Labelled, names: list[str], seed: int) -> None:
        loss = self.loss or self._DEFAULT_LOSS
        built = tectum.losses.build(loss)
        if not isinstance(built, tectum.Loss | HostLoss):
            raise SpecError(f"loss takes a loss or the spec of one, not {loss!r}.")
        outputs = self._learn_targets(y, data, train, built)
        inputs = Inputs.unscaled(self.side or {}, names, self.n_features_in_)
        width = inputs.width
        layers = complete(
            self._hidden_layers(),
            built,
            width,
            outputs,
            sequences=self.sequences_,
            per_step=self.per_step_,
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
        self.network_, self.inputs_ = network, inputs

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
            rows = self._as_matrix(X, reset=reset)
            return Table(rows).numbers("X", precision_for(rows))
        first = (as_list(X) or [None])[0]
        sample = first if hasattr(first, "columns") else x.values[:1]  # a data frame has names
        self._as_matrix(sample, reset=reset)
        if x.layout and not x.layout.is_end_to_end:
            x = x.take(np.arange(len(x)))
        return x.numbers("X", precision_for(x.values))

    def _as_matrix(self, X: Any, *, reset: bool) -> Any:
        is_floats = type(X) is np.ndarray and X.dtype.kind == "f" and X.size > 0
        is_by_position = not (reset or self.expects_frames_)
        if is_floats and is_by_position and X.shape[1:] == (self.n_features_in_,):
            return X  # scikit-learn's checks take twice as long as predicting one row
        return self._validate(X, reset=reset, ensure_all_finite=False)

    def _read_labelled(self, x: Table, y: Any, weights: Any) -> Labelled:
        if y is None:
            name = type(self).__name__
            raise DataError(f"{name} requires y to be passed, but the target y is None.")
        targets = self._check_targets(read_along(y, x, "y", per_step=self.per_step_))
        return Labelled(
            x, targets, read_weights(weights, x, "sample_weight", per_step=self.per_step_)
        )

    def _loss_weights(self, data: Labelled, train: Labelled) -> Table | None:
        """How much each example or step counts in the loss. Scores use the plain weights."""
        return data.weights

    def _examples(self, data: Labelled, train: Labelled) -> Examples:
        x, side = self.inputs_.apply(data.x, self.network_.dtype)
        y = data.y.holding(self._encode(data.y))
        return Examples(x, y, self._loss_weights(data, train), side)

    def _outputs(self, x: Table, *, decode: bool = True) -> Table:
        network = self.network_
        inputs, side = self.inputs_.apply(x, network.dtype)
        arguments = {name: table.argument() for name, table in side.items()}
        if decode and isinstance(network.loss, HostLoss):
            outputs = as_table(network(inputs.argument(), side=arguments))
            return outputs.holding(decode_on_host(network, network.loss, outputs))
        return as_table(network(inputs.argument(), side=arguments, decode=decode))

    def _predictions(self, x: Table) -> Table:
        """A piece at a time, since outputs for many classes are far larger than labels."""
        pieces = min(len(x), 1 + len(x.values) * self.network_.outputs // _MOST_OUTPUTS)
        parts = [x] if pieces < 2 else map(x.take, np.array_split(np.arange(len(x)), pieces))
        decoded = [self._decode(self._outputs(part).values) for part in parts]
        return Table(np.concatenate(decoded), None if self.network_.pools else x.layout)

    def _evaluate(self, data: Dataset, *, guess: bool) -> Scores:
        labelled = self._read_labelled(self._read_inputs(data.x), data.y, data.weights)
        predicted = self.guess_[None] if guess else self._predictions(labelled.x).values
        return self._all_scores(predicted, labelled)

    def _all_scores(self, predicted: Array, data: Labelled) -> Scores:
        """Those of ``_scores``, and any that are not worth their time in every epoch."""
        return self._scores(predicted, data)

    def _describe_network(self) -> dict[str, Any]:
        network = self.network_.describe()
        return {
            "layers": network["layers"],
            "loss": tectum.losses.text_of(self._design["loss"] or self._DEFAULT_LOSS),
            **{name: network[name] for name in ("parameters", "dtype", "backend")},
        }

    def export(self) -> dict[str, Any]:
        saved = super().export()
        settings = saved["settings"]
        settings["layers"] = layer_texts(settings["layers"])
        settings["loss"] = settings["loss"] and tectum.losses.text_of(settings["loss"])
        settings["dtype"] = settings["dtype"] and self.network_.dtype.name
        return saved | {"side": self.inputs_.side, "input_scaling": self.inputs_.scaling._asdict()}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = super().restore(saved)
        model.inputs_ = Inputs(saved["side"], Scaling(**saved["input_scaling"]))
        model.network_ = Network.restore(saved["network"])
        return model


def _fingerprint(*parts: Examples | None) -> str:
    tables = [
        table
        for part in filter(None, parts)
        for table in (part.x, part.y, part.weights, *(part.side or {}).values())
        if table is not None
    ]
    return Dataset([array for one in tables for array in (one.values, one.lengths)]).fingerprint()
