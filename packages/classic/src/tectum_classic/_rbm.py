"""Restricted Boltzmann machines as estimators."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

import tectum
from tectum import Array, DataError, Dataset, Run, Scores, require_memory
from tectum.settings import Positive, Size, check
from tectum_classic._estimator import Estimator, as_data_error, numbered, with_ids
from tectum_classic._machine import GaussianMachine, Machine

_FLOATS = np.float64, np.float32


def _usual_epochs(rows: int) -> int:
    """A small table takes many passes to give as many updates as a large one."""
    return min(max(300_000 // rows, 10), 1000)


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """A machine whose visible units are the columns, less ``offset_`` and over ``scale_``."""

    _MACHINE: ClassVar[type[Machine]]
    _RULES: ClassVar = {"hidden": Size}
    _FACTS = "offset_", "scale_", "mean_", "first_biases_", "fingerprint_"

    needs_targets = False
    hidden: int
    trainer: Any
    epochs: int | None
    run_: Run

    @abstractmethod
    def _scaling(self, X: Array) -> tuple[Array, Array]: ...

    def _first_biases(self, visible: Array) -> Array:
        return np.zeros(visible.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def components_(self) -> Array:
        """``(hidden, inputs)``: the weights."""
        return self._machine().parts()[0].T

    @property
    def intercept_hidden_(self) -> Array:
        return self._machine().parts()[1]

    @property
    def intercept_visible_(self) -> Array:
        return self._machine().parts()[2]

    @property
    def _n_features_out(self) -> int:
        return len(self.intercept_hidden_)

    def _machine(self) -> Machine:
        check_is_fitted(self)
        return self._MACHINE(self.run_.parameters, self.n_features_in_)

    def fit(self, X: Any, y: Any = None, *, resume: bool = False) -> Self:
        """With ``resume``, the last run goes on up to ``epochs``, as if it had not stopped."""
        draft = self._draft()
        draft._fit(X, y, self if resume else None, lambda: self._adopt(draft))
        return self

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        def keep() -> None:
            self._adopt(draft)
            if checkpoint:
                checkpoint()

        draft = self._draft()
        draft.schema_ = dict(data.schema)
        draft._fit(self._training_rows(data), None, self if resume else None, keep)
        return self

    def _fit(
        self, X: Any, y: Any, earlier: Self | None = None, keep: Callable[[], object] = object
    ) -> None:
        X = self._table(X, reset=True)
        self.mean_, (self.offset_, self.scale_) = X.mean(axis=0, dtype=float), self._scaling(X)
        visible = self._visible(X).astype(np.float32, copy=False)
        self.fingerprint_ = Dataset(visible).fingerprint()
        if earlier is not None:
            check_is_fitted(earlier)
            if earlier.fingerprint_ != self.fingerprint_:
                raise DataError("This run began with other data, or another noise. Fit anew.")
            self.seed_ = earlier.seed_
        count = X.shape[1] * self.hidden
        require_memory(32 * count, f"Training {count:,} weights", "Use fewer hidden units.")
        weights = np.random.default_rng(self.seed_).normal(0, 0.01, count)
        self.first_biases_ = self._first_biases(visible).astype(np.float32)
        start = [weights, np.zeros(self.hidden), self.first_biases_]
        machine = self._MACHINE(np.concatenate(start, dtype=np.float32), X.shape[1], visible)

        def checkpoint(run: Run) -> None:
            self.run_ = run
            keep()

        tectum.fit(
            machine,
            self.trainer,
            epochs=_usual_epochs(len(X)) if self.epochs is None else self.epochs,
            seed=self.seed_,
            resume=None if earlier is None else earlier.run_,
            checkpoint=checkpoint,
        )

    def _table(self, X: Any, *, reset: bool = False) -> Array:
        X = self._checked(X, reset=reset, dtype=_FLOATS)
        if not sparse.issparse(X):
            return X
        size = 3 * X.dtype.itemsize * X.shape[0] * X.shape[1]
        require_memory(size, "A dense copy of these rows", "Give fewer rows.")
        return X.toarray()

    def _visible(self, X: Array) -> Array:
        visible = X - self.offset_.astype(X.dtype)
        visible /= self.scale_.astype(X.dtype)
        return visible

    def _in_data_units(self, visible: Array) -> Array:
        return visible * self.scale_ + self.offset_

    def transform(self, X: Any) -> Array:
        """``(examples, hidden)``: the probability that each hidden unit is on."""
        return self._machine().hidden_means(self._visible(self._table(X)))

    def inverse_transform(self, X: Any) -> Array:
        """The mean row, in the data's units, for each row of hidden values."""
        with as_data_error():
            hidden = check_array(X, dtype=_FLOATS)
        if hidden.shape[1] != (width := self._n_features_out):
            raise DataError(f"X has {hidden.shape[1]} columns, for {width} hidden units.")
        return self._in_data_units(self._machine().visible_means(hidden))

    def reconstruct(self, X: Any) -> Array:
        """Each row as the hidden units give it back."""
        return self.inverse_transform(self.transform(X))

    def free_energy(self, X: Any) -> Array:
        """Minus each row's log probability, up to a constant. Unusual rows have a high one."""
        return self._machine().free_energy(self._visible(self._table(X)).astype(float))

    def log_partition(self, *, chains: int = 100, steps: int = 1000) -> float:
        """That constant, estimated by annealed importance sampling. It errs on the low side."""
        check(Size, chains=chains, steps=steps)
        machine, rng = self._machine(), np.random.default_rng(self.seed_)
        return machine.anneal(self.first_biases_, chains, steps, rng)[1]

    def score(self, X: Any, y: Any = None) -> float:
        """The estimated mean log-likelihood of the rows."""
        return -float(self.free_energy(X).mean()) - self.log_partition()

    def sample(self, count: int = 1, *, steps: int = 1000, seed: int | None = None) -> Array:
        """New rows in the data's units, each from its own chain: annealed, then run as it is."""
        check(Size, count=count, steps=steps)
        machine, rng = self._machine(), np.random.default_rng(seed)
        visible, _ = machine.anneal(self.first_biases_, count, steps // 2, rng)
        for _ in range(steps - steps // 2):
            visible = machine.gibbs_step(visible, rng)
        return self._in_data_units(visible)

    def infer(self, data: Dataset) -> dict[str, Array]:
        """The probability that each hidden unit is on."""
        return with_ids(data, numbered("hidden", np.asarray(self.transform(self._rows(data)))))

    def infer_energy(self, data: Dataset) -> dict[str, Array]:
        """The free energy, which is high for an unusual row."""
        return {"free_energy": self.free_energy(self._rows(data))}

    def infer_reconstruction(self, data: Dataset) -> dict[str, Array]:
        """Each input as the hidden units give it back."""
        columns = self.reconstruct(self._rows(data)).T
        names = data.input_names if len(data.input_names) == len(columns) else range(len(columns))
        return {
            f"reconstructed_{name}": column for name, column in zip(names, columns, strict=True)
        }

    def evaluate(self, data: Dataset) -> Scores:
        """The squared error of the reconstructions, in the data's units."""
        rows = self._rows(data)
        return {"mse": float(np.square(self.reconstruct(rows) - self._table(rows)).mean())}

    def baseline(self, data: Dataset) -> Scores:
        """The error for always giving the mean training row."""
        return {"mse": float(np.square(self.mean_ - self._table(self._rows(data))).mean())}

    def describe(self) -> dict[str, Any]:
        return {
            "visible": self.n_features_in_,
            "hidden": self._n_features_out,
            "trainer": tectum.trainers.text_of(self.trainer),
            "parameters": self.run_.parameters.size,
            "backend": "numpy",
        }

    def export(self) -> dict[str, Any]:
        plain = copy.copy(self).set_params(trainer=tectum.trainers.text_of(self.trainer))
        return Estimator.export(plain) | {"run": self.run_.export()}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = super().restore(saved)
        model.run_ = Run.restore(saved["run"])
        return model


class BernoulliRBM(RBM):
    """A restricted Boltzmann machine for bits, or for intensities such as pixels.

    A column that strays outside [0, 1] is stretched to fit it, from its least to its greatest
    training value.

    >>> rows = np.tile([[1, 1, 0, 0], [0, 0, 1, 1]], (200, 1))
    >>> BernoulliRBM(4, epochs=50).fit(rows).reconstruct([[1, 1, 0, 0]]).round()
    array([[1., 1., 0., 0.]])
    """

    _MACHINE = Machine

    def __init__(
        self,
        hidden: int = 64,
        *,
        trainer: Any = "contrastive_divergence",
        epochs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.trainer = trainer
        self.epochs = epochs
        self.random_state = random_state

    def _scaling(self, X: Array) -> tuple[Array, Array]:
        low, high = X.min(axis=0), X.max(axis=0)
        fits = (low >= 0) & (high <= 1)
        return np.where(fits, 0.0, low), np.where(fits | (low == high), 1.0, high - low)

    def _visible(self, X: Array) -> Array:
        visible = super()._visible(X)
        return visible.clip(0, 1, out=visible)

    def _first_biases(self, visible: Array) -> Array:
        """Each column's own log odds, so that the hidden units need not learn them."""
        return special.logit((visible.sum(axis=0, dtype=float) + 1) / (len(visible) + 2))


class GaussianRBM(RBM):
    """A restricted Boltzmann machine for real numbers.

    Given the hidden units, each input is normal, with ``noise`` times the standard deviation
    of its column. The hidden units have the rest of the spread to explain.
    """

    _MACHINE = GaussianMachine
    _RULES: ClassVar = {**RBM._RULES, "noise": Positive}

    def __init__(
        self,
        hidden: int = 64,
        *,
        noise: float = 0.5,
        trainer: Any = "contrastive_divergence",
        epochs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.noise = noise
        self.trainer = trainer
        self.epochs = epochs
        self.random_state = random_state

    def _scaling(self, X: Array) -> tuple[Array, Array]:
        scaler = StandardScaler().fit(X)
        return scaler.mean_, self.noise * scaler.scale_

    def score(self, X: Any, y: Any = None) -> float:
        """The estimated mean log density of the rows, in the data's units."""
        return super().score(X) - float(np.log(self.scale_).sum())
