"""How the steps of a batch are packed into rows: step after step, with no padding.

Examples take *slots* from the longest to the shortest, so those that reach a step are the first so
many, and the rows of any run of steps are one matrix for cuBLAS.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tectum import Array


@dataclass(frozen=True, eq=False)
class Steps:
    """The host's twin of the kernels' ``Steps``."""

    count: int
    longest: int
    offsets: Array | None = None
    """The first row of each step, and the end. None if every example has every step."""

    @classmethod
    def of(cls, lengths: Array) -> Self:
        """For these lengths, which go from the longest to the shortest."""
        count, longest = len(lengths), int(lengths.max(initial=0))
        if not count or lengths[-1] == longest:
            return cls(count, longest)
        live = np.searchsorted(-lengths, -np.arange(longest))
        return cls(count, longest, np.r_[0, live.cumsum()].astype(np.int64))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Steps) and self._key() == other._key()

    def _key(self) -> object:
        return self.count, self.longest, None if self.offsets is None else self.offsets.tobytes()

    @property
    def total(self) -> int:
        return self.row_of(self.longest)

    def row_of(self, step: int) -> int:
        return step * self.count if self.offsets is None else int(self.offsets[step])

    def live(self, step: int) -> int:
        """How many examples reach a step."""
        return self.row_of(step + 1) - self.row_of(step)

    def chunks(self, most_rows: int, *, reverse: bool) -> Iterator[range]:
        """Runs of steps in the order of a sweep. ``most_rows`` is a step's rows or more."""
        first = last = self.longest if reverse else 0
        while self.count and (first > 0 if reverse else last < self.longest):
            if reverse:
                first, last = self._step_near(self.row_of(first) - most_rows, up=True), first
            else:
                first, last = last, self._step_near(self.row_of(last) + most_rows, up=False)
            yield range(first, last)

    def _step_near(self, row: int, *, up: bool) -> int:
        """The step that begins at a row, or else the nearest one after or before it."""
        row = min(max(row, 0), self.total)
        if self.offsets is None:
            return -(-row // self.count) if up else row // self.count
        return int(np.searchsorted(self.offsets, row, "left" if up else "right")) - (not up)
