"""What the emitter of a stage works with: one row, and the threads that share its columns."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tectum.compiler import BATCH, SHARED, Buffer, Lifetime, Place, Role
from tectum_backend_cupy._codegen.source import Integer, Source
from tectum_backend_cupy._memory import Memory, Row

_STRIDES = [Integer(f"frame->strides[{along}]") for along in range(32)]
HERE = Row._make([*map(Integer, ("row", "slot", "origin", "turn", "count")), _STRIDES])
"""The kernel has these variables, and also ``example``, ``step``, ``start`` and ``length``."""


@dataclass(frozen=True)
class Site:
    source: Source
    memory: Memory
    team: int | None = None
    """How many threads share the row, or None if this thread has one ``column`` of it."""
    on_chip: Collection[Buffer] = ()
    """The buffers whose current row a loop keeps in shared memory."""

    @contextlib.contextmanager
    def columns(self, width: int) -> Iterator[None]:
        loop = f"for (int column = rank; column < {width}; column += {self.team})"
        with self.source.block(loop) if self.team else contextlib.nullcontext():
            yield

    def name(self, buffer: Buffer) -> str:
        return f"buffer{self.memory.numbers[buffer]}"

    def chip_name(self, buffer: Buffer) -> str:
        return f"chip{self.memory.numbers[buffer]}"

    def top(self, matrix: Place) -> str:
        """The address of a matrix, whether it is shared or the example's own."""
        is_shared = matrix.shape.axis is SHARED
        return f"({self.name(matrix.buffer)} + {matrix.offset})" if is_shared else self.row(matrix)

    def row(self, place: Place, *, writing: bool = False) -> str:
        """The address of the current row, on the chip if it is there."""
        buffer = place.buffer
        if buffer not in self.on_chip:
            return self.global_row(place, HERE, writing=writing)
        half = f"[{'1 - ' * writing}half]" if buffer.role is Role.STATE else ""
        return f"({self.chip_name(buffer)}{half} + {place.offset})"

    def global_row(self, place: Place, row: Row, *, writing: bool = False) -> str:
        buffer = place.buffer
        if buffer.role.is_external and buffer.shape.axis is not SHARED:
            index = Integer("example" if buffer.shape.axis is BATCH else "(start + step)")
            offset = index * buffer.shape.size + place.offset
        else:
            offset = self.memory.offset(place, row, writing=writing)
        return f"({self.name(buffer)} + {offset})"

    def store(self, place: Place, value: str, column: str = "column") -> None:
        buffer = place.buffer
        self.source.line(f"{self.row(place, writing=True)}[{column}] = {value};")
        outlives_step = self.memory.lifetimes[buffer] is not Lifetime.STEP
        if buffer in self.on_chip and buffer.role is Role.WORK and outlives_step:
            self.source.line(f"{self.global_row(place, HERE)}[{column}] = {value};")


def coordinate(along: int | None, from_end: bool) -> str:
    size = "length" if along is None else f"frame->sizes[{along}]"
    index = "step" if along is None else f"step / {HERE.strides[along]} % {size}"
    return f"({size} - 1 - {index})" if from_end else f"({index})"
