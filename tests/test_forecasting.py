"""Forecasts and labelled recordings, from a CSV file and on the command line."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import tectum
from tectum_nn import Forecaster

TRAIN = "train sensor.csv --target temp --time stamp --horizon 6 --layer lstm(4) --epochs 2"


@pytest.fixture
def sensor(run):
    rng, hours = np.random.default_rng(0), np.arange(500)
    temp = 280 + 5 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 0.2, 500)
    stamps = pd.date_range("2024-01-01", periods=500, freq="h")
    table = pd.DataFrame({"stamp": stamps, "wind": rng.normal(size=500), "temp": temp}).round(
        {"wind": 2, "temp": 2}
    )
    table.sample(frac=1, random_state=0).to_csv("sensor.csv", index=False)
    return table


def test_a_csv_is_forecast_past_its_end_with_stamps_bands_and_a_plot(run, sensor, tmp_path):
    summary = run(f"{TRAIN} --out m --json")
    naive = summary["baseline"]["test"]
    assert summary["test"]["mse"] < naive["last_season_mse"] < naive["last_value_mse"]
    assert 0.65 < summary["test"]["coverage_80"] < 0.95
    assert (summary["season"], summary["split"]["test"]) == (24, 100)
    assert "last value  last season" in run("evaluate m sensor.csv")
    text = run("predict m sensor.csv --add quantiles(0.05,0.95) --plot p.svg")
    forecast = pd.read_csv(io.StringIO(text))
    assert list(forecast) == ["stamp", "temp", "temp_q0.05", "temp_q0.95"]
    assert forecast["stamp"][[0, 5]].tolist() == ["2024-01-21 20:00:00", "2024-01-22 01:00:00"]
    truth = 280 + 5 * np.sin(2 * np.pi * np.arange(500, 506) / 24)
    assert ((forecast["temp_q0.05"] < truth) & (truth < forecast["temp_q0.95"])).all()
    assert "quantiles 0.05 to 0.95" in (tmp_path / "p.svg").read_text()
    np.testing.assert_allclose(tectum.load("m").predict(sensor)["temp"], forecast["temp"])


def test_nothing_that_is_learnt_depends_on_the_test_period(run, sensor):
    first = run(f"{TRAIN} --out a --json")
    sensor.loc[400:, ["wind", "temp"]] *= 50
    sensor.to_csv("sensor.csv", index=False)
    second = run(f"{TRAIN} --out b --json")
    assert first["train"] == second["train"]
    assert first["test"]["mse"] < second["test"]["mse"] / 100
    sensor[:300].to_csv("early.csv", index=False)
    assert run("predict a early.csv --add quantiles") == run("predict b early.csv --add quantiles")


def test_a_forecaster_resumes_on_the_command_line_to_the_bit(run, sensor):
    run(f"{TRAIN} --out a")
    run("train sensor.csv --out a --resume --epochs 4")
    run(f"{TRAIN} --epochs 4 --out b")
    np.testing.assert_array_equal(*(tectum.load(name).run_.parameters for name in "ab"))


def test_a_test_file_that_continues_the_series_has_it_as_its_past(run, sensor):
    expected = run(f"{TRAIN} --json")["test"]
    sensor[:400].to_csv("sensor.csv", index=False)
    sensor[400:].to_csv("later.csv", index=False)
    assert run(f"{TRAIN} --test later.csv --json")["test"] == expected
    sensor[390:].to_csv("later.csv", index=False)
    assert "tested on later times" in run(f"{TRAIN} --test later.csv", status=2)


def test_many_series_without_stamps_are_named_and_their_names_stay_text(run):
    steps = np.tile(np.arange(60), 2)
    table = {"shop": np.repeat(["=north", "south"], 60), "sold": steps * np.repeat([1, 10], 60)}
    pd.DataFrame(table).to_csv("sales.csv", index=False)
    run("train sales.csv --sequence shop --horizon 2 --epochs 1 --out m")
    header, *rows = csv.reader(io.StringIO(run("predict m sales.csv")))
    assert header == ["shop", "step", "sold"]
    assert [(name, step, round(float(sold))) for name, step, sold in rows] == [
        ("'=north", "61", 60), ("'=north", "62", 61), ("south", "61", 600), ("south", "62", 610),
    ]  # fmt: skip


def test_a_forecaster_from_python_predicts_a_file(run, sensor):
    model = Forecaster(3, target="temp", epochs=1).fit(sensor.set_index("stamp"))
    model.save("m")
    forecast = pd.read_csv(io.StringIO(run("predict m sensor.csv")))
    np.testing.assert_allclose(forecast["temp"], model.predict(sensor.set_index("stamp"))["temp"])


def test_forecasting_refuses_what_it_cannot_do_honestly(run, sensor):
    assert "--horizon" in run("train sensor.csv --drop stamp --model forecaster", status=2)
    assert "horizon=3" in run(f"{TRAIN} --model forecaster(3)", status=2)
    assert "cannot look --horizon" in run(f"{TRAIN} --model regressor", status=2)
    run(f"{TRAIN} --out m")
    assert "forecasts 6 steps" in run("predict m sensor.csv --horizon 7", status=2)
    assert "one label" in run("evaluate m sensor.csv --confusion", status=2)
    sensor.drop(columns="temp").to_csv("bare.csv", index=False)
    assert "temp" in run("predict m bare.csv", status=2)


def test_recordings_get_probabilities_macro_f1_and_a_confusion_matrix(run):
    recording = np.repeat(np.arange(60), 4)
    is_rare = recording % 6 == 0
    table = pd.DataFrame({"take": recording, "subject": recording // 6, "a": 1.0 * is_rare})
    table["kind"] = np.where(is_rare, "rare", "usual")
    table.to_csv("takes.csv", index=False)
    weighted = "--model classifier(class_weight='balanced') --epochs 20"
    run(f"train takes.csv --sequence take --group subject {weighted} --out m")
    table.loc[recording == 0, "kind"] = "usual"
    table.to_csv("takes.csv", index=False)
    result = run("evaluate m takes.csv --confusion --json")
    assert result["confusion"] == {"labels": ["rare", "usual"], "counts": [[9, 0], [1, 50]]}
    assert result["test"]["macro_f1"] == pytest.approx((18 / 19 + 100 / 101) / 2)
    assert run("evaluate m takes.csv --confusion").split()[-3:] == ["usual", "1", "50"]
    predicted = pd.read_csv(io.StringIO(run("predict m takes.csv --add probabilities")))
    assert list(predicted) == ["id", "kind", "probability_rare", "probability_usual"]
    assert ((predicted["probability_rare"] > 0.5) == is_rare[::4]).all()
