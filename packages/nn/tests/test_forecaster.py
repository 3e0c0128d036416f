import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import tectum
from tectum import DataError, SpecError
from tectum_nn import Forecaster, Given
from tectum_nn._forecast.frames import Frames, Roles
from tectum_nn._forecast.windows import Reach, Windows


def wave(steps=400, period=12, slope=0.05, noise=0.1, seed=0):
    time = np.arange(steps)
    noise = np.random.default_rng(seed).normal(0, noise, steps)
    return 100 + slope * time + 3 * np.sin(2 * np.pi * time / period) + noise


def dated(values, freq="MS", start="1990-01-01", **options):
    index = pd.date_range(start, periods=len(values), freq=freq, name="when", **options)
    return pd.Series(values, index, name="level")


def timeline(data, horizon=1, sequence=None):
    return Frames(data, Roles.choose(data, None, None, sequence)).timeline({"horizon": horizon})


def quick(horizon=6, **settings):
    return Forecaster(horizon, **{"layers": ["lstm(4)"], "epochs": 3} | settings)


def test_a_trend_is_forecast_beyond_its_training_range_and_beats_both_naive_forecasts():
    y = wave(600)
    model = Forecaster(12).fit(y[:400])
    scores = model.backtest(y, start=400)
    assert scores["mse"] < 2 * 0.1**2
    assert scores["mse"] < min(scores["last_value_mse"], scores["last_season_mse"]) / 10
    assert model.predict(y) == pytest.approx(wave(612, noise=0)[600:], abs=0.25)


def test_the_network_learns_what_no_linear_forecast_can():
    y = [0.3]
    for _ in range(600):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    linear, whole = (Forecaster(epochs=n).fit(y[:500]).backtest(y, 500)["mse"] for n in (0, 40))
    assert whole < linear / 10


def test_a_black_box_candidate_has_the_loss_that_the_gradient_descends():
    data = timeline(wave(noise=1) ** 2, 6)
    model = quick(validation_fraction=0).learn(data)
    problem, _ = model._pose(Given(None, source=data), seed=0, is_new=False)
    weights, rows = problem.parameters, np.arange(problem.examples)
    loss, _ = next(problem.gradients(lambda: weights, rows, (0,), None))
    losses = problem.replicate().losses(np.stack([weights, 0 * weights]), (0,))
    assert losses == pytest.approx([loss.item(), 1], rel=1e-5)


def test_other_columns_are_inputs():
    rain = np.random.default_rng(0).normal(size=500)
    table = pd.DataFrame({"rain": rain, "river": 20 + 5 * np.roll(rain, 3)})
    model = quick(3, target="river").fit(table)
    forecast = model.predict(table[["river", "rain"]])
    assert forecast.index.tolist() == [500, 501, 502]
    assert forecast["river"].tolist() == pytest.approx(20 + 5 * rain[-3:], abs=0.05)
    np.testing.assert_array_equal(model.predict(table.to_numpy()), forecast["river"])


@pytest.mark.parametrize("relative", [True, False])
def test_changing_later_values_leaves_earlier_forecasts_the_same(relative):
    table = np.stack([wave(), wave(seed=1, period=7)], axis=1)
    changed = table.copy()
    changed[300:] = 1e4 * np.random.default_rng(2).normal(size=(100, 2))
    model = quick(target=0, relative=relative, validation_fraction=0).fit(table[:250])
    assert model.trust_ == 1
    before, after = (model.hindcast([one, table]) for one in (table, changed))
    np.testing.assert_array_equal(before[0][:301], after[0][:301])
    assert (before[0][301:] != after[0][301:]).all()
    np.testing.assert_array_equal(before[1], after[1])
    np.testing.assert_allclose(before[0][300], model.predict(table[:300]), rtol=1e-6)


def test_the_validation_period_reaches_neither_the_scaling_nor_the_season():
    y, changed = wave(), wave()
    changed[320:] = 5 * wave(80, period=5)
    first, second = (quick(relative=False).fit(one) for one in (y, changed))
    assert first.reach_ == second.reach_
    assert first.gauge_.offset == second.gauge_.offset == pytest.approx(y[:320].mean())
    assert first.gauge_.spread == second.gauge_.spread


def test_all_series_are_cut_at_one_moment_that_no_window_has_targets_across():
    days = [dated(np.arange(start, end), "D", np.datetime64(start, "D")) for start, end in
            [(0, 100), (30, 90), (5, 60)]]  # fmt: skip
    parts, reach = timeline(days, 5).split(0.2, seed=0), Reach(5, 8, 1)
    train, test = (Windows(part, reach) for part in parts)
    learnt, tested = train.future(train.origins), test.future(test.origins)
    assert learnt.max() + 1 == tested.min() == parts[1].y.min()
    for windows in train, test:
        whole = np.hstack([windows.past(windows.origins), windows.future(windows.origins)])
        assert (np.diff(whole, axis=1) == 1).all()


