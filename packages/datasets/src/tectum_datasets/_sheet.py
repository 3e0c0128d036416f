"""A table's named columns, and their cells as numbers or as text."""

import contextlib
import difflib
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError
from tectum.reading import check_size
from tectum_datasets._examples import Spellings

MINUS = "\u2212"
# What may stand between thousands, for each decimal mark.
GROUPING = {".": "[,' \u2019\u00a0\u202f]", ",": "[.' \u2019\u00a0\u202f]"}
NUMBER = {
    mark: rf"^[-+{MINUS}]?((\d+|[1-9]\d{{0,2}}({between}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, between in GROUPING.items()
}
ANY_NUMBER = "|".join(NUMBER.values())


@dataclass
class Sheet:
    """The cells of a text file are all text. Those of a Parquet file keep their types."""

    path: Path
    names: list[str]
    columns: list[Any]
    locate: Callable[[int], str]
    """Where in the file the row of this index stands, such as ``line 12``."""
    decimal_comma_is_usual: bool = False

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.names)

    @cached_property
    def _by_name(self) -> dict[str, Any]:
        """None stands for a name that several columns have."""
        found: dict[str, Any] = {}
        for name, column in zip(self.names, self.columns, strict=True):
            found[name] = None if name in found else column
        return found

    def find(self, name: str) -> str | None:
        return self._spellings.find(name)

    def require(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        near = difflib.get_close_matches(name, self.names, 1)
        guess = f" Did you mean {near[0]!r}?" if near else ""
        listed = ", ".join(self.names[:30]) + (", ..." if len(self.names) > 30 else "")
        raise DataError(f"{self.path} has no column {name!r}.{guess} Columns: {listed}.")

    def error(self, name: str, row: int, problem: str) -> DataError:
        return DataError(f"{self.path}, {self.locate(row)}, column {name!r}: {problem}")

    def cells(self, name: str) -> Any:
        """A column that has no empty cell."""
        column = self._by_name[name]
        if column is None:
            raise DataError(f"{self.path} has several columns called {name!r}. Rename them.")
        empty = pc.equal(column, "").fill_null(True) if is_text(column) else column.is_null()
        if (row := first(empty)) >= 0:
            raise self.error(name, row, "the cell is empty.")
        return column

    def text(self, name: str) -> Array:
        cells = self._cast(name, self.cells(name), pa.string())
        distinct = pc.unique(cells)
        longest = pc.max(pc.utf8_length(distinct)).as_py()
        check_size(f"The column {name!r} of {self.path}", 4 * longest * len(self))
        composed = [unicodedata.normalize("NFC", text) for text in distinct.to_pylist()]
        return np.array(composed)[pc.index_in(cells, distinct).to_numpy()]

    def numbers(self, names: Sequence[str], decimal: str, advice: str = "") -> Array:
        """``(rows, len(names))`` finite numbers. True and false count as 1 and 0."""
        values = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            cells = self.cells(name)
            numbers = _parse(cells, decimal) if is_text(cells) else cells
            column = self._cast(name, numbers, pa.float64()).to_numpy()
            wrong = ~np.isfinite(column)
            if wrong.any():
                row = int(wrong.argmax())
                cell = cells[row].as_py()
                if is_text(cells) and matches(cells[row : row + 1], ANY_NUMBER)[0].as_py():
                    advice = f" The decimal mark of this file is {decimal!r}."
                elif is_text(cells) and wrong.all() and not advice:
                    advice = " A column of text can only be the one --target, or the --sequence."
                raise self.error(name, row, f"{cell!r:.60} is not a finite number.{advice}")
            values[:, index] = column
        return values

    def decimal_mark(self, names: Sequence[str]) -> str:
        """The mark that most numbers prove. It is an error if it matters and none proves it."""
        columns = [(name, cells) for name in names if is_text(cells := self.cells(name))]
        has_comma = (pc.any(pc.match_substring(cells, ",")).as_py() for _, cells in columns)
        if not (self.decimal_comma_is_usual or any(has_comma)):
            return "."
        votes, doubtful = dict.fromkeys(NUMBER, 0), None
        for name, cells in columns:
            point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
            votes["."] += pc.sum(pc.and_not(point, comma)).as_py()
            votes[","] += pc.sum(pc.and_not(comma, point)).as_py()
            if not doubtful and not any(votes.values()):
                row = first(pc.and_(point, matches(cells, "[.,]")))
                doubtful = (name, row) if row >= 0 else None
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        if doubtful:
            name, row = doubtful
            raise self.error(
                name,
                row,
                f"the mark in {self.cells(name)[row].as_py()!r} may set off decimals or thousands. "
                "Give --decimal . or --decimal , to say which is the decimal mark.",
            )
        return "."

    def _cast(self, name: str, cells: Any, to: Any) -> Any:
        try:
            return pc.cast(cells, to, safe=to == pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise DataError(
                f"{self.path}: the column {name!r} has the type {cells.type}, which cannot be used."
            ) from error


def is_text(cells: Any) -> bool:
    return pa.types.is_string(cells.type)


def matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern)


def first(flags: Any) -> int:
    """The index of the first true flag, or -1."""
    return pc.index(flags, True).as_py()


def _parse(cells: Any, decimal: str) -> Any:
    """Numbers, with a null for each cell that is none."""
    if decimal == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            return pc.cast(cells, pa.float64())
    truth = pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"]))
    if truth.null_count < len(cells) / 2:
        return truth
    cells = pc.if_else(matches(cells, NUMBER[decimal]), cells, None)
    cells = pc.replace_substring_regex(cells, GROUPING[decimal], "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), MINUS, "-")
    return pc.cast(cells, pa.float64())
