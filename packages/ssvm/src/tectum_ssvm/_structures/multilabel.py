"""Several yes-or-no labels for each row."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.utils import Tags

from tectum import Array, DataError, Scores, SpecError
from tectum_ssvm._jit import kernel
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures import pairwise
from tectum_ssvm._structures.base import Layout
from tectum_ssvm._structures.graphs import check_edges
from tectum_ssvm._structures.rows import Rows, row_scores, write_row
from tectum_ssvm._structures.tabular import Tabular, read_targets


class LabelSet(NamedTuple):
    """What follows the four fields of ``Rows`` in the oracle's data."""

    truth: Array
    edges: Array
    costs: Array


@kernel
def _potentials(data: Any, example: int, weights: Array) -> pairwise.Potentials:
    truth, edges, costs = LabelSet(*data[4:])
    count, table = truth.shape[1], 4 * len(edges)
    scores = row_scores(Rows(*data[:4]), example, example + 1, weights[table:].reshape(-1, count))
    unary = np.empty((count, 2))
    for label in range(count):
        unary[label, 0], unary[label, 1] = -scores[0, label], scores[0, label]
    return unary, edges, weights[:table].reshape(len(edges), 2, 2), truth[example], costs


@kernel
def _search(
    data: Any, example: int, weights: Array, margin: float, code: Array
) -> tuple[int, float]:
    return pairwise.search(_potentials(data, example, weights), margin, code)


