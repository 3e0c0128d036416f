"""A module of kernels: their common opening, and how each is launched."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tectum.compiler import BATCH, SHARED, Axis, Place, Shape
from tectum_backend_cupy._codegen.site import Site
from tectum_backend_cupy._codegen.source import Source
from tectum_backend_cupy._memory import Memory

WARP = 32
BLOCK = 256
_PARAMETERS = "Frame* frame, i64 rows, i64 first, i64 last, i64 origin"


class Launch(NamedTuple):
    """A kernel, which is given the steps from ``first`` to ``last`` and its number of ``rows``."""

    name: str
    shape: Shape
    block: int
    threads_per_row: int
    most_rows: int | None
    """Rows past so many get no threads of their own, and those before them take turns."""
    by_example: bool
    """Whether its ``rows`` are the examples, each of which it takes through all the steps."""


def team_for(width: int, most: int = BLOCK) -> int:
    return min(1 << (width - 1).bit_length(), most)


class Module:
    def __init__(self, memory: Memory, axes: Sequence[Axis]) -> None:
        self.memory, self.source = memory, Source()
        self.launches: list[Launch] = []
        self.reverse = False
        """The direction of the sweep that is being rendered."""
        self._axes = axes

    @contextlib.contextmanager
    def kernel(
        self,
        shape: Shape,
        places: Sequence[Place],
        threads_per_row: int,
        *,
        block: int = BLOCK,
        most_rows: int | None = None,
        by_example: bool = False,
    ) -> Iterator[Launch]:
        """Open a kernel, in which a thread knows its ``job`` and its ``rank`` among the job's."""
        source, name = self.source, f"kernel{len(self.launches)}"
        self.launches.append(Launch(name, shape, block, threads_per_row, most_rows, by_example))
        source.line("")
        header = f'extern "C" __global__ void __launch_bounds__({block}) {name}({_PARAMETERS})'
        with source.block(header):
            source.line(f"const i64 thread = blockIdx.x * {block}ll + threadIdx.x;")
            jobs = f"rows < {most_rows} ? rows : {most_rows}" if most_rows else "rows"
            source.line(f"const i64 job = thread / {threads_per_row}, jobs = {jobs};")
            source.line(f"const int rank = thread % {threads_per_row};")
            source.line("if (job >= jobs) return;")
            source.line("const i64 count = frame->count;")
            if shape.axis.has_steps:
                source.line(f"const Steps steps = frame->steps[{self._axes.index(shape.axis)}];")
            for buffer in dict.fromkeys(place.buffer for place in places):
                name, number = Site(source, self.memory).name(buffer), self.memory.numbers[buffer]
                source.line(f"real* const {name} = frame->buffers[{number}];")
            yield self.launches[-1]

    def locate_row(self, axis: Axis, index: str) -> None:
        """Declare what ``Site`` needs to know of a row, from its index among the launch's."""
        line = self.source.line
        if axis is SHARED:
            line(f"const i64 row = {index}, example = 0, step = 0;")
        elif axis is BATCH:
            line("const i64 step = 0;")
            self.locate_example(axis, index)
        else:
            line(f"const i64 row = steps.row_of(first) + {index};")
            line("const i64 step = steps.step_of(row, first, last);")
            line(f"const i64 turn = {self.turn};")
            self.locate_example(axis, "row - steps.row_of(step)")

    def locate_example(self, axis: Axis, slot: str) -> None:
        line = self.source.line
        line(f"const i64 slot = {slot}, example = frame->order[slot];")
        if axis.has_steps:
            line("const i64 start = steps.start(slot, example), length = steps.length(slot);")

    @property
    def turn(self) -> str:
        return "steps.longest - 1 - step" if self.reverse else "step"
