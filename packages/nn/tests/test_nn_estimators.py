import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import tectum
from tectum_nn import NetworkClassifier, NetworkRegressor, Scaling

CELL = "feedback(dense(6, tanh), 6)"
RNG = np.random.default_rng(0)
RAGGED = [RNG.normal(size=(length, 2)) for length in RNG.integers(2, 6, size=40)]
REGULAR = RNG.normal(size=(40, 4, 2))
ROWS = RNG.normal(size=(40, 3))
SIGNS = np.where(ROWS[:, 0] > 0, "up", "down")


@parametrize_with_checks([NetworkClassifier(epochs=10), NetworkRegressor(epochs=10)])
def test_estimator_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "load", "least"),
    [(NetworkClassifier, load_wine, 0.9), (NetworkRegressor, load_diabetes, 0.2)],
)
def test_defaults_learn_an_ordinary_table(model, load, least):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    assert model().fit(X, y).score(X_test, y_test) > least


def test_defaults_learn_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [False, True, True, False]
    for seed in range(3):
        assert NetworkClassifier(random_state=seed).fit(X, y).predict(X).tolist() == y


def test_classifier_labels_whole_ragged_sequences():
    y = ["up" if one[-2, 0] > 0 else "down" for one in RAGGED]
    model = NetworkClassifier([CELL], trainer="adam(0.05)", epochs=40).fit(RAGGED, y)
    assert np.mean(model.predict(RAGGED) == y) == model.score(RAGGED, y) > 0.9
    assert model.predict_proba(RAGGED).shape == (40, 2)


@pytest.mark.parametrize("X", [RAGGED, REGULAR])
def test_classifier_labels_each_step(X):
    y = [np.where(one[:, 0] > 0, 7, -3) for one in X]
    model = NetworkClassifier([], trainer="adam(0.2)", epochs=30).fit(X, y)
    predicted = model.predict(X)
    assert type(predicted) is type(X)
    assert np.mean(np.concatenate(predicted) == np.concatenate(y)) == model.score(X, y) > 0.95
    assert model.predict_proba(X)[3].shape == (len(X[3]), 2)


@pytest.mark.parametrize(
    ("y", "per_step"),
    [
        (REGULAR[:, -1, 0], None),
        (REGULAR[:, -1, :1], None),
        (REGULAR[:, -1], None),
        (REGULAR, None),
        (REGULAR[..., 0], True),
        (np.tile(REGULAR[:, -1], 2), False),
    ],
)
def test_regressor_predicts_in_the_shape_and_units_of_its_targets(y, per_step):
    layers = [] if per_step or y.ndim == 3 else ["last"]
    model = NetworkRegressor(layers, trainer="rprop", epochs=80, per_step=per_step)
    predicted = model.fit(1e8 + REGULAR, 1e9 + 100 * y).predict(1e8 + REGULAR)
    assert predicted.shape == y.shape
    np.testing.assert_allclose(predicted - 1e9, 100 * y, atol=1)


def test_targets_that_can_be_read_two_ways_are_not_guessed():
    with pytest.raises(tectum.DataError, match="set per_step=True; if they are several"):
        NetworkRegressor().fit(REGULAR, REGULAR[..., 0])
    with pytest.raises(tectum.DataError, match="one-hot"):
        NetworkClassifier().fit(REGULAR, np.eye(4)[np.arange(40) % 4])


@pytest.mark.parametrize(
    ("layers", "completed"),
    [
        ([CELL], ["feedback", "last", "dense"]),
        ([CELL, "dense(2)"], ["feedback", "last", "dense"]),
        ([CELL, "mean", "dense(2, bias=False)"], ["feedback", "mean", "dense"]),
        ([f"bidirectional({CELL})", "dropout"], ["bidirectional", "dropout", "ends", "dense"]),
        ("dense(2, tanh)", ["dense", "mean", "dense"]),
    ],
)
def test_pooling_and_output_layer_are_added_where_missing(layers, completed):
    model = NetworkClassifier(layers, epochs=0).fit(RAGGED, SIGNS)
    assert [tectum.Spec.parse(spec).name for spec in model.describe()["layers"]] == completed


def test_scaling_comes_from_the_training_examples_alone():
    model = NetworkRegressor(epochs=0, validation_fraction=0.25, random_state=5)
    model.fit(ROWS, ROWS[:, 0] ** 2)
    kept, _ = tectum.split_rows(40, 0.25, 5)
    np.testing.assert_allclose(model.inputs_.scaling, [ROWS[kept].mean(0), ROWS[kept].std(0)])
    np.testing.assert_allclose(model.target_scaling_.offset, np.mean(ROWS[kept, 0] ** 2))
    facts = model.describe()
    assert (facts["training_examples"], facts["validation_examples"]) == (30, 10)


