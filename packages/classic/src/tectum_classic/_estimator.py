"""What the models share: reading tables, fitting without loss, and saving as plain arrays."""

import contextlib
import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

import tectum
from tectum import Array, DataError, Dataset, SpecError
from tectum.settings import check, whole

_BLOCK_VALUES = 2**21
_CSR_PARTS = "data", "indices", "indptr"


class _Picked(np.ndarray):
    """Rows whose columns a reader has already picked by name."""


class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A ``tectum.Model`` and scikit-learn estimator that predicts from its ``_FACTS`` alone."""

    _RULES: ClassVar[Mapping[str, Any]]
    """What each setting must be."""
    _FACTS: ClassVar[tuple[str, ...]]
    """The learned attributes: arrays, sparse matrices and plain data."""
    _TAKES_SPARSE: ClassVar[bool] = True

    random_state: Any
    seed_: int
    schema_: dict[str, Any]
    """How the data given to ``learn`` were read, so that further files are read likewise."""

    @abstractmethod
    def _fit(self, X: Any, y: Any) -> None:
        """Set the ``_FACTS`` of a model that has none yet."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._TAKES_SPARSE
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from ``(examples, inputs)``. After an error, the model is as it was."""
        draft = self._draft()
        draft._fit(X, y)
        return self._adopt(draft)

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        if resume:
            raise SpecError(f"{type(self).__name__} is fitted in one go, so it cannot resume.")
        self.fit(self._training_rows(data), data.y)
        self.schema_ = dict(data.schema)
        if checkpoint:
            checkpoint()
        return self

    def _draft(self) -> Self:
        """An unfitted copy, whose settings have been checked."""
        for name, rule in self._RULES.items():
            check(rule, **{name: getattr(self, name)})
        draft = type(self)(**self.get_params(deep=False))
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            draft.seed_ = int(check_random_state(self.random_state).randint(2**31))
        else:
            check(whole("a seed from 0 to 2**32 - 1", 0, 2**32 - 1), random_state=self.random_state)
            draft.seed_ = int(self.random_state)
        draft.schema_ = {}
        return draft

    def _adopt(self, draft: Self) -> Self:
        for name in "feature_names_in_", "_cache":
            self.__dict__.pop(name, None)
        self.__dict__.update(vars(draft))
        return self

    def _training_rows(self, data: Dataset) -> Any:
        if data.weights is not None and np.ptp(np.hstack(data.weights)):
            raise DataError(f"{type(self).__name__} cannot weigh examples, and these have weights.")
        return self._rows(data)

    def _rows(self, data: Dataset) -> Any:
        """A row for each example. Images, and sequences of one length, are laid flat."""
        x = data.x
        if data.per_step or (isinstance(x, list) and len({np.shape(item) for item in x}) > 1):
            raise DataError(
                f"{type(self).__name__} takes rows of one length, each with at most one target. "
                "For these sequences, choose a recurrent model."
            )
        if sparse.issparse(x) and not self._TAKES_SPARSE:
            raise DataError(f"{type(self).__name__} takes dense inputs, and these are sparse.")
        return x if sparse.issparse(x) else np.reshape(x, (len(x), -1)).view(_Picked)

    def _checked(self, X: Any, *targets: Any, reset: bool = False, **options: Any) -> Any:
        if not reset:
            check_is_fitted(self)
        if not (reset or targets or options) and self._is_plain(X):
            return X  # scikit-learn's checks take as long as predicting one row
        checker = self
        if isinstance(X, _Picked) and hasattr(self, "feature_names_in_"):
            checker = copy.copy(self)
            del checker.feature_names_in_  # or scikit-learn would warn of the missing names
        options = {"dtype": np.float64, "accept_sparse": self._TAKES_SPARSE and "csr", **options}
        with as_data_error():
            return validate_data(checker, X, *targets, reset=reset, **options)

    def _is_plain(self, X: Any) -> bool:
        if type(X) is not np.ndarray or X.dtype != float or hasattr(self, "feature_names_in_"):
            return False
        return X.shape[1:] == (self.n_features_in_,) and X.size > 0 and bool(np.isfinite(X).all())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        names = *self._FACTS, "n_features_in_", "seed_", "schema_"
        settings = self.get_params(deep=False) | {"random_state": self.seed_}
        return {
            "settings": {name: _plain(value) for name, value in settings.items()},
            "facts": {name: _packed(getattr(self, name)) for name in names},
            "input_names": list(getattr(self, "feature_names_in_", ())),
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = cls(**saved["settings"])
        for name in (*cls._FACTS, "n_features_in_", "seed_", "schema_"):
            setattr(model, name, _unpacked(saved["facts"][name]))
        if saved["input_names"]:
            model.feature_names_in_ = np.array(saved["input_names"], object)
        return model


@contextlib.contextmanager
def as_data_error() -> Iterator[None]:
    """scikit-learn's complaints about data, as the command line reports them."""
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from error


def numbered(stem: str, values: Array) -> dict[str, Array]:
    return {f"{stem}_{number}": column for number, column in enumerate(values.T, 1)}


def with_ids(data: Dataset, columns: dict[str, Array]) -> dict[str, Array]:
    """Named columns for ``tectum predict``, after the one that names each example."""
    return columns if data.ids is None else {"id": np.asarray(data.ids), **columns}


def blocks(X: Any, width: int) -> Iterator[Any]:
    """Slices of ``X`` so short that ``width`` numbers for each row take little memory."""
    return (X[rows] for rows in gen_batches(X.shape[0], max(_BLOCK_VALUES // width, 64)))


def sample(count: int, most: int | None, rng: np.random.Generator) -> Array:
    """At most so many of the indices below ``count``, in order."""
    return np.sort(rng.permutation(count)[:most])


def _plain(setting: Any) -> Any:
    return list(setting) if isinstance(setting, range) else setting


def _packed(fact: Any) -> Any:
    if sparse.issparse(fact):
        return {"csr": [getattr(fact, part) for part in _CSR_PARTS], "shape": fact.shape}
    if isinstance(fact, np.ndarray) and fact.dtype.kind not in "biuf":
        return {"text_array": fact.tolist()}
    return fact


def _unpacked(fact: Any) -> Any:
    match fact:
        case {"csr": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(parts), shape=tuple(shape))
            matrix.check_format()  # SciPy's routines trust the indices
            return matrix
        case {"text_array": labels}:
            return np.array(labels)
    return fact
