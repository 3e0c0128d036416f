import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import tectum
from tectum import DataError

CLEAN = "size,mass,kind\n1.5,1200,élan\n-2.25,30,fox\n3,4.5,élan\n"
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Animals, by size\nSpring\n\n" + CLEAN,
    "padded title": "Animals,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "no final newline": CLEAN.strip(),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "row names": ",size,mass,kind\n0,1.5,1200,élan\n1,-2.25,30,fox\n2,3,4.5,élan\n",
}


def assert_is_clean(data):
    assert data.x.tolist() == [[1.5, 1200], [-2.25, 30], [3, 4.5]]
    assert data.y.tolist() == ["élan", "fox", "élan"]
    assert (data.input_names, data.target_names) == (("size", "mass"), ("kind",))
    assert (data.task, data.per_step) == ("classification", False)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_alike_however_it_was_saved(read, form):
    assert_is_clean(read(SAVED_AS[form]))


def test_gzip_and_a_named_encoding_give_the_clean_table(read):
    assert_is_clean(read(gzip.compress(CLEAN.encode()), "DATA.CSV.GZ"))
    assert_is_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))


@pytest.mark.parametrize("index", [None, [7, 5, 9], ["a", "b", "c"]])
def test_parquet_from_pandas_gives_the_clean_table(read, index):
    columns = {"size": [1.5, -2.25, 3], "mass": [1200, 30, 4.5], "kind": ["élan", "fox", "élan"]}
    frame = pd.DataFrame(columns, index)
    assert_is_clean(read(frame.to_parquet(), "a.parquet"))
    data = read(gzip.compress(frame.astype({"kind": "category"}).to_parquet()), "a.parquet.gz")
    assert_is_clean(data)
    assert list(map(str, data.ids)) == list(map(str, index or [1, 2, 3]))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.0, None], "row 2, column 'a': the cell is empty"),
        (pd.to_datetime(["2020-01-01"] * 2), "'a' has the type timestamp"),
        ([[1], [2]], "'a' has the type list"),
        ([1.0, np.inf], "row 2, column 'a': inf"),
    ],
)
def test_a_parquet_column_that_is_no_number_is_named(read, column, message):
    with pytest.raises(DataError, match=message):
        read(pd.DataFrame({"a": column, "y": [0, 1]}).to_parquet(), "a.parquet")


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,y\n", {}, "no rows"),
        ("a b\n1 2\n", {}, "no column left for inputs"),
        ("1,2,cat\n3,4,dog\n", {}, "line 1: '1' is a number.*--header no"),
        ("a,y\n0,1,2\n1,3,4\n", {}, "line 2: 3 cells where line 1 has 2"),
        ("a,a,y\n1,2,3\n", {}, "several columns called 'a'"),
        ("a,,y\n1,2,3\n", {}, "column 2 has a value but no name"),
        ("a,y\n1,2.5\n2,NA\n3,NA\n", {}, "line 3, column 'y'"),
        ("a;y\n1,5;1\n2,5;0\n3.5;1\n", {}, "line 4, column 'a'.*decimal mark"),
        ("a;y\n1.250;1\n", {}, "line 2, column 'a'.*--decimal"),
        ('a,y\n1,"cat\n2,dog\n3,cat\n', {}, "line 2, column 'y': a quote opens"),
        ('a,y\n1,"two\nlines"\n\nx,b\n2,b\n', {}, "line 5, column 'a'"),
        ("a,y\n1,Cat\n2,cat\n", {}, "both 'Cat' and 'cat'"),
        ("s,a,y\nab,1,0\nAb,2,0\n", {"sequence": "s"}, "both 'ab' and 'Ab'"),
        ("s,a,y\np,1,0\np,2,1\nTotal,3,1\n", {"sequence": "s"}, "line 4.*totals"),
        (CLEAN.encode("cp1252"), {}, "line 2.*--encoding"),
        (CLEAN, {"encoding": "klingon"}, "klingon"),
        (CLEAN, {"target": "kinds"}, "no column 'kinds'. Did you mean 'kind'"),
        (CLEAN, {"target": "kind", "sequence": "kind"}, "both --sequence and --target"),
        (CLEAN, {"task": "guess"}, "--task is 'classification' or 'regression'"),
        (CLEAN, {"task": "regression"}, "line 2, column 'kind'"),
        (CLEAN, {"per_step": "yes"}, "--sequence"),
    ],
)
def test_a_faulty_or_ambiguous_table_names_the_cause(read, contents, options, message):
    with pytest.raises(DataError, match=message):
        read(contents, **options)


def test_options_settle_what_is_ambiguous(read):
    assert read("1,2,cat\n3,4,dog\n", header="no").x.tolist() == [[1, 2], [3, 4]]
    assert read("400,410,y\n1,2,3\n", header="yes").input_names == ("400", "410")
    assert read("a;y\n1.250;1\n", decimal=",").x.item() == 1250
    assert read("a;y\n1.250;1\n", decimal=".").x.item() == 1.25
    assert read("a,y\n1,Cat\n2,cat\n", exact_names="yes").y.tolist() == ["Cat", "cat"]
    assert read("a,y\n1,007\n2,7\n", task="classification").y.tolist() == ["007", "7"]


