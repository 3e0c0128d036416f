"""One label for each row: the machine of Crammer and Singer (2001), with costs."""

from typing import Any, NamedTuple

from sklearn.utils.validation import column_or_1d

from tectum import Array, DataError
from tectum_ssvm._jit import kernel
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures.base import Layout
from tectum_ssvm._structures.labels import cost_matrix
from tectum_ssvm._structures.rows import Rows, row_scores, write_row
from tectum_ssvm._structures.tabular import Tabular, read_targets


class Choice(NamedTuple):
    """What follows the four fields of ``Rows`` in the oracle's data."""

    truth: Array
    costs: Array
    slack: bool


@kernel
def _search(
    data: Any, example: int, weights: Array, margin: float, code: Array
) -> tuple[int, float]:
    choice = Choice(*data[4:])
    true, costs = choice.truth[example], choice.costs
    scores = row_scores(Rows(*data[:4]), example, example + 1, weights.reshape(-1, len(costs)))[0]
    target = scores[true]
    for label in range(len(costs)):
        if choice.slack and margin:
            scores[label] = costs[true, label] * (margin + scores[label] - target)
        else:
            scores[label] += margin * costs[true, label]
    code[0] = scores.argmax()
    return 1, costs[true, code[0]]


@kernel
def _difference(data: Any, example: int, code: Array, indices: Array, values: Array) -> int:
    rows, choice = Rows(*data[:4]), Choice(*data[4:])
    true, width = choice.truth[example], len(choice.costs)
    if true == code[0]:
        return 0
    used = write_row(rows, example, true, width, 1.0, (indices, values), 0)
    return write_row(rows, example, code[0], width, -1.0, (indices, values), used)


def choice_oracle(rows: Rows, choice: Choice, size: int) -> Oracle:
    return Oracle(
        search=_search,
        difference=_difference,
        data=(*rows, *choice),
        examples=len(choice.truth),
        size=size,
        longest_code=1,
        longest_difference=2 * rows.most_entries(),
        slack=choice.slack,
    )


def is_choice(oracle: Oracle) -> bool:
    return oracle.search is _search


class MulticlassSVM(Tabular):
    """Picks one label for each row of a dense or sparse ``X``.

    Parameters
    ----------
    fit_intercept : bool, default=True
    scale : bool, default=None
        Whether to standardise dense features, to which ``coef_`` then applies. None does so on the
        command line alone.
    costs : array or dict, default=None
        The cost of each ``[true, guess]``, or a dict of the pairs that do not cost 1.
    labels : list, default=None
        All the labels in order, for when ``y`` may lack some.

    The other settings are those of ``StructuredSVM``.

    Attributes
    ----------
    classes_, coef_, intercept_, objective_, gap_

    Examples
    --------
    >>> model = MulticlassSVM(C=10).fit([[1, 0], [0, 1], [-1, -1]], ["east", "north", "away"])
    >>> model.predict([[0.2, 2]]).tolist()
    ['north']
    """

    def __init__(
        self,
        C: float = 0.1,  # noqa: N803
        *,
        tol: float = 0.01,
        trainer: Any = None,
        fit_intercept: bool = True,
        scale: bool | None = None,
        costs: Any = None,
        labels: Any = None,
        loss: Any = "hinge",
        rescaling: str = "margin",
        epochs: int = 1000,
        max_seconds: float | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.C, self.tol, self.trainer, self.fit_intercept = C, tol, trainer, fit_intercept
        self.scale, self.costs, self.labels = scale, costs, labels
        self.loss, self.rescaling, self.epochs = loss, rescaling, epochs
        self.max_seconds, self.warm_start, self.random_state = max_seconds, warm_start, random_state

    def _layout(self) -> Layout:
        return {"table": (1 + self.n_features_in_, self.classes_)}

    def _oracle(self, X: Any, y: Any, *, reset: bool) -> Oracle:
        rows = self._rows(X, reset=reset)
        truth = self._learn_targets(_one_label_each(y, len(rows.starts) - 1), reset=reset)
        costs = cost_matrix(self.costs, self.classes_)
        return self._pose(rows, Choice(truth, costs, self.rescaling == "slack"), reset=reset)

    def _pose(self, rows: Rows, choice: Choice, *, reset: bool) -> Oracle:
        return choice_oracle(rows, choice, self._size())

    def _class_scores(self, X: Any) -> Array:
        return self._products(X)

    def decision_function(self, X: Any) -> Array:
        """``(rows, labels)`` scores. Of two labels, the second's less the first's."""
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        places = self._class_scores(X).argmax(axis=1)
        return self.classes_[places]

    def _compared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
        guesses = self._class_scores(X).argmax(axis=1)
        return self._places(_one_label_each(y, len(guesses))), guesses, sample_weight


def _one_label_each(y: Any, count: int) -> Array:
    labels = read_targets(y, count)
    if labels.size != len(labels):
        raise DataError(
            f"y has shape {labels.shape}, and this model takes one label for each row. "
            "For several, there is MultiLabelSVM (multilabel_svm)."
        )
    return column_or_1d(labels, warn=True) if labels.ndim == 2 else labels.ravel()