def test_memory_grows_with_the_series_and_not_with_the_window():
    table = np.random.default_rng(0).normal(size=(30_000, 2))

    def peak(window):
        model = quick(50, layers=["mean"], target=0, window=window, season=1, epochs=1)
        tracemalloc.start()
        try:
            model.set_params(trainer="adam(batch_size=256)").fit(table).backtest(table)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    copies = 24_000 * 200 * table[0].nbytes
    short, long = peak(10), peak(200)
    assert long - short < copies / 5
    assert long < copies / 3


def test_windows_that_are_cut_for_each_batch_train_as_those_that_are_kept(monkeypatch):
    y = wave(noise=1) ** 2
    kept = quick().fit(y).run_
    monkeypatch.setattr("tectum_nn._forecast.problem._MOST_KEPT", 0)
    cut = quick().fit(y).run_
    np.testing.assert_allclose(cut.parameters, kept.parameters, atol=1e-5)
    assert cut.best_loss == pytest.approx(kept.best_loss)


def test_scores_equal_a_plain_loop_and_leave_out_what_was_filled_in():
    y = wave(200)
    y[[20, 170, 171]] = np.nan
    model = quick(15, missing="previous").fit(y[:160])
    filled, forecasts = pd.Series(y).ffill().to_numpy(), model.hindcast(y)
    errors = {"": [], "last_value_": [], "last_season_": []}
    for origin in range(160, 186):
        season = np.resize(filled[origin - 12 : origin], 15)
        for name, guess in zip(
            errors, [forecasts[origin], filled[origin - 1], season], strict=True
        ):
            errors[name].append(guess - y[origin : origin + 15])
    expected = {f"{name}mse": np.nanmean(np.square(each)) for name, each in errors.items()}
    expected |= {f"{name}mae": np.nanmean(np.abs(each)) for name, each in errors.items()}
    scores = model.backtest(y, start=-40)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("freq", "period", "season"),
    [("h", 24, 24), ("h", 168, 168), ("D", 7, 7), ("B", 5, 5), ("W", 52.18, 52), ("QS", 4, 4),
     ("h", 17, 17), ("s", 40, 40), (None, 11, 11)],
)  # fmt: skip
def test_the_season_comes_from_the_time_step_or_the_data(freq, period, season):
    y = wave(800, period, slope=0.001)
    assert quick(epochs=0).fit(dated(y, freq) if freq else y).describe()["season"] == season


def test_noise_has_no_season_unless_one_is_set():
    noise = np.random.default_rng(0).normal(size=300)
    assert [quick(season=s, epochs=0).fit(noise).reach_.season for s in (None, 9)] == [1, 9]


def test_a_season_longer_than_the_window_is_still_used():
    y = np.tile(np.random.default_rng(0).normal(size=50), 10)
    assert quick(window=5, season=50).fit(y).predict(y) == pytest.approx(y[:6], abs=1e-3)


def test_bands_widen_as_a_random_walk_does_and_cover_what_they_say():
    walk = np.random.default_rng(0).normal(size=8000).cumsum()
    model = quick(9, epochs=0, season=1).fit(walk[:5000])
    bands = model.predict_quantiles(walk, [0.01, 0.1, 0.5, 0.9, 0.99])
    assert (np.diff(bands) > 0).all()
    np.testing.assert_array_equal(bands[:, 2], model.predict(walk))
    assert bands[:, 3] - bands[:, 2] == pytest.approx(1.2816 * np.arange(1, 10) ** 0.5, rel=0.15)
    assert model.backtest(walk, 5000)["coverage_80"] == pytest.approx(0.8, abs=0.04)


def test_series_of_very_different_sizes_share_a_model_that_serves_a_new_one():
    sizes = {"a": 1e-3, "b": 1, "c": 1e6}
    each = {name: dated(size * wave(seed=len(str(size)))) for name, size in sizes.items()}
    long = pd.concat(each, names=["shop"]).reset_index().sample(frac=1, random_state=0)
    model = quick(time="when", sequence="shop").fit(long)
    forecast, truth = model.predict(long), wave(406, noise=0)[400:]
    assert forecast.index.names == ["shop", "when"]
    for name, size in sizes.items():
        assert (forecast.loc[name, "level"] / size).tolist() == pytest.approx(truth, abs=0.25)
    pd.testing.assert_frame_equal(model.predict(long.set_index(["shop", "when"])), forecast)
    with pytest.raises(DataError, match="'shop' is missing"):
        model.predict(long.rename(columns={"shop": "Shop"}))
    assert model.predict(dated(50 * wave())).tolist() == pytest.approx(50 * truth, abs=12)


def test_a_sensor_that_starts_out_nearly_still_does_not_spoil_the_fit():
    y = wave(800)
    y[:100] = 100 + 1e-9 * np.arange(100)
    assert quick().fit(y[:600]).backtest(y, 600)["mse"] < 0.1


