"""A table's named columns, and their cells as numbers or as text."""

import difflib
import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError
from tectum.reading import ALWAYS_ALLOWED, MAX_EXPANSION, check_size
from tectum_datasets._arrow import characters, first, is_filled, is_text, matches, may_hold
from tectum_datasets._examples import Spellings
from tectum_datasets._numbers import ANY_NUMBER, BLANK, NUMBER, parse_numbers, proven_mark

INDEX = "index"
"""How --time names the first column if it has no name, as pandas writes its index."""


class Written(NamedTuple):
    """The text of a file whose plain numbers were parsed as it was read."""

    decimal: str
    """The mark that they were parsed with."""
    top: list[Any]
    """Each column's first cells."""
    columns: Callable[[], list[Any]]


@dataclass
class Sheet:
    """A text file's columns are text or floats. Those of a Parquet file keep their types."""

    path: Path
    names: list[str]
    columns: list[Any]
    locate: Callable[[int], str]
    """Where in the file the row of this index stands, such as ``line 12``."""
    decimal_comma_is_usual: bool = False
    written: Written | None = None

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.names)

    @cached_property
    def _places(self) -> dict[str, int | None]:
        """None stands for a name that several columns have."""
        found: dict[str, int | None] = {}
        for place, name in enumerate(self.names):
            found[name] = None if name in found else place
        return found

    @cached_property
    def _dictionaries(self) -> dict[str, Any]:
        return {}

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

    def _place(self, name: str) -> int:
        if (place := self._places[name]) is None:
            raise DataError(f"{self.path} has several columns called {name!r}. Rename them.")
        return place

    def parsed(self, name: str) -> Any:
        """A column as it is at hand."""
        return self.columns[self._place(name)]

    def column(self, name: str) -> Any:
        """A column as the file has it, where 007 is not 7."""
        cells = self.parsed(name)
        if is_text(cells) or not self.written:
            return cells
        return self.written.columns()[self._place(name)]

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
        def taken(columns: list[Any]) -> list[Any]:
            return [column.take(rows) for column in columns]

        whole = self.written
        return replace(
            self,
            columns=taken(self.columns),
            locate=lambda row: self.locate(rows[row]),
            written=whole and whole._replace(columns=cache(lambda: taken(whole.columns()))),
        )

    def joined(self, names: Sequence[str], between: str) -> Self:
        """A sheet of one column without empty cells, such as a date and a time of day together."""
        if len(names) == 1:
            return replace(self, names=list(names), columns=[self.cells(names[0])], written=None)
        texts = (self._cast(name, self.cells(name), pa.string()) for name in names)
        column = pc.binary_join_element_wise(*texts, between)
        return replace(self, names=[",".join(names)], columns=[column], written=None)

    def coded(self, name: str) -> tuple[list[str], Array]:
        """A column's distinct texts in order of appearance, and each row's place among them."""
        coded = self._dictionary(name)
        texts, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        if unicodedata.is_normalized("NFC", "\n".join(texts)):
            return texts, codes
        places = dict[str, int]()
        composed = (unicodedata.normalize("NFC", text) for text in texts)
        merged = np.array([places.setdefault(text, len(places)) for text in composed])
        return list(places), merged[codes]

    def counted(self, name: str) -> tuple[Any, Array]:
        """A column's distinct texts, and how often each occurs."""
        coded = self._dictionary(name)
        return coded.dictionary, np.bincount(coded.indices.to_numpy())

    def _dictionary(self, name: str) -> Any:
        """A column's text as one of pyarrow's dictionary arrays."""
        if name not in self._dictionaries:
            cells = self.column(name)
            is_whole = pa.types.is_integer(cells.type) and not cells.null_count
            coded = (
                (cells if is_whole else self._as_text(name)).dictionary_encode().combine_chunks()
            )
            self._dictionaries[name] = coded.cast(pa.dictionary(pa.int32(), pa.string()))
        return self._dictionaries[name]

    def _as_text(self, name: str) -> Any:
        return self._cast(name, self.column(name), pa.string()).fill_null("")

    def text(self, name: str) -> Array:
        """A column whose cells repeat."""
        distinct, codes = self.coded(name)
        return self.as_array(name, distinct).take(codes)

    def names_in(self, name: str) -> Array:
        """A column whose cells mostly differ. No Python object is made for each."""
        cells = self._as_text(name)
        self._require_room(name, width := pc.max(pc.utf8_length(cells)).as_py())
        padded = b"".join(characters(pc.utf8_rpad(cells, width, "\0"))).decode()
        return np.frombuffer(bytearray(padded, "utf-32-le"), f"<U{width}")

    def as_array(self, name: str, texts: list[str]) -> Array:
        """A column's distinct texts."""
        self._require_room(name, max(map(len, texts)))
        return np.array(texts)

    def _require_room(self, name: str, width: int) -> None:
        """In NumPy, each cell is as wide as any."""
        size = 4 * width * len(self)
        if size > max(ALWAYS_ALLOWED, MAX_EXPANSION * self.column(name).nbytes):
            row = first(pc.greater_equal(pc.utf8_length(self._as_text(name)), width))
            raise self.error(name, max(row, 0), "this is far longer than the column's other names.")
        check_size(f"The column {name!r} of {self.path}", size)

    def numbers(self, name: str, decimal: str, advice: str = "") -> Array:
        """Finite numbers, and NaN for what is missing. True and false count as 1 and 0."""
        return self.floats(name, decimal, advice).to_numpy().astype(float, copy=False)

    def floats(self, name: str, decimal: str, advice: str = "") -> Any:
        """The same, as a column of pyarrow's, which may be in single precision."""
        is_parsed = self.written and self.written.decimal == decimal
        cells = self.parsed(name) if is_parsed else self.column(name)
        numbers = parse_numbers(cells, decimal) if is_text(cells) else cells
        if numbers.type != pa.float32():
            numbers = self._cast(name, numbers, pa.float64())
        total = pc.sum(numbers, min_count=0).as_py()
        if numbers.null_count == cells.null_count and math.isfinite(total):
            return numbers
        values, cells = numbers.to_numpy(), self.column(name)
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
        return numbers

    def decimal_mark(self, names: Sequence[str]) -> str:
        """The mark that most numbers prove. It is an error if it matters and none proves it."""
        texts = filter(is_text, map(self.parsed, names))
        if not (self.decimal_comma_is_usual or any(may_hold(cells, b",") for cells in texts)):
            return "."
        # Whichever mark wins, a number that proves the other is an error. So the top may decide.
        written = self.written
        if written and (mark := proven_mark(written.top[self._place(name)] for name in names)):
            return mark
        columns = ((name, cells) for name in names if is_text(cells := self.column(name)))
        marked = {name: cells for name, cells in columns if may_hold(cells, b".,")}
        if mark := proven_mark(marked.values()):
            return mark
        for name, cells in marked.items():
            if (row := first(pc.and_(matches(cells, NUMBER["."]), matches(cells, "[.,]")))) >= 0:
                raise self.error(
                    name,
                    row,
                    f"the mark in {cells[row].as_py()!r} may be for decimals or thousands. "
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
