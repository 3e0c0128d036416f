"""A table's cells once they are parsed, before they are filled in and made examples."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tectum import Array, DataError
from tectum_datasets._examples import Sequences
from tectum_datasets._sheet import Sheet


@dataclass(frozen=True)
class Rows:
    """Arrays in the order of the sheet's rows. What is missing is NaN, or empty text."""

    sheet: Sheet
    inputs: list[str]
    """The sheet's column for each column of ``x``."""
    targets: list[str]
    x: Array
    y: Array | None
    """``(rows, targets)``."""
    ids: Array | None
    stamps: Array | None
    sequences: Sequences | None
    groups: Array | None
    """One for each sequence, if there are sequences."""
    labels: list[str] | None = None
    """The distinct texts in ``y``, if they are known."""

    def refuse_blanks(self, advice: str, *, among: Array | bool = True, x: bool = True) -> None:
        for names, values in (self.inputs, self.x if x else None), (self.targets, self.y):
            if values is None or not (blanks := _blanks(values)).any():
                continue
            if (blanks := blanks.T & among).any():
                index = blanks.any(axis=1).argmax()
                self.sheet.refuse_blanks(names[index], blanks[index], advice)

    def without_blanks(self) -> Self:
        """Only the rows that lack nothing."""
        lacks = [_blanks(values).any(axis=1) for values in (self.x, self.y) if values is not None]
        kept = np.flatnonzero(~np.any(lacks, axis=0))
        if not len(kept):
            raise DataError(f"Every row of {self.sheet.path} lacks a value, so none is left.")
        examples = np.unique(self.sequences.of_rows()[kept]) if self.sequences else kept
        return replace(
            self,
            sheet=self.sheet.take(kept),
            x=self.x[kept],
            y=None if self.y is None else self.y[kept],
            labels=None,
            ids=None if self.ids is None else self.ids[kept],
            stamps=None if self.stamps is None else self.stamps[kept],
            sequences=self.sequences and self.sequences.take(kept),
            groups=None if self.groups is None else self.groups[examples],
        )


def _blanks(values: Array) -> Array:
    return values == "" if values.dtype.kind == "U" else np.isnan(values)
