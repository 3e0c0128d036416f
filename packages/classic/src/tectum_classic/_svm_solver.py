"""LIBSVM's solution as plain arrays, and what follows from the duels between classes."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from tectum import Array


class Kernel(NamedTuple):
    name: str
    gamma: float
    degree: int

    def __call__(self, a: Any, b: Any) -> Array:
        if self.name != "rbf" or sparse.issparse(a) or sparse.issparse(b):
            return pairwise_kernels(a, b, self.name, filter_params=True, **self.settings())
        # One product gives the whole exponent. scikit-learn takes five passes, and more in checks.
        left = np.column_stack([a, np.vecdot(a, a), np.ones(len(a))]) * -self.gamma
        exponents = left @ np.column_stack([-2 * b, np.ones(len(b)), np.vecdot(b, b)]).T
        return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)

    def settings(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "degree": self.degree, "coef0": 1.0}


class Solution(NamedTuple):
    """A two-class SVM for each pair of classes, in the layout that ``SVC`` documents."""

    counts: Array
    """The number of support vectors of each class. They are in order of class."""
    coefficients: Array
    """``(classes - 1, support vectors)``: each one's weight against each other class."""
    intercepts: Array
    """For the pairs (0, 1), (0, 2), ..., (1, 2), ..."""

    @classmethod
    def of(cls, svc: SVC) -> "Solution":
        weights = svc.dual_coef_.toarray() if sparse.issparse(svc.dual_coef_) else svc.dual_coef_
        sign = -1 if len(svc.classes_) == 2 else 1  # SVC turns two classes round, but not more
        return cls(svc.n_support_, sign * weights, sign * svc.intercept_)

    def duels(self, kernel_values: Array) -> Array:
        """``(examples, classes, classes)``: by how much class i beats class j."""
        classes, ends = len(self.counts), np.cumsum(self.counts)
        pulls = np.zeros((len(kernel_values), classes, classes))
        for own, (start, end) in enumerate(zip(ends - self.counts, ends, strict=True)):
            others = np.arange(classes) != own
            pulls[:, own, others] = kernel_values[:, start:end] @ self.coefficients[:, start:end].T
        first, second = np.triu_indices(classes, 1)
        margins = pulls[:, first, second] + pulls[:, second, first] + self.intercepts
        pulls[:, first, second], pulls[:, second, first] = margins, -margins
        return pulls


def standings(duels: Array) -> Array:
    """Each class's wins, with its margins squeezed into (-1/3, 1/3) to break ties."""
    totals = duels.sum(axis=2)
    return (duels > 0).sum(axis=2) + totals / (3 * (np.abs(totals) + 1))


def worst_margins(duels: Array) -> Array:
    """Each class's worst defeat, or 0. Were duels differences of logits, these would be logits."""
    return duels.min(axis=2)


def fit_sharpness(margins: Array, labels: Array, weights: Array) -> float:
    """The factor on held-out ``margins`` under which a softmax best predicts their labels."""
    count, classes = margins.shape
    # As in Platt (2000), softened targets keep the factor finite when no label is missed.
    targets = np.full(margins.shape, 1 / (count + classes))
    targets[np.arange(count), labels] += count / (count + classes)

    def loss(log_factor: float) -> float:
        logs = special.log_softmax(np.exp(log_factor) * margins, axis=1)
        return -weights @ (targets * logs).sum(axis=1)

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-10, 15), method="bounded").x))
