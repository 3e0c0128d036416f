import json

import numpy as np
import pandas as pd
import pytest

from tectum import DataError, TimeStep

HOURS = pd.date_range("2024-01-12 10:00", periods=40, freq="h")
MONTHS = pd.date_range("1958-11-01", periods=40, freq="MS")


def table(stamps, separator=","):
    frame = pd.DataFrame({"t": list(stamps), "y": np.arange(len(stamps)) + 0.5})
    return frame.to_csv(index=False, sep=separator)


def assert_stamps(data, expected):
    np.testing.assert_array_equal(data.times[0], np.asarray(expected))
    assert data.y[0].tolist() == (np.arange(len(expected)) + 0.5).tolist()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S.000Z", "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M", "%m/%d/%y %I%p", "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y",
        "%d %B %Y, %H:%M", "%Y%m%d%H", "%Y%m%d%H%M%S", "%Y%m%d %H:%M", "%Y%m%dT%H%M%S",
        "%H:%M %d/%m/%Y", "%Y-%m-%d %H:%M:%S,000", "%d/%m/%Y %H.%M.%S",
    ],
)  # fmt: skip
def test_hours_read_alike_in_every_spelling(read_table, form):
    data = read_table(table(HOURS.strftime(form)), time="t")
    assert_stamps(data, HOURS)
    assert (data.x.shape, data.schema["time_step"]) == ((1, 40, 0), ["second", 3600])


@pytest.mark.parametrize(
    "form", ["%Y-%m", "%b %Y", "%m/%Y", "%m.%Y", "%Y%m", "%YM%m", "%Y-%b", "%d-%b-%y"]
)
def test_months_read_alike_in_every_spelling(read_table, form):
    assert_stamps(read_table(table(MONTHS.strftime(form)), time="t"), MONTHS)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epoch_numbers_are_dates(read_table, unit):
    assert_stamps(read_table(table(HOURS.as_unit(unit).asi8), time="t"), HOURS)


def test_years_quarters_clocks_and_two_columns_are_read(read_table):
    assert_stamps(read_table(table(range(1700, 1720)), time="t"), range(1700, 1720))
    quarters = pd.period_range("1999Q3", periods=6, freq="Q")
    assert_stamps(read_table(table(quarters), time="t"), quarters.to_timestamp())
    assert_stamps(read_table(table(["9:59:59.5", "10:00:00"]), time="t"), [35999.5, 36000])
    text = "day,hour,y\n31/01/2024,23:00,0.5\n01/02/2024,00:00,1.5\n"
    data = read_table(text, time="day,hour")
    assert_stamps(data, pd.date_range("2024-01-31 23:00", periods=2, freq="h"))
    assert_stamps(read_table(text, **data.schema), data.times[0])


def test_the_unnamed_index_of_pandas_can_be_the_time(read_table):
    text = pd.Series(np.arange(40) + 0.5, HOURS, name="y").to_csv()
    assert_stamps(read_table(text, **read_table(text, time="index").schema), HOURS)
    with pytest.raises(DataError, match="--time index"):
        read_table(text, time="date")


@pytest.mark.parametrize("start", ["2024-03-30 20:00", "2024-10-26 20:00"])
def test_hours_stay_even_across_daylight_saving(read_table, start):
    zoned = pd.date_range(start, periods=12, freq="h", tz="Europe/Paris")
    utc = zoned.tz_convert(None)
    for stamps in zoned, zoned.strftime("%d %b %Y %H:%M %Z"):
        assert_stamps(read_table(table(stamps), time="t"), utc)
    frame = pd.DataFrame({"y": np.arange(12) + 0.5}, zoned.rename("t"))
    assert_stamps(read_table(frame.to_parquet(), "a.parquet", time="t"), utc)
    np.testing.assert_array_equal(TimeStep.stamps(zoned), utc)
    local = table(zoned.tz_localize(None)).splitlines(keepends=True)
    with pytest.raises(DataError, match="--time-zone"):
        read_table("".join(local), time="t")
    for rows in local[1:], local[:0:-1]:
        assert_stamps(
            read_table("".join([local[0], *rows]), time="t", time_zone="Europe/Paris"), utc
        )


def test_zoned_days_stay_local_days(read_table):
    days = pd.date_range("2024-03-28", periods=6, tz="Europe/Paris")
    assert_stamps(read_table(table(days), time="t"), days.tz_localize(None))
    np.testing.assert_array_equal(TimeStep.stamps(pd.Series(days)), days.tz_localize(None))


@pytest.mark.parametrize(
    "frequency", ["100ms", "15min", "D", "B", "W", "4W", "MS", "ME", "QS", "QE", "YS", "YE"]
)
def test_a_series_goes_on_as_pandas_continues_it(read_table, frequency):
    stamps = pd.date_range("2019-12-30", periods=30, freq=frequency)
    data = read_table(table(stamps[:20]), time="t")
    step = TimeStep(*json.loads(json.dumps(data.schema))["time_step"])
    np.testing.assert_array_equal(step.after(data.times[0], 10), stamps[20:])
    holed = read_table(table(stamps[:20].delete([3, 7, 8])), time="t", missing="previous")
    np.testing.assert_array_equal(holed.times[0], stamps[:20])
    assert np.flatnonzero(holed.weights[0] == 0).tolist() == [3, 7, 8]


def test_rounded_fractions_and_a_loggers_jitter_are_even(read_table):
    years = np.round(1958 + np.arange(40) / 12, 3)
    assert read_table(table(years), time="t").schema["time_step"][1] == pytest.approx(1 / 12, 1e-3)
    late = HOURS + pd.to_timedelta(np.arange(40) % 3, "s")
    assert_stamps(read_table(table(late), time="t"), late)


