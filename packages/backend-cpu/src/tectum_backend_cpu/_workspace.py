"""Sizes the memory for a batch, and describes both in the frame."""

import array
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tectum import Array, require_memory
from tectum.compiler import BATCH, SEQUENCE, Axis, Batch, Lifetime
from tectum_backend_cpu._code import Code
from tectum_backend_cpu._codegen.program import WORK_PER_TASK
from tectum_backend_cpu._matrices import THIN_ROWS
from tectum_backend_cpu._memory import Region

Extents = Mapping[Axis, tuple[int, int]]
"""Along each axis, the rows of the longest example and of all."""

_FEW_EXAMPLES = 4

_MOST_SLACK = 2**24
"""Ragged batches vary a little, so up to this many numbers more are reserved."""


class Workspace:
    """Serves one call at a time. A call of the same shape as the last finds everything ready."""

    def __init__(self, code: Code, threads: int) -> None:
        self._code, self._threads = code, threads
        self._frame, self._plan = code.rendering.frame, code.rendering.memory
        self.words = array.array("q", bytes(8 * len(self._frame)))
        self.address = self.words.buffer_info()[0]
        self.workers = 0
        """The threads that this call can use besides the caller's."""
        self._memory, self._start = np.empty(0, code.dtype), 0
        self._layout_key: object = None
        self._size_key: object = None
        self._set({**code.addresses, "threads": threads})

    def _set(self, values: Mapping[Any, int]) -> None:
        for key, value in values.items():
            if key in self._frame:
                self.words[self._frame[key]] = value

    def prepare(self, batch: Batch) -> None:
        code, words = self._code, self.words
        words[code.seed] = batch.seed
        layout, key = batch.layout, (batch.layout, batch.counts)
        is_known, self._layout_key = key == self._layout_key, None
        if not is_known or batch.rows is not None:
            order, extents = self._sort(batch)
            self._resize(extents, layout.grid)
            self._tables = order, layout.starts, layout.lengths  # the frame points to them
            words[code.order], words[code.starts], words[code.lengths] = map(id, self._tables)
        words[code.thin] = len(self._tables[0]) <= THIN_ROWS
        self._layout_key = key if batch.rows is None else None

    def _sort(self, batch: Batch) -> tuple[Array, Extents]:
        """The examples from longest to shortest."""
        layout, has_steps = batch.layout, SEQUENCE in self._code.rendering.work
        order = batch.longest_first() if has_steps else batch.examples
        count, length = len(order), math.prod(layout.grid)
        extents = {BATCH: (1, count), SEQUENCE: (length, count * length)}
        if has_steps and count and not layout.grid:
            lengths = layout.lengths[order]
            extents[SEQUENCE] = int(lengths[0]), int(lengths.sum())
        for axis, steps in zip(self._code.counted_axes, batch.counts, strict=True):
            extents[axis] = steps, count * steps
        return order, extents

    def _resize(self, extents: Extents, grid: tuple[int, ...]) -> None:
        if (extents, grid) == self._size_key:
            return
        self._size_key = None
        rendering, plan, count = self._code.rendering, self._plan, extents[BATCH][1]
        work = sum(cost * extents[axis][1] for axis, cost in rendering.work.items())
        tasks = max(1, min(self._threads, count, work // WORK_PER_TASK))
        if rendering.loops_over_huge_matrix and count <= _FEW_EXAMPLES:
            tasks = 1  # so that each core reads only its own columns at every step
        self.workers = (self._threads if rendering.splits_shared_work else tasks) - 1
        words: dict[Any, int] = {axis: extents[axis][0] for axis in self._code.counted_axes}
        for along, size in enumerate(grid):
            words["grid size", along] = size
            words["grid stride", along] = math.prod(grid[along + 1 :])
        stride = plan.sizes["task"]
        for region, size in plan.sizes.items():
            if isinstance(region, Region):
                rows = self._rows(region, *extents[region.axis], tasks, grid) | 1
                words[region], words["rows", region] = stride, rows
                stride += rows * size
                stride += -stride % plan.line
        shared = self._reserve(plan.sizes["shared"] + tasks * stride)
        task = shared + plan.sizes["shared"] * self._memory.itemsize
        self._set(words | {"shared": shared, "task": task, "stride": stride})
        self._set({"count": count, "tasks": tasks})
        self._size_key = extents, grid

    def _rows(
        self, region: Region, longest: int, total: int, tasks: int, grid: tuple[int, ...]
    ) -> int:
        if region.lifetime is None:
            return self._plan.group_rows * (math.prod(grid[1:]) + 1)
        # Dealing sorted sequences in turn leaves no task more than one sequence ahead.
        rows = min(total, total // tasks + longest)
        if region.lifetime is Lifetime.PHASE:
            return min(rows, self._plan.group_rows * longest)
        return rows

    def _reserve(self, size: int) -> int:
        """The address of so many numbers, on a cache line, with room to read past the end."""
        line, dtype = self._plan.line, self._memory.dtype
        needed = size + 4 * line
        if not needed <= self._memory.size <= 8 * needed:
            self._memory = np.empty(0, dtype)
            room = needed + min(needed // 4, _MOST_SLACK)
            advice = "Use smaller batches, shorter sequences or fewer units."
            require_memory(room * dtype.itemsize, "This batch", advice)
            self._memory = np.empty(room, dtype)
            self._start = self._memory.ctypes.data
        return self._start + -self._start % (line * dtype.itemsize)
