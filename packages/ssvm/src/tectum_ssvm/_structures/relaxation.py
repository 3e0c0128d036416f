"""The linear-programming relaxation of decoding a graph, solved by HiGHS."""

import numpy as np
from scipy import optimize, sparse

from tectum import Array, TectumError


def relax(unary: Array, edges: Array, pairwise: Array) -> tuple[Array, Array]:
    """The best point of the local polytope: marginals shaped like ``unary`` and ``pairwise``.

    Each node's marginal sums to one, and each edge's agrees with those of its ends. The score is
    at least that of any labelling, and where the marginals are whole they are the best labelling.
    """
    nodes, labels = unary.shape
    ones, identity = np.ones((1, labels)), sparse.eye_array(labels)
    each_node, each_edge = sparse.eye_array(nodes, format="csr"), sparse.eye_array(len(edges))
    sums_onto_ends = sparse.kron(identity, ones), sparse.kron(ones, identity)
    agreement = [
        [-sparse.kron(each_node[ends], identity), sparse.kron(each_edge, onto_end)]
        for ends, onto_end in zip(edges.T, sums_onto_ends, strict=True)
    ]
    matrix = sparse.block_array([[sparse.kron(each_node, ones), None], *agreement], format="csc")
    totals = (np.arange(matrix.shape[0]) < nodes).astype(float)
    result = optimize.milp(  # with no integer variable, this is the shortest way to HiGHS
        -np.concatenate([unary.ravel(), pairwise.ravel()]),
        constraints=optimize.LinearConstraint(matrix, totals, totals),
    )
    if not result.success:
        raise TectumError(f"HiGHS did not solve the LP relaxation: {result.message}")
    of_nodes, of_edges = np.split(np.round(result.x, 9), [unary.size])
    return of_nodes.reshape(unary.shape), of_edges.reshape(pairwise.shape)
