"""A schedule: what a backend renders.

Each part of a program is a list of phases. A phase works either on shared values or on examples,
and a backend may split the examples among threads that do not meet until the phase ends. Work on
steps is gathered in sweeps. A sweep passes over time once, in chunks of any size: for each chunk
its stages run over all the chunk's steps at once, and only its loops go step by step.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tectum._graph.value import SHARED, Axis, Op, Shape, Value


class Role(enum.Enum):
    """What a buffer is. Each value says what its ``key`` holds, where it has one."""

    ARGUMENT = "an argument; key is its index among those of all parts"
    RESULT = "a result; key is its index among those of all parts"
    TABLE = "a constant; key is the array"
    WORK = "an intermediate value"
    SUM = "a sum over examples, which only pointwise stages of later phases read"
    STATE = "read from the step before, written for the next; key is the grid axis, if any"

    @property
    def is_external(self) -> bool:
        """Whether the buffer's layout is given, and not the backend's to choose."""
        return self in (Role.ARGUMENT, Role.RESULT, Role.TABLE)


class Lifetime(enum.Enum):
    """How much of a ``WORK`` buffer has to exist at once."""

    STEP = "the current step"
    CHUNK = "the current chunk of steps"
    PHASE = "every step of the examples that are being worked on"
    CALL = "every step of every example"


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory that stages read and write. Its ``Role`` says what ``key`` holds."""

    role: Role
    shape: Shape
    key: Any = None


class Place(NamedTuple):
    """Where a value lies within each row of a buffer."""

    buffer: Buffer
    shape: Shape
    offset: int = 0
    pitch: int | None = None
    """The distance between the rows of a matrix that was folded out of a vector."""

    def columns(self, start: int, width: int) -> Place:
        return self._replace(shape=self.shape._replace(width=width), offset=self.offset + start)

    def folded(self, shape: Shape) -> Place:
        return self._replace(shape=shape, pitch=shape.width)


class Mode(enum.Enum):
    """What a pointwise stage does with a value that it has computed."""

    STORE = "store it"
    ROW_SUM = "store the sum of its columns"
    ROW_MAX = "store the largest of its columns"
    ADD = "add it to the target, which all steps or examples have in common"
    FIRST = "store it if this is the example's first step"
    LAST = "store it if this is the example's last step"
    INITIAL = "make it the state before the first step"


class Write(NamedTuple):
    """A value that a pointwise stage puts in a place, and how."""

    value: Value
    target: Place
    mode: Mode


@dataclass(eq=False)
class Pointwise:
    """Fused work on each element of ``shape``: load ``reads``, evaluate ``nodes`` in order, write.

    Either every write of a stage adds to a shared value, or none does.
    """

    shape: Shape
    writes: list[Write]
    reads: dict[Value, Place] = field(default_factory=dict)
    nodes: list[Value] = field(default_factory=list)

    @property
    def sources(self) -> list[Place]:
        return list(self.reads.values())

    @property
    def targets(self) -> list[Place]:
        return [write.target for write in self.writes]

    @property
    def sums_rows(self) -> bool:
        """Whether it adds all its rows up, into shared values."""
        _, target, mode = self.writes[0]
        return mode is Mode.ADD and target.shape.axis is SHARED


@dataclass(eq=False)
class Operation:
    """A node that is not pointwise, for each row of ``shape``. OUTER and SCATTER add to the target.

    Apart from a matrix, the operands of a product are never arguments or tables, so a backend is
    free to lay them out as its products need.
    """

    shape: Shape
    node: Value
    sources: list[Place]
    target: Place

    @property
    def targets(self) -> list[Place]:
        return [self.target]


Stage = Pointwise | Operation
"""The unit of work that a backend renders."""


def is_shared_product(stage: Stage) -> bool:
    """Whether it multiplies by a matrix that all examples have in common."""
    is_product = isinstance(stage, Operation) and stage.node.op is Op.MATMUL
    return is_product and stage.sources[1].shape.axis is SHARED


@dataclass(eq=False)
class Loop:
    """Stages that run in turn at each step."""

    stages: list[Stage]


@dataclass(eq=False)
class Sweep:
    """One pass over time, forwards or in reverse, a chunk of steps at a time."""

    axis: Axis
    reverse: bool
    setup: list[Pointwise]
    """Stages over the examples that give the states their initial values."""
    items: list[Stage | Loop]
    sums: list[Buffer]
    """To be zeroed first."""
    halt: Place | None = None
    """A state that lets the sweep end early, once its next value is nowhere zero."""


@dataclass(eq=False)
class Phase:
    """Work on shared values or on examples, within which threads need not meet."""

    is_shared: bool
    items: list[Stage | Sweep]
    sums: list[Buffer]
    """To be zeroed first."""


class Schedule(NamedTuple):
    """The phases of each part of a program, and how long its buffers live."""

    parts: list[list[Phase]]
    lifetimes: Mapping[Buffer, Lifetime]
    """For every buffer that a stage touches, in order of first use."""

    def stages(self, first_part: int = 0) -> list[Stage]:
        """Those of every part from this one on."""
        return list(stages_of(phase for part in self.parts[first_part:] for phase in part))

    def loops(self) -> list[Loop]:
        items = (item for part in self.parts for phase in part for item in phase.items)
        sweeps = (item for item in items if isinstance(item, Sweep))
        return [item for sweep in sweeps for item in sweep.items if isinstance(item, Loop)]

    @property
    def rereads(self) -> set[int]:
        """The arguments, by index, that parts after the first still read."""
        buffers = {place.buffer for stage in self.stages(1) for place in stage.sources}
        return {buffer.key for buffer in buffers if buffer.role is Role.ARGUMENT}


def stages_of(items: Iterable[Phase | Sweep | Loop | Stage]) -> Iterator[Stage]:
    """Every stage within some items, in the order in which they run."""
    for item in items:
        if isinstance(item, Sweep):
            yield from item.setup
        if isinstance(item, Phase | Sweep):
            yield from stages_of(item.items)
        elif isinstance(item, Loop):
            yield from item.stages
        else:
            yield item
