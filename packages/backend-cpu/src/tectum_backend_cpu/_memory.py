"""Where each buffer lives, and the frame of words through which compiled code finds it.

A call has one workspace: a shared block, then a block for each task. A task takes its examples
through a phase one group at a time, and a group through a sweep one chunk at a time, so most
buffers have a size that is known when compiling. The others lie in regions, sized for each call.
"""

from collections.abc import Hashable
from typing import NamedTuple

from tectum.compiler import (
    SHARED,
    Axis,
    Buffer,
    Lifetime,
    Op,
    Operation,
    Place,
    Role,
    Schedule,
)
from tectum_backend_cpu._runtime.products import Tiling

_LINE_BYTES = 64
_GROUP_ROWS = 48
_CHUNK_ROWS = 192


class Region(NamedTuple):
    """Buffers that have equally many rows, a number that only the call knows."""

    axis: Axis
    lifetime: Lifetime | None
    """None for the states of a grid, which reach back a whole row of it."""
    is_column: bool
    """Columns lie apart, because their odd sizes would put the others off their cache lines."""


class Home(NamedTuple):
    block: Region | str
    """A region, "shared" or "task"."""
    offset: int
    """In a region, this counts once for each of the region's rows."""


class Frame(dict[Hashable, int]):
    """The position of each word that compiled code has asked for."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


class Memory:
    def __init__(self, schedule: Schedule, tiling: Tiling) -> None:
        self.tiling, self.lifetimes = tiling, schedule.lifetimes
        self.line = _LINE_BYTES * 8 // tiling.element.bits
        self._products = {
            stage.target.buffer
            for stage in schedule.stages()
            if isinstance(stage, Operation) and stage.node.op is Op.MATMUL
        }
        self.chunk_rows = _CHUNK_ROWS
        self.group_rows = _GROUP_ROWS if schedule.loops() else _CHUNK_ROWS
        self.sizes: dict[Region | str, int] = {"shared": 0, "task": 0}
        self.homes = {
            buffer: self._allocate(buffer)
            for buffer in schedule.lifetimes
            if not buffer.role.is_external
        }

    def is_padded(self, buffer: Buffer) -> bool:
        """Whether a whole vector may be read at any of its columns."""
        return not buffer.role.is_external

    def is_column(self, buffer: Buffer) -> bool:
        """Whether its rows are single numbers with no padding, so that a vector takes many rows."""
        is_narrow = buffer.shape.width == 1 and buffer.shape.axis is not SHARED
        return is_narrow and self.is_padded(buffer) and buffer not in self._products

    def pitch(self, buffer: Buffer) -> int:
        """The distance from one row of a buffer to the next."""
        if not self.is_padded(buffer) or self.is_column(buffer):
            return buffer.shape.width
        return self.padded(buffer.shape.width)

    def padded(self, width: int) -> int:
        pitch = self.tiling.vectors(width) * self.tiling.lanes
        # Rows a large power of two apart would fight over a few sets of the cache.
        return pitch + self.line if pitch % (8 * self.line) == 0 else pitch

    def row_stride(self, place: Place) -> int:
        """The distance between the rows that a stage goes through; 0 if all read the same."""
        if place.shape.axis is SHARED and place.shape.rows == 1:
            return 0
        return place.pitch or self.pitch(place.buffer)

    def size(self, buffer: Buffer) -> int:
        """Of a buffer that has no batch axis."""
        return buffer.shape.rows * self.pitch(buffer)

    def reserve(self, block: Region | str, size: int) -> Home:
        home = Home(block, self.sizes.get(block, 0))
        # An odd number of lines keeps neighbouring buffers out of step in the cache.
        padded = size if isinstance(block, Region) else (-(-size // self.line) | 1) * self.line
        self.sizes[block] = home.offset + padded
        return home

    def _allocate(self, buffer: Buffer) -> Home:
        axis, lifetime, pitch = buffer.shape.axis, self.lifetimes[buffer], self.pitch(buffer)
        if axis is SHARED:
            return self.reserve("task" if buffer.role is Role.SUM else "shared", self.size(buffer))
        if buffer.role is Role.STATE:
            if buffer.key is None:
                return self.reserve("task", 2 * self.group_rows * pitch)
            return self.reserve(Region(axis, None, self.is_column(buffer)), pitch)
        if lifetime is Lifetime.CALL or (lifetime is Lifetime.PHASE and axis.has_steps):
            return self.reserve(Region(axis, lifetime, self.is_column(buffer)), pitch)
        rows = self.chunk_rows if lifetime is Lifetime.CHUNK else self.group_rows
        return self.reserve("task", rows * pitch)
