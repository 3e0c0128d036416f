"""How the examples of a batch lie in its arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tectum._arrays import Convert, as_floats, require_finite
from tectum._errors import DataError
from tectum._graph.value import Array


class Layout:
    """Example ``i`` is rows ``starts[i]`` to ``starts[i] + lengths[i]`` of a table of steps.

    Sequences lie end to end unless ``starts`` and the table's ``total`` rows are given. Then they
    are windows on the table, which may overlap or leave gaps.
    """

    def __init__(
        self,
        lengths: ArrayLike,
        starts: ArrayLike | None = None,
        total: int | None = None,
        *,
        grid: tuple[int, ...] = (),
    ) -> None:
        self.lengths = as_indices(lengths, "lengths")
        ends = np.cumsum(self.lengths)
        self.starts = as_indices(ends - self.lengths if starts is None else starts, "starts")
        self.count = len(self.lengths)
        self.total = int(self.lengths.sum()) if total is None else total
        self.grid = grid
        """The shape that every example has between its batch axis and its columns, if one."""
        if self.count and self.lengths.min() < 1:
            raise DataError(
                f"Sequence {self.lengths.argmin()} is empty: each needs a step or more."
            )
        if len(self.starts) != self.count or np.any(
            (self.starts < 0) | (self.starts > self.total - self.lengths)
        ):
            raise DataError(f"Every sequence must lie within the table's {self.total} rows.")
        if grid and (min(grid) < 1 or np.any(self.lengths != math.prod(grid))):
            raise DataError(f"Every sequence must fill a grid of shape {grid}.")
        self.is_end_to_end = starts is None and total is None

    @staticmethod
    @functools.lru_cache(maxsize=32)
    def regular(count: int, grid: tuple[int, ...] = ()) -> Layout:
        """``count`` examples of one shape."""
        return Layout(np.full(count, math.prod(grid)), grid=grid)

    def matches(self, other: Layout) -> bool:
        return self is other or (
            self.total == other.total
            and (self.grid == other.grid or max(len(self.grid), len(other.grid)) < 2)
            and np.array_equal(self.lengths, other.lengths)
            and np.array_equal(self.starts, other.starts)
        )

    def describe(self, width: int) -> str:
        if self.grid:
            return str((self.count, *self.grid, width))
        lengths = np.array2string(self.lengths, threshold=8, separator=", ")
        return f"{self.count} sequences of width {width} and lengths {lengths}"


def as_indices(data: ArrayLike, name: str) -> Array:
    """A read-only copy as int64, which nobody can change once it has been checked."""
    array = np.asarray(data)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise DataError(
            f"{name} must be a vector of whole numbers, not {array.dtype}{array.shape}."
        )
    indices = array.astype(np.int64)
    indices.flags.writeable = False
    return indices


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequences of any lengths in one ``(steps, width)`` table, which may be a backend's buffer.

    A list of arrays is joined into this form at every call. Do it once to save that work:

    >>> Sequences.of([np.ones((3, 2)), np.ones((5, 2))]).values.shape
    (8, 2)
    """

    values: Any
    layout: Layout

    @staticmethod
    def of(
        data: Any, dtype: Any = np.float32, name: str = "x", convert: Convert = as_floats
    ) -> Sequences:
        """Pack a ``(batch, time, width)`` array, a batch of grids or a list of sequences."""
        dtype = np.dtype(dtype)
        if isinstance(data, Sequences):
            return Sequences(convert(data.values, dtype, name), data.layout)
        if is_ragged(data):
            return _join(
                [as_floats(one, dtype, f"{name}[{i}]") for i, one in enumerate(data)], name
            )
        array = convert(data, dtype, name)
        if array.ndim < 3:
            raise DataError(f"{name} must have shape (batch, time, width), not {array.shape}.")
        layout = Layout.regular(len(array), array.shape[1:-1])
        return Sequences(array.reshape(layout.total, array.shape[-1]), layout)

    def like(self, data: Any) -> Any:
        """These sequences as an array, a list of arrays or ``Sequences``: whichever ``data`` is."""
        if isinstance(data, Sequences):
            return self
        if isinstance(data, list):
            return self.unpack()
        return self.values.reshape(self.layout.count, *self.layout.grid, self.values.shape[-1])

    def unpack(self) -> list[Any]:
        """One view of the table for each sequence."""
        layout = self.layout
        spans = zip(layout.starts.tolist(), layout.lengths.tolist(), strict=True)
        views = [self.values[start : start + length] for start, length in spans]
        return [view.reshape(*layout.grid, -1) for view in views] if layout.grid[1:] else views

    def require_finite(self, name: str) -> None:
        require_finite(self.values, name, self._place)

    def _place(self, index: int) -> str:
        row, column = divmod(index, self.values.shape[1])
        starts, lengths = self.layout.starts, self.layout.lengths
        example = int(np.argmax((starts <= row) & (row < starts + lengths)))
        return f" at sequence {example}, step {row - starts[example]}, column {column}"

    def __len__(self) -> int:
        return self.layout.count


def is_ragged(data: Any) -> bool:
    """Whether ``data`` is a list of sequences, and not a nested list of rows."""
    return isinstance(data, list) and bool(data) and np.ndim(data[0]) >= 2


def is_sequences(data: Any) -> bool:
    if isinstance(data, list):
        return is_ragged(data)
    return isinstance(data, Sequences) or getattr(data, "ndim", 0) > 2


def _join(arrays: Sequence[Array], name: str) -> Sequences:
    first = arrays[0].shape
    fixed = 0 if len(first) > 2 else 1  # grids agree in every axis, sequences in their width
    for index, array in enumerate(arrays):
        if array.shape[fixed:] != first[fixed:]:
            raise DataError(
                f"{name}[{index}] has shape {array.shape}, which does not go with {first} of "
                f"{name}[0]. Sequences may differ in length alone, and grids not at all."
            )
    if all(array.shape == first for array in arrays):
        return Sequences.of(np.stack(arrays), arrays[0].dtype, name)
    return Sequences(np.concatenate(arrays), Layout([len(array) for array in arrays]))
