"""What the top of a table suggests, and where it is cut for the threads, change no result."""

import csv
import io

import numpy as np
import pytest

from tectum import DataError
from tectum_datasets import _cells

TOP = "size,kind\n" + "1.5,a\n2,b\n" * 100


@pytest.fixture
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(_cells, "_PIECE_BYTES", 1)
    monkeypatch.setattr(_cells, "_PIECE_BYTES_PER_COLUMN", 0)


@pytest.mark.parametrize("seed", range(40))
def test_pieces_give_the_cells_that_python_reads(tiny_pieces, seed):
    rng = np.random.default_rng(seed)
    bare = ["a", '5" disk', 'b""', "\ufeffc", "", "é"]
    quoted = ["x", ",", "\n", '""', "\r\n", "y,z\n"]

    def cell():
        is_quoted = rng.random() < 0.5
        return (
            f'"{"".join(rng.choice(quoted, rng.integers(4)))}"' if is_quoted else rng.choice(bare)
        )

    text = "p,q\n" + "".join(f"{cell()},{cell()}\n" for _ in range(30))
    rows = ([one.strip() for one in row] for row in csv.reader(io.StringIO(text, newline="")))
    body = _cells.Body(text.encode(), 0, ",", 2)
    found = zip(*(column.to_pylist() for column in body.columns()), strict=True)
    assert len(list(body._cuts())) > 2
    assert list(map(list, found)) == [row for row in rows if any(row)]


@pytest.mark.parametrize(
    ("cell", "number"), [("\u22123", -3), ('"1,200.5"', 1200.5), (" 7 ", 7), ("n/a", 9), ("NA", 9)]
)
def test_a_late_cell_in_another_spelling_is_read(read, tiny_pieces, cell, number):
    assert read(f"{TOP}{cell},a\n", missing=9).x[:, 0].tolist() == [1.5, 2] * 100 + [number]


@pytest.mark.parametrize("cell", ["big", "inf", "-nan", "1e999", "NA"])
def test_a_late_fault_is_quoted_with_its_line(read, tiny_pieces, cell):
    with pytest.raises(DataError, match=f"line 204, column 'size': '{cell}' is"):
        read(f"{TOP}\n,\n{cell},a\n")


def test_a_row_of_missing_numbers_is_no_blank_row(read):
    with pytest.raises(DataError, match="line 5, column 'a': 'NA' is a missing value"):
        read("a,y\n1,2.5\n,\n3,4.5\nNA,NA\n")


def test_labels_that_look_like_numbers_keep_their_spelling(read):
    data = read("a,y\n1,007\n2,7\n3,007\n", task="classification")
    assert data.y.tolist() == ["007", "7", "007"]


def test_the_decimal_mark_that_is_given_overrules_the_top(read):
    assert read("a;y\n1.200;p\n3.400;q\n", decimal=",").x.tolist() == [[1200], [3400]]


def test_row_names_keep_their_spelling(read, tiny_pieces):
    assert read(",a,y\n007,1,p\nZoë,2,q\n3,3,p\n").ids.tolist() == ["007", "Zoë", "3"]
