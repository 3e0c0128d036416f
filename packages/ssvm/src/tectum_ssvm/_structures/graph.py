"""A label for each node of a graph."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tectum import Array, DataError
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures.base import BuiltIn, Layout, join_labels, split, spread
from tectum_ssvm._structures.graph_oracle import Wiring, graph_oracle
from tectum_ssvm._structures.graphs import Graphs, read_graphs
from tectum_ssvm._structures.labels import cost_matrix
from tectum_ssvm._structures.rows import Rows


class GraphSVM(BuiltIn):
    """Labels each node of a graph. An edge scores the labels at its ends, from its own features.

    ``X`` is a list of ``Graph(nodes, edges, edge_features=None)``, and ``y`` has a list of hashable
    labels for each graph.

    Parameters
    ----------
    inference : {"message_passing", "lp"}, default="message_passing"
        For graphs with a cycle and over 4,096 labellings, with which ``gap_`` is NaN. All others
        are decoded exactly.
    directed : bool, default=True
        If not, an edge scores the same whichever end comes first.
    fit_intercept : bool, default=True
        Whether each label has a bias.
    costs : array or dict, default=None
        The cost of each ``[true, guess]``, or a dict of the pairs that do not cost 1.
    labels : list, default=None
        All the labels in order, for when ``y`` may lack some.

    The other settings are those of ``StructuredSVM``.

    Attributes
    ----------
    classes_, coef_, intercept_, objective_, gap_
    pairwise_ : (labels, labels)
        What every edge scores, for the labels at its first and its second end.
    edge_coef_ : (labels, labels, edge features)

    Examples
    --------
    >>> X = [([[sign], [0], [0]], [(0, 1), (1, 2), (0, 2)]) for sign in (1, -1)]
    >>> model = GraphSVM(C=10).fit(X, [["up"] * 3, ["down"] * 3])
    >>> model.predict([([[-1], [0]], [(0, 1)])])[0].tolist()
    ['down', 'down']
    """

    _FACTS = (*BuiltIn._FACTS, "node_width_", "edge_width_")

    node_width_: int
    edge_width_: int

    def __init__(
        self,
        C: float = 0.1,  # noqa: N803
        *,
        inference: str = "message_passing",
        directed: bool = True,
        tol: float = 0.01,
        trainer: Any = None,
        fit_intercept: bool = True,
        costs: Any = None,
        labels: Any = None,
        loss: Any = "hinge",
        epochs: int = 1000,
        max_seconds: float | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.C, self.tol, self.trainer, self.fit_intercept = C, tol, trainer, fit_intercept
        self.inference, self.directed, self.costs, self.labels = inference, directed, costs, labels
        self.loss, self.epochs = loss, epochs
        self.max_seconds, self.warm_start, self.random_state = max_seconds, warm_start, random_state

    def _layout(self) -> Layout:
        labels = self.classes_
        return {
            "table": (1 + self.node_width_, labels),
            "edges": (1 + self.edge_width_, labels, labels),
        }

    @property
    def pairwise_(self) -> Array:
        return self._blocks()["edges"][0]

    @property
    def edge_coef_(self) -> Array:
        return np.moveaxis(self._blocks()["edges"][1:], 0, -1)

    def predict(self, X: Any) -> list[Array]:
        """The best labels found: an array for each graph."""
        graphs = self._graphs(X)
        return split(self.classes_[self._decode(graphs)], graphs.node_offsets)

    def _read(self, X: Any, *, reset: bool) -> Graphs:
        graphs = read_graphs(X)
        self._require_width(graphs.nodes.shape[1], reset=reset)
        return graphs

    def _join_labels(self, X: Any, y: Any, graphs: Graphs) -> Array:
        return join_labels(y, graphs.node_offsets, "node")

    def _graphs(self, X: Any, *, reset: bool = False) -> Graphs:
        if not reset:
            check_is_fitted(self)
        graphs = self._read(X, reset=reset)
        nodes, edges = graphs.nodes.shape[1], graphs.edge_features.shape[1]
        if reset:
            self.node_width_, self.edge_width_ = nodes, edges
        elif nodes != self.node_width_ or (edges != self.edge_width_ and len(graphs.edges)):
            raise DataError(
                f"Nodes have {nodes} features and edges {edges}, and the model was trained with "
                f"{self.node_width_} and {self.edge_width_}."
            )
        return graphs

    def _oracle(self, X: Any, y: Any, *, reset: bool) -> Oracle:
        graphs = self._graphs(X, reset=reset)
        return self._pose(graphs, self._learn_labels(self._join_labels(X, y, graphs), reset=reset))

    def _pose(self, graphs: Graphs, truth: Array) -> Oracle:
        wiring = Wiring(
            node_offsets=graphs.node_offsets,
            edge_offsets=graphs.edge_offsets,
            edges=graphs.edges,
            truth=truth,
            costs=cost_matrix(self.costs, self.classes_),
            node_weights=(1 + self.node_width_) * len(self.classes_),
            directed=bool(self.directed),
        )
        nodes = Rows.of(graphs.nodes, intercept=self.fit_intercept)
        edges = Rows.of(graphs.edge_features, intercept=True)
        return graph_oracle(nodes, edges, wiring, self._size(), self.inference)

    def _decode(self, graphs: Graphs) -> Array:
        unknown = np.zeros(graphs.node_offsets[-1], np.int32)
        codes = self._pose(graphs, unknown).decode(self.weights_).split()
        counts = np.diff(graphs.node_offsets)
        return np.concatenate([code[:count] for code, count in zip(codes, counts, strict=True)])

    def _compared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
        graphs = self._graphs(X)
        truth = self._places(self._join_labels(X, y, graphs))
        return truth, self._decode(graphs), spread(sample_weight, graphs.node_offsets)
