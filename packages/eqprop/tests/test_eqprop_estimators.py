import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import train_test_split

import tectum
from tectum_eqprop import EqPropClassifier, EqPropRegressor, plot_curves, plot_settling

X, Y = datasets.load_iris(return_X_y=True)


def command(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "tectum", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
@pytest.mark.parametrize("backend", ["numpy", "auto"])
def test_a_run_with_particles_resumes_from_its_file_as_if_unbroken(backend, tmp_path):
    x = np.random.default_rng(0).uniform(size=(40, 3))
    # Two short steps leave the states far from settled, so that where they start matters.
    settings = {"persistent": True, "steps": 2, "step_size": 0.2, "validation_fraction": 0.25}
    whole, half = (
        EqPropClassifier(epochs=epochs, backend=backend, **settings).fit(x, x.argmax(1))
        for epochs in (4, 2)
    )
    half.save(tmp_path / "half")
    resumed = tectum.load(tmp_path / "half").set_params(epochs=4, backend=backend)
    resumed.fit(x, x.argmax(1), resume=True)
    np.testing.assert_array_equal(resumed.run_.parameters, whole.run_.parameters)
    assert resumed.run_.history[-1]["validation_loss"] == whole.run_.history[-1]["validation_loss"]


@pytest.mark.parametrize(
    ("kind", "load", "least"),
    [
        (EqPropClassifier, datasets.load_wine, 0.9),
        (EqPropClassifier, datasets.load_breast_cancer, 0.93),
        (EqPropRegressor, datasets.load_diabetes, 0.3),
    ],
)
def test_eqprop_defaults_learn_unscaled_tables(kind, load, least):
    x, x_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    assert kind().fit(x, y).score(x_test, y_test) > least


def test_inputs_are_scaled_and_never_clipped():
    x = np.linspace(100, 200, 50)[:, None]
    model = EqPropRegressor("hopfield([], linear_output=True)", trainer="eqprop(rates=0.2)")
    np.testing.assert_allclose(model.fit(x, 3 * x[:, 0]).predict([[0], [400]]), [0, 1200], atol=1)


def test_a_prediction_does_not_depend_on_earlier_ones():
    model = EqPropClassifier(epochs=3, persistent=True, step_size=0.5, steps=20).fit(X, Y)
    first = model.predict_proba(X[:5])
    model.predict(X[::-1])
    np.testing.assert_array_equal(model.predict_proba(X[:5]), first)


@pytest.mark.parametrize("kind", [EqPropClassifier, EqPropRegressor])
def test_a_saved_eqprop_run_resumes_as_if_unbroken(kind, tmp_path):
    y = np.array(["a", "b", "c"])[Y] if kind is EqPropClassifier else Y * 10.0
    whole = kind(epochs=5).fit(X, y)
    kind(epochs=2).fit(X, y).save(tmp_path / "run")
    resumed = tectum.load(tmp_path / "run").set_params(epochs=5).fit(X, y, resume=True)
    np.testing.assert_array_equal(resumed.network_.parameters, whole.network_.parameters)
    np.testing.assert_array_equal(resumed.predict(X), whole.predict(X))


def test_a_run_resumes_with_changed_hyperparameters_and_its_curves(tmp_path):
    model = EqPropClassifier(epochs=2).fit(X, Y)
    model.save(tmp_path / "run")
    resumed = tectum.load(tmp_path / "run")
    resumed.set_params(epochs=3, steps=40, trainer="eqprop(beta=0.2, rates=(0, 0.01))")
    *earlier, last = resumed.fit(X, Y, resume=True).run_.history
    assert earlier == model.run_.history
    assert last["change_W1"] == 0 < last["change_W2"]
    assert resumed.network_.relaxation.steps == 40
    with pytest.raises(tectum.DataError, match="began with"):
        resumed.fit(X + 1, Y, resume=True)
    with pytest.raises(tectum.SpecError, match="cannot change energy"):
        resumed.set_params(energy="hopfield(3)").fit(X, Y, resume=True)


def test_a_fit_that_ends_unsettled_says_so():
    with pytest.warns(tectum.ConvergenceWarning, match="does not settle"):
        EqPropClassifier(epochs=1, steps=2, step_size=0.1).fit(X, Y)


def test_training_starts_from_the_given_arrays():
    weights = [np.full((4, 64), 0.01), np.full((64, 3), 0.02)]
    model = EqPropClassifier(weights=weights, epochs=0).fit(X, Y)
    np.testing.assert_array_equal(model.network_.named_parameters["W2"], weights[1])


def test_presets_take_overrides_for_the_model_and_its_trainer():
    model = tectum.models.build("eqprop_net2(epochs=3, random_state=7, beta=0.25)")
    assert (model.epochs, model.random_state, model.steps) == (3, 7, 150)
    assert (model.trainer.beta, model.trainer.rates) == (0.25, (0.4, 0.1, 0.01))


def test_the_command_line_trains_eqprop_on_digits():
    summary = command("train", "digits", "--model", "eqprop", "--epochs", 30, "--json")
    assert summary["test"]["accuracy"] > 0.93


def test_the_command_line_trains_and_resumes_net1_on_an_idx_folder(tmp_path):
    digits = datasets.load_digits()
    for part, rows in ("train", slice(1500)), ("t10k", slice(1500, None)):
        for name, array in ("images-idx3", 15 * digits.images), ("labels-idx1", digits.target):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array[rows].shape, ">u4").tobytes()
            (tmp_path / f"{part}-{name}-ubyte").write_bytes(
                header + array[rows].astype("u1").tobytes()
            )
    train = "train", tmp_path, "--model", "eqprop_net1", "--out", tmp_path / "net", "--json"
    command(*train, "--epochs", 2)
    summary = command(*train, "--epochs", 6, "--resume")
    assert (summary["epochs"], summary["validation_examples"]) == (6, 250)
    assert summary["test"]["accuracy"] > 0.75


def test_plots_show_the_curves_and_an_input_settling(tmp_path):
    pytest.importorskip("matplotlib")
    model = EqPropClassifier("hopfield([32, 16], linear_output=True)", epochs=3).fit(X, Y)
    errors = plot_curves(model).axes[0].lines[0].get_ydata()
    assert list(errors) == [record["error"] for record in model.run_.history]
    figure = plot_settling(model, X[0], steps=7)
    figure.savefig(tmp_path / "settling.png")
    end = model.network_.relax(model.clamped(X[:1]), steps=7)
    np.testing.assert_allclose(figure.axes[1].images[0].get_array()[:, -1], end.layers[1][0])
    assert figure.axes[3].lines[0].get_ydata()[-1] == pytest.approx(end.energy[0])


def test_an_output_that_the_nudge_cannot_lift_is_named():
    X = np.random.default_rng(0).random((60, 2))
    model = EqPropClassifier("hopfield(8)", weights={"b2": np.array([0.5, -9, 0.5])}, epochs=2)
    with pytest.warns(tectum.ConvergenceWarning, match=r"outputs \[1\] are stuck"):
        model.fit(X, np.arange(60) % 3)