def test_the_schema_remembers_whether_the_day_comes_first(read_table):
    doubtful = table(["01/02/2024", "02/02/2024"])
    with pytest.raises(DataError, match=r"line 2, column 't': '01/02/2024'.*--date-order"):
        read_table(doubtful, time="t")
    assert_stamps(
        read_table(doubtful, time="t", date_order="dmy"), pd.date_range("2024-02-01", periods=2)
    )
    schema = read_table(table(["12/01/2024", "13/01/2024"]), time="t").schema
    assert_stamps(read_table(doubtful, **schema), pd.date_range("2024-02-01", periods=2))
    with pytest.raises(DataError, match=r"line 2.*'01/13/2024' is no time stamp"):
        read_table(table(["01/13/2024"]), **schema)


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (["2024-01-01", "2024-01-02", "2024-01-01"], "line 4.*2024-01-01 is repeated.*line 2"),
        ([1, 2, 3, 6], "line 5.*gap from 3 to 6.*--missing previous"),
        ([*range(0, 300, 10), 15], "line 32.*15 follows 10.*step of 10"),
        ([1, 1, 2, 2], "--sequence"),
        (["13/01/2024", "01/14/2024"], "line 3.*unlike line 2"),
        (["24-01-13", "24-01-14"], "--date-order ymd"),
        (["2024-01-01", "soon"], "line 3.*'soon' is no time stamp"),
        (["2024-01-01", "2024-13-01"], "line 3.*no time stamp"),
        (["2024-02-28", "2024-02-30"], "line 3.*no time stamp"),
        (["Jan-24", "Feb-24"], "line 2.*needs a year"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00"], "line 3.*no time zone"),
        (["2024-01-01 10:00 IST", "2024-01-01 11:00 IST"], "IST is no zone, or may be several"),
        (["2024-01-01", ""], "line 3, column 't': the cell is empty"),
        (["23:00", "00:00"], "line 3.*another day"),
        (["01/02/2024 1000"], "no time of day"),
        (["2024-01-01T10+0100"], "a zone must follow"),
        ([1], "two different time stamps"),
    ],
)
def test_a_faulty_stamp_is_named_with_its_line(read_table, stamps, message):
    with pytest.raises(DataError, match=message):
        read_table(table(stamps), time="t")


def test_filling_a_mistyped_year_is_refused_by_the_limit(read_table):
    with pytest.raises(DataError, match=r"line 42.*100 times"):
        read_table(table([*HOURS, "9024-01-01 00:00:00"]), time="t", missing="previous")


SHOPS = "shop,t,price,sales\nb,2,5,20\na,1,1,3\na,3,,\nb,1,4,10\na,2,2,4\nb,3,6,30\n"


def test_series_are_ordered_and_their_empty_last_targets_are_the_future(read_table):
    data = read_table(SHOPS, time="t", sequence="shop", horizon="1")
    assert (data.ids.tolist(), data.task, data.weights) == (["b", "a"], "regression", None)
    np.testing.assert_array_equal(data.y, [[10, 20, 30], [3, 4, np.nan]])
    np.testing.assert_array_equal(data.x[..., 0], [[4, 5, 6], [1, 2, np.nan]])
    np.testing.assert_array_equal(
        read_table(SHOPS, **json.loads(json.dumps(data.schema))).y, data.y
    )
    with pytest.raises(DataError, match=r"line 3, column 'sales'.*--missing previous"):
        read_table(SHOPS.replace("a,1,1,3", "a,1,1,"), **data.schema)


@pytest.mark.parametrize("seed", range(10))
def test_a_filled_series_matches_pandas_forward_fill(read_table, seed):
    rng = np.random.default_rng(seed)
    whole = pd.DataFrame(rng.normal(size=(40, 2)), HOURS.rename("t"), ["a", "y"])
    holed = whole.mask(rng.random((40, 2)) < 0.25).drop(rng.choice(HOURS[1:-1], 5))
    holed.iloc[-1] = whole.iloc[-1]
    data = read_table(
        holed.sample(frac=1, random_state=seed).to_csv(), time="t", missing="previous"
    )
    expected = holed.reindex(HOURS).ffill().dropna()
    np.testing.assert_array_equal(data.times[0], expected.index)
    np.testing.assert_array_equal(np.c_[data.x[0], data.y[0]], expected)
    np.testing.assert_array_equal(data.weights[0], holed.y.reindex(expected.index).notna())


def test_a_series_is_filled_with_zero_but_never_from_the_future(read_table):
    data = read_table("t,y\n1,5\n2,6\n4,7\n", time="t", missing="0")
    assert (data.y.tolist(), data.weights.tolist()) == ([[5, 6, 0, 7]], [[1, 1, 0, 1]])
    for method in "linear", "mean", "median", "drop":
        with pytest.raises(DataError, match="not for forecasts"):
            read_table("t,y\n1,5\n2,6\n4,7\n", time="t", missing=method)


def test_time_only_orders_labelled_recordings(read_table):
    data = read_table(
        "run,t,a,y\np,9,3,up\nq,1,7,down\np,0,1,up\np,1,2,up\n", sequence="run", time="t"
    )
    assert [x.ravel().tolist() for x in data.x] == [[1, 2, 3], [7]]
    assert ([t.tolist() for t in data.times], data.y.tolist()) == ([[0, 1, 9], [1]], ["up", "down"])
