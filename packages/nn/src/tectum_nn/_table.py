"""One form for rows, sequences and what goes with them, and how users' arrays get into it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tectum import Array, DataError, Layout, Sequences


@dataclass(frozen=True, eq=False)
class Table:
    """A matrix with a row for each example, or with a ``layout`` for each step of each example."""

    values: Array
    layout: Layout | None = None

    def __len__(self) -> int:
        return len(self.values) if self.layout is None else self.layout.count

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def lengths(self) -> Array:
        """The number of rows that each example has."""
        return np.ones(len(self), int) if self.layout is None else self.layout.lengths

    def holding(self, values: Array) -> Table:
        return Table(values, self.layout)

    def take(self, examples: Array) -> Table:
        """A copy of these examples, end to end."""
        if self.layout is None:
            return Table(self.values[examples])
        chosen = Layout(self.layout.lengths[examples], grid=self.layout.grid)
        shifts = np.repeat(self.layout.starts[examples] - chosen.starts, chosen.lengths)
        return Table(self.values[np.arange(chosen.total) + shifts], chosen)

    def sums(self) -> Array:
        """The sum of each example's rows, in a table of one column."""
        if self.layout is None:
            return self.values[:, 0]
        running = np.concatenate([[0], np.cumsum(self.values, dtype=np.float64)])
        return running[self.layout.starts + self.layout.lengths] - running[self.layout.starts]

    def argument(self) -> Any:
        """In the form that networks and compiled functions take."""
        return self.values if self.layout is None else Sequences(self.values, self.layout)

    def pieces(self) -> list[Array]:
        """A ``(steps, width)`` view for each example."""
        if self.layout is None:
            return list(self.values[:, None])
        return [piece.reshape(-1, self.width) for piece in self.argument().unpack()]

    def present(self, *, columns: bool) -> Any:
        """As an array, or a list if ragged. Without ``columns``, the last axis is left out."""
        values = self.values if columns else self.values[:, 0]
        if self.layout is None:
            return values
        if self.layout.grid:
            return values.reshape(len(self), *self.layout.grid, *values.shape[1:])
        return np.split(values, self.layout.starts[1:])

    def require(self, valid: Array, name: str, expected: str) -> None:
        """Name the first value that is not ``valid``, and its place."""
        if valid.all():
            return
        row, column = divmod(int(valid.argmin()), self.width)
        place = f"row {row}"
        if self.layout is not None:
            steps = row - self.layout.starts
            example = int(np.argmax((steps >= 0) & (steps < self.layout.lengths)))
            place = f"sequence {example}, step {steps[example]}"
        value = self.values[row, column]
        shown = "NaN" if str(value) == "nan" else value
        raise DataError(f"{name} at {place}, column {column} is {shown}, and must be {expected}.")

    def numbers(self, name: str, dtype: Any) -> Table:
        """These values as finite numbers of ``dtype``."""
        if self.values.dtype.kind not in "biufO":
            raise DataError(f"{name} must hold real numbers, and has dtype {self.values.dtype}.")
        try:
            with np.errstate(over="ignore"):
                values = np.ascontiguousarray(self.values, dtype)
        except (TypeError, ValueError) as error:
            raise DataError(f"{name} must hold real numbers: {error}.") from error
        advice = f"finite in {values.dtype}. Fill in or remove such values first"
        self.require(np.isfinite(values), name, advice)
        return self.holding(values)


def as_list(data: Any) -> list[Any] | None:
    """The items of a list, a tuple, or an array or series of arrays; None for anything else."""
    holds_objects = getattr(data, "dtype", None) == np.dtype(object) and np.ndim(data) == 1
    if isinstance(data, list | tuple) or (holds_objects and any(map(np.ndim, list(data[:1])))):
        return list(data)
    return None


def read_sequences(x: Any, name: str) -> Table | None:
    """Sequences or grids in their own precision, or None if ``x`` is something else."""
    if isinstance(x, Sequences):
        return Table(np.asarray(x.values), x.layout)
    items = as_list(x)
    if items and np.ndim(items[0]) == 1 and len({np.size(item) for item in items}) > 1:
        raise DataError(
            f"The rows of {name} differ in length. If they are sequences of single numbers, give "
            "each a column axis: [np.reshape(sequence, (-1, 1)) for sequence in sequences]."
        )
    if items and np.ndim(items[0]) > 1:
        _require_same_columns(items, name)
        packed = Sequences.of(items, precision_for(np.asarray(items[0])), name)
    elif getattr(x, "ndim", 0) > 2:
        packed = Sequences.of(x, precision_for(np.asarray(x)), name)
    else:
        return None
    return Table(packed.values, packed.layout)


