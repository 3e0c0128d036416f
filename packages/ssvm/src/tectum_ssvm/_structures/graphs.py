"""The form in which graphs are given, and the one that they are brought to."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tectum import Array, DataError
from tectum_ssvm._structures.rows import offsets_of, stack


class Graph(NamedTuple):
    """One example for ``GraphSVM``. A plain tuple does as well."""

    nodes: Any
    """``(nodes, features)``, dense or sparse."""
    edges: Any
    """``(edges, 2)`` rows of ``nodes``."""
    edge_features: Any = None
    """``(edges, edge features)``, dense or sparse."""


class Graphs(NamedTuple):
    """Graphs end to end. Each numbers its own nodes from 0."""

    nodes: Any
    node_offsets: Array
    edges: Array
    edge_features: Any
    edge_offsets: Array


def check_edges(edges: Any, nodes: int, name: str) -> Array:
    try:
        pairs = np.asarray(edges)
    except ValueError as error:
        raise DataError(f"{name} must list pairs of whole numbers.") from error
    if not pairs.size:
        return np.empty((0, 2), np.int32)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise DataError(
            f"{name} must be (edges, 2) whole numbers, and is {pairs.shape} of {pairs.dtype}."
        )
    is_bad = ((pairs < 0) | (pairs >= nodes)).any(axis=1) | (pairs[:, 0] == pairs[:, 1])
    if is_bad.any():
        raise DataError(
            f"{name} has {pairs[is_bad][0].tolist()}, and an edge joins two different ones of "
            f"0 to {nodes - 1}."
        )
    return pairs.astype(np.int32)


def read_graphs(X: Any) -> Graphs:
    if isinstance(X, Graph):
        raise DataError("X is one graph. Pass a list of them.")
    given = list(X)
    if not given:
        raise DataError("X holds no graph.")
    for i, graph in enumerate(given):
        if not isinstance(graph, tuple | list) or len(graph) not in (2, 3):
            raise DataError(f"X[{i}] must be (nodes, edges) or (nodes, edges, edge_features).")
    graphs = [Graph(*graph) for graph in given]
    nodes, node_offsets = stack([graph.nodes for graph in graphs], "X[{}].nodes")
    edges = [
        check_edges(graph.edges, count, f"X[{i}].edges")
        for i, (graph, count) in enumerate(zip(graphs, np.diff(node_offsets), strict=True))
    ]
    offsets = offsets_of(list(map(len, edges)))
    features = sparse.csr_array((offsets[-1], 0))
    if any(graph.edge_features is not None for graph in graphs):
        matrices: list[Any] = [
            [] if graph.edge_features is None else graph.edge_features for graph in graphs
        ]
        features, found = stack(matrices, "X[{}].edge_features")
        if (found != offsets).any():
            i = int((found != offsets).argmax()) - 1
            rows = found[i + 1] - found[i]
            raise DataError(f"X[{i}] has {len(edges[i])} edges, and edge_features for {rows}.")
    return Graphs(
        nodes, node_offsets, np.ascontiguousarray(np.concatenate(edges)), features, offsets
    )
