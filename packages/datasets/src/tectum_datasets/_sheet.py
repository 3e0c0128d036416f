"""A table's named columns, and their cells as numbers or as text."""

import difflib
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError
from tectum.reading import ALWAYS_ALLOWED, MAX_EXPANSION, check_size
from tectum_datasets._examples import Spellings

INDEX = "index"
"""How --time names the first column if it has no name, as pandas writes its index."""
MINUS = "\u2212"
# What may stand between thousands, for each decimal mark.
GROUPING = {".": "[,' \u2019\u00a0\u202f]", ",": "[.' \u2019\u00a0\u202f]"}
NUMBER = {
    mark: rf"^[-+{MINUS}]?((\d+|[1-9]\d{{0,2}}({between}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?$"
    for mark, between in GROUPING.items()
}
ANY_NUMBER = "|".join(NUMBER.values())
BLANK = r"(?i)^(|na|n/a|#n/a|nan|null|none|\?|-)$"
"""What stands for a missing number."""


@dataclass
class Sheet:
    """The cells of a text file are all text. Those of a Parquet file keep their types."""

    path: Path
    names: list[str]
    columns: list[Any]
    locate: Callable[[int], str]
    """Where in the file the row of this index stands, such as ``line 12``."""
    decimal_comma_is_usual: bool = False
    plain: Mapping[str, Any] = field(default_factory=dict)
    """The columns of text that are known to hold nothing but plain numbers, as those numbers."""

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

    def has(self, names: str | None) -> bool:
        return bool(names) and all(map(self.find, self._listed(names)))

    def _listed(self, names: Any) -> Sequence[str]:
        if isinstance(names, str) and names:
            return [names] if self.find(names) else names.split(",")
        return names or []

    def require_all(self, names: Any) -> list[str]:
        """The columns in a list, or in a text with commas between."""
        return list(dict.fromkeys(self.require(name.strip()) for name in self._listed(names)))

    def require(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        near = difflib.get_close_matches(name, self.names, 1)
        guess = f" Did you mean {near[0]!r}?" if near else ""
        listed = ", ".join(self.names[:30]) + (", ..." if len(self.names) > 30 else "")
        if not self.names[0]:
            listed = f"one without a name (--time {INDEX}){listed}"
        raise DataError(f"{self.path} has no column {name!r}.{guess} Columns: {listed}.")

    def error(self, name: str, row: int, problem: str) -> DataError:
        return DataError(f"{self.path}, {self.locate(row)}, column {name!r}: {problem}")

    def column(self, name: str) -> Any:
        if (column := self._by_name[name]) is None:
            raise DataError(f"{self.path} has several columns called {name!r}. Rename them.")
        return column

    def cells(self, name: str) -> Any:
        """A column that has no empty cell."""
        if (row := first(pc.invert(is_filled(self.column(name))))) >= 0:
            raise self.error(name, row, "the cell is empty.")
        return self.column(name)

    def refuse_blanks(self, name: str, is_blank: Array, advice: str = "") -> None:
        for row in map(int, np.flatnonzero(is_blank)[:1]):
            cell = self.column(name)[row].as_py()
            problem = "the cell is empty" if cell in (None, "") else f"{cell!r} is a missing value"
            raise self.error(name, row, f"{problem}. {advice}".strip())

    def take(self, rows: Array) -> Self:
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, locate=lambda row: self.locate(rows[row]), plain={})

    def joined(self, names: Sequence[str], between: str) -> Self:
        """A sheet of one column without empty cells, such as a date and a time of day together."""
        if len(names) == 1:
            return replace(self, names=list(names), columns=[self.cells(names[0])])
        texts = (self._cast(name, self.cells(name), pa.string()) for name in names)
        column = pc.binary_join_element_wise(*texts, between)
        return replace(self, names=[",".join(names)], columns=[column])

    def coded(self, name: str) -> tuple[list[str], Array]:
        """A column's distinct texts in order of appearance, and each row's place among them."""
        cells = self._cast(name, self.column(name), pa.string()).fill_null("")
        distinct, places = pc.unique(cells), dict[str, int]()
        composed = (unicodedata.normalize("NFC", text) for text in distinct.to_pylist())
        merged = np.array([places.setdefault(text, len(places)) for text in composed])
        return list(places), merged[pc.index_in(cells, distinct).to_numpy()]

    def text(self, name: str) -> Array:
        distinct, codes = self.coded(name)
        return self.as_array(name, distinct)[codes]

    def as_array(self, name: str, texts: list[str]) -> Array:
        """A column's distinct texts, if it fits in memory with each cell as wide as any."""
        size = 4 * max(map(len, texts)) * len(self)
        if size > max(ALWAYS_ALLOWED, MAX_EXPANSION * self.column(name).nbytes):
            row = first(pc.equal(self.column(name), max(texts, key=len)))
            raise self.error(name, max(row, 0), "this is far longer than the column's other names.")
        check_size(f"The column {name!r} of {self.path}", size)
        return np.array(texts)

    def numbers(self, name: str, decimal: str, advice: str = "") -> Array:
        """Finite numbers, and NaN for what is missing. True and false count as 1 and 0."""
        cells = self.column(name)
        if decimal == "." and name in self.plain:
            numbers = self.plain[name]
        else:
            numbers = _parse(cells, decimal) if is_text(cells) else cells
        values = self._cast(name, numbers, pa.float64()).to_numpy()
        odd = np.flatnonzero(~np.isfinite(values))
        if is_text(cells):
            wrong = odd[np.invert(matches(cells.take(odd), BLANK).fill_null(True))]
        else:
            wrong = odd[np.isinf(values[odd])]
        for row in map(int, wrong[:1]):
            if is_text(cells) and matches(cells[row : row + 1], ANY_NUMBER)[0].as_py():
                advice = f" The decimal mark of this file is {decimal!r}."
            cell = cells[row].as_py()
            raise self.error(name, row, f"{cell!r:.60} is not a finite number.{advice}")
        return values

    def decimal_mark(self, names: Sequence[str]) -> str:
        """The mark that most numbers prove. It is an error if it matters and none proves it."""
        columns = [(name, cells) for name in names if is_text(cells := self.column(name))]
        unusual = (cells for name, cells in columns if name not in self.plain)
        has_comma = (pc.any(pc.match_substring(cells, ",")).as_py() for cells in unusual)
        if not (self.decimal_comma_is_usual or any(has_comma)):
            return "."
        votes, doubtful = dict.fromkeys(NUMBER, 0), None
        for name, cells in columns:
            point, comma = (matches(cells, NUMBER[mark]) for mark in ".,")
            votes["."] += pc.sum(pc.and_not(point, comma), min_count=0).as_py()
            votes[","] += pc.sum(pc.and_not(comma, point), min_count=0).as_py()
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
                f"the mark in {self.column(name)[row].as_py()!r} may be for decimals or thousands. "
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


