"""Every decoder against enumeration."""

import itertools
import re

import numpy as np
import pytest

from tectum_ssvm._structures.labels import bio_rules
from tectum_ssvm._structures.message_passing import is_forest, max_product
from tectum_ssvm._structures.relaxation import relax
from tectum_ssvm._structures.viterbi import (
    k_best,
    max_marginals,
    slack_rescaled_viterbi,
    viterbi,
)


def enumerate_graph(unary, edges, pairwise):
    """Every labelling, with its score."""
    nodes, labels = unary.shape
    every = np.array(list(itertools.product(range(labels), repeat=nodes)))
    scores = unary[np.arange(nodes), every].sum(1)
    for (a, b), table in zip(edges, pairwise, strict=True):
        scores += table[every[:, a], every[:, b]]
    return every, scores


def chains():
    """Small chains of many shapes, half of them with forbidden transitions."""
    rng = np.random.default_rng(0)
    for length, labels, forbid in itertools.product([1, 2, 3, 5], [1, 2, 3, 5, 6], [0, 0.4]):
        unary, transitions = rng.normal(size=(length, labels)), rng.normal(size=(labels, labels))
        transitions[(rng.random((labels, labels)) < forbid) & ~np.eye(labels, dtype=bool)] = -np.inf
        edges = list(itertools.pairwise(range(length)))
        yield unary, transitions, *enumerate_graph(unary, edges, [transitions] * len(edges))


def test_viterbi_finds_the_best_of_all_paths():
    for unary, transitions, paths, scores in chains():
        assert viterbi(unary, transitions).tolist() == paths[scores.argmax()].tolist()


@pytest.mark.parametrize("k", [1, 4, 40])
def test_k_best_lists_the_allowed_paths_in_order(k):
    for unary, transitions, paths, scores in chains():
        order = np.argsort(-scores)[: min(k, np.isfinite(scores).sum())]
        found, found_scores = k_best(unary, transitions, k)
        np.testing.assert_allclose(found_scores, scores[order])
        assert found.tolist() == paths[order].tolist()


def test_max_marginals_are_the_best_scores_with_one_label_fixed():
    for unary, transitions, paths, scores in chains():
        expected = [[scores[at == k].max() for k in range(unary.shape[1])] for at in paths.T]
        np.testing.assert_allclose(max_marginals(unary, transitions), expected)


@pytest.mark.parametrize("largest_cost", [1, 3])
def test_slack_rescaled_viterbi_finds_the_largest_violation(largest_cost):
    rng = np.random.default_rng(2)
    for unary, transitions, paths, scores in chains():
        paths, scores = paths[np.isfinite(scores)], scores[np.isfinite(scores)]
        costs = rng.integers(largest_cost == 1, largest_cost + 1, transitions.shape)
        np.fill_diagonal(costs, 0)
        for true in rng.integers(len(paths)), scores.argmax():
            violations = costs[paths[true], paths].sum(1) * (1 + scores - scores[true])
            truth = paths[true].astype(np.int32)
            found = slack_rescaled_viterbi(unary, transitions, costs, truth, 1.0)
            assert violations[(paths == found).all(1)] == pytest.approx([violations.max()])


def graphs(*, cycles):
    rng = np.random.default_rng(3)
    for nodes, labels, _ in itertools.product([4, 6], [2, 3, 4], range(6)):
        pairs = [(n, rng.integers(n)) for n in range(1, nodes) if cycles or rng.random() < 0.8]
        pairs += [rng.choice(nodes, 2, replace=False) for _ in range(cycles)]
        edges = rng.permuted(rng.permutation(nodes)[np.array(pairs, int).reshape(-1, 2)], axis=1)
        graph = rng.normal(size=(nodes, labels)), edges
        graph += (2 * rng.normal(size=(len(edges), labels, labels)),)
        yield graph, *enumerate_graph(*graph)


def test_one_sweep_is_exact_on_forests():
    for graph, every, scores in graphs(cycles=0):
        labels, bound = max_product(*graph, 1)
        assert is_forest(len(labels), graph[1])
        assert labels.tolist() == every[scores.argmax()].tolist()
        assert bound == pytest.approx(scores.max())


def test_message_passing_bounds_the_optimum_and_mostly_finds_it():
    hits = []
    for graph, every, scores in graphs(cycles=4):
        labels, bound = max_product(*graph, 50)
        assert not is_forest(len(labels), graph[1])
        assert bound >= scores.max() - 1e-9
        hits.append(labels.tolist() == every[scores.argmax()].tolist())
    assert np.mean(hits) > 0.85


def test_lp_relaxation_lies_between_the_optimum_and_the_message_bound():
    whole = []
    for (unary, edges, pairwise), every, scores in graphs(cycles=4):
        of_nodes, of_edges = relax(unary, edges, pairwise)
        value = (of_nodes * unary).sum() + (of_edges * pairwise).sum()
        assert scores.max() - 1e-6 <= value <= max_product(unary, edges, pairwise, 50)[1] + 1e-6
        whole.append(np.isin(of_nodes, [0, 1]).all())
        if whole[-1]:
            assert of_nodes.argmax(1).tolist() == every[scores.argmax()].tolist()
    assert 0 < sum(whole) < len(whole)


def test_lp_relaxation_is_exact_on_forests_and_without_edges():
    for graph, every, scores in graphs(cycles=0):
        assert relax(*graph)[0].argmax(1).tolist() == every[scores.argmax()].tolist()
    alone = relax(np.array([[0.0, 1.0]]), np.empty((0, 2), int), np.empty((0, 2, 2)))
    assert alone[0].tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("tags", "chunk"),
    [("BI", "B{0}(I{0})*"), ("BIES", "S{0}|B{0}(I{0})*E{0}"), ("BILU", "U{0}|B{0}(I{0})*L{0}")],
)
def test_bio_rules_allow_just_the_well_formed_tag_sequences(tags, chunk):
    classes = ["O", *(f"{tag}-{kind}" for tag in tags for kind in "xy")]
    start, transitions, end = bio_rules(classes)
    unary = np.array([start, np.zeros(len(classes)), end])
    paths, scores = enumerate_graph(unary, [(0, 1), (1, 2)], [transitions] * 2)
    grammar = re.compile(f"(O|{chunk.format('-x')}|{chunk.format('-y')})*")
    valid = [bool(grammar.fullmatch("".join(classes[k] for k in path))) for path in paths]
    assert np.isfinite(scores).tolist() == valid
