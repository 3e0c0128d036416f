"""The search that all models with scores on nodes and edges share.

The *parts* of a graph are the entries of ``unary`` and then of ``pairwise``, flat. A code holds a
label for each node, and then pairs: a part, and how much more of it the truth has than the output,
in units of ``WHOLE``. So one form holds both labellings and the LP relaxation's fractions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tectum import Array
from tectum.settings import check, one_of
from tectum_ssvm._jit import kernel
from tectum_ssvm._structures.exhaustive import try_all
from tectum_ssvm._structures.message_passing import is_forest, max_product
from tectum_ssvm._structures.relaxation import relax

WHOLE = 2**30
MOST_TRIED = 4096
"""A graph with cycles is decoded exactly if it has no more labellings than this."""
ROUNDS = 30

Potentials = tuple[Array, Array, Array, Array, Array]
"""One example's ``unary``, ``edges`` and ``pairwise``, its true labels, and the label costs."""
Search = Callable[[Any, int, Array, float, Array], tuple[int, float]]


@kernel
def is_exact(nodes: int, edges: Array, labels: int) -> bool:
    return float(labels) ** nodes <= MOST_TRIED or is_forest(nodes, edges)


@kernel
def search(potentials: Potentials, margin: float, code: Array) -> tuple[int, float]:
    unary, edges, pairwise, truth, costs = potentials
    nodes, size = unary.shape
    for node in range(nodes):
        for label in range(size):
            unary[node, label] += margin * costs[truth[node], label]
    if not len(edges):
        labels = np.empty(nodes, np.int32)
        for node in range(nodes):
            labels[node] = unary[node].argmax()
    elif float(size) ** nodes <= MOST_TRIED and not is_forest(nodes, edges):
        labels = try_all(unary, edges, pairwise)
    else:
        labels = max_product(unary, edges, pairwise, ROUNDS)[0]
    used, loss = nodes, 0.0
    for node in range(nodes):
        code[node] = labels[node]
        loss += costs[truth[node], labels[node]]
        used = _swap(code, used, node * size + truth[node], node * size + labels[node])
    for e in range(len(edges)):
        a, b, table = edges[e, 0], edges[e, 1], (nodes + e * size) * size
        used = _swap(
            code, used, table + truth[a] * size + truth[b], table + labels[a] * size + labels[b]
        )
    return used, loss


@kernel
def _swap(code: Array, used: int, true_part: int, part: int) -> int:
    if true_part == part:
        return used
    code[used], code[used + 1], code[used + 2], code[used + 3] = true_part, WHOLE, part, -WHOLE
    return used + 4


def _relaxed_search(potentials: Potentials, margin: float, code: Array) -> tuple[int, float]:
    """Training keeps fractional outputs (Finley and Joachims 2008), and prediction rounds them."""
    unary, edges, pairwise, truth, costs = potentials
    nodes, size = unary.shape
    if is_exact(nodes, edges, size):
        return search(potentials, margin, code)
    of_nodes, of_edges = relax(unary + margin * costs[truth], edges, pairwise)
    code[:nodes], loss = of_nodes.argmax(axis=1), float((of_nodes * costs[truth]).sum())
    of_nodes[np.arange(nodes), truth] -= 1
    of_edges[np.arange(len(edges)), truth[edges[:, 0]], truth[edges[:, 1]]] -= 1
    shares = np.rint(-WHOLE * np.concatenate([of_nodes.ravel(), of_edges.ravel()]))
    pairs = np.column_stack([np.flatnonzero(shares), shares[shares != 0]]).ravel()
    code[nodes : nodes + len(pairs)] = pairs
    return nodes + len(pairs), loss


def is_relaxed(inference: Any, *, exact: bool) -> bool:
    """Whether the LP is asked for, and some graph needs it."""
    check(one_of("message_passing", "lp"), inference=inference)
    return inference == "lp" and not exact


def relaxed(potentials: Callable[[Any, int, Array], Potentials]) -> Search:
    """An oracle's search by the LP relaxation."""
    return lambda data, example, weights, margin, code: _relaxed_search(
        potentials(data, example, weights), margin, code
    )


def most_parts(labels: int, *, is_relaxed: bool) -> tuple[int, int]:
    """How many pairs a code may hold for a node, and for an edge."""
    return (labels, labels**2) if is_relaxed else (2, 2)
