"""What the structures share whose examples are the rows of a table."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tectum import Array, DataError, Dataset
from tectum_ssvm._structures.base import BuiltIn
from tectum_ssvm._structures.labels import label_array
from tectum_ssvm._structures.rows import Rows, all_scores


class Tabular(ClassifierMixin, BuiltIn):  # type: ignore[misc]
    """A scikit-learn classifier of dense or sparse rows."""

    _FACTS = (*BuiltIn._FACTS, "scaling_")

    fit_intercept: bool
    scale: bool | None
    scaling_: Array | None
    """What is subtracted from each feature, and what it is then divided by."""

    score = BuiltIn.score

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def learn(self, data: Dataset, **options: Any) -> Any:
        self._scales_by_default = not sparse.issparse(data.x)  # no pipeline can hold a scaler here
        try:
            return super().learn(data, **options)
        finally:
            del self._scales_by_default

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, classes: Any = None) -> Any:
        """Learn from more rows. ``classes`` may name labels that are still to come."""
        self._announced = label_array([] if classes is None else classes)
        try:
            return super().partial_fit(X, y, sample_weight)
        finally:
            del self._announced

    def _rows(self, X: Any, *, reset: bool = False) -> Rows:
        return Rows.of(self._matrix(X, reset=reset), intercept=self.fit_intercept)

    def _products(self, X: Any) -> Array:
        """Of each row with the table of weights, whose last axes may be several."""
        matrix, table = self._matrix(X), self._blocks()["table"]
        if sparse.issparse(matrix):
            return all_scores(Rows.of(matrix, intercept=self.fit_intercept), table)
        products = np.tensordot(matrix, table[1:], 1)
        products += self.fit_intercept * table[0]
        return products

    def _matrix(self, X: Any, *, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self)
        try:
            matrix = validate_data(self, X, reset=reset, accept_sparse="csr")
        except ValueError as error:
            raise DataError(f"{type(self).__name__} takes a table of numbers. {error}") from error
        if reset:
            self.scaling_ = None
        if sparse.issparse(matrix) and (self.scale if reset else self.scaling_ is not None):
            raise DataError("scale=True takes dense features, and X is sparse.")
        if reset and (
            getattr(self, "_scales_by_default", False) if self.scale is None else self.scale
        ):
            from sklearn.preprocessing import StandardScaler  # slow, and not needed to predict

            scaler = StandardScaler().fit(matrix)
            self.scaling_ = np.array([scaler.mean_ * self.fit_intercept, scaler.scale_])
        if self.scaling_ is not None:
            matrix = (matrix - self.scaling_[0]) / self.scaling_[1]
        return matrix

    def _learn_targets(self, y: Array, *, reset: bool) -> Array:
        if y.dtype.kind == "f":
            if not np.isfinite(y).all():
                raise DataError("y has a missing label, which is NaN or infinity.")
            try:
                check_classification_targets(np.unique(y).repeat(2))
            except ValueError as error:
                raise DataError(f"y must hold classes, not quantities. {error}") from error
        announced = getattr(self, "_announced", y[:0])
        return self._learn_labels(y.ravel(), announced, reset=reset).reshape(y.shape)


def read_targets(y: Any, count: int, nested: tuple[type, ...] = (list, np.ndarray)) -> Array:
    """``y`` with an entry for each row: a label, or several in one of the ``nested`` types."""
    if y is None:
        raise DataError("These data have no labels.")
    try:
        is_labels = isinstance(y, list | tuple) and not any(isinstance(row, nested) for row in y)
        array = label_array(y) if is_labels else np.asarray(y)
    except ValueError as error:
        raise DataError("The rows of y differ in length.") from error
    if array.shape[:1] != (count,):
        raise DataError(f"X has {count} rows, and y has shape {array.shape}.")
    return label_array(array.ravel()).reshape(array.shape)
