"""ChainSVM, against objectives and decodings that are worked out by enumeration."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import tectum
from tectum import DataError, SpecError
from tectum_ssvm import ChainSVM

OCR = Path(__file__).parents[4] / "shared" / "data" / "ssvm" / "ocr.npz"
COSTS = np.array([[0, 2, 1], [1, 0, 3], [1, 1, 0]])


def noisy_chains(count=20, seed=0, longest=4):
    """Labels that mostly count upwards, seen through noise."""
    rng = np.random.default_rng(seed)
    y = [
        (rng.integers(3) + np.cumsum(rng.random(length) < 0.9)) % 3
        for length in rng.integers(1, longest + 1, count)
    ]
    return [np.eye(3, 6)[labels] + 0.6 * rng.normal(size=(len(labels), 6)) for labels in y], y


def path_score(model, x, path):
    unary = (x @ model.coef_.T + model.intercept_)[np.arange(len(x)), path].sum()
    links = sum(model.transitions_[a, b] for a, b in itertools.pairwise(path))
    return unary + links + model.start_[path[0]] + model.end_[path[-1]]


def every_path(model, x):
    paths = np.array(list(itertools.product(range(3), repeat=len(x))))
    return paths, np.array([path_score(model, x, path) for path in paths])


def same(first, second):
    return [list(labels) for labels in first] == [list(labels) for labels in second]


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_chain_reaches_the_optimum_of_the_enumerated_objective(rescaling, fit_intercept):
    X, y = noisy_chains()
    model = ChainSVM(0.5, tol=1e-4, costs=COSTS, rescaling=rescaling, fit_intercept=fit_intercept)
    model.fit(X, y)
    objective = model.weights_ @ model.weights_ / 2
    for x, truth in zip(X, y, strict=True):
        paths, scores = every_path(model, x)
        costs, gains = COSTS[truth, paths].sum(1), scores - path_score(model, x, truth)
        objective += 0.5 * (costs + gains if rescaling == "margin" else costs * (1 + gains)).max()
    assert model.objective_ == pytest.approx(objective)
    assert model.gap_ <= 1e-4
    assert [b.any() for b in (model.intercept_, model.start_, model.end_)] == [fit_intercept] * 3


def test_chain_predictions_k_best_and_max_marginals_follow_its_weights():
    X, y = noisy_chains()
    model = ChainSVM().fit(X, y)
    found = zip(model.predict(X), model.predict_k_best(X, 5), model.max_marginals(X), strict=True)
    for x, (best, (ranked, ranked_scores), marginals) in zip(X, found, strict=True):
        paths, scores = every_path(model, x)
        order = np.argsort(-scores)[:5]
        assert best.tolist() == paths[order[0]].tolist()
        assert ranked.tolist() == paths[order].tolist()
        np.testing.assert_allclose(ranked_scores, scores[order])
        expected = [[scores[at == k].max() for k in range(3)] for at in paths.T]
        np.testing.assert_allclose(marginals, expected)


def test_chain_learns_the_same_from_every_form_of_input():
    X, y = noisy_chains()
    dense, lengths = ChainSVM().fit(X, y), [len(x) for x in X]
    dicts = [[{f"f{j}": value for j, value in enumerate(row)} for row in x] for x in X]
    for form in [sparse.csc_matrix(x) for x in X], [x.tolist() for x in X], dicts:
        model = ChainSVM().fit(form, y)
        np.testing.assert_allclose(model.weights_, dense.weights_)
        assert same(model.predict(form), dense.predict(X))
    whole = sparse.csr_array(np.concatenate(X))
    packed = ChainSVM().fit(whole, np.concatenate(y), lengths=lengths)
    np.testing.assert_allclose(packed.weights_, dense.weights_)
    assert same([packed.predict(whole, lengths=lengths)], [np.concatenate(dense.predict(X))])


def test_chain_takes_empty_sequences_and_ignores_unknown_feature_names():
    model = ChainSVM(10).fit([[["a"], ["b", "b"]], [], [["b"]]], [["A", "B"], [], ["B"]])
    assert model.vocabulary_ == {"a": 0, "b": 1}
    assert same(model.predict([[], [{"a", "new"}, {"b": 2}]]), [[], ["A", "B"]])
    assert same(model.predict([[]]), [[]])
    assert model.score([[["a"], ["b"]]], [["A", "never seen"]]) == 0.5


@pytest.mark.parametrize(
    "names", [["x", "y", "z"], [("a", 1), ("a", 2), ("b", (3,))], [1, "1", 2.5]]
)
def test_chain_with_any_hashable_labels_survives_a_file(names, tmp_path):
    X, codes = noisy_chains()
    X = [[{f"f{j}": value for j, value in enumerate(row)} for row in x] for x in X]
    y = [[names[code] for code in labels] for labels in codes]
    model = ChainSVM(1, costs={(names[0], names[1]): 2}, labels=names).fit(X, y).calibrate(X, y)
    model.save(tmp_path / "chain.safetensors")
    loaded = tectum.load(tmp_path / "chain.safetensors")
    assert loaded.classes_.tolist() == names
    assert loaded.score(X, y) > 0.8
    assert same(loaded.predict(X), model.predict(X))
    assert same(loaded.predict_confidence(X), model.predict_confidence(X))


def test_forbidden_transitions_hold_against_the_evidence():
    X, y = [[["b"], ["i"], ["o"]], [["o"], ["b"]]], [["B-x", "I-x", "O"], ["O", "B-x"]]
    stray = [[{"i": 50}, {"o": 50}, {"i": 50}]]
    assert same(ChainSVM(10).fit(X, y).predict(stray), [["I-x", "O", "I-x"]])
    model = ChainSVM(10, forbidden="bio").fit(X, y)
    paths = ["O " + " ".join(path) for path in model.predict_k_best(stray, 100)[0][0]]
    assert len(paths) == 13
    assert not any("O I-x" in path for path in paths)
    assert "O " + " ".join(model.predict(stray)[0]) == paths[0]
    with pytest.raises(DataError, match=r"y\[0\] has 'I-x' then 'O' at token 2"):
        ChainSVM(forbidden=[("I-x", "O")]).fit(X, y)
    dead_end = ChainSVM(forbidden=[("A", "A"), ("B", "A"), ("B", "B")]).fit(X[1:], ["AB"])
    with pytest.raises(DataError, match="no labelling"):
        dead_end.predict(X)


def test_confidence_matches_accuracy_on_fresh_chains():
    model = ChainSVM().fit(*noisy_chains(100, longest=8))
    X, y = noisy_chains(1000, seed=2, longest=8)
    with pytest.raises(NotFittedError, match="calibrate"):
        model.predict_confidence(X)
    model.calibrate(*noisy_chains(500, seed=1, longest=8))
    confidence = np.concatenate(model.predict_confidence(X))
    is_right = np.concatenate(model.predict(X)) == np.concatenate(y)
    for quarter in np.array_split(confidence.argsort(), 4):
        assert confidence[quarter].mean() == pytest.approx(is_right[quarter].mean(), abs=0.04)


def test_partial_fit_takes_new_labels_and_names_and_keeps_the_old():
    model = ChainSVM(10).partial_fit([[["m"], ["z"]], [["z"], ["m"]]], ["MZ", "ZM"])
    earlier = model.coef_.copy()
    model.set_params(C=0.5).partial_fit([[{"a": 5}]], ["A"])
    assert model.classes_.tolist() == ["A", "M", "Z"]
    np.testing.assert_allclose(model.coef_[1:, :2], earlier)
    assert same(model.predict([[{"a": 5}, {"m": 9}, {"z": 9}]]), ["AMZ"])


def test_grid_search_tunes_a_chain():
    search = GridSearchCV(ChainSVM(), {"C": [1e-6, 1]}, cv=2).fit(*noisy_chains(80))
    assert search.best_params_ == {"C": 1}


ROWS = np.eye(2)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (ROWS, [0, 1], "X is one matrix"),
        ([], [], "no sequence"),
        ([ROWS], [0], r"y\[0\] must hold a label for each token"),
        ([ROWS], [[0, 1], [0]], "X has 1 examples, and y has 2"),
        ([ROWS], [[0]], r"X\[0\] has 2 tokens, and y\[0\] has 1"),
        ([ROWS, np.eye(3)], [[0, 1], [0, 1, 0]], r"X\[1\] has 3 features, and X\[0\] has 2"),
        ([ROWS, ROWS * np.nan], [[0, 1]] * 2, r"X\[1\] must be a matrix of finite"),
        ([ROWS], [[0, None]], "missing label"),
        ([ROWS], [[[0], [1]]], "hashable"),
        ([["the", "cat"]], [[0, 1]], r"X\[0\]\[0\] is 'the'. A token is"),
        ([[{"a": None}]], [[0]], r"X\[0\]\[0\] is"),
    ],
)
def test_chain_says_what_is_wrong_with_its_data(X, y, message):
    with pytest.raises(DataError, match=message):
        ChainSVM().fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": np.ones((3, 3))}, "each of the 2 labels"),
        ({"costs": np.ones((2, 2))}, "right guess must cost 0"),
        ({"costs": {(0, 7): 2}}, "names the label 7"),
        ({"costs": {(0, 1): 0.5}, "rescaling": "slack"}, "whole numbers"),
        ({"forbidden": "iob9"}, "forbidden is"),
        ({"labels": [0, 1, 1]}, "twice"),
    ],
)
def test_chain_says_what_is_wrong_with_its_settings(settings, message):
    with pytest.raises(SpecError, match=message):
        ChainSVM(**settings).fit([ROWS], [[0, 1]])


def test_chain_refuses_inputs_unlike_its_training_data():
    model = ChainSVM().fit([ROWS], [[0, 1]])
    with pytest.raises(DataError, match="X has 3 features, and the model has 2"):
        model.predict([np.eye(3)])
    with pytest.raises(DataError, match="trained on matrices"):
        model.predict([[{"a": 1}]])
    with pytest.raises(DataError, match="lengths add up to 3"):
        model.predict(ROWS, lengths=[3])
    with pytest.raises(DataError, match="too long for slack rescaling"):
        ChainSVM(rescaling="slack").fit([np.ones((6000, 1))], [np.arange(6000) % 2])


@pytest.mark.skipif(not OCR.exists(), reason="needs the OCR data")
def test_chain_reaches_the_known_ocr_optimum_and_accuracy():
    data = np.load(OCR)
    X, y, lengths, words = data["pixels"], data["labels"], data["lengths"], data["folds"] == 1
    fold = np.repeat(words, lengths)
    small = ChainSVM(tol=1e-4, fit_intercept=False).fit(X[fold], y[fold], lengths=lengths[words])
    assert small.objective_ * (1 - small.gap_) <= 246.176
    assert small.objective_ >= 246.174
    large = ChainSVM().fit(X[~fold], y[~fold], lengths=lengths[~words])
    assert large.score(X[fold], y[fold], lengths=lengths[words]) > 0.86
