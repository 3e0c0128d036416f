"""The oracle of graphs with features on nodes and edges.

The weights are a table for the nodes, with a column for each label, and then one for the edges,
with a column for each pair of labels.
"""

from typing import Any, NamedTuple

import numpy as np

from tectum import Array, DataError
from tectum_ssvm._jit import kernel
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures import pairwise
from tectum_ssvm._structures.base import split
from tectum_ssvm._structures.rows import Rows, row_scores, write_row


class Wiring(NamedTuple):
    """What follows the nodes' ``Rows`` and the edges' in the oracle's data."""

    node_offsets: Array
    edge_offsets: Array
    edges: Array
    truth: Array
    costs: Array
    node_weights: int
    directed: bool


@kernel
def _potentials(data: Any, example: int, weights: Array) -> pairwise.Potentials:
    wiring = Wiring(*data[8:])
    size, cut = len(wiring.costs), wiring.node_weights
    start, stop = wiring.node_offsets[example], wiring.node_offsets[example + 1]
    first, last = wiring.edge_offsets[example], wiring.edge_offsets[example + 1]
    unary = row_scores(Rows(*data[:4]), start, stop, weights[:cut].reshape(-1, size))
    flat = row_scores(Rows(*data[4:8]), first, last, weights[cut:].reshape(-1, size * size))
    tables = flat.reshape(last - first, size, size)
    for e in range(0 if wiring.directed else len(tables)):
        for a in range(size):
            for b in range(a):
                tables[e, a, b] = tables[e, b, a] = (tables[e, a, b] + tables[e, b, a]) / 2
    return unary, wiring.edges[first:last], tables, wiring.truth[start:stop], wiring.costs


@kernel
def _search(
    data: Any, example: int, weights: Array, margin: float, code: Array
) -> tuple[int, float]:
    return pairwise.search(_potentials(data, example, weights), margin, code)


@kernel
def _difference(data: Any, example: int, code: Array, indices: Array, values: Array) -> int:
    node_rows, edge_rows, wiring = Rows(*data[:4]), Rows(*data[4:8]), Wiring(*data[8:])
    start, first = wiring.node_offsets[example], wiring.edge_offsets[example]
    nodes, size = wiring.node_offsets[example + 1] - start, len(wiring.costs)
    cut, pairs, out, used = wiring.node_weights, size * size, (indices, values), 0
    for place in range(nodes, len(code), 2):
        part, share = code[place], code[place + 1] / pairwise.WHOLE
        if part < nodes * size:
            used = write_row(node_rows, start + part // size, part % size, size, share, out, used)
            continue
        e, pair = divmod(part - nodes * size, pairs)
        if not wiring.directed:
            share, mirrored = share / 2, pair % size * size + pair // size
            used = write_row(edge_rows, first + e, cut + mirrored, pairs, share, out, used)
        used = write_row(edge_rows, first + e, cut + pair, pairs, share, out, used)
    return used


def graph_oracle(nodes: Rows, edges: Rows, wiring: Wiring, size: int, inference: str) -> Oracle:
    labels = len(wiring.costs)
    node_counts, edge_counts = np.diff(wiring.node_offsets), np.diff(wiring.edge_offsets)
    if (node_counts * labels + edge_counts * labels**2).max() >= 2**31:
        raise DataError("A graph may have up to 2³¹ scores: nodes x labels + edges x labels².")
    graphs = zip(node_counts, split(wiring.edges, wiring.edge_offsets), strict=True)
    exact = all(pairwise.is_exact(count, pairs, labels) for count, pairs in graphs)
    is_relaxed = pairwise.is_relaxed(inference, exact=exact)
    per_node, per_edge = pairwise.most_parts(labels, is_relaxed=is_relaxed)
    node_entries = per_node * nodes.most_entries(wiring.node_offsets)
    edge_entries = per_edge * edges.most_entries(wiring.edge_offsets)
    return Oracle(
        search=pairwise.relaxed(_potentials) if is_relaxed else _search,
        difference=_difference,
        data=(*nodes, *edges, *wiring),
        examples=len(node_counts),
        size=size,
        longest_code=(node_counts + 2 * (per_node * node_counts + per_edge * edge_counts)).max(),
        longest_difference=node_entries + edge_entries * (1 if wiring.directed else 2),
        exact=exact,
    )
