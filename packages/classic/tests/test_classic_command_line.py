import csv
import io
import json
import shlex

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import tectum
from tectum.__main__ import main

IRIS = load_iris()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = np.column_stack([IRIS.data, IRIS.target_names[IRIS.target]])
    np.savetxt("iris.csv", rows, "%s", ",", header="a,b,c,d,kind", comments="")
    np.savetxt("sizes.csv", IRIS.data, "%s", ",", header="a,b,c,d", comments="")

    def run(command, status=0):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(command))
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        if command.startswith("predict") and not status:
            header, *rows = csv.reader(io.StringIO(out))
            return dict(zip(header, np.array(rows).T, strict=True))
        return err if status else json.loads(out) if "--json" in command else out

    return run


def test_an_svm_gives_probabilities_and_decisions_from_the_command_line(run):
    summary = run("train iris.csv --model 'kernel_svm(gamma=0.1)' --out m --json")
    assert summary["test"]["accuracy"] > 0.9 > 0.4 > summary["baseline"]["test"]["accuracy"]
    assert run("show m --json")["C"] == summary["C"]
    assert run("evaluate m iris.csv --json")["test"]["macro_f1"] > 0.9
    columns = run("predict m sizes.csv --add probabilities --add decision")
    assert columns["kind"][0] == "setosa"
    assert float(columns["probability_setosa"][0]) > 0.9
    assert float(columns["decision_setosa"][0]) > 2


def test_a_gaussian_process_gives_deviations_from_the_command_line(run):
    summary = run("train sizes.csv --model gaussian_process --target c,d --out m --json")
    assert summary["test"]["mse"] < 0.2 * summary["baseline"]["test"]["mse"]
    assert "noise" in run("show m")
    columns = run("predict m sizes.csv --add deviation")
    errors = (columns["d"].astype(float) - IRIS.data[:, 3]) / columns["deviation_d"].astype(float)
    assert 0.7 < errors.std() < 1.3


@pytest.mark.parametrize("model", ["bernoulli_rbm", "gaussian_rbm"])
def test_an_rbm_learns_from_every_column_of_a_table_and_resumes(run, model):
    run(f"train sizes.csv --model '{model}(3)' --epochs 2 --out m")
    summary = run("train sizes.csv --epochs 4 --resume --out m --json")
    assert (summary["input_columns"], summary["epochs"]) == (list("abcd"), 4)
    assert run("show m --json")["hidden"] == 3
    columns = run("predict m iris.csv --add energy --add reconstruction")
    assert list(columns)[:5] == ["id", "hidden_1", "hidden_2", "hidden_3", "free_energy"]
    rebuilt = np.column_stack([columns[f"reconstructed_{name}"] for name in "abcd"]).astype(float)
    expected = np.square(rebuilt - IRIS.data).mean()
    assert run("evaluate m sizes.csv --json")["test"]["mse"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "metric"), [("euclidean_lsh", "euclidean"), ("minhash", "jaccard")]
)
def test_an_index_keeps_every_row_and_answers_with_their_names(run, model, metric):
    bits = np.random.default_rng(0).integers(2, size=(30, 12))
    rows = np.column_stack([[f"row{n}" for n in range(30)], bits])
    np.savetxt("bits.csv", rows, "%s", ",", header=",".join(["", *"abcdefghijkl"]), comments="")
    assert run(f"train bits.csv --model '{model}(2)' --out m --json")["rows"] == 30
    assert "exact" in run("show m")
    scores = run("evaluate m bits.csv --json")
    assert scores["test"]["recall"] == 1 > 0.3 > scores["baseline"]["test"]["recall"]
    columns = run("predict m bits.csv --add distances")
    assert columns["neighbour_1"].tolist() == columns["id"].tolist() == rows[:, 0].tolist()
    expected = np.sort(cdist(bits, bits, metric))[:, 1]
    np.testing.assert_allclose(columns["distance_2"].astype(float), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sizes.csv --model kernel_svm", "--task classification"),
        ("iris.csv --model gaussian_process", "this target is text"),
        ("sizes.csv --model minhash", "have no 0"),
        ("reber --model gaussian_rbm", "rows of one length"),
        ("sizes.csv --model 'gaussian_rbm(10_000_000_000_000)'", "PiB of memory"),
        ("sizes.csv --model 'euclidean_lsh(recall=90)'", "recall must be"),
        ("sizes.csv --model gaussian_rbm --trainer adam", "contrastive_divergence"),
    ],
)
def test_a_model_that_does_not_suit_gets_one_message(run, arguments, message):
    assert message in run(f"train {arguments}", status=2)


def test_a_model_fitted_on_a_data_frame_keeps_its_column_names(run):
    frame = pytest.importorskip("pandas").read_csv("iris.csv")
    model = tectum.models.build("kernel_svm(1, 0.1)").fit(frame[["d", "a"]], frame["kind"])
    model.save("m")
    expected = model.predict(frame[["d", "a"]]).tolist()
    assert tectum.load("m").predict(frame[["d", "a"]]).tolist() == expected
    assert list(run("predict m sizes.csv").values())[-1].tolist() == expected
