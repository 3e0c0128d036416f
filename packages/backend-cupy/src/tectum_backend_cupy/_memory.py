"""Which buffers exist on the device, how large they are, and where a row lies in each."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tectum.compiler import (
    BATCH,
    SHARED,
    Axis,
    Buffer,
    Lifetime,
    Operation,
    Place,
    Role,
    Schedule,
    Shape,
)
from tectum_backend_cupy._steps import Steps

CHUNK_NUMBERS = 2**27
"""What the buffers that live for a chunk may hold together. A longer sweep takes several chunks."""

_SHORTEST_FIRST = list(Lifetime)


class Row(NamedTuple):
    """A row of a stage: as numbers for cuBLAS, and as C expressions for kernels."""

    number: Any
    """Among the packed rows of all steps, or the rows of a shared matrix."""
    slot: Any
    origin: Any
    """The number of the chunk's first row."""
    turn: Any
    """How many steps the sweep has taken."""
    count: Any
    """Of the examples."""
    strides: Sequence[Any]
    """The steps from one place to the next along each axis of a grid."""

    def ring(self, state: Buffer) -> Any:
        """A state has one place more than its lag, so the next place is also the oldest."""
        return 2 if state.key is None else self.strides[state.key] + 1


def pitch(place: Place) -> int:
    """The distance between the rows of a matrix, or those of a value that has an axis."""
    return place.pitch or place.buffer.shape.width


def grid_strides(grid: Sequence[int]) -> list[int]:
    return [math.prod(grid[along + 1 :]) for along in range(len(grid))]


class Memory:
    def __init__(self, schedule: Schedule) -> None:
        self.lifetimes = dict(schedule.lifetimes)
        self.numbers = {buffer: number for number, buffer in enumerate(self.lifetimes)}
        """Where the frame holds each buffer's address."""
        self._hosts: dict[Buffer, Buffer] = {}
        readers = Counter(place.buffer for stage in schedule.stages() for place in stage.sources)
        for stage in schedule.stages():
            for addend in stage.sources[2:] if isinstance(stage, Operation) else ():
                if readers[addend.buffer] == 1:
                    self._overlay(addend, stage.targets[0])

    def add(self, shape: Shape) -> Place:
        """A further shared buffer."""
        buffer = Buffer(Role.WORK, shape)
        self.lifetimes[buffer], self.numbers[buffer] = Lifetime.CALL, len(self.numbers)
        return Place(buffer, shape)

    def home(self, buffer: Buffer) -> Buffer:
        """The buffer whose memory this one uses."""
        while buffer in self._hosts:
            buffer = self._hosts[buffer]
        return buffer

    def _overlay(self, addend: Place, target: Place) -> None:
        """Let a product add into the memory of an addend that nothing else reads."""
        buffer = addend.buffer
        if (
            buffer.role is Role.WORK
            and buffer.shape == addend.shape == target.shape
            and self.lifetimes[buffer] is not Lifetime.CALL  # a later part may be run twice
        ):
            homes = self.home(buffer), self.home(target.buffer)
            guest, host = sorted(homes, key=lambda b: _SHORTEST_FIRST.index(self.lifetimes[b]))
            self._hosts[guest] = host

    def owned(self) -> Iterable[Buffer]:
        """The buffers that need memory of their own."""
        return (b for b in self.numbers if not b.role.is_external and b not in self._hosts)

    def chunk_rows(self, axis: Axis, steps: Steps) -> int:
        chunked = (b for b in self.owned() if self.lifetimes[b] is Lifetime.CHUNK)
        width = sum(b.shape.size for b in chunked if b.shape.axis is axis and b.role is Role.WORK)
        return min(max(CHUNK_NUMBERS // width, steps.count), steps.total) if width else steps.total

    def sizes(self, whole: Row, steps: Mapping[Axis, Steps]) -> dict[Buffer, int]:
        """How many numbers each owned buffer holds, for a batch of ``whole.count`` examples."""
        chunk_rows = {axis: self.chunk_rows(axis, along) for axis, along in steps.items()}

        def rows(buffer: Buffer) -> int:
            axis, lifetime = buffer.shape.axis, self.lifetimes[buffer]
            if axis is SHARED:
                return 1
            if buffer.role is Role.STATE:
                return whole.ring(buffer) * whole.count
            if axis is BATCH or lifetime is Lifetime.STEP:
                return whole.count
            return chunk_rows[axis] if lifetime is Lifetime.CHUNK else steps[axis].total

        return {buffer: rows(buffer) * buffer.shape.size for buffer in self.owned()}

    def offset(self, place: Place, row: Row, *, writing: bool = False) -> Any:
        """Where a row begins in a buffer that is shared, or not external."""
        buffer = self.home(place.buffer)
        axis, lifetime = buffer.shape.axis, self.lifetimes[buffer]
        if axis is SHARED:
            return place.offset + (row.number * pitch(place) if place.shape.rows > 1 else 0)
        if buffer.role is Role.STATE:
            index = (row.turn + (0 if writing else 1)) % row.ring(buffer) * row.count + row.slot
        elif axis is BATCH or lifetime is Lifetime.STEP:
            index = row.slot
        else:
            index = row.number - row.origin if lifetime is Lifetime.CHUNK else row.number
        return index * buffer.shape.size + place.offset
