"""The rows below a CSV file's header, parsed into columns by all threads."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tectum_datasets._arrow import is_filled, is_text
from tectum_datasets._threads import in_threads

MAX_ROW_BYTES = 2**24
USUAL_BLANKS = "", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "?", "-"
"""Spellings of a missing number that pyarrow is told of. The others take the way through text."""
_PIECE_BYTES = 2**21
_PIECE_BYTES_PER_COLUMN = 2**13
"""Setting up a column costs about as much as parsing a tenth of this."""


@dataclass(frozen=True)
class Body:
    contents: bytes
    start: int
    separator: str
    width: int

    def columns(self, numeric: Collection[int] = (), decimal: str = ".") -> list[Any]:
        """Trimmed text, but floats at the ``numeric`` places. Blank rows are left out.

        Raises ``ArrowInvalid`` for a row of another width, or for text in a numeric column.
        """
        types = {
            str(at): pa.float64() if at in numeric else pa.string() for at in range(self.width)
        }
        if self.start == len(self.contents):
            return [pa.chunked_array([], one) for one in types.values()]
        pieces = [memoryview(self.contents)[start:end] for start, end in pairwise(self._cuts())]
        # pyarrow's own threads may hang a process that exits while they hold Python's objects.
        tables = in_threads(lambda piece: self._rows(piece, types, decimal), pieces)
        return pa.concat_tables(tables).columns

    def _cuts(self) -> Iterator[int]:
        """The body's two ends, and between them starts of lines that are surely outside quotes."""
        contents, at, is_outside = self.contents, self.start, True
        size = max(_PIECE_BYTES, _PIECE_BYTES_PER_COLUMN * self.width)
        yield at
        while cut := contents.find(b"\n", at + size, -1) + 1:
            if (quote := contents.rfind(b'"', at, cut)) >= 0:
                # Only at the start of a cell can a lone quote open anything.
                is_outside = quote > 0 and chr(contents[quote - 1]) not in f'"\r\n{self.separator}'
            # pyarrow would drop a byte-order mark at the start of a piece.
            if is_outside and not contents.startswith("\ufeff".encode(), cut):
                yield cut
            at = cut
        yield len(contents)

    def _rows(self, piece: memoryview, types: dict[str, Any], decimal: str) -> Any:
        table = self._parse(piece, types, decimal)
        if any(pc.all(is_filled(column)).as_py() for column in table.columns):
            return table
        if pc.all(filled := _any_filled(table)).as_py():
            return table
        if not all(map(is_text, table.columns)):  # a row of NA has no number, yet is not blank
            filled = _any_filled(self._parse(piece, dict.fromkeys(types, pa.string()), decimal))
        return table.filter(filled)

    def _parse(self, piece: memoryview, types: dict[str, Any], decimal: str) -> Any:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(piece),
            pyarrow.csv.ReadOptions(
                column_names=list(types), block_size=MAX_ROW_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                invalid_row_handler=self._on_other_width,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=USUAL_BLANKS,
                decimal_point=decimal,
            ),
        )
        trimmed = [pc.utf8_trim_whitespace(one) if is_text(one) else one for one in table.columns]
        return pa.table(trimmed, list(types))

    def _on_other_width(self, row: Any) -> str:
        return "error" if row.text.replace(self.separator, "").replace('"', "").strip() else "skip"


def _any_filled(table: Any) -> Any:
    return reduce(pc.or_, map(is_filled, table.columns))
