"""What any classifier does with labels and outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from tectum import Array, DataError, SpecError
from tectum.settings import NonNegative, check, require

_LONGEST_TEXT = 64


def find_classes(labels: Array, train: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The sorted classes in ``labels``, and the commonest in ``train`` as an array of one.

    >>> find_classes(np.array([7, 3, 7]), np.array([7, 7]))
    (array([3, 7]), array([7]))
    """
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) < 2:
        raise DataError(f"y has one class, {labels[0]}, and a classifier needs two or more.")
    counts = np.bincount(np.searchsorted(classes, train), weights)
    return classes, classes[[counts.argmax()]]


def as_short_text(labels: Array) -> Array | None:
    """Objects, as pandas has them, as NumPy's text, which sorts far sooner, if all are short."""
    items = labels.ravel().tolist()
    if set(map(type, items)) != {str}:
        return None
    is_short = all(len(text) <= _LONGEST_TEXT and text[-1:] != "\0" for text in set(items))
    return np.array(items).reshape(labels.shape) if is_short else None


def class_weights(setting: Any, classes: Array, totals: Array) -> Array:
    """The weight of each class, whose training examples weigh ``totals`` as they are.

    >>> class_weights("balanced", np.array(["common", "rare"]), np.array([8, 2])).tolist()
    [0.625, 2.5]
    """
    if not isinstance(setting, Mapping):
        require(setting == "balanced", "class_weight", setting, "'balanced', in quotes, or a dict")
        return totals.mean() / np.where(totals > 0, totals, totals.mean())
    labels = classes.tolist()
    for label, weight in setting.items():
        if label not in labels:
            raise SpecError(f"class_weight names {label!r}, and the classes are {labels!s:.200}.")
        check(NonNegative, **{f"class_weight[{label!r}]": weight})
    return np.array([setting.get(label, 1) for label in labels], float)


def macro_f1(truth: Array, guesses: Array, weights: Array | None) -> float:
    """The mean F1 of the labels that occur in either, without scikit-learn's loop over rows.

    One guess may stand for all.

    >>> macro_f1(np.array(["a", "b", "b", "b"]), np.array(["a", "a", "a", "b"]), None)
    0.5
    """
    labels = np.union1d(np.unique(truth), np.unique(guesses))
    actual, guessed = np.broadcast_arrays(*(labels.searchsorted(one) for one in (truth, guesses)))
    hits = (actual == guessed) * (1 if weights is None else weights)
    named = np.bincount(actual, weights, len(labels)) + np.bincount(guessed, weights, len(labels))
    return float(np.mean(2 * np.bincount(actual, hits, len(labels)) / np.where(named, named, 1)))


def probability_columns(classes: Array, probabilities: Array) -> dict[str, Array]:
    """What ``infer_probabilities`` returns, from a column for each class."""
    return {f"probability_{label}": probabilities[:, i] for i, label in enumerate(classes)}


def as_probabilities(outputs: Array) -> Array:
    """Each row of ``(rows, classes)`` outputs, clipped at 0 and normalised, in float64."""
    shares = np.maximum(outputs, np.finfo(outputs.dtype).tiny, dtype=float)
    return shares / shares.sum(axis=1, keepdims=True)
