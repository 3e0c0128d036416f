"""Decodes a small graph by trying every labelling."""

import numpy as np

from tectum import Array
from tectum_ssvm._jit import kernel
from tectum_ssvm._structures.message_passing import arcs_of


@kernel
def try_all(unary: Array, edges: Array, pairwise: Array) -> Array:
    """Labellings are counted up like an odometer, so most share all but a few terms of the last."""
    nodes, size = unary.shape
    starts, outgoing, heads = arcs_of(nodes, edges)
    labels, totals = np.zeros(nodes, np.int32), np.zeros(nodes + 1)
    best, best_score, changed = labels.copy(), -np.inf, 0
    while changed >= 0:
        for node in range(changed, nodes):
            total = totals[node] + unary[node, labels[node]]
            for place in range(starts[node], starts[node + 1]):
                if heads[outgoing[place]] < node:
                    e = outgoing[place] // 2
                    total += pairwise[e, labels[edges[e, 0]], labels[edges[e, 1]]]
            totals[node + 1] = total
        if totals[nodes] > best_score:
            best, best_score = labels.copy(), float(totals[nodes])
        changed = nodes - 1
        while changed >= 0 and labels[changed] == size - 1:
            labels[changed] = 0
            changed -= 1
        if changed >= 0:
            labels[changed] += 1
    return best
