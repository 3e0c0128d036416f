"""The real commands, with the real readers, models and backends."""

import csv
import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tectum
from tectum._files import read_file

TECTUM = [sys.executable, "-m", "tectum"]


def write(path, /, **columns):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_demo_passes_96_percent(tmp_path):
    command = [*TECTUM, "train", "digits", "--layer", "lstm(64, peepholes=True)", "--json"]
    ending = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    summary = json.loads(ending.stdout)
    assert summary["test"]["accuracy"] > 0.96
    assert summary["baseline"]["test"]["accuracy"] < 0.15
    assert "epoch 1/" in ending.stderr
    assert not list(tmp_path.iterdir())


def test_a_table_is_learnt_scored_and_predicted_with_its_columns_in_any_order(run):
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    kind = np.where(a > b, "größer", "kleiner")
    write("train.csv", kind=kind[:300], a=a[:300], b=b[:300])
    write("test.csv", b=b[300:], a=a[300:], kind=kind[300:])
    write("new.csv", b=b[300:], a=a[300:])
    trained = run("train train.csv --target kind --test test.csv --out m --json")
    assert (trained["input_columns"], trained["target"]) == (["a", "b"], ["kind"])
    guesses = [record["kind"] for record in records(run("predict m new.csv"))]
    accuracy = np.mean(kind[300:] == guesses)
    assert accuracy > 0.9
    assert trained["test"]["accuracy"] == pytest.approx(accuracy)
    assert run("evaluate m test.csv --json")["test"] == trained["test"]


def test_an_encoding_holds_for_the_test_file_too(run, tmp_path):
    (tmp_path / "old.csv").write_text("größe,art\n1,a\n2,b\n3,a\n4,b\n", encoding="cp1252")
    summary = run("train old.csv --test old.csv --encoding cp1252 --epochs 1 --json")
    assert (summary["input_columns"], summary["split"]["test"]) == (["größe"], 4)


def test_each_step_of_ragged_sequences_is_predicted_in_the_datas_units(run):
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 7, size=60)
    names, x = np.repeat([f"s{i}" for i in range(60)], lengths), rng.normal(size=lengths.sum())
    y = 1000 + 50 * x
    write("steps.csv", name=names, x=x, y=y)
    run("train steps.csv --sequence name --layer gru(8) --out m")
    predicted = records(run("predict m steps.csv"))
    assert [record["id"] for record in predicted] == list(names)
    assert [int(record["step"]) for record in predicted] == [
        step + 1 for length in lengths for step in range(length)
    ]
    mse = np.mean(([float(record["y"]) for record in predicted] - y) ** 2)
    assert mse < 0.2 * y.var()
    assert run("evaluate m steps.csv --json")["test"]["mse"] == pytest.approx(mse, rel=1e-3)


def test_a_bare_network_takes_every_column_of_a_table_as_input(run):
    network = tectum.Network(2, ["dense(1)"])
    network.save("m")
    write("x.csv", a=[1, 3], b=[2, 4])
    predicted = [float(record["prediction"]) for record in records(run("predict m x.csv"))]
    np.testing.assert_allclose(predicted, network(np.array([[1, 2], [3, 4]]))[:, 0], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_model_that_was_fitted_on_a_data_frame_finds_its_columns_by_name(run):
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2, 3, 4], "b": [9.0, 7, 8, 5]})
    model = tectum.models.build("regressor(epochs=2)").fit(frame, [1, 2, 3, 4])
    model.save("m")
    write("x.csv", b=frame.b, a=frame.a)
    predicted = [float(record["prediction"]) for record in records(run("predict m x.csv"))]
    np.testing.assert_allclose(predicted, model.predict(frame), rtol=1e-5)


def test_a_recurrent_layer_on_a_plain_table_is_one_message(run):
    write("plain.csv", a=range(20), b=["x", "y"] * 10)
    message = run("train plain.csv --layer lstm(4)", status=2)
    assert message.count("\n") == 1
    assert "sequence" in message


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_a_real_ctrl_c_and_resuming_give_the_weights_of_an_unbroken_run(run):
    train = "train digits --layer gru(8) --seed 2 --trainer adam(lr=0.001) --epochs"
    # A shell's background jobs ignore SIGINT. preexec_fn would fork, and JAX warns of that.
    script = (
        "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "runpy.run_module('tectum', run_name='__main__')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, *f"{train} 100000 --out broken".split()],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr.readline().startswith("epoch 1/")
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.stderr.read()
    assert process.returncode == 130
    epochs = read_file("broken").notes["epoch"] + 2
    run(f"train digits --out broken --resume --epochs {epochs}")
    run(f"{train} {epochs} --out whole")
    resumed, whole = (tectum.load(name).run_ for name in ("broken", "whole"))
    assert resumed.epoch == whole.epoch == epochs
    np.testing.assert_array_equal(resumed.parameters, whole.parameters)


@pytest.mark.parametrize("spec", ["classifier", "eqprop", "multiclass_svm"])
def test_a_model_that_learnt_a_file_in_python_still_reads_columns_by_name(run, spec):
    a, b = np.random.default_rng(0).normal(size=(2, 80))
    labels = np.where(a > b, "up", "down")
    write("train.csv", a=a, b=b, label=labels)
    write("swapped.csv", b=b, a=a, label=labels)
    model = tectum.models.build(spec, epochs=40)
    model.learn(tectum.read_data("train.csv"))
    model.save("model.safetensors")
    assert run("evaluate model.safetensors swapped.csv --json")["test"]["accuracy"] > 0.85
