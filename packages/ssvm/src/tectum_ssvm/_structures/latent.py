"""Classes that are mixtures of unlabelled subclasses."""

import dataclasses
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from tectum import Array, SpecError, require_memory
from tectum.settings import Size, check
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures.base import Layout
from tectum_ssvm._structures.multiclass import Choice, MulticlassSVM, choice_oracle
from tectum_ssvm._structures.rows import Rows, all_scores


class LatentMulticlassSVM(MulticlassSVM):
    """Gives each class several linear scores, one for each hidden subclass, and takes the highest.

    So a class may be several clusters. Training starts from k-means within each class, and CCCP
    (Yu and Joachims 2009) goes on to a local optimum.

    Parameters
    ----------
    subclasses : int, default=3
        For each class.
    epochs : int, default=30
        The most rounds of CCCP, each of which trains a ``MulticlassSVM``.

    The other settings are those of ``MulticlassSVM``.

    Attributes
    ----------
    coef_ : (labels, subclasses, features)
    intercept_ : (labels, subclasses)

    Examples
    --------
    >>> X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], ["same", "same", "differ", "differ"]
    >>> LatentMulticlassSVM(subclasses=2).fit(X, y).predict([[-2, -3], [3, -2]]).tolist()
    ['same', 'differ']
    """

    _FACTS = (*MulticlassSVM._FACTS, "subclasses_")

    subclasses_: int

    def __init__(
        self,
        C: float = 0.1,  # noqa: N803
        *,
        subclasses: int = 3,
        tol: float = 0.01,
        trainer: Any = None,
        fit_intercept: bool = True,
        scale: bool | None = None,
        costs: Any = None,
        labels: Any = None,
        loss: Any = "hinge",
        epochs: int = 30,
        max_seconds: float | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.C, self.tol, self.trainer, self.fit_intercept = C, tol, trainer, fit_intercept
        self.subclasses, self.costs, self.labels = subclasses, costs, labels
        self.scale, self.loss, self.epochs = scale, loss, epochs
        self.max_seconds, self.warm_start, self.random_state = max_seconds, warm_start, random_state

    def _layout(self) -> Layout:
        return {"table": (1 + self.n_features_in_, self.classes_, self.subclasses_)}

    def _pose(self, rows: Rows, choice: Choice, *, reset: bool) -> Oracle:
        """Each subclass is a label of its own, which costs nothing to confuse with its siblings."""
        check(Size, subclasses=self.subclasses)
        if not reset and self.subclasses != self.subclasses_:
            raise SpecError(
                f"Training goes on with the {self.subclasses_} subclasses it began with."
            )
        self.subclasses_ = count = int(self.subclasses)
        labels = count * len(choice.costs)
        require_memory(8 * labels**2, f"A table of costs for {labels:,} subclasses", "Use fewer.")
        truth, costs = choice.truth, np.kron(choice.costs, np.ones((count, count)))

        def with_hidden(hidden: Array) -> Oracle:
            completed = Choice((truth * count + hidden).astype(np.int32), costs, slack=False)
            return dataclasses.replace(choice_oracle(rows, completed, self._size()), impute=impute)

        def impute(weights: Array) -> Oracle:
            scores = all_scores(rows, self._blocks(weights)["table"])
            return with_hidden(scores[np.arange(len(truth)), truth].argmax(axis=1))

        return with_hidden(self._clusters(rows, truth))

    def _clusters(self, rows: Rows, truth: Array) -> Array:
        """The first guess, since at zero weights all subclasses tie."""
        parts = rows.values, rows.features, rows.starts.astype(np.int32)
        matrix = sparse.csr_array(parts, (len(truth), self.n_features_in_))
        hidden = np.zeros(len(truth), int)
        for label in np.unique(truth):
            members = truth == label
            means = KMeans(min(self.subclasses_, members.sum()), random_state=self._seed())
            # It warns of a class with fewer distinct rows than subclasses, which does no harm.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                hidden[members] = means.fit_predict(matrix[members])
        return hidden

    def _class_scores(self, X: Any) -> Array:
        return self._products(X).max(axis=2)

    def predict_subclass(self, X: Any) -> Array:
        """Which subclass of its predicted class each row falls into."""
        scores = self._products(X)
        return scores.reshape(len(scores), -1).argmax(axis=1) % self.subclasses_
