"""Puts a plan's jobs on the GPU's queue: one by one at first, and later as CUDA graphs."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tectum.compiler import BATCH, SHARED, Op, Place, Shape
from tectum_backend_cupy._codegen.module import Launch
from tectum_backend_cupy._gpu import Gpu, Matrix
from tectum_backend_cupy._memory import Row, pitch
from tectum_backend_cupy._plan import Clear, EachChunk, EachStep, Job, Plan, Product
from tectum_backend_cupy._steps import Steps
from tectum_backend_cupy._workspace import Workspace

MOST_NODES = 50_000
"""In the graphs of one workspace. Further work is queued call by call."""
_STEPS_BETWEEN_HALTS = 32


class Window(NamedTuple):
    """The steps that a job covers."""

    steps: Steps
    run: range
    origin: int
    """The first row of the chunk."""
    reverse: bool

    @property
    def rows(self) -> int:
        return self.steps.row_of(self.run.stop) - self.steps.row_of(self.run.start)

    def each_step(self) -> Iterator["Window"]:
        for step in reversed(self.run) if self.reverse else self.run:
            yield self._replace(run=range(step, step + 1))


_NO_STEPS = Window(Steps(0, 0), range(0), 0, reverse=False)


class Queue:
    def __init__(
        self, plan: Plan, gpu: Gpu, kernels: Mapping[str, Any], workspace: Workspace
    ) -> None:
        self._plan, self._gpu, self._kernels, self._workspace = plan, gpu, kernels, workspace
        self._issued = 0
        self.forget()

    def forget(self) -> None:
        """Drop the graphs, which hold the sizes and addresses of another shape of batch."""
        self._graphs: dict[Hashable, Callable[[], None]] = {}
        self._worth_recording: set[Hashable] = set()
        self._nodes = 0

    def run(self, part: int) -> None:
        groups = itertools.groupby(self._plan.parts[part], _halting)
        for index, (sweep, jobs) in enumerate(groups):
            if sweep is None:
                self._replay((part, index), list(jobs), _NO_STEPS)
                continue
            assert sweep.halt
            for chunk in self._chunks(sweep):
                self._replay((part, index, chunk.run), sweep.jobs, chunk)
                *_, last = chunk.each_step()
                if self._workspace.has_halted(sweep.halt, self._first_row(last)):
                    break

    def _replay(self, key: Hashable, jobs: Sequence[Job], window: Window) -> None:
        """Recording costs more than a run, so it waits until the same work comes again."""
        queue_work = functools.partial(self._begin, jobs, window)
        if key in self._worth_recording and key not in self._graphs:
            self._graphs[key] = self._gpu.record(queue_work)
        if key in self._graphs:
            self._graphs[key]()
            return
        queue_work()
        if self._issued and self._nodes + self._issued <= MOST_NODES:
            self._nodes += self._issued
            self._worth_recording.add(key)

    def _begin(self, jobs: Sequence[Job], window: Window) -> None:
        self._issued, dtype = 0, self._plan.program.dtype
        if not self._plan.multiplies:
            self._issue(jobs, window)
            return
        with self._gpu.multiplier(dtype, self._workspace.scratch) as self._multiply:
            self._issue(jobs, window)

    def _issue(self, jobs: Sequence[Job], window: Window) -> None:
        for job in jobs:
            if isinstance(job, EachChunk):
                for chunk in self._chunks(job):
                    self._issue(job.jobs, chunk)
            elif isinstance(job, EachStep):
                for step in window.each_step():
                    self._issue(job.jobs, step)
            elif isinstance(job, Clear):
                if size := self._workspace.bytes[self._plan.memory.home(job.buffer)]:
                    self._gpu.clear(self._workspace.address(job.buffer), size)
                    self._issued += 1
            elif isinstance(job, Launch):
                self._launch(job, window)
            else:
                self._product(job, window)

    def _chunks(self, sweep: EachChunk) -> Iterator[Window]:
        steps = self._workspace.steps[sweep.axis]
        most_rows = self._plan.memory.chunk_rows(sweep.axis, steps)
        if sweep.halt:
            most_rows = min(most_rows, _STEPS_BETWEEN_HALTS * steps.count)
        for run in steps.chunks(most_rows, reverse=sweep.reverse):
            yield Window(steps, run, steps.row_of(run.start), sweep.reverse)

    def _rows(self, shape: Shape, window: Window) -> int:
        if shape.axis is SHARED:
            return shape.rows
        return self._workspace.count if shape.axis is BATCH else window.rows

    def _launch(self, launch: Launch, window: Window) -> None:
        first, last = window.run.start, window.run.stop
        rows = window.steps.live(first) if launch.by_example else self._rows(launch.shape, window)
        if threads := min(rows, launch.most_rows or rows) * launch.threads_per_row:
            arguments = self._workspace.frame, *map(np.int64, (rows, first, last, window.origin))
            self._kernels[launch.name]((-(-threads // launch.block),), (launch.block,), arguments)
            self._issued += 1

    def _first_row(self, window: Window) -> Row:
        steps, step = window.steps, window.run.start
        turn = steps.longest - 1 - step if window.reverse else step
        return self._workspace.first_row(steps.row_of(step), window.origin, turn)

    def _product(self, product: Product, window: Window) -> None:
        stage = product.stage
        if not self._rows(stage.shape, window):
            return
        left, right, out = (self._matrix(p, window) for p in (*stage.sources, stage.target))
        if stage.node.op is Op.OUTER:
            left = left._replace(is_transposed=True)
        else:
            right = right._replace(is_transposed=stage.node.attr)
        self._multiply(out, left, right, adds=product.adds)
        self._issued += 1

    def _matrix(self, place: Place, window: Window) -> Matrix:
        row = self._first_row(window if place.shape.axis.has_steps else _NO_STEPS)
        offset = self._plan.memory.offset(place, row) * self._plan.program.dtype.itemsize
        address = self._workspace.address(place.buffer) + offset
        return Matrix(address, self._rows(place.shape, window), place.shape.width, pitch(place))


def _halting(job: Job) -> EachChunk | None:
    return job if isinstance(job, EachChunk) and job.halt else None
