"""Columns as CSV that a spreadsheet takes for text and numbers, and never for formulas."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tectum._graph.value import Array

Columns = list[tuple[str, Array]]

_BLOCK_CELLS = 2**16
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_SUSPECT = "=+-@\t\r"


def as_csv(columns: Columns) -> Iterator[str]:
    """The header, and then blocks of lines."""
    yield _lines([[_as_cell(name) for name, _ in columns]])
    rows = max(1, _BLOCK_CELLS // len(columns))
    for top in range(0, max(len(values) for _, values in columns), rows):
        yield _lines(zip(*(_cells(one[top : top + rows]) for _, one in columns), strict=True))


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def _cells(column: Array) -> Iterable[Any]:
    if column.dtype.kind in "biu" or column.dtype == float:
        return column.tolist()
    if column.dtype.kind == "f":
        return map(str, column)  # as Python floats, float32 values would grow digits
    if column.dtype.kind == "M":
        return (stamp.replace("T", " ") for stamp in np.datetime_as_string(column))
    texts = list(map(str, column.tolist()))
    is_suspect = any(map("".join(texts).__contains__, _SUSPECT))
    return map(functools.cache(_as_cell), texts) if is_suspect else texts


def _as_cell(value: Any) -> str:
    """Text that a spreadsheet will not run as a formula.

    >>> _as_cell("=1+1"), _as_cell("-1"), _as_cell("cat")
    ("'=1+1", '-1', 'cat')
    """
    text = str(value)
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    # A bare carriage return would start a row of its own, and csv quotes only line feeds for sure.
    return re.sub(r"\r\n?", "\n", f"'{text}" if is_formula else text)
