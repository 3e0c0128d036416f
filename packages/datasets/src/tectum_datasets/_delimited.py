"""CSV and its kin. The top of a file decides its separator and header, and never a cell's meaning.

Columns that begin with plain numbers are parsed as floats, which is quickest. If any cell below
is something else, the file is parsed again as text.
"""

import contextlib
import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tectum import DataError
from tectum.reading import MAX_BYTES, check_size, read_utf8, reading
from tectum_datasets._arrow import first, is_text, matches, may_hold
from tectum_datasets._cells import MAX_ROW_BYTES, USUAL_BLANKS, Body
from tectum_datasets._examples import folded
from tectum_datasets._numbers import ANY_NUMBER
from tectum_datasets._schema import numbered
from tectum_datasets._sheet import Sheet, Written, text_memory

# Ties go to the first: a comma is the likeliest of these to be part of a name or a number.
SEPARATORS = "\t;|,"
TOP_ROWS = 100
MAX_COLUMNS = 100_000
_PLAIN_NUMBER = {
    mark: re.compile(rf"[-+]?(\d+(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?") for mark in ".,"
}


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def read_delimited(path: Path, *, header: bool | None, encoding: str, spelt: list[str]) -> Sheet:
    """Only blank rows and a title above the header are passed over.

    ``spelt`` names columns whose text will be needed, which saves parsing them twice.
    """
    contents = read_utf8(path, encoding)
    with reading(path, csv.Error):
        separator, top = _separator_and_top(contents)
    if not top:
        raise DataError(f"{path} is empty.")
    start = top[0] if header is False else _header(path, top, is_sure=bool(header))
    width = len(start.cells)
    if width > MAX_COLUMNS:
        raise DataError(f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    _check_memory(path, contents, width)
    names = list(numbered("column", width)) if header is False else start.cells
    skipped = start.line - 1 if header is False else start.last_line

    def data_rows() -> Iterator[Row]:
        """Slow, and only for finding the line of a fault: pyarrow does not count lines."""
        with reading(path, csv.Error):
            yield from (row for row in _rows(contents, separator) if row.line > skipped)

    def locate(index: int) -> str:
        return f"line {next(islice(data_rows(), index, None)).line}"

    offset = sum(len(line.encode()) for line in islice(_lines(contents), skipped))
    texts = set(map(folded, ["", *spelt]))
    may_parse = [folded(name) not in texts for name in names]
    body = Body(contents, offset, separator, width)
    with reading(path, pa.ArrowException):
        try:
            columns, written = _parsed(body, [row for row in top if row.line > skipped], may_parse)
        except pa.ArrowInvalid:
            for row in data_rows():
                if len(row.cells) != width:
                    raise DataError(
                        f"{path}, line {row.line}: {len(row.cells)} cells where line {start.line} "
                        f"has {width}. Look for a missing or extra {separator!r}, or an open quote."
                    ) from None
            raise
    has_commas = separator == ";" or (written is not None and written.decimal == ",")
    sheet = Sheet(path, names, columns, locate, has_commas, written)
    if b'"' in contents:
        _check_quotes(sheet, separator)
    return sheet


def _check_memory(path: Path, contents: bytes, width: int) -> None:
    if text_memory(contents, len(contents)) > MAX_BYTES:  # or else counting is not worth its time
        check_size(f"Reading {path}", text_memory(contents, width * contents.count(b"\n")))


def _lines(contents: bytes) -> Iterator[str]:
    with io.TextIOWrapper(io.BytesIO(contents), "utf-8", newline="") as text:
        while line := text.readline(MAX_ROW_BYTES):
            if len(line) == MAX_ROW_BYTES:
                raise csv.Error(f"a line is longer than the limit of {MAX_ROW_BYTES // 2**20} MiB.")
            yield line


def _rows(contents: bytes, separator: str) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(_lines(contents), delimiter=separator)
    line = 1
    for cells in reader:
        if "".join(cells).strip():
            yield Row(line, reader.line_num, [cell.strip() for cell in cells])
        line = reader.line_num + 1


def _separator_and_top(contents: bytes) -> tuple[str, list[Row]]:
    """The separator that cuts the most of the top rows into equally many cells, and those rows."""

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        with contextlib.suppress(csv.Error):  # the wrong separator makes one cell of a long line
            for row in islice(_rows(contents, separator), TOP_ROWS):
                widths[len(row.cells)] += len(row.cells) > 1
        return max(widths.values(), default=0)

    separator = max(SEPARATORS, key=agreement)
    return separator, list(islice(_rows(contents, separator), TOP_ROWS))


def _header(path: Path, top: list[Row], *, is_sure: bool) -> Row:
    """The first row that is no title. A title has fewer cells than the rows of numbers below."""
    with_numbers = [row for row in top if any(_numbers(row))]
    filled = statistics.mode(row.filled for row in with_numbers or top)
    width = statistics.mode(len(row.cells) for row in with_numbers or top)

    def is_title(row: Row) -> bool:
        if len(row.cells) == width and row.filled > max(1, filled / 2):
            return False
        # The column of row names that pandas and R write has no name.
        return row.filled + (not row.cells[0]) < filled

    header = next(dropwhile(is_title, top))
    numbers = list(_numbers(header))
    if numbers and header is not top[0] and not is_sure:
        above = top[top.index(header) - 1]
        if above.filled > 1 and not any(_numbers(above)):
            return above  # a header with too few names, which the first row will show
    if numbers and not is_sure:
        raise DataError(
            f"{path}, line {header.line}: {numbers[0]!r} is a number where column names are "
            "expected. Give --header no if the file has no header, or --header yes if this is it."
        )
    return header


def _numbers(row: Row) -> Iterator[str]:
    return filter(re.compile(ANY_NUMBER).match, row.cells)


def _parsed(body: Body, top: list[Row], may_parse: list[bool]) -> tuple[list[Any], Written | None]:
    """The columns, with floats for plain numbers if no cell belies the top, and else all text."""
    rows = [row.cells for row in top if len(row.cells) == body.width]
    columns = list(zip(*rows, strict=True))
    plain = {
        mark: {at for at, cells in enumerate(columns) if may_parse[at] and _are_plain(cells, mark)}
        for mark in (".," if any("," in "".join(cells) for cells in rows) else ".")
    }
    mark = max(plain, key=lambda mark: len(plain[mark]))
    if plain[mark]:
        with contextlib.suppress(pa.ArrowInvalid):
            written = Written(mark, list(map(pa.array, columns)), cache(body.columns))
            return body.columns(plain[mark], mark), written
    return body.columns(), None


def _are_plain(cells: Sequence[str], decimal: str) -> bool:
    given = set(cells).difference(USUAL_BLANKS)
    return bool(given) and all(map(_PLAIN_NUMBER[decimal].fullmatch, given))


def _check_quotes(sheet: Sheet, separator: str) -> None:
    """A quote that is left open makes one cell of the rows below it, and that is valid CSV."""
    for name, cells in zip(sheet.names, sheet.columns, strict=True):
        if is_text(cells) and may_hold(cells, b"\r\n"):
            spans_lines = matches(cells, r"[\r\n]")
            holds_row = pc.greater_equal(pc.count_substring(cells, separator), len(sheet.names) - 1)
            if (row := first(pc.and_(spans_lines, holds_row))) >= 0:
                raise sheet.error(name, row, "a quote opens here and takes in the rows below.")
