import joblib
import numpy as np
import pytest
from scipy import sparse, special
from sklearn.datasets import load_wine, make_classification
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tectum
from tectum_classic import KernelSVM
from tectum_classic._svm_search import deal


def blobs(classes, rows=240):
    return make_classification(rows, 6, n_informative=4, n_classes=classes, random_state=0)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_saved_svm_decides_as_scikit_learn_does(tmp_path, kernel, classes):
    x, y = blobs(classes)
    x, y = x * [1, 1e3, 1, 1e-3, 1, 1] + 50, np.array(list("dbca"))[y]
    settings = {"C": 2.0, "gamma": 0.2, "kernel": kernel, "class_weight": {"b": 3}}
    KernelSVM(**settings).fit(x[:160], y[:160]).save(tmp_path / "svm")
    ours = tectum.load(tmp_path / "svm")
    scaled = StandardScaler().fit(x[:160]).transform(x)
    theirs = SVC(**settings, coef0=1, break_ties=True).fit(scaled[:160], y[:160])
    assert ours.predict(x).tolist() == theirs.predict(scaled).tolist()
    np.testing.assert_allclose(
        ours.decision_function(x), theirs.decision_function(scaled), atol=0.01
    )
    if classes > 2:
        theirs.set_params(decision_function_shape="ovo", break_ties=False)
        duels = ours.pairwise_decisions(x)[:, *np.triu_indices(classes, 1)]
        np.testing.assert_allclose(duels, theirs.decision_function(scaled), atol=0.01)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("room", [2**30, 2**18])
def test_the_svm_is_the_same_with_or_without_room_for_its_kernel_matrix(
    tmp_path, monkeypatch, form, room
):
    monkeypatch.setattr("tectum_classic._svm._KERNEL_BYTES", room)
    x, y = blobs(3)
    KernelSVM(1, 0.1, scale=False, search_rows=50).fit(form(x), y).save(tmp_path / "m")
    expected = SVC(gamma=0.1).fit(x, y).decision_function(x)
    found = tectum.load(tmp_path / "m").decision_function(form(x))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_the_search_scores_each_setting_as_a_grid_search_does():
    x, y = blobs(3, rows=150)
    log2_c, log2_gamma = np.array([-2, 2, 8, 12]), np.array([-4, 0])
    with joblib.parallel_config("threading", n_jobs=2):
        ours = KernelSVM(log2_c=log2_c, log2_gamma=log2_gamma, scale=False).fit(x, y)
    rows, folds = deal(y, 5, None, seed=0)
    grid = {"C": 2.0**log2_c, "gamma": 2.0**log2_gamma}
    theirs = GridSearchCV(SVC(break_ties=True), grid, cv=PredefinedSplit(folds))
    expected = theirs.fit(x[rows], y[rows]).cv_results_["mean_test_score"]
    np.testing.assert_allclose(ours.search_["accuracy"].ravel(), expected)
    assert theirs.best_params_ == {"C": ours.C_, "gamma": ours.gamma_}


def test_probabilities_are_close_to_the_true_ones():
    rng, centres = np.random.default_rng(0), np.array([[1.5, 0], [-1, 1], [0, -1.5]])
    y = rng.integers(3, size=600)
    x = centres[y] + rng.normal(size=(600, 2))
    truth = special.softmax(-np.square(x[:, None] - centres).sum(axis=2) / 2, axis=1)
    found = KernelSVM(1, kernel="linear").fit(x, y).predict_proba(x)
    assert abs(found - truth).mean() < 0.03


def test_the_default_svm_learns_an_unscaled_table_with_a_class_of_one():
    x, y = load_wine(return_X_y=True)
    y[0] = 7
    model = KernelSVM().fit(x[::2], y[::2])
    assert model.score(x[1::2], y[1::2]) > 0.95
    assert model.predict_proba(x).shape == (178, 4)


def test_a_search_that_cannot_fit_says_what_it_needs_and_keeps_the_model():
    x, y = blobs(2)
    model = KernelSVM(1, 0.1).fit(x, y)
    before = model.decision_function(x)
    with pytest.raises(tectum.MemoryLimitError, match=r"1,000,000 rows .*needs 14\.6 TiB"):
        model.set_params(search_rows=None).fit(np.ones((1_000_000, 1)), np.arange(1_000_000) % 2)
    np.testing.assert_array_equal(model.decision_function(x), before)


@pytest.mark.parametrize(
    "setting", [{"C": 0}, {"log2_c": 3}, {"log2_gamma": []}, {"folds": 1}, {"kernel": "RBF"}]
)
def test_a_bad_svm_setting_is_named(setting):
    with pytest.raises(tectum.SpecError, match=f"{next(iter(setting))} must be"):
        KernelSVM(**setting).fit(*blobs(2))