def test_early_stopping_keeps_the_epoch_with_the_best_validation_score():
    noise = 50 * RNG.normal(size=40)
    model = NetworkRegressor(validation_fraction=0.25, patience=3).fit(ROWS, noise)
    _, held = tectum.split_rows(40, 0.25, 0)
    best = min(record["validation_mse"] for record in model.run_.history)
    assert model.run_.stopped == "patience"
    assert np.mean((model.predict(ROWS[held]) - noise[held]) ** 2) == pytest.approx(best)


def test_indices_are_not_scaled():
    tokens = RNG.integers(5, size=(40, 3, 1))
    y = tokens[..., 0] % 2
    model = NetworkClassifier(["embedding(5, 4)"], trainer="adam(0.1)", epochs=20)
    assert model.fit(tokens, y).score(tokens, y) == 1


@dataclass(frozen=True)
class Clock(tectum.Layer):
    def step(self, scope, x):
        return tectum.ops.concat(x, scope.input("time") > 1000)


def test_side_column_reaches_its_layer_unscaled(tmp_path):
    X = pd.DataFrame({"noise": ROWS[:, 1], "stamp": 1000 + ROWS[:, 0]})
    model = NetworkClassifier([Clock()], side={"time": "stamp"}, trainer="rprop", epochs=20)
    model.fit(X, SIGNS).save(tmp_path / "model")
    assert model.network_.inputs == 1
    loaded = tectum.load(tmp_path / "model", layers=[Clock])
    loaded.set_params(epochs=21).fit(X, SIGNS, resume=True).save(tmp_path / "model")
    assert tectum.load(tmp_path / "model", layers=[Clock]).score(X, SIGNS) == 1
    with pytest.raises(tectum.SpecError, match=r"read the side inputs \['time'\]"):
        NetworkClassifier([Clock()]).fit(X, SIGNS)


def test_step_without_weight_has_no_say():
    y = [one[:, 0].copy() for one in RAGGED]
    weights = [np.arange(len(one)) > 0 for one in RAGGED]
    model = NetworkRegressor([CELL], epochs=3, dtype="float64")
    before = np.concatenate(model.fit(RAGGED, y, weights).predict(RAGGED))
    for one in y:
        one[0] = 1e3
    np.testing.assert_allclose(
        np.concatenate(model.fit(RAGGED, y, weights).predict(RAGGED)), before
    )


class Perceptron(tectum.HostLoss):
    def value_and_gradient(self, parameters, output, target):
        truth = np.eye(output.shape[1])[target[:, 0].astype(int)]
        slope = np.eye(output.shape[1])[(output - truth).argmax(1)] - truth
        return np.sum(slope * (output - truth)) + np.sum(slope * truth), slope, {}

    def decode(self, parameters, outputs):
        return [output.argmax(1)[:, None] for output in outputs]


@pytest.mark.parametrize("loss", ["squared", "binary_cross_entropy", Perceptron()])
def test_classifier_learns_under_other_losses(loss):
    model = NetworkClassifier(loss=loss, epochs=30, validation_fraction=0.1).fit(ROWS, SIGNS)
    assert model.score(ROWS, SIGNS) > 0.9
    assert hasattr(model, "predict_proba") == isinstance(loss, str)


def test_mixture_finds_both_modes():
    y = np.where(np.arange(200) % 4, 10, 30) + RNG.normal(size=200)
    model = NetworkRegressor([], loss="mixture_density(2)", trainer="rprop", validation_fraction=0)
    X = RNG.normal(size=(200, 1))
    weights, means, deviations = (
        part[0].ravel() for part in model.fit(X, y).predict_mixture([[0]])
    )
    order = means.argsort()
    np.testing.assert_allclose(weights[order], [0.75, 0.25], atol=0.02)
    np.testing.assert_allclose([means[order], deviations], [[10, 30], [1, 1]], atol=0.4)
    assert model.predict([[0]]) == pytest.approx(15, abs=0.5)


