"""What the emitter of a stage works with: the frame, the buffers, and the rows to go through."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tectum.compiler import BATCH, SHARED, Axis, Buffer, Lifetime, Place, Role
from tectum_backend_cpu._ir import I32, I64, Function, Pointer, Var
from tectum_backend_cpu._matrices import Matrices
from tectum_backend_cpu._memory import Frame, Home, Memory

# NumPy's C interface puts the address of the elements right after the header of the object. Reading
# it there saves the microsecond that asking Python takes for each array of each call.
_DATA_WORD = object.__basicsize__ // 8


class Context:
    """One function of a program. It is called as ``function(frame, task, tasks)``."""

    def __init__(
        self, function: Function, frame: Frame, memory: Memory, matrices: Matrices
    ) -> None:
        self.f, self.memory, self.matrices = function, memory, matrices
        self.element, self.lanes = memory.tiling.element, memory.tiling.lanes
        self.frame, self.task, self.tasks = function.args
        self._positions = frame

    def word(self, key: Hashable) -> Var:
        """A word of the frame that does not change during the call."""
        return self.f.invariant(self.frame, self._positions[key])

    @property
    def is_thick(self) -> Var:
        return self.word("thin").equals(0)

    def set_word(self, key: Hashable, value: Var) -> None:
        self.frame.pointer(I64)[self._positions[key]] = value

    def base(self, buffer: Buffer) -> Pointer:
        if not self.memory.is_padded(buffer):
            key = buffer if buffer.role is Role.TABLE else (buffer.role, buffer.key)
            return self.data(key).pointer(self.element)
        return self.at(self.memory.homes[buffer])

    def data(self, key: Hashable) -> Var:
        """The address of an array's elements. The frame holds that of the array, its ``id``."""
        return self.f.invariant(self.word(key), _DATA_WORD)

    def first_sum(self, buffer: Buffer) -> Pointer:
        """The first task's copy of a sum."""
        return self.word("task").pointer(self.element) + self.memory.homes[buffer].offset

    def at(self, home: Home) -> Pointer:
        if home.block == "shared":
            return self.word("shared").pointer(self.element) + home.offset
        block = self.word("task").pointer(self.element) + self.task * self.word("stride")
        if home.block == "task":
            return block + home.offset
        return block + self.word(home.block) + self.word(("rows", home.block)) * home.offset

    def clear(self, start: Pointer, size: int) -> None:
        lanes = min(size, self.lanes)
        with self.f.loop(0, size, lanes) as index:
            (start + index).store(self.f.constant(self.element.times(lanes), 0))

    def columns(
        self,
        width: int,
        lanes: int,
        emit: Callable[[Var, Var | None], None],
        *,
        split: bool = False,
    ) -> None:
        """Call ``emit(column, mask)`` for the whole vectors of a row, and for what is left."""
        f, whole = self.f, width // lanes
        if whole == 1 and not split:
            emit(f.integer(0), None)
        elif whole:
            first, last = self.share(whole) if split else (f.integer(0), f.integer(whole))
            with f.loop(first * lanes, last * lanes, lanes) as column:
                emit(column, None)
        if width % lanes:
            with f.when(self.task.equals(0)) if split else contextlib.nullcontext():
                inside = [lane < width % lanes for lane in range(lanes)]
                emit(f.integer(whole * lanes), f.vector(I32.integer(1), inside))

    def share(self, count: int) -> tuple[Var, Var]:
        """This task's part of ``range(count)``."""
        return self.task * count // self.tasks, (self.task + 1) * count // self.tasks

    def load(self, place: Place, at: Pointer, lanes: int, mask: Var | None) -> Var:
        """Lanes outside the mask may hold anything."""
        return at.load(lanes, None if self.memory.is_padded(place.buffer) else mask)

    def store(self, value: Var, place: Place, at: Pointer, mask: Var | None) -> None:
        has_room = self.memory.is_padded(place.buffer) and place.shape == place.buffer.shape
        at.store(value, None if has_room else mask)


