"""Graphs and grids."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import tectum
from tectum import DataError, SpecError
from tectum_ssvm import Graph, GraphSVM, GridSVM
from tectum_ssvm._structures.grid import grid_graph
from tectum_ssvm._structures.relaxation import relax

COSTS = np.array([[0, 2, 1], [1, 0, 3], [1, 1, 0]])


def random_graphs(nodes, extra_edges, count=8):
    rng = np.random.default_rng(0)
    X, y = [], rng.integers(3, size=(count, nodes))
    for labels in y:
        edges = [(node, rng.integers(node)) for node in range(1, nodes)]
        edges += [rng.choice(nodes, 2, replace=False) for _ in range(extra_edges)]
        features = np.eye(3)[labels] + rng.normal(size=(nodes, 3))
        X.append(Graph(features, np.array(edges), rng.normal(size=(len(edges), 2))))
    return X, y


def potentials(model, graph):
    pairwise = model.pairwise_ + np.einsum("eg,abg->eab", graph.edge_features, model.edge_coef_)
    return graph.nodes @ model.coef_.T + model.intercept_, graph.edges, pairwise


def scores_of(labellings, unary, edges, pairwise):
    ends = labellings[:, edges[:, 0]], labellings[:, edges[:, 1]]
    of_nodes = unary[np.arange(len(unary)), labellings].sum(1)
    return of_nodes + pairwise[np.arange(len(edges)), *ends].sum(1)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize(("nodes", "extra_edges"), [(8, 0), (5, 4)])
def test_trees_and_small_graphs_match_enumeration_and_certify(nodes, extra_edges, directed):
    X, y = random_graphs(nodes, extra_edges)
    model = GraphSVM(tol=1e-4, costs=COSTS, directed=directed).fit(X, y)
    every, risk = np.array(list(itertools.product(range(3), repeat=nodes))), 0
    for graph, truth, predicted in zip(X, y, model.predict(X), strict=True):
        scores = scores_of(every, *potentials(model, graph))
        losses = COSTS[truth, every].sum(1)
        risk += (scores + losses).max() - scores[losses == 0].item()
        assert predicted.tolist() == every[scores.argmax()].tolist()
    assert model.objective_ == pytest.approx(model.weights_ @ model.weights_ / 2 + 0.1 * risk)
    assert model.gap_ <= 1e-4
    assert np.allclose(model.edge_coef_, model.edge_coef_.swapaxes(0, 1)) != directed


def test_lp_training_minimises_the_relaxed_objective_and_certifies_nothing():
    X, y = random_graphs(8, 10, count=3)
    model, risk, is_fractional = GraphSVM(inference="lp", tol=0.1).fit(X, y), 0, False
    for graph, truth in zip(X, y, strict=True):
        unary, edges, pairwise = potentials(model, graph)
        augmented = unary + 1 - np.eye(3)[truth]
        of_nodes, of_edges = relax(augmented, edges, pairwise)
        is_fractional |= (of_nodes % 1).any()
        risk += (of_nodes * augmented).sum() + (of_edges * pairwise).sum()
        risk -= scores_of(truth[None], unary, edges, pairwise).item()
    assert is_fractional
    assert model.objective_ == pytest.approx(model.weights_ @ model.weights_ / 2 + 0.1 * risk)
    assert np.isnan(model.gap_)


def test_graphs_may_be_sparse_plain_tuples_or_without_edges():
    X, y = random_graphs(5, 1)
    dense = GraphSVM().fit(X, y)
    forms = [(sparse.csr_array(a), b.tolist(), sparse.csr_array(c)) for a, b, c in X]
    np.testing.assert_allclose(GraphSVM().fit(forms, y).weights_, dense.weights_)
    alone = dense.predict([(X[0].nodes, [])])[0]
    assert alone.tolist() == (X[0].nodes @ dense.coef_.T + dense.intercept_).argmax(1).tolist()


@pytest.mark.parametrize("neighbours", [4, 8])
def test_a_grid_joins_just_its_neighbouring_cells(neighbours):
    image = np.arange(1.0, 13).reshape(3, 4, 1)
    graph = grid_graph(image, 3, neighbours, "ends")
    apart = {
        (a, b): abs(np.subtract(divmod(a, 4), divmod(b, 4)))
        for a, b in itertools.combinations(range(12), 2)
    }
    expected = [pair for pair, d in apart.items() if (d.sum() if neighbours == 4 else d.max()) == 1]
    assert sorted(map(tuple, graph.edges.tolist())) == expected
    assert graph.nodes.toarray()[0].tolist() == [0, 0, 0, 0, 1, 2, 0, 5, 6]


def halves(seed):
    """Grids of several sizes, cut in two and seen through noise."""
    rng = np.random.default_rng(seed)
    y = [np.tile(np.arange(8) < rng.integers(2, 7), (rows, 1)) for rows in rng.integers(5, 9, 12)]
    return [labels + 0.7 * rng.normal(size=labels.shape) for labels in y], y


def test_a_grid_model_cleans_up_noise_and_survives_a_file(tmp_path):
    model = GridSVM().fit(*halves(0))
    model.save(tmp_path / "grid.safetensors")
    X, y = halves(1)
    predicted = tectum.load(tmp_path / "grid.safetensors").predict(X)
    assert [labels.shape for labels in predicted] == [labels.shape for labels in y]
    assert model.score(X, predicted) == 1
    assert np.mean(np.vstack(y) == (np.vstack(X) > 0.5)) < 0.8
    assert model.score(X, y) > 0.92
    assert np.isnan(model.gap_)


NODES = np.eye(2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([NODES], r"X\[0\] must be \(nodes, edges\)"),
        (Graph(NODES, [(0, 1)]), "one graph"),
        ([(NODES, [(0, 2)])], r"X\[0\].edges has \[0, 2\]"),
        ([(NODES, [(1, 1)])], "two different"),
        ([(NODES, [(0.5, 1)])], "whole numbers"),
        ([(NODES, [(0, 1)], np.ones((2, 1)))], "1 edges, and edge_features for 2"),
        ([(np.eye(3), [])], r"3 nodes, and y\[0\] has 2"),
    ],
)
def test_graph_says_what_is_wrong_with_its_data(X, message):
    with pytest.raises(DataError, match=message):
        GraphSVM().fit(X, [[0, 1]])


def test_grid_says_what_is_wrong():
    image = np.ones((2, 3))
    with pytest.raises(DataError, match=r"\(2, 3\) cells, and y\[0\] has shape \(3, 2\)"):
        GridSVM().fit([image], [image.T])
    with pytest.raises(DataError, match=r"must be \(rows, columns, features\)"):
        GridSVM().fit(image, image)
    for setting in {"window": 2}, {"neighbours": 6}, {"edge_features": "x"}, {"inference": "x"}:
        with pytest.raises(SpecError, match=next(iter(setting))):
            GridSVM(**setting).fit([image], [image])