def test_estimator_is_tuned_on_ragged_sequences_in_other_processes():
    y = [one[-1, 0] > 0 for one in RAGGED]
    model = NetworkClassifier(trainer="adam(0.1)", epochs=10)
    grid = {"networkclassifier__layers": [["slice(1)", "last"], ["last"]]}
    search = GridSearchCV(make_pipeline(FunctionTransformer(), model), grid, cv=2, n_jobs=2)
    assert search.fit(RAGGED, y).best_params_ == {"networkclassifier__layers": ["last"]}
    copy = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(copy.predict_proba(RAGGED), search.predict_proba(RAGGED))


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (NetworkClassifier, SIGNS),
        (NetworkClassifier, SIGNS.astype(object)),
        (NetworkClassifier, [one[:, 0] > 0 for one in RAGGED]),
        (NetworkRegressor, ROWS),
    ],
)
def test_saved_model_resumes_to_the_bits_of_an_unbroken_run(kind, y, tmp_path):
    def model(epochs):
        settings = {"trainer": "adam(0.1, batch_size=16, truncate=3)", "validation_fraction": 0.2}
        return kind([CELL, "dropout(0.2)"], epochs=epochs, **settings).fit(RAGGED, y)

    model(2).save(tmp_path / "model")
    resumed = tectum.load(tmp_path / "model").set_params(epochs=4).fit(RAGGED, y, resume=True)
    whole = model(4)
    assert resumed.run_.parameters.tobytes() == whole.run_.parameters.tobytes()
    assert repr(resumed.predict(RAGGED)) == repr(whole.predict(RAGGED))
    assert resumed.describe() == whole.describe()


def test_resuming_refuses_other_data_and_other_layers():
    model = NetworkClassifier(epochs=1).fit(ROWS, SIGNS)
    with pytest.raises(tectum.DataError, match="began with other data"):
        model.fit(ROWS[::-1], SIGNS, resume=True)
    with pytest.raises(tectum.SpecError, match="cannot change"):
        model.set_params(layers=["dense(3)"]).fit(ROWS, SIGNS, resume=True)


def test_warm_start_goes_on_from_the_weights_with_new_data():
    model = NetworkClassifier(epochs=20, warm_start=True).fit(ROWS, SIGNS)
    before = model.predict_proba(ROWS)
    model.set_params(epochs=1, trainer="sgd(1e-9)").fit(ROWS[:3] + 5, ["up"] * 3)
    np.testing.assert_allclose(model.predict_proba(ROWS), before, atol=1e-6)
    with pytest.raises(tectum.DataError, match="a label that the model began with"):
        model.fit(ROWS[:1], ["sideways"])


def test_interrupted_estimator_has_the_weights_of_its_last_epoch():
    class Interrupt:
        @tectum.hookimpl
        def tectum_run_progress(self, run):
            if run.epoch == 3:
                raise KeyboardInterrupt

    model = NetworkClassifier()
    with tectum.plugged_in(Interrupt()), pytest.raises(KeyboardInterrupt):
        model.fit(ROWS, SIGNS)
    expected = NetworkClassifier(epochs=3).fit(ROWS, SIGNS).predict_proba(ROWS)
    np.testing.assert_array_equal(model.predict_proba(ROWS), expected)


def test_diverged_estimator_has_its_last_good_weights():
    model = NetworkRegressor(epochs=5).fit(ROWS, ROWS[:, 0])
    before = model.predict(ROWS)
    with pytest.raises(tectum.DivergenceError):
        model.set_params(trainer="sgd(1e30, batch_size=1)").fit(ROWS[:, :2], ROWS[:, 0])
    np.testing.assert_array_equal(model.predict(ROWS), before)
    with pytest.raises(tectum.DivergenceError):
        model.set_params(trainer="sgd(10)", epochs=200).fit(ROWS, ROWS[:, 0])
    assert model.run_.stopped == "diverged"
    assert np.isfinite(model.network_.parameters).all()