class Group(NamedTuple):
    """The examples that a task is working on, each in a slot."""

    size: Var
    examples: Pointer
    before: Mapping[Axis, Var]
    """For each axis, the rows that the task's earlier groups had."""


class Steps(NamedTuple):
    """For each slot of a group, along one axis."""

    starts: Pointer
    lengths: Pointer
    rows: Var
    """The sum of the lengths."""


class Row(NamedTuple):
    number: Var
    """Among the rows of the stage."""
    slot: Var
    step: Var


@dataclass(frozen=True)
class Span:
    """The rows of a stage: those of a shared value, a group, a chunk, or one step of a loop."""

    context: Context
    count: Var
    first: Var | int = 0
    splits_columns: bool = False
    group: Group | None = None
    steps: Steps | None = None
    locate: Callable[[Var], tuple[Var, Var]] | None = None
    """From a row's index to its slot and step."""
    origins: Mapping[Lifetime, Var] = field(default_factory=dict)
    """Where the rows begin in a buffer of steps."""
    turn: Var | None = None
    """How many steps the sweep has taken."""
    sum_shift: Var | int = 0
    """In a thin call, from a row of a gradient to where it has just been written."""

    def row(self, index: Var) -> Row:
        if self.locate:
            return Row(index, *self.locate(index))
        return Row(index, index, self.context.f.integer(0))

    @contextlib.contextmanager
    def rows(self) -> Iterator[Row]:
        with self.context.f.loop(self.first, self.count) as index:
            yield self.row(index)

    def has_consecutive_rows(self, place: Place) -> bool:
        """In a chunk, the rows of a value with one for each example come round at every step."""
        is_chunk = self.locate is not None and self.turn is None
        return not (is_chunk and place.shape.axis is BATCH)

    def example(self, row: Row) -> Var:
        return self.group.examples[row.slot] if self.group else self.context.f.integer(0)

    def coordinate(self, row: Row, along: int | None, from_end: bool) -> Var:
        assert self.steps
        word, size, index = self.context.word, self.steps.lengths[row.slot], row.step
        if along is not None:
            size = word(("grid size", along))
            index = index // word(("grid stride", along)) % size
        return size - 1 - index if from_end else index

    def address(self, place: Place, row: Row, *, writing: bool = False) -> Pointer:
        context, buffer = self.context, place.buffer
        start = context.base(buffer) + place.offset
        if buffer.shape.axis is SHARED:
            return start + row.number * context.memory.row_stride(place)
        return start + self._row_in(buffer, row, writing) * context.memory.pitch(buffer)

    def block(self, place: Place) -> tuple[Pointer, int]:
        """The first row of a product's operand, and the distance to the next."""
        first = self.row(self.context.f.integer(self.first))
        return self.address(place, first), self.context.memory.row_stride(place)

    def _row_in(self, buffer: Buffer, row: Row, writing: bool) -> Var:
        assert self.group
        memory, axis = self.context.memory, buffer.shape.axis
        if not memory.is_padded(buffer):
            if axis is BATCH:
                return self.example(row)
            assert self.steps
            return self.steps.starts[row.slot] + row.step
        if buffer.role is Role.STATE:
            # A ring with one place more than the lag, so the next place is also the oldest.
            turn = 0 if self.turn is None else self.turn + (0 if writing else 1)
            return self.context.f.integer(turn) % self.ring(buffer) * memory.group_rows + row.slot
        lifetime = memory.lifetimes[buffer]
        earlier = self.group.before[axis] if lifetime is Lifetime.CALL else 0
        return (row.slot if axis is BATCH else self.origins[lifetime] + row.number) + earlier

    def ring(self, state: Buffer) -> Var:
        if state.key is None:
            return self.context.f.integer(2)
        return self.context.word(("grid stride", state.key)) + 1
