"""The general machine: its inputs, its errors, its losses, its checker and its compiled oracles."""

import multiprocessing
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import tectum
from tectum import DataError, SpecError
from tectum_ssvm import ChainSVM, Constraints, Structure, StructuredSVM, check_structure

OCR = Path(__file__).parents[4] / "shared" / "data" / "ssvm" / "ocr.npz"
NAMES = "ash", "birch", "cedar"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30, 3))
Y = [NAMES[k] for k in (X + RANDOM.normal(0, 0.6, X.shape)).argmax(axis=1)]
TOKENS = RANDOM.normal(size=(1200, 5))
TAGS = (TOKENS[:, :3] + RANDOM.normal(size=(1200, 3))).argmax(axis=1)
LENGTHS = np.full(300, 4)
FORMS = {
    "dense": lambda psi: psi,
    "list": list,
    "dict": lambda psi: {int(i): psi[i] for i in np.flatnonzero(psi)},
    "sparse vector": sp.coo_array,
    "sparse row": sp.csr_matrix,
}


@dataclass
class Trees(Structure):
    form: str = "dense"
    size = 9

    def joint_feature(self, x, y):
        return FORMS[self.form](np.outer(np.equal(NAMES, y), x).ravel())

    def loss(self, truth, y):
        return truth != y

    def argmax(self, w, x, truth=None):
        return NAMES[np.argmax(w.reshape(3, 3) @ x + np.not_equal(NAMES, truth or ""))]


def altered(**members):
    return type("Altered", (Trees,), members)()


@pytest.mark.parametrize("form", FORMS)
def test_a_plain_python_structure_matches_liblinear(form):
    peer = LinearSVC(multi_class="crammer_singer", fit_intercept=False, tol=1e-8, max_iter=10**6)
    model = StructuredSVM(Trees(form), C=1, tol=1e-7).fit(X, Y)
    np.testing.assert_allclose(model.weights_, peer.fit(X, Y).coef_.ravel(), atol=3e-3)
    assert model.predict(X) == peer.predict(X).tolist()
    assert model.score(X, Y) == pytest.approx(peer.score(X, Y) - 1)
    scores = [score for _, score in model.decode(X)]
    np.testing.assert_allclose(scores, peer.decision_function(X).max(axis=1), atol=0.02)


def test_the_general_machine_works_in_a_grid_search():
    search = GridSearchCV(StructuredSVM(Trees()), {"C": [0.1, 1]}, cv=2).fit(X, Y)
    assert search.best_score_ > -0.5
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(X)


def test_a_saved_machine_needs_its_structure_and_no_pickle(tmp_path):
    model = StructuredSVM(Trees("dict"), loss="smoothed_hinge(0.5)").fit(X, Y)
    model.save(tmp_path / "model")
    with pytest.raises(tectum.UnknownNameError, match=r"models=\[Trees\]"):
        tectum.load(tmp_path / "model")
    loaded = tectum.load(tmp_path / "model", models=[Trees])
    assert loaded.get_params() == model.get_params()
    assert (loaded.decode(X), loaded.describe()) == (model.decode(X), model.describe())


def test_training_starts_from_the_presolver():
    best = StructuredSVM(Trees(), C=1, tol=1e-6).fit(X, Y)
    structure = altered(presolve=lambda self, X, y: best.weights_)
    model = StructuredSVM(structure, C=1, tol=10, trainer="one_slack").fit(X, Y)
    assert model.objective_ == pytest.approx(best.objective_)


