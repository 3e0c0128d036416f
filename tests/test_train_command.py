"""What `tectum train` does for models that are out of the ordinary."""

import json

import numpy as np
import pytest

from tectum._cli.app import main


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    points = np.random.default_rng(0).normal(size=(40, 2))
    table = np.column_stack([points, points[:, 0] > 0])
    np.savetxt("points.csv", table, "%.3g", ",", header="a,b,side", comments="")

    def train(line, status=0):
        with pytest.raises(SystemExit) as ending:
            main(["train", *line.split(), "--json"])
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return train


def test_an_index_keeps_every_row_and_column(train):
    found = train("points.csv --model euclidean_lsh")
    assert found["input_columns"] == ["a", "b", "side"]
    assert (found["split"]["train"], found["test"]) == (40, None)


def test_a_model_without_targets_resumes_on_the_same_columns(train):
    train("points.csv --model gaussian_rbm --epochs 2 --out m")
    resumed = train("points.csv --epochs 3 --out m --resume")
    assert (resumed["input_columns"], resumed["epochs"]) == (["a", "b", "side"], 3)


def test_a_model_fitted_in_one_go_has_no_epochs_to_draw_or_resume(train):
    found = train("points.csv --model kernel_svm --out m")
    assert (found["epochs"], found["stopped"]) == (None, None)
    assert "no curves" in train("points.csv --model kernel_svm --plot p.png", status=2)
    assert "holds no run" in train("points.csv --out m --resume", status=2)


def test_train_counts_the_confusion_of_the_test_data(train):
    found = train("points.csv --epochs 3 --confusion")
    counts = np.array(found["confusion"]["counts"])
    assert counts.sum() == found["split"]["test"]
    assert counts.trace() / counts.sum() == pytest.approx(found["test"]["accuracy"])
    assert "one label" in train("points.csv --target a --confusion", status=2)


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
def test_a_saved_test_source_that_could_import_code_must_be_typed_again(train):
    common = "CartPole-v1 --model policy(max_steps=9) --out m"
    train(f"{common} --epochs 1 --test gymnasium:CartPole-v1")
    assert "Give --test again" in train(f"{common} --epochs 2 --resume", status=2)
    assert train(f"{common} --epochs 2 --resume --test CartPole-v1")["epochs"] == 2
