import numpy as np
import pytest

import tectum
from tectum import DataError

HEADER = "# Two gestures\n@problemName Toy\n@timeStamps false\n@classLabel true up down\n@data\n"
TS = HEADER + "1,2,3:4,5,6:up\n\n7,8:9,1e1:down\n"
STAMPED = (
    "@TIMESTAMPS true\n@targetLabel true\n@data\n"
    "(2024-01-01 10:05:00,2),(2024-01-01 10:00:00,1) : (2024-01-01 10:00:00,3):0.5\n"
)


def test_a_ts_file_gives_ragged_recordings_with_their_labels(read):
    data = read(TS.replace("\n", "\r\n"), "Toy.ts")
    assert [x.tolist() for x in data.x] == [[[1, 4], [2, 5], [3, 6]], [[7, 9], [8, 10]]]
    assert (data.y.tolist(), data.ids.tolist()) == (["up", "down"], [1, 2])
    assert (data.task, data.per_step) == ("classification", False)
    bare = read("@classLabel false\n@data\n1,2:3,4\n", "New.ts", **data.schema)
    assert (bare.x.tolist(), bare.y) == ([[[1, 3], [2, 4]]], None)
    with pytest.raises(DataError, match="3 dimensions, and 2 are expected"):
        read("@data\n1:2:3\n", "New.ts", **data.schema)


def test_a_ts_file_may_have_stamps_gaps_and_quantities(read):
    data = read(STAMPED, "a.ts", missing="previous")
    assert (data.x.tolist(), data.y.tolist()) == ([[[1, 3], [2, 3]]], [0.5])
    assert data.task == "regression"
    assert data.times[0].astype(str).tolist() == ["2024-01-01T10:00:00", "2024-01-01T10:05:00"]
    assert read(HEADER + "1,?,3:up\n", "a.ts", missing="linear").x.tolist() == [[[1], [2], [3]]]


@pytest.mark.parametrize("separator", ["\t", ",", "  "])
def test_a_ucr_table_has_its_label_first_and_is_padded_with_nan(read, separator):
    text = "1.0000000e+00 5 6 7\n-1 8 NaN NaN\n".replace(" ", separator)
    for data in read(text, "Toy_TRAIN.tsv"), read(text, "mine.csv", ucr="yes"):
        assert [x.ravel().tolist() for x in data.x] == [[5, 6, 7], [8]]
        assert data.y.tolist() == [1, -1]


def test_a_table_with_a_header_stays_a_table_whatever_its_name(read):
    assert read("a\tb\ty\n1\t2\t3\n", "Toy_TRAIN.tsv").input_names == ("a", "b")


def test_a_training_file_or_its_folder_brings_the_test_file(tmp_path):
    (tmp_path / "Toy_TRAIN.ts").write_text(TS)
    (tmp_path / "Toy_TEST.ts").write_text(HEADER + "?:100:up\n")
    for source in tmp_path, tmp_path / "Toy_TRAIN.ts":
        data = tectum.read_data(source, missing="mean")
        assert (len(data), data.test.x.tolist()) == (2, [[[np.mean([1, 2, 3, 7, 8]), 100]]])
    assert tectum.read_data(tmp_path / "Toy_TRAIN.ts", **data.schema).test is None


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (TS + "1,?:2,3:up\n", "line 9, step 2, column 'dimension1'.*--missing"),
        (TS + "1,2:3:up\n", "line 9, step 2, column 'dimension2'.*--missing"),
        (TS + "1,x:2,3:up\n", "line 9, step 2.*'x' is not a finite number"),
        (TS + "1,2:up\n", "line 9: 1 dimensions, where the first line has 2"),
        (TS + "1,2:3,4:left\n", "line 9: @classLabel does not list 'left'"),
        (TS + "1,2:3,4", "line 9.*cut off"),
        (STAMPED.replace("10:05", "10:00"), "line 4.*own stamp"),
        ("1,2:up\n", "no line @data"),
        (HEADER, "no recordings"),
        ("@data\n" + ":".join("1" * 10_001), "limit is 10,000"),
    ],
    ids=range(10),
)
def test_a_faulty_ts_file_names_the_cause(read, contents, message):
    with pytest.raises(DataError, match=message):
        read(contents, "a.ts")


def test_quoted_padding_is_padding(read):
    data = read('"1"\t"2"\t"3"\n"2"\t"4"\t"NaN"\n', "Toy_TRAIN.tsv")
    assert [one.ravel().tolist() for one in data.x] == [[2, 3], [4]]


def test_dropping_a_recording_keeps_the_others_labels(read):
    text = "1\t2\t3\nNA\t4\t5\n3\t?\t?\n2\t6\t7\n"
    data = read(text, "Toy_TRAIN.tsv", missing="drop", ucr="yes")
    assert (data.ids.tolist(), data.y.tolist(), data.x[1][0].tolist()) == ([1, 4], [1, 2], [6])