LONG = "a,b,y\n" + "1,2,3\n" * 60_000


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,,3", "column 'b': the cell is empty"),
        ("1,oops,3", "column 'b': 'oops'"),
        ("1,nan,3", "column 'b': 'nan'"),
        ("1,2,oops", "column 'y': 'oops'"),
        ("1,2,3,4", "4 cells"),
        ("1,2", "2 cells"),
    ],
)
def test_a_fault_in_the_last_row_is_found(read, row, message):
    with pytest.raises(DataError, match=f"line 60002.*{message}"):
        read(LONG + row)


def test_a_late_fraction_is_not_rounded(read):
    data = read(LONG + "1.6,2,0.5\n")
    assert (len(data), data.x[-1, 0], data.y[-1], data.task) == (60_001, 1.6, 0.5, "regression")


@pytest.mark.parametrize(
    ("targets", "task", "kind"),
    [
        ([0, 1, 1, 0], "classification", "i"),
        (["1.0", "-1.0", "1.0"], "classification", "i"),
        (list(range(300)) * 2, "classification", "i"),
        ([True, False], "classification", "U"),
        ([0.5, 1, 1, 1], "regression", "f"),
        ([120, 95, 310, 7], "regression", "f"),
        (list(range(20, 90)) * 3, "regression", "f"),
    ],
)
def test_the_task_follows_from_the_target(read, targets, task, kind):
    data = read("a,y\n" + "".join(f"True,{target}\n" for target in targets))
    assert (data.task, data.y.dtype.kind, data.x[0, 0]) == (task, kind, 1)


def test_several_targets_are_quantities_or_yes_no_labels(read):
    table = "p,q,r,a\n0,1,2.5,7\n1,1,3.5,8\n"
    assert read(table, target="q, p").task == "classification"
    data = read(table, target="r,p")
    assert (data.task, data.y.tolist()) == ("regression", [[2.5, 0], [3.5, 1]])


@pytest.mark.parametrize("seed", range(5))
def test_interleaved_sequences_match_a_pandas_groupby(read, seed):
    rng = np.random.default_rng(seed)
    keys = rng.integers(12, size=60)
    frame = pd.DataFrame({"a": rng.normal(size=60), "step": rng.random(60), "whole": keys % 3})
    frame["run"] = keys
    groups = dict(list(frame.groupby("run", sort=False)))
    by_step = read(frame.to_csv(index=False), target="step", sequence="run")
    whole = read(frame.to_csv(index=False), sequence="run")
    assert (by_step.per_step, whole.per_step) == (True, False)
    assert whole.ids.tolist() == list(map(str, groups))
    assert whole.y.tolist() == [key % 3 for key in groups]
    for x, y, group in zip(by_step.x, by_step.y, groups.values(), strict=True):
        np.testing.assert_array_equal(x, group[["a", "whole"]])
        np.testing.assert_array_equal(y, group["step"])


def test_a_schema_reads_further_tables_as_it_read_the_first(read):
    train = read("s,a,b,y\np,1,2,Cat\np,3,4,7\nq,5,6,Cat\nq,7,8,Cat\n", sequence="s")
    assert train.x.shape == (2, 2, 2)
    schema = json.loads(json.dumps(train.schema)) | {"of_another_reader": 1}
    test = read("Y;note;B;s;a\n7;hi;2;r;1\n7;;4;r;3\n", **schema)
    assert (test.x.tolist(), test.y.tolist()) == ([[[1, 2], [3, 4]]], [["7", "7"]])
    assert read("s,a,b,y\nr,1,2,CAT\n", **schema).y.tolist() == [["Cat"]]
    unlabelled = read("b,a,s\n2,1,r\n", **schema)
    assert (unlabelled.y, unlabelled.per_step, unlabelled.task) == (None, True, "classification")
    with pytest.raises(DataError, match="no column 'b'"):
        read("s,a,y\nr,1,7\n", **schema)
    with pytest.raises(DataError, match="no column 'y'"):
        read("b,a,s\n2,1,r\n", **schema, target="y")


def test_a_schema_keeps_the_task_and_one_label_per_sequence(read):
    schema = read("s,a,y\np,1,0.5\nq,2,1\n", sequence="s").schema
    assert read("s,a,y\np,1,0\nq,2,1\n", **schema).task == "regression"
    with pytest.raises(DataError, match="changes within the sequence 'p'"):
        read("s,a,y\np,1,0\np,2,1\n", **schema)


def test_a_url_is_never_opened():
    with pytest.raises(DataError, match="is no file"):
        tectum.read_data("file:///data.parquet")


def test_bombs_are_refused_by_the_limit(read):
    with pytest.raises(DataError, match="300 times"):
        read(gzip.compress(bytes(2**24)) * 1000, "bomb.csv.gz")
    with pytest.raises(DataError, match="beyond 16 MiB"):
        read(gzip.compress(b"1,2\n" * 2**20) * 10, "small.csv.gz")
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 10_000])
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.table({"y": repeated}), sink, store_schema=False)
    with pytest.raises(DataError, match="300 times"):
        read(sink.getvalue().to_pybytes(), "bomb.parquet")
