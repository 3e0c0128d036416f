"""What any classifier does with labels and outputs."""

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from tectum import Array, DataError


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


def as_probabilities(outputs: Array) -> Array:
    """Each row of ``(rows, classes)`` outputs, clipped at 0 and normalised, in float64."""
    shares = np.maximum(outputs, np.finfo(outputs.dtype).tiny, dtype=float)
    return shares / shares.sum(axis=1, keepdims=True)