def _require_same_columns(frames: list[Any], name: str) -> None:
    first = list(getattr(frames[0], "columns", ()))
    for index, frame in enumerate(frames if first else ()):
        if (columns := list(getattr(frame, "columns", first))) != first:
            raise DataError(f"{name}[{index}] has the columns {columns}, and {name}[0] {first}.")


def precision_for(array: Array) -> type[np.floating[Any]]:
    return np.float32 if np.can_cast(array.dtype, np.float32) else np.float64


def read_along(data: Any, x: Table, name: str, *, per_step: bool) -> Table:
    """Values for each example of ``x``, or each step. A last axis of width 1 may be left out."""
    if isinstance(data, Table):
        return data
    if per_step:
        return _read_steps(data, x, name)
    if isinstance(data, Sequences) or _is_ragged(data):
        raise DataError(f"{name} must have one row for each example, and not one for each step.")
    array = _as_array(as_list(data) or data)
    if array.ndim not in (1, 2) or len(array) != len(x) or not array.size:
        raise DataError(
            f"{name} must have shape ({len(x)},) or ({len(x)}, columns), one row for each "
            f"example, not {array.shape}."
        )
    return Table(array.reshape(len(x), -1))


def _as_array(data: Any) -> Array:
    array = np.asarray(data)
    if array.dtype.kind != "U" or not isinstance(data, list):
        return array
    # Among text, NumPy would turn a missing label into the label "nan".
    mixed = np.array(data, object)
    return array if all(isinstance(item, str) for item in mixed.flat) else mixed


def _is_ragged(data: Any) -> bool:
    return len({np.shape(item) for item in as_list(data) or []}) > 1


def _read_steps(data: Any, x: Table, name: str) -> Table:
    layout = x.layout
    if layout is None:
        raise DataError(f"{name} can only have steps if the inputs are sequences.")
    if isinstance(data, Sequences) or not layout.is_end_to_end:
        if not (isinstance(data, Sequences) and data.layout.matches(layout)):
            raise DataError(f"{name} must be Sequences with the layout of the inputs.")
        return Table(np.asarray(data.values), layout)
    items = as_list(data) or list(np.atleast_1d(data))
    if len(items) != len(x):
        raise DataError(f"{name} has {len(items)} sequences, and the inputs have {len(x)}.")
    arrays = [_as_array(item) for item in items]
    columns = arrays[0].shape[max(len(layout.grid), 1) :][:1]
    for index, (array, length) in enumerate(zip(arrays, layout.lengths.tolist(), strict=True)):
        if array.shape != (expected := (*(layout.grid or [length]), *columns)):
            raise DataError(
                f"{name}[{index}] must have shape {expected}, to go with each step of its "
                f"sequence, not {array.shape}."
            )
    return Table(np.concatenate(arrays).reshape(layout.total, -1), layout)


def example_shape(data: Any) -> tuple[int, ...]:
    """The shape of what ``data`` holds for its first example."""
    if isinstance(data, Sequences):
        return data.unpack()[0].shape
    items = as_list(data)
    return np.shape(items[0]) if items else np.asarray(data).shape[1:]


def read_weights(weights: Any, x: Table, name: str, *, per_step: bool) -> Table | None:
    """A weight for each example or, where the loss is ``per_step``, perhaps for each step."""
    if weights is None or isinstance(weights, Table):
        return weights
    has_steps = per_step and bool(example_shape(weights))
    table = read_along(weights, x, name, per_step=has_steps).numbers(name, np.float64)
    if table.width != 1:
        each = "step" if has_steps else "example"
        raise DataError(f"{name} must have one number for each {each}, not {table.width}.")
    table.require(table.values >= 0, name, "0 or more")
    if not table.sums().any():
        raise DataError(f"{name} is zero everywhere, so no example has any weight.")
    return table