def text_memory(contents: bytes, cells: int) -> int:
    """About how many bytes it takes to make numbers of so many cells of text."""
    return 2 * len(contents) + 16 * cells


def is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def is_filled(cells: Any) -> Any:
    return pc.not_equal(cells, "").fill_null(False) if is_text(cells) else cells.is_valid()


def matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern)


def first(flags: Any) -> int:
    """The index of the first true flag, or -1."""
    return pc.index(flags, True).as_py()


def plain_numbers(cells: Any) -> Any:
    """The numbers, if every cell is one as a program would write it, and else None."""
    try:
        pc.cast(cells[:1], pa.float64())  # a cast goes on to the end after it has failed
        return pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None


def _parse(cells: Any, decimal: str) -> Any:
    """Numbers, with a null for each cell that is none."""
    if decimal == "." and (plain := plain_numbers(cells)) is not None:
        return plain
    truth = pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"]))
    is_number = matches(cells, NUMBER[decimal])
    if len(cells) - truth.null_count > pc.sum(is_number, min_count=0).as_py():
        return truth
    cells = pc.if_else(is_number, cells, None)
    cells = pc.replace_substring_regex(cells, GROUPING[decimal], "")
    cells = pc.replace_substring(pc.replace_substring(cells, decimal, "."), MINUS, "-")
    return pc.cast(cells, pa.float64())
