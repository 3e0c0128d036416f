import json

import numpy as np
import pandas as pd
import pytest

from tectum import DataError

PAINTS = "colour,size,y\nred,1,a\nblue,2,b\nred,3,a\n"


def test_text_becomes_categories_that_the_schema_remembers(read):
    train = read(PAINTS)
    assert train.input_names == ("colour=blue", "colour=red", "size")
    assert train.x.tolist() == [[0, 1, 1], [1, 0, 2], [0, 1, 3]]
    schema = json.loads(json.dumps(train.schema))
    assert read("size,Colour,y\n5,RED,\n", **schema).x.tolist() == [[0, 1, 5]]
    with pytest.raises(DataError, match=r"line 3, column 'colour'.*no 'green'.*blue, red"):
        read("size,colour\n5,red\n5,green\n", **schema)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"user-{n}" for n in range(30)], "'a'.*ids or free text.*--drop"),
        (["2024-01-01", "2024-01-02"] * 9, "'a'.*dates.*--time"),
        (["5 kg", "$7", "9%"] * 9, "'a'.*numbers with units"),
        ([1, 2, "broken"] * 9, "line 4, column 'a': 'broken'.*--categories"),
        ([1, 2, 3, *["unknown"] * 9], "line 5, column 'a': 'unknown'"),
    ],
)
def test_text_that_is_no_category_is_refused_unless_declared_one(read, cells, message):
    text = "a,b,y\n" + "".join(f"{cell},1,2\n" for cell in cells)
    with pytest.raises(DataError, match=message):
        read(text)
    assert read(text, categories="a").x.shape == (len(cells), len(set(cells)) + 1)
    assert read(text, drop="a").input_names == ("b",)


def test_categories_have_a_limit(read):
    with pytest.raises(DataError, match="limit is 1,000"):
        read("a,y\n" + "".join(f"kind_{n % 1001},1\n" for n in range(5000)))


TRIALS = "who,trial,a,y\nann,1,1,up\nann,1,2,up\nbo,1,3,down\nann,2,4,down\n"


def test_a_group_is_no_input_and_may_be_absent_later(read):
    data = read(TRIALS, group="who", sequence="who,trial")
    assert (data.input_names, data.groups.tolist()) == (("a",), ["ann", "bo", "ann"])
    assert data.ids.tolist() == ["ann/1", "bo/1", "ann/2"]
    rows = read(TRIALS, group="who", drop="trial")
    assert rows.groups.tolist() == ["ann", "ann", "bo", "ann"]
    assert read("a\n1\n", **rows.schema).groups is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "who", "sequence": "trial", "per_step": "yes"}, "--sequence who,trial"),
        ({"group": "y", "target": "y"}, "both --group and --target"),
        ({"drop": "trail"}, "Did you mean 'trial'"),
        ({"missing": "guess"}, "--missing is 'previous'.*a number"),
        ({"missing": "previous"}, "needs sequences"),
    ],
)
def test_column_options_that_do_not_fit_are_named(read, options, message):
    with pytest.raises(DataError, match=message):
        read(TRIALS, **options)


def test_a_table_may_have_no_target(read):
    data = read("a,b\n1,2\n", has_targets=False)
    assert (data.x.tolist(), data.y, data.task) == ([[1, 2]], None, None)


HOLES = "a,b,y\n1,red,0\nNA,blue,1\n5,,0\n6,red,1\n"


def test_empty_cells_are_an_error_unless_missing_says_what_to_do(read):
    with pytest.raises(DataError, match=r"line 3, column 'a': 'NA'.*--missing mean"):
        read(HOLES)
    assert read(HOLES, missing="-1").x.tolist() == [[1, 0, 1], [-1, 1, 0], [5, 0, 0], [6, 0, 1]]
    assert read(HOLES, missing="median").x[1, 0] == 5
    dropped = read(HOLES + "7,red,\n", missing="drop")
    assert (dropped.x[:, 0].tolist(), dropped.ids.tolist()) == ([1, 6], [1, 4])
    with pytest.raises(DataError, match=r"line 6, column 'y'.*never made up"):
        read(HOLES + "7,red,\n", missing="mean")


@pytest.mark.parametrize("sequence", [None, "run"])
def test_a_mean_comes_from_the_training_rows_alone(read, sequence):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"run": rng.integers(20, size=60), "a": rng.normal(size=60), "y": 0.5})
    frame.loc[::4, "a"] = np.nan
    options = {"sequence": "run"} if sequence else {"drop": "run"}
    kept, held = read(frame.to_csv(index=False), missing="mean", **options).split(0.3, 0)
    keys = frame.run if sequence else frame.index + 1
    mean = frame.a[keys.isin(kept.ids.astype(int))].mean()
    assert mean != pytest.approx(frame.a.mean())
    filled = np.concatenate([*kept.x, *held.x], axis=None)
    np.testing.assert_allclose(np.sort(filled), np.sort(frame.a.fillna(mean)))
    later = read("run,a\n1,\n2,100\n", **json.loads(json.dumps(kept.schema)))
    assert later.x.ravel().tolist() == pytest.approx([mean, 100])


@pytest.mark.parametrize("method", ["previous", "linear", "drop"])
def test_recordings_are_filled_from_their_own_values_as_pandas_does(read, method):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"run": rng.integers(4, size=60), "a": rng.normal(size=60), "y": "up"})
    frame = frame.set_index(pd.Index(rng.random(60), name="t"))
    frame.loc[rng.random(60) < 0.4, "a"] = np.nan
    data = read(frame.to_csv(), sequence="run", time="t", missing=method)
    for x, name in zip(data.x, data.ids, strict=True):
        a = frame.a[frame.run == int(name)].sort_index()
        expected = {"previous": a.ffill(), "linear": a.interpolate("index"), "drop": a.dropna()}
        np.testing.assert_allclose(x[:, 0], expected[method].bfill())