def test_model_scores_a_data_set_beside_a_guess_from_its_training_data():
    train = tectum.Dataset(ROWS[:4], np.array(["a", "b", "b", "b"]), "classification")
    test = tectum.Dataset(ROWS[:4], np.array(["a", "a", "new", "b"]), "classification")
    model, epochs = tectum.models.build("classifier", epochs=50), []
    model.learn(train, checkpoint=lambda: epochs.append(model.run_.epoch))
    assert epochs[-1] == 50
    assert model.infer(test).tolist() == train.y.tolist()
    assert model.evaluate(test) == pytest.approx({"accuracy": 0.5, "macro_f1": (2 / 3 + 1 / 2) / 3})
    assert model.baseline(test) == pytest.approx({"accuracy": 0.25, "macro_f1": 2 / 5 / 3})
    regressor = NetworkRegressor(epochs=0).learn(tectum.Dataset(ROWS[:2], np.array([1, 3])))
    assert regressor.baseline(tectum.Dataset(ROWS[:1], np.array([12]))) == {"mse": 100}


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, np.where(ROWS[5, 1] == ROWS, np.nan, ROWS), SIGNS, "X at row 5, column 1 is NaN"),
        ({}, ROWS, pd.Series([*SIGNS[:-1], None]), "y at row 39, column 0 is (NaN|None)"),
        ({}, ROWS, [*SIGNS[:-1], np.nan], "y at row 39, column 0 is NaN"),
        ({}, ROWS, [*SIGNS[:-1], 3], "row 39, column 0 is 3, and must be of the first"),
        ({}, ROWS, SIGNS[:5], r"y must have shape \(40,\)"),
        ({}, ROWS, ["up"] * 40, "one class"),
        ({}, ROWS, np.eye(2)[np.arange(40) % 2], "argmax"),
        ({"layers": [CELL]}, ROWS, SIGNS, "rows that form no sequences"),
        ({"layers": ["last"]}, ROWS, SIGNS, "rows that form no sequences"),
        ({"layers": ["last"]}, RAGGED, [one[:, 0] > 0 for one in RAGGED], "no layer may pool"),
        ({"per_step": True}, ROWS, SIGNS, "only have steps if the inputs are sequences"),
        ({"side": {"time": 3}}, ROWS, SIGNS, "Give 0 to 2"),
        ({"validation_fraction": 1}, ROWS, SIGNS, "validation_fraction must .* below 1"),
    ],
)
def test_bad_fit_names_the_cause_and_fits_nothing(settings, X, y, message):
    model = NetworkClassifier(**settings)
    with pytest.raises(tectum.TectumError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_data_of_another_kind_are_refused_after_training():
    model = NetworkClassifier([CELL], epochs=0).fit(RAGGED, SIGNS)
    with pytest.raises(tectum.DataError, match="takes sequences"):
        model.predict(RAGGED[0])
    with pytest.raises(ValueError, match="X has 1 features"):
        model.predict(REGULAR[..., :1])
    with pytest.raises(tectum.DataError, match="labels are like 'down'"):
        model.score(RAGGED, np.arange(40))


def test_sequences_in_data_frames_must_keep_their_column_order():
    frames = [pd.DataFrame(one, columns=["a", "b"]) for one in RAGGED]
    model, swapped = NetworkClassifier([], epochs=0).fit(frames, SIGNS), frames[1][["b", "a"]]
    with pytest.raises(ValueError, match="same order"):
        model.predict([swapped])
    with pytest.raises(tectum.DataError, match=r"X\[1\] has the columns \['b', 'a'\]"):
        model.predict([frames[0], swapped])


def test_layers_and_hooks_do_not_import_scikit_learn():
    code = (
        "import sys, tectum, tectum_nn._hooks; tectum.layers.build('dense(3)');"
        "print(sorted({'sklearn', 'scipy'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_default_rate_falls_for_large_data():
    X = RNG.normal(size=(8000, 1))
    model = NetworkRegressor(epochs=0, validation_fraction=0)
    assert "lr=0.01," in model.fit(X[:100], X[:100]).describe()["trainer"]
    assert "lr=0.005," in model.fit(X, X).describe()["trainer"]


@pytest.mark.parametrize("per_step", [False, True])
def test_predicting_in_pieces_gives_the_labels_of_one_call(per_step, monkeypatch):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(length, 2)) for length in rng.integers(2, 9, 23)]
    y = [(x[:, 0] > 0) if per_step else x[-1, 0] > 0 for x in X]
    model = NetworkClassifier(["rnn(3)"], epochs=5).fit(X, y)
    whole = model.predict(X)
    monkeypatch.setattr("tectum_nn._estimators.base._MOST_OUTPUTS", 40)
    assert [np.asarray(one).tolist() for one in model.predict(X)] == [
        np.asarray(one).tolist() for one in whole
    ]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_scaling_and_macro_f1_match_scikit_learn(is_weighted):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3)) * [1, 1e-3, 0] + [0, 1e6, 0.1]
    weights = rng.integers(3, size=len(x)).astype(float) if is_weighted else None
    y = np.array(list("abc"))[np.digitize(x[:, 0] + rng.normal(size=len(x)), [-1, 1])]
    ours, theirs = Scaling.standard(x, weights), StandardScaler().fit(x, sample_weight=weights)
    np.testing.assert_allclose(ours, [theirs.mean_, theirs.scale_], rtol=1e-6)
    model = NetworkClassifier(epochs=1).fit(x[:200], y[:200])
    y[:50] = "z"
    expected = f1_score(y, model.predict(x), average="macro", sample_weight=weights)
    assert model.evaluate(tectum.Dataset(x, y, weights=weights))["macro_f1"] == pytest.approx(
        expected
    )
