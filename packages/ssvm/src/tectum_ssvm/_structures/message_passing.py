"""Max-product message passing: exact on trees, and a local search with a bound elsewhere.

``unary`` is ``(nodes, labels)``, ``edges`` is ``(edges, 2)``, and ``pairwise[e, a, b]`` scores
label ``a`` at the first end of edge ``e`` with ``b`` at its second. Arc ``2 e`` runs along that
edge and arc ``2 e + 1`` against it, so ``arc ^ 1`` is the way back.
"""

import numpy as np

from tectum import Array
from tectum_ssvm._jit import kernel
from tectum_ssvm._structures.viterbi import max_plus

Arcs = tuple[Array, Array, Array]
"""Where each node's outgoing arcs start, those arcs, and the node at which each arc ends."""


@kernel
def labelling_score(unary: Array, edges: Array, pairwise: Array, labels: Array) -> float:
    score = 0.0
    for node in range(len(unary)):
        score += unary[node, labels[node]]
    for e in range(len(edges)):
        score += pairwise[e, labels[edges[e, 0]], labels[edges[e, 1]]]
    return score


@kernel
def arcs_of(nodes: int, edges: Array) -> Arcs:
    starts, heads = np.zeros(nodes + 2, np.int64), np.empty(2 * len(edges), np.int64)
    for arc in range(len(heads)):
        heads[arc ^ 1] = edges[arc // 2, arc % 2]
        starts[heads[arc ^ 1] + 2] += 1
    starts, outgoing = starts.cumsum(), np.empty(len(heads), np.int64)
    for arc in range(len(heads)):
        outgoing[starts[heads[arc ^ 1] + 1]] = arc
        starts[heads[arc ^ 1] + 1] += 1
    return starts[:-1], outgoing, heads


@kernel
def _breadth_first(arcs: Arcs) -> tuple[Array, Array, bool]:
    """The nodes in order, each node's place in it, and whether the graph has no cycle."""
    starts, outgoing, heads = arcs
    nodes = len(starts) - 1
    order, place = np.empty(nodes, np.int64), np.full(nodes, -1)
    found = done = components = 0
    for root in range(nodes):
        if place[root] < 0:
            order[found], place[root] = root, found
            found, components = found + 1, components + 1
        while done < found:
            for arc in outgoing[starts[order[done]] : starts[order[done] + 1]]:
                if place[heads[arc]] < 0:
                    order[found], place[heads[arc]] = heads[arc], found
                    found += 1
            done += 1
    return order, place, len(heads) // 2 == nodes - components


@kernel
def is_forest(nodes: int, edges: Array) -> bool:
    return _breadth_first(arcs_of(nodes, edges))[2]


@kernel
def _sweep(
    unary: Array, tables: Array, arcs: Arcs, order: Array, place: Array, messages: Array, tree: bool
) -> float:
    """Send messages to the nodes of a later ``place``. Returns a bound on every score."""
    starts, outgoing, heads = arcs
    labels, bound = unary.shape[1], 0.0
    belief, offer = np.empty(labels), np.empty(labels)
    for node in order:
        onward = 0
        for label in range(labels):
            belief[label] = unary[node, label]
        for arc in outgoing[starts[node] : starts[node + 1]]:
            onward += place[heads[arc]] > place[node]
            for label in range(labels):
                belief[label] += messages[arc ^ 1, label]
        share = 1.0 if tree else 1 / max(onward, starts[node + 1] - starts[node] - onward, 1)
        bound += (1 - share * onward) * belief.max()
        for arc in outgoing[starts[node] : starts[node + 1]]:
            if place[heads[arc]] > place[node]:
                for label in range(labels):
                    offer[label] = share * belief[label] - messages[arc ^ 1, label]
                max_plus(offer, tables[arc], messages[arc])
                peak = messages[arc].max()
                bound += peak
                for label in range(labels):
                    messages[arc, label] -= peak
    return bound


@kernel
def _choose(
    unary: Array, tables: Array, arcs: Arcs, order: Array, messages: Array, labels: Array
) -> bool:
    """Give each node in turn its best label. A neighbour at -1 speaks through its message."""
    starts, outgoing, heads = arcs
    belief, changed = np.empty(unary.shape[1]), False
    for node in order:
        for label in range(len(belief)):
            belief[label] = unary[node, label]
        for arc in outgoing[starts[node] : starts[node + 1]]:
            other = labels[heads[arc]]
            heard = messages[arc ^ 1] if other < 0 else tables[arc ^ 1, other]
            for label in range(len(belief)):
                belief[label] += heard[label]
        best = belief.argmax()
        if labels[node] < 0 or belief[best] > belief[labels[node]] + 1e-12:
            labels[node], changed = best, True
    return changed


@kernel
def max_product(unary: Array, edges: Array, pairwise: Array, rounds: int) -> tuple[Array, float]:
    """The best labelling found, and a bound on the score of any.

    A forest takes one sweep from the leaves, and is exact. Other graphs take up to ``rounds`` of
    sequential tree-reweighted message passing (Kolmogorov 2006), which ends early once a labelling
    meets the bound, and then single labels are changed while that helps.
    """
    arcs = arcs_of(len(unary), edges)
    order, place, tree = _breadth_first(arcs)
    # With a table for each direction, every message is a maximum down columns, which vectorises.
    size = unary.shape[1]
    tables, messages = np.empty((2 * len(edges), size, size)), np.zeros((2 * len(edges), size))
    for e in range(len(edges)):
        for a in range(size):
            for b in range(size):
                tables[2 * e, a, b] = tables[2 * e + 1, b, a] = pairwise[e, a, b]
    reverse, reverse_place = order[::-1].copy(), -place
    best, best_score, bound = np.zeros(len(unary), np.int32), -np.inf, np.inf
    for _ in range(rounds):
        bound = min(bound, _sweep(unary, tables, arcs, reverse, reverse_place, messages, tree))
        labels = np.full(len(unary), -1, np.int32)
        _choose(unary, tables, arcs, order, messages, labels)
        score = labelling_score(unary, edges, pairwise, labels)
        if score > best_score:
            best, best_score = labels, score
        if tree or bound - best_score <= 1e-9 * (1 + abs(bound)):
            return best, bound
        _sweep(unary, tables, arcs, order, place, messages, tree)
    for _ in range(rounds):
        if not _choose(unary, tables, arcs, order, messages, best):
            break
    return best, bound