@kernel
def _difference(data: Any, example: int, code: Array, indices: Array, values: Array) -> int:
    rows, label_set = Rows(*data[:4]), LabelSet(*data[4:])
    count, table, used = label_set.truth.shape[1], 4 * len(label_set.edges), 0
    for place in range(count, len(code), 2):
        part, share = code[place], code[place + 1] / pairwise.WHOLE
        if part >= 2 * count:
            indices[used], values[used] = part - 2 * count, share
            used += 1
        elif part % 2:  # "no" has the opposite share and the opposite features, so it doubles this
            out = indices, values
            used = write_row(rows, example, table + part // 2, count, 2 * share, out, used)
    return used


def has_independent_labels(oracle: Oracle) -> bool:
    return oracle.search is _search and not len(LabelSet(*oracle.data[4:]).edges)


def chow_liu_tree(y: Array) -> Array:
    """The tree over the 0/1 columns of ``y`` whose edges carry the most mutual information."""
    sides = np.array([1 - y, y], float)
    joint = sides.transpose(0, 2, 1)[:, None] @ sides[None] / len(y)
    shares = sides.mean(axis=1)
    product = shares[:, None, :, None] * shares[None, :, None, :]
    information = special.rel_entr(joint, product).sum(axis=(0, 1))
    # A length of zero would be no edge at all.
    tree = minimum_spanning_tree(sparse.csr_array(np.triu(-1 - information, 1)))
    return np.column_stack(tree.nonzero())


class MultiLabelSVM(Tabular):
    """Answers yes or no for each of several labels, under the Hamming loss.

    ``y`` is ``(rows, labels)``, of 0 and 1 or of any two values, where the larger is yes. A label
    adds its score if it is yes and subtracts it if it is no.

    Parameters
    ----------
    edges : "independent", "tree", "full" or list of pairs, default="tree"
        The pairs of columns of ``y`` that get a score for each joint answer. "tree" is the
        Chow-Liu tree of the training labels.
    inference : {"message_passing", "lp"}, default="message_passing"
        For edges with a cycle among more than 12 labels. All else is decoded exactly.
    fit_intercept : bool, default=True
    scale : bool, default=None
        Whether to standardise dense features, to which ``coef_`` then applies. None does so on the
        command line alone.

    The other settings are those of ``StructuredSVM``.

    Attributes
    ----------
    coef_, intercept_, objective_, gap_
    classes_ : the two values, no and then yes
    edges_ : (edges, 2)
    pairwise_ : (edges, 2, 2)

    Examples
    --------
    >>> X, y = [[1, 0], [0, 1], [1, 1], [0, 0]], [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> MultiLabelSVM(C=10).fit(X, y).predict([[0.9, 0.1]]).tolist()
    [[1, 0]]
    """

    _FACTS = (*Tabular._FACTS, "edges_", "label_shape_")

    edges_: Array
    label_shape_: list[int]

    def __init__(
        self,
        C: float = 0.1,  # noqa: N803
        *,
        edges: Any = "tree",
        inference: str = "message_passing",
        tol: float = 0.01,
        trainer: Any = None,
        fit_intercept: bool = True,
        scale: bool | None = None,
        loss: Any = "hinge",
        epochs: int = 1000,
        max_seconds: float | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.C, self.tol, self.trainer, self.fit_intercept = C, tol, trainer, fit_intercept
        self.edges, self.inference, self.scale = edges, inference, scale
        self.loss, self.epochs = loss, epochs
        self.max_seconds, self.warm_start, self.random_state = max_seconds, warm_start, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _count(self) -> int:
        return self.label_shape_[0] if self.label_shape_ else 1

    def _layout(self) -> Layout:
        return {
            "pairwise": (len(self.edges_), 2, 2),
            "table": (1 + self.n_features_in_, self._count),
        }

    @property
    def pairwise_(self) -> Array:
        return self._blocks()["pairwise"]

    def _answers(self, y: Any, rows: Rows, *, reset: bool = False, extra: bool = False) -> Array:
        dense = y.toarray() if sparse.issparse(y) else y
        answers = read_targets(dense, len(rows.starts) - 1, nested=(list, tuple, np.ndarray))
        if answers.ndim > 2 or not answers.size:
            raise DataError(f"y must be (rows, labels), and has shape {answers.shape}.")
        if reset:
            self.label_shape_ = list(answers.shape[1:])
        answers = answers.reshape(len(answers), -1)
        if answers.shape[1] < self._count or (answers.shape[1] > self._count and not extra):
            raise DataError(f"y has {answers.shape[1]} labels, and the model has {self._count}.")
        return answers

    def _oracle(self, X: Any, y: Any, *, reset: bool) -> Oracle:
        rows = self._rows(X, reset=reset)
        truth = self._learn_targets(self._answers(y, rows, reset=reset), reset=reset)
        if len(self.classes_) != 2:
            found = "one class" if len(self.classes_) == 1 else f"{len(self.classes_)} values"
            raise DataError(
                f"Only binary classification is supported for each label, and y has {found}. "
                "Give a column of 0 and 1 for each label, as MultiLabelBinarizer does."
            )
        self.guess_ = (truth.mean(axis=0) > 0.5).astype(np.int32)
        if reset:
            self.edges_ = np.require(self._choose_edges(truth), np.int32, "C")
        return self._pose(rows, truth)

    def _choose_edges(self, truth: Array) -> Array:
        match self.edges:
            case str("independent"):
                return np.empty((0, 2))
            case str("tree"):
                return chow_liu_tree(truth)
            case str("full"):
                return np.column_stack(np.triu_indices(self._count, 1))
            case str() | None:
                raise SpecError(
                    f"edges is 'independent', 'tree', 'full' or pairs, not {self.edges!r}."
                )
        return check_edges(self.edges, self._count, "edges")

    def _pose(self, rows: Rows, truth: Array) -> Oracle:
        count, edges = self._count, np.require(self.edges_, np.int32, ["C", "W"])
        exact = pairwise.is_exact(count, edges, 2)
        is_relaxed = pairwise.is_relaxed(self.inference, exact=exact)
        per_node, per_edge = pairwise.most_parts(2, is_relaxed=is_relaxed)
        return Oracle(
            search=pairwise.relaxed(_potentials) if is_relaxed else _search,
            difference=_difference,
            data=(*rows, *LabelSet(truth, edges, 1 - np.eye(2))),
            examples=len(truth),
            size=self._size(),
            longest_code=count + 2 * (per_node * count + per_edge * len(edges)),
            longest_difference=count * rows.most_entries() + per_edge * len(edges),
            exact=exact,
        )

    def _decode(self, rows: Rows) -> Array:
        unknown = np.zeros((len(rows.starts) - 1, self._count), np.int32)
        found = self._pose(rows, unknown).decode(self.weights_)
        return found.codes[found.offsets[:-1, None] + np.arange(self._count)]

    def predict(self, X: Any) -> Array:
        """``(rows, labels)``."""
        places = self._decode(self._rows(X))
        return self.classes_[places].reshape(-1, *self.label_shape_)

    def _compared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
        """Further columns of ``y`` are labels that training lacked, to which the answer is no."""
        rows = self._rows(X)
        answers = self._answers(y, rows, extra=True)
        truth = self._places(answers.ravel()).reshape(answers.shape)
        return truth, _widened(self._decode(rows), truth), sample_weight

    def _trivial_guess(self, truth: Array) -> Array:
        return _widened(np.tile(self.guess_, (len(truth), 1)), truth)

    def _scores(self, truth: Array, predicted: Array, weights: Any) -> Scores:
        """The accuracy is the share of rows with every label right, and F1 pools all labels."""

        def mean(of_rows: Array) -> float:
            return float(np.average(of_rows, weights=weights))

        hits, claims = (truth == 1) & (predicted == 1), (truth == 1).sum(1) + predicted.sum(1)
        return {
            "accuracy": mean((truth == predicted).all(axis=1)),
            "hamming_loss": mean((truth != predicted).mean(axis=1)),
            "f1": 2 * mean(hits.sum(axis=1)) / (mean(claims) or 1),
        }

    def describe(self) -> dict[str, Any]:
        facts = super().describe()
        del facts["classes"]
        return facts | {"labels": self._count, "edges": len(self.edges_)}


def _widened(answers: Array, like: Array) -> Array:
    return np.pad(answers, [(0, 0), (0, like.shape[1] - answers.shape[1])])
