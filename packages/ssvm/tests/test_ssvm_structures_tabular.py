"""The multiclass, multi-label and latent models."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_multilabel_classification
from sklearn.metrics import f1_score, hamming_loss
from sklearn.svm import LinearSVC

import tectum
from tectum import DataError, Dataset, SpecError
from tectum_ssvm import LatentMulticlassSVM, MulticlassSVM, MultiLabelSVM

SCENE = Path(__file__).parents[4] / "shared" / "data" / "ssvm" / "scene.npz"
MODELS = MulticlassSVM, MultiLabelSVM, LatentMulticlassSVM


def label_sets(labels=4):
    X, y = make_multilabel_classification(40, 8, n_classes=labels, random_state=0)
    return X / 10, y


def test_multiclass_finds_the_weights_of_crammer_singer_linear_svc():
    X, y = load_iris(return_X_y=True)
    settings = {"C": 0.1, "fit_intercept": False, "tol": 1e-7}
    theirs = LinearSVC(**settings, multi_class="crammer_singer", max_iter=10**6, random_state=0)
    theirs.fit(X, y)
    ours = MulticlassSVM(**settings, epochs=10_000).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize(("labels", "intercept"), [(2, False), (5, True), (19, False)])
def test_exact_block_steps_reach_the_optimum_of_the_cutting_plane_solver(labels, intercept):
    rng = np.random.default_rng(labels)
    starts = np.r_[0, 0, rng.integers(0, 7, 59).cumsum()]  # empty rows, and repeated features
    X = sparse.csr_array((rng.normal(size=starts[-1]), rng.integers(4, size=starts[-1]), starts))
    y, weights = np.arange(60) % labels, rng.integers(3, size=60)
    costs = rng.uniform(0, 3, (labels, labels)) * (1 - np.eye(labels))
    ours, theirs = (
        MulticlassSVM(1, tol=1e-5, trainer=trainer, costs=costs, fit_intercept=intercept).fit(
            X, y, weights
        )
        for trainer in (None, "n_slack")
    )
    assert ours.run_.trainer == "crammer_singer"
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=2e-5)
    assert ours.run_.history[-1]["dual"] <= theirs.objective_ * (1 + 1e-12)


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_multiclass_minimises_the_objective_with_costs(rescaling):
    X, y = load_iris(return_X_y=True)
    costs = np.array([[0, 1, 1], [1, 0, 0.2], [1, 9, 0]])
    model = MulticlassSVM(costs=costs, rescaling=rescaling).fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    gains = scores - scores[np.arange(len(y)), y, None]
    risk = (costs[y] + gains if rescaling == "margin" else costs[y] * (1 + gains)).max(1).sum()
    assert model.objective_ == pytest.approx(model.weights_ @ model.weights_ / 2 + 0.1 * risk)
    assert model.gap_ <= 0.01
    assert (model.predict(X)[y == 2] == 2).all()


@pytest.mark.parametrize("edges", ["independent", "tree", "full", [(2, 0)]])
def test_multilabel_matches_enumeration_in_objective_and_prediction(edges):
    X, y = label_sets()
    model = MultiLabelSVM(edges=edges, tol=1e-4).fit(X, y)
    every = np.array(list(itertools.product([0, 1], repeat=4)))
    scores = (X @ model.coef_.T + model.intercept_) @ (2 * every - 1).T
    for (a, b), table in zip(model.edges_, model.pairwise_, strict=True):
        scores += table[every[:, a], every[:, b]]
    losses = (y[:, None] != every).sum(2)
    risk = ((scores + losses).max(1) - scores[losses == 0]).sum()
    assert model.objective_ == pytest.approx(model.weights_ @ model.weights_ / 2 + 0.1 * risk)
    assert model.gap_ <= 1e-4
    np.testing.assert_allclose(scores[(model.predict(X)[:, None] == every).all(2)], scores.max(1))


def test_the_label_tree_joins_the_labels_that_depend_on_each_other():
    flips = np.random.default_rng(0).random((500, 4)) < [0.5, 0.1, 0.1, 0.1]
    y = (flips.cumsum(1) % 2)[:, [2, 0, 3, 1]]
    edges = MultiLabelSVM().fit(y, y).edges_
    assert sorted(map(sorted, edges.tolist())) == [[0, 2], [0, 3], [1, 3]]


@pytest.mark.parametrize("inference", ["message_passing", "lp"])
def test_many_fully_joined_labels_are_learnt_without_a_certified_gap(inference):
    y = np.random.default_rng(0).integers(2, size=(8, 13))
    model = MultiLabelSVM(edges="full", inference=inference, tol=0.3).fit(6 * y - 3, y)
    assert model.score(6 * y - 3, y) == 1
    assert np.isnan(model.gap_)


def test_multilabel_scores_agree_with_scikit_learn():
    X, y = label_sets()
    model = MultiLabelSVM().fit(X, y)
    scores, predicted = model.evaluate(Dataset(X, y)), model.predict(X)
    assert scores["hamming_loss"] == pytest.approx(hamming_loss(y, predicted))
    assert scores["f1"] == pytest.approx(f1_score(y, predicted, average="micro"))


@pytest.mark.skipif(not SCENE.exists(), reason="needs the scene data")
def test_independent_labels_reach_the_known_scene_optimum():
    data = np.load(SCENE)
    model = MultiLabelSVM(edges="independent", fit_intercept=False, tol=1e-3)
    model.fit(data["X_train"], data["y_train"])
    assert model.objective_ == pytest.approx(138.148, rel=1e-3)


def test_latent_subclasses_separate_what_no_hyperplane_can():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    model = LatentMulticlassSVM(1, subclasses=2).fit(X[:200], y[:200])
    assert MulticlassSVM(1).fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.7
    assert model.score(X[200:], y[200:]) > 0.93
    scores = np.einsum("nf,khf->nkh", X[:200], model.coef_) + model.intercept_
    best = scores.max(2)
    risk = ((best + 1 - np.eye(2)[y[:200]]).max(1) - best[np.arange(200), y[:200]]).sum()
    assert model.objective_ == pytest.approx(model.weights_ @ model.weights_ / 2 + risk, rel=0.01)
    assert np.isnan(model.gap_)
    assert sorted(model.predict_subclass([[2, 2], [-2, -2]])) == [0, 1]


def test_scaling_gives_the_model_of_standardised_features():
    X, y = load_iris(return_X_y=True)
    standard = (X - X.mean(0)) / X.std(0)
    scaled, plain = MulticlassSVM(scale=True, tol=1e-8), MulticlassSVM(tol=1e-8)
    expected = plain.fit(standard, y).decision_function(standard)
    np.testing.assert_allclose(scaled.fit(X, y).decision_function(X), expected, atol=1e-2)


def test_multilabel_misses_the_labels_that_only_the_test_data_have():
    X, y = label_sets()
    model = MultiLabelSVM().fit(X, y)
    wider = np.column_stack([model.predict(X), np.arange(40) < 10])
    assert model.evaluate(Dataset(X, wider))["accuracy"] == 0.75


def test_partial_fit_makes_room_for_announced_classes():
    model = MulticlassSVM(10).partial_fit([[1, 0]], ["b"], classes=["a", "b", "c"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.partial_fit([[-1, 3]], ["c"]).predict([[1, 0], [-1, 3]]).tolist() == ["b", "c"]


def test_a_sample_weight_counts_as_repeating_the_row():
    X, y = load_iris(return_X_y=True)
    counts = np.arange(len(y)) % 3
    weighted = MulticlassSVM(tol=1e-5).fit(X, y, counts)
    repeated = MulticlassSVM(tol=1e-5).fit(X.repeat(counts, 0), y.repeat(counts))
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-5)


@pytest.mark.parametrize("kind", MODELS)
def test_tabular_structures_survive_a_file_with_their_column_names(kind, tmp_path):
    X, y = label_sets()
    X = pd.DataFrame(X, columns=list("abcdefgh"))
    model = kind(scale=True).fit(
        X, y if kind is MultiLabelSVM else np.array(["no", "yes"])[y[:, 0]]
    )
    model.save(tmp_path / "model.safetensors")
    loaded = tectum.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    with pytest.raises(DataError, match="feature names"):
        loaded.predict(X.iloc[:, ::-1])


def test_tabular_structures_say_what_is_wrong():
    X, y = label_sets()
    with pytest.raises(DataError, match="MultiLabelSVM"):
        MulticlassSVM().fit(X, y)
    with pytest.raises(DataError, match="X has 40 rows"):
        MulticlassSVM().fit(X, y[1:, 0])
    with pytest.raises(DataError, match="column of 0 and 1"):
        MultiLabelSVM().fit(X, y.cumsum(1))
    with pytest.raises(DataError, match="differ in length"):
        MultiLabelSVM().fit(X[:2], [[0], [1, 2]])
    with pytest.raises(DataError, match="0 to 3"):
        MultiLabelSVM(edges=[(0, 4)]).fit(X, y)
    with pytest.raises(SpecError, match="'tree'"):
        MultiLabelSVM(edges="forest").fit(X, y)
    with pytest.raises(SpecError, match="subclasses"):
        LatentMulticlassSVM(subclasses=0).fit(X, y[:, 0])


@pytest.mark.parametrize(
    ("model", "target"),
    [("multiclass_svm", "p"), ("latent_multiclass_svm", "p"), ("multilabel_svm(C=1)", "p,q")],
)
def test_tabular_structures_train_from_the_command_line(model, target, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    table["p"], table["q"] = (table.a > 0).astype(int), (table.b > 0).astype(int)
    table["a"] = 1e6 + 1e4 * table.a  # the command line scales it
    table.to_csv(tmp_path / "data.csv", index=False)
    command = [sys.executable, "-m", "tectum", "train", "data.csv", "--json", "--model", model]
    command += ["--target", target, "--out", "model.safetensors"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["test"]["accuracy"] > 0.85


@pytest.mark.parametrize("share_of_zeros", [0, 0.7])
def test_independent_labels_get_the_weights_of_a_linear_svc_each(share_of_zeros):
    X, y = label_sets()
    rng = np.random.default_rng(0)
    X, weights = (X + 0.1) * (rng.random(X.shape) > share_of_zeros), rng.integers(3, size=len(X))
    ours = MultiLabelSVM(C=1, edges="independent", tol=1e-7).fit(X, y, sample_weight=weights)
    assert ours.run_.trainer == "labelwise"
    for label, answers in enumerate(y.T):
        # A label's score counts both ways, which halves the weights and quadruples C.
        theirs = LinearSVC(C=4, loss="hinge", tol=1e-9, max_iter=10**6, random_state=0)
        theirs.fit(X.repeat(weights, 0), answers.repeat(weights))
        np.testing.assert_allclose(2 * ours.coef_[label], theirs.coef_[0], atol=2e-3)
        np.testing.assert_allclose(2 * ours.intercept_[label], theirs.intercept_[0], atol=2e-3)


def test_learning_scales_dense_rows_and_leaves_the_setting_open():
    X, y = load_iris(return_X_y=True)
    model = MulticlassSVM().learn(Dataset(X, y))
    np.testing.assert_allclose(model.scaling_, [X.mean(axis=0), X.std(axis=0)])
    assert model.scale is None
    assert model.learn(Dataset(sparse.csr_array(X), y)).scaling_ is None
    assert model.fit(X, y).scaling_ is None