@pytest.mark.parametrize(("rows", "cost"), [(slice(1, None), 0.1), (slice(None), 0.2)])
def test_resuming_another_problem_is_refused(rows, cost):
    model = StructuredSVM(Trees()).fit(X, Y).set_params(C=cost)
    with pytest.raises(DataError, match="other data or another objective"):
        model.fit(X[rows], Y[rows], resume=True)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_error_in_argmax_reaches_the_caller_and_spoils_nothing(error):
    def argmax(self, w, x, truth=None):
        raise error("mine")

    model = StructuredSVM(Trees()).fit(X, Y)
    before = model.weights_.copy()
    with pytest.raises(error, match="mine"):
        model.set_params(structure=altered(argmax=argmax)).fit(X, Y)
    np.testing.assert_array_equal(model.weights_, before)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"size": None}, "size must be the length of w"),
        ({"size": 8}, r"size=8, not the shape \(9,\)"),
        ({"joint_feature": lambda *_: {9: 1.0}}, "integers from 0 to 8"),
        ({"joint_feature": lambda *_: {"a": 1.0}}, "integers from 0 to 8"),
        ({"joint_feature": lambda *_: np.full(9, np.nan)}, "NaN"),
        ({"loss": lambda *_: 1}, "0 for the truth"),
        ({"loss": lambda _, truth, y: -(truth != y)}, "at least 0"),
        ({"regularisation": lambda _: np.ones(4)}, "9 x 9"),
        ({"regularisation": lambda _: np.ones((9, 9)) - np.eye(9) / 2}, "positive definite"),
        ({"regularisation": lambda _: np.zeros(9)}, "positive definite"),
        ({"regularisation": lambda _: np.tri(9)}, "symmetric"),
        ({"constraints": lambda _: Constraints(lower=[0, 0])}, "each of the 9"),
        ({"constraints": lambda _: Constraints(lower=1, upper=0)}, "No weights meet"),
        ({"constraints": lambda _: Constraints(equalities=(np.eye(2), [0, 0]))}, "matrix and a"),
        ({"presolve": lambda *_: np.zeros(2)}, "9 finite numbers"),
        ({"argmax": lambda _, w, *rest: w.fill(0)}, "read-only"),
    ],
)
def test_a_faulty_structure_gets_a_plain_message(members, message):
    with pytest.raises(ValueError, match=message):
        StructuredSVM(altered(**members)).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"C": 0}, (X, Y), "C must be"),
        ({"tol": -1}, (X, Y), "tol must be"),
        ({"rescaling": "both"}, (X, Y), "'margin' or 'slack'"),
        ({"rescaling": "slack"}, (X, Y), "define slack_argmax"),
        ({"loss": "chain_hinge"}, (X, Y), "no surrogate loss"),
        ({"structure": Trees}, (X, Y), "an instance"),
        ({}, (X, Y[1:]), "30 and 29"),
        ({}, ([], []), "not none"),
        ({}, (X, Y, -np.ones(30)), "sample_weight"),
    ],
)
def test_bad_settings_and_data_of_the_machine_are_refused(settings, arguments, message):
    with pytest.raises(tectum.TectumError, match=message):
        StructuredSVM(Trees()).set_params(**settings).fit(*arguments)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"argmax": lambda s, w, x, truth=None: Trees.argmax(s, w, x)}, r"w·Ψ \+ loss"),
        ({"loss": lambda _, truth, y: 3 * (truth != y)}, r"w·Ψ \+ loss"),
        ({"joint_feature": lambda _, x, y: np.outer(x, np.equal(NAMES, y)).ravel()}, "maximise"),
        ({"joint_feature": lambda *_: RANDOM.normal(size=9)}, "two answers"),
        ({"loss": lambda *_: 1}, "0 for the truth"),
    ],
)
def test_the_checker_catches_the_usual_mistakes(members, message):
    check_structure(Trees(), X[:3], Y[:3])
    with pytest.raises(SpecError, match=message):
        check_structure(altered(**members), X, Y)


@pytest.mark.parametrize("name", ["hinge", "squared_hinge", "smoothed_hinge(0.7)", "logistic"])
def test_surrogates_match_finite_differences_and_their_flags(name):
    loss, z, h = tectum.losses.build(name), np.linspace(-2.013, 3, 41), 1e-6
    for function, slope in (loss.value, loss.gradient), (loss.gradient, loss.second_derivative):
        np.testing.assert_allclose((function(z + h) - function(z - h)) / 2 / h, slope(z), atol=1e-6)
    fine = np.linspace(-2, 3, 5001)
    assert loss.smooth == (np.diff(loss.gradient(fine)).max() < 0.01)
    assert loss.convex == (np.diff(loss.gradient(fine)).min() >= 0)
    assert loss.positive == (loss.value(fine).min() >= 0)
    assert np.isfinite(loss.value(np.array([-1e4, 1e4]))).all()


def train_chain(trainer="bcfw"):
    return ChainSVM(trainer=trainer, tol=0.05).fit(TOKENS, TAGS, lengths=LENGTHS)


@pytest.mark.parametrize("trainer", ["bcfw", "one_slack"])
def test_the_number_of_threads_changes_no_weight(trainer, monkeypatch):
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(train_chain(trainer).weights_)
    np.testing.assert_array_equal(*results)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is the custom only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_training_survives_a_fork_after_threads_have_run(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    model = train_chain()
    child = multiprocessing.get_context("fork").Process(target=train_chain, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).weights_, model.weights_)


def test_a_second_process_compiles_nothing():
    program = """
import sys, numpy as np, tectum_ssvm
assert not {"numba", "sklearn", "scipy"} & set(sys.modules)
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    tectum_ssvm.ChainSVM().fit(np.eye(4), [0, 1, 0, 1], lengths=[2, 2])
print(len(recorder.buffer))
"""
    train_chain()
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert done.stdout.split() == [b"0"], done.stderr


def test_a_warm_start_on_the_same_data_reuses_the_dual():
    def train(model):
        return model.fit(TOKENS, TAGS, lengths=LENGTHS)

    cold = train(ChainSVM(C=1, tol=1e-3))
    warm = train(train(ChainSVM(C=0.98, tol=1e-3)).set_params(C=1, warm_start=True))
    assert warm.objective_ == pytest.approx(cold.objective_, rel=1e-3)
    assert warm.run_.epoch < cold.run_.epoch


@pytest.mark.skipif(not OCR.exists(), reason="the OCR data are absent")
def test_bcfw_brackets_the_known_optimum_of_ocr():
    with np.load(OCR) as data:
        words = data["folds"] == 1
        letters = np.repeat(words, data["lengths"])
        model = ChainSVM(C=0.1, tol=1e-3, fit_intercept=False)
        model.fit(data["pixels"][letters], data["labels"][letters], lengths=data["lengths"][words])
    assert model.gap_ <= 1e-3
    assert model.objective_ * (1 - model.gap_) <= 246.176
    assert model.objective_ >= 246.174
