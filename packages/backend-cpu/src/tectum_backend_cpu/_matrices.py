"""How each matrix reaches its products.

Packing a matrix, and giving each task a gradient of its own, are passes over all the weights. They
pay when there are many rows. In a *thin* call, which has few examples, they would cost more than
the products. So there a product outside all loops reads its matrix where it is, and a gradient is
not formed until the stage that reads it, a few rows at a time, while those are in the cache.

A product of an argument goes further. Before the examples are dealt out, each task multiplies all
of them by its own rows of the matrix, the very rows that it updates. Weights that are being trained
then never pass from one core to another, which can cost more than all the arithmetic.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tectum.compiler import (
    BATCH,
    Buffer,
    Op,
    Operation,
    Place,
    Pointwise,
    Role,
    Schedule,
    Stage,
    is_shared_product,
)
from tectum_backend_cpu._memory import Home, Memory

THIN_ROWS = 64
MOST_SLABS = 8
_LARGE, _VERY_LARGE = 2**14, 2**16
_HUGE = 2**17


def packed_matrix(stage: Stage) -> Hashable:
    """What names the packed form of the matrix that a stage multiplies by, if it packs one."""
    if isinstance(stage, Operation) and is_shared_product(stage):
        return stage.sources[1], stage.node.attr
    return None


def is_huge(stage: Stage) -> bool:
    """Whether it is a product whose matrix crowds one core's own cache."""
    is_outer = isinstance(stage, Operation) and stage.node.op is Op.OUTER
    is_product = is_outer or is_shared_product(stage)
    return is_product and stage.sources[0].shape.width * stage.shape.width >= _HUGE


class Gathered(NamedTuple):
    """A row for each example of a thin call, whichever task it belongs to."""

    home: Home
    pitch: int


class Slabs(NamedTuple):
    """A product whose depth is shared out among tasks."""

    argument: Place
    operand: Gathered
    partials: Gathered
    """``THIN_ROWS`` rows for each task."""


class Matrices:
    def __init__(self, schedule: Schedule, memory: Memory) -> None:
        tiling = memory.tiling
        stages = schedule.stages()
        readers = Counter(place.buffer for stage in stages for place in stage.sources)
        self._memory = memory
        self.packs: dict[Hashable, Home] = {}
        self.always_packed: set[Hashable] = set()
        self.postponed: dict[Buffer, list[Gathered]] = {}
        """The operands of each gradient that a thin call puts off."""
        self.slabs: dict[Operation, Slabs] = {}
        self.touched: dict[Buffer, Home] = {}
        """For a large table's gradient, a flag for each row. The other rows are never cleared."""
        arguments = _copied_arguments(stages)
        for stage in (stage for stage in stages if isinstance(stage, Operation)):
            depth, width = stage.sources[0].shape.width, stage.node.width
            is_thin = stage.shape.axis is BATCH and depth > 1 and depth * width >= _LARGE
            if key := packed_matrix(stage):
                if key not in self.packs:
                    self.packs[key] = memory.reserve("shared", tiling.packed_size(depth, width))
                if not is_thin or stage.node.attr or width < tiling.panel * tiling.lanes:
                    self.always_packed.add(key)
                elif depth * width >= _VERY_LARGE and stage.sources[0] in arguments:
                    operand, partials = self._gather(depth), self._gather(width, MOST_SLABS)
                    self.slabs[stage] = Slabs(arguments[stage.sources[0]], operand, partials)
            elif is_thin and stage.node.op is Op.OUTER and readers[stage.target.buffer] == 1:
                self.postponed[stage.target.buffer] = [self._gather(depth), self._gather(width)]
            elif stage.node.op is Op.SCATTER and _is_large_sum(table := stage.target.buffer):
                self.touched[table] = memory.reserve("task", table.shape.rows + memory.line)

    def _gather(self, width: int, copies: int = 1) -> Gathered:
        pitch = self._memory.padded(width)
        return Gathered(self._memory.reserve("shared", copies * THIN_ROWS * pitch), pitch)


def _is_large_sum(table: Buffer) -> bool:
    return table.role is Role.SUM and table.shape.rows > 1 and table.shape.size >= _LARGE


def _copied_arguments(stages: Sequence[Stage]) -> dict[Place, Place]:
    """The places that hold nothing but a copy of an argument, and where that lies."""
    return {
        write.target: source
        for stage in stages
        if isinstance(stage, Pointwise)
        for write in stage.writes
        if write.value.op is Op.COPY and write.target.shape == stage.shape
        if (source := stage.reads.get(write.value.args[0])) and source.shape == stage.shape
        if source.buffer.role is Role.ARGUMENT
    }
