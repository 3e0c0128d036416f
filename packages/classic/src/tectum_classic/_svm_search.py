"""Cross-validation of an SVM over a grid of C and gamma."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from tectum import Array, DataError, Workers
from tectum_classic._svm_solver import Kernel, Solution, standings, worst_margins

_STEPS_PER_ROW = 200
"""A solver that needs more has a C too large to be of use, and would hold up the search."""


class Outcome(NamedTuple):
    accuracies: Array
    """``(C, gamma)``, and NaN where the solver was cut short."""
    best: tuple[int, int]
    margins: Array
    """The worst margins of each held-out row under the best settings."""
    held: Array
    """Which rows those are."""


def deal(labels: Array, folds: int, most: int | None, seed: int) -> tuple[Array, Array]:
    """About ``most`` rows with the classes in proportion, and the fold of each.

    A rare class keeps a row for each fold. A class of one is never held out: its fold is -1.
    """
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    counts, classes = np.bincount(labels), labels[order]
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[classes]
    share = 1 if most is None else most / len(labels)
    rows = order[ranks < np.maximum(folds, counts * share)[classes]]
    if counts.max() < 2:
        raise DataError("No class has two examples, so none can be held out. Is y a quantity?")
    return rows, np.where(counts[labels[rows]] > 1, np.arange(len(rows)) % folds, -1)


def search(
    X: Any,
    labels: Array,
    folds: Array,
    class_weights: Array,
    penalties: Array,
    kernels: Sequence[Kernel],
    n_jobs: int | None,
) -> Outcome:
    """Try each kernel with each of the rising ``penalties``. A tie goes to the smoother model."""
    trial = functools.partial(_try_kernel, X, labels, folds, class_weights, penalties)
    with Workers(lambda: trial, n_jobs) as workers:
        columns = list(workers.map(kernels))
    accuracies = np.column_stack([column for column, _ in columns])
    row, column = divmod(int(np.nanargmax(accuracies)), len(kernels))
    return Outcome(accuracies, (row, column), columns[column][1], folds >= 0)


def _try_kernel(
    X: Any, labels: Array, folds: Array, class_weights: Array, penalties: Array, kernel: Kernel
) -> tuple[Array, Array]:
    """The accuracy for each C, and the best one's margins. All fits share one kernel matrix."""
    gram, held = kernel(X, X), folds >= 0
    guesses = np.zeros((len(penalties), len(labels)), int)
    margins = np.zeros((*guesses.shape, len(class_weights)))
    reached = len(penalties)
    for fold in np.unique(folds[held]):
        kept, out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        inner = gram[np.ix_(kept, kept)]
        for index, penalty in enumerate(penalties[:reached]):
            steps = _STEPS_PER_ROW * max(len(kept), 500) if index else -1
            svc = _solve(inner, labels[kept], class_weights, penalty, steps)
            if svc.fit_status_:
                reached = index
                break
            duels = Solution.of(svc).duels(gram[np.ix_(out, kept[svc.support_])])
            guesses[index:, out] = standings(duels).argmax(axis=1)
            margins[index:, out] = worst_margins(duels)
            if (abs(svc.dual_coef_) < penalty * class_weights[labels[kept[svc.support_]]]).all():
                break  # C bounds no coefficient, so every larger C has this very solution
    accuracies = np.average((guesses == labels)[:, held], 1, class_weights[labels[held]])
    accuracies[reached:] = np.nan
    return accuracies, margins[np.nanargmax(accuracies), held]


def _solve(gram: Array, labels: Array, class_weights: Array, penalty: float, steps: int) -> SVC:
    weights = dict(enumerate(class_weights))
    svc = SVC(C=penalty, kernel="precomputed", class_weight=weights, max_iter=steps)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return svc.fit(gram, labels)
