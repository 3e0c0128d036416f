"""A label for each cell of a grid."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from tectum import Array, DataError
from tectum.settings import Size, check, one_of, require
from tectum_ssvm._structures.base import join_labels
from tectum_ssvm._structures.graph import GraphSVM
from tectum_ssvm._structures.graphs import Graph, Graphs, read_graphs
from tectum_ssvm._structures.rows import as_matrix

_STEPS = (0, 1), (1, 0), (1, 1), (1, -1)
"""From a cell to its neighbours: right, down, and with eight of them the diagonals below."""

_EDGE_FEATURES = {
    "ends": lambda first, second: sparse.hstack([first, second], "csr"),
    "contrast": lambda first, second: abs(first - second),
    "direction": lambda first, second: first[:, :0],
}


def grid_graph(image: Array, window: int, neighbours: int, edge_features: str) -> Graph:
    """A ``(rows, columns, features)`` image as a graph whose nodes are in row-major order."""
    height, width, _ = image.shape
    reach = window // 2
    padded = np.pad(image, [(reach, reach), (reach, reach), (0, 0)])
    patches = sliding_window_view(padded, (window, window), (0, 1)).transpose(0, 1, 3, 4, 2)
    nodes = sparse.csr_array(patches.reshape(height * width, -1))
    row, column = np.divmod(np.arange(height * width), width)
    edges, blocks = [], []
    for down, right in _STEPS[: neighbours // 2]:
        first = np.flatnonzero(
            (row + down < height) & (column + right >= 0) & (column + right < width)
        )
        second = first + down * width + right
        features = _EDGE_FEATURES[edge_features](nodes[first], nodes[second])
        edges.append(np.column_stack([first, second]))
        blocks.append(sparse.hstack([sparse.csr_array(np.ones((len(first), 1))), features], "csr"))
    return Graph(nodes, np.concatenate(edges), sparse.block_diag(blocks, "csr"))


class GridSVM(GraphSVM):
    """Labels each cell of a grid, with separate edge weights for each direction.

    ``X`` is a list of ``(rows, columns, features)`` or ``(rows, columns)`` arrays, of any sizes,
    and ``y`` has a ``(rows, columns)`` array of labels for each.

    Parameters
    ----------
    window : int, default=1
        A cell's features are those of the square of this odd side around it, with zeros outside.
    neighbours : {4, 8}, default=4
    edge_features : {"contrast", "ends", "direction"}, default="contrast"
        What an edge knows besides its direction: the absolute difference of its cells' features,
        the features of both, or nothing.

    The other settings and the attributes are those of ``GraphSVM``.

    Examples
    --------
    >>> image = np.array([[-1, -1, 1], [-1, 1, 1]])
    >>> GridSVM(C=10).fit([image, -image], [image > 0, image < 0]).predict([image[:1]])
    [array([[False, False,  True]])]
    """

    def __init__(
        self,
        C: float = 0.1,  # noqa: N803
        *,
        window: int = 1,
        neighbours: int = 4,
        edge_features: str = "contrast",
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
        self.window, self.neighbours, self.edge_features = window, neighbours, edge_features
        self.inference, self.directed, self.costs, self.labels = inference, directed, costs, labels
        self.loss, self.epochs = loss, epochs
        self.max_seconds, self.warm_start, self.random_state = max_seconds, warm_start, random_state

    def predict(self, X: Any) -> list[Array]:
        """The best labels found: a ``(rows, columns)`` array for each grid."""
        labels = super().predict(X)
        return [flat.reshape(np.shape(grid)[:2]) for flat, grid in zip(labels, X, strict=True)]

    def _read(self, X: Any, *, reset: bool) -> Graphs:
        check(Size, window=self.window)
        require(self.window % 2, "window", self.window, "an odd number")
        check(one_of(4, 8), neighbours=self.neighbours)
        check(one_of(*_EDGE_FEATURES), edge_features=self.edge_features)
        graphs = []
        for i, grid in enumerate(X):
            image = _image(grid, f"X[{i}]")
            self._require_width(image.shape[2], reset=reset and i == 0)
            graphs.append(grid_graph(image, self.window, int(self.neighbours), self.edge_features))
        return read_graphs(graphs)

    def _join_labels(self, X: Any, y: Any, graphs: Graphs) -> Array:
        grids = None if y is None else [np.asarray(labels, object) for labels in y]
        for i, (grid, labels) in enumerate(zip(X, grids or [], strict=False)):
            if labels.shape != (cells := np.shape(grid)[:2]):
                raise DataError(f"X[{i}] has {cells} cells, and y[{i}] has shape {labels.shape}.")
        return join_labels(grids, graphs.node_offsets, "cell")


def _image(grid: Any, name: str) -> Array:
    try:
        image = np.asarray(grid)
    except ValueError as error:
        raise DataError(f"The rows of {name} differ in length.") from error
    if image.ndim not in (2, 3) or not image.size:
        raise DataError(f"{name} must be (rows, columns, features), and has shape {image.shape}.")
    cells = as_matrix(image.reshape(image.shape[0] * image.shape[1], -1), name)
    return cells.toarray().reshape(*image.shape[:2], -1)