def test_a_constant_series_goes_on():
    np.testing.assert_allclose(quick().fit(np.full(80, 7)).predict_quantiles(np.full(80, 7)), 7)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-31", periods=106, freq="ME"),
        pd.date_range("2024-03-27", periods=106, freq="h", tz="Europe/Paris"),
        pd.date_range("2023-12-20", periods=106, freq="D", tz="Europe/Paris"),
        pd.period_range("2000Q1", periods=106, freq="Q"),
        pd.timedelta_range(0, periods=106, freq="250ms"),
        pd.Index(np.arange(1900, 2006), name="year"),
    ],
    ids=["month ends", "zoned hours", "zoned days", "periods", "durations", "years"],
)
def test_a_forecast_carries_on_a_pandas_index(index):
    y = pd.Series(wave(106), index)
    model = quick(epochs=0).fit(y.iloc[99::-1])
    assert model.predict(y.iloc[:100]).index.tolist() == index[100:].tolist()
    last = np.mean((model.predict(y.iloc[:100]).to_numpy() - y.iloc[100:]) ** 2)
    assert model.backtest(y, start=index[100])["mse"] == pytest.approx(last)


def test_several_targets_and_several_series_keep_their_axes():
    batch = np.stack([np.stack([wave(seed=s), -2 * wave(period=6)], 1) for s in range(3)])
    model = quick().fit(batch)
    assert np.shape(model.predict_quantiles(batch)) == (3, 6, 2, 2)
    assert model.predict(batch[0])[:, 1] == pytest.approx(-2 * wave(406, 6, noise=0)[400:], abs=0.5)


def test_a_forecaster_is_saved_whole_and_resumes_to_the_bit(tmp_path):
    y = dated(wave(noise=1) ** 2)
    unbroken = quick(epochs=6, layers=["gru(4)", "dropout(0.2)"]).fit(y)
    half = clone(unbroken).set_params(epochs=3).fit(y)
    half.save(tmp_path / "m")
    for copy in tectum.load(tmp_path / "m"), pickle.loads(pickle.dumps(half)):
        pd.testing.assert_frame_equal(copy.predict_quantiles(y), half.predict_quantiles(y))
        copy.set_params(epochs=6).fit(y, resume=True)
        np.testing.assert_array_equal(copy.run_.parameters, unbroken.run_.parameters)
        np.testing.assert_array_equal(copy.predict_quantiles(y), unbroken.predict_quantiles(y))
    with pytest.raises(DataError, match="other data"):
        half.fit(y + 1, resume=True)


def test_a_grid_search_finds_the_season():
    y = np.tile(np.random.default_rng(0).normal(size=20), 20)
    search = GridSearchCV(quick(window=2, epochs=0), {"season": [3, 20]}, cv=TimeSeriesSplit(2))
    assert search.fit(y).best_params_ == {"season": 20}


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (dated(wave()).drop("1995-03-01"), {}, "gap from 1995-02-01 to 1995-04-01"),
        (pd.concat([dated(wave()), dated([1.0])]), {}, "1990-01-01 is repeated"),
        (np.where(np.arange(400) == 7, np.nan, 1), {}, "row 7 .* missing='previous'"),
        (np.full(400, np.nan), {"missing": 0}, "without any value"),
        (wave(), {"missing": "linear"}, "'previous' or a finite number"),
        (dated(wave()).reset_index(), {}, "'when' does not hold numbers.*time="),
        (dated(wave()).reset_index().astype(str), {"time": "when"}, "to_datetime"),
        (dated(wave()), {"target": "depth"}, "the columns are level"),
        (wave(12), {}, "Training needs"),
        (wave(), {"horizon": 10**9}, "Training needs"),
        (dated(wave()), {"horizon": 10**9}, "Training needs"),
        (np.ones((99, 400)), {}, "limit of 2048"),
        (dated(wave()).rename(index=str).rename_axis(None), {}, "to_datetime"),
        ([], {}, "shape"),
        (wave(), {"horizon": 0}, "horizon must be"),
        (wave(), {"window": 2.5}, "window must be"),
        (wave(), {"trainer": "adam(truncate=4)"}, "Leave truncate out"),
    ],
)
def test_a_forecaster_names_what_is_wrong(data, settings, message):
    with pytest.raises((DataError, SpecError), match=message):
        quick(**settings).fit(data)


def test_a_forecast_refuses_too_little_history_another_step_and_odd_quantiles():
    model = quick(epochs=0).fit(dated(wave()))
    with pytest.raises(DataError, match="has 10 steps, and a forecast needs 24"):
        model.predict(dated(wave(10)))
    with pytest.raises(DataError, match="1 month"):
        model.predict(dated(wave(), "QS"))
    with pytest.raises(SpecError, match="between 0 and 1"):
        model.predict_quantiles(dated(wave()), [90])
