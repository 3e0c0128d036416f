"""CSV and its kin. The top of a file decides its separator and header, and never a cell's type."""

import contextlib
import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tectum import DataError, thread_limit
from tectum.reading import check_size, read_utf8, reading
from tectum_datasets._schema import numbered
from tectum_datasets._sheet import ANY_NUMBER, Sheet, first, matches, plain_numbers, text_memory

# Ties go to the first: a comma is the likeliest of these to be part of a name or a number.
SEPARATORS = "\t;|,"
TOP_ROWS = 100
MAX_COLUMNS = 100_000
MAX_ROW_BYTES = 2**24


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def read_delimited(path: Path, *, header: bool | None, encoding: str) -> Sheet:
    """Every cell as text. Only blank rows and a title above the header are passed over."""
    contents = read_utf8(path, encoding)
    with reading(path, csv.Error):
        separator, top = _separator_and_top(contents)
    if not top:
        raise DataError(f"{path} is empty.")
    start = top[0] if header is False else _header(path, top, is_sure=bool(header))
    width = len(start.cells)
    if width > MAX_COLUMNS:
        raise DataError(f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    check_size(f"Reading {path}", text_memory(contents, width * contents.count(b"\n")))
    by_number = list(numbered("column", width))
    names = by_number if header is False else start.cells
    skipped = start.line - 1 if header is False else start.last_line

    def data_rows() -> Iterator[Row]:
        """Slow, and only for finding the line of a fault: pyarrow does not count lines."""
        with reading(path, csv.Error):
            yield from (row for row in _rows(contents, separator) if row.line > skipped)

    def locate(index: int) -> str:
        return f"line {next(islice(data_rows(), index, None)).line}"

    offset = sum(len(line.encode()) for line in islice(_lines(contents), skipped))
    with reading(path, pa.ArrowException):
        try:
            columns, floats = _columns(memoryview(contents)[offset:], separator, by_number)
        except pa.ArrowInvalid:
            for row in data_rows():
                if len(row.cells) != width:
                    raise DataError(
                        f"{path}, line {row.line}: {len(row.cells)} cells where line {start.line} "
                        f"has {width}. Look for a missing or extra {separator!r}, or an open quote."
                    ) from None
            raise
    plain = {name: one for name, one in zip(names, floats, strict=True) if one is not None}
    sheet = Sheet(path, names, columns, locate, separator == ";", plain)
    if b'"' in contents:
        _check_quotes(sheet, separator)
    return sheet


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
    with_numbers = [row for row in top if _numbers(row)]
    filled = statistics.mode(row.filled for row in with_numbers or top)
    width = statistics.mode(len(row.cells) for row in with_numbers or top)

    def is_title(row: Row) -> bool:
        if len(row.cells) == width and row.filled > max(1, filled / 2):
            return False
        # The column of row names that pandas and R write has no name.
        return row.filled + (not row.cells[0]) < filled

    header = next(dropwhile(is_title, top))
    numbers = _numbers(header)
    if numbers and header is not top[0] and not is_sure:
        above = top[top.index(header) - 1]
        if above.filled > 1 and not _numbers(above):
            return above  # a header with too few names, which the first row will show
    if numbers and not is_sure:
        raise DataError(
            f"{path}, line {header.line}: {numbers[0]!r} is a number where column names are "
            "expected. Give --header no if the file has no header, or --header yes if this is it."
        )
    return header


def _numbers(row: Row) -> list[str]:
    return list(filter(re.compile(ANY_NUMBER).match, row.cells))


def _columns(body: memoryview, separator: str, names: list[str]) -> tuple[list[Any], list[Any]]:
    """Each column's cells, and also its numbers if all of them are plain ones."""

    def on_other_width(row: Any) -> str:
        return "error" if row.text.replace(separator, "").replace('"', "").strip() else "skip"

    if not body:
        return [pa.chunked_array([], pa.string()) for _ in names], [None] * len(names)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=on_other_width
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    with ThreadPoolExecutor(thread_limit()) as pool:
        floats = list(pool.map(plain_numbers, table.columns))
    columns = [
        pc.utf8_trim_whitespace(cells) if numbers is None else cells
        for cells, numbers in zip(table.columns, floats, strict=True)
    ]
    if any(numbers is not None for numbers in floats):  # so no row is blank
        return columns, floats
    filled = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
    return columns if pc.all(filled).as_py() else [one.filter(filled) for one in columns], floats


def _check_quotes(sheet: Sheet, separator: str) -> None:
    """A quote that is left open makes one cell of the rows below it, and that is valid CSV."""
    for name, cells in zip(sheet.names, sheet.columns, strict=True):
        if name in sheet.plain:
            continue
        spans_lines = matches(cells, r"[\r\n]")
        if pc.any(spans_lines).as_py():
            holds_row = pc.greater_equal(pc.count_substring(cells, separator), len(sheet.names) - 1)
            if (row := first(pc.and_(spans_lines, holds_row))) >= 0:
                raise sheet.error(name, row, "a quote opens here and takes in the rows below.")
