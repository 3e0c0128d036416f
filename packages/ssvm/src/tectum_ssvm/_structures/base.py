"""What the built-in structures share: named blocks of weights, and labels of any type."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tectum import Array, DataError, Dataset, Scores, SpecError
from tectum_ssvm._estimator import StructuredEstimator
from tectum_ssvm._structures.labels import class_array, encode, find_classes, label_array

Layout = dict[str, tuple[int | Array, ...]]
"""The axes of each block of weights, in order: a size, or the labels that lie along it."""


def _shape(axes: tuple[int | Array, ...]) -> tuple[int, ...]:
    return tuple(len(axis) if isinstance(axis, np.ndarray) else axis for axis in axes)


class BuiltIn(StructuredEstimator):
    """A structure whose outputs are made of labels from ``classes_``."""

    labels: Any = None
    classes_: Array
    n_features_in_: int
    guess_: Any
    """The place in ``classes_`` of the most frequent label."""

    _FACTS: ClassVar[tuple[str, ...]] = ("n_features_in_", "guess_")

    @abstractmethod
    def _layout(self) -> Layout: ...

    @abstractmethod
    def _compared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
        """The true and the predicted labels, as places in ``classes_``, and a weight for each."""

    def _size(self) -> int:
        return sum(math.prod(_shape(axes)) for axes in self._layout().values())

    def _blocks(self, weights: Array | None = None) -> dict[str, Array]:
        """Views of ``weights_``, or of other weights in its layout."""
        rest, blocks = self.weights_ if weights is None else weights, {}
        for name, axes in self._layout().items():
            block, rest = np.split(rest, [math.prod(_shape(axes))])
            blocks[name] = block.reshape(_shape(axes))
        return blocks

    @property
    def coef_(self) -> Array:
        """``(labels, features)``."""
        return np.moveaxis(self._blocks()["table"][1:], 0, -1)

    @property
    def intercept_(self) -> Array:
        """``(labels,)``."""
        return self._blocks()["table"][0]

    def _carried_weights(self, earlier: Self) -> Array:
        """New labels and features start at zero."""
        weights = np.zeros(self._size())
        blocks, old_blocks, layout = self._blocks(weights), earlier._blocks(), self._layout()
        for name, old_axes in earlier._layout().items():
            places = [
                encode(old, new) if isinstance(new, np.ndarray) else np.arange(old)  # type: ignore[arg-type]
                for old, new in zip(old_axes, layout[name], strict=True)
            ]
            blocks[name][np.ix_(*places)] = old_blocks[name]
        return weights

    def _learn_labels(self, y: Array, *more: Array, reset: bool) -> Array:
        """Extend ``classes_`` by the labels of ``y`` and ``more``, and give their places in it."""
        if not len(y):
            raise DataError("There is nothing to train on: y holds no label.")
        if not reset:
            self._require_like_classes(y)
        classes = find_classes(y, *more, *([] if reset else [self.classes_]))
        if self.labels is not None:
            found, classes = classes, class_array(self.labels)
            if len(find_classes(classes)) != len(classes):
                raise SpecError(f"labels names a label twice: {classes.tolist()}.")
            if strangers := found[encode(found, classes) < 0].tolist():
                raise DataError(f"y has the label {strangers[0]!r}, which labels does not list.")
        self.classes_, truth = classes, encode(y, classes)
        self.guess_ = int(np.bincount(truth).argmax())
        return truth

    def _places(self, y: Array) -> Array:
        """Where test labels are in ``classes_``. One that training never saw is at -1."""
        if not len(y):
            raise DataError("There is nothing to score: y holds no label.")
        self._require_like_classes(y)
        return encode(y, self.classes_)

    def _require_like_classes(self, y: Array) -> None:
        known, given = self.classes_.tolist(), y[:1].tolist()
        if given and all(isinstance(k, str) != isinstance(given[0], str) for k in known):
            raise DataError(f"The model's labels are like {known[0]!r}, and y has {given[0]!r}.")

    def _require_width(self, width: int, *, reset: bool) -> None:
        if reset:
            self.n_features_in_ = width
        elif width != self.n_features_in_:
            raise DataError(f"X has {width} features, and the model has {self.n_features_in_}.")

    def _scores(self, truth: Array, predicted: Array, weights: Any) -> Scores:
        return {"accuracy": float(np.average(truth == predicted, weights=weights))}

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. A label that training never saw counts as an error."""
        return self._scores(*self._compared(X, y, sample_weight))["accuracy"]

    def evaluate(self, data: Dataset) -> Scores:
        return self._scores(*self._compared(data.x, data.y, data.weights))

    def baseline(self, data: Dataset) -> Scores:
        truth, _, weights = self._compared(data.x, data.y, data.weights)
        return self._scores(truth, self._trivial_guess(truth), weights)

    def _trivial_guess(self, truth: Array) -> Array:
        return np.full(truth.shape, self.guess_)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"features": self.n_features_in_, "classes": len(self.classes_)}

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        return super().export() | {"classes": self.classes_.tolist(), "columns": names}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model = super().restore(saved)
        model.classes_ = class_array(saved["classes"])
        if saved["columns"] is not None:
            model.feature_names_in_ = np.array(saved["columns"], object)
        if model.weights_.shape != (model._size(),):  # the kernels check no bounds
            raise ValueError("its weights do not fit its labels and features")
        return model


def join_labels(y: Any, offsets: Array, item: str) -> Array:
    """The labels of all examples, end to end. An example has one for each ``item``."""
    if y is None:
        raise DataError("These data have no labels.")
    parts, lengths = list(y), np.diff(offsets).tolist()
    if len(parts) != len(lengths):
        raise DataError(f"X has {len(lengths)} examples, and y has {len(parts)}.")
    labels: list[Any] = []
    for i, (part, length) in enumerate(zip(parts, lengths, strict=True)):
        if not hasattr(part, "__len__"):
            raise DataError(f"y[{i}] must hold a label for each {item}, and is {part!r}.")
        items = part.ravel().tolist() if isinstance(part, np.ndarray) else part
        if len(items) != length:
            raise DataError(f"X[{i}] has {length} {item}s, and y[{i}] has {len(items)} labels.")
        labels.extend(items)
    return label_array(labels)


def split(values: Array, offsets: Array) -> list[Array]:
    return [values[start:stop] for start, stop in itertools.pairwise(offsets.tolist())]


def spread(sample_weight: Any, offsets: Array) -> Array | None:
    """Each example's weight for each of its labels."""
    return None if sample_weight is None else np.repeat(sample_weight, np.diff(offsets))
